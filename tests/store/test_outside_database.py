"""A `Database` that uses only public names, as another package would, passes the shipped suite."""

import time
from collections import defaultdict

import pytest

from rankwire.server.store import (
    FORMAT,
    NEWEST,
    OLDEST,
    PAGE_BYTES,
    Cells,
    Database,
    Session,
    SharedDatabaseStore,
)
from rankwire.server.store.testing import SharedStoreSuite


class Shard:
    def __init__(self):
        self.cells, self.journals, self.keys = defaultdict(dict), defaultdict(dict), {}

    def read(self, kinds):
        texts = {kind: dict(self.cells[kind]) for kind in kinds}
        for kind, end in ((OLDEST, min), (NEWEST, max)):
            if kind in kinds:
                texts[kind] = {str(p): str(end(each)) for p, each in self.journals.items() if each}
        return Cells(time.time_ns() // 10**6, texts)

    def passes(self, checks):
        return self.read(checks).passes(checks)

    def write(self, write):
        if not self.passes(write.checks):
            return None
        for p, through in write.drops.items():
            self.journals[p] = {seq: e for seq, e in self.journals[p].items() if seq > through}
        for p, seq, effects in write.entries:
            self.journals[p][seq] = effects
        update(self.keys, {(space, key): value for space, key, value in write.rows})
        for kind, texts in write.cells.items():
            update(self.cells[kind], texts)
        if write.add is None:
            return 0
        kind, name, amount = write.add
        self.cells[kind][name] = str(total := int(self.cells[kind].get(name, 0)) + amount)
        return total


def update(held, changes):
    for name, value in changes.items():
        if value is None:
            held.pop(name, None)
        else:
            held[name] = value


class Dicts(Database, Session):
    """No call awaits anything, so it needs no locks. It cannot lose keys, so it counts none."""

    def __init__(self, shards):
        self.shards, self._shards, self._layout = shards, [Shard() for _ in range(shards)], 0

    def session(self, connections, timeout_s):
        return self

    async def layout(self):
        return self._layout

    async def set_up(self, layout):
        self._layout = FORMAT

    async def write(self, writes):
        return [self._shards[each.shard].write(each) for each in writes]

    async def read(self, shards, kinds, settle=False):
        return [self._shards[shard].read(kinds) for shard in shards]

    async def entries(self, shard, partition, after, last):
        page, room = [], PAGE_BYTES
        for seq, effects in self._shards[shard].journals[partition].items():
            if after < seq <= last and room > 0:
                page.append((seq, effects))
                room -= len(effects)
        return page

    async def get(self, lookups):
        asked = [(self._shards[shard], checks, keys) for shard, checks, keys in lookups]
        return [[*map(s.keys.get, keys)] if s.passes(checks) else None for s, checks, keys in asked]

    async def range(self, shard, checks, space, start, end, limit):
        held = self._shards[shard]
        rows = sorted((key, value) for (its, key), value in held.keys.items() if its == space)
        within = [row for row in rows if start <= row[0] and (end is None or row[0] < end)]
        return dict(within[:limit]) if held.passes(checks) else None

    async def scan(self, shard, after, limit):
        rows = sorted(self._shards[shard].keys.items())
        return [(*place, value) for place, value in rows if after is None or place > after][:limit]

    async def miscounted(self, shard):
        return []

    async def unsafe_settings(self):
        return []

    async def close(self): ...

    async def recount(self, shard): ...

    async def verify(self, shard, spaces, limit): ...


class TestDicts(SharedStoreSuite):
    @pytest.fixture(params=[1, 3])
    def new_store(self, request):
        database = Dicts(shards=request.param)
        return lambda: SharedDatabaseStore(database)
