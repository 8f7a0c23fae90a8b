// Bindings: the list of all of them.

import { within } from "../api.js";
import { BINDING_COLUMNS, unbindButton } from "../parts/bindings.js";
import { vhostColumn } from "../parts/names.js";
import { listPage } from "../ui/page.js";

/** @type {Page} */
export const main = (view) =>
  listPage(view, {
    title: "Bindings",
    lead: "Which exchange passes what to whom. Add one on the page of either end.",
    source: within("bindings", view.vhost),
    columns: [...vhostColumn(view), ...BINDING_COLUMNS, { title: "", cell: unbindButton }],
    none: "There are no bindings.",
  });
