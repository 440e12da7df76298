"""Dumps a store while it changes, and loads a dump into an empty one."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace

from .._contract import FORMAT, DumpPage, Incomplete, Row, StoreError, holds_data, in_use
from .._database import LAST, NEWEST, PAGE_BYTES, CellChanges, Cells, Session, StoredRow, Write
from ._cells import (
    ABOUTS,
    ALL_LOCKS,
    COMMITS,
    COMMITTED_AT,
    DATA_FORMAT,
    ENDS,
    EPOCHS,
    FENCES,
    FOLDS,
    GAPS,
    HOME,
    INHERITED,
    LAST_JOIN,
    LAST_PIN,
    LOADING,
    LOSSES,
    META,
    MOST,
    OWNERS,
    PARTITION_LOCKS,
    PAUSED_UNTIL,
    PINS,
    RECORDS_LOCK,
    STAGED,
    TRIMMED,
    attempts,
    deleted,
    emptied,
    new_token,
    shard_of_space,
    texts,
    try_write,
    unchanged,
)
from ._journals import JOURNAL_KINDS, entry_gone, journal_gap, positions, read_pages

_PAGE_ROWS_MAX = 2048
_PIN_MS = 60_000
_PAUSE_MS = 500

_RESET_BY_A_LOAD = FENCES, OWNERS, STAGED, ENDS, ABOUTS, PINS, GAPS, LOSSES, FOLDS
_COUNTS = COMMITS, COMMITTED_AT


class Dump:
    """Without a snapshot, the keys are read while they change.

    A *pin* then keeps journal entries from being dropped. The dump ends with all entries up to one
    moment after the last key. Replaying them brings every key to that moment.
    """

    def __init__(
        self, store: object, session: Session, shards: Sequence[int], has_snapshot: bool
    ) -> None:
        self._store = store
        self._session = session
        self._shards = shards
        self._has_snapshot = has_snapshot
        self._pin = str(new_token())
        self._pinned_at: float | None = None

    async def pages(self) -> AsyncGenerator[DumpPage, None]:
        session = self._session
        try:
            await self._keep_pinned()
            start = await session.read(self._shards, JOURNAL_KINDS)
            first, data_format = positions(start), data_format_of(start[HOME])
            yield DumpPage([(p, *at[:2]) for p, at in first.items()], format=data_format)
            for shard in self._shards:
                async for rows in _scan(session, shard):
                    await self._keep_pinned()
                    yield DumpPage(keys=rows)
            await self._keep_pinned()
            end = await self._read_one_moment()
            if gap := journal_gap(end):
                raise Incomplete(self._store, gap)
            if data_format_of(end[HOME]) != data_format:
                raise StoreError(f"{self._store} was upgraded during the backup; run it again")
            cut = positions(end)
            if new := [(p, at.epoch, 0) for p, at in cut.items() if p not in first]:
                yield DumpPage(new)
            for partition, at in cut.items():
                done = first[partition].trimmed if partition in first else 0
                shard = partition % len(self._shards)
                async for page in read_pages(session, shard, partition, done, at.last):
                    yield DumpPage(journal=[(partition, *e) for e in enumerate(page, done + 1)])
                    done += len(page)
                    await self._keep_pinned()
                if done < at.last:
                    raise entry_gone(self._store, partition, done + 1)
        finally:
            if self._pinned_at is not None:
                with suppress(StoreError, TimeoutError):  # it expires anyway
                    async with asyncio.timeout(1):
                        await self._set_everywhere({PINS: {self._pin: None}})

    async def _keep_pinned(self) -> None:
        began, pinned_at = monotonic(), self._pinned_at
        if self._has_snapshot or (pinned_at is not None and began < pinned_at + 1):
            return
        self._pinned_at, writes = began, []
        for shard, cells in enumerate(await self._session.read(self._shards, [PINS])):
            expired = [pin for pin, until in cells.of(PINS).items() if int(until) <= cells.now_ms]
            pins = {**deleted(expired), self._pin: str(cells.now_ms + _PIN_MS)}
            checks = {} if pinned_at is None else {PINS: {self._pin: (cells.now_ms + 1, MOST)}}
            changes: CellChanges = {PINS: pins, META: {LAST_PIN: str(new_token())}}
            writes.append(Write(shard, locks=PARTITION_LOCKS, checks=checks, cells=changes))
        if not await try_write(self._session, *writes):
            raise StoreError(f"the backup of {self._store} stood still for too long; run it again")

    async def _read_one_moment(self) -> list[Cells]:
        """Shards are read at different times. If two readings agree, they show one moment.

        Otherwise the dump could have a message as sent and removed, but not as received.
        """
        session, shards = self._session, self._shards
        earlier = await session.read(shards, JOURNAL_KINDS)
        if len(shards) == 1 or self._has_snapshot:
            return earlier
        is_paused = False
        for _ in attempts(self._store):
            later = await session.read(shards, JOURNAL_KINDS)
            if positions(later) == positions(earlier):
                break
            pauses = [{META: {PAUSED_UNTIL: str(cells.now_ms + _PAUSE_MS)}} for cells in later]
            is_paused = await try_write(
                session, *(Write(s, cells=pauses[s], may_be_lost=True) for s in shards)
            )
            earlier = await session.read(shards, JOURNAL_KINDS)
        if is_paused:
            await self._set_everywhere({META: {PAUSED_UNTIL: None}})
        return later

    async def _set_everywhere(self, cells: CellChanges) -> None:
        await self._session.write([Write(s, cells=cells, may_be_lost=True) for s in self._shards])


class Load:
    """Its token lets a new load take over, and stops the earlier one if that still runs."""

    def __init__(self, store: object, session: Session, shards: Sequence[int]) -> None:
        self._store = store
        self._session = session
        self._shards = shards
        self._token = new_token()

    async def run(self, pages: AsyncIterable[DumpPage]) -> None:
        before = await self._begin()
        await self._wipe()
        epochs, data_format = before[HOME].numbers(EPOCHS), FORMAT
        async for page in pages:
            data_format = min(data_format, page.format)
            for partition, epoch, _ in page.partitions:
                epochs[partition] = max(epoch, epochs.get(partition, 0))
            if page.partitions:
                await self._write(Write(cells={EPOCHS: texts(epochs)}))
            await self._write(*self._writes_of(page))
        await self._end(data_format)

    async def _begin(self) -> list[Cells]:
        kinds = {*JOURNAL_KINDS, *_RESET_BY_A_LOAD, *_COUNTS}
        for _ in attempts(self._store):
            shards = await self._session.read(self._shards, kinds)
            await check_loadable(self._store, self._session, shards)
            home, *others = (self._reset(*each) for each in enumerate(shards))
            if await try_write(self._session, home) and await try_write(self._session, *others):
                break
        return shards

    def _reset(self, shard: int, cells: Cells) -> Write:
        last = {p: cells.number(TRIMMED, p) for p in cells.numbers(LAST)}
        meta = {LOADING: str(self._token), DATA_FORMAT: str(FORMAT)}
        return Write(
            shard,
            locks=ALL_LOCKS,
            checks={
                META: unchanged(cells, META, [LAST_JOIN, LOADING]),
                EPOCHS: unchanged(cells, EPOCHS, PARTITION_LOCKS),
            },
            drops=dict.fromkeys(cells.numbers(NEWEST), MOST),
            cells=emptied(cells, *_RESET_BY_A_LOAD, *_COUNTS) | {META: meta, LAST: texts(last)},
        )

    async def _wipe(self) -> None:
        """Deletes the keys that an earlier load has left."""
        for shard in self._shards:
            await self._session.recount(shard)
            async for rows in _scan(self._session, shard):
                await self._write(Write(shard, rows=[(space, key, None) for space, key, _ in rows]))

    def _writes_of(self, page: DumpPage) -> list[Write]:
        count = len(self._shards)
        trimmed, last = (
            defaultdict[int, dict[int, int]](dict),
            defaultdict[int, dict[int, int]](dict),
        )
        entries = defaultdict[int, list[tuple[int, int, bytes]]](list)
        rows = defaultdict[int, list[Row]](list)
        for partition, _, seq in page.partitions:
            trimmed[partition % count][partition] = last[partition % count][partition] = seq
        for partition, seq, effects in page.journal:
            entries[partition % count].append((partition, seq, effects))
            last[partition % count][partition] = seq
        for row in page.keys:
            rows[shard_of_space(row[0], count)].append(row)
        return [
            Write(
                shard,
                entries=entries[shard],
                rows=rows[shard],
                cells={TRIMMED: texts(trimmed[shard]), LAST: texts(last[shard])},
                is_new_data=True,
            )
            for shard in {*last, *rows}
        ]

    async def _end(self, data_format: int) -> None:
        writes = []
        for shard, cells in enumerate(await self._session.read(self._shards, [LAST])):
            changes: CellChanges = {
                META: {LOADING: None, DATA_FORMAT: str(data_format)},
                COMMITS: {INHERITED: str(sum(cells.numbers(LAST).values()))},
                COMMITTED_AT: {INHERITED: str(cells.now_ms)},
            }
            writes.append(Write(shard, cells=changes))
        await self._write(*writes[1:])
        await self._write(writes[HOME])

    async def _write(self, *writes: Write) -> None:
        checks = {META: {LOADING: (self._token, self._token)}}
        guarded = (replace(each, locks=[RECORDS_LOCK], checks=checks) for each in writes)
        if not await try_write(self._session, *guarded):
            raise StoreError(f"another restore to {self._store} has begun; let that one finish")


async def check_loadable(store: object, session: Session, shards: Sequence[Cells]) -> None:
    home = shards[HOME]
    if any(ends_ms > home.now_ms for ends_ms in home.numbers(ENDS).values()):
        raise in_use(store)
    if home.number(META, LOADING):
        return
    for shard, cells in enumerate(shards):
        has_entries = any(seq > cells.number(TRIMMED, p) for p, seq in cells.numbers(LAST).items())
        try:
            if has_entries or await session.scan(shard, None, 1):
                raise holds_data(store)
        except Incomplete:
            raise holds_data(store) from None


def data_format_of(home: Cells) -> int:
    return home.number(META, DATA_FORMAT) or FORMAT


async def _scan(session: Session, shard: int) -> AsyncIterator[list[StoredRow]]:
    after, count = None, 16
    while rows := await session.scan(shard, after, count):
        yield rows
        after = rows[-1][:2]
        is_full = sum(len(value) for _, _, value in rows) > PAGE_BYTES
        count = max(1, count // 2) if is_full else min(2 * count, _PAGE_ROWS_MAX)
