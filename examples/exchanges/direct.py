"""A direct exchange gives a message to the queues that are bound with exactly its key."""

import os

import pika
from pika.adapters.thread_safe_connection import Connection

LEVELS_BY_QUEUE = {"pager": ["error"], "archive": ["info", "error"]}

parameters = pika.URLParameters(os.environ.get("AMQP_URL", "amqp://localhost"))
with Connection(parameters) as connection:
    channel = connection.channel()
    channel.exchange_declare("logs", "direct")
    for queue, levels in LEVELS_BY_QUEUE.items():
        channel.queue_declare(queue, exclusive=True)
        for level in levels:
            channel.queue_bind(queue, "logs", level)

    channel.basic_publish("logs", "debug", b"nobody wants this")
    channel.basic_publish("logs", "info", b"backup started")
    channel.basic_publish("logs", "error", b"disk full")

    for queue in LEVELS_BY_QUEUE:
        while body := channel.basic_get(queue, auto_ack=True)[2]:
            print(f"{queue}: {body.decode()}")
