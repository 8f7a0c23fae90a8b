"""AMQP through pika. all_pairs.py describes the arguments."""

import sys
from itertools import islice

import certificates
import pika

action, port, argument = sys.argv[1:]
parameters = pika.ConnectionParameters("127.0.0.1", int(port))
if certificates.FOLDER:
    parameters.ssl_options = pika.SSLOptions(certificates.context(), "127.0.0.1")
    parameters.credentials = pika.credentials.ExternalCredentials()
with pika.BlockingConnection(parameters) as connection:
    channel = connection.channel()
    if action == "send":
        channel.confirm_delivery()
        properties = pika.BasicProperties(content_type="application/x-test", headers={"sender": argument})
        for line in sys.stdin:
            channel.basic_publish("amq.topic", f"clients.{argument}", bytes.fromhex(line), properties)
    else:
        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, "amq.topic", "clients.*")
        print("ready", flush=True)
        for method, properties, body in islice(channel.consume(queue), int(argument)):
            channel.basic_ack(method.delivery_tag)
            print(method.routing_key, properties.content_type, properties.headers["sender"], body.hex())
