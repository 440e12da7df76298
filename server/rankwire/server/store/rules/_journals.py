"""Reads the journals, finds their gaps, and frees their old entries."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple

from .._contract import Incomplete
from .._database import LAST, NEWEST, OLDEST, Cells, Session
from ._cells import DATA_FORMAT, EPOCHS, FENCES, HOME, META, PINS, TRIMMED

JOURNAL_KINDS = META, EPOCHS, FENCES, TRIMMED, LAST, OLDEST, NEWEST

_PAGE_ENTRIES = 2048
_DROP_ENTRIES = 4096


class Position(NamedTuple):
    epoch: int
    trimmed: int
    last: int


def positions(shards: Sequence[Cells]) -> dict[int, Position]:
    """Returns the position of each partition that has ever been claimed or loaded."""
    found = {}
    for partition, epoch in sorted(shards[HOME].numbers(EPOCHS).items()):
        cells = shards[partition % len(shards)]
        trimmed, last = cells.number(TRIMMED, partition), cells.number(LAST, partition)
        found[partition] = Position(epoch, trimmed, last)
    return found


def is_used(shards: Sequence[Cells]) -> bool:
    return any(cells.of(kind) for cells in shards for kind in (EPOCHS, FENCES, LAST))


def broken_journals(cells: Cells) -> list[int]:
    """Returns the partitions of a shard whose entries are not those that its cells promise."""
    last, trimmed, oldest, newest = map(cells.numbers, (LAST, TRIMMED, OLDEST, NEWEST))

    def is_whole(p: int) -> bool:
        if p not in oldest:
            return last.get(p, 0) == trimmed.get(p, 0)
        return 0 < oldest[p] <= trimmed.get(p, 0) + 1 <= newest[p] + 1 == last.get(p, 0) + 1

    return [p for p in sorted({*last, *trimmed, *oldest}) if not is_whole(p)]


def journal_gap(shards: Sequence[Cells]) -> str | None:
    """Describes what is missing, if anything is. It needs `JOURNAL_KINDS` of every shard."""
    known = shards[HOME].of(EPOCHS).keys()
    if any(broken_journals(cells) or cells.of(LAST).keys() - known for cells in shards):
        return "its journal does not have all the commits that it took"
    if is_used(shards) and not all(cells.number(META, DATA_FORMAT) for cells in shards):
        return "its list of what it holds is gone, or a part of that"
    return None


async def read_journals(session: Session, shards: Sequence[int], *kinds: str) -> list[Cells]:
    """Reads the `JOURNAL_KINDS`, and any others.

    Shards are read at different times, so a store's very first claim can look like a gap. That is
    over by the second reading.
    """
    found = await session.read(shards, {*JOURNAL_KINDS, *kinds})
    if len(shards) > 1 and journal_gap(found):
        return await session.read(shards, {*JOURNAL_KINDS, *kinds})
    return found


def entry_gone(store: object, partition: int, seq: int) -> Incomplete:
    return Incomplete(store, f"entry {seq} of partition {partition} is gone from its journal")


async def read_page(
    session: Session, shard: int, partition: int, after: int, last: int
) -> list[bytes]:
    """Returns some consecutive entries, which are none if the first is missing."""
    found = await session.entries(shard, partition, after, min(last, after + _PAGE_ENTRIES))
    return [effects for n, (seq, effects) in enumerate(found, after + 1) if seq == n]


async def read_pages(
    session: Session, shard: int, partition: int, after: int, last: int
) -> AsyncIterator[list[bytes]]:
    """Stops at `last`, or before the first entry that is missing."""
    while after < last and (page := await read_page(session, shard, partition, after, last)):
        yield page
        after += len(page)


async def read_remains(session: Session, shard: int, partition: int, cells: Cells) -> list[bytes]:
    """Returns all entries that a broken journal still has."""
    remains: list[bytes] = []
    after, last = cells.number(OLDEST, partition) - 1, cells.number(NEWEST, partition)
    while after < last:
        stop = min(last, after + _PAGE_ENTRIES)
        found = await session.entries(shard, partition, after, stop)
        remains += [effects for _, effects in found]
        after = found[-1][0] if found else stop
    return remains


def is_pinned(cells: Cells) -> bool:
    return any(int(until_ms) > cells.now_ms for until_ms in cells.of(PINS).values())


def next_drops(cells: Cells, trimmed: Mapping[int, int]) -> tuple[dict[int, int], bool]:
    """Returns how far one write should drop trimmed entries, and whether that frees them all."""
    drops, room = {}, _DROP_ENTRIES
    for partition, oldest in cells.numbers(OLDEST).items():
        if (count := min(room, trimmed.get(partition, 0) - oldest + 1)) > 0:
            drops[partition] = oldest + count - 1
            room -= count
    return drops, room > 0
