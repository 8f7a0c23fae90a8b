// A fanout exchange gives a copy to every bound queue, whatever the key.

const amqp = require("amqplib");

const QUEUES = ["website", "app"];

/** @returns {Promise<void>} */
async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://localhost");
  const channel = await connection.createConfirmChannel();
  await channel.assertExchange("scores", "fanout", { durable: false });
  for (const queue of QUEUES) {
    await channel.assertQueue(queue, { exclusive: true });
    await channel.bindQueue(queue, "scores", "");
  }

  channel.publish("scores", "", Buffer.from("2:1"));
  await channel.waitForConfirms();

  for (const queue of QUEUES) {
    const message = await channel.get(queue, { noAck: true });
    if (message) console.log(`${queue}: ${message.content}`);
  }
  await connection.close();
}

main();
