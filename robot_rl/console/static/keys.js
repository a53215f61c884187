// The key help, made from the bindings, with a bar for each axis.

import { el, setText } from "./dom.js";

/** The labelling commands, which have buttons of their own, and each button's style. */
export const LABELS = { success: "good", failure: "bad", discard: "", overrule: "" };

/** Shows the name of a SpaceMouse button, which depends on the model that the control loop found. */
export function nameMouseButton(element, view) {
  const label = view.mouse_buttons?.[element.name];
  if (label) setText(element.querySelector("kbd:last-of-type"), label);
}

export class KeyHelp {
  constructor(card, about) {
    const { axes, modifiers, buttons } = about.help;
    const line = (binding, ...more) => el("div", { className: "binding", name: binding.name },
      el("span", {}, binding.does), el("span", {}, ...binding.inputs.map((input) => el("kbd", {}, input))), ...more);
    this.axes = about.has_person ? axes.map((axis) => line(axis, el("div", { className: "stick" }, el("i")))) : [];
    const driving = about.has_person ? [...this.axes, ...modifiers.map((each) => line(each))] : [];
    this.buttons = buttons.filter(({ name }) => !(name in LABELS)).map((each) => line(each));
    card.append(el("h2", {}, about.has_person ? `Controls: ${about.operator}` : "Keys"), el("div", {}, ...driving, ...this.buttons));
  }

  show(view) {
    for (const line of this.buttons) nameMouseButton(line, view);
    this.axes.forEach((line, index) => {
      const half = 50 * view.axes[index];
      line.hidden = !view.used_axes[index];
      line.classList.toggle("unchecked", view.unchecked[index]);
      Object.assign(line.querySelector("i").style, { left: `${Math.min(49, 50 + half)}%`, width: `${Math.max(2, Math.abs(half))}%` });
    });
  }
}
