// One episode in the Review tab: its frames, its timeline, and the buttons that label it.

import { addressOf, setAddress } from "./address.js";
import { get, getPacked, post } from "./api.js";
import { $, counted, notify, setText, tag } from "./dom.js";
import { Timeline } from "./timeline.js";

const HEIGHT_PX = 384, SETTLE_MS = 300;
const DRIVERS = { policy: "the policy drives", human: "the operator drives", script: "the script drives" };

export class Viewer {
  episode = null; // With its frames. Null while its file cannot be read.
  #row = null; // As the list has it.
  #inspection = {};
  #unsavedNote = null;

  constructor(onChange) {
    this.onChange = onChange;
    $("scrub").oninput = () => this.#seek($("scrub").valueAsNumber);
    $("show-keypoints").onchange = () => this.#seek(this.frame);
    $("play").onclick = () => this.#play(!this.player);
    $("set-success").onclick = () => this.#updateReview({ verdict: "success", success_frame: this.frame });
    $("set-failure").onclick = () => this.#updateReview({ verdict: "failure", success_frame: null });
    $("unlabel").onclick = () => this.#updateReview({ verdict: null, success_frame: null });
    $("drop").onclick = () => this.#updateReview({ dropped: !this.#row.dropped });
    $("note").oninput = () => {
      clearTimeout(this.#unsavedNote);
      this.#unsavedNote = setTimeout(() => this.#saveNote(), SETTLE_MS);
    };
    $("note").onchange = () => this.#saveNote();
    addEventListener("pagehide", () => this.#saveNote());
    addEventListener("keydown", ({ key, target }) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (by && this.episode && !$("review").hidden && !target.matches("input, select")) this.#seek(this.frame + by);
    });
  }

  /** `place` has the evaluation's name, the query that selects it, and the classifier's report. */
  async open(row, place, frame) {
    const isOther = row.id !== this.#row?.id;
    if (isOther) {
      this.#saveNote();
      this.#play(false);
      this.#inspection = {};
      $("viewer").inert = true; // Until it is there, a click would label another.
    }
    [this.#row, this.place] = [row, place];
    let episode = null, damage = row.damage;
    if (!damage) episode = await getPacked(this.#path()).catch((error) => { damage = error.message; return null; });
    if (this.#row !== row) return;
    this.episode = episode;
    this.#showLabels(isOther, damage);
    if (!episode) return;
    $("scrub").max = episode.steps;
    this.timeline ??= new Timeline((at) => this.#seek(at));
    this.#showCurves(frame ?? episode.success_frame ?? episode.steps);
    if (!("updates" in this.#inspection)) this.#inspect(episode.id);
  }

  /** Follows a change that was made elsewhere. */
  keepCurrent(row) {
    if (JSON.stringify(row) !== JSON.stringify(this.#row)) this.open(row, this.place, this.frame);
  }

  reload(report) {
    if (this.#row) this.open({ ...this.#row }, { ...this.place, report }, this.frame);
  }

  close() {
    this.#saveNote();
    this.#play(false);
    this.#row = this.episode = null;
    $("viewer").hidden = true;
  }

  #path(more = "") {
    return `episodes/${this.#row.id}${more}${this.place.query}`;
  }

  #showLabels(isOther, damage) {
    const { episode } = this, row = this.#row, { evaluation } = this.place;
    Object.assign($("viewer"), { inert: false, hidden: false });
    $("viewer").dataset.id = row.id;
    setText($("episode-title"), `${evaluation ? `Evaluation ${evaluation}, trial` : "Episode"} ${row.number}${episode && !evaluation ? `: ${describeKind(episode)}` : ""}`);
    $("episode-end").replaceChildren(`${damage ?? describeOutcome(episode)} `, tag(damage ? "damaged" : row.outcome));
    for (const id of ["footage", "set-success", "set-failure", "unlabel"]) $(id).hidden = !episode;
    $("drop").hidden = Boolean(evaluation);
    setText($("drop"), row.dropped ? "Restore" : "Discard");
    $("unlabel").disabled = !row.verdict;
    if (isOther || (document.activeElement !== $("note") && !this.#unsavedNote)) $("note").value = row.note;
  }

  async #inspect(id) {
    if (this.#row?.id !== id) return;
    setText($("inspection"), "Running the run's models on it…");
    const found = await get(this.#path("/inspection")).catch((error) => ({ unavailable: error.message }));
    if (this.episode?.id !== id || this.#row.id !== id) return;
    if (found.is_pending) {
      clearTimeout(this.asking);
      this.asking = setTimeout(() => this.episode?.id === id && this.#inspect(id), SETTLE_MS);
      return;
    }
    this.#inspection = { updates: null, ...found };
    const { unavailable, updates, is_own_checkpoint } = found;
    setText($("inspection"), unavailable ? `No keypoints or value: ${unavailable}`
      : updates == null ? "There is no policy yet."
      : `Keypoints and value by the ${is_own_checkpoint ? "checkpoint that ran it" : "latest checkpoint, which did not run it"}.`);
    this.#showCurves(this.frame);
  }

  get #probabilities() {
    return this.episode.probabilities ?? this.#inspection.probabilities;
  }

  #showCurves(frame) {
    const { report } = this.place, threshold = (this.episode.direction === "backward" ? report?.backward : report)?.threshold;
    this.timeline.show(this.episode, { probabilities: this.#probabilities, values: this.#inspection.values, threshold });
    this.#seek(frame);
  }

  #saveNote() {
    if (!this.#unsavedNote) return;
    clearTimeout(this.#unsavedNote);
    this.#unsavedNote = null;
    this.#updateReview({ note: $("note").value });
  }

  async #updateReview(changes) {
    try {
      await post(this.#path("/review"), changes);
      await this.onChange();
    } catch (error) {
      notify(error.message);
    }
  }

  #seek(wanted) {
    const episode = this.episode, frame = Math.max(0, Math.min(episode.steps, wanted));
    this.frame = $("scrub").value = frame;
    $("set-success").disabled = frame === 0;
    const [probability, value, force] = [this.#probabilities?.[frame - 1], this.#inspection.values?.[frame], episode.force_n?.[frame]];
    setText($("frame-info"), [
      `frame ${frame} of ${episode.steps}`, !episode.is_pictures && DRIVERS[episode.sources[Math.max(0, frame - 1)]], force != null && `${force.toFixed(0)} N`,
      probability != null && `classifier ${probability.toFixed(2)}`, value != null && `value ${value.toFixed(2)}`,
    ].filter(Boolean).join(" · "));
    createImageBitmap(episode.pictures.get(String(frame))).then((bitmap) => {
      if (this.episode === episode && this.frame === frame) this.#draw(bitmap);
    });
    this.timeline.mark(frame, episode.success_frame);
    const place = { eval: this.place.evaluation, episode: episode.number, frame };
    $("link").href = addressOf("review", place);
    clearTimeout(this.addressing); // Browsers refuse many changes of address a second.
    this.addressing = setTimeout(() => $("review").hidden || setAddress("review", place), SETTLE_MS);
  }

  #draw(bitmap) {
    const canvas = $("frame"), width = Math.round(HEIGHT_PX * bitmap.width / bitmap.height), context = canvas.getContext("2d", { alpha: false });
    if (canvas.width !== width || canvas.height !== HEIGHT_PX) Object.assign(canvas, { width, height: HEIGHT_PX });
    context.drawImage(bitmap, 0, 0, width, HEIGHT_PX);
    bitmap.close();
    const keypoints = $("show-keypoints").checked && this.#inspection.keypoints?.[this.frame];
    (keypoints || []).forEach((points, camera) => points.forEach(([x, y], index) => {
      Object.assign(context, { fillStyle: `hsl(${360 * index / points.length} 100% 60%)`, strokeStyle: "#000", lineWidth: 2 });
      context.beginPath();
      context.arc(HEIGHT_PX * (camera + x), HEIGHT_PX * y, 5, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }));
  }

  #play(shouldPlay) {
    clearInterval(this.player);
    this.player = null;
    setText($("play"), shouldPlay ? "Stop playing" : "Play");
    if (!shouldPlay) return;
    if (this.frame === this.episode.steps) this.#seek(0);
    const advance = () => (this.frame < this.episode?.steps ? this.#seek(this.frame + 1) : this.#play(false));
    this.player = setInterval(advance, 1000 * this.episode.period_s);
  }
}

function describeKind({ kind, source, is_pictures, success_frame, steps }) {
  if (is_pictures) return `${counted(steps, `${success_frame == null ? "failure" : "success"} picture`)} for the classifier, from ${source}`;
  return source ? `imported from ${source}` : kind === "demo" ? "demonstration" : "online training";
}

function describeOutcome({ end, recorded_end, verdict, judge, fault, success_frame, label_damage, pending, simulator_success, is_pictures }) {
  if (label_damage) return label_damage;
  if (is_pictures) return "";
  if (pending) return `${pending === "short" ? "Far shorter than" : "Looks unlike"} every confirmed success: no reward until you judge it`;
  const by = verdict ? "operator" : end === recorded_end ? judge : "retrained classifier";
  const was = end === recorded_end ? "" : `; recorded as ${recorded_end === "abort" ? "cut short" : recorded_end}`;
  const truth = simulator_success === (end !== "success") ? ` The simulator saw ${simulator_success ? "a success" : "none"}.` : "";
  if (end === "success") return `From frame ${success_frame}${by ? `, by the ${by}` : ""}${was}.${truth}`;
  return (was || end === "failure" ? `By the ${by ?? "source"}${was}.` : fault ?? "") + truth;
}
