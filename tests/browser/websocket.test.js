// MQTT.js and stomp.js in a page, exchanging messages with an AMQP client.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const { mkdtempSync, rmSync } = require("node:fs");
const { createServer } = require("node:http");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { after, before, test } = require("node:test");
const amqp = require("amqplib");
const { chromium } = require("playwright-core");
const { startDaemon } = require("./daemon.js");

const SCRIPTS = ["mqtt/dist/mqtt.min.js", "@stomp/stompjs/bundles/stomp.umd.min.js"];
const BODIES = [
  Buffer.from("21.5 °C"),
  Buffer.from([0, 255, 10, 0]),
  Buffer.alloc(300_000, "9f00e1", "hex"),
].map((body) => body.toString("base64"));
const PATIENCE = { timeout: 120_000 };

const site = createServer((_, response) => response.end("<!doctype html><title>A page</title>"));
const certificates = mkdtempSync(join(tmpdir(), "crossmq-certificates-"));
/** @type {import("playwright-core").Browser} */
let browser;
/** @type {import("./daemon.js").Daemon} */
let daemon;

before(async () => {
  await once(site.listen(0, "127.0.0.1"), "listening");
  execFileSync(join(__dirname, "../certificates"), [certificates]);
  daemon = await startDaemon(process.env.CROSSMQ, {
    CROSSMQ_ALLOWED_ORIGINS: `http://127.0.0.1:${site.address().port}`,
    CROSSMQ_TLS__CERTIFICATE_FILE: join(certificates, "server.pem"),
    CROSSMQ_TLS__KEY_FILE: join(certificates, "server.key"),
    CROSSMQ_MQTT__WS_LISTEN: "127.0.0.1:0",
    CROSSMQ_MQTT__WSS_LISTEN: "127.0.0.1:0",
    CROSSMQ_STOMP__WS_LISTEN: "127.0.0.1:0",
    CROSSMQ_STOMP__WSS_LISTEN: "127.0.0.1:0",
  });
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
});

after(async () => {
  site.close();
  await browser?.close();
  await daemon?.stop();
  rmSync(certificates, { recursive: true });
});

/** Each runs in the page, and sends whatever comes on `down` back on `up`. @type {Record<string, (url: string) => Promise<void>>} */
const ECHOES = {
  async MQTT(url) {
    const client = await window.mqtt.connectAsync(url, { protocolVersion: 5, reconnectPeriod: 0 });
    client.on("message", (_, body) => client.publish("up", body, { qos: 1 }));
    await client.subscribeAsync("down", { qos: 1 });
  },
  STOMP: (url) =>
    new Promise((resolve, reject) => {
      const client = new window.StompJs.Client({ brokerURL: url, reconnectDelay: 0 });
      client.onStompError = (frame) => reject(new Error(frame.headers.message));
      client.onConnect = () => {
        client.watchForReceipt("subscribed", () => resolve());
        const echo = ({ binaryBody }) => client.publish({ destination: "/topic/up", binaryBody });
        client.subscribe("/topic/down", echo, { receipt: "subscribed" });
      };
      client.activate();
    }),
};

/** @param {import("node:test").TestContext} context @param {string} host @param {string} protocol @param {string} scheme */
async function startEcho(context, host, protocol, scheme) {
  // The browser does not know the test's authority.
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  context.after(() => page.close());
  await page.goto(`http://${host}:${site.address().port}/`);
  for (const script of SCRIPTS) await page.addScriptTag({ path: join(process.env.NODE_PATH, script) });
  const address = daemon.address(`${protocol}+${scheme.toUpperCase()}`);
  await page.evaluate(ECHOES[protocol], `${scheme}://${address}/ws`);
}

for (const protocol of ["MQTT", "STOMP"]) {
  for (const scheme of ["ws", "wss"]) {
    test(`${protocol} over ${scheme} exchanges messages with AMQP`, PATIENCE, async (context) => {
      const connection = await amqp.connect(`amqp://${daemon.address("AMQP")}`);
      context.after(() => connection.close());
      const channel = await connection.createChannel();
      const { queue } = await channel.assertQueue("", { exclusive: true });
      await channel.bindQueue(queue, "amq.topic", "up");
      await startEcho(context, "127.0.0.1", protocol, scheme);

      for (const body of BODIES) channel.publish("amq.topic", "down", Buffer.from(body, "base64"));
      const echoed = [];
      await new Promise((resolve) => {
        channel.consume(queue, ({ content }) => {
          if (echoed.push(content.toString("base64")) === BODIES.length) resolve(null);
        });
      });
      assert.deepEqual(echoed, BODIES);
    });
  }

  test(`${protocol} from a page that is not allowed needs a password`, PATIENCE, (context) =>
    assert.rejects(startEcho(context, "localhost", protocol, "ws"), /authorized|password|refused/i),
  );
}
