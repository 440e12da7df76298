"""A SQLite store to the pages of a dump, and back."""

import sqlite3
from collections.abc import Generator, Iterable, Iterator
from typing import TypeVar

from . import _sqlite_keys
from ._contract import Page
from ._sqlite_damage import Flaw
from ._sqlite_file import data_format
from ._sqlite_rows import entry_crc, epoch_crc, read_journal, read_keys, read_partitions

R = TypeVar("R", tuple[int, int, bytes], tuple[bytes, bytes, bytes])

_PAGE_ROWS = 8192
_PAGE_BYTES = 1024 * 1024


def pages(db: sqlite3.Connection) -> Generator[Page, None, None]:
    """Checks the whole file as it goes: a broken tree can hide rows that are sound."""
    [(verdict,)] = db.execute("PRAGMA main.quick_check(1)").fetchall()
    if verdict != "ok":
        raise Flaw(verdict.splitlines()[-1])
    partitions = read_partitions(db)
    yield Page(partitions, format=data_format(db))
    for journal in _bounded(read_journal(db, partitions)):
        yield Page(journal=journal)
    for keys in _bounded(read_keys(db)):
        yield Page(keys=keys)


def insert(db: sqlite3.Connection, page: Page) -> None:
    with db:
        db.execute("BEGIN")
        db.executemany(
            "INSERT INTO partitions VALUES (?1, ?2, ?3, ?4, ?3) ON CONFLICT (id) DO UPDATE SET"
            " trimmed = excluded.trimmed, seq = excluded.seq, epoch = max(epoch, excluded.epoch),"
            " crc = epoch_crc(id, max(epoch, excluded.epoch))",
            [(*row, epoch_crc(*row[:2])) for row in page.partitions],
        )
        db.executemany(
            "INSERT INTO journal VALUES (?, ?, ?, ?)",
            [(*entry, entry_crc(*entry)) for entry in page.journal],
        )
        _sqlite_keys.put(db, page.keys)
        db.execute("UPDATE meta SET data_format = ?1 WHERE data_format > ?1", [page.format])


def _bounded(rows: Iterable[R]) -> Iterator[list[R]]:
    page: list[R] = []
    size_bytes = 0
    for row in rows:
        page.append(row)
        size_bytes += len(row[2])
        if len(page) == _PAGE_ROWS or size_bytes >= _PAGE_BYTES:
            yield page
            page, size_bytes = [], 0
    if page:
        yield page
