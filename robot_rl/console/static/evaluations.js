// A table's rows for evaluations: each result, with what was asked, and on what.

import { counted, el, percent, seconds } from "./dom.js";

export const HEADS = ["eval", "autonomous successes", "95% interval", "with intervention", "success source", "mean cycle", "peak force", "checkpoint", "scene"];

/** `address` gives the link to an evaluation's trials. */
export function cells(result, address) {
  const { name, successes, episodes, trials_asked, overruled, checkpoint, scene, rig } = result;
  const remarks = [episodes < trials_asked && `unfinished: ${trials_asked} were asked for`, overruled && `${counted(overruled, "trial")} overruled`];
  const changes = Object.entries(result.scene_changes).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const marked = (texts) => texts.filter(Boolean).map((text) => el("div", { className: "remark" }, text));
  return [
    result.has_trials ? el("a", { href: address({ eval: name }), title: "Open its trials" }, name) : name,
    el("div", {}, `${successes} of ${episodes}`, ...marked(remarks)),
    result.interval.map(percent).join(" to "), String(result.assisted),
    result.ended_by ? `${result.judge}, ended by the ${result.ended_by}` : result.judge,
    result.mean_cycle_s == null ? "–" : seconds(result.mean_cycle_s), `${result.peak_force_n.toFixed(0)} N`,
    `${checkpoint ? `${checkpoint}, ` : ""}${result.robot_minutes.toFixed(1)} min, ${result.weights_sha256.slice(0, 6)}`,
    el("div", {}, `${scene.custom?._target_ ?? scene.name}, rig ${rig}`, ...marked(changes)),
  ];
}
