import argparse
import asyncio
import hashlib
import logging
import os
import random
import sys
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial
from itertools import count

from tests.support.receipts import small_segments

from . import __doc__ as description
from .backing import Backing
from .cluster import Cluster, repeatable_nodes
from .machine import Machine
from .model import CONFIG, FEATURES, GameServers
from .plants import PLANTS
from .processes import VirtualLoop, current_process, virtual_time
from .world import World

ROUNDS = 60


class Bugs(logging.Handler):
    """The engine logs a traceback only for what should never happen."""

    def __init__(self, loop, is_shown):
        super().__init__()
        self.found, self._loop, self._is_shown = [], loop, is_shown

    def emit(self, record):
        if self._is_shown:
            print(f"{self._loop.time():9.3f} {current_process() or '-'} {self.format(record)}")
        if record.exc_info:
            self.found.append(self.format(record))


async def live(args, rng, counts, transcript):
    if args.nodes == 1:
        with Backing(args.store) as backing:
            machine = Machine(CONFIG, rng, counts, backing)
            await World(machine, FEATURES, transcript).run(args.rounds)
    else:
        features = (*FEATURES, partial(GameServers, burst=args.burst))
        with repeatable_nodes(counts):
            await World(Cluster(CONFIG, rng, counts), features, transcript).run(args.rounds)


def episode(work, shows_log):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner, virtual_time(runner.get_loop()):
        bugs = Bugs(runner.get_loop(), shows_log)
        for log in map(logging.getLogger, ("rankwire", "asyncio")):
            log.handlers, log.propagate = [bugs], False
            log.setLevel(logging.INFO)
        try:
            runner.run(work)
        finally:
            assert not bugs.found, bugs.found[0]


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=description)
    parser.add_argument("--seed", type=int, default=1, help="of the first episode")
    parser.add_argument("--writes", type=int, default=1, help="go on until there were so many")
    parser.add_argument("--requests", type=int, default=1, help="and so many requests")
    parser.add_argument("--seconds", type=float, default=0, help="and for so long")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="in an episode")
    parser.add_argument("--plant", choices=PLANTS, help="a bug to put in")
    parser.add_argument("--store", default="memory://", metavar="URL", help="an empty one")
    parser.add_argument("--nodes", type=int, choices=[1, 3], default=1)
    parser.add_argument("--burst", type=int, default=600, help="of pipelined writes, with 3 nodes")
    parser.add_argument("--log", action="store_true", help="print what the nodes log")
    args = parser.parse_args()
    if args.nodes > 1 and args.store != "memory://":
        parser.error("three nodes have a simulated database; leave out --store")
    if os.environ.get("PYTHONHASHSEED") != "0":  # or the order of sets would differ between runs
        command = [sys.executable, "-m", __package__, *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONHASHSEED": "0"})

    counts, transcript, until = Counter(), hashlib.sha256(), time.monotonic() + args.seconds
    with small_segments(), PLANTS[args.plant]() if args.plant else nullcontext():
        for seed in count(args.seed):
            try:
                episode(live(args, random.Random(seed), counts, transcript), args.log)
            except BaseException:
                print(f"Failed after {counts['writes']} writes. To replay it: --seed {seed}")
                raise
            is_enough = counts["writes"] >= args.writes and counts["requests"] >= args.requests
            if is_enough and time.monotonic() >= until:
                break
    print(f"Seeds {args.seed} to {seed} held. Transcript: {transcript.hexdigest()[:16]}")
    print(", ".join(f"{number:,} {what}" for what, number in sorted(counts.items())))


main()
