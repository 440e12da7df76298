"""These actors hold a row for each player: a ranking, a board's list, and a plain table."""

from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from rankwire.protocol import Entry

from ..ranking import ByPlayer, Change, RankChange, Ranking, Rules
from ..runtime import (
    EVERYWHERE,
    KIB,
    Actor,
    Group,
    LongRead,
    ReplicaSpec,
    Sorter,
    Spans,
    int_key,
    int_of,
    split,
)
from ..schedules import ENDLESS
from ._rank_spans import touch_ranks
from ._replicas import RankingReplica, TableReplica
from ._spaces import REF_SLOTS, ref_key, refs_space, seats_space


class RankingActor(Actor):
    """Holds packed records by player. It hides the records of banned players from the ranking."""

    banned_from = EVERYWHERE
    is_named_by_callers = True

    def __init__(self, group: Group, key: bytes, ranking: Ranking) -> None:
        super().__init__(group, key)
        self.long_read = LongRead(group.host.read_quota, is_reusable=True)
        self.ranking = ranking
        self.spans: Spans[Any] | None = None  # if views watch, it must hear of every change
        self._hidden: dict[bytes, bytes] = {}

    def pages(self) -> AsyncIterator[dict[bytes, bytes]]:
        return self.group.host.reader.scan(self.space, read=self.long_read)

    async def load(self) -> None:
        sorter = Sorter()
        async for page in self.pages():
            sorter.add(self._admit(page))
        async for run in sorter.runs(self.group.host.traffic.pacer()):
            self.ranking.append_run(run)

    def adopt(self, replica: RankingReplica) -> None:
        self.ranking = replica.ranking

    def _admit(self, page: dict[bytes, bytes]) -> list[bytes]:
        """Take a loaded page, and return the rows that belong in the order."""
        moderation = self.group.moderation
        for player in page.keys() & moderation.bans.keys():
            if moderation.is_banned(player, self.banned_from):
                self._hidden[player] = page.pop(player)
        self.ranking.add_rows(page)
        return list(page.values())

    async def release(self) -> None:
        await self.group.host.traffic.repeat(self.ranking.shed)

    def entries(self) -> int:
        return len(self.ranking)

    @property
    def headcount(self) -> int:
        """Count the players, including the banned ones."""
        return len(self.ranking) + len(self._hidden)

    @property
    def is_blank(self) -> bool:
        return not (self.entries() or self._hidden)

    def players(self) -> Iterator[bytes]:
        """Yield the players, including the banned ones."""
        return chain(self.ranking.players(), self._hidden)

    @property
    def banned(self) -> Collection[bytes]:
        """Return the players whose records are hidden."""
        return self._hidden.keys()

    def hidden_entry(self, player: bytes) -> Entry | None:
        row = self._hidden.get(player)
        return None if row is None else self.ranking.entry_for(row)

    def screen(self, player: bytes) -> None:
        self.set_banned(player, self.group.moderation.is_banned(player, self.banned_from))

    def set_banned(self, player: bytes, is_banned: bool) -> None:
        if not is_banned:
            self._reveal(player)
        elif player in self.ranking:
            self._hidden[player] = self._take_out(player)

    @contextmanager
    def revealed(self, player: bytes) -> Iterator[None]:
        """Put a hidden record back in the ranking while the caller changes it."""
        self._reveal(player)
        try:
            yield
        finally:
            self.screen(player)

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        with self.revealed(key):
            self._take_out(key)
            if new is not None:
                self._put_in(key, new)

    def _reveal(self, player: bytes) -> None:
        if (row := self._hidden.pop(player, None)) is not None:
            self._put_in(player, row)

    def _put_in(self, player: bytes, row: bytes) -> None:
        if self.spans is not None:
            self.spans.touch()
        self.ranking.insert(player, row)

    def _take_out(self, player: bytes) -> bytes:
        if self.spans is not None:
            self.spans.touch()
        return self.ranking.remove(player)


IMAGE_ENTRIES_MIN = 50_000  # a smaller list loads quickly enough from its rows
_IMAGE_PAGE_BYTES = 48 * KIB
_ARRIVALS_RESERVED = 4096  # so that few writes need to store the counter


class ListActor(RankingActor):
    """Holds one season and scope of a board. `_scores.py` writes to it."""

    def __init__(self, group: Group, key: bytes, rules: Rules, banned_from: str) -> None:
        super().__init__(group, key, Ranking(rules))
        self.season, self.scope = split(key)[-2:]
        self.exists = False  # whether the board has registered it
        self.banned_from = banned_from
        self._ties_by_time = rules.ties != "player"
        self.arrivals = self.arrivals_reserved = 0  # counts writes, if ties go by time
        self.clock_ms = -ENDLESS  # the time of the latest such write

    async def load(self) -> None:
        assert self.long_read is not None
        async for page in self.group.host.reader.image(self.space, self.long_read):
            self.ranking.append_run(self._admit(page))
        if not self.exists:  # an image always has the counters
            await super().load()

    def replica_spec(self) -> ReplicaSpec:
        return RankingReplica.spec_for(self.ranking.rules, self.space)

    def adopt(self, replica: RankingReplica) -> None:
        super().adopt(replica)
        self._take_counters(replica.counters)

    def take_image(self) -> Iterator[dict[bytes, bytes]] | None:
        """The pages are in rank order, so a load need not sort them."""
        if not self.exists or self.headcount < IMAGE_ENTRIES_MIN:
            return None
        ranking, self.ranking = self.ranking, Ranking(self.ranking.rules)
        for player, row in self._hidden.items():
            ranking.insert(player, row)
        return chain([{b"": self._counters()}], ranking.rows_in_order(_IMAGE_PAGE_BYTES))

    def _admit(self, page: dict[bytes, bytes]) -> list[bytes]:
        self._take_counters(page.pop(b"", None))
        return super()._admit(page)

    def _take_counters(self, counters: bytes | None) -> None:
        if counters is not None:
            self.exists = True
            self.arrivals = self.arrivals_reserved = int.from_bytes(counters[:8])
            self.clock_ms = int_of(counters[8:]) if counters[8:] else -ENDLESS

    @property
    def is_blank(self) -> bool:
        return not self.exists and super().is_blank

    def apply(self, change: Change, now_ms: int) -> RankChange:
        """Change the ranking and stage the row."""
        self.used_at_ms = now_ms
        if self._ties_by_time:
            self._count_arrival(now_ms)
        ranks = self.ranking.apply(change)
        if self.spans is not None:
            touch_ranks(self.spans, self.ranking.rules, change, ranks)
        self.put(self.space, change.player, change.new)
        return ranks

    def _count_arrival(self, now_ms: int) -> None:
        if self.arrivals == self.arrivals_reserved:
            self.reserve()
        self.arrivals += 1
        if now_ms > self.clock_ms:
            self.clock_ms = now_ms
            self._store_counters()

    def reserve(self) -> None:
        """Store a count of arrivals that is well ahead of the real one."""
        self.exists = True
        self.arrivals_reserved += _ARRIVALS_RESERVED
        self._store_counters()

    def remove(self, player: bytes) -> bool:
        """Return False if they had no record. Their index row stays, as a summary may name them."""
        self._reveal(player)
        self.put(seats_space(self.space), player, None)  # the list may once have had buckets
        if player not in self.ranking:
            return False
        self._take_out(player)
        self.put(self.space, player, None)
        for slot in range(REF_SLOTS):
            self.put(refs_space(self.space), ref_key(player, slot), None)
        return True

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        if space == self.space:  # skip a seat from a time when the list had buckets
            super().note_edit(space, key, old, new)

    def tables(self) -> Sequence[Ranking]:
        """Return the rankings that rewards go by: the buckets in order, or else the whole list."""
        return (self.ranking,)

    def table_of(self, player: bytes) -> tuple[Ranking, int | None]:
        """Return the player's ranking among `tables`, and its number if it is a bucket."""
        return self.ranking, None

    def _store_counters(self) -> None:
        self.put(self.space, b"", self._counters())

    def _counters(self) -> bytes:
        clock = b"" if self.clock_ms == -ENDLESS else int_key(self.clock_ms)
        return self.arrivals_reserved.to_bytes(8) + clock


class PlayerTable(Actor):
    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.long_read = LongRead(group.host.read_quota, is_reusable=True)
        self.values: ByPlayer[bytes] = ByPlayer()

    async def load(self) -> None:
        async for page in self.group.host.reader.scan(self.space, read=self.long_read):
            self.values.update(page)

    def replica_spec(self) -> ReplicaSpec:
        return ReplicaSpec(TableReplica.kind, (self.space,))

    def adopt(self, replica: TableReplica) -> None:
        self.values = replica.values

    async def release(self) -> None:
        await self.group.host.traffic.repeat(self.values.shed)

    def entries(self) -> int:
        return len(self.values)

    @property
    def is_blank(self) -> bool:
        return not self.values

    def has(self, player: bytes) -> bool:
        return self.values.get(player) is not None

    def set(self, player: bytes, value: bytes | None) -> None:
        self.values.set(player, value)
        self.put(self.space, player, value)

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        self.values.set(key, new)
