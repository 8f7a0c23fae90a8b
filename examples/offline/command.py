"""Sends a device a command over AMQP. Usage: python command.py DEVICE COMMAND"""

import os
import sys
from queue import SimpleQueue

import pika
from pika.adapters.thread_safe_connection import Connection

device, command = sys.argv[1:]
parameters = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
with Connection(parameters) as connection:
    channel = connection.channel()
    # A mandatory message that no queue gets is returned before it is confirmed, so the first answer counts.
    answers: SimpleQueue[str] = SimpleQueue()
    channel.add_on_return_callback(lambda *_: answers.put(f"{device} has no session"))
    outcomes = {"Basic.Ack": f"stored for {device}", "Basic.Nack": "refused"}
    channel.confirm_delivery(lambda frame: answers.put(outcomes[frame.method.NAME]))

    # It survives a restart of the broker, and is dropped if the device stays away for an hour.
    properties = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent, expiration="3600000")
    channel.basic_publish("amq.topic", f"devices.{device}.commands", command, properties, mandatory=True)
    print(answers.get(timeout=30))
