// An editor for headers and arguments: names with typed values.

import { h } from "./dom.js";
import { iconButton } from "./icons.js";
import { button } from "./layout.js";

const TYPES = { string: "Text", number: "Number", boolean: "Boolean", object: "JSON" };

/** @param {string} name @param {string} text @param {string} type */
function parse(name, text, type) {
  if (type === "string") return text;
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    // Reported below, with the name.
  }
  if (value === undefined || (type !== "object" && typeof value !== type)) {
    throw new Error(`The value of ${name} is not ${type === "object" ? "JSON" : `a ${type}`}.`);
  }
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
    throw new Error(`The value of ${name} is too large for a browser to send exactly.`);
  }
  return value;
}

/** @param {Api.Table} table @param {Api.Table} presets */
export function pairsEditor(table, presets) {
  /** @type {Set<() => [string, unknown]>} */
  const readers = new Set();
  const rows = h("div", { class: "region" });

  /** @param {string} name @param {unknown} value */
  function add(name, value) {
    const shared = { spellcheck: "false", autocapitalize: "off" };
    const key = h("input", {
      ...shared,
      "aria-label": "Key",
      placeholder: "Key",
      required: true,
      value: name,
    });
    const text = h("input", {
      ...shared,
      "aria-label": "Value",
      placeholder: "Value",
      value: typeof value === "string" ? value : JSON.stringify(value),
    });
    const type = h(
      "select",
      { "aria-label": "Value type" },
      Object.entries(TYPES).map(([id, label]) =>
        h("option", { value: id, selected: id === typeof value }, label),
      ),
    );
    /** @type {() => [string, unknown]} */
    const read = () => [key.value, parse(key.value, text.value, type.value)];
    const row = h(
      "div",
      { class: "pair" },
      key,
      text,
      type,
      iconButton("close", "Remove", () => {
        readers.delete(read);
        row.remove();
        offers[0].focus();
      }),
    );
    readers.add(read);
    rows.append(row);
    return name ? text : key;
  }

  function read() {
    const entries = [...readers].map((read) => read());
    const twice = entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index);
    if (twice) throw new Error(`${twice[0]} is given twice.`);
    return Object.fromEntries(entries);
  }

  const offers = Object.entries({ "": "", ...presets }).map(([name, value]) =>
    button(name || "New row", () => add(name, value).select(), name ? "chip" : "small"),
  );
  for (const [name, value] of Object.entries(table)) add(name, value);
  return { element: h("div", { class: "pairs-editor" }, rows, h("div", { class: "offers" }, offers)), read };
}
