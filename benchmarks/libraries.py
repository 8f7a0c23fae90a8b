"""Times real client libraries against any broker: pika for amqp:// addresses, and paho for mqtt://.

Needs the packages in tests/clients/requirements.txt. The publisher and the subscriber are separate processes,
and every delivery is checked for order. Prints a Markdown table.
"""

import argparse
import multiprocessing
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as mqtt
import pika
from paho.mqtt.enums import CallbackAPIVersion

PATIENCE_SECONDS = 60
IN_FLIGHT = 1000

# It is still the adapter that most programs use.
warnings.filterwarnings("ignore", "BlockingConnection is deprecated")


@dataclass
class Job:
    url: str
    topic: str
    count: int
    size: int
    acknowledged: bool

    def bodies(self) -> Iterator[bytes]:
        return (number.to_bytes(8).ljust(self.size, b"x") for number in range(self.count))


# A subscriber calls its second argument once it has subscribed, and yields the bodies that arrive.
Subscriber = Callable[[Job, Callable[[], None]], Iterator[bytes]]
Publisher = Callable[[Job], None]


def pika_publish(job: Job) -> None:
    with pika.BlockingConnection(pika.URLParameters(job.url)) as connection:
        channel = connection.channel()
        if job.acknowledged:
            channel.confirm_delivery()
        for body in job.bodies():
            channel.basic_publish("amq.topic", job.topic, body)


def pika_subscribe(job: Job, ready: Callable[[], None]) -> Iterator[bytes]:
    with pika.BlockingConnection(pika.URLParameters(job.url)) as connection:
        channel = connection.channel()
        channel.basic_qos(prefetch_count=IN_FLIGHT)
        queue = str(channel.queue_declare("", exclusive=True).method.queue)
        channel.queue_bind(queue, "amq.topic", job.topic)
        ready()
        for method, _, body in channel.consume(queue, auto_ack=not job.acknowledged):
            assert method and method.delivery_tag and body is not None
            if job.acknowledged:
                channel.basic_ack(method.delivery_tag)
            yield body


def paho_connect(url: str) -> mqtt.Client:
    address = urlsplit(url)
    client = mqtt.Client(CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(IN_FLIGHT)
    if address.username:
        client.username_pw_set(unquote(address.username), unquote(address.password or ""))
    client.connect(address.hostname or "localhost", address.port or 1883)
    while not client.is_connected():
        paho_turn(client)
    return client


def paho_turn(client: mqtt.Client) -> None:
    if error := client.loop():
        raise ConnectionError(mqtt.error_string(error))


def paho_publish(job: Job) -> None:
    client = paho_connect(job.url)
    for number, body in enumerate(job.bodies(), start=1):
        message = client.publish(job.topic, body, qos=int(job.acknowledged))
        while (number % IN_FLIGHT == 0 or number == job.count) and not message.is_published():
            paho_turn(client)
    client.disconnect()


def paho_subscribe(job: Job, ready: Callable[[], None]) -> Iterator[bytes]:
    client = paho_connect(job.url)
    arrived: list[bytes] = []
    client.on_subscribe = lambda *_: ready()
    client.on_message = lambda _client, _data, message: arrived.append(bytes(message.payload))
    client.subscribe(job.topic, qos=int(job.acknowledged))
    while True:
        paho_turn(client)
        yield from arrived
        arrived.clear()


# By scheme: the names of the plain and the acknowledged load, and the two clients.
LIBRARIES: dict[str, tuple[list[str], Publisher, Subscriber]] = {
    "amqp": (["pika", "pika, each confirm awaited, acks"], pika_publish, pika_subscribe),
    "mqtt": (["paho, QoS 0", "paho, QoS 1"], paho_publish, paho_subscribe),
}


def check(job: Job, subscribe: Subscriber, parent: Connection) -> None:
    """Tells the parent when it has subscribed, and when all has arrived."""
    arriving = subscribe(job, lambda: parent.send(None))
    for number, (sent, arrived) in enumerate(zip(job.bodies(), arriving, strict=False)):
        if arrived != sent:
            raise SystemExit(f"message {number} was lost or overtaken")
    parent.send(None)


def rate(job: Job, publish: Publisher, subscribe: Subscriber) -> float:
    news, child_end = multiprocessing.Pipe(duplex=False)

    def wait(what: str) -> None:
        try:
            if news.poll(PATIENCE_SECONDS):
                news.recv()
                return
        except EOFError:
            pass
        raise SystemExit(f"the subscriber did not {what}")

    multiprocessing.Process(target=check, args=(job, subscribe, child_end), daemon=True).start()
    child_end.close()
    wait("subscribe")
    started = time.perf_counter()
    multiprocessing.Process(target=publish, args=(job,), daemon=True).start()
    wait("get every message")
    return job.count / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urls", nargs="+", metavar="URL", help="such as mqtt://127.0.0.1:1883")
    parser.add_argument("--messages", type=int, default=30_000)
    parser.add_argument("--size", type=int, default=256, help="bytes per body, at least 8")
    arguments = parser.parse_args()
    if any(urlsplit(url).scheme not in LIBRARIES for url in arguments.urls):
        parser.error("an address starts with amqp:// or mqtt://")
    if arguments.messages < 1 or arguments.size < 8:
        parser.error("--messages is at least 1, and --size at least 8")
    print("| Library | Broker | Deliveries a second |\n|---|---|---:|", flush=True)
    for url in arguments.urls:
        address = urlsplit(url)
        names, publish, subscribe = LIBRARIES[address.scheme]
        for name, acknowledged in zip(names, (False, True), strict=True):
            job = Job(url, uuid.uuid4().hex, arguments.messages, arguments.size, acknowledged)
            place = address.netloc.rpartition("@")[2]
            print(f"| {name} | {place} | {rate(job, publish, subscribe):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
