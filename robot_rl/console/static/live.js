// The Live tab.

import { Cameras } from "./cameras.js";
import { $, drawPicture, el, fill, setText } from "./dom.js";
import { LABELS, KeyHelp, nameMouseButton } from "./keys.js";
import { Maps } from "./maps.js";

const RATE_VIEWS = 20, LAST_FRAME = "(last frame)";
const WHY_ASKED = { first: "The first successes are all checked.", random: "This one is checked at random.", doubtful: "This one is doubtful." };

export class LiveTab {
  #viewsMs = [];

  constructor(about, link) {
    this.about = about;
    this.link = link;
    this.cameras = new Cameras($("cameras"), about);
    this.maps = new Maps($("live-maps"), about);
    this.keys = new KeyHelp($("live").querySelector(".keys"), about);
    this.buttons = about.help.buttons.filter(({ name }) => name in LABELS).map(({ name, does, inputs }) =>
      el("button", { id: `call-${name}`, name, className: LABELS[name], onclick: () => link.command(name) },
        does[0].toUpperCase() + does.slice(1), ...inputs.map((input) => el("kbd", {}, input))));
    const [yes, no] = ["success", "failure"].map((call) => about.help.buttons.find(({ name }) => name === call).inputs[0]);
    this.answers = `${yes} for yes, ${no} for no.`;
    $("calls").append(...this.buttons);
  }

  show(view) {
    this.#viewsMs = [...this.#viewsMs.slice(1 - RATE_VIEWS), performance.now()];
    if (view.where) this.cameras.show(view, [...view.overviews, ...view.cameras]);
    this.maps.show(view);
    this.#showQuestion(view);
    this.keys.show(view);
    const load = view.force_n / view.force_limit_n;
    const force = this.about.has_servos ? "no sensor" : `${view.force_n.toFixed(0)} of ${view.force_limit_n} N`;
    meter("force", load, force, load > 0.8 ? "unwell" : "");
    $("probability").hidden = view.threshold == null;
    if (view.threshold != null) {
      meter("probability", view.probability ?? 0, view.probability?.toFixed(2) ?? "–", view.probability > view.threshold ? "well" : "");
      $("probability").querySelector("b").style.left = `${100 * view.threshold}%`;
    }
    fill($("links"), { ...this.#rates(view), ...view.links }, (links) => Object.entries(links).flatMap(([name, [isWell, text]]) =>
      [el("dt", {}, name), el("dd", { className: isWell == null ? "" : isWell ? "well" : "unwell" }, text)]));
    for (const button of this.buttons) {
      nameMouseButton(button, view);
      button.hidden = !view.calls.includes(button.name);
      button.disabled = !this.link.hasControl || (button.name === "overrule" && !view.last);
    }
    const { end, judge, fault } = view.last ?? {};
    const isLabel = ["success", "failure"].includes(end);
    setText($("last"), end ? `Last: ${fault ?? (end === "abort" ? "discarded or cut short" : end)}${isLabel ? `, by the ${judge}` : ""}` : "");
  }

  #showQuestion({ question, pictures }) {
    $("question").hidden = !question;
    if (!question) return;
    setText($("question").querySelector("p"), `Was it a success? ${this.answers} ${WHY_ASKED[question]}`);
    createImageBitmap(pictures.get(LAST_FRAME)).then((bitmap) => drawPicture($("question").firstChild, bitmap));
  }

  #rates({ loop_hz, control_hz }) {
    const spanMs = this.#viewsMs.at(-1) - this.#viewsMs[0], perS = spanMs ? 1000 * (this.#viewsMs.length - 1) / spanMs : 0;
    return {
      loop: loop_hz ? [loop_hz > 0.9 * control_hz, `${loop_hz.toFixed(1)} Hz`] : [null, "idle"],
      video: [perS > 0.7 * Math.min(10, control_hz), `${perS.toFixed(0)} frames/s`],
    };
  }
}

function meter(id, fraction, text, tone) {
  $(id).className = `meter ${tone}`;
  setText($(id).querySelector("output"), text);
  $(id).querySelector("i").style.width = `${Math.round(100 * Math.min(1, fraction))}%`;
}
