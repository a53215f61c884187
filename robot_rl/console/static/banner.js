// The line that says who has the arm, and what to do next. It is above every tab.

import { $, setText, showLoopNotices } from "./dom.js";

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export class Banner {
  constructor(about, link) {
    this.about = about;
    this.link = link;
    this.key = Object.fromEntries(about.help.buttons.map((button) => [button.name, button.inputs[0]]));
    $("banner").hidden = $("safety").hidden = false;
    for (const name of ["pause", "resume", "stop"]) $(name).onclick = () => link.command(name);
    $("take-control").onclick = () => link.command("control");
    this.#draw("", "Starting", "");
  }

  show(view) {
    if (!view) return this.#draw("unwell", "No data from the robot", "Look at the terminal.");
    // Leave out the notices that the banner shows.
    showLoopNotices((view.notices ?? []).filter((text) => !/^(Paused:|The bridge is (waiting|engaging)) /.test(text)));
    if (view.ended) {
      $("safety").hidden = true;
      setText($("tally"), "");
      return this.#draw(...this.#ending(view.ended));
    }
    $("take-control").hidden = this.link.hasControl;
    const isClosing = view.phase === "closing";
    $("resume").disabled = !(view.paused || isClosing) || !view.is_ready || !this.link.hasControl || !this.link.isDriving;
    $("pause").disabled = Boolean(view.paused) || isClosing;
    setText($("resume"), isClosing ? "Finish" : view.paused === "not yet started" ? "Start" : "Resume");
    setText($("tally"), [view.where?.arm && `you drive the ${view.where.arm} arm`, view.tally].filter(Boolean).join(" · "));
    const [tone, state, advice] = isClosing ? this.#closing(view)
      : view.awaits_arming ? ["paused", "Waiting", "Type `arm` at the command's terminal. The arm will move."]
      : view.bridge_is ? ["paused", "Waiting", `The bridge is ${view.bridge_is}.`]
      : view.paused ? this.#pause(view) : this.#motion(view);
    this.#draw(tone, state, this.link.hasControl ? advice : "This page only watches: it can pause and stop, but not drive.");
  }

  #draw(tone, state, advice) {
    $("banner").className = $("cameras").className = tone;
    $("cameras").classList.add("views");
    setText($("state"), state);
    setText($("advice"), advice);
  }

  #pause(view) {
    const isFresh = view.paused === "not yet started";
    if (view.trouble) return ["paused", "Paused", sentence(view.trouble)];
    if (view.unchecked.includes(true)) return ["paused", "Axis check", "Move each axis once, and see that its bar follows. The arm stays still."];
    if (!view.is_ready) return ["", "Starting", "The rig or the learner is not ready yet."];
    const noted = view.call ? ` The episode will end as ${view.call}.` : "";
    if (!this.link.isDriving) return ["paused", "Paused", `${sentence(view.paused)} Open Live to go on.`];
    if (isFresh) return ["paused", "Ready", `Clear the workspace, then press ${this.key.resume}. The arm will move.`];
    return ["paused", "Paused", `${sentence(view.paused)} Press ${this.key.resume} to go on.${noted}`];
  }

  #answers() {
    return `Press ${this.key.success} for yes, or ${this.key.failure} for no.`;
  }

  #closing(view) {
    const { overrule, discard, resume } = this.key;
    const more = view.calls.includes("discard") ? ` or ${discard} to discard it` : "";
    const left = `${resume} finishes now; otherwise in ${Math.ceil(view.closes_in_s)} s.`;
    if (view.question) return ["human", "Last episode done", `Was it a success? ${this.#answers()} ${left}`];
    return ["human", "Last episode done", `Press ${overrule} to change its label${more}. ${left}`];
  }

  #motion(view) {
    const { success, failure, take_over } = this.key;
    const [start, intervene, handBack] = take_over
      ? [`Hold the leader, and press ${take_over} to start.`, `Hold the leader, and press ${take_over} to take over.`, `Press ${take_over} to hand back.`]
      : ["Recording starts when you move.", "Push to intervene.", "Let go to return control to the policy."];
    const miss = view.wants_final_pose
      ? "put the tool where a success ends, but with the object left out of place"
      : "get close without succeeding";
    const goal = view.wants_near_miss ? `Show a near miss: ${miss}, then press ${failure}.` : `Do the task, then press ${success}.`;
    if (view.question && view.phase !== "episode") return ["human", "Was that a success?", `${this.#answers()} The arm goes on meanwhile.`];
    switch (view.phase) {
      case "waiting": return ["human", "Your turn", `${goal} ${start}`];
      case "verdict": return ["human", "Label the episode", `Time is up. Press ${success} for a success, or ${failure} for a failure.`];
      case "reset": return ["", "Resetting", "The reset script has the arm. Keep clear of it."];
      case "jog": return ["human", "You have the arm", `Jog it${this.about.has_servos ? "" : ", or pause and guide it by hand"}. Drag on a picture to crop it.`];
      case "preview": return ["policy", "Previewing the reset", "Any push, or a pause, cancels it."];
      case "episode": break;
      default: return ["", view.phase === "saving" ? "Saving" : "Starting", ""];
    }
    if (view.driver === "script") return ["script", "The scripted operator has the arm", ""];
    if (view.driver !== "human") return ["policy", "The policy has the arm", this.about.has_person ? intervene : ""];
    return ["human", "You have the arm", this.about.command === "record" ? goal : handBack];
  }

  #ending({ how, why, result, next = "console" }) {
    const { run, run_key, command } = this.about;
    const again = how !== "finished" && command !== "eval"; // These go on where they stopped.
    $("ended").hidden = !(result || why || run);
    setText($("result"), [why, result].filter(Boolean).join("\n") || "Finished episodes are kept.");
    $("next-step").hidden = !run;
    setText($("next"), `robot-rl ${again ? command : next} ${run_key}`);
    const state = { finished: "Finished", stopped: "Stopped", failed: "Failed" }[how];
    return [how === "failed" ? "unwell" : how === "finished" ? "well" : "", state, "The command has ended. You can close this page."];
  }
}
