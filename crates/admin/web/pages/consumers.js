// Consumers: the list, one consumer, and the panel that queues and channels show.

import { get, path, within } from "../api.js";
import { connectionLink, link, protocolBadge, queueLink, vhostLink } from "../parts/names.js";
import { count, yesNo } from "../ui/format.js";
import { badge, empty, pairs, panel } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";
import { table } from "../ui/table.js";

/** @param {{ prefetch_count?: number }} holder */
export const prefetch = ({ prefetch_count }) => (prefetch_count === 0 ? "No limit" : count(prefetch_count));

/** @param {Api.Consumer} consumer */
const activity = ({ active }) => (active ? badge("active", "good") : badge("waiting"));

/** @type {import("../ui/table.js").Column<Api.Consumer>[]} */
const COLUMNS = [
  {
    title: "Tag",
    cell: ({ consumer_tag, queue, channel_details }) =>
      link(
        consumer_tag || "(no tag)",
        "consumers",
        queue.vhost,
        queue.name,
        channel_details.name ?? "",
        consumer_tag,
      ),
  },
  { title: "Queue", cell: ({ queue }) => queueLink(queue.vhost, queue.name) },
  { title: "Connection", minor: true, cell: (row) => connectionLink(row.channel_details.connection_name) },
  { title: "Protocol", minor: true, cell: (row) => protocolBadge(row.protocol_id) },
  { title: "State", minor: true, cell: activity },

  { title: "Prefetch", numeric: true, minor: true, cell: prefetch },
];

/**
 * @template {{ consumer_details?: Api.Consumer[] }} T
 * @param {import("../ui/live.js").Feed<T>} feed @param {string} known The column that would be the same in every row.
 */
export const consumerPanel = (feed, known) =>
  panel(
    "Consumers",
    feed.region(({ consumer_details: rows = [] }) =>
      rows.length
        ? table(
            COLUMNS.filter(({ title }) => title !== known),
            rows,
          )
        : empty("There are no consumers."),
    ),
  );

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Consumers",
    lead: "Who takes messages from which queue.",
    source: within("consumers", view.vhost),
    columns: COLUMNS,
    none: "There are no consumers.",
  });

/** @type {Page} */
export function detail(view) {
  const [vhost, queue, channel, tag] = view.names;
  return detailPage(view, {
    list: ["consumers", "Consumers"],
    async source() {
      /** @type {Api.Queue} */
      const { consumer_details = [] } = await get(path`queues/${vhost}/${queue}`);
      const found = consumer_details.find(
        (one) => one.consumer_tag === tag && (one.channel_details.name ?? "") === channel,
      );
      if (!found) throw new Error("This consumer has gone.");
      return found;
    },
    title: () => tag || "(no tag)",
    lead: (consumer) => [protocolBadge(consumer.protocol_id), activity(consumer)],
    facts: (consumer) => ({
      Queue: queueLink(vhost, queue),
      "Virtual host": vhostLink(vhost),
      Connection: connectionLink(consumer.channel_details.connection_name),
      Acknowledges: yesNo(consumer.ack_required),
      Prefetch: prefetch(consumer),
      Exclusive: yesNo(consumer.exclusive),
      Arguments: pairs(consumer.arguments),
    }),
  });
}
