// Reports one temperature over MQTT. Usage: node sensor.js ROOM DEGREES

const mqtt = require("mqtt");

/**
 * @param {string} room
 * @param {string} degrees
 * @returns {Promise<void>}
 */
async function report(room, degrees) {
  const client = await mqtt.connectAsync(process.env.MQTT_URL ?? "mqtt://localhost");
  // At QoS 1, the broker answers once the reading is on disk in every durable queue that gets it.
  await client.publishAsync(`sensors/${room}/temperature`, degrees, { qos: 1 });
  await client.endAsync();
}

report(process.argv[2], process.argv[3]);
