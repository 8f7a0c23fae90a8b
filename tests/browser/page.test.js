// The web page, used by clicking. Each test has a daemon and a browser profile of its own.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { after, before, test } = require("node:test");
const mqtt = require("mqtt");
const { chromium } = require("playwright-core");
const { startDaemon } = require("./daemon.js");
const { Visitor, eventually } = require("./visitor.js");

const HOSTILE = `<img src=x onerror=alert(1)>"'&amp;/?#%`;

/** @type {import("playwright-core").Browser} */
let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
});
after(() => browser.close());

/** @typedef {(clientId: string) => Promise<import("mqtt").MqttClient>} Connect */

/** A test that starts on the overview, as guest. @param {string} rule @param {(user: Visitor, connect: Connect) => Promise<void>} body */
function visit(rule, body) {
  test(rule, async (context) => {
    const daemon = await startDaemon(process.env.CROSSMQ);
    context.after(async () => assert.doesNotMatch(await daemon.stop(), /panicked/));
    const origin = `http://${daemon.address("HTTP")}`;
    const user = new Visitor(await browser.newPage(), origin);
    const login = { username: "guest", password: "guest" };
    try {
      await user.page.goto(origin);
      await user.signIn(login.username, login.password);
      await user.sees("Published");
      await body(user, (clientId) =>
        mqtt.connectAsync(`mqtt://${daemon.address("MQTT")}`, {
          ...login,
          clientId,
          clean: false,
          reconnectPeriod: 0,
        }),
      );
      assert.deepEqual(user.faults, []);
    } finally {
      await user.page.close();
    }
  });
}

/** @param {Visitor} user @param {...string} names */
async function addQueues(user, ...names) {
  await user.open("Queues");
  for (const Name of names) await user.submit("Add queue", { Name });
}

/** For each type of exchange: bindings as [queue, key, arguments], and messages as [key, headers]. */
const ROUTES = {
  direct: { bindings: [["errors", "error"]], messages: [["error"], ["info"]] },
  fanout: {
    bindings: [
      ["copy-a", ""],
      ["copy-b", "ignored"],
    ],
    messages: [["any"], [""]],
  },
  topic: {
    bindings: [
      ["orange", "*.orange.*"],
      ["rabbits", "*.*.rabbit"],
      ["rabbits", "lazy.#"],
    ],
    messages: [["lazy.orange.rabbit"], ["lazy"], ["lazy.a.b.c"], ["quick.brown.fox"]],
  },
  headers: {
    bindings: [
      ["all", "", { "x-match": "all", type: "s", status: 1 }],
      ["any", "", { "x-match": "any", type: "s", status: 1 }],
    ],
    messages: [
      ["", { type: "s", status: 1 }],
      ["", { type: "s", status: 0 }],
      ["", { type: "m" }],
    ],
  },
};
const COUNTS = { errors: 1, "copy-a": 2, "copy-b": 2, orange: 1, rabbits: 3, all: 1, any: 2 };

visit(
  "a new user in a new vhost routes through each type of exchange, then explains and taps",
  async (user) => {
    await user.open("Virtual hosts");
    await user.submit("Add virtual host", { Name: "powernode" });
    await user.open("Users");
    await user.submit("Add user", { Name: "node", Password: "pässwörd: 1", management: true });
    await user.follow("node");
    await user.submit("Set permissions", { "Virtual host": "powernode" });
    await user.seesRows(["Virtual host", "Read"], [["powernode", ".*"]], user.panel("Permissions"));
    await user.open("Overview");
    await user.click("Sign out", user.page.getByRole("banner"));
    await user.signIn("node", "pässwörd: 1");

    await addQueues(user, ...Object.keys(COUNTS));
    assert.equal(await user.page.getByRole("link", { name: "Users" }).count(), 0);
    for (const [Type, { bindings, messages }] of Object.entries(ROUTES)) {
      await user.open("Exchanges");
      await user.submit("Add exchange", { Name: `my-${Type}`, "Virtual host": "powernode", Type });
      await user.follow(`my-${Type}`);
      for (const [Name, key, Arguments = {}] of bindings)
        await user.submit("Add binding", { Name, "Routing key": key, Arguments });
      for (const [key, Headers = {}] of messages)
        await user.submit("Publish", { "Routing key": key, Payload: "hello", Headers });
    }

    await user.follow("Explain");
    await user.fill({ Headers: { status: 1 } });
    await user.click("Explain");
    await user.seesRows(["Queue"], [["any"]], user.panel("Queues"));
    await user.fill({ Exchange: "my-topic", "Routing key": "lazy.pink.rabbit" });
    await user.click("Explain");
    await user.seesRows(
      ["Routing key", "To"],
      [
        ["*.*.rabbit", "rabbits"],
        ["lazy.#", "rabbits"],
      ],
      user.panel("Bindings that match"),
    );
    await user.sees("1 queue would get this message.");
    await user.sees("$exchange/my-topic/lazy/pink/rabbit");
    await user.sees("/exchange/my-topic/lazy.pink.rabbit");
    await user.fill({ "Published with": "stomp", Destination: "/queue/fresh" });
    await user.click("Explain");
    await user.seesRows(["Queue", "Kind"], [["fresh", "declared on first use"]], user.panel("Queues"));

    /** @param {Record<string, number>} counts */
    async function seesCounts(counts) {
      await user.open("Queues");
      await user.seesRows(
        ["Name", "Ready"],
        Object.entries(counts).map(([name, count]) => [name, `${count}`]),
      );
    }
    await seesCounts(COUNTS);
    await user.open("Bindings");
    await user.sees("*.*.rabbit");

    await user.open("Tap");
    await user.fill({ Exchange: "my-topic", Pattern: "lazy.#" });
    await user.click("Start");
    await user.sees("Listening");
    for (const key of ["quick.orange.fox", "lazy.dog"]) {
      await user.submit("Publish", { Exchange: "my-topic", "Routing key": key, Payload: `for ${key}` });
    }
    await eventually(() => user.main.locator("pre").allTextContents(), ["for lazy.dog"]);
    await user.click("Stop");
    await user.sees("Stopped");
    await seesCounts({ ...COUNTS, orange: 2, rabbits: 4 });
  },
);

visit("hostile names, headers and bodies are shown as text", async (user, connect) => {
  /** @param {string} text */
  async function seesText(text) {
    await user.sees(text);
    assert.equal(await user.main.locator("img").count(), 0);
  }
  await addQueues(user, HOSTILE);
  await user.follow(HOSTILE);
  await user.submit("Publish", { Payload: `${HOSTILE} body`, Headers: { [HOSTILE]: "<b>value</b>" } });
  await user.submit("Get messages");
  await seesText(`${HOSTILE} body`);
  await seesText(`${HOSTILE}: "<b>value</b>"`);

  const device = await connect(`${HOSTILE} id`);
  await device.publishAsync("<img src=x>", HOSTILE, { qos: 1, retain: true });
  for (const section of ["Connections", "Map", "MQTT sessions"]) {
    await user.open(section);
    await seesText(`${HOSTILE} id`);
  }
  await user.open("Retained messages");
  await seesText("<img src=x>");
  await seesText(HOSTILE);
  // Should the page ever try to make markup of a string, the browser refuses.
  await assert.rejects(
    user.main.evaluate((main) => main.setHTMLUnsafe("<b>markup</b>")),
    /TrustedHTML/,
  );
});

visit("a destructive step asks first, and does nothing when cancelled", async (user) => {
  await addQueues(user, "jobs");
  await user.follow("jobs");
  await user.submit("Publish", { Payload: "precious" });
  for (const verb of ["Purge", "Delete"]) {
    await user.click(verb);
    await user.sees(`${verb} queue jobs?`);
    // The focus starts on Cancel, so a stray Enter is harmless.
    await user.page.keyboard.press("Enter");
  }
  await user.submit("Get messages");
  await user.sees("precious");
  await user.submit("Remove messages");
  await user.submit("Get messages");
  await user.sees("No message is ready.");
  await user.submit("Publish", { Payload: "second" });
  await user.submit("Get messages");
  await user.sees("second");
  await user.submit("Purge");
  await user.submit("Get messages");
  await user.sees("No message is ready.");
  await user.submit("Delete");
  await user.sees("There are no queues yet.");
});

visit(
  "a device can be followed from its connection to its session and its retained message",
  async (user, connect) => {
    const device = await connect("boiler");
    await device.subscribeAsync("commands/+", { qos: 1 });
    await device.publishAsync("status/boiler", "on", { qos: 1, retain: true });
    await user.open("Map");
    for (const column of ["Publishers", "Consumers"])
      await user.panel(column).locator(".mqtt", { hasText: "boiler" }).waitFor();

    // The broker would refuse them, so the page offers no changes to a session's queue.
    await user.open("Bindings");
    await user.sees("subscription");
    await user.follow("amq.mqtt.session.boiler");
    await user.sees("commands.*");
    const changes = user.main.getByRole("button", { name: /Purge|Delete|Unbind|Add binding|messages/ });
    assert.equal(await changes.count(), 0);

    await user.open("Connections");
    await user.main.locator("tbody a").click();
    await user.submit("Close");
    await eventually(() => device.connected, false);
    await user.sees("No client is connected.");

    await user.open("MQTT sessions", "boiler");
    await user.sees("offline");
    await user.seesRows(["Filter", "QoS"], [["commands/+", "1"]]);
    await user.submit("Delete");
    await user.sees("There are no MQTT sessions.");

    await user.open("Retained messages");
    await user.seesRows(["Routing key", "Payload"], [["status.boiler", "on"]]);
    await user.submit("Delete");
    await user.sees("No message is retained here.");
  },
);

visit("imported queues can be paged, searched and exported", async (user) => {
  const queues = Array.from({ length: 120 }, (_, index) => ({
    name: `q${index + 100}`,
    vhost: "/",
    durable: true,
    auto_delete: false,
    arguments: {},
  }));
  await user.open("Definitions");
  const buffer = Buffer.from(JSON.stringify({ queues }));
  await user.main
    .getByLabel("Definitions file")
    .setInputFiles({ name: "all.json", mimeType: "application/json", buffer });
  await user.submit("Import");
  const [download] = await Promise.all([user.page.waitForEvent("download"), user.click("Download")]);
  assert.equal(JSON.parse(readFileSync(await download.path(), "utf8")).queues.length, 120);

  await user.open("Queues");
  await user.click("Next");
  await user.sees("51–100 of 120");
  await user.sees("q150");
  await user.page.keyboard.type("/q219");
  await user.seesRows(["Name"], [["q219"]]);
  await user.follow("q219");
  await user.page.goBack();
  await user.seesRows(["Name"], [["q219"]]);
});

visit("policies, limits, bindings and topic permissions can be set and removed", async (user) => {
  await user.open("Policies");
  await user.submit("Add policy", { Name: "short", Pattern: "^jobs", Definition: { "max-length": 5 } });
  await user.follow("short");
  await user.submit("Edit", { Value: "7" });
  await addQueues(user, "jobs");
  await user.follow("jobs");
  await user.sees("max-length: 7");

  await user.submit("Add binding", { Exchange: "amq.headers", "Routing key": "a/b c%", Arguments: { n: 1 } });
  await user.submit("Unbind");
  await user.seesRows(["From"], [["(default)"]], user.panel("Bindings"));

  await user.open("Limits");
  await user.submit(
    "Set limit",
    { "Virtual host": "/", Limit: "max-queues", Value: "9" },
    user.panel("Virtual host limits"),
  );
  await user.seesRows(["Limit", "Value"], [["max-queues", "9"]]);
  await user.submit("Remove");
  await user.seesRows(["Limit"], []);

  await user.open("Users", "guest");
  const topics = user.panel("Topic permissions");
  await user.submit("Set topic permissions", { Write: "^mine" });
  await user.seesRows(["Exchange", "Write"], [["amq.topic", "^mine"]], topics);
  await user.submit("Remove", {}, topics);
  await user.seesRows(["Exchange"], [], topics);
});

visit("a password changes only when a new one is given", async (user) => {
  await user.open("Users");
  await user.click("Add user");
  await user.fill({ Name: "guest", Password: "other" }, user.dialog);
  await user.click("Add", user.dialog);
  await user.sees("That name is taken.");
  await user.click("Cancel", user.dialog);

  await user.follow("guest");
  await user.submit("Edit user", { monitoring: true });
  await user.sees("monitoring");
  await user.submit("Edit user", { Password: "new" });
  await user.signIn("guest", "guest");
  await user.sees(/refused this login/);
  await user.signIn("guest", "new");
  await user.sees("monitoring");
});

visit(
  "live refresh keeps the focus and a half-filled form, and pauses in a hidden tab",
  async (user, connect) => {
    const { page } = user;
    const device = await connect("sender");
    await page.clock.install();
    await addQueues(user, "jobs");
    /** @param {string} total */
    async function refreshTo(total) {
      await device.publishAsync("$queue/jobs", "", { qos: 1 });
      await user.seesRows(["Total"], [[total]]);
    }
    await user.fill({ Search: "jobs" });
    await user.seesRows(["Name"], [["jobs"]]);
    await user.main.getByRole("link", { name: "jobs" }).focus();
    await refreshTo("1");
    assert.equal(await page.locator(":focus").textContent(), "jobs");
    await user.click("Add queue");
    await page.keyboard.type("half");
    await refreshTo("2");
    assert.equal(await page.locator(":focus").inputValue(), "half");

    // A headless browser has no hidden tabs, so the document is told that it is one.
    /** @param {boolean} value */
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await setHidden(true);
    const calls = await page.evaluateHandle(() => {
      const [calls, send] = [[], window.fetch];
      window.fetch = (url, options) => (calls.push(url), send(url, options));
      return calls;
    });
    await page.clock.runFor(60_000);
    assert.deepEqual(await calls.jsonValue(), []);
    await setHidden(false);
    await refreshTo("3");
  },
);

visit("every section opens without an error and fits a phone", async (user) => {
  const menu = user.page.getByRole("navigation");
  const sections = await menu.getByRole("link").allTextContents();
  assert.equal(sections.length, 17);
  await user.page.setViewportSize({ width: 360, height: 740 });
  for (const section of sections) {
    await user.click("Menu", user.page.getByRole("banner"));
    await user.open(section);
    await eventually(
      () => user.main.locator(".region:last-child:empty:is(.listing *, .scroll *)").count(),
      0,
    );
    assert.deepEqual(await user.main.getByRole("alert").allTextContents(), [], section);
    assert.equal(await user.page.evaluate(() => document.documentElement.scrollWidth), 360, section);
  }
});
