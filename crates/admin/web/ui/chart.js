// A line chart of the last few minutes, with the latest values as its legend.

import { h, svg } from "./dom.js";
import { compact, duration } from "./format.js";
/** @import { Point } from "./history.js" */

const SHORTEST_SPAN_MS = 30_000;

/** @typedef {{ label: string, tone: string, points: Point[] }} Series */

/** A round number, with a round half, that leaves room above `value`. @param {number} value */
function ceiling(value) {
  const wanted = Math.max(2, value * 1.05);
  const unit = 10 ** Math.floor(Math.log10(wanted));
  return ([2, 4, 6, 8].find((step) => step * unit >= wanted) ?? 10) * unit;
}

/** @param {Series[]} series @param {(value: number | undefined) => string} write */
export function chart(series, write) {
  const all = series.flatMap(({ points }) => points);
  const times = all.map(([time]) => time);
  const end = Math.max(0, ...times);
  const span = Math.max(SHORTEST_SPAN_MS, end - Math.min(end, ...times));
  const top = ceiling(Math.max(0, ...all.map(([, value]) => value)));

  /** @param {Series} one */
  function lines({ tone, points }) {
    const corners = points.map(([time, value]) => [
      100 - ((end - time) / span) * 100,
      100 - (value / top) * 100,
    ]);
    const line = `M${corners.join("L")}`;
    return (
      points.length > 0 &&
      svg(
        "g",
        { class: tone },
        svg("path", { class: "area", d: `${line}V100H${corners[0][0]}z` }),
        svg("path", { class: "line", d: line }),
      )
    );
  }

  const legend = series.map(({ label, tone, points }) =>
    h("span", { class: `key ${tone}` }, label, h("b", {}, write(points.at(-1)?.[1]))),
  );
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", { class: "legend" }, legend),
    h(
      "div",
      { class: "levels", "aria-hidden": "true" },
      [top, top / 2, 0].map((level) => h("span", {}, compact(level))),
    ),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
      series.map(lines),
    ),
    h(
      "div",
      { class: "times", "aria-hidden": "true" },
      h("span", {}, `${duration(span)} ago`),
      h("span", {}, "now"),
    ),
  );
}
