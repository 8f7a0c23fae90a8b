// Answers requests for prices. It speaks only AMQP, and need not know what the requester speaks.

const amqp = require("amqplib");

const PRICES = new Map([
  ["coffee", "2.80"],
  ["tea", "2.20"],
]);

/** @returns {Promise<void>} */
async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://localhost");
  const channel = await connection.createChannel();
  await channel.assertQueue("prices", { durable: false, autoDelete: true });
  await channel.bindQueue("prices", "amq.topic", "services.prices");
  await channel.consume("prices", (request) => {
    if (!request) process.exit(1); // The queue was deleted.
    const { replyTo, correlationId } = request.properties;
    const price = PRICES.get(request.content.toString()) ?? "not on sale";
    // The default exchange also finds an MQTT response topic.
    if (replyTo) channel.publish("", replyTo, Buffer.from(price), { correlationId });
    channel.ack(request);
  });
  console.log("waiting for requests");
}

main();
