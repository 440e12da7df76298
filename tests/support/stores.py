"""A store that fails on demand, and a way to see all that a store holds."""

import asyncio
import re

from rankwire.server.store import MemoryStore, NotWritten, StoreError
from rankwire.server.store.testing import contents, dump_of, reopen

__all__ = ["FlakyStore", "WatchedStore", "contents", "dump_of", "reopen"]


class FlakyStore(MemoryStore):
    def __init__(self):
        super().__init__()
        self.commits = 0
        self.commits_left = None  # before the disk is full
        self.full = False  # every change is refused
        self.away = False  # nothing answers
        self.faults = []  # for the next commits: "refused", "lost" or "landed"
        self.may_commit = _open_gate()
        self.may_read = _open_gate()
        self.may_fold = _open_gate()
        self.slow_space = b""  # `may_read` holds the ranges of spaces that contain this

    def _check(self, writing):
        if self.away:
            raise StoreError("the store is away")
        if writing and self.full:
            raise NotWritten("the disk is full")

    async def claim(self, partitions):
        self._check(writing=True)
        return await super().claim(partitions)

    async def commit(self, entries):
        await self.may_commit.wait()
        self._check(writing=True)
        if self.commits_left is not None:
            if not self.commits_left:
                raise NotWritten("the disk is full")
            self.commits_left -= 1
        fault = self.faults.pop(0) if self.faults else None
        if fault == "refused":
            raise NotWritten("refused")
        if fault != "lost":
            await super().commit(entries)
            self.commits += 1
        if fault:
            raise StoreError("no reply")

    async def fold(self, epochs, rows):
        await self.may_fold.wait()
        self._check(writing=True)
        await super().fold(epochs, rows)

    async def get(self, keys):
        self._check(writing=False)
        values = await super().get(keys)
        await asyncio.sleep(0)
        return values

    async def range(self, space, start, end, limit):
        self._check(writing=False)
        rows = await super().range(space, start, end, limit)
        if self.slow_space in space:
            await self.may_read.wait()
        return rows

    def keys_in(self, prefix):
        return sum(len(keys) for space, keys in self._spaces.items() if space.startswith(prefix))

    @property
    def journal_bytes(self):
        return sum(len(entry.effects) for journal in self._journals.values() for entry in journal)


def _open_gate():
    gate = asyncio.Event()
    gate.set()
    return gate


class WatchedStore(FlakyStore):
    """Notes each read of a season or a metric's scope that goes past its first page."""

    def __init__(self):
        super().__init__()
        self.long_reads = []  # their names, in the order in which they did
        self.may_go_on = _open_gate()
        self.held = 0  # trips that wait for that
        self._first_pages = {}

    async def range(self, space, start, end, limit):
        name = re.search(rb"\0(s\d)\0", space)
        if name and start > self._first_pages.setdefault(space, start):
            if name[1].decode() not in self.long_reads:
                self.long_reads.append(name[1].decode())
            self.held += 1
            try:
                await self.may_go_on.wait()
            finally:
                self.held -= 1
        return await super().range(space, start, end, limit)
