// The Progress tab.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { $, counted, el, fill, percent, seconds, setText, showHints, tableRow } from "./dom.js";
import { HEADS, cells } from "./evaluations.js";
import { axis, colour, plot } from "./plot.js";

const PLOTS = [
  { title: "Success", x: "minutes", format: percent, range: [0, 1.02],
    series: [["unaided_success", "autonomous", "policy"], ["assisted_success", "with intervention", "human"],
      ["true_success", "autonomous, by the simulator", "text"]] },
  { title: "Intervention rate", x: "minutes", format: percent, range: [0, 1.02],
    series: [["operator_steps", "of steps", "human"]] },
  { title: "Cycle time of autonomous successes", x: "minutes", format: seconds, isDots: true,
    range: (_, min, max) => [0, 1.1 * (max || 1)], series: [["cycle_s", "cycle", "policy"]] },
  { title: "Value estimate", x: "value_minutes", format: (value) => value.toFixed(2),
    range: (_, min, max) => [Math.min(0, min), Math.max(1, max)], series: [["values", "the critic's mean", "good"]] },
];

export class ProgressTab {
  #minutes = 0;

  constructor(about, showSubject) {
    this.about = about;
    this.showSubject = showSubject;
  }

  async refresh() {
    const data = await get("progress");
    this.#minutes = data.robot_minutes;
    this.plots ??= PLOTS.map((spec) => ({ ...spec, series: spec.series.filter(([key]) => key !== "true_success" || this.about.is_simulated) }));
    this.charts ??= this.plots.map((spec) => this.#chart(spec));
    if (this.drawn !== (this.drawn = JSON.stringify(data))) {
      this.plots.forEach(({ x, series }, index) => this.charts[index].setData([data[x], ...series.map(([key]) => data[key])]));
    }
    const empty = this.about.command === "actor"
      ? "No online episodes are stored here. If the learner is on another machine, run robot-rl console there."
      : "No online training yet. The curves begin with robot-rl train.";
    this.showSubject(data.only_imported);
    showHints($("hints"), [...(data.episodes ? data.hints : [empty]), ...data.damage]);
    fill($("figures"), figures(data), (all) => all.map(([value, label]) =>
      el("div", { className: "card" }, el("strong", {}, value), el("span", { className: "quiet" }, label))));
    setText($("verdicts"), data.episodes ? data.verdicts : "");
    $("evaluations-card").hidden = !data.evaluations.length;
    fill($("evaluations"), data.evaluations, (results) =>
      [tableRow(HEADS, "th"), ...results.toReversed().map((result) => tableRow(cells(result, (place) => addressOf("review", place))))]);
  }

  #chart({ title, format, range, series, isDots }) {
    const holder = el("div"), shown = (write) => (_, value) => (value == null ? "–" : write(value));
    $("plots").append(el("div", { className: "card" }, el("h2", {}, title), holder));
    return plot(holder, 175, {
      cursor: { y: false, drag: { x: false } },
      scales: { x: { time: false, range: () => [0, this.#minutes || 1] }, y: { range } },
      axes: [axis({ label: "robot minutes", labelSize: 14, size: 28 }), axis({ values: (_, ticks) => ticks.map(format) })],
      series: [
        { label: "minute", value: shown((value) => value.toFixed(1)) },
        ...series.map(([, label, tone]) => ({
          label, stroke: colour(tone), width: 2, value: shown(format),
          ...(isDots ? { paths: () => null, points: { show: true, size: 5, fill: colour(tone) } } : { points: { size: 4 } }),
        })),
      ],
    });
  }
}

function figures(data) {
  const latest = (key) => (data[key].length ? percent(data[key].at(-1)) : "–");
  const window = `last ${counted(Math.min(data.window, data.minutes.length), "episode")}`;
  const cycles = data.cycle_s.slice(-data.window).filter((value) => value != null);
  return [
    [latest("unaided_success"), `autonomous success, ${window}, by the ${data.judge}`],
    ...(data.true_success.at(-1) == null ? [] : [[latest("true_success"), "the same, by the simulator"]]),
    [latest("operator_steps"), `intervention rate, ${window}`],
    [cycles.length ? seconds(cycles.reduce((a, b) => a + b) / cycles.length) : "–", "mean autonomous cycle"],
    [data.robot_minutes.toFixed(1), `robot minutes, in ${counted(data.episodes, "online episode")}`],
  ];
}
