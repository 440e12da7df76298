"""Zeroing the unused middle of SQLite's pages, where deleted rows can linger.

`secure_delete` zeroes a row where it is deleted. But a page that was rearranged earlier can keep an
old copy in the gap between its cell pointers and its cells, and only VACUUM, which would stop all
writes for as long as it takes to copy the file, removes that. SQLite never reads the gap, so
overwriting it changes nothing else. See https://sqlite.org/fileformat2.html#b_tree_pages.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator
from io import FileIO

_PAGES_AT_ONCE = 256
_HEADER_BYTES = {0x02: 12, 0x05: 12, 0x0A: 8, 0x0D: 8}  # by a b-tree page's first byte
_PAGES_MAX = 2**25  # other pages start with a page number, which from here on could look like that
_LOCK_BYTE = 2**30

_read_header = struct.Struct(">BxxHH").unpack_from


def empty_wal(db: sqlite3.Connection) -> bool:
    """False if a reader is in the way."""
    (patience_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 20")  # commits wait too, and a backup reads for long
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience_ms}")


def zero_gaps(db: sqlite3.Connection, file: FileIO, first: int) -> int | None:
    """Do some pages, on the thread of the only writer. Returns the next one, or None at the end.

    It returns `first` itself if a reader is in the way.
    """
    [(page_bytes, pages, has_maps)] = db.execute(
        "SELECT * FROM pragma_page_size, pragma_page_count, pragma_auto_vacuum"
    )
    if first >= pages or pages >= _PAGES_MAX:
        os.fsync(file.fileno())
        return None
    if any(_dirty_gaps(file, first, page_bytes, has_maps)):
        if not empty_wal(db):  # it may have newer versions of them
            return first
        for offset, size in list(_dirty_gaps(file, first, page_bytes, has_maps)):
            file.seek(offset)
            file.write(bytes(size))
        db.execute("PRAGMA shrink_memory")  # or cached pages would bring it all back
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
    """With `auto_vacuum`, pointer maps come at even steps, and can begin like a b-tree page."""
    if offset == _LOCK_BYTE + page_bytes and _is_map(_LOCK_BYTE, page_bytes):
        return True  # it has moved on from the lock's page
    return offset // page_bytes % (page_bytes // 5 + 1) == 1
