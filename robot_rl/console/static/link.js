// The socket to the control loop: views come in; keys, the gamepad and commands go out.
// What a key means is decided in devices/bindings.py, not here.

import { unpack } from "./api.js";
import { notify } from "./dom.js";

const POLL_MS = 50, PAD_POLL_MS = 16, HEARTBEAT_MS = 120, RECONNECT_MS = 1000, SILENT_MS = 2000;

export class Link {
  hasControl = false;
  /** Whether the open tab shows the cameras. Elsewhere, keys can only pause and stop. */
  isDriving = true;
  #held = new Set();
  #seen = 0;
  #sentAtMs = 0;
  #sentPad = "";
  #hasEnded = false;
  #heardAtMs = Infinity; // Also while the loop is starting or saving, when silence is normal.

  /** `onView` gets null while the control loop is silent. */
  constructor(about, onView) {
    this.about = about;
    this.onView = onView;
    const { axes, modifiers, buttons } = about.help;
    this.codes = new Set([...axes, ...modifiers, ...buttons].flatMap((binding) => binding.codes));
    this.codeOf = Object.fromEntries(buttons.map((button) => [button.name, button.codes[0]]));
    addEventListener("keydown", (event) => this.#keyDown(event));
    addEventListener("keyup", (event) => this.#keyUp(event));
    for (const name of ["blur", "focus", "visibilitychange", "contextmenu"]) addEventListener(name, () => this.letGo());
    setInterval(() => this.#poll(), about.operator === "gamepad" ? PAD_POLL_MS : POLL_MS);
    this.#connect();
  }

  command(name, details = {}) {
    this.#send({ do: name, ...details });
  }

  letGo() {
    this.#held.clear();
    this.#sendInput();
  }

  #connect() {
    this.#seen = 0;
    this.socket = new WebSocket(new URL("live", document.baseURI.replace(/^http/, "ws")));
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({ data }) => {
      if (typeof data === "string") {
        const { has_control, refusal } = JSON.parse(data);
        this.hasControl = has_control;
        if (refusal) notify(refusal);
        return;
      }
      const view = unpack(data);
      this.#seen += 1;
      this.#heardAtMs = ["starting", "saving"].includes(view.phase) ? Infinity : performance.now();
      this.#hasEnded = Boolean(view.ended);
      this.#sendInput();
      this.onView(view);
    };
    this.socket.onclose = ({ reason }) => {
      this.hasControl = false;
      if (this.#hasEnded) return;
      if (reason) notify(`The console dropped this page: ${reason}.`);
      this.onView(null);
      setTimeout(() => this.#connect(), RECONNECT_MS);
    };
  }

  #keyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return this.letGo(); // Their key-ups get lost.
    if (this.#hasEnded) return;
    const { pause, resume, stop } = this.codeOf;
    if (event.code === resume && event.target.matches?.("button, a")) return; // It was reached by Tab.
    if (event.target.matches?.("input:not([type=range])")) {
      // People press the stop key to leave a field, so there it only pauses. Text needs its spaces.
      if (event.code !== stop && (event.code !== pause || event.target.type === "text")) return;
      event.preventDefault();
      event.target.blur();
      return this.command("pause");
    }
    if (!this.codes.has(event.code) || !(this.isDriving || [pause, stop].includes(event.code))) return;
    event.preventDefault();
    if (event.repeat) return;
    this.#held.add(event.code);
    this.#sendInput([event.code]);
  }

  #keyUp(event) {
    if (!this.#held.delete(event.code)) return;
    event.preventDefault();
    this.#sendInput();
  }

  #pad() {
    if (this.about.operator !== "gamepad") return null;
    const pad = [...(navigator.getGamepads?.() ?? [])].find((each) => each?.connected && each.mapping === "standard");
    const within = (value, min) => Math.round(100 * Math.max(min, Math.min(1, value || 0))) / 100;
    return pad ? {
      axes: Array.from({ length: 4 }, (_, index) => within(pad.axes[index], -1)),
      buttons: Array.from({ length: 16 }, (_, index) => within(pad.buttons[index]?.value, 0)),
    } : null;
  }

  #poll() {
    const nowMs = performance.now();
    if (nowMs - this.#sentAtMs > HEARTBEAT_MS || JSON.stringify(this.#pad()) !== this.#sentPad) this.#sendInput();
    if (!this.#hasEnded && nowMs - this.#heardAtMs > SILENT_MS) {
      this.#heardAtMs = nowMs;
      this.onView(null);
    }
  }

  #sendInput(pressed = []) {
    const pad = this.#pad(), focused = document.hasFocus() && !document.hidden;
    this.#sentAtMs = performance.now();
    this.#sentPad = JSON.stringify(pad);
    this.#send({ do: "input", held: [...this.#held], pressed, pad, focused, seen: this.#seen });
  }

  #send(message) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }
}
