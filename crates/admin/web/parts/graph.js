// Turns the API's map into boxes in four columns and the edges between them.

import { address } from "../router.js";
import { plural, rate } from "../ui/format.js";
import { exchangeId, exchangeTitle, PROTOCOLS } from "./names.js";
/** @import { History } from "../ui/history.js" */

/**
 * @typedef {object} Box
 * @property {string} id
 * @property {string} title
 * @property {string} note
 * @property {string} href
 * @property {string} [protocol]
 */

/** @typedef {{ from: string, to: string, protocol?: string, busy?: boolean }} Edge */
/** @typedef {{ columns: Box[][], edges: Edge[] }} Graph */

/** The totals whose rates the graph shows. @param {Api.Flows} flows @returns {Api.Stats} */
export const totals = ({ publishers, queues }) =>
  Object.fromEntries([
    ...publishers.map(({ connection, published }) => [`p:${connection}`, published]),
    ...queues.flatMap(({ name, published, delivered }) => [
      [`q:${name}`, published],
      [`out:${name}`, delivered],
    ]),
  ]);

/** Everything that can be reached from `start`, along the edges or against them. @param {Edge[]} edges @param {string} start @param {"from" | "to"} towards */
export function reach(edges, start, towards) {
  const leaving = Map.groupBy(edges, (edge) => edge[towards === "to" ? "from" : "to"]);
  const found = new Set([start]);
  for (const id of found) for (const edge of leaving.get(id) ?? []) found.add(edge[towards]);
  return found;
}

/** @template T @param {T[]} items @param {(item: T) => string} key */
const unique = (items, key) => [...new Map(items.map((item) => [key(item), item])).values()];

/** @param {Api.Flows} flows @param {History} history @returns {Edge[]} */
function edgesOf({ publishers, bindings, consumers }, history) {
  /** @param {string} total */
  const grows = (total) => Boolean(history.rate(total));
  const published = publishers.flatMap(({ connection, protocol, exchanges }) =>
    exchanges.map((name) => ({
      from: `p:${connection}`,
      to: `e:${name}`,
      protocol,
      busy: grows(`p:${connection}`),
    })),
  );
  const bound = bindings.map(({ source, destination, destination_type }) => ({
    from: `e:${source}`,
    to: `${destination_type[0]}:${destination}`,
  }));
  const fed = published.map((edge) => ({ ...edge, reached: reach(bound, edge.to, "to") }));
  // A binding has no protocol of its own. It takes that of the publishers before it, if they agree.
  const routed = bound.map((edge) => {
    const feeders = fed.filter(({ reached }) => reached.has(edge.from));
    const protocols = unique(feeders, ({ protocol }) => protocol);
    const busy = feeders.some(({ busy }) => busy) && (edge.to.startsWith("e:") || grows(edge.to));
    return { ...edge, protocol: protocols.length === 1 ? protocols[0].protocol : undefined, busy };
  });
  const consumed = consumers.map(({ connection, protocol, queue }) => ({
    from: `q:${queue}`,
    to: `c:${connection}`,
    protocol,
    busy: grows(`out:${queue}`),
  }));
  return unique([...published, ...routed, ...consumed], ({ from, to }) => JSON.stringify([from, to]));
}

/** Puts each box near those that feed it, so that few edges cross. @param {Box[][]} columns @param {Edge[]} edges */
function untangle(columns, edges) {
  const arriving = Map.groupBy(edges, ({ to }) => to);
  /** @type {Map<string, number>} */
  const rows = new Map();
  /** @param {Box} box */
  const pull = ({ id }) => {
    const feeders = (arriving.get(id) ?? []).flatMap(({ from }) => rows.get(from) ?? []);
    return feeders.length
      ? feeders.reduce((sum, row) => sum + row) / feeders.length
      : Number.MAX_SAFE_INTEGER;
  };
  // Exchanges are sorted twice, because some are fed by others.
  for (const column of columns.toSpliced(1, 0, columns[1])) {
    column.sort(
      (a, b) =>
        pull(a) - pull(b) ||
        (a.protocol ?? "").localeCompare(b.protocol ?? "") ||
        a.title.localeCompare(b.title),
    );
    column.forEach(({ id }, row) => rows.set(id, row));
  }
  return columns;
}

/** @param {string} vhost @param {Api.Flows} flows @param {History} history @returns {Graph} */
export function graph(vhost, flows, history) {
  const edges = edgesOf(flows, history);
  const linked = new Set(edges.flatMap(({ from, to }) => [from, to]));
  /** @param {string} note @param {string} total */
  const withRate = (note, total) => (history.rate(total) ? `${note} · ${rate(history.rate(total))}` : note);
  /** @param {string} side @param {Api.Client[]} clients @returns {Box[]} */
  const clientBoxes = (side, clients) =>
    unique(clients, ({ connection }) => connection).map(({ connection, protocol, client_id }) => ({
      id: `${side}:${connection}`,
      title: client_id || connection.split(" ->")[0],
      protocol,
      note: withRate(PROTOCOLS[protocol] ?? "Broker", `${side}:${connection}`),
      href: address(["connections", connection]),
    }));
  const exchanges = flows.exchanges.map(({ name, type }) => ({
    id: `e:${name}`,
    title: exchangeTitle(name),
    note: type,
    href: address(["exchanges", vhost, exchangeId(name)]),
  }));
  const queues = flows.queues.map(({ name, kind, messages }) => ({
    id: `q:${name}`,
    title: kind === "named" ? name : name.replace(/^amq\./, ""),
    note: withRate(plural(messages, "message"), `q:${name}`),
    href: address(["queues", vhost, name]),
  }));
  const columns = [
    clientBoxes("p", flows.publishers),
    exchanges.filter(({ id }) => linked.has(id)),
    queues,
    clientBoxes("c", flows.consumers),
  ];
  return { columns: untangle(columns, edges), edges };
}
