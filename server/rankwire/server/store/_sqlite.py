"""The default store: one SQLite file, with one thread that writes and one that reads.

Whenever a call into SQLite returns, its thread must win the GIL back from a busy event loop. So
each operation is as few statements as it can be.
"""

import asyncio
import os
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from io import FileIO
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

from . import _sqlite_counts, _sqlite_dump, _sqlite_file, _sqlite_gaps, _sqlite_keys
from ._contract import (
    Claim,
    Entry,
    Epochs,
    Fence,
    Incomplete,
    Loss,
    NotWritten,
    Page,
    Row,
    Store,
    StoreError,
)
from ._sqlite_damage import Flaw, damaged, is_damage
from ._sqlite_rows import entry_crc, epoch_crc, marks, read_journal, read_partitions

T = TypeVar("T")

_TRIM_BYTES_MAX = 128 * 1024

# These stop a transaction before its commit record is whole. After any other, such as a failed
# fsync, the record may yet be found.
_NOT_WRITTEN = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_BUSY", "SQLITE_READONLY"}


class SqliteStore(Store):
    """Keeps everything in the file at `path`, which one server at a time may use."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self._fence = Fence()  # touched by the writer's thread only
        self._cleanup = AsyncExitStack()

    def __str__(self) -> str:
        return str(self.path)

    async def open(self, migrate: bool = False) -> None:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(_sqlite_file.lock(self.path).release)
            # Closing any handle on the file drops SQLite's locks, so this one goes last.
            raw, connect = cleanup.enter_context(ExitStack()), cleanup.enter_async_context
            open_writer = partial(_sqlite_file.open_writer, migrate=migrate)
            self._writer = await connect(_Worker(self.path, open_writer))
            self._reader = await connect(_Worker(self.path, _sqlite_file.open_reader))
            self._file = raw.enter_context(FileIO(self.path, "r+"))
            self._cleanup = cleanup.pop_all()

    async def open_read_only(self) -> dict[int, Claim]:
        snapshot = _Worker(self.path, _sqlite_file.open_snapshot)
        self._reader = await self._cleanup.enter_async_context(snapshot)
        if missing := await self._reader.run(_sqlite_counts.missing_anywhere):
            raise Incomplete(self, missing)
        return await self._reader.run(_read_claims)

    async def data_format(self) -> int:
        return await self._reader.run(_sqlite_file.data_format)

    async def commit_format(self, data_format: int, entries: Sequence[Entry]) -> None:
        def commit(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN")
                db.execute("UPDATE meta SET data_format = ?", [data_format])
                if entries:
                    self._append(db, entries)
            self._fence.advance(entries)

        await self._writer.run(commit)

    async def close(self) -> None:
        await self._cleanup.aclose()

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        def claim(db: sqlite3.Connection) -> dict[int, Claim]:
            found = dict.fromkeys(wanted, Claim(0, 0, [])) | _read_claims(db)
            raised = {partition: found[partition].epoch + 1 for partition in wanted}
            db.execute(
                f"INSERT INTO partitions (id, epoch, crc) VALUES {marks(3, len(raised))}"
                " ON CONFLICT (id) DO UPDATE SET epoch = excluded.epoch, crc = excluded.crc",
                [value for pair in raised.items() for value in (*pair, epoch_crc(*pair))],
            )
            self._fence.epochs = {p: each.epoch for p, each in found.items()} | raised
            self._fence.seqs = {p: each.seq for p, each in found.items()}
            return {p: found[p]._replace(epoch=raised[p]) for p in wanted}

        wanted = list(partitions)
        return await self._writer.run(claim)

    async def commit(self, entries: Sequence[Entry]) -> None:
        def commit(db: sqlite3.Connection) -> None:
            self._append(db, entries)
            self._fence.advance(entries)

        await self._writer.run(commit)

    def _append(self, db: sqlite3.Connection, entries: Sequence[Entry]) -> None:
        self._fence.check_entries(entries)
        db.execute(
            f"INSERT INTO journal VALUES {marks(4, len(entries))}",
            [
                value
                for partition, _, seq, effects in entries
                for value in (partition, seq, effects, entry_crc(partition, seq, effects))
            ],
        )

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        def fold(db: sqlite3.Connection) -> None:
            self._fence.check(epochs)
            _sqlite_keys.put(db, [(s, key, value) for s, key, value in rows if value is not None])
            _sqlite_keys.delete(db, [(s, key) for s, key, value in rows if value is None])

        await self._writer.run(fold)

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        def clear(db: sqlite3.Connection) -> bool:
            self._fence.check(epochs)
            deleted = db.execute(
                "DELETE FROM keys WHERE space = :space AND key IN"
                " (SELECT key FROM keys WHERE space = :space LIMIT :limit)",
                {"space": space, "limit": limit},
            )
            if is_done := deleted.rowcount < limit:  # so none is missing any more
                db.execute("DELETE FROM spaces WHERE space = ?", [space])
            return is_done

        return await self._writer.run(clear)

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        def trim(db: sqlite3.Connection) -> bool:
            self._fence.check(epochs)
            folded = (
                f"WITH folded (part, seq) AS (VALUES {marks(2, len(through))})"
                " SELECT journal.rowid AS id, length(effects) AS size FROM journal"
                " CROSS JOIN folded ON folded.part = journal.part AND folded.seq >= journal.seq"
                " ORDER BY journal.rowid LIMIT 256"
            )
            values = list(chain.from_iterable(through.items()))
            deleted = db.execute(
                "DELETE FROM journal WHERE rowid IN (SELECT id FROM ("
                f" SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM ({folded})"
                f") WHERE before < {_TRIM_BYTES_MAX})",
                values,
            )
            return deleted.rowcount == 0

        return not through or await self._writer.run(trim)

    async def scrub(self) -> bool:
        if not await self._writer.run(_sqlite_gaps.empty_wal):
            return False
        page: int | None = 0
        while page is not None:
            done, zero = page, partial(_sqlite_gaps.zero_gaps, file=self._file, first=page)
            try:
                if (page := await self._writer.run(zero)) == done:
                    return False
            except OSError as error:
                raise StoreError(f"{self.path}: {error.strerror}") from error
        return True

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        return await self._reader.run(lambda db: _sqlite_keys.get(db, keys))

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        return await self._reader.run(lambda db: _sqlite_keys.scan(db, space, start, end, limit))

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:
        count = partial(_sqlite_counts.missing_among, spaces=spaces, limit=limit)
        if missing := await self._reader.run(count):
            raise Incomplete(self, missing)

    async def accept_loss(self) -> Loss | None:
        missing = await self._writer.run(_sqlite_counts.recount)
        return None if missing is None else Loss(missing=missing)

    async def dump(self) -> AsyncGenerator[Page, None]:
        async with _Worker(self.path, _sqlite_file.open_snapshot) as snapshot:
            pages = await snapshot.run(_sqlite_dump.pages)
            try:
                while page := await snapshot.run(lambda _: next(pages, None)):
                    yield page
                if missing := await snapshot.run(_sqlite_counts.missing_anywhere):
                    raise Incomplete(self, missing)
            finally:
                await snapshot.run(lambda _: pages.close())

    async def load(self, pages: AsyncIterable[Page]) -> None:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(_sqlite_file.lock(self.path).release)
            loader = await cleanup.enter_async_context(_Worker(self.path, _sqlite_file.open_loader))
            async for page in pages:
                await loader.run(partial(_sqlite_dump.insert, page=page))
            await loader.run(_sqlite_file.finish_loading)


def _read_claims(db: sqlite3.Connection) -> dict[int, Claim]:
    partitions = read_partitions(db)
    journals: dict[int, list[bytes]] = {partition: [] for partition, _, _ in partitions}
    for partition, _, effects in read_journal(db, partitions):
        journals[partition].append(effects)
    return {
        partition: Claim(epoch, trimmed + len(journals[partition]), journals[partition])
        for partition, epoch, trimmed in partitions
    }


class _Worker:
    """A connection and the one thread that uses it."""

    def __init__(self, path: Path, connect: Callable[[Path], sqlite3.Connection]) -> None:
        self._path = path
        self._connect = connect
        self._thread = ThreadPoolExecutor(1, "rankwire-sqlite")
        self._db: Any = None

    async def __aenter__(self) -> Self:
        try:
            self._db = await self.run(lambda _: self._connect(self._path))
        except BaseException:
            self._thread.shutdown()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._thread:
            await self.run(sqlite3.Connection.close)

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._db)
        except (Flaw, sqlite3.Error, UnicodeDecodeError) as error:
            if is_damage(error):
                raise damaged(self._path, error) from error
            certain = getattr(error, "sqlite_errorname", None) in _NOT_WRITTEN
            raise (NotWritten if certain else StoreError)(f"{self._path}: {error}") from error
