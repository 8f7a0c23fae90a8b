// Virtual hosts: the list, adding one, and who may use one.

import { create, path } from "../api.js";
import { deleteButton } from "../parts/deletion.js";
import { DEPTH_COLUMNS, depthFigures } from "../parts/depth.js";
import { vhostLink } from "../parts/names.js";
import { permissionPanels } from "../parts/permissions.js";
import { address } from "../router.js";
import { actionButton } from "../ui/dialog.js";
import { linkButton } from "../ui/layout.js";
import { detailPage, listPage } from "../ui/page.js";

const addButton = () =>
  actionButton(
    "Add virtual host",
    {
      title: "Add a virtual host",
      fields: [
        { name: "name", label: "Name", required: true },
        { name: "description", label: "Description" },
      ],
      verb: "Add",
      run: ({ name, description }) => create(path`vhosts/${name}`, { description }),
      done: "Added the virtual host.",
    },
    "primary",
  );

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Virtual hosts",
    lead: "Each has its own exchanges, queues, topics and permissions.",
    actions: addButton(),
    source: "vhosts",
    columns: [
      { title: "Name", sort: "name", cell: (/** @type {Api.Vhost} */ row) => vhostLink(row.name) },
      { title: "Description", minor: true, cell: (row) => row.description },
      ...DEPTH_COLUMNS,
    ],
    none: "There are no virtual hosts.",
  });

/** @type {Page} */
export function detail(view) {
  const [vhost] = view.names;
  const resource = path`vhosts/${vhost}`;
  return detailPage(view, {
    list: ["vhosts", "Virtual hosts"],
    source: resource,
    title: () => vhost,
    actions: () => [
      linkButton("Map", address(["map"], { vhost })),
      deleteButton({
        what: `virtual host ${vhost}`,
        resource,
        leaveTo: "vhosts",
        text: "Its clients are disconnected, and all its exchanges, queues and messages are lost.",
      }),
    ],
    figures: depthFigures,
    facts: (/** @type {Api.Vhost} */ { description }) => ({ Description: description }),
    panels: () => permissionPanels(view, { vhost }),
  });
}
