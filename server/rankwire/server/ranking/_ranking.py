"""A ranking holds one list of records in rank order."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from rankwire.protocol import Entry, RankwireError, quote

from ._extension import fastest
from ._index import SmallIndex, SortedIndex
from ._packing import STANDING_BYTES, Change, StoredRecord, pack, packer_for, sort_key, unpack
from ._rules import Record, Rules, checked
from ._tables import ByPlayer

_PAGE_ROWS_MAX = 512

_RowTable: type[ByPlayer[bytes]] = fastest(ByPlayer, "RowTable")
RankChange = tuple[int | None, int]  # a player's rank before a change, and after it


class Ranking:
    """Holds packed records by player and in order. An *index* is a place in that order, from 0.

    Every operation is O(log n) plus the entries returned, however many players are tied. A
    competition rank is a binary search for the *standing*, which is the score and the subscore. A
    dense rank is the same search in a second list, which has each standing once.
    """

    _owns_rows = True

    def __init__(self, rules: Rules, kind: type[Record] = Record) -> None:
        """`kind` may be a subclass of `Record` that has more fields."""
        self.rules = rules
        self.packer = packer_for(rules, kind)
        self._rows = _RowTable()  # by the player's id in UTF-8
        self.row_of = self._rows.get
        self.size = 0
        self._order: SortedIndex | SmallIndex = SortedIndex()
        self._standings: SortedIndex | SmallIndex = SortedIndex()  # empty unless ranks are dense

    def __len__(self) -> int:
        return self.size

    # Loading and unloading. A *row* is a record as it is stored.

    def add_rows(self, rows: dict[bytes, bytes]) -> None:
        """Start a load with this. Then sort all the rows, and give them to `append_run`."""
        self._rows.update(rows)

    def append_run(self, run: list[bytes]) -> None:
        """Add sorted rows to the end of the order. This makes a load O(n)."""
        self._order.append_run(run)
        self.size += len(run)
        if self.rules.ranks == "dense":
            standings = list({packed[:STANDING_BYTES]: None for packed in run})
            if self._standings and self._standings[-1] == standings[0]:
                del standings[0]
            self._standings.append_run(standings)

    def rows_in_order(self, page_bytes: int) -> Iterator[dict[bytes, bytes]]:
        """Yield all rows by player, in pages. Nothing may change meanwhile."""
        start = 0
        while rows := self._slice(start, start + _PAGE_ROWS_MAX):
            del rows[_count_within(rows, page_bytes) :]
            yield dict(zip(map(self.packer.player_of, rows), rows, strict=True))
            start += len(rows)

    def shed(self) -> bool:
        """Free a bounded part of the memory. Return False when nothing is left."""
        self._order.shed()
        self._standings.shed()
        self._rows.shed()
        self.size = len(self._order)
        return bool(self._rows.size or self.size)

    def distribute(self, start: int, stop: int, choose: Callable[[bytes], "Subranking"]) -> None:
        """Load subrankings: give each record in this range to the one that its player is in."""
        runs = defaultdict[Subranking, list[bytes]](list)
        for packed in self._slice(start, stop):
            runs[choose(self.packer.player_of(packed))].append(packed)
        for subranking, run in runs.items():
            subranking.append_run(run)

    # Changing

    def apply(self, change: Change) -> RankChange:
        old, new, order = change.old, change.new, self._order
        if old is None:
            if self._owns_rows:
                self._rows.add(change.player, new)
            previous, index = None, order.insert_one(new)
            self.size += 1
        else:
            if self._owns_rows:
                self._rows.replace(change.player, new)
            if not change.moves:
                rank = self._rank(new, order.swap(old, new))
                return rank, rank
            if self.rules.ranks == "ordinal":
                previous, index = order.replace(old, new)
                return previous + 1, index + 1
            previous, index = self._rank(old, order.remove_one(old)), order.insert_one(new)
        if self.rules.ranks == "dense":
            self._update_standings(old, new)
        return previous, self._rank(new, index)

    def apply_unranked(self, change: Change) -> None:
        """Do `apply` without the cost of finding ranks. This does not work with dense ranks."""
        if change.old is None:
            self.apply(change)
        else:
            self._rows.replace(change.player, change.new)
            self._order.replace(change.old, change.new)

    def insert(self, player: bytes, row: bytes) -> None:
        self.apply(Change(player, None, row))

    def remove(self, player: bytes) -> bytes:
        """Remove and return the player's row, which must be present."""
        row = self._withdraw(player)
        self._rows.remove(player)
        return row

    def _withdraw(self, player: bytes) -> bytes:
        packed = self._rows.get(player)
        assert packed is not None
        self._order.remove_one(packed)
        self.size -= 1
        if self.rules.ranks == "dense":
            self._drop_standing_if_empty(packed[:STANDING_BYTES])
        return packed

    # Reading

    def __contains__(self, player: bytes) -> bool:
        return self._rows.get(player) is not None

    def players(self) -> Iterator[bytes]:
        """Yield the players in order. Nothing may change meanwhile."""
        return map(self.packer.player_of, self._order.islice(0, None))

    def record(self, player: bytes) -> Record | None:
        packed = self._rows.get(player)
        return None if packed is None else self.packer.unpack(packed)

    def name_of(self, player: bytes) -> str | None:
        return None if (record := self.record(player)) is None else record.name

    def names(self) -> Iterator[tuple[bytes, str | None]]:
        """Return each player and their name. Only the copy of the rows is made at once."""
        records = map(self.packer.unpack, self._slice(0, self.size))
        return ((record.player.encode(), record.name) for record in records)

    def entry_of(self, player: bytes) -> Entry | None:
        return self.standing(player)[0]

    def entry_for(self, row: bytes) -> Entry:
        """Return the entry that a row would have if it were inserted."""
        standing = row[:STANDING_BYTES]
        tied = next(self._order.irange_key(standing), b"").startswith(standing)
        return self._entry(row, self._rank(row, self._index(row)), tied)

    def find(self, player: bytes) -> tuple[Entry, int] | None:
        """Return the player's entry and its index."""
        packed = self._rows.get(player)
        return None if packed is None else self._find(packed)

    def standing(self, player: bytes) -> tuple[Entry | None, float | None]:
        """Return the player's entry and percentile."""
        if (packed := self._rows.get(player)) is None:
            return None, None
        (entry, index), total = self._find(packed), self.size
        return entry, 100 * (total - self._ahead(packed, index)) / total

    def page(
        self, start: int, size: int, room_bytes: int
    ) -> tuple[list[Entry], bytes | None, bool]:
        """Return entries from an index on, a cursor if more follow, and whether room ran out."""
        rows = self._slice(start, start + size)
        count = _count_within(rows, room_bytes)
        cursor = sort_key(rows[count - 1]) if start + count < self.size else None
        return self.entries(start, start + count), cursor, count < len(rows)

    def neighbours(
        self, player: bytes, radius: int, room_bytes: int
    ) -> tuple[list[Entry], int | None, bool]:
        """Return the entries around a player, their rank, and whether metadata was left out."""
        if (packed := self._rows.get(player)) is None:
            return [], None, False
        index, radius = self._index(packed), max(radius, 0)
        start = max(index - radius, 0)
        rows = self._slice(start, index + radius + 1)
        whole = _count_within(rows, room_bytes)
        entries = self.entries(start, start + whole) + self._without_metadata(rows[whole:])
        return entries, entries[index - start].rank, whole < len(rows)

    def select(self, players: Iterable[bytes], room_bytes: int) -> tuple[list[Entry], bool]:
        """Return these players' entries in order, and whether metadata was left out."""
        rows = sorted(filter(None, map(self._rows.get, players)))
        whole = _count_within(rows, room_bytes)
        entries = [self._find(packed)[0] for packed in rows[:whole]]
        return entries + self._without_metadata(rows[whole:]), whole < len(rows)

    def leaders(self) -> int:
        """Count the players who have rank 1."""
        if not self.size or self.rules.ranks == "ordinal":
            return min(self.size, 1)
        return self._index(self._order[0][:STANDING_BYTES] + b"\xff")

    def ranked(self, start: int) -> Iterator[tuple[StoredRecord, int]]:
        """Yield each record from an index on, with its rank. Nothing may change meanwhile."""
        mode, rank, above = self.rules.ranks, 0, b""
        for index, packed in enumerate(self._order.islice(start, None), start):
            standing = packed[:STANDING_BYTES]
            if not rank:
                rank = self._rank(packed, index)
            elif mode == "ordinal" or standing != above:
                rank = rank + 1 if mode == "dense" else index + 1
            above = standing
            yield StoredRecord(packed), rank

    def index_after(self, cursor: bytes) -> int:
        """Return the index of the first record after a cursor, whose own record may be gone."""
        return self._index(cursor[:-1] + b"\2")  # this also skips that record if it has a mark

    def entries(self, start: int, stop: int) -> list[Entry]:
        """Return the entries with an index in [start, stop)."""
        # One more record on each side tells whether the outer entries are tied.
        window = self._slice(max(start - 1, 0), stop + 1)
        if not start:
            window.insert(0, b"")
        window.append(b"")
        standings = [packed[:STANDING_BYTES] for packed in window]
        mode = self.rules.ranks
        entries = []
        rank = 0
        for n in range(1, min(stop, self.size) - start + 1):
            follows_equal = standings[n] == standings[n - 1]
            if n == 1:
                rank = self._rank(window[1], start)
            elif mode == "ordinal" or not follows_equal:
                rank = rank + 1 if mode == "dense" else start + n
            tied = follows_equal or standings[n] == standings[n + 1]
            entries.append(self._entry(window[n], rank, tied))
        return entries

    def _find(self, packed: bytes) -> tuple[Entry, int]:
        index, before, after = self._order.find(packed)
        standing = packed[:STANDING_BYTES]
        tied = before.startswith(standing) or after.startswith(standing)
        return self._entry(packed, self._rank(packed, index), tied), index

    def _without_metadata(self, rows: list[bytes]) -> list[Entry]:
        return [replace(self._find(packed)[0], metadata=None) for packed in rows]

    def _slice(self, start: int, stop: int) -> list[bytes]:
        return list(self._order.islice(start, stop))

    def _index(self, key: bytes) -> int:
        """Count the records that sort before `key`."""
        index: int = self._order.bisect_key_left(key)
        return index

    def _ahead(self, packed: bytes, index: int) -> int:
        """Count the players who have a better rank."""
        return index if self.rules.ranks == "ordinal" else self._index(packed[:STANDING_BYTES])

    def _entry(self, packed: bytes, rank: int, tied: bool) -> Entry:
        record = unpack(packed)
        return Entry(
            record.player,
            rank,
            str(record.score) if self.rules.score == "int64" else record.score,
            record.subscore,
            tied,
            record.updated_at,
            record.submits,
            record.name,
            record.metadata,
        )

    def _rank(self, packed: bytes, index: int) -> int:
        if self.rules.ranks == "dense":
            return int(self._standings.bisect_key_left(packed[:STANDING_BYTES])) + 1
        return self._ahead(packed, index) + 1

    def _update_standings(self, old: bytes | None, new: bytes) -> None:
        if new[:STANDING_BYTES] not in self._standings:
            self._standings.insert_one(new[:STANDING_BYTES])
        if old is not None:
            self._drop_standing_if_empty(old[:STANDING_BYTES])

    def _drop_standing_if_empty(self, standing: bytes) -> None:
        if not next(self._order.irange_key(standing), b"").startswith(standing):
            self._standings.remove_one(standing)


class Subranking(Ranking):
    """A second order over some records of a ranking, such as a bucket. It stores no rows itself.

    Insert into the whole ranking first, and remove from it last.
    """

    _owns_rows = False

    def __init__(self, whole: Ranking, is_small: bool) -> None:
        index = SmallIndex if is_small else SortedIndex
        self.rules, self.packer, self._rows = whole.rules, whole.packer, whole._rows
        self._order, self._standings, self.size = index(), index(), 0

    def remove(self, player: bytes) -> bytes:
        return self._withdraw(player)


def _count_within(rows: list[bytes], room_bytes: int) -> int:
    """Count the rows that fit. The result is at least one, so that paging always advances."""
    if sum(map(len, rows)) <= room_bytes:
        return len(rows)
    return max(1, bisect(list(accumulate(map(len, rows))), room_bytes))


def rank_rows(rules: Rules, rows: dict[bytes, bytes]) -> list[Entry]:
    """Return the entries of a whole list from its stored rows by player, in O(n log n)."""
    ranking = Ranking(rules)
    if rows:
        ranking.add_rows(rows)
        ranking.append_run(sorted(rows.values()))
    return ranking.entries(0, len(ranking))


def check_id(player: str) -> str:
    """Check only what packing needs of an id. A server has stricter limits."""
    if not 0 < len(player) <= 250 or "\0" in player:
        raise RankwireError("bad_request", f"{quote(player)} cannot be a player's id")
    return player


def rank_records(rules: Rules, records: Iterable[Record]) -> list[Entry]:
    """Return entries in rank order, as a board with these rules would, in O(n log n).

    Where `ties` is "earliest" or "latest", give the records in the order in which they reached
    their scores. Under the operator "best", `updated_at` tells that time, and decides first.
    """
    rows: dict[bytes, bytes] = {}
    for arrival, given in enumerate(records):
        record = checked(rules, given)
        player = check_id(record.player).encode()
        if player in rows:
            raise RankwireError(
                "bad_request",
                f"{quote(record.player)} has two records; merge them with apply_score",
            )
        at_ms = record.updated_at if rules.operator == "best" else 0
        rows[player] = pack(rules, record, arrival, at_ms=at_ms)
    return rank_rows(rules, rows)


def slice_around(entries: Sequence[Entry], player: str | int, radius: int) -> list[Entry]:
    """Return the player's entry with up to `radius` on each side, or [] if they have none. O(n)."""
    radius = max(radius, 0)
    for index, entry in enumerate(entries):
        if entry.player == str(player):
            return list(entries[max(index - radius, 0) : index + radius + 1])
    return []
