"""Finds damage that SQLite itself would not notice.

SQLite has no checksums outside its WAL, and would return a flipped bit as data. So each row carries
a CRC-32, and every read checks it.

Triggers count the keys and the entries. They are temporary triggers, so only our writer runs them.
A row that is lost with a page, or deleted by another program, stays counted, and so is missed.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from zlib import crc32

from .._contract import describe_gaps, keys_gone
from ._layout import COUNT_KEYS, has_counts

TRIGGERS = """
    CREATE TEMP TRIGGER entry_added AFTER INSERT ON main.journal BEGIN
        UPDATE partitions SET seq = new.seq WHERE id = new.part;
    END;
    CREATE TEMP TRIGGER entry_trimmed AFTER DELETE ON main.journal BEGIN
        UPDATE partitions SET trimmed = max(trimmed, old.seq) WHERE id = old.part;
    END;
    CREATE TEMP TRIGGER key_added AFTER INSERT ON main.keys BEGIN
        INSERT INTO spaces VALUES (new.space, 1) ON CONFLICT (space) DO UPDATE SET size = size + 1;
    END;
    CREATE TEMP TRIGGER key_deleted AFTER DELETE ON main.keys BEGIN
        UPDATE spaces SET size = size - 1 WHERE space = old.space;
        DELETE FROM spaces WHERE space = old.space AND size = 0;
    END;
"""

_GARBLED = "the count of its keys is garbled"
_SPACES_A_STATEMENT = 256

# A limit of -1 means no limit.
_MISCOUNTED_AMONG = """
    SELECT * FROM (
        SELECT column1,
            (SELECT count(*) FROM (SELECT 1 FROM keys WHERE space = column1 LIMIT ?1)) AS found,
            ifnull((SELECT size FROM spaces WHERE space = column1), 0) AS stored
        FROM (VALUES {}) LIMIT -1
    ) WHERE found != stored AND NOT (found = ?1 AND stored > ?1) LIMIT 1
"""

_MISCOUNTED = """
    SELECT space, sum(found), sum(stored) FROM (
        SELECT space, count(*) AS found, 0 AS stored FROM keys GROUP BY space
        UNION ALL SELECT space, 0, size FROM spaces
    ) GROUP BY space HAVING sum(found) != sum(stored)
"""

# Our statements are correct, so a plain error or a broken constraint means that the tables are not.
_DAMAGE_CODES = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
}


class Corruption(Exception):
    """One of our own checks has found damage."""


def is_damage(error: Exception) -> bool:
    if isinstance(
        error, Corruption | UnicodeDecodeError
    ):  # SQLite's message quoted a garbled schema
        return True
    if (code := getattr(error, "sqlite_errorcode", None)) is None:
        return isinstance(error, sqlite3.OperationalError)  # a blob has turned into invalid text
    return code & 0xFF in _DAMAGE_CODES


def epoch_crc(partition: int, epoch: int) -> int:
    return crc32(b"%d %d" % (partition, epoch))


def entry_crc(partition: int, seq: int, effects: bytes) -> int:
    return crc32(effects, crc32(b"%d %d" % (partition, seq)))


def key_crc(space: bytes, key: bytes, value: bytes) -> int:
    return crc32(value, crc32(key, crc32(space)))


def bad_checksum(what: str) -> Corruption:
    return Corruption(f"{what} does not match its checksum")


def read_partitions(db: sqlite3.Connection) -> list[tuple[int, int, int]]:
    rows = db.execute("SELECT id, epoch, trimmed, crc FROM partitions").fetchall()
    for partition, epoch, trimmed, crc in rows:
        if not (type(epoch) is type(trimmed) is int and crc == epoch_crc(partition, epoch)):
            raise bad_checksum(f"the epoch of partition {partition}")
    return [row[:3] for row in rows]


def read_journal(
    db: sqlite3.Connection, partitions: list[tuple[int, int, int]]
) -> Iterator[tuple[int, int, bytes]]:
    seqs = {partition: trimmed for partition, _, trimmed in partitions}
    query = "SELECT part, seq, effects, crc FROM journal ORDER BY rowid"
    for partition, seq, effects, crc in db.execute(query):
        typed = type(partition) is type(seq) is int and type(effects) is bytes
        if not typed or crc != entry_crc(partition, seq, effects):
            raise bad_checksum("a journal entry")
        if seqs.get(partition) != seq - 1:
            raise Corruption(f"the journal of partition {partition} has a gap before entry {seq}")
        seqs[partition] = seq
        yield partition, seq, effects
    if has_counts(db):
        for partition, seq in db.execute("SELECT id, seq FROM partitions"):
            if seqs[partition] != seq:
                raise Corruption(
                    f"the journal of partition {partition} does not end with entry {seq}"
                )


def read_keys(db: sqlite3.Connection) -> Iterator[tuple[bytes, bytes, bytes]]:
    for space, key, value, crc in db.execute("SELECT space, key, value, crc FROM keys"):
        typed = type(space) is type(key) is type(value) is bytes
        if not typed or crc != key_crc(space, key, value):
            raise bad_checksum("a row")
        yield space, key, value


def missing_among(db: sqlite3.Connection, spaces: Sequence[bytes], limit: int | None) -> str | None:
    if not has_counts(db):
        return None
    for start in range(0, len(spaces), _SPACES_A_STATEMENT):
        some = spaces[start : start + _SPACES_A_STATEMENT]
        query = _MISCOUNTED_AMONG.format(", ".join(f"(?{2 + n})" for n in range(len(some))))
        if missing := _describe(db.execute(query, [limit or -1, *some]).fetchall()):
            return missing
    return None


def missing_anywhere(db: sqlite3.Connection) -> str | None:
    return _describe(db.execute(_MISCOUNTED).fetchall()) if has_counts(db) else None


def recount(db: sqlite3.Connection) -> str | None:
    """Corrects the counts to fit the keys, and describes what was missing."""
    if missing := missing_anywhere(db):
        with db:
            db.execute("BEGIN")
            db.execute("DELETE FROM spaces")
            db.execute(COUNT_KEYS)
    return missing


def _describe(miscounted: list[tuple[bytes, int, int]]) -> str | None:
    is_sound = all([*map(type, row)] == [bytes, int, int] for row in miscounted)
    return describe_gaps([keys_gone(*row) for row in miscounted]) if is_sound else _GARBLED
