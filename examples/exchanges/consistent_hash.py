"""A consistent-hash exchange spreads keys over queues. One key always goes to the same queue, in order."""

import os

import pika
from pika.adapters.thread_safe_connection import Connection

QUEUES = ["shard-1", "shard-2"]

parameters = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
with Connection(parameters) as connection:
    channel = connection.channel()
    channel.exchange_declare("carts", "x-consistent-hash")
    for queue in QUEUES:
        channel.queue_declare(queue, exclusive=True)
        channel.queue_bind(queue, "carts", "1")  # The key of a binding is its weight.

    for action in ["filled", "paid"]:
        for cart in ["cart-17", "cart-42", "cart-93"]:
            channel.basic_publish("carts", cart, f"{cart} {action}".encode())

    for queue in QUEUES:
        while body := channel.basic_get(queue, auto_ack=True)[2]:
            print(f"{queue}: {body.decode()}")
