"""Turns a `Write` into SQL. `layout.sql` describes the tables.

A transaction is sent as one message, so the server never holds a lock while it waits for a client.
Large values go ahead in earlier messages, into variables of the session.

An error ends the message early, and leaves the transaction open until the client disconnects. So
the transaction lowers `wait_timeout`, and the server disconnects a frozen client after a second.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256

from .._contract import Row
from .._database import CellChanges, Checks, Write

CHECK_FAILED = 1242  # "subquery returns more than 1 row", which `checking` provokes

# The server answers each statement by itself, so a transaction has as few as it can.
_END = b"SET wait_timeout = DEFAULT, autocommit = 1"  # which commits
ROLL_BACK = b"ROLLBACK;" + _END

SPACE_HEAD, KEY_HEAD = 255 - 32, 767 - 32

_PIECE_BYTES = 1024 * 1024
_INLINE_BYTES = 2 * 1024 * 1024  # of all values in one transaction; escaping may double them
_SHORT_VALUE_BYTES = 256
_LONG_RUN_ROWS = 16


def literal(value: bytes) -> bytes:
    return b"_binary'%b'" % value.replace(b"\\", b"\\\\").replace(b"'", b"''")


def space_tag(space: bytes) -> bytes:
    return literal(_tag(space, SPACE_HEAD))


def key_tag(key: bytes) -> bytes:
    return literal(_tag(key, KEY_HEAD))


def _tag(whole: bytes, head: int) -> bytes:
    return whole if len(whole) <= head else whole[:head] + sha256(whole).digest()


def among(keys: Mapping[bytes, Iterable[bytes]]) -> bytes:
    """Returns the condition for some keys, which are given by space."""
    return b" OR ".join(
        b"space_tag = %b AND key_tag IN (%b)" % (space_tag(space), b",".join(map(key_tag, some)))
        for space, some in keys.items()
    )


def checking(checks: Checks) -> bytes:
    """Returns a statement that fails unless the checks pass. It is empty if there are none."""
    cells = [
        (_cell(kind, name), least, most, least <= 0 <= most)
        for kind, ranges in checks.items()
        for name, (least, most) in ranges.items()
    ]
    if not cells:
        return b""
    # Each cell that exists adds how much better it does than an absent one would.
    cases = b" ".join(b"WHEN %b THEN (value + 0 BETWEEN %d AND %d) - %d" % each for each in cells)
    names, needed = b",".join(each[0] for each in cells), sum(not each[3] for each in cells)
    return (
        b"SELECT (SELECT 1 UNION ALL SELECT 2 FROM rankwire_cells WHERE name IN (%b)"
        b" HAVING COALESCE(SUM(CASE name %b END), 0) <> %d);" % (names, cases, needed)
    )


class Transaction:
    """`messages` are sent in order. The sum of the write's `add` is the last insert id."""

    def __init__(self, write: Write) -> None:
        self.messages: list[bytes] = []
        self._room_bytes = _INLINE_BYTES
        statements = [
            b"SET wait_timeout = 1, autocommit = 0;",
            _locking(write.shared_locks, b"LOCK IN SHARE MODE"),
            _locking(write.locks, b"FOR UPDATE"),
            checking(write.checks),
            *(
                b"DELETE FROM rankwire_journal WHERE part = %d AND seq <= %d;" % each
                for each in write.drops.items()
            ),
            *self._appending(write.entries),
            *self._changing_keys(write.rows),
            *_changing_cells(write.cells, write.add),
            _END,
            *(b", @v%d = NULL" % n for n in range(len(self.messages))),
        ]
        self.messages.append(b"".join(statements))

    def _value(self, value: bytes) -> bytes:
        if len(value) > _SHORT_VALUE_BYTES:
            self._room_bytes -= len(value)
            if self._room_bytes < 0:
                name = b"@v%d" % len(self.messages)
                self.messages.append(b"SET %b = %b" % (name, literal(value)))
                return name
        return literal(value)

    def _appending(self, entries: Sequence[tuple[int, int, bytes]]) -> Iterator[bytes]:
        if pieces := [
            b"(%d,%d,%d,%d,%b)"
            % (p, seq, n, len(effects), self._value(effects[at : at + _PIECE_BYTES]))
            for p, seq, effects in entries
            for n, at in enumerate(range(0, len(effects) or 1, _PIECE_BYTES))
        ]:
            yield b"INSERT INTO rankwire_journal VALUES %b;" % b",".join(pieces)

    def _changing_keys(self, rows: Sequence[Row]) -> Iterator[bytes]:
        """Also keeps the counts. Those of short runs come from one query for all of them."""
        puts = defaultdict[bytes, dict[bytes, bytes]](dict)
        deletes = defaultdict[bytes, list[bytes]](list)
        for space, key, value in rows:
            if value is None:
                deletes[space].append(key)
            else:
                puts[space][key] = value
        if not rows:
            return
        long = [space for space, some in puts.items() if len(some) >= _LONG_RUN_ROWS]
        short = {space: some for space, some in puts.items() if len(some) < _LONG_RUN_ROWS}
        gains = {space: b"%d" % len(short.get(space, ())) for space in {*puts, *deletes}}
        for n, space in enumerate(long):  # a row that is new counts once, and any other twice
            yield self._putting({space: puts[space]})
            yield b"SET @new%d = %d - ROW_COUNT();" % (n, 2 * len(puts[space]))
            gains[space] = b"@new%d" % n
        # Nodes share some spaces, so this locks their counts in order.
        counts = b",".join(b"(%b,%b)" % (space_tag(space), gains[space]) for space in sorted(gains))
        yield b"INSERT INTO rankwire_spaces VALUES %b" % counts
        yield _or_update(b"size = rankwire_spaces.size + %b", b"size")
        if replaced := {s: [*short.get(s, ()), *deletes.get(s, ())] for s in {*short, *deletes}}:
            yield (
                b"INSERT INTO rankwire_spaces SELECT * FROM (SELECT space_tag, COUNT(*) AS found"
                b" FROM rankwire_keys FORCE INDEX (PRIMARY) WHERE %b GROUP BY space_tag) old"
                b" ON DUPLICATE KEY UPDATE size = size - found;" % among(replaced)
            )
        if short:
            yield self._putting(short)
        if deletes:
            yield b"DELETE k FROM rankwire_keys k FORCE INDEX (PRIMARY) WHERE %b;" % among(deletes)
            tags = b",".join(map(space_tag, deletes))
            yield b"DELETE FROM rankwire_spaces WHERE space_tag IN (%b) AND size = 0;" % tags

    def _putting(self, puts: Mapping[bytes, Mapping[bytes, bytes]]) -> bytes:
        rows = []
        for space, values in puts.items():
            start = b"(%b,%b," % (space_tag(space), _if_long(space, SPACE_HEAD))
            rows += [
                b"%b%b,%b,%b)" % (start, key_tag(key), _if_long(key, KEY_HEAD), self._value(value))
                for key, value in values.items()
            ]
        return b"INSERT INTO rankwire_keys %b VALUES %b%b" % (
            b"(space_tag, long_space, key_tag, long_key, value)",
            b",".join(rows),
            _or_update(b"value = %b, flip = NOT rankwire_keys.flip", b"value"),
        )


def _or_update(assignments: bytes, column: bytes) -> bytes:
    """`%b` stands for the new row's `column`. MySQL and MariaDB each skip the other's spelling."""
    new = b"/*!80019 new.%b */ /*M! VALUES(%b) */" % (column, column)
    return b" /*!80019 AS new */ ON DUPLICATE KEY UPDATE %b;" % (assignments % new)


def _if_long(whole: bytes, head: int) -> bytes:
    return literal(whole) if len(whole) > head else b"NULL"


def _cell(kind: str, name: str) -> bytes:
    return literal(f"{kind}/{name}".encode())


def _locking(locks: Sequence[int], mode: bytes) -> bytes:
    """InnoDB locks the rows as it reads them, which is in rising order."""
    if not locks:
        return b""
    ids = b",".join(b"%d" % lock for lock in locks)
    return b"SELECT COUNT(*) FROM rankwire_locks FORCE INDEX (PRIMARY) WHERE id IN (%b) %b;" % (
        ids,
        mode,
    )


def _changing_cells(cells: CellChanges, add: tuple[str, str, int] | None) -> Iterator[bytes]:
    changes = sorted(
        (_cell(k, name), text) for k, named in cells.items() for name, text in named.items()
    )
    if gone := b",".join(name for name, text in changes if text is None):
        yield b"DELETE c FROM rankwire_cells c FORCE INDEX (PRIMARY) WHERE name IN (%b);" % gone
    kept = [b"(%b,%b)" % (name, literal(t.encode())) for name, t in changes if t is not None]
    assignment = b"value = %b"
    if add is not None:
        name, amount = _cell(*add[:2]), add[2]
        kept.append(b"(%b,LAST_INSERT_ID(%d))" % (name, amount))
        added = b"LAST_INSERT_ID(CAST(rankwire_cells.value AS SIGNED) + %d)" % amount
        assignment = b"value = IF(rankwire_cells.name = %b, %b, %%b)" % (name, added)
    if kept:
        yield b"INSERT INTO rankwire_cells VALUES %b" % b",".join(kept)
        yield _or_update(assignment, b"value")
