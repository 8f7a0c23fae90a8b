// The permissions and topic permissions of a user, or in a virtual host.

import { get, path, put } from "../api.js";
import { actionButton } from "../ui/dialog.js";
import { code, muted, panel } from "../ui/layout.js";
import { liveTable } from "../ui/table.js";
import { deleteButton } from "./deletion.js";
import { namesIn, userLink, vhostField, vhostLink } from "./names.js";
/** @import { Field } from "../ui/form.js" */
/** @import { Column } from "../ui/table.js" */

const RIGHTS = { configure: "Configure", write: "Write", read: "Read" };

/** @typedef {{ list: string, title: string, noun: string, rights: (keyof RIGHTS)[], text: string, none: string, fields: Field[] }} Kind */

/** @type {Kind[]} */
const KINDS = [
  {
    list: "permissions",
    title: "Permissions",
    noun: "permissions",
    rights: ["configure", "write", "read"],
    text: "Regular expressions over the names of exchanges and queues. .* allows all, and an empty one allows none.",
    none: "None. A user needs permissions in a virtual host to connect to it.",
    fields: [],
  },
  {
    list: "topic-permissions",
    title: "Topic permissions",
    noun: "topic permissions",
    rights: ["write", "read"],
    text: "Regular expressions over the routing keys of one topic exchange. {username}, {vhost} and {client_id} are filled in.",
    none: "None, so every topic is allowed.",
    fields: [{ name: "exchange", label: "Exchange", value: "amq.topic", required: true }],
  },
];

/** @param {Kind} kind @param {Partial<Api.Permission>} known What the dialog need not ask, and patterns to start from. */
function setButton({ list, noun, rights, text, fields }, known) {
  /** @type {Field[]} */
  const keys = [
    vhostField(""),
    { name: "user", label: "User", required: true, suggest: (text) => namesIn("users", text) },
    ...fields,
  ];
  const editing = "read" in known;
  return actionButton(
    editing ? "Edit" : `Set ${noun}`,
    {
      title: `Set ${noun}`,
      text,
      fields: [
        ...keys.filter(({ name }) => !(name in known)),
        ...rights.map((name) => ({ name, label: RIGHTS[name], value: known[name] ?? ".*" })),
      ],
      verb: "Save",
      run(values) {
        const { vhost, user, ...body } = /** @type {Api.Permission} */ ({ ...known, ...values });
        return put(path`${list}/${vhost}/${user}`, body);
      },
      done: `Saved the ${noun}.`,
    },
    editing ? "small quiet" : "small",
  );
}

/** @param {Kind} kind @param {Api.Permission} row */
const revokeButton = ({ list, noun }, { vhost, user, exchange }) =>
  deleteButton({
    what: `the ${noun} of ${user} in ${vhost}`,
    resource: path`${list}/${vhost}/${user}` + (exchange ? path`/${exchange}` : ""),
    text: exchange
      ? `The user may then use every topic of ${exchange}.`
      : "The user can no longer use this virtual host.",
    verb: "Remove",
    done: "Removed",
    small: true,
  });

/** @param {View} view @param {{ user: string } | { vhost: string }} owner */
export const permissionPanels = (view, owner) =>
  KINDS.map((kind) => {
    const resource = "user" in owner ? path`users/${owner.user}` : path`vhosts/${owner.vhost}`;
    /** @type {Column<Api.Permission>[]} */
    const columns = [
      "user" in owner
        ? { title: "Virtual host", cell: (row) => vhostLink(row.vhost) }
        : { title: "User", cell: (row) => userLink(row.user) },
      ...kind.fields.map(({ label }) => ({
        title: label,
        cell: (/** @type {Api.Permission} */ row) => row.exchange,
      })),
      ...kind.rights.map((right) => ({
        title: RIGHTS[right],
        cell: (/** @type {Api.Permission} */ row) => (row[right] ? code(row[right]) : muted("nothing")),
      })),
      { title: "", cell: (row) => [setButton(kind, row), revokeButton(kind, row)] },
    ];
    const rows = liveTable(view.signal, {
      source: () => get(`${resource}/${kind.list}`),
      columns,
      none: kind.none,
    });
    return panel(kind.title, rows, setButton(kind, owner));
  });
