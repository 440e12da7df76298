"""A store in PostgreSQL. The rules are in the procedures of `_postgres.sql`."""

import secrets
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

from . import _postgres_reads as reads
from ._contract import FORMAT, Entry, Epochs, Incomplete, Loss, Page, Row, keys_gone
from ._pool import Pool
from ._postgres_driver import Connection, PostgresDriver
from ._progress import Expected
from ._remote import (
    JOURNAL_GAP,
    LARGE_PAGE_S,
    PAGE_BYTES,
    Position,
    RemoteStore,
    loss_of,
    refusal,
    sending_s,
)
from ._shared import Roster, Weakness
from ._url import Url

_FILES = files(__package__)
_MIGRATIONS = [(_FILES / f"_postgres_format_{n + 1}.sql").read_text() for n in range(FORMAT)]
_ROUTINES = (_FILES / "_postgres.sql").read_text() + reads.DEFINITIONS

_LOCKS = 1381454162  # the class of our advisory locks
_SET_UP_LOCK, _DUMP_LOCK = -2, -3
_UPKEEP_S = 600  # for work that grows with the tables
_DUMP_ROWS_MAX = 2048

_HAS_META = "EXISTS (SELECT FROM pg_tables WHERE schemaname = 'rankwire' AND tablename = 'meta')"

# One message, so that it too commits without a further word from the client.
_MIGRATE = f"""
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
DO $migrate$ BEGIN
    PERFORM pg_advisory_xact_lock({_LOCKS}, {_SET_UP_LOCK});
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'rankwire') THEN
        CREATE SCHEMA rankwire;
    END IF;
    IF {_HAS_META} THEN
        IF (SELECT format FROM rankwire.meta FOR UPDATE) > {{version}} THEN RETURN; END IF;
        IF EXISTS (SELECT FROM rankwire.nodes WHERE ends_at > clock_timestamp()) THEN
            RAISE USING ERRCODE = 'RW000', MESSAGE = 'in use';
        END IF;
    END IF;
    EXECUTE $script$ {{script}} $script$;
    UPDATE rankwire.meta SET format = {FORMAT};
END $migrate$
"""

_HOLDS_DATA = """
SELECT FROM rankwire.meta WHERE loading IS NULL
    AND (EXISTS (SELECT FROM rankwire.keys) OR EXISTS (SELECT FROM rankwire.journal))
"""

_WEAK_IF_OFF = {
    "fsync": "a power cut can lose acknowledged writes, or corrupt the database",
    "full_page_writes": "a power cut can corrupt the database on most file systems",
}


class PostgresStore(RemoteStore[Connection]):
    def __init__(self, url: str) -> None:
        parsed = Url(url, "postgresql://user:password@host:5432/database")
        super().__init__(parsed, PostgresDriver(parsed))

    async def weaknesses(self) -> list[Weakness]:
        query = "SELECT name FROM unnest($1::text[]) name WHERE current_setting(name) = 'off'"
        with self._any_pool() as pool:
            return [
                Weakness(
                    f"PostgreSQL runs with {name} = off, so {_WEAK_IF_OFF[name]}",
                    [f"ALTER SYSTEM SET {name} = on;", "SELECT pg_reload_conf();"],
                )
                for (name,) in await _fetch(pool, query, [*_WEAK_IF_OFF])
            ]

    async def patrol(self, after: bytes) -> bytes:
        """Keys are left to `verify`: PostgreSQL evicts none, and counting them all takes long."""
        await self._recording_gaps(_fetch(self._reads, "SELECT FROM rankwire.check_journal()"))
        return b""

    async def release(self, node: int, partitions: Iterable[int]) -> None:
        await _call(self._changes, "release", node, sorted(partitions))

    async def leave(self, node: int) -> None:
        await _call(self._leases, "leave", node)

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        expected = self._progress.own.expected
        [done] = await _call(self._changes, "trim", expected, *_pairs(epochs), *_pairs(through))
        return bool(done)

    async def scrub(self) -> bool:
        """Removes dead rows. No statement can overwrite the space that they leave, or the WAL."""
        vacuum = "VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) rankwire.keys, rankwire.journal"
        undumped = f"SELECT WHERE pg_try_advisory_xact_lock({_LOCKS}, {_DUMP_LOCK})"
        with self._own_pool() as pool:
            if await _execute(pool, undumped) == "SELECT 0":
                return False
            await _execute(pool, vacuum, _UPKEEP_S)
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
            query, extra_s = reads.MISCOUNTED_AMONG, 0 if limit else _UPKEEP_S
            for miscounted in await self._read(self._reads, query, spaces, limit, extra_s=extra_s):
                raise Incomplete(self, keys_gone(*miscounted))

        if self._is_open or await self._format(self._reads) > 1:
            await self._recording_gaps(count())

    async def dump(self) -> AsyncGenerator[Page, None]:
        with self._own_pool() as pool:
            await self._begin_reading(pool)
            await _execute(pool, f"SELECT pg_advisory_xact_lock_shared({_LOCKS}, {_DUMP_LOCK})")
            await self._check_whole(pool)
            # The cursor is read last. If the connection has been replaced by then, that fails.
            await _fetch(pool, "DECLARE dump NO SCROLL CURSOR FOR SELECT * FROM rankwire.keys")
            positions = await self._positions(pool)
            yield Page([each[:3] for each in positions], format=await self._data_format(pool))
            async for page in self._journal_pages(pool, positions):
                yield page
            count = 16
            while rows := await _fetch(pool, f"FETCH {count} FROM dump"):
                yield Page(keys=[tuple(row) for row in rows])
                is_full = sum(len(row[2]) for row in rows) > PAGE_BYTES
                count = max(1, count // 2) if is_full else min(2 * count, _DUMP_ROWS_MAX)

    async def load(self, pages: AsyncIterable[Page]) -> None:
        async def send(page: Page, is_last: bool) -> None:
            columns = [
                column
                for part in (page.partitions, page.journal, page.keys)
                for column in _columns(part, 3)
            ]
            await _call(pool, "load", token, is_last, page.format, *columns, extra_s=LARGE_PAGE_S)

        self._check_closed()
        token = secrets.randbits(63)
        with self._own_pool() as pool:
            version = await self._readable_format(pool)
            if 0 < version < FORMAT and await _fetch(pool, _HOLDS_DATA):
                raise refusal(self, "holds data")  # before its format is touched
            await self._set_up(pool, version)
            await _call(pool, "begin_load", token, FORMAT)
            async for page in pages:
                await send(page, is_last=False)
            await send(Page(), is_last=True)

    async def _format(self, pool: Pool[Connection]) -> int:
        if not await _fetch(pool, f"SELECT WHERE {_HAS_META}"):
            return 0
        [(version,)] = await _fetch(pool, "SELECT max(format) FROM rankwire.meta")
        return int(version)

    async def _data_format(self, pool: Pool[Connection]) -> int:
        if (layout := await self._format(pool)) <= 1:
            return layout or FORMAT
        [(data_format,)] = await _fetch(pool, "SELECT max(data_format) FROM rankwire.meta")
        return int(data_format)

    async def _is_loading(self, pool: Pool[Connection]) -> bool:
        return bool(await _fetch(pool, "SELECT FROM rankwire.meta WHERE loading IS NOT NULL"))

    async def _set_up(self, pool: Pool[Connection], version: int) -> None:
        if version < FORMAT:
            script = "".join(_MIGRATIONS[version:]) + _ROUTINES
            if not version:
                script += f"UPDATE rankwire.meta SET data_format = {FORMAT};"
            await _execute(pool, _MIGRATE.format(version=version, script=script), _UPKEEP_S)

    async def _begin_reading(self, pool: Pool[Connection]) -> None:
        await _execute(pool, reads.BEGIN_READING)

    async def _join(self, node: int, about: bytes, ttl_ms: int) -> None:
        if not await self._format(self._leases):  # it has lost all, and must record that
            await self._set_up(self._leases, 0)
        await _call(self._leases, "enter", node, about, ttl_ms)

    async def _renew(
        self, expected: Expected, about: bytes, ttl_ms: int, seen: Mapping[int, int]
    ) -> tuple[Roster, dict[int, int]]:
        members, abouts, latest, commits, parts, owners, *loss = await _call(
            self._leases, "renew", expected, about, ttl_ms, *_pairs(seen)
        )
        roster = Roster(_mapping(members, abouts), _mapping(parts, owners), loss_of(*loss))
        return roster, _mapping(latest, commits)

    async def _commit(
        self, expected: Expected, entries: Sequence[Entry], data_format: int | None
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
        if await self._format(pool) == 1:
            return []
        [(is_whole,)] = await _fetch(pool, "SELECT rankwire.is_journal_whole()")
        miscounted = await _fetch(
            pool, "SELECT * FROM rankwire.find_miscounted()", extra_s=_UPKEEP_S
        )
        return ([] if is_whole else [JOURNAL_GAP]) + [keys_gone(*each) for each in miscounted]

    async def _recorded_loss(self, pool: Pool[Connection]) -> Loss | None:
        if await self._format(pool) == 1:
            return None
        [loss] = await _fetch(pool, "SELECT * FROM rankwire.loss")
        return loss_of(*loss)

    async def _write_off(self, pool: Pool[Connection]) -> Loss | None:
        return loss_of(*await _call(pool, "accept_loss", extra_s=_UPKEEP_S))

    async def _read(
        self, pool: Pool[Connection], read: reads.Read, *values: object, extra_s: float = 0
    ) -> list[Any]:
        if self._is_open and pool is self._reads:
            expected = self._progress.own.expected
            return await _fetch(pool, read.call, *values, expected, extra_s=extra_s)
        return await _fetch(pool, read.query, *values, extra_s=extra_s)

    async def _positions(self, pool: Pool[Connection]) -> list[Position]:
        rows = await _fetch(pool, "SELECT id, epoch, trimmed, seq FROM rankwire.positions")
        return [*map(tuple, rows)]

    async def _raise_epochs(self, node: int, partitions: list[int]) -> Iterable[Position]:
        _, positions = await _call(self._changes, "claim", node, partitions)
        return sorted(map(tuple, positions))

    async def _entries(
        self, pool: Pool[Connection], partition: int, after: int, last: int
    ) -> list[bytes]:
        rows = await self._read(pool, reads.ENTRIES, partition, after, last, extra_s=LARGE_PAGE_S)
        return [effects for (effects,) in rows]


async def _fetch(
    pool: Pool[Connection], query: str, *values: object, extra_s: float = 0
) -> list[Any]:
    return await pool.run(lambda db: db.fetch(query, *values), extra_s)


async def _execute(pool: Pool[Connection], statements: str, extra_s: float = 0) -> str:
    """In one message, which the server carries out to its end. Returns the last status."""
    return await pool.run(lambda db: db.execute(statements), extra_s)


async def _call(
    pool: Pool[Connection], procedure: str, *values: object, extra_s: float = 0
) -> Sequence[Any]:
    statement = f"CALL rankwire.{procedure}({reads.marks(len(values))})"
    rows = await _fetch(pool, statement, *values, extra_s=extra_s)
    return rows[0] if rows else ()


def _columns(rows: Sequence[Sequence[object]], width: int) -> list[Sequence[object]]:
    return [*zip(*rows, strict=True)] or [()] * width


def _pairs(mapping: Mapping[int, int]) -> list[Sequence[object]]:
    return _columns(sorted(mapping.items()), 2)


def _mapping(keys: Sequence[int], values: Sequence[Any]) -> dict[int, Any]:
    return dict(zip(keys, values, strict=True))
