// Channels: the list, and one channel with its consumers.

import { path } from "../api.js";
import { CHANNEL_COLUMNS, modes } from "../parts/channels.js";
import { consumerPanel, prefetch } from "../parts/consumers.js";
import { connectionLink, userLink, vhostColumn, vhostLink } from "../parts/names.js";
import { count } from "../ui/format.js";
import { detailPage, listPage } from "../ui/page.js";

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
