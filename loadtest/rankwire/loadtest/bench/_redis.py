"""The Redis behind baseline A; and baseline B, which is that Redis alone."""

import asyncio
import csv
import shutil
import subprocess
from time import monotonic
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .._plan import SCORE_MAX, Layout, LoadTestError, Senders
from ._databases import RedisServer
from ._redis_service import SUBMIT

_SEED_CHUNK = 10_000


class Redis(RedisServer):
    def __init__(self) -> None:
        if not shutil.which("redis-benchmark"):
            raise LoadTestError("the benchmark needs Redis: apt-get install redis-server")
        super().__init__()
        self.db: Any = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))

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

    async def bare_throughput(self, layout: Layout, workload: Senders, seconds: float) -> float:
        """Baseline B. redis-benchmark writes random numbers with 12 digits, so `seed` must too."""
        await self.settle()
        clients, pipeline = workload.connections, workload.in_flight
        members = (
            clients if workload.role == "player" else layout.entries
        )  # as many as the workload writes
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
        self.db.close()
        self.stop()
        started = monotonic()
        await asyncio.to_thread(self.start)
        if self.db.zrevrank(layout.name, layout.player(0)) is None:
            raise LoadTestError("Redis lost its data in the restart")
        return monotonic() - started
