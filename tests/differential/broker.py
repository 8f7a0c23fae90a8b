"""One broker as a client sees it: applies operations, and keeps all that comes back."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pika
from operations import CHANNELS, ChannelView, Operation
from pika.adapters.blocking_connection import BlockingChannel
from pika.amqp_object import Method
from pika.exceptions import ChannelClosedByBroker, ConnectionClosedByBroker, NackError, UnroutableError

Outcome = tuple[Any, ...]


def describe(method: Method, properties: pika.BasicProperties, body: bytes) -> Outcome:
    """A delivered or returned message, without the time of its deaths or a dead letter's CC header."""
    for death in (properties.headers or {}).get("x-death", []):
        del death["time"]
        properties.headers.pop("CC", None)
    return vars(method), {name: value for name, value in vars(properties).items() if value is not None}, body


class Broker:
    """Channel 0 has publisher confirms. The last channel has a connection of its own."""

    def __init__(self, url: str, queues: Sequence[str], exchanges: Sequence[str]) -> None:
        self.parameters = pika.URLParameters(url)
        self.queues, self.exchanges = queues, exchanges
        self.connections: list[Any] = [None, None]
        self.channels: list[Any] = [None] * CHANNELS
        self.views = [ChannelView(None, []) for _ in range(CHANNELS)]
        self.received: list[list[Outcome]] = [[] for _ in range(CHANNELS)]
        self.probes: list[Any] = [None, None]
        self.existing: set[str] = set()
        self.reply_text = ""
        self.reopen()

    def reopen(self) -> None:
        for index, connection in enumerate(self.connections):
            if not (connection and connection.is_open):
                self.connections[index] = pika.BlockingConnection(self.parameters)
        for index, channel in enumerate(self.channels):
            if not (channel and channel.is_open):
                self.open_channel(index)

    def open_channel(self, index: int) -> None:
        def cancelled(frame: pika.frame.Method) -> None:
            self.views[index].consumer = None
            self.received[index].append(("cancelled", frame.method.consumer_tag))

        channel = self.channels[index] = self.connections[index == CHANNELS - 1].channel()
        self.views[index] = ChannelView(None, [])
        channel.add_on_cancel_callback(cancelled)
        channel.add_on_return_callback(lambda _, *message: self.received[index].append(describe(*message)))
        if index == 0:
            channel.confirm_delivery()

    def apply(self, operation: Operation) -> Outcome:
        for received in self.received:
            received.clear()
        self.reply_text = ""
        try:
            outcome = self.call(operation)
            if self.channels[operation.channel].is_open:
                round_trip(self.channels[operation.channel])
        except (ChannelClosedByBroker, ConnectionClosedByBroker) as error:
            outcome, self.reply_text = (type(error).__name__, error.reply_code), error.reply_text
        except (NackError, UnroutableError) as error:
            outcome = type(error).__name__, [describe(m.method, m.properties, m.body) for m in error.messages]
        self.reopen()
        return outcome

    def call(self, operation: Operation) -> Outcome:
        index, arguments = operation.channel, dict(operation.arguments)
        view = self.views[index]

        def take(method: Method, properties: pika.BasicProperties, body: bytes) -> Outcome:
            if not arguments["auto_ack"]:
                view.unsettled.append(method.delivery_tag)
            return describe(method, properties, body)

        if operation.method == "basic_publish":
            arguments["properties"] = pika.BasicProperties(**arguments["properties"])
        elif operation.method == "basic_consume":
            arguments["on_message_callback"] = lambda _, *message: self.received[index].append(take(*message))
        result = getattr(self.channels[index], operation.method)(**arguments)

        if operation.method == "basic_get":
            return take(*result) if result[0] else ("empty",)
        if operation.method in ("basic_consume", "basic_cancel"):
            view.consumer = result if operation.method == "basic_consume" else None
        elif operation.method == "tx_select":
            view.transactional = True
        elif operation.method in ("basic_publish", "tx_commit", "tx_rollback"):
            view.uncommitted = view.transactional and operation.method == "basic_publish"
        elif operation.method == "basic_recover":
            view.unsettled.clear()
        elif (tag := arguments.get("delivery_tag")) is not None:
            view.unsettled[:] = [
                t for t in view.unsettled if t > tag > 0 or (t != tag and not arguments.get("multiple"))
            ]
        return ("ok", vars(result.method)) if hasattr(result, "method") else ("ok",)

    def observe(self) -> Outcome:
        """The queues, the exchanges, and what each channel has received since the last operation."""
        queues = [self.probe(0, "queue_declare", name) for name in self.queues]
        queues = [
            self.probe(1, "queue_declare", name) if found == 405 else found
            for name, found in zip(self.queues, queues, strict=True)
        ]
        exchanges = [self.probe(0, "exchange_declare", name) for name in self.exchanges]
        self.existing = {
            name
            for name, found in zip([*self.queues, *self.exchanges], queues + exchanges, strict=True)
            if found != 404
        }
        for channel in self.channels:
            round_trip(channel)
        for connection in self.connections:
            dispatch(connection)
        return queues, exchanges, [sorted(received, key=is_return) for received in self.received]

    def probe(self, connection: int, method: str, name: str) -> dict[str, Any] | int:
        """The answer to a passive declaration, or its reply code."""
        if not (self.probes[connection] and self.probes[connection].is_open):
            self.probes[connection] = self.connections[connection].channel()
        try:
            return vars(getattr(self.probes[connection], method)(name, passive=True).method)
        except ChannelClosedByBroker as error:
            return error.reply_code

    def clean_up(self) -> None:
        for connection in self.connections:
            if connection.is_open:
                connection.close()
        with pika.BlockingConnection(self.parameters) as connection:
            channel = connection.channel()
            for name in self.queues:
                channel.queue_delete(name)
            for name in self.exchanges:
                channel.exchange_delete(name)


def is_return(received: Outcome) -> bool:
    """Returns and deliveries are not ordered among each other."""
    return "reply_code" in received[0]


def round_trip(channel: BlockingChannel) -> None:
    channel.exchange_declare("amq.direct", passive=True)


def dispatch(connection: pika.BlockingConnection) -> None:
    """Runs the callbacks. pika first raises each closing of a channel again."""
    while True:
        with suppress(ChannelClosedByBroker):
            connection.process_data_events(0)
            return
