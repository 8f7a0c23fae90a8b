// Forms, built from a description of their fields.

import { h, patch } from "./dom.js";
import { problem } from "./layout.js";
import { pairsEditor } from "./pairs.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"text" | "password" | "number" | "checkbox" | "file" | "textarea" | "pairs"} [type]
 * @property {any} [value]
 * @property {string[] | Record<string, string>} [options] Values to choose from, or values with their labels.
 * @property {Api.Table} [presets] For pairs: names on offer, each with an example value.
 * @property {(text: string, values: Values) => Promise<string[]>} [suggest]
 * @property {(values: Values) => boolean} [when] Shows the field only if this holds.
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {string} [autocomplete]
 * @property {boolean} [required]
 * @property {boolean} [half] Shares a row with its neighbour.
 */

/** @typedef {Record<string, any>} Values */

let lastId = 0;

/** @param {Field} field @param {import("./dom.js").Attributes} shared @returns {{ element: HTMLElement, read: () => unknown }} */
function control({ type = "text", value, options, presets, placeholder, autocomplete = "off" }, shared) {
  if (type === "pairs") return pairsEditor(value ?? {}, presets ?? {});
  if (options) {
    const choices = Array.isArray(options)
      ? options.map((option) => [option, option])
      : Object.entries(options);
    const element = h(
      "select",
      shared,
      choices.map(([key, label]) => h("option", { value: key, selected: key === value }, label)),
    );
    return { element, read: () => element.value };
  }
  const typed = { ...shared, placeholder, autocomplete, spellcheck: "false", autocapitalize: "off" };
  if (type === "textarea") {
    const element = h("textarea", { ...typed, rows: 4 }, value);
    return { element, read: () => element.value };
  }
  const element = h("input", { ...typed, type, [type === "checkbox" ? "checked" : "value"]: value });
  /** @type {Record<string, () => unknown>} */
  const readers = {
    checkbox: () => element.checked,
    number: () => Number(element.value),
    file: () => element.files?.[0],
  };
  return { element, read: readers[type] ?? (() => element.value) };
}

/** @param {Field} field @param {() => Values} values */
function row(field, values) {
  const { label, hint, required, suggest, type, half } = field;
  const id = `field-${++lastId}`;
  const { element, read } = control(field, {
    id,
    required,
    "aria-describedby": hint && `${id}-hint`,
    list: suggest && `${id}-list`,
  });
  const suggestions = suggest && h("datalist", { id: `${id}-list` });
  if (suggestions) {
    element.oninput = element.onfocus = async () => {
      const names = await suggest(String(read()), values()).catch(() => []);
      patch(
        suggestions,
        names.map((value) => h("option", { value })),
      );
    };
  }
  const box = h(
    "fieldset",
    { class: `field ${type ?? "text"}-field${half ? " half" : ""}` },
    type === "pairs" ? h("legend", {}, label) : h("label", { for: id }, label),
    element,
    suggestions,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
  return { field, box, read };
}

/**
 * What `run` throws is shown in the form, which keeps its values.
 * @param {Field[]} fields @param {Content} buttons @param {(values: Values) => Promise<unknown>} run
 */
export function form(fields, buttons, run) {
  /** @type {ReturnType<typeof row>[]} */
  const rows = fields.map((field) => row(field, simpleValues));
  const outcome = h("div", { class: "region" });

  /** @param {typeof rows} some @returns {Values} */
  const read = (some) => Object.fromEntries(some.map(({ field, read }) => [field.name, read()]));

  /** Half-typed pairs cannot be read. */
  function simpleValues() {
    return read(rows.filter(({ field }) => field.type !== "pairs"));
  }

  function showRelevant() {
    for (const { field, box } of rows) box.hidden = box.disabled = field.when?.(simpleValues()) === false;
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    patch(outcome);
    try {
      await run(read(rows.filter(({ box }) => !box.hidden)));
    } catch (error) {
      patch(outcome, problem(error));
    }
    element.ariaBusy = null;
  }

  const element = h(
    "form",
    { onsubmit, onchange: showRelevant },
    rows.map(({ box }) => box),
    outcome,
    h("footer", {}, buttons),
  );
  showRelevant();
  return element;
}

/** @param {string} label @param {string} [kind] */
export const submitButton = (label, kind = "primary") => h("button", { class: `button ${kind}` }, label);
