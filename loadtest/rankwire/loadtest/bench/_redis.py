"""A Redis of the benchmark's own, as durable as Rankwire; and baseline B, which is Redis alone."""

import asyncio
import csv
import shutil
import socket
import subprocess
from pathlib import Path
from time import monotonic
from typing import Any, Self

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .._plan import SCORE_MAX, Layout, LoadTestError, Senders
from ._redis_server import SUBMIT

_SEED_CHUNK = 10_000


class Redis:
    def __init__(self, folder: Path) -> None:
        if not (shutil.which("redis-server") and shutil.which("redis-benchmark")):
            raise LoadTestError("the benchmark needs Redis: apt-get install redis-server")
        self._folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.db: Any = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))

    async def start(self) -> None:
        """Returns when it has loaded its data."""
        settings = {"bind": "127.0.0.1", "port": self.port, "dir": self._folder, "save": ""}
        settings |= {"appendonly": "yes", "appendfsync": "always"}
        flags = [part for name, value in settings.items() for part in (f"--{name}", str(value))]
        self.process = subprocess.Popen(["redis-server", *flags], stdout=subprocess.DEVNULL)
        while True:
            try:
                self.db.zcard("")
                return
            except redis.ConnectionError:
                if self.process.poll() is not None:
                    raise LoadTestError("redis-server did not start") from None
                await asyncio.sleep(0.005)

    def stop(self) -> None:
        with self.process:
            self.process.terminate()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stop()

    async def seed(self, layout: Layout, names: bool, digits: int = 7) -> None:
        for start in range(0, layout.entries, _SEED_CHUNK):
            slots = range(start, min(start + _SEED_CHUNK, layout.entries))
            scores = {f"p{slot:0{digits}}": layout.first_score(slot) for slot in slots}
            self.db.zadd(layout.name, scores)
            if names:
                self.db.hset(
                    f"{layout.name}:names", mapping={each: each.upper() for each in scores}
                )
        await self.settle()
        self.db.bgrewriteaof()  # so that a restart reads a snapshot, as Rankwire's does
        await self.settle()

    async def settle(self) -> None:
        while True:
            state = self.db.info("persistence")
            if not state["aof_rewrite_in_progress"] + state["aof_rewrite_scheduled"]:
                return
            await asyncio.sleep(0.05)

    async def bare_throughput(self, layout: Layout, crowd: Senders, seconds: float) -> float:
        """Baseline B. redis-benchmark writes random numbers with 12 digits, so `seed` must too."""
        await self.settle()
        clients, pipeline = crowd.connections, crowd.in_flight
        members = (
            clients if crowd.role == "player" else layout.entries
        )  # as many as the crowd writes
        score = "__rand_int__" + "0" * (len(str(SCORE_MAX // members)) - 1)
        command = ["EVALSHA", self.db.script_load(SUBMIT), 1, layout.name, "p__rand_int__", score]

        async def run(requests: int) -> float:
            flags = f"-p {self.port} -c {clients} -P {pipeline} -r {members} -n {requests}".split()
            process = await asyncio.create_subprocess_exec(
                "redis-benchmark",
                "--csv",
                "-h",
                "127.0.0.1",
                *map(str, [*flags, *command]),
                stdout=subprocess.PIPE,
            )
            output, _ = await process.communicate()
            return float(list(csv.DictReader(output.decode().splitlines()))[-1]["rps"])

        warm_up = await run(20_000)
        return await run(round(warm_up * seconds))

    async def restart_s(self, layout: Layout) -> float:
        self.stop()
        started = monotonic()
        await self.start()
        if self.db.zrevrank(layout.name, layout.player(0)) is None:
            raise LoadTestError("Redis lost its data in the restart")
        return monotonic() - started
