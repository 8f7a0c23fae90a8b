"""Runs the daemon and its clients so that none outlives a test."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


def give_up_after(seconds: int) -> None:
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("timed out"))
    signal.alarm(seconds)


@contextmanager
def killed_afterwards(process: subprocess.Popen[str]) -> Iterator[subprocess.Popen[str]]:
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def daemon(binary: str, settings: dict[str, str]) -> Iterator[dict[str, str]]:
    """Starts one with an empty data folder, and gives the port of each protocol."""
    listen = {f"CROSSMQ_{name}__LISTEN": "127.0.0.1:0" for name in ["AMQP", "MQTT", "STOMP", "HTTP"]}
    variables = os.environ | listen | settings
    with (
        tempfile.TemporaryDirectory() as folder,
        killed_afterwards(
            subprocess.Popen([binary], cwd=folder, env=variables, stderr=subprocess.PIPE, text=True)
        ) as process,
    ):
        log = ""
        while " is ready" not in log:
            line = process.stderr.readline()
            assert line, f"the daemon did not start:\n{log}"
            log += line
        try:
            yield dict(re.findall(r"listening for (\w+)(?:\+TLS)? on 127\.0\.0\.1:(\d+)", log))
        finally:
            process.terminate()
            print(process.communicate()[1], end="", file=sys.stderr)
        assert process.returncode == 0, "the daemon did not stop cleanly"
