// An episode's timeline: who drove, the classifier against its threshold, the critic, and the force.

import { $ } from "./dom.js";
import { axis, colour, plot } from "./plot.js";

export class Timeline {
  #marks = [];

  constructor(onSeek) {
    const line = (label, tone, more) => ({ label, stroke: colour(tone), points: { show: false }, ...more });
    this.chart = plot($("timeline"), 120, {
      cursor: { show: false },
      legend: { live: false },
      scales: {
        x: { time: false },
        y: { range: (_, min, max) => [Math.min(0, min), Math.max(1.03, max)] },
        force: { range: (_, min, max) => [0, Math.max(10, max)] },
      },
      axes: [axis({ size: 26, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] }), axis({ size: 40 }), axis({ scale: "force", side: 1, size: 40, grid: { show: false } })],
      series: [
        {},
        line("operator drives", "human", { fill: `${colour("human")}33`, paths: uPlot.paths.stepped({ align: -1 }) }),
        line("classifier", "policy", { width: 2 }),
        line("its threshold", "policy", { dash: [4, 4] }),
        line("critic's value", "good", { width: 2 }),
        line("force (N)", "quiet", { scale: "force" }),
      ],
      hooks: { draw: [(chart) => this.#drawMarks(chart)] },
    });
    for (const name of ["pointerdown", "pointermove"]) {
      this.chart.over.addEventListener(name, ({ buttons, offsetX }) => buttons && onSeek(Math.round(this.chart.posToVal(offsetX, "x"))));
    }
  }

  show({ steps, sources, force_n, is_pictures }, { probabilities, values, threshold }) {
    const frames = Array.from({ length: steps + 1 }, (_, at) => at);
    const series = [
      frames.map((at) => (is_pictures ? null : Number(sources[Math.max(0, at - 1)] !== "policy"))),
      frames.map((at) => probabilities?.[at - 1] ?? null),
      frames.map(() => (probabilities ? threshold ?? null : null)),
      frames.map((at) => values?.[at] ?? null),
      frames.map((at) => force_n?.[at] ?? null),
    ];
    this.chart.setData([frames, ...series]);
    this.chart.root.querySelectorAll(".u-series").forEach((entry, index) => { entry.hidden = series[index].every((value) => value == null); });
  }

  mark(frame, successFrame) {
    this.#marks = [[successFrame, "good"], [frame, "text"]].filter(([at]) => at != null);
    this.chart.redraw(false);
  }

  #drawMarks({ ctx, bbox, valToPos }) {
    for (const [frame, tone] of this.#marks) {
      ctx.fillStyle = colour(tone);
      ctx.fillRect(valToPos(frame, "x", true) - 1, bbox.top, 2 * devicePixelRatio, bbox.height);
    }
  }
}
