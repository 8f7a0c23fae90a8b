// The two shapes that most pages have: a list, and the details of one thing.

import { get } from "../api.js";
import { address, keepQuery } from "../router.js";
import { h } from "./dom.js";
import { facts, figures, heading, panel } from "./layout.js";
import { Feed } from "./live.js";
import { liveTable } from "./table.js";
/** @import { Listing } from "./table.js" */

/** @template T @param {View} view @param {Listing<T> & { title: string, lead: string, actions?: Content }} description */
export const listPage = (view, { title, lead, actions, ...listing }) => [
  heading(title, lead, actions),
  h("section", { class: "panel list" }, liveTable(view.signal, listing, view.query, keepQuery)),
];

/**
 * @template T
 * @typedef {object} Details
 * @property {[section: string, title: string]} list Where it is listed.
 * @property {string | (() => Promise<T>)} source
 * @property {(item: T) => string} title
 * @property {(item: T) => Content} [lead]
 * @property {(item: T) => Content} [actions]
 * @property {(item: T) => Record<string, Content>} [figures]
 * @property {(item: T) => Record<string, Content>} facts
 * @property {(feed: Feed<T>, item: T) => Content} [panels] Built once.
 */

/** @template T @param {View} view @param {Details<T>} details @returns {Promise<Content>} */
export async function detailPage(view, details) {
  const {
    source,
    list: [section, listTitle],
  } = details;
  /** @type {() => Promise<T>} */
  const load = typeof source === "string" ? () => get(source) : source;
  const first = await load();
  const feed = new Feed(view.signal, load, first);
  return [
    h("a", { class: "back", href: address([section]) }, `← ${listTitle}`),
    feed.region((item) => heading(details.title(item), details.lead?.(item), details.actions?.(item))),
    feed.notice,
    feed.region((item) => [
      details.figures && figures(details.figures(item)),
      panel("Details", facts(details.facts(item))),
    ]),
    details.panels?.(feed, first),
  ];
}
