// Arrows that show which way each key or stick moves the tool on a view.

import { colour } from "./plot.js";

const MIN_LENGTH = 0.3; // A shorter one points mostly into the picture, or out of it.

const layers = new WeakMap(); // By view. Outlined text is slow to draw, and it rarely changes.

/** `directions` has the picture's x and y for the operator's forward, left and up. */
export function drawArrows(context, [x, y], radius, directions, axes) {
  const key = JSON.stringify([directions.flat().map((part) => Math.round(10 * part)), axes]), reach = Math.ceil(1.3 * radius);
  if (layers.get(context)?.key !== key) {
    const canvas = new OffscreenCanvas(context.canvas.width, 2 * reach);
    drawLayer(canvas.getContext("2d"), [x, reach], radius, directions, axes);
    layers.set(context, { key, bitmap: canvas.transferToImageBitmap() });
  }
  context.drawImage(layers.get(context).bitmap, 0, Math.round(y - reach));
}

function drawLayer(context, [x, y], radius, directions, axes) {
  Object.assign(context, { font: `600 ${Math.round(0.42 * radius)}px system-ui`, textAlign: "center", textBaseline: "middle", lineJoin: "round", lineCap: "round" });
  const shown = directions.map((direction, index) => ({ direction, length: Math.hypot(...direction), ends: axes[index] }))
    .filter(({ length, ends }) => ends && length > MIN_LENGTH).sort((a, b) => b.length - a.length);
  const drawn = [];
  for (const { direction, length, ends } of shown) {
    const [dx, dy] = direction.map((part) => part / length);
    if (drawn.some(([ox, oy]) => Math.abs(ox * dx + oy * dy) > 0.93)) continue; // It would hide a longer one.
    drawn.push([dx, dy]);
    ends.forEach((label, end) => {
      const at = (along, aside = 0) => [x + (end ? -1 : 1) * radius * (along * dx - aside * dy), y + (end ? -1 : 1) * radius * (along * dy + aside * dx)];
      const arrow = new Path2D(`M${at(0.15)} L${at(0.65)} M${at(0.5, 0.12)} L${at(0.65)} L${at(0.5, -0.12)}`);
      const margin = context.measureText(label).width / 2 + 2, [textX, textY] = at(1);
      const place = [Math.max(margin, Math.min(context.canvas.width - margin, textX)), textY];
      Object.assign(context, { strokeStyle: "#000", lineWidth: radius / 8, fillStyle: colour("human") });
      context.stroke(arrow);
      context.strokeText(label, ...place);
      Object.assign(context, { strokeStyle: colour("human"), lineWidth: radius / 20 });
      context.stroke(arrow);
      context.fillText(label, ...place);
    });
  }
}

/** For forward, left and up, the names of the two inputs, or null if the task lacks that axis. */
export const inputNames = (about, view) =>
  about.help.axes.slice(0, 3).map(({ ends }, index) => (about.has_person && view.used_axes[index] ? ends : null));
