// The frame around every page: the menu, the top bar, and showing the page that the address names.

import { get } from "./api.js";
import { address, currentAddress, keepQuery } from "./router.js";
import { MENU } from "./sections.js";
import { may, session, signOut } from "./session.js";
import { h, patch } from "./ui/dom.js";
import { brand, icon, iconButton } from "./ui/icons.js";
import { empty, problem } from "./ui/layout.js";
import { toggleTheme } from "./ui/theme.js";
/** @import { Section } from "./sections.js" */

const main = h("main", { tabindex: -1 });
const menu = h("nav", { id: "menu", "aria-label": "Sections", onclick: () => openMenu(false) });
const menuButton = iconButton("menu", "Menu", () => openMenu(menuButton.ariaExpanded !== "true"));
const picker = h("select", { onchange: (event) => chooseVhost(event.target.value) });
const pickerLabel = h("label", { class: "picker" }, h("span", {}, "Virtual host"), picker);
let visit = new AbortController();

export function startShell() {
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to content");
  const bar = h(
    "header",
    { class: "bar" },
    menuButton,
    pickerLabel,
    h("span", { class: "user" }, session.user.name),
    iconButton("theme", "Switch between light and dark", toggleTheme),
    iconButton("exit", "Sign out", signOut),
  );
  document.body.replaceChildren(h("div", { class: "shell" }, skip, bar, menu, main));
  openMenu(false);
  addEventListener("keydown", shortcut);
  addEventListener("hashchange", () => {
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    main.focus({ preventScroll: true });
    show();
  });
  show();
}

/** @param {boolean} open */
function openMenu(open) {
  menuButton.ariaExpanded = String(open);
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.key === "Escape") openMenu(false);
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  event.preventDefault();
  main.querySelector("input")?.focus();
}

/** @param {string} vhost */
function chooseVhost(vhost) {
  sessionStorage.setItem("vhost", vhost);
  keepQuery(new URLSearchParams());
  show();
}

/** @param {Section} [current] */
function drawMenu(current) {
  const groups = Object.entries(MENU).map(([title, sections]) => {
    const links = sections
      .filter(({ tag }) => !tag || may(tag))
      .map(({ id, title }) =>
        h("a", { href: address([id]), "aria-current": id === current?.id && "page" }, icon(id), title),
      );
    return links.length > 0 && h("div", { class: "group" }, h("p", {}, title), links);
  });
  patch(menu, brand(), groups);
}

/** Fills the picker, and gives the virtual host in force. @param {Section["vhosts"]} scope @param {string | null} asked */
function drawPicker(scope, asked) {
  if (asked) sessionStorage.setItem("vhost", asked);
  const choices = scope === "one" ? session.vhosts : ["", ...session.vhosts];
  const vhost = choices.find((name) => name === sessionStorage.getItem("vhost")) ?? choices[0] ?? "";
  patch(
    picker,
    choices.map((name) => h("option", { value: name }, name || "All")),
  );
  picker.value = vhost;
  pickerLabel.hidden = !scope;
  return vhost;
}

/** @param {Section | undefined} section @param {Omit<View, "vhost">} view @returns {Promise<Content>} */
async function build(section, view) {
  const page = view.names.length ? section?.pages.detail : section?.pages.main;
  if (!section || !page) return empty("There is no such page.");
  /** @type {Api.Vhost[]} */
  const vhosts = await get("vhosts?columns=name");
  if (view.signal.aborted) return null;
  session.vhosts = vhosts.map(({ name }) => name).sort();
  const scope = view.names.length ? undefined : section.vhosts;
  const vhost = drawPicker(scope, view.query.get("vhost"));
  if (scope === "one" && !vhost) return empty("You have no permissions in any virtual host.");
  return page({ ...view, vhost });
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const { section: id, names, query } = currentAddress();
  const section = Object.values(MENU)
    .flat()
    .find((section) => section.id === (id || "overview"));
  drawMenu(section);
  const content = await build(section, { signal, names, query }).catch(problem);
  if (signal.aborted) return;
  main.replaceChildren(h("div", { class: "page" }, content));
  document.title = [names.at(-1), section?.title, "CrossMQ"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
}
