// Queues: the list, declaring one, and one queue with its messages.

import { path, post, put, within } from "../api.js";
import { queueBindings } from "../parts/bindings.js";
import { consumerPanel } from "../parts/consumers.js";
import { deleteButton } from "../parts/deletion.js";
import { DEPTH_COLUMNS, depthFigures } from "../parts/depth.js";
import { messageCard, publishButton } from "../parts/message.js";
import {
  features,
  isShared,
  policyLink,
  queueLink,
  vhostColumn,
  vhostField,
  vhostLink,
} from "../parts/names.js";
import { QUEUE_RULES } from "../parts/rules.js";
import { chart } from "../ui/chart.js";
import { actionButton } from "../ui/dialog.js";
import { h, patch } from "../ui/dom.js";
import { bytes, count, plural, rate } from "../ui/format.js";
import { History } from "../ui/history.js";
import { badges, columns, empty, pairs, panel } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";

const SHOWN_BYTES = 50_000;

const ARGUMENTS = {
  ...Object.fromEntries(Object.entries(QUEUE_RULES).map(([name, value]) => [`x-${name}`, value])),
  "x-max-priority": 10,
  "x-single-active-consumer": true,
  "x-queue-type": "quorum",
};

/** @param {Api.Queue} queue */
const queueFeatures = (queue) => [
  badges({ [queue.kind]: ["reply", "subscription"].includes(queue.kind), quorum: queue.type === "quorum" }),
  features(queue),
];

/** @param {View} view */
const addButton = (view) =>
  actionButton(
    "Add queue",
    {
      title: "Add a queue",
      fields: [
        { name: "name", label: "Name", required: true, half: true },
        { ...vhostField(view.vhost), half: true },
        {
          name: "durable",
          label: "Durable",
          type: "checkbox",
          value: true,
          hint: "It survives a restart, with its persistent messages.",
        },
        {
          name: "auto_delete",
          label: "Auto-delete",
          type: "checkbox",
          hint: "It goes with its last consumer.",
        },
        {
          name: "arguments",
          label: "Arguments",
          type: "pairs",
          presets: ARGUMENTS,
          hint: "Times are in milliseconds.",
        },
      ],
      verb: "Add",
      run: ({ vhost, name, ...options }) => put(path`queues/${vhost}/${name}`, options),
      done: "Declared the queue.",
    },
    "primary",
  );

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Queues",
    lead: "Where messages wait. MQTT and STOMP subscriptions are queues too.",
    actions: addButton(view),
    source: within("queues", view.vhost),
    columns: [
      { title: "Name", sort: "name", cell: (/** @type {Api.Queue} */ row) => queueLink(row.vhost, row.name) },
      ...vhostColumn(view),
      { title: "Features", minor: true, cell: queueFeatures },
      {
        title: "Consumers",
        sort: "consumers",
        numeric: true,
        minor: true,
        cell: (row) => count(row.consumers),
      },
      ...DEPTH_COLUMNS,
    ],
    none: "There are no queues yet.",
  });

/** Gives a function that takes each new sample of a queue, and draws its depth and rates so far. */
function charts() {
  const history = new History();
  return (
    /** @type {Api.Queue} */ {
      messages_ready: ready,
      messages_unacknowledged: unacked,
      message_stats: stats,
    },
  ) => {
    history.record({ ready, unacked, published: stats?.publish ?? 0, delivered: stats?.deliver_get ?? 0 });
    return columns(
      panel(
        "Depth",
        chart(
          [
            { label: "Ready", tone: "first", points: history.levels("ready") },
            { label: "Unacked", tone: "second", points: history.levels("unacked") },
          ],
          count,
        ),
      ),
      panel(
        "Rates",
        chart(
          [
            { label: "In", tone: "first", points: history.rates("published") },
            { label: "Out", tone: "second", points: history.rates("delivered") },
          ],
          rate,
        ),
      ),
    );
  };
}

/** @param {string} resource */
function messagePanel(resource) {
  const messages = h("div", {
    class: "messages",
    "data-none": "Get messages to look at the head of the queue.",
  });
  /** @param {string} verb @param {string} ackmode @param {string} text @param {boolean} destructive */
  const button = (verb, ackmode, text, destructive) =>
    actionButton(
      `${verb} messages`,
      {
        title: `${verb} messages`,
        text,
        fields: [{ name: "count", label: "How many", type: "number", value: 10, required: true }],
        verb,
        destructive,
        async run(values) {
          /** @type {Api.Message[]} */
          const got = await post(`${resource}/get`, {
            ...values,
            ackmode,
            encoding: "auto",
            truncate: SHOWN_BYTES,
          });
          patch(messages, got.length ? got.map(messageCard) : empty("No message is ready."));
        },
      },
      "small",
    );
  const putBack =
    "They are put back in their places, marked as redelivered. In a quorum queue, that counts against its delivery limit.";
  return panel("Messages", messages, [
    button("Get", "ack_requeue_true", putBack, false),
    button("Remove", "ack_requeue_false", "They are shown here, and taken out of the queue for good.", true),
  ]);
}

/** @type {Page} */
export function detail(view) {
  const [vhost, name] = view.names;
  const [resource, what] = [path`queues/${vhost}/${name}`, `queue ${name}`];
  return detailPage(view, {
    list: ["queues", "Queues"],
    source: resource,
    title: () => name,
    lead: queueFeatures,
    actions: (queue) =>
      isShared(queue) && [
        publishButton(vhost, { exchange: "", routing_key: name }),
        deleteButton({
          what,
          resource: `${resource}/contents`,
          verb: "Purge",
          done: "Purged",
          text: `What is ready will be lost: ${plural(queue.messages_ready ?? 0, "message")} at the moment.`,
        }),
        deleteButton({
          what,
          resource,
          leaveTo: "queues",
          text: `Its consumers are cancelled, and what it holds will be lost: ${plural(queue.messages ?? 0, "message")} at the moment.`,
        }),
      ],
    figures: (queue) => ({
      ...depthFigures(queue),
      Consumers: count(queue.consumers),
      "Ready bytes": bytes(queue.message_bytes_ready),
    }),
    facts: (queue) => ({
      "Virtual host": vhostLink(vhost),
      Arguments: pairs(queue.arguments),
      Policy: policyLink(queue),
      "Operator policy": queue.operator_policy ?? false,
      "From policies":
        Boolean(queue.policy ?? queue.operator_policy) && pairs(queue.effective_policy_definition),
    }),
    panels: (feed, queue) => [
      feed.region(charts()),
      queueBindings(view, queue),
      isShared(queue) && messagePanel(resource),
      consumerPanel(feed, "Queue"),
    ],
  });
}
