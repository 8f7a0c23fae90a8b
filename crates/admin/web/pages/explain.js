// Says where a message would go, without publishing it.

import { path, post } from "../api.js";
import { BINDING_COLUMNS } from "../parts/bindings.js";
import { exchangeField, exchangeLink, protocolBadge, queueLink } from "../parts/names.js";
import { h, patch } from "../ui/dom.js";
import { form, submitButton } from "../ui/form.js";
import { plural } from "../ui/format.js";
import { badge, code, columns, heading, muted, notice, panel } from "../ui/layout.js";
import { table } from "../ui/table.js";
/** @import { Field, Values } from "../ui/form.js" */

/** @param {string} protocol */
const only = (protocol) => (/** @type {Values} */ values) => values.protocol === protocol;

/** @param {View} view @returns {Field[]} */
const fields = ({ vhost, query }) => [
  {
    name: "protocol",
    label: "Published with",
    options: {
      amqp: "AMQP: an exchange and a routing key",
      mqtt: "MQTT: a topic",
      stomp: "STOMP: a destination",
    },
  },
  {
    ...exchangeField(vhost, query.get("exchange") ?? "amq.topic"),
    placeholder: "(default)",
    when: only("amqp"),
  },
  {
    name: "routing_key",
    label: "Routing key",
    placeholder: "sensors.kitchen.temp",
    half: true,
    when: only("amqp"),
  },
  {
    name: "mqtt_topic",
    label: "Topic",
    placeholder: "sensors/kitchen/temp",
    required: true,
    when: only("mqtt"),
  },
  {
    name: "stomp_destination",
    label: "Destination",
    placeholder: "/topic/sensors.kitchen.temp",
    required: true,
    when: only("stomp"),
  },
  { name: "headers", label: "Headers", type: "pairs" },
];

/** @param {string} vhost @param {Api.Explanation} explanation */
function answer(vhost, { bindings, queues, names }) {
  /** @param {string | null} name */
  const named = (name) => (name === null ? muted("has no name for it") : code(name));
  /** @type {[string, Content][]} */
  const spellings = [
    ["amqp", [code(names.amqp.routing_key), muted(" on "), exchangeLink(vhost, names.amqp.exchange)]],
    ["mqtt", named(names.mqtt)],
    ["stomp", named(names.stomp)],
  ];
  return [
    queues.length
      ? notice(`${plural(queues.length, "queue")} would get this message.`, "good")
      : notice("No queue would get this message.", "warning"),
    columns(
      queues.length > 0 &&
        panel(
          "Queues",
          table(
            [
              { title: "Queue", cell: ({ name, kind }) => (kind === "new" ? name : queueLink(vhost, name)) },
              { title: "Kind", cell: ({ kind }) => badge(kind === "new" ? "declared on first use" : kind) },
            ],
            queues,
          ),
        ),
      panel(
        "Its name in each protocol",
        table(
          [
            { title: "Protocol", cell: ([id]) => protocolBadge(id) },
            { title: "Name", cell: ([, name]) => name },
          ],
          spellings,
        ),
      ),
    ),
    bindings.length > 0 && panel("Bindings that match", table(BINDING_COLUMNS, bindings)),
  ];
}

/** @type {Page} */
export function main(view) {
  const result = h("div", { class: "region" });
  const question = form(fields(view), submitButton("Explain"), async (values) => {
    patch(result);
    patch(
      result,
      answer(view.vhost, await post(path`explain/${view.vhost}`, { ...values, protocol: undefined })),
    );
  });
  return [
    heading("Explain", "See where a message would go, and why. Nothing is published."),
    h("div", { class: "panel" }, question),
    result,
  ];
}
