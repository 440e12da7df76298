import argparse
import asyncio
import hashlib
import logging
import os
import sys
import time
from collections import Counter
from contextlib import nullcontext
from itertools import count

from tests.support.receipts import small_segments

from . import __doc__ as description
from .backing import Backing
from .machine import VirtualLoop, virtual_time
from .plants import PLANTS
from .world import World

ROUNDS = 60


class Bugs(logging.Handler):
    """The engine logs a traceback only for what should never happen."""

    def __init__(self):
        super().__init__()
        self.found = []

    def emit(self, record):
        if record.exc_info:
            self.found.append(self.format(record))


def episode(seed, rounds, counts, transcript, backing):
    log = logging.getLogger("rankwire")
    log.handlers, log.propagate = [bugs := Bugs()], False
    with asyncio.Runner(loop_factory=VirtualLoop) as runner, virtual_time(runner.get_loop()):
        try:
            runner.run(asyncio.wait_for(World(seed, counts, transcript, backing).run(rounds), 3600))
        finally:
            assert not bugs.found, bugs.found[0]


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=description)
    parser.add_argument("--seed", type=int, default=1, help="of the first episode")
    parser.add_argument("--writes", type=int, default=1, help="go on until there were so many")
    parser.add_argument("--seconds", type=float, default=0, help="and for so long")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="in an episode")
    parser.add_argument("--plant", choices=PLANTS, help="a bug to put in")
    parser.add_argument("--store", default="memory://", metavar="URL", help="an empty one")
    args = parser.parse_args()
    if os.environ.get("PYTHONHASHSEED") != "0":  # or the order of sets would differ between runs
        command = [sys.executable, "-m", __package__, *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONHASHSEED": "0"})

    counts, transcript, until = Counter(), hashlib.sha256(), time.monotonic() + args.seconds
    with small_segments(), PLANTS[args.plant]() if args.plant else nullcontext():
        for seed in count(args.seed):
            try:
                with Backing(args.store) as backing:
                    episode(seed, args.rounds, counts, transcript, backing)
            except BaseException:
                print(f"Failed after {counts['writes']} writes. To replay it: --seed {seed}")
                raise
            if counts["writes"] >= args.writes and time.monotonic() >= until:
                break
    print(f"Seeds {args.seed} to {seed} held. Transcript: {transcript.hexdigest()[:16]}")
    print(", ".join(f"{number:,} {what}" for what, number in sorted(counts.items())))


main()
