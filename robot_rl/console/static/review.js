// The Review tab: the list of episodes and its filters, the doubtful frames, and retraining.

import { get, post } from "./api.js";
import { $, counted, el, fill, notify, percent, setText, showHints, tableRow, tag } from "./dom.js";
import { Viewer } from "./viewer.js";

const PAGE_ROWS = 100, DOUBTS = 6;
const isFailed = ({ outcome }) => !["success", "assisted", "discarded", "damaged", "imported", "cut short"].includes(outcome);
const newestFirst = (a, b) => b.number - a.number;
const doubtfulFirst = (a, b) => (a.doubt?.rank ?? 1) - (b.doubt?.rank ?? 1) || newestFirst(a, b);
const failuresFirst = (a, b) => (a.outcome === "success") - (b.outcome === "success") || a.number - b.number;
const FILTERS = {
  all: () => true,
  failed: isFailed,
  "with intervention": ({ kind, human_steps }) => kind === "online" && human_steps > 0,
  disputed: ({ is_disputed }) => is_disputed,
  unjudged: ({ is_unjudged }) => is_unjudged,
  faulted: ({ end }) => end === "fault",
  doubtful: ({ doubt }) => doubt,
  discarded: ({ dropped }) => dropped,
};
const KINDS = { demo: "demonstrations", online: "online episodes", imported: "imported episodes" };

export class ReviewTab {
  #data = { episodes: [], evaluations: [], imports: [] };
  #among = "all"; // Or a kind, or "eval NAME", or "import " and the id of its first episode.
  #rows = PAGE_ROWS;
  #chosen = null;
  #wanted = null; // The place that the address names, until the list has come.
  #state = null;

  constructor(showSubject) {
    this.showSubject = showSubject;
    this.viewer = new Viewer(() => this.refresh());
    $("only").append(...Object.keys(FILTERS).map((name) => el("option", {}, name)));
    $("only").onchange = () => this.#showAmong(this.#among);
    $("among").onchange = () => this.#showAmong($("among").value);
    $("more").onclick = () => { this.#rows += 5 * PAGE_ROWS; this.#draw(); };
    $("undo-import").onclick = () => this.#undoImport().catch((error) => notify(error.message));
    $("retrain").onclick = () => post("classifier", {}).then((status) => this.#showClassifier(status), (error) => notify(error.message));
  }

  get #evaluation() {
    return this.#among.startsWith("eval ") ? this.#among.slice(5) : null;
  }

  goTo(place) {
    this.#wanted = place;
    $("only").value = "all";
    this.#showAmong(place.eval ? `eval ${place.eval}` : "all");
  }

  async refresh() {
    const evaluation = this.#evaluation, query = evaluation ? `?${new URLSearchParams({ eval: evaluation })}` : "";
    const [data, classifier] = await Promise.all([get(`episodes${query}`), get("classifier")]);
    if (evaluation !== this.#evaluation) return;
    this.#data = { ...data, query };
    if (!evaluation) this.showSubject(data.episodes.length > 0 && data.episodes.every(({ kind }) => kind === "imported"));
    showHints($("damage"), data.damage);
    this.#showClassifier(classifier);
    const { episode: number, frame } = this.#wanted ?? {}, named = data.episodes.find((episode) => String(episode.number) === number);
    if (number && !named) notify(`There is no ${evaluation ? "trial" : "episode"} ${number}.`);
    this.#wanted = null;
    const shown = data.episodes.find(({ id }) => id === this.#chosen), [first] = this.#listed();
    if (named) this.#choose(named, /^\d+$/.test(frame) ? Number(frame) : null);
    else if (shown) this.viewer.keepCurrent(shown);
    else if (first) this.#choose(first);
    else this.viewer.close();
    this.#draw();
  }

  #showAmong(among) {
    const before = this.#evaluation;
    [this.#among, this.#rows, this.#chosen, this.isUndoing] = [among, PAGE_ROWS, null, false];
    if (before !== this.#evaluation) this.#data.episodes = [];
    this.#draw();
    this.refresh().catch((error) => {
      notify(error.message);
      if (this.#evaluation) this.#showAmong("all");
    });
  }

  #import() {
    return this.#data.imports.find(({ episodes }) => this.#among === `import ${episodes[0]}`);
  }

  #listed() {
    const imported = new Set(this.#import()?.episodes), among = this.#among;
    const isAmong = ({ id, kind }) => among === "all" || this.#evaluation || kind === among || imported.has(id);
    const order = this.#evaluation ? failuresFirst : $("only").value === "doubtful" ? doubtfulFirst : newestFirst;
    return this.#data.episodes.filter(isAmong).filter(FILTERS[$("only").value]).sort(order);
  }

  #choose(episode, frame) {
    this.#chosen = episode.id;
    this.#draw();
    const place = { evaluation: this.#evaluation, query: this.#data.query, report: this.report };
    this.viewer.open(episode, place, frame ?? episode.doubt?.frame);
  }

  #draw() {
    const { episodes, evaluations, imports } = this.#data, listed = this.#listed(), isOfTrials = Boolean(this.#evaluation);
    const choices = [["all", "training"], ...Object.entries(KINDS),
      ...evaluations.map(({ name, successes, episodes: count }) => [`eval ${name}`, `evaluation ${name}: ${successes} of ${count}`]),
      ...imports.map(({ source, episodes: ids }) => [`import ${ids[0]}`, `import of ${source}`])];
    fill($("among"), choices, (all) => all.map(([value, text]) => el("option", { value }, text)));
    if ($("among").value !== this.#among) $("among").value = this.#among;
    const total = counted(episodes.length, isOfTrials ? "trial" : "episode"), online = episodes.filter(({ kind }) => kind === "online").length;
    setText($("count"), listed.length < episodes.length ? `${listed.length} of ${total}` : online && !isOfTrials ? `${total}, ${online} of them online` : total);
    $("undo-import").hidden = !this.#import();
    setText($("undo-import"), this.isUndoing ? `Remove ${counted(this.#import()?.episodes.length, "episode")}?` : "Undo this import");
    $("classifier-card").hidden = isOfTrials || !episodes.length;
    $("more").hidden = listed.length <= this.#rows;
    fill($("episodes"), listed.slice(0, this.#rows), (rows) =>
      [tableRow(["#", "kind", "steps", "operator", "outcome", "remarks"], "th"), ...rows.map((episode) => this.#row(episode))]);
    for (const row of $("episodes").rows) row.classList.toggle("chosen", row.dataset.id === this.#chosen);
    const doubtful = isOfTrials ? [] : episodes.filter(FILTERS.doubtful).sort(doubtfulFirst).slice(0, DOUBTS);
    $("doubts-card").hidden = !doubtful.length;
    fill($("doubts"), doubtful, (all) => all.map((episode) => el("button", { id: `doubt-${episode.id}`, onclick: () => this.#choose(episode) },
      el("img", { src: `api/episodes/${episode.id}/frames/${episode.doubt.frame}`, alt: "" }),
      el("span", {}, `#${episode.number} `, tag(episode.doubt.why)))));
  }

  #row(episode) {
    const { id, number, kind, steps, human_steps, is_pictures, outcome, dropped, doubt, note, damage } = episode;
    const open = el("button", { id: `open-${id}`, ariaLabel: `Open number ${number}`, onkeydown: stepThroughRows }, String(number));
    const row = tableRow([
      open, ...(damage ? ["", "", ""] : [this.#evaluation ? "trial" : kind, String(steps), is_pictures ? "" : percent(human_steps / steps)]),
      tag(outcome), el("span", { title: note }, doubt && tag(doubt.why), damage && dropped && tag("discarded"), " ", note),
    ]);
    row.dataset.id = id;
    return Object.assign(row, { onclick: () => this.#choose(episode) });
  }

  /** The first press only asks. */
  async #undoImport() {
    this.isUndoing = !this.isUndoing;
    if (this.isUndoing) return this.#draw();
    const { folder } = await post(`episodes/${this.#import().episodes[0]}/undo_import`, {});
    notify(`The import is undone, and its files are in ${folder}.${this.report ? " Retrain the classifier, which has learned from them." : ""}`);
    this.#showAmong("all");
  }

  #showClassifier({ state, text, report }) {
    const test = (this.report = report)?.test;
    const held = test && `On ${counted(test.episodes, "held-out episode")}: ${counted(test.false_successes, "false success", "false successes")}, ${test.missed_successes} missed.`;
    const found = [held ?? "There is none yet.", ...(report?.warnings ?? [])].join("\n");
    const texts = { idle: found, running: "Training…", done: `Trained. ${found}`, failed: `Not trained: ${text}` };
    setText($("classifier"), texts[state]);
    setText($("retrain"), report ? "Retrain" : "Train");
    $("retrain").disabled = state === "running";
    if (this.#state === "running" && state === "done") this.viewer.reload(report);
    this.#state = state;
  }
}

function stepThroughRows(event) {
  const row = event.target.closest("tr"), next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key]?.querySelector("button");
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}
