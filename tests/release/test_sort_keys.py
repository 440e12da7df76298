"""The bytes that order a record are stored, and a later release sorts its own among them.

A frozen store shows a change in them only where an old record happens to tie with a new one.
"""

import pytest

from rankwire.protocol import to_ms
from rankwire.server.boards import Record, Rules
from rankwire.server.ranking._packing import (
    STANDING_BYTES,
    StoredRecord,
    encode_hook_key,
    pack,
    sort_key,
)

ARRIVAL = 26


@pytest.mark.parametrize(
    ("rules", "score", "subscore", "stored"),
    [
        ({}, 1.5, 0, "4007ffffffffffff 7fffffffffffffff"),
        ({}, -1.5, 0, "bff8000000000000 7fffffffffffffff"),
        ({"order": "asc"}, 1.5, 0, "bff8000000000000 7fffffffffffffff"),
        ({"order": "asc"}, 0, 0, "8000000000000000 7fffffffffffffff"),
        ({}, 0, 0, "8000000000000000 7fffffffffffffff"),
        ({"score": "int64"}, 7, 0, "7ffffffffffffff8 7fffffffffffffff"),
        ({"score": "int64", "order": "asc"}, -7, 0, "7ffffffffffffff9 7fffffffffffffff"),
        ({}, 1, 3, "400fffffffffffff 7ffffffffffffffc"),
        ({"subscore_order": "asc"}, 1, 3, "400fffffffffffff 8000000000000003"),
        ({"subscore_order": "asc"}, 1, 0, "400fffffffffffff 8000000000000000"),
    ],
)
def test_the_standing(rules, score, subscore, stored):
    packed = pack(Rules(**rules), Record("ada", score, subscore=subscore), ARRIVAL)
    assert packed[:STANDING_BYTES] == bytes.fromhex(stored)


@pytest.mark.parametrize(
    ("ties", "player", "stored"),
    [
        ("player", "ada", b"\x03ada\x00"),
        ("earliest", "ada", b"t1000000000000" + b"00000000001a\x03ada\x00"),
        ("latest", "ada", b"+effffffffffff" + b"ffffffffffe5\x03ada\x00"),
        ("player", "42", b"\x02\x0242\x00"),
        ("player", "-42", b"\x01\xfc\xd2\xcb\xcd\x00"),
        ("player", "007", b"\x03007\x00"),
        ("player", "é", b"\x03\xc3\xa9\x00"),
    ],
)
def test_what_orders_equals(ties, player, stored):
    packed = pack(Rules(ties=ties), Record(player, 1), ARRIVAL, b"hook!")
    assert sort_key(packed)[STANDING_BYTES:] == b"hook!" + stored


@pytest.mark.parametrize("at", ["0001-01-01T00:00:00Z", "9999-12-31T00:00:00Z"])
@pytest.mark.parametrize("hook", [b"", b"01c0!"])
def test_a_record_from_format_1_counts_as_older_than_any_that_has_a_time(at, hook):
    for ties, arrivals in [("earliest", b"00000000001a"), ("latest", b"ffffffffffe5")]:
        new = pack(Rules(ties=ties), Record("bo", 1, to_ms(at)), 0, hook)
        old = new[:STANDING_BYTES] + hook + arrivals + b"\x03t0000000000000\x00"
        assert (old < new) == (ties == "earliest")
        assert (StoredRecord(old).reached_at, StoredRecord(new).reached_at) == (None, to_ms(at))


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (5, b"01c0140000000000008000!"),
        (-0.5, b"01401fffffffffffff8000!"),
        (9007199254740993, b"01c3400000000000008001!"),
        ("a\x00", b"026100010000!"),
        (("a", 1), b"0261000001bff00000000000008000!"),
    ],
)
def test_a_hooks_key(value, stored):
    assert encode_hook_key(value) == stored
