"""Implements each store method as a call of a routine. The rules are in `routines.sql`."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from typing import Any

from .._connections import DatabaseUrl, Pool
from .._contract import (
    FORMAT,
    DumpPage,
    Epochs,
    Incomplete,
    JournalEntry,
    Loss,
    Membership,
    Row,
    UnsafeSetting,
    keys_gone,
)
from .._remote import (
    JOURNAL_GAP,
    LARGE_PAGE_S,
    PAGE_BYTES,
    Expected,
    Position,
    RemoteStore,
    loss_of,
    refusal,
    sending_s,
)
from . import _reads as reads
from ._driver import LOCK_CLASS, UPKEEP_S, Connection, PostgresDriver, execute, fetch
from ._layout import has_counts, read_data_format, read_layout, set_up

_DUMP_LOCK = -3
_DUMP_ROWS_MAX = 2048

_HOLDS_DATA = """
SELECT FROM rankwire.meta WHERE loading IS NULL
    AND (EXISTS (SELECT FROM rankwire.keys) OR EXISTS (SELECT FROM rankwire.journal))
"""

_UNSAFE_IF_OFF = {
    "fsync": "a power cut can lose acknowledged writes, or corrupt the database",
    "full_page_writes": "a power cut can corrupt the database on most file systems",
}


class PostgresStore(RemoteStore[Connection]):
    _layout = staticmethod(read_layout)
    _data_format = staticmethod(read_data_format)
    _set_up = staticmethod(set_up)

    def __init__(self, url: str) -> None:
        parsed = DatabaseUrl(url, "postgresql://user:password@host:5432/database")
        super().__init__(parsed, PostgresDriver(parsed))

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        query = "SELECT name FROM unnest($1::text[]) name WHERE current_setting(name) = 'off'"
        async with self._any_pool() as pool:
            return [
                UnsafeSetting(
                    f"PostgreSQL runs with {name} = off, so {_UNSAFE_IF_OFF[name]}",
                    [f"ALTER SYSTEM SET {name} = on;", "SELECT pg_reload_conf();"],
                )
                for (name,) in await fetch(pool, query, [*_UNSAFE_IF_OFF])
            ]

    async def patrol(self, after: bytes) -> bytes:
        """Checks only the journal. PostgreSQL evicts no keys, and counting them all is slow."""
        await self._recording_gaps(fetch(self._reads, "SELECT FROM rankwire.check_journal()"))
        return b""

    async def release(self, node: int, partitions: Iterable[int]) -> None:
        await _call(self._changes, "release", node, sorted(partitions))

    async def leave(self, node: int) -> None:
        await _call(self._leases, "leave", node)

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        expected = self._own.expected
        [done] = await _call(self._changes, "trim", expected, *_pairs(epochs), *_pairs(through))
        return bool(done)

    async def scrub(self) -> bool:
        """Removes dead rows. No SQL statement can overwrite their bytes in the files or the WAL."""
        vacuum = "VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) rankwire.keys, rankwire.journal"
        undumped = f"SELECT WHERE pg_try_advisory_xact_lock({LOCK_CLASS}, {_DUMP_LOCK})"
        async with self._pool(1) as pool:
            if await execute(pool, undumped) == "SELECT 0":
                return False
            await execute(pool, vacuum, UPKEEP_S)
        return True

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        [(values,)] = await self._read(self._reads, reads.GET, *_columns(keys, 2))
        return list(values)

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        if end is None:
            return dict(await self._read(self._reads, reads.RANGE_FROM, space, limit, start))
        return dict(await self._read(self._reads, reads.RANGE_BETWEEN, space, limit, start, end))

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:
        async def count() -> None:
            query, extra_s = reads.MISCOUNTED_AMONG, 0 if limit else UPKEEP_S
            for miscounted in await self._read(self._reads, query, spaces, limit, extra_s=extra_s):
                raise Incomplete(self, keys_gone(*miscounted))

        if self._is_open or await has_counts(self._reads):
            await self._recording_gaps(count())

    async def dump(self) -> AsyncGenerator[DumpPage, None]:
        async with self._pool(1) as pool:
            await self._begin_reading(pool)
            await execute(pool, f"SELECT pg_advisory_xact_lock_shared({LOCK_CLASS}, {_DUMP_LOCK})")
            await self._check_whole(pool)
            # The cursor is read last, so the dump fails if the connection was replaced meanwhile.
            await fetch(pool, "DECLARE dump NO SCROLL CURSOR FOR SELECT * FROM rankwire.keys")
            positions = await self._positions(pool)
            yield DumpPage([each[:3] for each in positions], format=await self._data_format(pool))
            async for page in self._journal_pages(pool, positions):
                yield page
            count = 16
            while rows := await fetch(pool, f"FETCH {count} FROM dump"):
                yield DumpPage(keys=[tuple(row) for row in rows])
                is_full = sum(len(row[2]) for row in rows) > PAGE_BYTES
                count = max(1, count // 2) if is_full else min(2 * count, _DUMP_ROWS_MAX)

    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        async def send(page: DumpPage, is_last: bool) -> None:
            columns = [
                column
                for part in (page.partitions, page.journal, page.keys)
                for column in _columns(part, 3)
            ]
            await _call(pool, "load", token, is_last, page.format, *columns, extra_s=LARGE_PAGE_S)

        self._check_closed()
        token = secrets.randbits(63)
        async with self._pool(1) as pool:
            layout = await self._readable_layout(pool)
            if 0 < layout < FORMAT and await fetch(pool, _HOLDS_DATA):
                raise refusal(self, "holds data")  # before the layout is changed
            await self._set_up(pool, layout)
            await _call(pool, "begin_load", token, FORMAT)
            async for page in pages:
                await send(page, is_last=False)
            await send(DumpPage(), is_last=True)

    async def _is_loading(self, pool: Pool[Connection]) -> bool:
        return bool(await fetch(pool, "SELECT FROM rankwire.meta WHERE loading IS NOT NULL"))

    async def _begin_reading(self, pool: Pool[Connection]) -> None:
        await execute(pool, reads.BEGIN_READING)

    async def _join(self, node: int, about: bytes, ttl_ms: int) -> None:
        if not await self._layout(self._leases):  # everything is lost, and that must be recorded
            await self._set_up(self._leases, 0)
        await _call(self._leases, "enter", node, about, ttl_ms)

    async def _renew(
        self, expected: Expected, about: bytes, ttl_ms: int, seen: Mapping[int, int]
    ) -> tuple[Membership, dict[int, int]]:
        members, abouts, latest, commits, parts, owners, *loss = await _call(
            self._leases, "renew", expected, about, ttl_ms, *_pairs(seen)
        )
        membership = Membership(_mapping(members, abouts), _mapping(parts, owners), loss_of(*loss))
        return membership, _mapping(latest, commits)

    async def _commit(
        self, expected: Expected, entries: Sequence[JournalEntry], data_format: int | None
    ) -> int:
        columns, extra_s = _columns(sorted(entries), 4), sending_s(entries)
        [commits] = await _call(
            self._changes, "append", expected, *columns, data_format, extra_s=extra_s
        )
        return int(commits)

    async def _fold(
        self, expected: Expected, epochs: Epochs, turn: int, rows: Sequence[Row]
    ) -> int:
        fence, columns = _pairs(epochs), _columns(rows, 3)
        [folds] = await _call(self._changes, "fold", expected, *fence, turn, *columns)
        return int(folds)

    async def _clear(
        self, expected: Expected, epochs: Epochs, turn: int, space: bytes, limit: int
    ) -> tuple[int, bool]:
        fence = _pairs(epochs)
        folds, done = await _call(self._changes, "clear", expected, *fence, turn, space, limit)
        return folds, done

    async def _record_gap(self, missing: str) -> None:
        await _call(self._changes, "record_gap", missing)

    async def _find_gaps(self, pool: Pool[Connection]) -> list[str]:
        if not await has_counts(pool):
            return []
        [(is_whole,)] = await fetch(pool, "SELECT rankwire.is_journal_whole()")
        miscounted = await fetch(pool, "SELECT * FROM rankwire.find_miscounted()", extra_s=UPKEEP_S)
        return ([] if is_whole else [JOURNAL_GAP]) + [keys_gone(*each) for each in miscounted]

    async def _recorded_loss(self, pool: Pool[Connection]) -> Loss | None:
        if not await has_counts(pool):
            return None
        [loss] = await fetch(pool, "SELECT * FROM rankwire.loss")
        return loss_of(*loss)

    async def _write_off(self, pool: Pool[Connection]) -> Loss | None:
        return loss_of(*await _call(pool, "accept_loss", extra_s=UPKEEP_S))

    async def _read(
        self, pool: Pool[Connection], read: reads.ReadQuery, *values: object, extra_s: float = 0
    ) -> list[Any]:
        if self._is_open and pool is self._reads:
            expected = self._own.expected
            return await fetch(pool, read.call, *values, expected, extra_s=extra_s)
        return await fetch(pool, read.query, *values, extra_s=extra_s)

    async def _positions(self, pool: Pool[Connection]) -> list[Position]:
        rows = await fetch(pool, "SELECT id, epoch, trimmed, seq FROM rankwire.positions")
        return [*map(tuple, rows)]

    async def _raise_epochs(self, node: int, partitions: list[int]) -> Iterable[Position]:
        _, positions = await _call(self._changes, "claim", node, partitions)
        return sorted(map(tuple, positions))

    async def _entries(
        self, pool: Pool[Connection], partition: int, after: int, last: int
    ) -> list[bytes]:
        rows = await self._read(pool, reads.ENTRIES, partition, after, last, extra_s=LARGE_PAGE_S)
        return [effects for (effects,) in rows]


async def _call(
    pool: Pool[Connection], procedure: str, *values: object, extra_s: float = 0
) -> Sequence[Any]:
    statement = f"CALL rankwire.{procedure}({reads.marks(len(values))})"
    rows = await fetch(pool, statement, *values, extra_s=extra_s)
    return rows[0] if rows else ()


def _columns(rows: Sequence[Sequence[object]], width: int) -> list[Sequence[object]]:
    return [*zip(*rows, strict=True)] or [()] * width


def _pairs(mapping: Mapping[int, int]) -> list[Sequence[object]]:
    return _columns(sorted(mapping.items()), 2)


def _mapping(keys: Sequence[int], values: Sequence[Any]) -> dict[int, Any]:
    return dict(zip(keys, values, strict=True))
