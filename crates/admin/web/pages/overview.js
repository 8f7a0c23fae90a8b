// The broker at a glance: totals, rates per protocol, what went astray, and the node.

import { get } from "../api.js";
import { link, protocolBadge, PROTOCOLS } from "../parts/names.js";
import { may } from "../session.js";
import { chart } from "../ui/chart.js";
import { bytes, count, duration, rate } from "../ui/format.js";
import { History } from "../ui/history.js";
import { code, columns, facts, figures, heading, muted, notice, panel } from "../ui/layout.js";
import { Feed } from "../ui/live.js";
import { table } from "../ui/table.js";

/** Outlives a visit, so that the charts are not empty on the way back. */
const history = new History();

/** @type {Record<string, string>} */
const ASTRAY = {
  unroutable: "Matched no binding",
  refused: "Refused by a queue",
  dropped: "Dropped",
  died: "Expired, rejected or pushed out",
  too_large_to_deliver: "Too large for a client",
  header_left_out: "Headers left out in conversion",
};

/** @typedef {{ overview: Api.Overview, node?: Api.Node }} State */

/** @returns {Promise<State>} */
async function load() {
  /** @type {[Api.Overview, Api.Node[]]} */
  const [overview, [node]] = await Promise.all([get("overview"), may("monitoring") ? get("nodes") : []]);
  const totals = Object.entries(overview.protocols).flatMap(([id, { published, delivered }]) => [
    [`published ${id}`, published],
    [`delivered ${id}`, delivered],
  ]);
  history.record(Object.fromEntries(totals));
  return { overview, node };
}

/** @param {string} total */
const rates = (total) =>
  chart(
    Object.entries(PROTOCOLS).map(([id, label]) => ({
      label,
      tone: id,
      points: history.rates(`${total} ${id}`),
    })),
    rate,
  );

/** @param {Api.Overview} overview */
const protocolTable = ({ protocols }) =>
  table(
    [
      { title: "Protocol", cell: (id) => protocolBadge(id) },
      { title: "Clients", numeric: true, cell: (id) => count(protocols[id]?.connections) },
      { title: "Published", numeric: true, cell: (id) => count(protocols[id]?.published) },
      { title: "Delivered", numeric: true, cell: (id) => count(protocols[id]?.delivered) },
    ],
    Object.keys(PROTOCOLS),
  );

/** @param {Api.Node} node */
const nodeFacts = (node) =>
  facts({
    Name: node.name,
    "Running for": duration(node.uptime),
    Memory: [bytes(node.mem_used), muted(` of ${bytes(node.mem_limit)}`)],
    "Free disk": [bytes(node.disk_free), muted(` (alarm at ${bytes(node.disk_free_limit)})`)],
  });

/** @param {NonNullable<Api.Overview["listeners"]>} listeners */
const listenerTable = (listeners) =>
  table(
    [
      { title: "Protocol", cell: (row) => row.protocol },
      { title: "Address", cell: (row) => code(row.ip_address) },
      { title: "Port", numeric: true, cell: (row) => row.port },
    ],
    listeners,
  );

/** @param {State} state */
function draw({ overview, node }) {
  const { object_totals: objects, queue_totals: waiting, listeners } = overview;
  return [
    figures({
      Connections: link(count(objects.connections), "connections"),
      Exchanges: link(count(objects.exchanges), "exchanges"),
      Queues: link(count(objects.queues), "queues"),
      Consumers: link(count(objects.consumers), "consumers"),
      Ready: count(waiting.messages_ready ?? 0),
      Unacked: count(waiting.messages_unacknowledged ?? 0),
    }),
    columns(panel("Published", rates("published")), panel("Delivered", rates("delivered"))),
    columns(
      panel("Totals", protocolTable(overview)),
      may("monitoring") &&
        panel(
          "Messages astray",
          facts(
            Object.fromEntries(
              Object.entries(ASTRAY).map(([id, label]) => [label, count(overview.counters[id])]),
            ),
          ),
        ),
    ),
    columns(
      node && panel("Node", nodeFacts(node)),
      listeners?.length ? panel("Listeners", listenerTable(listeners)) : null,
    ),
  ];
}

/** @param {View} view */
export async function main(view) {
  const first = await load();
  const { product_name, product_version, cluster_name } = first.overview;
  const feed = new Feed(view.signal, load, first);
  return [
    heading("Overview", `${product_name} ${product_version} on ${cluster_name}`),
    feed.notice,
    feed.region(({ overview }) =>
      overview.alarms.map((alarm) =>
        notice(`The ${alarm} alarm is on. Publishers are held back until it clears.`, "bad"),
      ),
    ),
    feed.region(draw),
  ];
}
