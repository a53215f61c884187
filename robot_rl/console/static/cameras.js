// Camera pictures, each with arrows for the operator's inputs where its mounting is known.

import { drawArrows, inputNames } from "./arrows.js";
import { el, setText } from "./dom.js";

const SIZE_PX = 384, ARROWS_PX = 52;

export class Cameras {
  #figures = new Map();

  constructor(holder, about) {
    this.holder = holder;
    this.about = about;
  }

  show(view, names) {
    for (const name of names) {
      if (!this.#figures.has(name)) {
        const canvas = el("canvas", { width: SIZE_PX, height: SIZE_PX, role: "img", ariaLabel: `The camera ${name}` });
        this.#figures.set(name, this.holder.appendChild(el("figure", {}, canvas, el("figcaption"))));
      }
      const figure = this.#figures.get(name), picture = view.pictures.get(name);
      figure.classList.toggle("stale", !picture);
      setText(figure.lastChild, `${name}${!picture ? ": no picture" : view.overviews.includes(name) ? ", only for you" : ""}`);
      if (picture) createImageBitmap(picture).then((bitmap) => this.#draw(figure.firstChild, bitmap, view, name));
    }
  }

  #draw(canvas, bitmap, view, name) {
    const context = canvas.getContext("2d", { alpha: false }), directions = view.where.directions[name];
    context.drawImage(bitmap, 0, 0, SIZE_PX, SIZE_PX);
    bitmap.close();
    if (directions) drawArrows(context, [1.35 * ARROWS_PX, SIZE_PX - 1.35 * ARROWS_PX], ARROWS_PX, directions, inputNames(this.about, view));
  }
}
