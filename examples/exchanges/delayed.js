// A delayed exchange holds each message for the milliseconds in its header x-delay, and then routes it.

const amqp = require("amqplib");

/** @returns {Promise<void>} */
async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://localhost");
  const channel = await connection.createChannel();
  await channel.assertExchange("reminders", "x-delayed-message", {
    durable: false,
    arguments: { "x-delayed-type": "fanout" },
  });
  const { queue } = await channel.assertQueue("", { exclusive: true });
  await channel.bindQueue(queue, "reminders", "");

  const delays = [2000, 100];
  for (const delay of delays) {
    channel.publish("reminders", "", Buffer.from(`after ${delay} ms`), { headers: { "x-delay": delay } });
  }

  let left = delays.length;
  /** @param {amqp.ConsumeMessage | null} message */
  const show = (message) => {
    console.log(message?.content.toString());
    if (--left === 0) connection.close();
  };
  await channel.consume(queue, show, { noAck: true });
}

main();
