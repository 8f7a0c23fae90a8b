// How the broker's objects are named and linked to, wherever they appear.

import { get, path } from "../api.js";
import { address } from "../router.js";
import { may, session } from "../session.js";
import { h } from "../ui/dom.js";
import { badge, badges } from "../ui/layout.js";
/** @import { Field } from "../ui/form.js" */
/** @import { Column } from "../ui/table.js" */

/** @type {Record<string, string>} */
export const PROTOCOLS = { amqp: "AMQP", mqtt: "MQTT", stomp: "STOMP" };

/** @param {string} id @param {string} [label] */
export const protocolBadge = (id, label) => badge(label ?? PROTOCOLS[id] ?? "Broker", `protocol ${id}`);

/** @param {Content} text @param {...string} parts */
export const link = (text, ...parts) => h("a", { href: address(parts) }, text);

/** The default exchange's name is empty, which a path cannot hold. @param {string} name */
export const exchangeId = (name) => name || "amq.default";

/** @param {string} name */
export const exchangeTitle = (name) => name || "(default)";

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) => link(exchangeTitle(name), "exchanges", vhost, exchangeId(name));

/** @param {string} vhost @param {string} name */
export const queueLink = (vhost, name) => link(name, "queues", vhost, name);

/** @param {string | undefined} name */
export const connectionLink = (name) => name && link(name, "connections", name);

/** @param {string} name */
export const vhostLink = (name) => (may("administrator") ? link(name, "vhosts", name) : name);

/** @param {string} name */
export const userLink = (name) => (may("administrator") ? link(name, "users", name) : name);

/** @param {Api.Declared} declared */
export const policyLink = ({ vhost, policy }) =>
  policy && (may("policymaker") ? link(policy, "policies", vhost, policy) : policy);

/** @param {Api.Declared} declared */
export const features = ({ durable, auto_delete, exclusive, internal }) =>
  badges({ durable, "auto-delete": auto_delete, exclusive, internal });

/** Whether anybody but its own client may change it or take from it. @param {Api.Queue} queue */
export const isShared = ({ kind, exclusive }) => kind !== "subscription" && !exclusive;

/** No column where only one virtual host is listed. @param {View} view @returns {Column<{ vhost: string }>[]} */
export const vhostColumn = (view) =>
  view.vhost || session.vhosts.length < 2 ? [] : [{ title: "Virtual host", cell: (row) => row.vhost }];

/** @param {string} value @returns {Field} */
export const vhostField = (value) => ({
  name: "vhost",
  label: "Virtual host",
  options: session.vhosts,
  value,
  required: true,
});

/** Names in a list that hold `text`. @param {string} list @param {string} text @returns {Promise<string[]>} */
export async function namesIn(list, text) {
  /** @type {Api.Page<Api.Named>} */
  const { items } = await get(list + path`?page=1&page_size=20&columns=name&name=${text}`);
  return items.map(({ name }) => name).filter(Boolean);
}

/** @param {string} vhost @param {string} value @returns {Field} */
export const exchangeField = (vhost, value) => ({
  name: "exchange",
  label: "Exchange",
  value,
  half: true,
  suggest: (text) => namesIn(path`exchanges/${vhost}`, text),
});
