// Retained messages: the last one of each topic.

import { path } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { messageCard } from "../parts/message.js";
import { protocolBadge } from "../parts/names.js";
import { showDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bytes, moment } from "../ui/format.js";
import { button, muted } from "../ui/layout.js";
import { listPage } from "../ui/page.js";

/** @param {string} vhost @param {Api.Message} message */
const clearButton = (vhost, { exchange, routing_key }) =>
  deleteButton({
    what: `the retained message of ${routing_key}`,
    resource: path`retained/${vhost}?exchange=${exchange}&routing_key=${routing_key}`,
    text: "New subscribers will no longer get it.",
    small: true,
  });

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Retained messages",
    lead: "The last message of a topic, kept for whoever subscribes next.",
    source: path`retained/${view.vhost}`,
    filters: { pattern: "Pattern, such as sensors.#", exchange: "Exchange (amq.topic)" },
    columns: [
      {
        title: "Routing key",
        cell: (/** @type {Api.Message} */ row) =>
          button(
            row.routing_key || "(empty)",
            () => showDialog("Retained message", messageCard(row)),
            "link",
          ),
      },
      {
        title: "Payload",
        minor: true,
        cell: (row) =>
          row.payload_encoding === "base64" ? muted("binary") : h("code", { class: "excerpt" }, row.payload),
      },
      { title: "From", minor: true, cell: (row) => row.protocol && protocolBadge(row.protocol) },
      { title: "Size", numeric: true, cell: (row) => bytes(row.payload_bytes) },
      { title: "Published", numeric: true, minor: true, cell: (row) => moment(row.published_at) },
      { title: "", cell: (row) => clearButton(view.vhost, row) },
    ],
    none: "No message is retained here.",
  });
