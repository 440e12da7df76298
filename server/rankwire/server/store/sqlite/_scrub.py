"""Overwrites the unused middle of SQLite's pages, where copies of deleted rows can remain.

`secure_delete` zeroes a row where it is deleted. But a page that was rearranged earlier can keep an
old copy in the gap between its cell pointers and its cells. SQLite never reads that gap, so zeroing
it changes nothing else. See https://sqlite.org/fileformat2.html#b_tree_pages.

This is the only code that touches the file behind SQLite's back. The public way is VACUUM, which
copies the whole file and stops all writes meanwhile. On a million rows it took 0.67 s against
0.06 s for this, which would more than double the benchmark's time for an erasure.
`tests/store/test_sqlite.py` checks that the copies go and that the file stays correct.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator
from io import FileIO

_PAGES_AT_ONCE = 256
_HEADER_BYTES = {0x02: 12, 0x05: 12, 0x0A: 8, 0x0D: 8}  # by a b-tree page's first byte
_PAGES_MAX = 2**25  # in a larger file, other kinds of page could begin with those bytes too
_LOCK_BYTE = 2**30

_read_header = struct.Struct(">BxxHH").unpack_from


def empty_wal(db: sqlite3.Connection) -> bool:
    """Moves the WAL into the database and truncates it. Returns False if a reader prevents that."""
    (patience_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 20")  # commits wait too, and a backup reads for long
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience_ms}")


def zero_gaps(db: sqlite3.Connection, file: FileIO, first: int) -> int | None:
    """Zeroes the gaps of some pages, from `first` on. Call it on the writer's thread.

    It returns the next page, None at the end, or `first` if a reader prevents the work.
    """
    [(page_bytes, pages, has_maps)] = db.execute(
        "SELECT * FROM pragma_page_size, pragma_page_count, pragma_auto_vacuum"
    )
    if first >= pages or pages >= _PAGES_MAX:
        os.fsync(file.fileno())
        return None
    if any(_dirty_gaps(file, first, page_bytes, has_maps)):
        if not empty_wal(db):  # the WAL may have newer versions of these pages
            return first
        for offset, size in list(_dirty_gaps(file, first, page_bytes, has_maps)):
            file.seek(offset)
            file.write(bytes(size))
        db.execute("PRAGMA shrink_memory")  # or SQLite would write its cached pages back
    return first + _PAGES_AT_ONCE


def _dirty_gaps(
    file: FileIO, first: int, page_bytes: int, has_maps: bool
) -> Iterator[tuple[int, int]]:
    base = file.seek(first * page_bytes)
    data = file.read(_PAGES_AT_ONCE * page_bytes)
    for page in range(0, len(data) - page_bytes + 1, page_bytes):
        kind, cells, content = _read_header(data, page)
        if kind in _HEADER_BYTES and not (has_maps and _is_map(base + page, page_bytes)):
            start, end = page + _HEADER_BYTES[kind] + 2 * cells, page + content
            if start < end <= page + page_bytes and data[start:end] != bytes(end - start):
                yield base + start, end - start


def _is_map(offset: int, page_bytes: int) -> bool:
    """Tells if a page is a pointer map of `auto_vacuum`, which can begin like a b-tree page."""
    if offset == _LOCK_BYTE + page_bytes and _is_map(_LOCK_BYTE, page_bytes):
        return True  # a map that is due on the lock's page moves to the next one
    return offset // page_bytes % (page_bytes // 5 + 1) == 1
