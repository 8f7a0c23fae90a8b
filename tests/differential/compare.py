#!/usr/bin/env python3
"""Gives two AMQP brokers the same seeded random operations, and reports where they first differ.

After each operation it compares the reply or reply code, the deliveries, returns and cancellations on
every channel, and the message and consumer counts of every queue. Both brokers need the user guest.
"""

import argparse
import logging
import sys
import time
import uuid
from collections import Counter
from pprint import pformat

from broker import Broker, Outcome
from operations import Generator

PATIENCE_SECONDS = 2


def settled(brokers: list[Broker]) -> list[Outcome]:
    """Brokers work in the background, so look until both agree twice running, or patience ends."""
    deadline, before = time.monotonic() + PATIENCE_SECONDS, None
    while True:
        seen = [broker.observe() for broker in brokers]
        if seen[0] == seen[1] == before or time.monotonic() > deadline:
            return seen
        before = seen[0]


def run(urls: list[str], seed: int, steps: int, tally: Counter[str], texts: bool) -> bool:
    """Whether the brokers agreed throughout."""
    generator = Generator(seed, prefix=f"{uuid.uuid4().hex[:6]}-")
    brokers = [Broker(url, generator.queues, generator.exchanges) for url in urls]
    history: list[str] = []
    try:
        for _ in range(steps):
            operation = generator.next(brokers[0].views, brokers[0].existing)
            replies = [broker.apply(operation) for broker in brokers]
            seen = settled(brokers)
            history.append(f"{operation} -> {brokers[0].reply_text or replies[0]}")
            tally.update(
                operations=1, refusals=bool(brokers[0].reply_text), messages=sum(map(len, seen[0][2]))
            )
            if replies[0] != replies[1] or seen[0] != seen[1]:
                print(f"seed {seed} differs after:", *history, sep="\n  ")
                for url, broker, reply, state in zip(urls, brokers, replies, seen, strict=True):
                    print(f"{url}: {reply} {broker.reply_text}\n{pformat(state, width=160)}")
                return False
            if texts and brokers[0].reply_text != brokers[1].reply_text:
                print("texts differ:", *(broker.reply_text for broker in brokers), sep="\n  ")
        print(f"seed {seed} agrees", flush=True)
        return True
    finally:
        for broker in brokers:
            broker.clean_up()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "addresses", nargs=2, metavar="HOST:PORT", help="the reference, then the broker under test"
    )
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--steps", type=int, default=200, help="operations per seed")
    parser.add_argument("--texts", action="store_true", help="also print reply texts that differ")
    options = parser.parse_args()
    logging.disable()

    urls = [f"amqp://{address}" for address in options.addresses]
    tally: Counter[str] = Counter()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    differing = [seed for seed in seeds if not run(urls, seed, options.steps, tally, options.texts)]
    print(f"{len(seeds) - len(differing)} of {len(seeds)} seeds agree: {dict(tally)}; differing: {differing}")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
