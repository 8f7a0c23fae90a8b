// Consumers as the rows of a table, and the panel that queues and channels show.

import { count } from "../ui/format.js";
import { badge, empty, panel } from "../ui/layout.js";
import { table } from "../ui/table.js";
import { connectionLink, link, protocolBadge, queueLink } from "./names.js";

/** @param {{ prefetch_count?: number }} holder */
export const prefetch = ({ prefetch_count }) => (prefetch_count === 0 ? "No limit" : count(prefetch_count));

/** @param {Api.Consumer} consumer */
export const activity = ({ active }) => (active ? badge("active", "good") : badge("waiting"));

/** @type {import("../ui/table.js").Column<Api.Consumer>[]} */
export const CONSUMER_COLUMNS = [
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
            CONSUMER_COLUMNS.filter(({ title }) => title !== known),
            rows,
          )
        : empty("There are no consumers."),
    ),
  );
