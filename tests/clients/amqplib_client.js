// AMQP through amqplib. all_pairs.py describes the arguments.

const { readFileSync } = require("node:fs");
const amqp = require("amqplib");

/**
 * @param {import("amqplib").ConfirmChannel} channel
 * @param {string} sender
 * @returns {Promise<void>}
 */
async function send(channel, sender) {
  const properties = { contentType: "application/x-test", headers: { sender } };
  for (const line of readFileSync(0, "ascii").split("\n").slice(0, -1)) {
    channel.publish("amq.topic", `clients.${sender}`, Buffer.from(line, "hex"), properties);
  }
  await channel.waitForConfirms();
}

/**
 * @param {import("amqplib").Channel} channel
 * @param {number} count
 * @returns {Promise<void>}
 */
async function receive(channel, count) {
  const { queue } = await channel.assertQueue("", { exclusive: true });
  await channel.bindQueue(queue, "amq.topic", "clients.*");
  console.log("ready");
  await new Promise((resolve) => {
    channel.consume(queue, (message) => {
      const { fields, properties, content } = message;
      channel.ack(message);
      console.log(fields.routingKey, properties.contentType, properties.headers.sender, content.toString("hex"));
      if (--count === 0) resolve();
    });
  });
}

/**
 * @param {string} port
 * @returns {Promise<import("amqplib").ChannelModel>}
 */
function connect(port) {
  const folder = process.env.CERTIFICATES;
  if (!folder) return amqp.connect(`amqp://127.0.0.1:${port}`);
  const [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map((name) => readFileSync(`${folder}/${name}`));
  return amqp.connect(`amqps://127.0.0.1:${port}`, { ca, cert, key, credentials: amqp.credentials.external() });
}

/** @returns {Promise<void>} */
async function main() {
  const [action, port, argument] = process.argv.slice(2);
  const connection = await connect(port);
  const channel = await connection.createConfirmChannel();
  await (action === "send" ? send(channel, argument) : receive(channel, Number(argument)));
  await channel.close();
  await connection.close();
}

main();
