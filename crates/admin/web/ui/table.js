// Tables: plain ones, and live ones with search, sorting and pages.

import { ApiError, get } from "../api.js";
import { classes, h } from "./dom.js";
import { count } from "./format.js";
import { empty } from "./layout.js";
import { Feed } from "./live.js";

const PAGE_SIZE = 50;
/** Lets a word be typed before the broker searches a long list for it. */
const TYPING_PAUSE_MS = 150;

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title Empty for a column of buttons.
 * @property {(row: T) => Content} cell
 * @property {string} [sort] The API's field to sort by.
 * @property {boolean} [numeric]
 * @property {boolean} [minor] Left out on a narrow screen.
 */

/**
 * @template T
 * @typedef {object} Listing
 * @property {string | (() => Promise<T[]>)} source A list that the API pages, or a way to load a short one whole.
 * @property {Column<T>[]} columns
 * @property {string} none What to say when there are no rows.
 * @property {Record<string, string>} [filters] The API's search parameters, with their labels.
 */

/** @template T @param {Column<T>[]} columns @param {T[]} rows @param {(column: Column<T>) => Content} [title] */
export function table(columns, rows, title = (column) => column.title) {
  /** @param {Column<T>} column */
  const kind = (column) =>
    classes(column.numeric && "numeric", column.minor && "minor", !column.title && "buttons");
  const head = columns.map((column) => h(column.title ? "th" : "td", { class: kind(column) }, title(column)));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      columns.map((column) => h("td", { class: kind(column) }, column.cell(row))),
    ),
  );
  return h(
    "div",
    { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}

/** @template T @param {Listing<T>["source"]} source @param {URLSearchParams} state @returns {Promise<Api.Page<T>>} */
async function loadPage(source, state) {
  const page = Number(state.get("page")) || 1;
  if (typeof source === "string") {
    return get(
      `${source}?${new URLSearchParams({ ...Object.fromEntries(state), page: `${page}`, page_size: `${PAGE_SIZE}` })}`,
    );
  }
  const [all, wanted] = [await source(), state.get("name")?.toLowerCase() ?? ""];
  const found = all.filter((row) =>
    JSON.stringify(Object.values(Object(row)))
      .toLowerCase()
      .includes(wanted),
  );
  const items = found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  if (page > 1 && !items.length) throw new ApiError(400, "There is no such page.");
  return {
    items,
    page_count: Math.ceil(found.length / PAGE_SIZE),
    filtered_count: found.length,
    total_count: all.length,
  };
}

/** @param {Api.Page<unknown>} page @param {number} number @param {(number: number) => void} turn */
function pager({ items, page_count, filtered_count }, number, turn) {
  const first = (number - 1) * PAGE_SIZE;
  /** @param {string} label @param {number} target */
  const step = (label, target) =>
    h(
      "button",
      { class: "button small", disabled: target < 1 || target > page_count, onclick: () => turn(target) },
      label,
    );
  return h(
    "footer",
    { class: classes("pager", page_count < 2 && "single") },
    h("span", {}, `${count(first + 1)}–${count(first + items.length)} of ${count(filtered_count)}`),
    page_count > 1 && [step("Previous", number - 1), step("Next", number + 1)],
  );
}

/**
 * @template T @param {AbortSignal} signal @param {Listing<T>} listing
 * @param {URLSearchParams} [state] The search, order and page to start with.
 * @param {(state: URLSearchParams) => void} [changed]
 */
export function liveTable(signal, listing, state = new URLSearchParams(), changed) {
  const { source, columns, none, filters = { name: "Search" } } = listing;
  const feed = new Feed(signal, () =>
    loadPage(source, state).catch((error) => {
      // The list may have shrunk to fewer pages.
      if (error.status !== 400 || !state.has("page")) throw error;
      state.delete("page");
      return loadPage(source, state);
    }),
  );

  /** @param {Record<string, string>} changes */
  function change(changes, delayMs = 0) {
    for (const [name, value] of Object.entries({ page: "", ...changes })) {
      if (value) state.set(name, value);
      else state.delete(name);
    }
    changed?.(state);
    feed.reloadIn(delayMs);
  }

  /** @param {Column<T>} column */
  function sorter({ title, sort, numeric }) {
    if (!sort) return title;
    const [active, reversed] = [state.get("sort") === sort, state.has("sort_reverse")];
    const onclick = () => change({ sort, sort_reverse: (active ? !reversed : numeric) ? "true" : "" });
    return h("button", { onclick }, title, active && (reversed ? " ↓" : " ↑"));
  }

  const inputs = Object.entries(filters).map(([name, label]) =>
    h("input", {
      type: "search",
      "aria-label": label,
      placeholder: label,
      value: state.get(name),
      oninput: (event) => change({ [name]: event.target.value }, TYPING_PAUSE_MS),
    }),
  );
  const rows = feed.region((page) =>
    page.items.length
      ? [
          table(columns, page.items, sorter),
          pager(page, Number(state.get("page")) || 1, (number) => change({ page: `${number}` })),
        ]
      : empty(inputs.some((input) => input.value) ? "Nothing matches." : none),
  );
  return h("div", { class: "listing" }, h("div", { class: "filters" }, inputs), feed.notice, rows);
}
