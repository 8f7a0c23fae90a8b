// What a person does on the page, in the words that the page shows.

const assert = require("node:assert/strict");
const { setTimeout: sleep } = require("node:timers/promises");

const PATIENCE_MS = 20_000;

/** @typedef {import("playwright-core").Locator} Locator */
/** @typedef {Record<string, string | boolean | Record<string, string | number>>} Entries By the fields' labels. */

/** Waits until `read` gives `expected`. @param {() => unknown} read @param {unknown} expected */
async function eventually(read, expected) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

class Visitor {
  /** Script errors, breaches of the content security policy, pop-ups, and requests to other sites. @type {string[]} */
  faults = [];

  /** @param {import("playwright-core").Page} page @param {string} origin */
  constructor(page, origin) {
    this.page = page;
    this.main = page.getByRole("main");
    this.dialog = page.getByRole("dialog");
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.faults.push(error.message));
    page.on("dialog", (dialog) => this.faults.push(dialog.message()));
    page.on(
      "console",
      (line) => /Content.Security.Policy/i.test(line.text()) && this.faults.push(line.text()),
    );
    page.on(
      "request",
      (request) => new URL(request.url()).origin !== origin && this.faults.push(request.url()),
    );
  }

  /** @param {string} name @param {Locator} [scope] */
  click(name, scope = this.main) {
    return scope.getByRole("button", { name, exact: true }).click();
  }

  /** @param {string} name @param {string} password */
  async signIn(name, password) {
    await this.fill({ "User name": name, Password: password });
    await this.click("Sign in");
  }

  /** Follows a link to the page of that name, and waits for a page that is new. @param {string} name @param {Locator} [scope] */
  async follow(name, scope = this.main) {
    const link = scope.getByRole("link", { name, exact: true }).first();
    const old = await this.page.locator(".page").elementHandle();
    const here = await link.evaluate((element) => element.href === location.href);
    await link.click();
    if (!here) await old.waitForElementState("hidden");
    await this.page.getByRole("heading", { name, exact: true, level: 1 }).waitFor();
  }

  /** Goes to a section, and from there to one of its rows. @param {string} section @param {string} [row] */
  async open(section, row) {
    await this.follow(section, this.page.getByRole("navigation"));
    if (row) await this.follow(row);
  }

  /** @param {Entries} entries @param {Locator} [scope] */
  async fill(entries, scope = this.main) {
    for (const [label, value] of Object.entries(entries)) {
      const field = scope.getByLabel(label, { exact: true });
      if (typeof value === "object") await this.#addPairs(scope.getByRole("group", { name: label }), value);
      else if (typeof value === "boolean") await field.setChecked(value);
      else if (await field.evaluate((element) => element.matches("select"))) await field.selectOption(value);
      else await field.fill(value);
    }
  }

  /** @param {Locator} editor @param {Record<string, string | number>} pairs */
  async #addPairs(editor, pairs) {
    for (const [Key, value] of Object.entries(pairs)) {
      await this.click("New row", editor);
      await this.fill(
        { Key, Value: String(value), "Value type": typeof value },
        editor.locator(".pair").last(),
      );
    }
  }

  /** Opens a dialog, fills it in and submits it. @param {string} button @param {Entries} [entries] @param {Locator} [scope] */
  async submit(button, entries = {}, scope = this.main) {
    await this.click(button, scope);
    await this.fill(entries, this.dialog);
    await this.dialog.locator("footer button").last().click();
    await eventually(() => this.dialog.allInnerTexts(), []);
  }

  /** @param {string} name */
  panel(name) {
    return this.main.getByRole("region", { name, exact: true });
  }

  /** Waits until a table has just these rows. @param {string[]} titles Of the columns to compare. @param {string[][]} rows @param {Locator} [scope] */
  seesRows(titles, rows, scope = this.main) {
    const read = () =>
      scope.evaluate((element, titles) => {
        const [head, ...body] = [...element.querySelectorAll("tr")].map((row) =>
          [...row.cells].map((cell) => cell.textContent),
        );
        return body
          .map((cells) => titles.map((title) => cells[head.findIndex((text) => text.startsWith(title))]))
          .sort();
      }, titles);
    return eventually(read, rows.toSorted());
  }

  /** @param {string | RegExp} text */
  sees(text) {
    return this.page.getByText(text, { exact: true }).first().waitFor();
  }
}

module.exports = { Visitor, eventually };
