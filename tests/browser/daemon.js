// The real binary, with a folder of its own and ports that the system picks.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { mkdtempSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");

/** @typedef {{ address: (protocol: string) => string, stop: () => Promise<string> }} Daemon `stop` gives the log. */

/** @param {string} binary @param {Record<string, string>} [variables] @returns {Promise<Daemon>} */
async function startDaemon(binary, variables = {}) {
  const folder = mkdtempSync(join(tmpdir(), "crossmq-browser-"));
  const ports = ["AMQP", "MQTT", "STOMP", "HTTP"].map((name) => [`CROSSMQ_${name}__LISTEN`, "127.0.0.1:0"]);
  const child = spawn(binary, {
    cwd: folder,
    env: { ...Object.fromEntries(ports), ...variables },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const closed = once(child, "close");
  let log = "";
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (text) => (log += text).includes(" is ready") && resolve(null));
    closed.then(() => reject(new Error(`the daemon did not start:\n${log}`)), reject);
  });
  return {
    address: (protocol) => log.split(`listening for ${protocol} on `)[1].split("\n")[0],
    async stop() {
      child.kill();
      await closed;
      rmSync(folder, { recursive: true });
      return log;
    },
  };
}

module.exports = { startDaemon };
