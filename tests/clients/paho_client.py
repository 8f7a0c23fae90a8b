"""MQTT 5 through paho-mqtt. all_pairs.py describes the arguments."""

import sys
from queue import SimpleQueue

import certificates
from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

action, port, argument = sys.argv[1:]
messages: SimpleQueue[mqtt.MQTTMessage] = SimpleQueue()
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
client.on_subscribe = lambda *_: print("ready", flush=True)
client.on_message = lambda _client, _data, message: messages.put(message)
if certificates.FOLDER:
    client.tls_set_context(certificates.context())
client.connect("127.0.0.1", int(port))
client.loop_start()
if action == "send":
    properties = Properties(PacketTypes.PUBLISH)
    properties.ContentType = "application/x-test"
    properties.UserProperty = ("sender", argument)
    for index, line in enumerate(sys.stdin):
        sent = client.publish(
            f"clients/{argument}", bytes.fromhex(line), 1 + index % 2, properties=properties
        )
        sent.wait_for_publish()
else:
    client.subscribe("clients/+", qos=1)
    for _ in range(int(argument)):
        message = messages.get()
        sender = dict(message.properties.UserProperty)["sender"]
        print(message.topic, message.properties.ContentType, sender, message.payload.hex())
client.disconnect()
client.loop_stop()
