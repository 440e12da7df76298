"""Clients write through two nodes while Redis moves slots, or replaces a primary."""

import asyncio
import signal
import subprocess
from collections import Counter
from itertools import count

import pytest

from rankwire.protocol import RankwireError
from rankwire.server import Engine
from rankwire.server.store import MemoryStore, store_at
from tests.support import until
from tests.support.databases import new_server

BOARDS = [f"b{n}" for n in range(24)]
CONFIG = {
    "boards": {"*": {"operator": "increment"}},
    "limits": {"lease": "10s", "checkpoint_bytes": 20_000},
}

OPTIONS = {
    "redis+cluster": {"replicas": 1, "settings": {"cluster-node-timeout": "2000"}},
    "redis+sentinel": {"replicas": 2, "down_after_ms": 2000},
}


@pytest.fixture
def database(request):
    with new_server(request.param, **OPTIONS[request.param]) as database:
        yield database


class Writers:
    """Each repeats a write with the same key until it is acknowledged."""

    def __init__(self, clients):
        self.acknowledged, self.writes, self.refusals = Counter(), Counter(), 0
        self._clients, self._keys, self._is_writing = clients, count(), True
        self._tasks = [asyncio.create_task(self._write(clients[n % 2])) for n in range(8)]

    async def _write(self, client):
        while self._is_writing:
            n = next(self._keys)
            board, player = BOARDS[n % len(BOARDS)], f"p{n % 7}"
            while not await self._is_taken(client.increment(board, n, player, key=str(n))):
                self.refusals += 1
            self.acknowledged[board, player] += n
            self.writes[board] += 1
            await asyncio.sleep(0.02)

    @staticmethod
    async def _is_taken(call):
        try:
            return await call
        except RankwireError as error:
            if not error.retry:
                raise
            assert "lost data" not in error.message  # noqa: PT017

    async def make_progress(self):
        def has_each_taken_one():
            assert not any(task.done() and task.result() for task in self._tasks)
            return len(self.writes - before) == len(BOARDS)

        before = self.writes.copy()
        await until(has_each_taken_one, 60)

    async def check(self, database):
        """It reads a copy of what the database holds, so no node's memory can hide a loss."""
        await self.make_progress()
        self._is_writing = False
        await asyncio.gather(*self._tasks)
        await (copy := MemoryStore()).load(store_at(database.url).dump())
        async with Engine(CONFIG, store=copy) as engine:
            pages = {board: await engine.top(board) for board in BOARDS}
        stored = {(b, each.player): each.score for b in BOARDS for each in pages[b].entries}
        assert stored == self.acknowledged

    def cancel(self):
        for task in self._tasks:
            task.cancel()


@pytest.fixture
async def writers(join, cleanup):
    nodes = [await join(CONFIG), await join(CONFIG)]
    writers = Writers([await node.client(timeout=5) for node in nodes])
    writers.nodes = nodes
    cleanup.callback(writers.cancel)
    await writers.make_progress()
    return writers


def node_id(server):
    return server.command("CLUSTER", "MYID").decode()


async def is_replaced(database, primary, count):
    return len(now := await asyncio.to_thread(database.primaries)) == count and primary not in now


@pytest.mark.parametrize("database", ["redis+cluster"], indirect=True)
async def test_a_cluster_moves_slots_and_then_loses_a_primary(database, writers):
    home, other, _ = database.primaries()
    assert home.command("KEYS", "*:epochs")
    moving = "--cluster-from", node_id(home), "--cluster-to", node_id(other), "--cluster-yes"
    command = ["redis-cli", "--cluster", "reshard", f"127.0.0.1:{home.port}", *moving]
    command += ["--cluster-slots", "1024", "--cluster-pipeline", "1"]  # the home shard is in these
    await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
    assert other.command("KEYS", "*:epochs")
    await writers.make_progress()
    assert [node.runtime.journal.failures for node in writers.nodes] == [0, 0]

    await asyncio.to_thread(other.kill)
    await until(lambda: is_replaced(database, other, 3), 60)
    await writers.make_progress()
    await asyncio.to_thread(other.start)  # it comes back as a replica
    await writers.check(database)


@pytest.mark.parametrize("database", ["redis+sentinel"], indirect=True)
async def test_sentinel_replaces_a_primary_that_lives_and_then_one_that_froze(database, writers):
    def primary():
        port = database.sentinel.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "game")[1]
        return next(each for each in database.servers if each.port == int(port))

    first = primary()
    database.sentinel.command("SENTINEL", "FAILOVER", "game")
    await until(lambda: primary() is not first, 60)
    await writers.make_progress()

    (second := primary()).process.send_signal(signal.SIGSTOP)
    try:
        await until(lambda: primary() is not second, 60)
    finally:
        second.process.send_signal(signal.SIGCONT)  # it takes itself for the primary at first
    await writers.check(database)
