"""Seeded random AMQP operations on a few names, so that they collide; some have wrong arguments.

They steer clear of most differences that docs/compatibility.md lists.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")
Table = dict[str, Any]

CHANNELS = 4
KEYS = ["", "a", "b", "a.b", "a.b.c", "b.a", "a..b"]
PATTERNS = KEYS + ["#", "*", "a.*", "*.b", "a.#", "#.b", "#.b.#", "*.*.*"]
HEADERS: list[Table] = [
    {},
    {"t": "s"},
    {"m": 1},
    {"t": "s", "m": 1},
    {"t": "s", "m": "1"},
    {"x-t": True},
    {"t": None},
]
MATCHES = ["all", "any", "all-with-x", "any-with-x"]
TYPES = ["direct", "fanout", "topic", "headers"]
WRONG_QUEUE_ARGUMENTS: list[Table] = [
    {"x-max-length": -1},
    {"x-max-length": "many"},
    {"x-max-length-bytes": -1},
    {"x-message-ttl": -1},
    {"x-message-ttl": "soon"},
    {"x-expires": 0},
    {"x-overflow": "spill"},
    {"x-max-priority": 256},
    {"x-max-priority": "high"},
    {"x-dead-letter-routing-key": "a"},
    {"x-dead-letter-exchange": 7},
    {"x-single-active-consumer": "perhaps"},
    {"x-queue-type": "pile"},
]


@dataclass(frozen=True)
class Operation:
    """A method of pika's channel, and its arguments."""

    channel: int
    method: str
    arguments: Table

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"channel {self.channel}: {self.method}({arguments})"


@dataclass
class ChannelView:
    """What the choice of an operation depends on."""

    consumer: str | None
    unsettled: list[int]
    transactional: bool = False
    uncommitted: bool = False


class Generator:
    """Each name has one usual declaration per seed, so most declarations agree with what exists."""

    def __init__(self, seed: int, prefix: str) -> None:
        self.random = Random(seed)
        self.count = 0
        self.existing: set[str] = set()
        self.ever_exclusive: set[str] = set()
        self.queues = [f"{prefix}q{n}" for n in range(3)]
        self.exchanges = [f"{prefix}x{n}" for n in range(3)]
        self.usual_exchange = {name: self.exchange_declaration(name) for name in self.exchanges}
        self.usual_queue = {name: self.queue_declaration(name) for name in self.queues}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, usual: Sequence[T], wrong: Sequence[T] = ()) -> T:
        return self.random.choice(wrong if wrong and self.chance(0.04) else usual)

    def queue(self) -> str:
        return self.pick([name for name in self.queues if name in self.existing] or self.queues, self.queues)

    def exchange(self) -> str:
        usual = [name for name in self.exchanges if name in self.existing] or self.exchanges
        return self.pick(usual, self.exchanges + ["", "amq.missing"])

    def exchange_declaration(self, name: str) -> Table:
        alternate = {"alternate-exchange": self.pick(self.exchanges)} if self.chance(0.25) else {}
        return dict(
            exchange=name,
            exchange_type=self.pick(TYPES),
            durable=self.chance(0.5),
            auto_delete=self.chance(0.2),
            internal=self.chance(0.1),
            arguments=alternate,
        )

    def queue_declaration(self, name: str) -> Table:
        arguments: Table = {}
        if self.chance(0.3):
            arguments["x-max-length"] = self.pick([0, 1, 3, 5])
        if self.chance(0.1):
            arguments["x-max-length-bytes"] = 12
        if self.chance(0.3):
            arguments["x-overflow"] = self.pick(["drop-head", "reject-publish", "reject-publish-dlx"])
        # Dead letters go only to later queues: two that race for one queue would arrive in either order.
        later = self.queues[self.queues.index(name) + 1 :]
        if later and self.chance(0.5):
            arguments |= {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": later[0]}
        if self.chance(0.25):
            arguments["x-max-priority"] = 3
        if self.chance(0.15):
            arguments["x-single-active-consumer"] = True
        if self.chance(0.15):
            arguments["x-message-ttl"] = 3_600_000
        return dict(
            queue=name,
            durable=self.chance(0.5),
            exclusive=self.chance(0.1),
            auto_delete=self.chance(0.15),
            arguments=arguments,
        )

    def declare_exchange(self) -> Table:
        name = self.pick(self.exchanges)
        usual = self.usual_exchange[name]
        return self.pick(
            [usual] * 5 + [self.exchange_declaration(name), usual | {"passive": True}],
            [
                usual | {"exchange_type": "sieve"},
                usual | {"exchange": "amq.mine"},
                usual | {"exchange": "amq.direct"},
                usual | {"exchange": ""},
                usual | {"exchange": "", "passive": True},
                usual | {"arguments": {"alternate-exchange": 7}},
            ],
        )

    def declare_queue(self) -> Table:
        name = self.pick(self.queues)
        usual = self.usual_queue[name]
        wrong = usual | {"arguments": self.pick(WRONG_QUEUE_ARGUMENTS)}
        others = [self.queue_declaration(name), usual | {"passive": True}, wrong]
        return self.pick([usual] * 7 + others, [usual | {"queue": "amq.mine"}])

    def binding(self) -> Table:
        arguments: Table = {}
        if self.chance(0.4):
            arguments = self.pick(HEADERS) | self.pick(
                [{}] + [{"x-match": m} for m in MATCHES], [{"x-match": "most"}]
            )
        return dict(routing_key=self.pick(PATTERNS), arguments=arguments)

    def publication(self) -> Table:
        properties: Table = {}
        if self.chance(0.5):
            properties["headers"] = self.pick(HEADERS, [{"CC": "a"}])
        elif self.chance(0.2):
            properties["headers"] = {self.pick(["CC", "BCC"]): [self.pick(KEYS + self.queues)]}
        choices: list[tuple[str, list[Any], list[Any]]] = [
            ("priority", [0, 1, 3, 9], []),
            ("delivery_mode", [1, 2], []),
            ("expiration", ["3600000"], ["soon", "-1"]),
            ("user_id", ["guest"], ["nobody"]),
            ("correlation_id", ["", "c"], []),
            ("reply_to", ["r"], ["amq.rabbitmq.reply-to"]),
        ]
        exchange, key = ("", self.queue()) if self.chance(0.5) else (self.exchange(), self.pick(KEYS))
        for name, usual, wrong in choices:
            if self.chance(0.25):
                # One fault at a time: any exchange but the default one may be missing or internal.
                properties[name] = self.pick(usual, [] if exchange else wrong)
        return dict(
            exchange=exchange,
            routing_key=key,
            body=f"m{self.count}",
            properties=properties,
            mandatory=self.chance(0.3),
        )

    def consumer(self) -> Table:
        arguments = self.pick([{}, {}, {}, {"x-priority": 5}], [{"x-priority": "high"}])
        return dict(
            queue=self.queue(),
            consumer_tag=f"c{self.count}",
            auto_ack=self.chance(0.25),
            exclusive=self.chance(0.1),
            arguments=arguments,
        )

    def next(self, channels: Sequence[ChannelView], existing: set[str]) -> Operation:
        """A channel has at most one consumer, so that its delivery tags do not depend on a race."""
        self.count += 1
        self.existing = existing
        channel = self.random.randrange(len(channels))
        view = channels[channel]
        tag = {"delivery_tag": self.pick(view.unsettled or [999], [0, 999])}
        settling = 10 if view.unsettled else 0.1
        to_queue = dict(queue=self.queue(), exchange=self.exchange()) | self.binding()
        to_exchange = dict(destination=self.exchange(), source=self.exchange()) | self.binding()
        choices: list[tuple[float, str, Table]] = [
            (30 if self.count < 15 else 5, "exchange_declare", self.declare_exchange()),
            (40 if self.count < 15 else 7, "queue_declare", self.declare_queue()),
            (10, "queue_bind", to_queue),
            (0 if to_queue["queue"] in self.ever_exclusive else 3, "queue_unbind", to_queue),
            (3, "exchange_bind", to_exchange),
            (1, "exchange_unbind", to_exchange),
            (35, "basic_publish", self.publication()),
            (8, "basic_get", dict(queue=self.queue(), auto_ack=self.chance(0.3))),
            (0 if view.consumer else 5, "basic_consume", self.consumer()),
            (4 if view.consumer else 0, "basic_cancel", dict(consumer_tag=view.consumer)),
            (0 if view.consumer else 4, "basic_qos", dict(prefetch_count=self.pick([0, 1, 2]))),
            (settling, "basic_ack", tag | dict(multiple=self.chance(0.3))),
            (settling, "basic_reject", tag | dict(requeue=self.chance(0.5))),
            (settling, "basic_nack", tag | dict(multiple=self.chance(0.3), requeue=self.chance(0.5))),
            (1, "basic_recover", dict(requeue=self.pick([True], [False]))),
            (0.5, "queue_purge", dict(queue=self.queue())),
            (
                1.5,
                "queue_delete",
                dict(queue=self.queue(), if_unused=self.chance(0.4), if_empty=self.chance(0.4)),
            ),
            (1, "exchange_delete", dict(exchange=self.exchange(), if_unused=self.chance(0.5))),
            (1, "tx_select", {}),
            (15 if view.transactional else 0.1, "tx_commit", {}),
            (4 if view.transactional else 0.1, "tx_rollback", {}),
            (0.5, "close", {}),
        ]
        if any(other.uncommitted for other in channels):
            choices = [choice for choice in choices if not choice[1].startswith(("exchange_", "queue_"))]
        _, method, arguments = self.random.choices(choices, [weight for weight, _, _ in choices])[0]
        if method == "queue_declare" and arguments["exclusive"]:
            self.ever_exclusive.add(arguments["queue"])
        return Operation(channel, method, arguments)
