// The bindings of an exchange or a queue: listing, adding and removing them.

import { path, post } from "../api.js";
import { actionButton } from "../ui/dialog.js";
import { badge, code, muted, pairs, panel } from "../ui/layout.js";
import { liveTable } from "../ui/table.js";
import { deleteButton } from "./deletion.js";
import { exchangeField, exchangeId, exchangeLink, isShared, namesIn, queueLink } from "./names.js";
/** @import { Field } from "../ui/form.js" */
/** @import { Column } from "../ui/table.js" */

/** @type {Column<Api.Binding>[]} */
export const BINDING_COLUMNS = [
  { title: "From", cell: (row) => exchangeLink(row.vhost, row.source) },
  { title: "Routing key", cell: (row) => code(row.routing_key) },
  { title: "Arguments", cell: (row) => pairs(row.arguments) },
  {
    title: "To",
    cell: ({ vhost, destination, destination_type }) =>
      destination_type === "queue"
        ? queueLink(vhost, destination)
        : [exchangeLink(vhost, destination), " ", badge("exchange")],
  },
];

/** @param {Pick<Api.Binding, "vhost" | "source" | "destination" | "destination_type">} ends */
const between = ({ vhost, source, destination, destination_type }) =>
  path`bindings/${vhost}/e/${source}/${destination_type[0]}/${destination}`;

/** @param {Api.Binding} binding */
export function unbindButton(binding) {
  if (binding.source === "") return muted("built in");
  // Only its client can end a subscription.
  if (/^amq\.(mqtt|stomp)\./.test(binding.destination)) return muted("subscription");
  return deleteButton({
    what: `${binding.destination} from ${binding.source}`,
    resource: between(binding) + path`/${binding.properties_key}`,
    text: `The binding with the key “${binding.routing_key}” will route no more messages.`,
    verb: "Unbind",
    done: "Unbound",
    small: true,
  });
}

/**
 * @param {string} vhost @param {Field[]} fields Ask for the other end.
 * @param {(values: Record<string, any>) => Omit<Parameters<typeof between>[0], "vhost">} ends
 */
const bindButton = (vhost, fields, ends) =>
  actionButton(
    "Add binding",
    {
      title: "Add a binding",
      fields: [
        ...fields,
        {
          name: "routing_key",
          label: "Routing key",
          hint: "On a topic exchange, * stands for one word and # for any number.",
        },
        {
          name: "arguments",
          label: "Arguments",
          type: "pairs",
          presets: { "x-match": "all", "x-retained": true },
          hint: "A headers exchange compares these with each message's headers.",
        },
      ],
      verb: "Bind",
      run: (values) =>
        post(between({ vhost, ...ends(values) }), {
          routing_key: values.routing_key,
          arguments: values.arguments,
        }),
      done: "Bound.",
    },
    "small",
  );

/** @param {View} view @param {string} resource @param {string} known The column that would name this page's object. @param {string} none */
const bindingTable = (view, resource, known, none) =>
  liveTable(view.signal, {
    source: resource,
    columns: [...BINDING_COLUMNS.filter(({ title }) => title !== known), { title: "", cell: unbindButton }],
    none,
  });

/** @param {View} view @param {Api.Queue} queue */
export function queueBindings(view, queue) {
  const { vhost, name } = queue;
  return panel(
    "Bindings",
    bindingTable(view, path`queues/${vhost}/${name}/bindings`, "To", "Nothing is bound to this queue."),
    isShared(queue) &&
      bindButton(vhost, [{ ...exchangeField(vhost, ""), half: false, required: true }], ({ exchange }) => ({
        source: exchange,
        destination: name,
        destination_type: "queue",
      })),
  );
}

/** @param {View} view @param {Api.Exchange} exchange */
export function exchangeBindings(view, { vhost, name }) {
  const resource = path`exchanges/${vhost}/${exchangeId(name)}/bindings`;
  /** @type {Field[]} */
  const fields = [
    { name: "type", label: "Bind to", options: { queue: "A queue", exchange: "An exchange" }, half: true },
    {
      name: "destination",
      label: "Name",
      required: true,
      half: true,
      suggest: (text, { type }) => namesIn(path`${type}s/${vhost}`, text),
    },
  ];
  return [
    panel(
      "Bindings",
      bindingTable(
        view,
        `${resource}/source`,
        "From",
        "Nothing is bound, so messages published here reach no queue.",
      ),
      bindButton(vhost, fields, ({ type, destination }) => ({
        source: name,
        destination,
        destination_type: type,
      })),
    ),
    panel(
      "Fed by",
      bindingTable(view, `${resource}/destination`, "To", "No other exchange routes to this one."),
    ),
  ];
}
