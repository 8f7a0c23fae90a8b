// MQTT sessions, online and offline, with their subscriptions.

import { path, within } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { link, queueLink, userLink, vhostColumn, vhostLink } from "../parts/names.js";
import { count, duration } from "../ui/format.js";
import { badge, code, empty, panel } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";
import { table } from "../ui/table.js";

const NEVER_EXPIRES = 0xffff_ffff;

/** @param {Api.Session} session */
const presence = ({ online }) => (online ? badge("online", "good") : badge("offline"));

/** @param {Api.Session} session */
function expiry({ expiry_interval: seconds }) {
  if (seconds === null || seconds === NEVER_EXPIRES) return "Never";
  return seconds ? `After ${duration(seconds * 1000)} offline` : "On disconnect";
}

/** @type {import("../ui/table.js").Column<Api.Subscription>[]} */
const SUBSCRIPTION_COLUMNS = [
  { title: "Filter", cell: (row) => code(row.filter) },
  { title: "QoS", numeric: true, cell: (row) => row.qos },
];

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "MQTT sessions",
    lead: "A session keeps a device's subscriptions and messages, also while it is offline.",
    source: within("mqtt/sessions", view.vhost),
    columns: [
      {
        title: "Client id",
        sort: "client_id",
        cell: (/** @type {Api.Session} */ row) => link(row.client_id, "sessions", row.vhost, row.client_id),
      },
      ...vhostColumn(view),
      { title: "State", cell: presence },
      { title: "User", minor: true, cell: (row) => row.user },
      { title: "Ends", minor: true, cell: expiry },
      { title: "Subscriptions", numeric: true, minor: true, cell: (row) => count(row.subscriptions.length) },
      { title: "Messages", sort: "messages", numeric: true, cell: (row) => count(row.messages) },
    ],
    none: "There are no MQTT sessions.",
  });

/** @type {Page} */
export function detail(view) {
  const [vhost, id] = view.names;
  const resource = path`mqtt/sessions/${vhost}/${id}`;
  return detailPage(view, {
    list: ["sessions", "MQTT sessions"],
    source: resource,
    title: () => id,
    lead: presence,
    actions: () =>
      deleteButton({
        what: `session ${id}`,
        resource,
        leaveTo: "sessions",
        text: "The device is disconnected, and loses its subscriptions and the messages that wait for it.",
      }),
    figures: (session) => ({
      Messages: count(session.messages),
      Unacked: count(session.messages_unacknowledged),
      Subscriptions: count(session.subscriptions.length),
    }),
    facts: (session) => ({
      User: session.user && userLink(session.user),
      "Virtual host": vhostLink(vhost),
      Queue: session.queue && queueLink(vhost, session.queue),
      Ends: expiry(session),
    }),
    panels: (feed) =>
      panel(
        "Subscriptions",
        feed.region(({ subscriptions }) =>
          subscriptions.length
            ? table(SUBSCRIPTION_COLUMNS, subscriptions)
            : empty("It has no subscriptions."),
        ),
      ),
  });
}
