// Connections of every protocol.

import { path } from "../api.js";
import { CHANNEL_COLUMNS } from "../parts/channels.js";
import { deleteButton } from "../parts/deletion.js";
import { link, protocolBadge, userLink, vhostColumn, vhostLink } from "../parts/names.js";
import { count, duration, moment } from "../ui/format.js";
import { badge, pairs, panel } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";
import { liveTable } from "../ui/table.js";

/** @param {Api.Connection} connection */
const clientName = ({ client_id, name }) => client_id || name;

/** @param {Api.Connection} connection */
const protocol = ({ protocol_id, protocol }) => protocolBadge(protocol_id, protocol);

/** @param {Api.Connection} connection */
const state = ({ state }) => state && badge(state, state === "running" ? "good" : "warning");

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Connections",
    lead: "The clients that are connected now.",
    source: view.vhost ? path`vhosts/${view.vhost}/connections` : "connections",
    columns: [
      {
        title: "Client",
        sort: "client_id",
        cell: (/** @type {Api.Connection} */ row) => link(clientName(row), "connections", row.name),
      },
      { title: "Connection", sort: "name", minor: true, cell: (row) => row.name },
      { title: "Protocol", sort: "protocol_id", cell: protocol },
      ...vhostColumn(view),
      { title: "User", sort: "user", minor: true, cell: (row) => row.user },
      { title: "State", minor: true, cell: state },
      {
        title: "Age",
        numeric: true,
        minor: true,
        cell: (row) => duration(row.connected_at && Date.now() - row.connected_at),
      },
    ],
    none: "No client is connected.",
  });

/** @type {Page} */
export function detail(view) {
  const [name] = view.names;
  const resource = path`connections/${name}`;
  return detailPage(view, {
    list: ["connections", "Connections"],
    source: resource,
    title: clientName,
    lead: (connection) => [protocol(connection), state(connection)],
    actions: () =>
      deleteButton({
        what: `connection ${name}`,
        resource,
        verb: "Close",
        done: "Closed",
        leaveTo: "connections",
        text: "Messages that it has not acknowledged go back to their queues. The client may connect again.",
      }),
    figures: ({ message_stats: stats }) => ({
      Published: count(stats.publish),
      Delivered: count(stats.deliver_get),
      Acked: count(stats.ack),
    }),
    facts: (connection) => ({
      Connection: name,
      User: userLink(connection.user),
      "Virtual host": vhostLink(connection.vhost),
      "MQTT session":
        connection.protocol_id === "mqtt" &&
        link(clientName(connection), "sessions", connection.vhost, clientName(connection)),
      Connected: moment(connection.connected_at),
      Heartbeat: connection.timeout ? `${count(connection.timeout)} s` : "Off",
      "Client properties": pairs(connection.client_properties),
    }),
    panels: (_, { protocol_id }) =>
      protocol_id === "amqp" &&
      panel(
        "Channels",
        liveTable(view.signal, {
          source: `${resource}/channels`,
          columns: CHANNEL_COLUMNS,
          none: "No channel is open.",
        }),
      ),
  });
}
