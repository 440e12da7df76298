"""Reads and writes the `keys` table.

A query returns one row, however many keys it found, so that its thread needs the GIL only once.

It is not enough to check the rows that were found. A damaged key sorts in the wrong place, and can
mislead a search or end a scan early. But such a search stops right beside the damaged key. So
whenever a read finds nothing, it checks the rows on both sides.
"""

import secrets
import sqlite3
from binascii import unhexlify
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, repeat
from typing import TypeVar
from zlib import crc32

from ._checks import bad_checksum

R = TypeVar("R")

_STATEMENT_ROWS_MAX = 2048

# This separates the values that a query joins. It is random and secret, so no value contains it.
# Its first byte occurs only once in it, so the end of a value cannot look like its start.
_SEPARATOR = b"\xff" + bytes(1 + secrets.randbelow(254) for _ in range(11))
_BETWEEN = f"x'{_SEPARATOR.hex()}'"


@cache
def marks(columns: int, rows: int) -> str:
    return ", ".join([f"({', '.join('?' * columns)})"] * rows)


def put(db: sqlite3.Connection, rows: Sequence[tuple[bytes, bytes, bytes]]) -> None:
    for chunk in _chunks(rows):
        spaces, keys, values = zip(*chunk, strict=True)
        blobs = {space: bytearray(space) for space in set(spaces)}  # see `_flat`
        seeds = {space: crc32(space) for space in blobs}
        bound: list[object] = [None] * (4 * len(chunk))
        bound[0::4] = map(blobs.__getitem__, spaces)
        bound[1::4] = map(bytearray, keys)
        bound[2::4] = map(bytearray, values)
        bound[3::4] = _crcs(map(seeds.__getitem__, spaces), keys, values)
        db.execute(
            f"INSERT INTO keys VALUES {marks(4, len(chunk))}"
            " ON CONFLICT (space, key) DO UPDATE SET value = excluded.value, crc = excluded.crc",
            bound,
        )


def delete(db: sqlite3.Connection, keys: Sequence[tuple[bytes, bytes]]) -> None:
    for chunk in _chunks(keys):
        db.execute(
            "DELETE FROM keys WHERE (space, key) IN"
            f" (SELECT * FROM (VALUES {marks(2, len(chunk))}))",
            _flat(chunk),
        )


def get(db: sqlite3.Connection, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
    found: dict[tuple[bytes, bytes], bytes] = {}
    around = _neighbours("column1", "column2", "column2")
    for chunk in _chunks(sorted(set(keys))):  # so that each page is read once
        count = bisect_left(chunk, chunk[-1]) + 1  # without the repeats
        [(present, joined, total, neighbours)] = db.execute(
            f"SELECT group_concat(value IS NOT NULL, ''), {_joined('value')}, total(crc),"
            f" CAST(group_concat(CASE WHEN value IS NULL THEN {around} END, '') AS BLOB)"
            f" FROM (SELECT * FROM (VALUES {marks(2, len(chunk))}) LIMIT ?)"
            " LEFT JOIN keys ON space = column1 AND key = column2",
            [*_flat(chunk), count],
        ).fetchall()
        hits = list(compress(chunk, map("1".__eq__, present)))
        values = _split(joined, len(hits))
        _check(total, map(crc32, values, map(crc32, map(b"".join, hits))), neighbours)
        found.update(zip(hits, values, strict=True))
    return list(map(found.get, keys))


def scan(
    db: sqlite3.Connection, space: bytes, start: bytes, end: bytes | None, limit: int
) -> dict[bytes, bytes]:
    around = _neighbours(":space", ":start", "ifnull(last, :start)")
    [(count, keys, values, total, neighbours)] = db.execute(
        f"SELECT count, keys, vals, crcs, CAST({around} AS BLOB) FROM ("
        f" SELECT count(*) AS count, {_joined('key')} AS keys, {_joined('value')} AS vals,"
        " max(key) AS last, total(crc) AS crcs FROM ("
        " SELECT key, value, crc FROM keys WHERE space = :space AND key >= :start"
        f" {'' if end is None else 'AND key < :end'} ORDER BY key LIMIT :limit))",
        {"space": space, "start": start, "end": end, "limit": limit},
    ).fetchall()
    rows = dict(zip(_split(keys, count), _split(values, count), strict=True))
    _check(total, _crcs(repeat(crc32(space)), rows, rows.values()), neighbours)
    return rows


def _neighbours(space: str, first: str, last: str) -> str:
    """Returns SQL that selects the row before `first` and the row after `last`, if they exist.

    Each gives its checksum and then its contents, and a separator follows both.
    """
    # The comparison would skip a key that has turned into NULL, so `key_crc` first fails on it.
    row = (
        f"SELECT quote(crc) || {_BETWEEN} || {_whole('space || key || value')} || {_BETWEEN}"
        " FROM keys WHERE (typeof(space) || typeof(key) || typeof(value) = 'blobblobblob'"
        " OR key_crc(space, key, value)) AND (space, key)"
    )
    before = f"{row} < ({space}, {first}) ORDER BY space DESC, key DESC LIMIT 1"
    after = f"{row} > ({space}, {last}) ORDER BY space, key LIMIT 1"
    return f"ifnull(({before}), '') || ifnull(({after}), '')"


def _joined(column: str) -> str:
    """Returns SQL that joins the values of a column, and leaves out NULLs."""
    return f"CAST(group_concat({_whole(column)}, {_BETWEEN}) AS BLOB)"


def _whole(value: str) -> str:
    return f"CASE WHEN {value} IS NOT NULL THEN hex({value}) END" if _needs_hex() else value


def _needs_hex() -> bool:
    """Before 3.37, as in RHEL 9, the result of group_concat ends at its first zero byte."""
    return sqlite3.sqlite_version_info < (3, 37)


def _split(joined: bytes | None, count: int) -> list[bytes]:
    values = (joined or b"").split(_SEPARATOR) if count else []
    if len(values) != count:
        raise bad_checksum("a row")
    return _from_whole(values)


def _from_whole(values: list[bytes]) -> list[bytes]:
    return list(map(unhexlify, values)) if _needs_hex() else values


def _crcs(seeds: Iterable[int], keys: Iterable[bytes], values: Iterable[bytes]) -> Iterator[int]:
    """Computes `key_crc` from each space's checksum, without a Python call for each row."""
    return map(crc32, values, map(crc32, keys, seeds))


def _check(stored_total: float, crcs: Iterable[int], neighbours: bytes | None) -> None:
    parts = (neighbours or b"").split(_SEPARATOR)
    theirs = map(b"%d".__mod__, map(crc32, _from_whole(parts[1::2])))
    if stored_total != sum(crcs) or parts[:-1:2] != list(theirs):
        raise bad_checksum("a row")


def _chunks(rows: Sequence[R]) -> Iterator[list[R]]:
    """Yields the rows for each statement, and repeats the last row up to a power of two.

    That changes no result, and lets a dozen prepared statements serve every size.
    """
    for start in range(0, len(rows), _STATEMENT_ROWS_MAX):
        chunk = list(rows[start : start + _STATEMENT_ROWS_MAX])
        count = 1 << (len(chunk) - 1).bit_length()
        yield chunk + [chunk[-1]] * (count - len(chunk))


def _flat(keys: list[tuple[bytes, bytes]]) -> list[bytearray]:
    """sqlite3 binds a bytearray directly, but first looks for an adapter for each `bytes`."""
    return list(map(bytearray, chain.from_iterable(keys)))
