// Keeps parts of a page current while the user can see them.

import { h, patch } from "./dom.js";
import { problem } from "./layout.js";

const PERIOD_MS = 2000;
const changes = new EventTarget();

/** Reloads every feed now, after a change that the user made. */
export const refreshAll = () => changes.dispatchEvent(new Event("change"));

/** A value that is loaded again and again, and the regions of the page that show it. @template T */
export class Feed {
  /** Says why the last load failed. The regions keep what they had. */
  notice = h("div", { class: "region" });
  /** @type {T | undefined} */
  #value;
  /** @type {((value: T) => void)[]} */
  #painters = [];
  #load;
  #signal;
  #timer = 0;
  #turn = 0;

  /** @param {AbortSignal} signal @param {() => Promise<T>} load @param {T} [first] A value just loaded. */
  constructor(signal, load, first) {
    this.#load = load;
    this.#signal = signal;
    this.#value = first;
    changes.addEventListener("change", this.reload, { signal });
    document.addEventListener("visibilitychange", this.reload, { signal });
    this.reloadIn(first === undefined ? 0 : PERIOD_MS);
  }

  /** Replaces the load that is planned or under way. @param {number} ms */
  reloadIn(ms) {
    clearTimeout(this.#timer);
    this.#turn++;
    this.#timer = setTimeout(this.reload, ms);
  }

  /** An element that follows the value. Keep inputs outside it. @param {(value: T) => Content} draw */
  region(draw) {
    const element = h("div", { class: "region" }, this.#value !== undefined && draw(this.#value));
    this.#painters.push((value) => patch(element, draw(value)));
    return element;
  }

  redraw() {
    for (const paint of this.#painters) if (this.#value !== undefined) paint(this.#value);
  }

  reload = async () => {
    clearTimeout(this.#timer);
    if (this.#signal.aborted || document.hidden) return;
    const turn = ++this.#turn;
    const [outcome] = await Promise.allSettled([this.#load()]);
    if (turn !== this.#turn) return;
    this.reloadIn(PERIOD_MS);
    patch(this.notice, outcome.status === "rejected" && problem(outcome.reason));
    if (outcome.status === "rejected") return;
    this.#value = outcome.value;
    this.redraw();
  };
}
