// One episode in the Review tab: its frames, its timeline, and the buttons that label it.

import { getPacked, post } from "./api.js";
import { $, drawPicture, notify, setText, tag } from "./dom.js";
import { axis, colour, plot } from "./plot.js";

export class Viewer {
  episode = null;
  #wanted = null;

  constructor(onChange) {
    this.onChange = onChange;
    $("scrub").oninput = () => this.#seek($("scrub").valueAsNumber);
    $("play").onclick = () => this.#play(!this.player);
    $("set-success").onclick = () => this.#updateReview({ verdict: "success", success_frame: this.frame });
    $("set-failure").onclick = () => this.#updateReview({ verdict: "failure", success_frame: null });
    $("unlabel").onclick = () => this.#updateReview({ verdict: null, success_frame: null });
    $("drop").onclick = () => this.#updateReview({ dropped: !this.episode.dropped });
    $("note").onchange = () => this.#updateReview({ note: $("note").value });
    addEventListener("keydown", ({ key, target }) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (by && this.episode && !$("review").hidden && !target.matches("input")) this.#seek(this.frame + by);
    });
  }

  async open(id, frame) {
    this.#wanted = id;
    this.#play(false);
    $("viewer").inert = id !== this.episode?.id; // Until it is there, a click would label another.
    const episode = await getPacked(`episodes/${id}`);
    if (this.#wanted !== id) return;
    $("viewer").inert = false;
    this.episode = episode;
    $("viewer").hidden = false;
    $("viewer").dataset.id = id;
    setText($("episode-title"), `Episode ${episode.number}: ${episode.kind === "demo" ? "demonstration" : "online training"}`);
    $("episode-end").replaceChildren(`${describeOutcome(episode)} `, tag(episode.dropped ? "dropped" : episode.end));
    setText($("drop"), episode.dropped ? "Restore" : "Drop");
    $("unlabel").disabled = !episode.verdict;
    $("note").value = episode.note;
    $("scrub").max = episode.steps;
    this.chart ??= this.#timeline();
    const frames = [...episode.force_n.keys()];
    this.chart.setData([
      frames,
      frames.map((at) => (episode.sources[at - 1] === "policy" || episode.kind === "demo" || !at ? 0 : 1)),
      frames.map((at) => episode.probabilities?.[at - 1] ?? null),
      episode.force_n,
    ]);
    this.#seek(frame ?? episode.success_frame ?? episode.steps);
  }

  async #updateReview(changes) {
    const { id } = this.episode;
    try {
      await post(`episodes/${id}/review`, changes);
      if (this.#wanted === id) await this.open(id, this.frame);
      await this.onChange();
    } catch (error) {
      notify(error.message);
    }
  }

  #seek(wanted) {
    const episode = this.episode, frame = Math.max(0, Math.min(episode.steps, wanted));
    this.frame = $("scrub").value = frame;
    $("set-success").disabled = frame === 0;
    const probability = episode.probabilities?.[frame - 1];
    setText($("frame-info"), [
      `frame ${frame} of ${episode.steps}`, episode.sources[frame - 1], `${episode.force_n[frame].toFixed(0)} N`,
      probability != null && `p = ${probability.toFixed(2)}`,
    ].filter(Boolean).join(" · "));
    createImageBitmap(episode.pictures.get(String(frame))).then((bitmap) => {
      if (this.episode === episode && this.frame === frame) drawPicture($("frame"), bitmap);
    });
    this.chart.redraw(false);
  }

  #play(shouldPlay) {
    clearInterval(this.player);
    this.player = null;
    setText($("play"), shouldPlay ? "Stop playing" : "Play");
    if (!shouldPlay) return;
    if (this.frame === this.episode.steps) this.#seek(0);
    const advance = () => (this.frame < this.episode.steps ? this.#seek(this.frame + 1) : this.#play(false));
    this.player = setInterval(advance, 1000 * this.episode.period_s);
  }

  #timeline() {
    const mark = (chart, frame, tone) => {
      chart.ctx.fillStyle = colour(tone);
      chart.ctx.fillRect(chart.valToPos(frame, "x", true) - 1, chart.bbox.top, 2 * devicePixelRatio, chart.bbox.height);
    };
    const chart = plot($("timeline"), 120, {
      cursor: { show: false },
      legend: { live: false },
      scales: { x: { time: false }, y: { range: [0, 1.03] }, force: { range: (_, min, max) => [0, Math.max(10, max)] } },
      axes: [axis({ size: 26, incrs: [1, 2, 5, 10, 20, 50, 100] }), axis({ size: 40 }), axis({ scale: "force", side: 1, size: 40, grid: { show: false } })],
      series: [
        {},
        { label: "intervention", stroke: `${colour("human")}55`, fill: `${colour("human")}33`, paths: uPlot.paths.stepped({ align: -1 }), points: { show: false } },
        { label: "success probability", stroke: colour("policy"), width: 2, points: { show: false } },
        { label: "force (N)", scale: "force", stroke: colour("quiet"), points: { show: false } },
      ],
      hooks: { draw: [(drawn) => {
        if (this.episode.success_frame != null) mark(drawn, this.episode.success_frame, "good");
        mark(drawn, this.frame, "text");
      }] },
    });
    for (const name of ["pointerdown", "pointermove"]) {
      chart.over.addEventListener(name, ({ buttons, offsetX }) => buttons && this.#seek(Math.round(chart.posToVal(offsetX, "x"))));
    }
    return chart;
  }
}

function describeOutcome({ end, recorded_end, verdict, judge, fault, success_frame, damage, pending }) {
  if (damage) return damage;
  if (pending) return `${pending === "short" ? "Far shorter than" : "Looks unlike"} every confirmed success: no reward until you judge it`;
  const by = verdict ? "operator" : end === recorded_end ? judge : "retrained classifier";
  const was = end === recorded_end ? "" : `; recorded as ${recorded_end}`;
  if (end === "success") return `From frame ${success_frame}${by ? `, by the ${by}` : ""}${was}`;
  return was ? `By the ${by}${was}` : fault ?? "";
}
