// Exchanges: the list, declaring one, and one exchange with its bindings.

import { path, put, within } from "../api.js";
import { exchangeBindings } from "../parts/bindings.js";
import { deleteButton } from "../parts/deletion.js";
import { publishButton } from "../parts/message.js";
import {
  exchangeLink,
  exchangeTitle,
  features,
  policyLink,
  vhostColumn,
  vhostField,
  vhostLink,
} from "../parts/names.js";
import { address } from "../router.js";
import { actionButton } from "../ui/dialog.js";
import { empty, linkButton, pairs, panel } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";

const TYPES = ["direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message"];

/** @param {View} view */
const addButton = (view) =>
  actionButton(
    "Add exchange",
    {
      title: "Add an exchange",
      fields: [
        { name: "name", label: "Name", required: true },
        { ...vhostField(view.vhost), half: true },
        { name: "type", label: "Type", options: TYPES, half: true },
        { name: "durable", label: "Durable", type: "checkbox", value: true, hint: "It survives a restart." },
        {
          name: "auto_delete",
          label: "Auto-delete",
          type: "checkbox",
          hint: "It goes with its last binding.",
        },
        {
          name: "internal",
          label: "Internal",
          type: "checkbox",
          hint: "Only other exchanges can publish to it.",
        },
        {
          name: "arguments",
          label: "Arguments",
          type: "pairs",
          presets: { "alternate-exchange": "", "x-delayed-type": "direct", "hash-header": "" },
        },
      ],
      verb: "Add",
      run: ({ vhost, name, ...options }) => put(path`exchanges/${vhost}/${name}`, options),
      done: "Declared the exchange.",
    },
    "primary",
  );

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Exchanges",
    lead: "Every message is published to an exchange, whose bindings choose the queues.",
    actions: addButton(view),
    source: within("exchanges", view.vhost),
    columns: [
      {
        title: "Name",
        sort: "name",
        cell: (/** @type {Api.Exchange} */ row) => exchangeLink(row.vhost, row.name),
      },
      ...vhostColumn(view),
      { title: "Type", sort: "type", cell: (row) => row.type },
      { title: "Features", minor: true, cell: features },
      { title: "Policy", minor: true, cell: policyLink },
    ],
    none: "There are no exchanges that you may see.",
  });

/** @type {Page} */
export function detail(view) {
  const [vhost, id] = view.names;
  const resource = path`exchanges/${vhost}/${id}`;
  return detailPage(view, {
    list: ["exchanges", "Exchanges"],
    source: resource,
    title: (/** @type {Api.Exchange} */ { name }) => exchangeTitle(name),
    lead: features,
    actions: ({ name, internal }) => [
      !internal && publishButton(vhost, { exchange: name }),
      linkButton("Explain", address(["explain"], { vhost, exchange: name })),
      linkButton("Tap", address(["tap"], { vhost, exchange: name })),
      !id.startsWith("amq.") &&
        deleteButton({
          what: `exchange ${name}`,
          resource,
          text: "Its bindings go with it. Queues keep their messages.",
          leaveTo: "exchanges",
        }),
    ],
    facts: (exchange) => ({
      Type: exchange.type,
      "Virtual host": vhostLink(vhost),
      Arguments: pairs(exchange.arguments),
      Policy: policyLink(exchange),
    }),
    panels: (_, exchange) =>
      exchange.name
        ? exchangeBindings(view, exchange)
        : panel(
            "Bindings",
            empty("Every queue is bound to the default exchange, with its own name as the key."),
          ),
  });
}
