// The Teach tab. The task itself is held, checked and saved by the control loop's process.

import { Cameras } from "./cameras.js";
import { Cropper } from "./crop.js";
import { $, el, fill, setText } from "./dom.js";
import { KeyHelp } from "./keys.js";
import { Maps } from "./maps.js";

const MM = 1000, DEGREES = 180 / Math.PI;
const FIELDS = {
  "start-fields": [
    ["reset.position_m", "x, y, z (mm)", MM, 3],
    ["reset.spread_m", "Random offset (± mm)", MM, 3],
    ["reset.retract_m", "First back out (mm)", MM, 1],
  ],
  "limit-fields": [
    ["limits.low_m", "From x, y, z (mm)", MM, 3],
    ["limits.high_m", "To x, y, z (mm)", MM, 3],
    ["limits.rotation_rad", "Turn (± degrees)", DEGREES, 3],
    ["limits.force_n", "Force limit (N)", 1, 1],
    ["max_steps", "Time limit (steps)", 1, 1],
  ],
};
const SECTIONS = { reset: "The reset", limits: "the workspace", name: "The task's name" };
const millimetres = (position) => `${position.slice(0, 3).map((metres) => Math.round(MM * metres)).join(", ")} mm`;
const valueAt = (task, key) => key.split(".").reduce((section, name) => section[name], task);

export class TeachTab {
  #croppers = new Map();
  #fields = [];

  constructor(about, link) {
    this.link = link;
    this.overviews = new Cameras($("teach-overviews"), about);
    this.maps = new Maps($("teach-maps"), about);
    this.keys = new KeyHelp($("teach").querySelector(".keys"), about);
    for (const what of ["start", "waypoint", "corner"]) $(`capture-${what}`).onclick = () => link.command("capture", { what });
    for (const what of ["waypoint", "corner"]) $(`undo-${what}`).onclick = () => link.command("undo", { what });
    for (const name of ["preview", "save"]) $(name).onclick = () => link.command(name);
    $("task-name").onchange = ({ target }) => link.command("set", { key: "name", value: target.value.replace(/[\p{C}\s]+/gu, " ") });
    $("task-form").addEventListener("keydown", ({ key, target }) => key === "Enter" && target.matches("input") && target.blur());
    for (const [id, fields] of Object.entries(FIELDS)) $(id).append(...fields.map((field) => this.#field(...field)));
  }

  show(view) {
    if (!view.teach) return;
    const { task, corners, problem } = view.teach;
    this.keys.show(view);
    this.maps.show(view);
    if (view.where) this.overviews.show(view, view.overviews);
    for (const camera of task.cameras) {
      if (!this.#croppers.has(camera)) {
        this.#croppers.set(camera, new Cropper(camera, (box) => this.link.command("crop", { camera, box })));
        $("whole-frames").append(this.#croppers.get(camera).figure);
      }
      this.#croppers.get(camera).show(view.pictures.get(camera), task.crops[camera]);
    }
    this.#showTask(view.teach);
    setText($("tool"), `${millimetres(view.position_m)}, ${view.force_n.toFixed(0)} N`);
    for (const control of $("task-form").querySelectorAll("button, input")) {
      const isBlocked = { save: problem, preview: problem || view.paused, "undo-waypoint": !task.reset.waypoints, "undo-corner": !corners };
      control.disabled = !this.link.hasControl || Boolean(isBlocked[control.id]);
    }
  }

  showSaved(teach) {
    document.activeElement.blur();
    this.#showTask(teach);
    $("teach").classList.add("saved");
    for (const control of $("task-form").querySelectorAll("button, input")) control.disabled = true;
  }

  #showTask({ task, corners, problem, file }) {
    setValue($("task-name"), task.name);
    for (const { key, scale, inputs } of this.#fields) {
      [valueAt(task, key)].flat().forEach((value, index) => setValue(inputs[index], String(Math.round(10 * scale * value) / 10)));
    }
    fill($("waypoints"), task.reset.waypoints ?? [], (poses) => poses.map((pose) => el("li", {}, millimetres(pose))));
    const box = corners > 1 ? `The box around ${corners} captured corners.` : corners ? "Now capture the opposite corner." : "Two captured corners replace this box.";
    setText($("corners"), `${box} To press on something, it must reach about 10 mm past it.`);
    const isNew = problem !== this.problem;
    setText($("problem"), (this.problem = problem) ? inPageWords(problem) : "");
    $("problem").hidden = !problem;
    if (problem && isNew) $("problem").scrollIntoView({ block: "nearest" });
    setText($("save"), `Save ${file.split("/").at(-1)}`);
  }

  #field(key, label, scale, count) {
    const inputs = Array.from({ length: count }, (_, index) => el("input", {
      type: "number", step: "any", name: key, ariaLabel: count > 1 ? `${label}, ${"xyz"[index]}` : label,
      onchange: ({ target }) => {
        const value = Number((target.valueAsNumber / scale).toFixed(6));
        if (!(Math.abs(value) < 1e9)) return;
        this.link.command("set", count > 1 ? { key, index, value } : { key, value });
      },
    }));
    this.#fields.push({ key, scale, inputs });
    return el("div", { className: "field" }, label, ...inputs);
  }
}

/** Rewords an error about the task file's keys, with the fields' labels and units. */
function inPageWords(problem) {
  const NUMBER = /-?\d+(\.\d+)?(e-?\d+)?/g, scaled = (text, scale) => text.replace(NUMBER, (number) => Math.round(10 * scale * number) / 10);
  const fields = Object.values(FIELDS).flat(), [, key, index, rule] = problem.match(/^task\.([\w.]+)(?:\[(\d)\])? (must be .*?, not \S+)\./) ?? [];
  const [, label, scale] = fields.find(([name]) => name === key) ?? [];
  if (label) return `“${label}”${index ? `, ${"xyz"[index]},` : ""} ${scaled(rule, scale)}.`;
  return problem.replace(/[-\d.]+( (±|to) [-\d.]+)? m\b/g, (metres) => `${scaled(metres, MM)}m`)
    .replace(/\([-\d.]+, [-\d.]+, [-\d.]+\)/g, (point) => `${scaled(point, MM)} mm`)
    .replace(/task\.([\w.]*\w)/g, (whole, name) => {
      const field = fields.find(([own]) => own === name);
      return field ? `“${field[1]}”` : SECTIONS[name] ?? whole;
    });
}

function setValue(input, text) {
  if (input !== document.activeElement && input.value !== text) input.value = text;
}
