// The Review tab: the list of episodes, the doubtful frames, and retraining.

import { get, post } from "./api.js";
import { $, el, fill, notify, percent, setText, tableRow, tag } from "./dom.js";
import { Viewer } from "./viewer.js";

const PAGE_ROWS = 100, DOUBTS = 8;
const newestFirst = (a, b) => b.number - a.number;
const doubtfulFirst = (a, b) => (a.doubt?.rank ?? 1) - (b.doubt?.rank ?? 1) || newestFirst(a, b);
const ORDERS = {
  doubt: (all) => all.toSorted(doubtfulFirst),
  new: (all) => all.toSorted(newestFirst),
  demo: (all) => all.filter((episode) => episode.kind === "demo"),
  dropped: (all) => all.filter((episode) => episode.dropped),
};

export class ReviewTab {
  #episodes = [];
  #rows = PAGE_ROWS;
  #order = "doubt";
  #chosen = null;
  #state = null;

  constructor() {
    this.viewer = new Viewer(() => this.refresh());
    for (const button of $("order").children) {
      button.onclick = () => { this.#order = button.name; this.#rows = PAGE_ROWS; this.#draw(); };
    }
    $("more").onclick = () => { this.#rows += 5 * PAGE_ROWS; this.#draw(); };
    $("retrain").onclick = () => post("classifier", {}).then((status) => this.#showClassifier(status), (error) => notify(error.message));
  }

  async refresh() {
    const [{ episodes, damage }, classifier] = await Promise.all([get("episodes"), get("classifier")]);
    this.#episodes = episodes;
    fill($("damage"), damage.slice(0, 5), (texts) => texts.map((text) => el("p", { className: "hint" }, text)));
    this.#showClassifier(classifier);
    this.#draw();
    const [first] = ORDERS.doubt(episodes);
    if (first && !this.#chosen) this.#choose(first);
  }

  #choose({ id, doubt }) {
    this.#chosen = id;
    this.#draw();
    this.viewer.open(id, doubt?.frame).catch((error) => notify(error.message));
  }

  #draw() {
    const listed = ORDERS[this.#order](this.#episodes);
    for (const button of $("order").children) button.ariaPressed = button.name === this.#order;
    $("classifier-card").hidden = !this.#episodes.length;
    setText($("count"), `${listed.length} ${listed.length === 1 ? "episode" : "episodes"}`);
    $("more").hidden = listed.length <= this.#rows;
    fill($("episodes"), listed.slice(0, this.#rows), (episodes) =>
      [tableRow(["#", "kind", "steps", "operator", "end", ""], "th"), ...episodes.map((episode) => this.#row(episode))]);
    for (const row of $("episodes").rows) row.classList.toggle("chosen", row.dataset.id === this.#chosen);
    const doubtful = ORDERS.doubt(this.#episodes).filter((episode) => episode.doubt).slice(0, DOUBTS);
    $("doubts-card").hidden = !doubtful.length;
    fill($("doubts"), doubtful, (episodes) => episodes.map((episode) => el("button", { onclick: () => this.#choose(episode) },
      el("img", { src: `api/episodes/${episode.id}/frames/${episode.doubt.frame}`, alt: "" }),
      el("span", {}, `#${episode.number} `, tag(episode.doubt.why)))));
  }

  #row(episode) {
    const { id, number, kind, steps, human_steps, end, dropped, doubt, note } = episode;
    const row = tableRow([
      String(number), kind === "demo" ? "demo" : "online", String(steps), percent(human_steps / steps),
      tag(dropped ? "dropped" : end), el("span", { title: note }, doubt && tag(doubt.why), " ", note),
    ]);
    row.dataset.id = id;
    return Object.assign(row, { className: dropped ? "dropped" : "", onclick: () => this.#choose(episode) });
  }

  #showClassifier({ state, text, report }) {
    const test = report?.test;
    const held = test ? `On ${test.episodes} held-out episodes: ${test.false_successes} false successes, ${test.missed_successes} missed.` : "There is none yet.";
    const found = [held, ...(report?.warnings ?? [])].join("\n");
    const texts = { idle: found, running: "Training…", done: `Trained. ${found}`, failed: `Not trained: ${text}` };
    setText($("classifier"), texts[state]);
    setText($("retrain"), report ? "Retrain" : "Train");
    $("retrain").disabled = state === "running";
    if (this.#state === "running" && state === "done" && this.#chosen) this.viewer.open(this.#chosen, this.viewer.frame);
    this.#state = state;
  }
}
