"""The statements on the `keys` table.

A query returns one row, however many keys it found, so that its thread needs the GIL once.

Checking the rows that were found is not enough: a damaged key sorts in the wrong place, and can
turn a search aside or end a scan early. But a search that was misled stops right beside the key
that misled it. So whenever a read says that nothing is there, the rows on either side are checked.
"""

import sqlite3
from binascii import unhexlify
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import TypeVar
from zlib import crc32

import msgspec

from ._sqlite_rows import bad_checksum, key_crc, marks

R = TypeVar("R")

_STATEMENT_ROWS_MAX = 2048


def _neighbours(space: str, first: str, last: str) -> str:
    """SQL for two words: the rows before the key `first` and after the key `last`, if any."""
    # The comparison would skip a key that has turned into NULL, so `key_crc` first fails on it.
    row = (
        "SELECT hex(space) || ':' || hex(key) || ':' || hex(value) || ':' || hex(crc) FROM keys"
        " WHERE (typeof(space) || typeof(key) = 'blobblob' OR key_crc(space, key, value))"
        " AND (space, key)"
    )
    before = f"{row} < ({space}, {first}) ORDER BY space DESC, key DESC LIMIT 1"
    after = f"{row} > ({space}, {last}) ORDER BY space, key LIMIT 1"
    return f"ifnull(({before}), '') || ' ' || ifnull(({after}), '')"


def _packed(column: str) -> str:
    """SQL for a column's values as the items of a msgpack array, which one C call takes apart."""
    size = f"length({column})"
    digits = (f"substr(:heads, 2 * ({size} >> {bits} & 255) + 2, 1)" for bits in (24, 16, 8, 0))
    short, long = f"substr(:heads, 2 * {size} + 1, 2)", " || ".join(["x'c6'", *digits])
    head = f"CASE WHEN {size} < 256 THEN {short} ELSE {long} END"
    return f"CAST(group_concat({column}, {head}) AS BLOB)"


_AROUND_KEY = _neighbours("column1", "column2", "column2")
_AROUND_RANGE = _neighbours(":space", ":start", "max(last, :start)")
_PACKED_COLUMNS = f"{_packed('key')} AS keys, {_packed('value')} AS vals"
_HEX_COLUMNS = "group_concat(hex(key), ' ') AS keys, group_concat(hex(value), ' ') AS vals"
_HEADS = b"".join(bytes((0xC4, size)) for size in range(256))  # of short `bytes` in msgpack

_unpack = msgspec.msgpack.Decoder(list[bytes]).decode


def put(db: sqlite3.Connection, rows: Sequence[tuple[bytes, bytes, bytes]]) -> None:
    for chunk in _chunks(rows):
        db.execute(
            f"INSERT INTO keys VALUES {marks(4, len(chunk))}"
            " ON CONFLICT (space, key) DO UPDATE SET value = excluded.value, crc = excluded.crc",
            [
                column
                for space, key, value in chunk
                for column in (
                    bytearray(space),
                    bytearray(key),
                    bytearray(value),
                    key_crc(space, key, value),
                )
            ],
        )


def delete(db: sqlite3.Connection, keys: Sequence[tuple[bytes, bytes]]) -> None:
    for chunk in _chunks(keys):
        db.execute(
            "DELETE FROM keys WHERE (space, key) IN"
            f" (SELECT * FROM (VALUES {marks(2, len(chunk))}))",
            _flat(chunk),
        )


def get(db: sqlite3.Connection, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
    found: list[bytes | None] = []
    for chunk in _chunks(keys):
        [(text, crcs, neighbours)] = db.execute(
            "SELECT group_concat(CASE WHEN value IS NULL THEN '-' ELSE hex(value) END, ' '),"
            f" total(crc), group_concat(CASE WHEN value IS NULL THEN {_AROUND_KEY} END, ' ')"
            f" FROM (VALUES {marks(2, len(chunk))})"
            " LEFT JOIN keys ON space = column1 AND key = column2",
            _flat(chunk),
        ).fetchall()
        values = [None if word == "-" else unhexlify(word) for word in _words(text)]
        rows = zip(chunk, values, strict=True)
        _check(crcs, (key_crc(*at, value) for at, value in rows if value is not None), neighbours)
        found += values
    return found[: len(keys)]


def scan(
    db: sqlite3.Connection, space: bytes, start: bytes, end: bytes | None, limit: int
) -> dict[bytes, bytes]:
    # Before 3.37, as in RHEL 9, the result of group_concat ends at its first zero byte.
    in_hex = sqlite3.sqlite_version_info < (3, 37)
    columns, unpack = (_HEX_COLUMNS, _from_hex) if in_hex else (_PACKED_COLUMNS, _from_packed)
    # A separator comes between rows, so the first row is an empty one that needs none.
    [(count, keys, values, crcs, neighbours)] = db.execute(
        f"SELECT count, keys, vals, crcs, {_AROUND_RANGE} FROM ("
        f" SELECT count(*) - 1 AS count, {columns},"
        " max(key) AS last, total(crc) AS crcs FROM ("
        " SELECT x'' AS key, x'' AS value, 0 AS crc UNION ALL SELECT * FROM ("
        " SELECT key, value, crc FROM keys WHERE space = :space AND key >= :start"
        f" {'' if end is None else 'AND key < :end'} ORDER BY key LIMIT :limit)))",
        {"space": space, "start": start, "end": end, "limit": limit, "heads": _HEADS},
    ).fetchall()
    try:
        rows = dict(zip(unpack(keys, count), unpack(values, count), strict=True))
    except msgspec.DecodeError:
        raise bad_checksum("a row") from None
    # `key_crc` with no Python frame for each row: a restart comes through here.
    _check(crcs, map(crc32, rows.values(), map(crc32, rows, repeat(crc32(space)))), neighbours)
    return rows


def _from_packed(items: bytes | None, count: int) -> list[bytes]:
    return _unpack(b"\xdd" + count.to_bytes(4) + (items or b""))


def _from_hex(text: str | None, count: int) -> list[bytes]:
    return list(map(unhexlify, _words(text)[1 : count + 1]))


def _check(stored_total: float, crcs: Iterable[int], neighbours: str | None) -> None:
    if stored_total != sum(crcs):
        raise bad_checksum("a row")
    for row in set(_words(neighbours)) - {""}:
        space, key, value, crc = map(unhexlify, row.split(":"))
        if crc != b"%d" % key_crc(space, key, value):
            raise bad_checksum("a row")


def _chunks(rows: Sequence[R]) -> Iterator[list[R]]:
    """The rows for each statement. The last repeats up to a power of two, which changes no result
    and means that a dozen prepared statements serve every size."""
    for start in range(0, len(rows), _STATEMENT_ROWS_MAX):
        chunk = list(rows[start : start + _STATEMENT_ROWS_MAX])
        count = 1 << (len(chunk) - 1).bit_length()
        yield chunk + [chunk[-1]] * (count - len(chunk))


def _flat(keys: list[tuple[bytes, bytes]]) -> list[bytearray]:
    """sqlite3 binds a bytearray directly, but first looks for an adapter for each `bytes`."""
    return list(map(bytearray, chain.from_iterable(keys)))


def _words(text: str | None) -> list[str]:
    return [] if text is None else text.split(" ")
