// The pieces that pages are made of.

import { classes, h } from "./dom.js";
import { NONE } from "./format.js";

/** @param {Content} title @param {Content} lead @param {...Content} actions */
export const heading = (title, lead, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", {}, lead)),
    h("div", { class: "actions" }, actions),
  );

/** @param {string} title @param {Content} content @param {...Content} actions */
export const panel = (title, content, ...actions) =>
  h(
    "section",
    { class: "panel", "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, actions)),
    content,
  );

/** Side by side where there is room. @param {...Content} panels */
export const columns = (...panels) => h("div", { class: "columns" }, panels);

/** @param {string} kind @param {Record<string, Content>} entries */
const terms = (kind, entries) =>
  h(
    "dl",
    { class: kind },
    Object.entries(entries).map(
      ([term, value]) =>
        value !== false &&
        h("div", {}, h("dt", {}, term), h("dd", {}, value === "" ? NONE : (value ?? NONE))),
    ),
  );

/** Headline numbers. @param {Record<string, Content>} entries */
export const figures = (entries) => terms("figures", entries);

/** Labelled values; one that is `false` is left out. @param {Record<string, Content>} entries */
export const facts = (entries) => terms("facts", entries);

/** @param {string} text @param {string} [tone] */
export const badge = (text, tone) => h("span", { class: classes("badge", tone) }, text);

/** A badge for each flag that is set. @param {Record<string, unknown>} flags */
export const badges = (flags) => Object.entries(flags).map(([text, set]) => Boolean(set) && badge(text));

/** @param {string} text */
export const code = (text) => (text === "" ? muted("(empty)") : h("code", {}, text));

/** @param {Content} text */
export const muted = (text) => h("span", { class: "muted" }, text);

/** Headers or arguments. Values are written as JSON, so that `1` and `"1"` differ. @param {Api.Table} [table] */
export function pairs(table) {
  const items = Object.entries(table ?? {}).map(([name, value]) =>
    h("li", {}, muted(`${name}: `), JSON.stringify(value)),
  );
  return items.length ? h("ul", { class: "pairs" }, items) : muted(NONE);
}

/** @param {Content} text */
export const empty = (text) => h("p", { class: "empty" }, text);

/** @param {Content} text @param {"good" | "warning" | "bad"} tone */
export const notice = (text, tone) =>
  h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text);

/** @param {unknown} error */
export const problem = (error) => notice(error instanceof Error ? error.message : String(error), "bad");

/** @param {string} label @param {() => unknown} onclick @param {string} [kind] */
export const button = (label, onclick, kind) =>
  h("button", { type: "button", class: classes("button", kind), onclick }, label);

/** @param {string} label @param {string} href */
export const linkButton = (label, href) => h("a", { class: "button", href }, label);
