// Dialogs that show something, ask for values or ask before a destructive step; and the toast that follows.

import { h } from "./dom.js";
import { form, submitButton } from "./form.js";
import { iconButton } from "./icons.js";
import { button } from "./layout.js";
import { refreshAll } from "./live.js";
/** @import { Field, Values } from "./form.js" */

const TOAST_MS = 5000;

/** @param {string} text */
function toast(text) {
  document.querySelector(".toast")?.remove();
  const element = h("p", { class: "toast", role: "status" }, text);
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** @param {string} title @param {...Content} content */
export function showDialog(title, ...content) {
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: (event) => event.target.remove() },
    h("h2", {}, title),
    content,
    iconButton("close", "Dismiss", () => dialog.close()),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @typedef {object} Action
 * @property {string} title
 * @property {Content} [text]
 * @property {Field[]} [fields]
 * @property {string} verb The label of the button that does it.
 * @property {boolean} [destructive]
 * @property {(values: Values) => Promise<unknown>} run
 * @property {string | ((result: any) => string)} [done] What the toast says.
 * @property {() => void} [after]
 */

/** @param {Action} action */
export function ask({ title, text, fields = [], verb, destructive, run, done, after }) {
  // Cancel comes first, so it has the focus where there are no fields.
  const buttons = [
    button("Cancel", () => dialog.close()),
    submitButton(verb, destructive ? "destructive" : "primary"),
  ];
  const dialog = showDialog(
    title,
    text && h("p", {}, text),
    form(fields, buttons, async (values) => {
      const result = await run(values);
      dialog.close();
      if (done) toast(typeof done === "string" ? done : done(result));
      (after ?? refreshAll)();
    }),
  );
}

/** A button that opens an action's dialog. @param {string} label @param {Action} action @param {string} [kind] */
export const actionButton = (label, action, kind = "") =>
  button(label, () => ask(action), action.destructive ? `danger ${kind}` : kind);
