// Channels: the list, and one channel with its consumers.

import { path } from "../api.js";
import { connectionLink, link, userLink, vhostColumn, vhostLink } from "../parts/names.js";
import { count } from "../ui/format.js";
import { badges } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";
import { consumerPanel, prefetch } from "./consumers.js";

/** @param {Api.Channel} channel */
const modes = ({ confirm, transactional }) => badges({ confirms: confirm, transactions: transactional });

/** @type {import("../ui/table.js").Column<Api.Channel>[]} */
export const CHANNEL_COLUMNS = [
  { title: "Channel", cell: ({ name }) => link(name, "channels", name) },
  { title: "User", minor: true, cell: (row) => row.user },
  { title: "Mode", minor: true, cell: modes },
  { title: "Consumers", numeric: true, minor: true, cell: (row) => count(row.consumer_count) },
  { title: "Prefetch", numeric: true, minor: true, cell: prefetch },
  { title: "Unacked", numeric: true, cell: (row) => count(row.messages_unacknowledged) },
];

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Channels",
    lead: "The streams of work within connections.",
    source: view.vhost ? path`vhosts/${view.vhost}/channels` : "channels",
    columns: CHANNEL_COLUMNS.toSpliced(1, 0, ...vhostColumn(view)),
    none: "No channel is open.",
  });

/** @type {Page} */
export const detail = (view) =>
  detailPage(view, {
    list: ["channels", "Channels"],
    source: path`channels/${view.names[0]}`,
    title: (/** @type {Api.Channel} */ { name }) => name,
    lead: modes,
    figures: (channel) => ({
      Consumers: count(channel.consumer_count),
      Prefetch: prefetch(channel),
      Unacked: count(channel.messages_unacknowledged),
    }),
    facts: (channel) => ({
      Connection: connectionLink(channel.connection_details.name),
      User: userLink(channel.user),
      "Virtual host": vhostLink(channel.vhost),
    }),
    panels: (feed) => consumerPanel(feed, "Connection"),
  });
