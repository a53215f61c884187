// The Compare tab: several runs' curves over each other, their evaluations, and their settings.

import { fragment } from "./address.js";
import { get } from "./api.js";
import { $, el, fill, percent, seconds, showHints, tableRow } from "./dom.js";
import { HEADS, cells } from "./evaluations.js";
import { axis, plot } from "./plot.js";

const COLOURS = ["#6aa6ff", "#f5a142", "#4cc38a", "#ff8fd0", "#e8d84a", "#5fd8e8", "#b79cff", "#e6eaf0"];
const DASHES = [[], [8, 4], [2, 4]];
const PLOTS = [
  { title: "Autonomous success, with evaluations as dots", key: "unaided_success", format: percent, range: [0, 1.02] },
  { title: "Intervention rate", key: "operator_steps", format: percent, range: [0, 1.02] },
  { title: "Mean autonomous cycle", key: "cycle_s", format: seconds, range: (_, min, max) => [0, 1.1 * (max || 1)] },
];
const colourOf = (index) => COLOURS[index % COLOURS.length];

export class CompareTab {
  #runs = [];
  #hidden = new Set();

  async refresh() {
    const { runs, differences, left_out } = await get("compare");
    showHints($("left-out"), [...left_out, ...runs.flatMap((run) => run.damage)]);
    fill($("compared"), runs.map(({ name, judge }) => [name, judge]), (all) => all.map(([, judge], index) => this.#choice(runs, index, judge)));
    const evaluations = runs.flatMap((run, index) => run.evaluations.map((result) => [index, result]));
    fill($("compare-evaluations"), evaluations, (all) => [tableRow(["run", ...HEADS], "th"), ...all.map(([index, result]) =>
      tableRow([runLink(runs, index), ...cells(result, (place) => `runs/${index}/${fragment("review", place)}`)]))]);
    fill($("differences"), Object.entries(differences), (rows) => (rows.length
      ? [tableRow(["key", ...runs.map((_, index) => runLink(runs, index))], "th"),
        ...rows.map(([key, values]) => tableRow([key, ...values.map((value) => (typeof value === "string" ? value : JSON.stringify(value)))]))]
      : [tableRow(["None."])]));
    if (this.drawn === (this.drawn = JSON.stringify(runs))) return;
    this.#runs = runs;
    this.charts ??= PLOTS.map((spec) => this.#chart(spec));
    if (runs.length) PLOTS.forEach(({ key }, index) => this.charts[index].setData(uPlot.join(runs.map((run) => [run.minutes, run[key]]))));
  }

  #choice(runs, index, judge) {
    const onchange = ({ target }) => {
      this.#hidden[target.checked ? "delete" : "add"](index);
      for (const chart of this.charts) chart.setSeries(index + 1, { show: target.checked });
    };
    const box = el("input", { type: "checkbox", checked: !this.#hidden.has(index), ariaLabel: `Show ${runs[index].name}`, onchange });
    return el("span", { className: "card choice" }, box, runLink(runs, index), runs[index].minutes.length > 0 && el("span", { className: "quiet" }, `by the ${judge}`));
  }

  #chart({ title, key, format, range }) {
    const holder = el("div"), longest = () => Math.max(1, ...this.#runs.map((run) => run.robot_minutes));
    $("compare-plots").append(el("div", { className: "card" }, el("h2", {}, title), holder));
    return plot(holder, 210, {
      cursor: { show: false },
      legend: { show: false },
      scales: { x: { time: false, range: () => [0, 1.02 * longest()] }, y: { range } },
      axes: [axis({ label: "robot minutes", labelSize: 14, size: 28 }), axis({ values: (_, ticks) => ticks.map(format) })],
      series: [{}, ...this.#runs.map((_, index) => ({
        stroke: colourOf(index), dash: DASHES[Math.floor(index / COLOURS.length) % DASHES.length], width: 2, points: { show: false },
      }))],
      hooks: { draw: key === "unaided_success" ? [(chart) => this.#drawEvaluations(chart)] : [] },
    });
  }

  #drawEvaluations(chart) {
    this.#runs.forEach((run, index) => {
      for (const { robot_minutes, successes, episodes, interval } of this.#hidden.has(index) ? [] : run.evaluations) {
        const x = chart.valToPos(robot_minutes, "x", true), [low, high, y] = [...interval, successes / episodes].map((value) => chart.valToPos(value, "y", true));
        chart.ctx.fillStyle = colourOf(index);
        chart.ctx.fillRect(x - devicePixelRatio, high, 2 * devicePixelRatio, low - high);
        chart.ctx.beginPath();
        chart.ctx.arc(x, y, 4 * devicePixelRatio, 0, 2 * Math.PI);
        chart.ctx.fill();
      }
    });
  }
}

function runLink(runs, index) {
  const link = el("a", { href: `runs/${index}/` }, runs[index].name);
  link.style.color = colourOf(index);
  return link;
}
