// Making and changing elements. Strings only ever become text, never markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

export const tag = (text) => el("span", { className: `tag ${text.replaceAll(" ", "-")}` }, text);
export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
export const seconds = (value) => `${value.toFixed(1)} s`;
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const tableRow = (cells, kind = "td") => el("tr", {}, ...cells.map((cell) => el(kind, {}, cell)));

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const drawn = new WeakMap();

/** Rebuilds an element only when `data` has changed, so that a click on it is never lost. */
export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren(...build(data));
  if (focused) $(focused)?.focus({ preventScroll: true });
}

const SHOWN_HINTS = 5;

export function showHints(element, texts) {
  const more = texts.length > SHOWN_HINTS ? [`And ${texts.length - SHOWN_HINTS} more. robot-rl info verify=true lists damaged files.`] : [];
  fill(element, [...texts.slice(0, SHOWN_HINTS), ...more], (shown) => shown.map((text) => el("p", { className: "hint" }, text)));
}

export function drawPicture(canvas, bitmap) {
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
  bitmap.close();
}

const NOTICE_MS = 6000;
let ownNotices = [];
let loopNotices = [];

function drawNotices() {
  fill($("notices"), [...new Set([...loopNotices, ...ownNotices])], (texts) => texts.map((text) => el("p", {}, text)));
}

export function notify(text) {
  ownNotices.push(text);
  drawNotices();
  setTimeout(() => { ownNotices = ownNotices.slice(1); drawNotices(); }, NOTICE_MS);
}

export function showLoopNotices(texts) {
  loopNotices = texts;
  drawNotices();
}
