// The live map from publishers through exchanges and queues to consumers.

import { get, path } from "../api.js";
import { graph, reach, totals } from "../parts/graph.js";
import { PROTOCOLS } from "../parts/names.js";
import { classes, h, svg } from "../ui/dom.js";
import { History } from "../ui/history.js";
import { empty, heading, notice } from "../ui/layout.js";
import { Feed } from "../ui/live.js";
/** @import { Box, Edge, Graph } from "../parts/graph.js" */

const TITLES = ["Publishers", "Exchanges", "Queues", "Consumers"];
const RATE_WINDOW_MS = 10_000;

/** @param {Graph} graph @param {string} traced The box whose paths stand out, if any. @param {(id: string) => void} trace */
function draw({ columns, edges }, traced, trace) {
  const places = new Map(
    columns.flatMap((boxes, column) => boxes.map(({ id }, row) => [id, { column, y: row + 0.5 }])),
  );
  const rows = Math.max(...columns.map((boxes) => boxes.length));
  const [before, after] = [reach(edges, traced, "from"), reach(edges, traced, "to")];
  /** @param {string} from @param {string} to */
  const dim = (from, to) => places.has(traced) && !before.has(to) && !after.has(from) && "dim";

  /** @param {Box} box */
  function box({ id, title, note, href, protocol }) {
    const [enter, leave] = [() => trace(id), () => trace("")];
    return h(
      "a",
      {
        class: classes("box", protocol, dim(id, id)),
        href,
        title,
        onpointerenter: enter,
        onfocus: enter,
        onpointerleave: leave,
        onblur: leave,
      },
      h("b", {}, title),
      h("small", {}, note),
    );
  }

  /** In a gutter, x runs from 0 to 1 and y counts rows. @param {Edge} edge @param {number} column */
  function curve({ from, to, protocol, busy }, column) {
    const [start, end] = [places.get(from), places.get(to)];
    if (start?.column !== column || !end) return null;
    const [bend, x] = end.column === column ? [0.35, 0] : [0.5, 1];
    const d = `M0 ${start.y}C${bend} ${start.y} ${bend} ${end.y} ${x} ${end.y}`;
    return svg(
      "g",
      { class: classes(protocol, dim(from, to)) },
      svg("path", { d }),
      busy && svg("path", { class: "flow", d }),
    );
  }

  /** @param {number} column */
  const gutter = (column) =>
    h(
      "div",
      { class: "gutter" },
      svg(
        "svg",
        { viewBox: `0 0 1 ${rows}`, preserveAspectRatio: "none", "aria-hidden": "true" },
        edges.map((edge) => curve(edge, column)),
      ),
    );

  if (!rows) return empty("Nothing flows here yet. Declare a queue or connect a client, and it appears.");
  return h(
    "div",
    { class: "map" },
    columns.map((boxes, column) => [
      column > 0 && gutter(column - 1),
      h("section", { "aria-label": TITLES[column] }, h("h2", {}, TITLES[column]), boxes.map(box)),
    ]),
  );
}

/** @type {Page} */
export function main({ signal, vhost }) {
  const history = new History(RATE_WINDOW_MS);
  let traced = "";
  const feed = new Feed(signal, async () => {
    /** @type {Api.Flows} */
    const flows = await get(path`map/${vhost}`);
    history.record(totals(flows));
    return { ...graph(vhost, flows, history), truncated: flows.truncated };
  });

  /** @param {string} id */
  function trace(id) {
    traced = id;
    // A box that a redraw removes loses its focus in the middle of that redraw.
    queueMicrotask(() => feed.redraw());
  }

  const legend = h(
    "div",
    { class: "legend" },
    Object.entries(PROTOCOLS).map(([id, label]) => h("span", { class: `key ${id}` }, label)),
  );
  return [
    heading("Map", "Where messages flow right now. Point at a box to trace its paths.", legend),
    feed.notice,
    feed.region(
      ({ truncated }) =>
        truncated &&
        notice("This virtual host is too large to draw whole, so this is a part of it.", "warning"),
    ),
    h(
      "div",
      { class: "panel scroll" },
      feed.region((graph) => draw(graph, traced, trace)),
    ),
  ];
}
