// A camera's whole frame, on which a crop is drawn or moved by dragging.

import { drawPicture, el } from "./dom.js";

const MIN_DRAG = 0.03;
// Each key's shift, as fractions of the frame, and its change of size.
const KEYS = { ArrowLeft: [-0.02, 0, 1], ArrowRight: [0.02, 0, 1], ArrowUp: [0, -0.02, 1], ArrowDown: [0, 0.02, 1], "+": [0, 0, 1.05], "=": [0, 0, 1.05], "-": [0, 0, 0.95] };
const rounded = (crop) => crop.map((fraction) => Math.floor(1e3 * fraction + 1e-6) / 1e3);
const within = (value, max) => Math.max(0, Math.min(max, value));

export class Cropper {
  #crop = null; // Left, top, width and height, as fractions of the frame.
  #drag = null;

  constructor(name, onCrop) {
    this.canvas = el("canvas");
    this.box = el("div", { className: "crop" });
    this.area = el("div", { className: "croppable", tabIndex: 0, role: "group", ariaLabel: `The crop of ${name}. Arrow keys move it, and + and - resize it.` }, this.canvas, this.box);
    this.clear = el("button", { onclick: () => onCrop(null) }, "No crop");
    this.figure = el("figure", {}, this.area, el("figcaption", {}, name, this.clear));
    this.area.onpointerdown = (event) => {
      this.area.setPointerCapture(event.pointerId);
      const [x, y] = this.#point(event), [left, top, width, height] = this.#crop ?? [];
      const isInside = x > left && x < left + width && y > top && y < top + height;
      this.#drag = { x, y, moved: isInside ? this.#crop : null, crop: null };
    };
    this.area.onkeydown = (event) => {
      const [x, y, growth] = KEYS[event.key] ?? [];
      if (x == null) return;
      event.preventDefault();
      const [left, top, ...old] = this.#crop ?? this.#centralSquare();
      const [width, height] = old.map((side) => side * Math.max(MIN_DRAG / Math.min(...old), Math.min(growth, 1 / Math.max(...old))));
      onCrop(rounded([within(left + x + (old[0] - width) / 2, 1 - width), within(top + y + (old[1] - height) / 2, 1 - height), width, height]));
    };
    this.area.onpointermove = (event) => {
      if (this.#drag) this.#dragTo(...this.#point(event));
    };
    this.area.onlostpointercapture = () => {
      if (this.#drag?.crop) onCrop(rounded(this.#drag.crop));
      this.#drag = null;
    };
  }

  show(picture, crop) {
    this.figure.classList.toggle("stale", !picture);
    if (picture) createImageBitmap(picture).then((bitmap) => drawPicture(this.canvas, bitmap));
    this.#crop = crop;
    this.clear.disabled = !crop;
    this.#place(this.#drag?.crop ?? crop ?? this.#centralSquare());
  }

  #point({ clientX, clientY }) {
    const { left, top, width, height } = this.area.getBoundingClientRect();
    return [within((clientX - left) / width, 1), within((clientY - top) / height, 1)];
  }

  /** A new crop is square in pixels, as the policy's image is. */
  #dragTo(toX, toY) {
    const { x, y, moved } = this.#drag, aspect = this.canvas.width / this.canvas.height;
    if (moved) {
      const [left, top, width, height] = moved;
      this.#drag.crop = [within(left + toX - x, 1 - width), within(top + toY - y, 1 - height), width, height];
    } else {
      const room = Math.min(aspect * (toX < x ? x : 1 - x), toY < y ? y : 1 - y);
      const height = Math.min(room, Math.max(aspect * Math.abs(toX - x), Math.abs(toY - y))), width = height / aspect;
      if (Math.min(width, height) < MIN_DRAG) return;
      this.#drag.crop = [toX < x ? x - width : x, toY < y ? y - height : y, width, height].map((fraction) => within(fraction, 1));
    }
    this.#place(this.#drag.crop);
  }

  #centralSquare() {
    const side = Math.min(this.canvas.width, this.canvas.height);
    const width = side / this.canvas.width, height = side / this.canvas.height;
    return [(1 - width) / 2, (1 - height) / 2, width, height];
  }

  #place(crop) {
    ["left", "top", "width", "height"].forEach((side, index) => { this.box.style[side] = `${100 * crop[index]}%`; });
  }
}
