// Users: the list, adding and changing one, and what one may do.

import { create, path, put } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { userLink } from "../parts/names.js";
import { permissionPanels } from "../parts/permissions.js";
import { session, signOut } from "../session.js";
import { actionButton } from "../ui/dialog.js";
import { yesNo } from "../ui/format.js";
import { badge, muted } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";
/** @import { Field, Values } from "../ui/form.js" */

const TAGS = {
  management: "Uses this page, within their own virtual hosts.",
  policymaker: "Also sets policies.",
  monitoring: "Also sees the node and everyone's connections.",
  administrator: "Manages everything, users included.",
};

/** @type {Field} */
const PASSWORD = { name: "password", label: "Password", type: "password", autocomplete: "new-password" };

/** @param {string[]} held @returns {Field[]} */
const tagFields = (held) =>
  Object.entries(TAGS).map(([name, hint]) => ({
    name,
    label: name,
    hint,
    type: "checkbox",
    value: held.includes(name),
  }));

/** The ticked tags, and any others that the user has. @param {Values} values @param {string[]} held */
const chosenTags = (values, held) => [
  ...Object.keys(TAGS).filter((tag) => values[tag]),
  ...held.filter((tag) => !Object.hasOwn(TAGS, tag)),
];

/** @param {Api.User} user */
const tagBadges = ({ tags }) => (tags.length ? tags.map((tag) => badge(tag)) : muted("messaging only"));

const addButton = () =>
  actionButton(
    "Add user",
    {
      title: "Add a user",
      text: "A user without tags can send and receive messages, but cannot sign in here.",
      fields: [
        { name: "name", label: "Name", required: true, half: true },
        { ...PASSWORD, required: true, half: true },
        ...tagFields([]),
      ],
      verb: "Add",
      run: (values) =>
        create(path`users/${values.name}`, { password: values.password, tags: chosenTags(values, []) }),
      done: "Added the user. Now give them permissions.",
    },
    "primary",
  );

/** @param {Api.User} user */
const editButton = ({ name, tags }) =>
  actionButton("Edit user", {
    title: `Edit user ${name}`,
    fields: [
      { ...PASSWORD, hint: "Leave it empty to keep it. Changing your own signs you out." },
      ...tagFields(tags),
    ],
    verb: "Save",
    async run({ password, ...values }) {
      await put(path`users/${name}`, { password: password || undefined, tags: chosenTags(values, tags) });
      if (password && name === session.user.name) signOut();
    },
    done: "Saved the user.",
  });

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Users",
    lead: "One login works for every protocol.",
    actions: addButton(),
    source: "users",
    columns: [
      { title: "Name", sort: "name", cell: (/** @type {Api.User} */ row) => userLink(row.name) },
      { title: "Tags", cell: tagBadges },
      { title: "Password", minor: true, cell: (row) => yesNo(Boolean(row.password_hash)) },
    ],
    none: "There are no users.",
  });

/** @type {Page} */
export function detail(view) {
  const [name] = view.names;
  const resource = path`users/${name}`;
  const text =
    name === session.user.name
      ? "This is you. You will be signed out, and cannot sign in again."
      : "Their connections are closed, and their subscriptions and permissions are deleted.";
  return detailPage(view, {
    list: ["users", "Users"],
    source: resource,
    title: () => name,
    actions: (/** @type {Api.User} */ user) => [
      editButton(user),
      deleteButton({ what: `user ${name}`, resource, text, leaveTo: "users" }),
    ],
    facts: (user) => ({ Tags: tagBadges(user), Password: yesNo(Boolean(user.password_hash)) }),
    panels: () => permissionPanels(view, { user: name }),
  });
}
