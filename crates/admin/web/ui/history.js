// Recent samples of some numbers, and the rates at which they grow.

const KEPT_MS = 300_000;
/** Samples closer than this would give jumpy rates. */
const SHORTEST_STEP_MS = 900;

/** @typedef {[time: number, value: number]} Point */

export class History {
  /** @type {{ time: number, values: Api.Stats }[]} */
  #samples = [];

  /** @param {number} [keptMs] */
  constructor(keptMs = KEPT_MS) {
    this.keptMs = keptMs;
  }

  /** @param {Api.Stats} values */
  record(values) {
    const time = performance.now();
    if (time - (this.#samples.at(-1)?.time ?? -Infinity) < SHORTEST_STEP_MS) return;
    this.#samples = [
      ...this.#samples.filter((sample) => time - sample.time <= this.keptMs),
      { time, values },
    ];
  }

  /** @param {string} name @returns {Point[]} */
  levels(name) {
    return this.#samples.flatMap(({ time, values }) =>
      values[name] === undefined ? [] : [[time, values[name]]],
    );
  }

  /** Growth per second. A total that fell, as after a restart, counts as none. @param {string} name @returns {Point[]} */
  rates(name) {
    const levels = this.levels(name);
    return levels.slice(1).map(([time, value], index) => {
      const [before, earlier] = levels[index];
      return [time, (Math.max(0, value - earlier) * 1000) / (time - before)];
    });
  }

  /** @param {string} name */
  rate(name) {
    return this.rates(name).at(-1)?.[1];
  }
}
