"""Starts the daemon, and checks that every client gets every client's messages unchanged and in order.

Each client is a program with two uses:

    CLIENT send PORT NAME      publishes each line of its input, read as hex, to clients/NAME, with a
                               content type and the header `sender`, and waits for the broker's answer
    CLIENT receive PORT COUNT  subscribes to clients/+, prints "ready", and then acknowledges and prints
                               COUNT messages as "TOPIC CONTENT-TYPE SENDER HEX"

If the variable CERTIFICATES names a folder from tests/certificates, all of them use TLS, and log in by the
client certificate alone.
"""

import random
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import certificates
from processes import daemon, give_up_after, killed_afterwards

HERE = Path(__file__).resolve().parent
PATIENCE_SECONDS = 180
BODIES = [b"", b"21.5", bytes(range(256)), random.Random(1).randbytes(300_000)]


class Client(NamedTuple):
    name: str
    protocol: str
    topic_prefix: str
    command: list[str | Path]


CLIENTS = [
    Client("pika", "AMQP", "clients.", [sys.executable, HERE / "pika_client.py"]),
    Client("amqplib", "AMQP", "clients.", ["node", HERE / "amqplib_client.js"]),
    Client("java", "AMQP", "clients.", ["java", "JavaClient"]),
    Client("paho", "MQTT", "clients/", [sys.executable, HERE / "paho_client.py"]),
    Client("stomp", "STOMP", "/topic/clients.", [sys.executable, HERE / "stomp_client.py"]),
]


def tls_settings() -> dict[str, str]:
    """Declaring a user ends guest and anonymous access, so only the certificate can let a client in."""
    settings = {
        "CROSSMQ_TLS__CERTIFICATE_FILE": f"{certificates.FOLDER}/server.pem",
        "CROSSMQ_TLS__KEY_FILE": f"{certificates.FOLDER}/server.key",
        "CROSSMQ_TLS__CLIENT_CA_FILE": certificates.CA,
        "CROSSMQ_USERS__DEVICE__TAGS": "administrator",
    }
    for name in ["AMQP", "MQTT", "STOMP"]:
        settings[f"CROSSMQ_{name}__LISTEN"] = "none"
        settings[f"CROSSMQ_{name}__TLS_LISTEN"] = "127.0.0.1:0"
        settings[f"CROSSMQ_{name}__CLIENT_CERTIFICATES"] = "required"
    return settings


def check(receiver: Client, output: str) -> None:
    received = [line.split(" ") for line in output.splitlines()]
    for sender in CLIENTS:
        head = [receiver.topic_prefix + sender.name, "application/x-test", sender.name]
        got = [fields for fields in received if fields[2] == sender.name]
        summary = [[field[:40] for field in fields] for fields in got]
        assert got == [[*head, body.hex()] for body in BODIES], f"{sender.name} to {receiver.name}: {summary}"
        print(f"ok: {sender.name} to {receiver.name}")


def main() -> None:
    give_up_after(PATIENCE_SECONDS)
    with ExitStack() as stack:
        ports = stack.enter_context(daemon(sys.argv[1], tls_settings() if certificates.FOLDER else {}))
        receivers = []
        for client in CLIENTS:
            command = [*client.command, "receive", ports[client.protocol], str(len(CLIENTS) * len(BODIES))]
            started = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            receivers.append(stack.enter_context(killed_afterwards(started)))
            assert started.stdout.readline() == "ready\n", f"{client.name} could not subscribe"
        lines = "".join(f"{body.hex()}\n" for body in BODIES)
        for client in CLIENTS:
            command = [*client.command, "send", ports[client.protocol], client.name]
            subprocess.run(command, input=lines, text=True, check=True)
        for client, receiver in zip(CLIENTS, receivers, strict=True):
            check(client, receiver.stdout.read())
            assert receiver.wait() == 0, f"{client.name} failed"


if __name__ == "__main__":
    main()
