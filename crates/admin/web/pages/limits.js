// Limits on virtual hosts and on users.

import { get, path, put } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { namesIn, userLink, vhostLink } from "../parts/names.js";
import { actionButton } from "../ui/dialog.js";
import { count } from "../ui/format.js";
import { code, heading, panel } from "../ui/layout.js";
import { liveTable } from "../ui/table.js";

const LIMITS = ["max-connections", "max-queues", "max-publish-rate"];

const KINDS = /** @type {const} */ ([
  { key: "vhost", label: "Virtual host", link: vhostLink },
  { key: "user", label: "User", link: userLink },
]);

/** @param {View} view @param {(typeof KINDS)[number]} kind */
function limitPanel(view, { key, label, link }) {
  /** @param {Record<string, any>} limit */
  const resource = ({ owner, name }) => path`${key}-limits/${owner}/${name}`;
  const rows = liveTable(view.signal, {
    async source() {
      /** @type {Api.Limits[]} */
      const owners = await get(`${key}-limits`);
      return owners.flatMap((one) =>
        Object.entries(one.value).map(([name, value]) => ({ owner: one[key] ?? "", name, value })),
      );
    },
    columns: [
      { title: label, cell: (row) => link(row.owner) },
      { title: "Limit", cell: (row) => code(row.name) },
      { title: "Value", numeric: true, cell: (row) => count(row.value) },
      {
        title: "",
        cell: (row) =>
          deleteButton({
            what: `${row.name} of ${row.owner}`,
            resource: resource(row),
            text: "There will be no such limit.",
            verb: "Remove",
            done: "Removed",
            small: true,
          }),
      },
    ],
    none: "There are no limits.",
  });
  return panel(
    `${label} limits`,
    rows,
    actionButton(
      "Set limit",
      {
        title: `Limit a ${label.toLowerCase()}`,
        fields: [
          { name: "owner", label, required: true, suggest: (text) => namesIn(`${key}s`, text) },
          { name: "name", label: "Limit", options: LIMITS, half: true },
          { name: "value", label: "Value", type: "number", required: true, half: true },
        ],
        verb: "Save",
        run: (values) => put(resource(values), { value: values.value }),
        done: "Saved the limit.",
      },
      "small",
    ),
  );
}

/** @type {Page} */
export const main = (view) => [
  heading("Limits", "Caps on connections, queues and messages a second. What is already open stays open."),
  KINDS.map((kind) => limitPanel(view, kind)),
];
