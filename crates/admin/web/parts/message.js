// Shows one message, and publishes one.

import { path, post } from "../api.js";
import { actionButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { bytes, moment, plural } from "../ui/format.js";
import { badges, code, facts, muted, pairs } from "../ui/layout.js";
import { exchangeField, exchangeId, exchangeTitle, protocolBadge } from "./names.js";
/** @import { Field, Values } from "../ui/form.js" */

/** @param {Api.Message} message */
export function messageCard(message) {
  const { payload, protocol, published_at, payload_bytes, qos } = message;
  const { headers, ...properties } = message.properties;
  const base64 = message.payload_encoding === "base64";
  const shown = base64 ? atob(payload).length : new Blob([payload]).size;
  /** @param {Api.Table} [table] */
  const ifAny = (table = {}) => Object.keys(table).length > 0 && pairs(table);
  return h(
    "article",
    { class: "message" },
    h(
      "header",
      {},
      protocol && protocolBadge(protocol),
      code(message.routing_key),
      muted(`on ${exchangeTitle(message.exchange)}`),
      badges({
        [`QoS ${qos}`]: protocol === "mqtt",
        retained: message.retain,
        redelivered: message.redelivered,
        base64,
        [`first ${plural(shown, "byte")}`]: shown < payload_bytes,
      }),
      h("small", {}, bytes(payload_bytes), published_at ? ` · ${moment(published_at)}` : ""),
    ),
    facts({ Properties: ifAny(properties), Headers: ifAny(headers) }),
    payload && h("pre", {}, payload),
  );
}

/** @type {Field[]} */
const CONTENT = [
  { name: "payload", label: "Payload", type: "textarea" },
  { name: "headers", label: "Headers", type: "pairs", presets: { "x-retain": true } },
  {
    name: "properties",
    label: "Properties",
    type: "pairs",
    presets: {
      content_type: "application/json",
      correlation_id: "",
      reply_to: "",
      message_id: "",
      expiration: "60000",
      priority: 1,
    },
  },
  { name: "persistent", label: "Persistent", type: "checkbox", half: true },
  { name: "base64", label: "The payload is Base64", type: "checkbox", half: true },
];

/** Asks for whichever of the exchange and the key is not fixed. @param {string} vhost @param {{ exchange?: string, routing_key?: string }} fixed */
export function publishButton(vhost, fixed) {
  /** @type {Field[]} */
  const destination = [
    exchangeField(vhost, "amq.topic"),
    { name: "routing_key", label: "Routing key", half: !("exchange" in fixed) },
  ];
  return actionButton(
    "Publish",
    {
      title: "Publish a message",
      fields: [...destination.filter(({ name }) => !(name in fixed)), ...CONTENT],
      verb: "Publish",
      run(values) {
        const { exchange, routing_key, payload, headers, properties, persistent, base64 } =
          /** @type {Values} */ ({ ...values, ...fixed });
        return post(path`exchanges/${vhost}/${exchangeId(exchange)}/publish`, {
          routing_key,
          payload,
          payload_encoding: base64 ? "base64" : "string",
          properties: { delivery_mode: persistent ? 2 : 1, headers, ...properties },
        });
      },
      done: ({ routed }) => (routed ? "Published and routed." : "Published, but no queue got it."),
    },
    "primary",
  );
}
