"""The supervisor's side of a store that only one process can open."""

import asyncio
import random

import pytest

from rankwire.server.store import Fenced, JournalEntry, MemoryStore, NotWritten
from rankwire.server.workers._store_holder import StoreHolder, StoreService
from tests.support import turns


class SlowStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.disk, self.batches, self.is_full = asyncio.Lock(), [], False

    async def commit(self, entries):
        async with self.disk:
            if self.is_full:
                raise NotWritten("the disk is full")
            await super().commit(entries)
            self.batches.append([entry.partition for entry in entries])


async def workers_on(store, count):
    """Worker n is node n, and owns partition n."""
    holder = StoreHolder(store)
    workers = [StoreService(holder) for _ in range(count)]
    for node, worker in enumerate(workers):
        worker.join(node, b"")
        await worker.claim_as(node, [node])
    return workers


async def test_waiting_commits_share_one_write_and_a_fenced_one_fails_alone():
    workers = await workers_on(store := SlowStore(), 4)
    async with store.disk:
        commits = [
            asyncio.create_task(worker.commit([JournalEntry(n, 0 if n == 2 else 1, 1, b"x")]))
            for n, worker in enumerate(workers)
        ]
        await turns()
        assert workers[1].renew(1, b"").owners == {n: n for n in range(4)}  # the disk is still busy
    outcomes = await asyncio.gather(*commits, return_exceptions=True)
    assert [type(each) for each in outcomes] == [type(None), type(None), Fenced, type(None)]
    assert store.batches == [[0], [1, 3]]

    store.is_full = True
    with pytest.raises(NotWritten):
        await workers[0].commit([JournalEntry(0, 1, 2, b"y")])
    assert workers[1].follow({0: 0})[0] == (0, [b"x"], 1)


async def test_a_lease_ends_with_its_process_even_if_a_join_is_still_on_its_way():
    dead, alive = await workers_on(MemoryStore(), 2)
    assert await alive.claim_as(1, [0]) == {}
    dead.end()
    dead.join(7, b"")
    assert alive.renew(1, b"")[:2] == ({1: b""}, {1: 1})
    assert (await alive.claim_as(1, [0]))[0].epoch == 2
    with pytest.raises(Fenced):
        await dead.claim_as(0, [0])


async def test_a_standby_reads_what_the_store_has():
    [worker], rng = await workers_on(MemoryStore(), 1), random.Random(1)
    epoch, trimmed, entries = 1, 0, []
    for _ in range(500):
        match rng.choice(["commit", "commit", "trim", "claim"]):
            case "commit":
                entries.append(rng.randbytes(4))
                await worker.commit([JournalEntry(0, epoch, len(entries), entries[-1])])
            case "trim":
                await worker.trim({0: epoch}, {0: (trimmed := rng.randint(trimmed, len(entries)))})
            case "claim":
                epoch = (await worker.claim_as(0, [0]))[0].epoch
        start = max(trimmed, after := rng.randint(0, len(entries)))
        assert worker.follow({0: after})[0] == (start, entries[start:], len(entries))
