"""Runs the console blocks of examples/README.md, and checks their output. The argument is the binary.

A command that ends in `# keeps running` prints its first line when it is ready, and the others while the
rest of its block runs.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from processes import daemon, give_up_after, killed_afterwards

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PATIENCE_SECONDS = 300


def compare(command: str, printed: str, expected: str) -> None:
    assert printed == expected, f"`{command}` printed\n{printed}\ninstead of\n{expected}"
    print(f"ok: {command}")


def run(block: str) -> None:
    with ExitStack() as stack:
        running = []
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, expected = step.split("\n", 1)
            words = shlex.split(command, comments=True)
            process = subprocess.Popen(words, cwd=EXAMPLES, stdout=subprocess.PIPE, text=True)
            stack.enter_context(killed_afterwards(process))
            if command.endswith("# keeps running"):
                running.append((command, expected, process, process.stdout.readline()))
            else:
                compare(command, process.stdout.read(), expected)
                assert process.wait() == 0, f"`{command}` failed"
        for command, expected, process, printed in running:
            printed += "".join(process.stdout.readline() for _ in expected.splitlines()[1:])
            assert process.poll() is None, f"`{command}` has ended"
            process.kill()
            compare(command, printed + process.stdout.read(), expected)


def main() -> None:
    give_up_after(PATIENCE_SECONDS)
    readme = (EXAMPLES / "README.md").read_text()
    blocks = re.findall(r"^```console\n(.*?)^```", readme, flags=re.MULTILINE | re.DOTALL)
    commands = re.findall(r"^\$ .*", "".join(blocks), flags=re.MULTILINE)
    for program in EXAMPLES.glob("[!.]*/*.*"):
        if program.suffix in [".java", ".js", ".py", ".rs"] and program.parent.name != "node_modules":
            name = re.compile(rf"[ /]{program.stem}\b")
            assert any(map(name.search, commands)), f"the README does not run {program}"

    # The examples must work both without a login and with one.
    admin = {"CROSSMQ_USERS__ADMIN__PASSWORD": "secret", "CROSSMQ_USERS__ADMIN__TAGS": "administrator"}
    for login, settings in [("", {}), ("admin:secret@", admin)]:
        with daemon(sys.argv[1], settings) as ports:
            for protocol in ["AMQP", "MQTT", "STOMP"]:
                os.environ[f"{protocol}_URL"] = f"{protocol.lower()}://{login}127.0.0.1:{ports[protocol]}"
            for block in blocks:
                run(block)


if __name__ == "__main__":
    main()
