// The tool's place in its workspace, from above and from the side, as the operator faces.

import { drawArrows, inputNames } from "./arrows.js";
import { el, setText } from "./dom.js";
import { colour } from "./plot.js";

const WIDTH_PX = 384, HEIGHT_PX = 288, MARGIN_PX = 22, ARROWS_PX = 44;
// For the operator's forward, left and up: the picture's x and y.
const VIEWS = { "From above": [[0, -1], [-1, 0], [0, 0]], "From the side": [[1, 0], [0, 0], [0, -1]] };
const LIMITS = [["back", "right", "lower"], ["front", "left", "upper"]];
const CORNERS = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => [0, 1, 2].map((axis) => (bits >> axis) & 1));
const EDGES = CORNERS.flatMap((from) => [0, 1, 2].filter((axis) => !from[axis]).map((axis) => [from, from.with(axis, 1)]));

export class Maps {
  constructor(holder, about) {
    this.about = about;
    this.figures = Object.keys(VIEWS).map((name) => holder.appendChild(el("figure", { className: "map" },
      el("canvas", { width: WIDTH_PX, height: HEIGHT_PX, role: "img", ariaLabel: `The workspace, ${name.toLowerCase()}` }), el("figcaption"))));
  }

  show(view) {
    const { where } = view;
    if (!where) return;
    Object.entries(VIEWS).forEach(([name, directions], index) => {
      const figure = this.figures[index], limits = where.at_limits.filter(([, axis]) => (axis === 2) === (index === 1));
      const words = limits.map(([side, axis]) => (where.heading_rad && axis < 2 ? `${side ? "high" : "low"} ${"xy"[axis]}` : LIMITS[side][axis]));
      if (index === 0 && where.at_turn_limit) words.push("turning");
      setText(figure.lastChild, words.length ? `At the ${words.join(" and ")} limit` : `${name}${where.arm ? `: ${where.arm} arm` : ""}`);
      figure.classList.toggle("unwell", words.length > 0);
      this.#draw(figure.firstChild.getContext("2d"), view, directions, limits);
    });
  }

  #draw(context, view, directions, limits) {
    const { box_m, tool_m, heading_rad } = view.where, [cos, sin] = [Math.cos(heading_rad), Math.sin(heading_rad)];
    const flat = (point) => {
      const [x, y, z] = point.map((metres, axis) => metres - (box_m[0][axis] + box_m[1][axis]) / 2), own = [cos * x + sin * y, cos * y - sin * x, z];
      return [0, 1].map((side) => own.reduce((sum, metres, axis) => sum + metres * directions[axis][side], 0));
    };
    const corner = (sides) => sides.map((side, axis) => box_m[side][axis]), left = this.about.has_person ? 2.3 * ARROWS_PX : 0;
    const room = [(WIDTH_PX - left) / 2 - MARGIN_PX, HEIGHT_PX / 2 - MARGIN_PX];
    const scale = Math.min(...[...CORNERS.map(corner), tool_m].flatMap((point) => flat(point).map((metres, side) => room[side] / Math.abs(metres))));
    const place = (point) => flat(point).map((metres, side) => scale * metres + (side ? HEIGHT_PX : WIDTH_PX + left) / 2);
    const outline = (edges, tone, lineWidth) => {
      Object.assign(context, { strokeStyle: colour(tone), lineWidth, lineCap: "round" });
      context.stroke(new Path2D(edges.map((ends) => `M${ends.map((sides) => place(corner(sides))).join(" L")}`).join(" ")));
    };
    context.clearRect(0, 0, WIDTH_PX, HEIGHT_PX);
    outline(EDGES, "quiet", 2);
    for (const [side, axis] of limits) outline(EDGES.filter((ends) => ends.every((sides) => sides[axis] === side)), "bad", 9);
    context.fillStyle = colour("text");
    context.beginPath();
    context.arc(...place(tool_m), 9, 0, 2 * Math.PI);
    context.fill();
    drawArrows(context, [1.3 * ARROWS_PX, HEIGHT_PX / 2], ARROWS_PX, directions, inputNames(this.about, view));
  }
}
