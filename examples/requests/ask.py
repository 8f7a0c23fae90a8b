"""Asks for a price over MQTT 5, with a response topic and correlation data. Usage: python ask.py ITEM"""

import os
import sys
from queue import SimpleQueue
from urllib.parse import urlsplit
from uuid import uuid4

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

item = sys.argv[1]
replies: SimpleQueue[MQTTMessage] = SimpleQueue()
url = urlsplit(os.environ.get("MQTT_URL", "mqtt://localhost"))
client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
client.on_message = lambda _client, _data, message: replies.put(message)
client.username_pw_set(url.username, url.password)
client.connect(url.hostname or "localhost", url.port or 1883)
client.loop_start()

response_topic, correlation = f"replies/{uuid4()}", uuid4().bytes
client.subscribe(response_topic, qos=1)
request = Properties(PacketTypes.PUBLISH)
request.ResponseTopic = response_topic
request.CorrelationData = correlation
client.publish("services/prices", item, qos=1, properties=request)

reply = replies.get(timeout=30)
# With several requests under way, this tells which one is answered.
assert getattr(reply.properties, "CorrelationData", None) == correlation
print(f"{item}: {reply.payload.decode()}")
client.disconnect()
client.loop_stop()
