"""A record is packed into one `bytes` value that sorts where the record ranks.

    score  subscore  [hook's key]  [time, arrival]  player id  [mark]  NUL  the record, in msgpack
    └─ standing ──┘
    └────────────────────────── sort key ────────────────────────────────┘

The same value is the entry in memory, its key in the index and its form on disk. It takes half the
memory of an object with a tuple key, compares with one `memcmp`, and gives the garbage collector
nothing to visit. Between the standing and the NUL there is no other NUL.

Where ties go by time, a record may have only its arrival, because no migration can know when such a
score was reached. The letter before the time sorts those records as older than all others.
"""

import math
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec

from ._rules import ExactRecord, Record, Rules, is_canonical_integer

R = TypeVar("R", bound=Record)

STANDING_BYTES = 16

_HOOK_KEY_BYTES_MAX = 256
_ARRIVAL_MAX = 16**12 - 1
_TIME_MAX, _EPOCH = 16**13 - 1, 2**48  # from before the year 1 to beyond 9999
_TIME = re.compile(rb"(?:[0-9a-f]*!)?([t+])([0-9a-f]{13})")
_MARK = b"\1"  # lower than any character of an id
_NO_SUBSCORE = {"desc": (2**63 - 1).to_bytes(8), "asc": (2**63).to_bytes(8)}
_INVERT = bytes(range(255, -1, -1))
_EXACT_HEADER = 0x90 + len(ExactRecord.__struct_fields__)  # in msgpack, an array of that length

_pack_float = struct.Struct(">d").pack
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Record).decode
_decode_exact = msgspec.msgpack.Decoder(ExactRecord).decode


def pack(
    rules: Rules, record: Record, arrival: int, hook_key: bytes = b"", at_ms: int | None = None
) -> bytes:
    """Ties go by `at_ms`, which is the record's own time by default, and then by `arrival`."""
    score, subscore = record.score, record.subscore
    if rules.score == "float":
        first = _float_key(-score if rules.order == "desc" else score)
    else:
        first = _int_key(~int(score) if rules.order == "desc" else int(score))
    if subscore:
        second = _int_key(~subscore if rules.subscore_order == "desc" else subscore)
    else:
        second = _NO_SUBSCORE[rules.subscore_order]
    if rules.ties != "player":
        time = min(max((record.updated_at if at_ms is None else at_ms) + _EPOCH, 0), _TIME_MAX)
        if rules.ties == "earliest":
            hook_key += b"t%013x%012x" % (time, arrival)
        else:
            hook_key += b"+%013x%012x" % (_TIME_MAX - time, _ARRIVAL_MAX - arrival)
    return b"".join((first, second, hook_key, id_key(record.player), b"\0", _encode(record)))


class StoredRecord(NamedTuple):
    """Wraps a stored row of a list, for code that reads rows without loading the list."""

    data: bytes

    @classmethod
    def of(cls, rules: Rules, record: Record, tiebreak: bytes = b"") -> "StoredRecord":
        """`tiebreak` orders equal scores. It must not contain a NUL."""
        return cls(pack(rules, record, 0, tiebreak))

    @property
    def record(self) -> Record:
        return unpack(self.data)

    def record_as(self, decode: Callable[[bytes], R]) -> R:
        """Decode a subclass of `Record` that has more fields."""
        return unpack_as(decode, self.data)

    @property
    def cursor(self) -> bytes:
        """Return its place in the order. The cursors of one list sort as the records rank."""
        return sort_key(self.data)

    @property
    def reached_at(self) -> int | None:
        """Return the time that orders it among equal scores, if ties go by time."""
        if (found := _TIME.match(self.data, STANDING_BYTES)) is None:
            return None
        time = int(found[2], 16)
        return (time if found[1] == b"t" else _TIME_MAX - time) - _EPOCH

    @property
    def is_marked(self) -> bool:
        return self.cursor.endswith(_MARK + b"\0")

    def beats(self, other: "StoredRecord") -> bool:
        return self.data[:STANDING_BYTES] < other.data[:STANDING_BYTES]

    def with_record(self, record: Record) -> bytes:
        """Return the row with other contents, in the same place in the order."""
        return self.cursor + _encode(record)

    def with_score(self, rules: Rules, record: Record) -> bytes:
        """Return the row with other contents and another float score. It keeps its tiebreak."""
        (change := Change(b"", self.data, None)).set_score(rules, record)
        return change.new


class Change(msgspec.Struct, gc=False):
    """A new record for one player, prepared but not yet in the ranking.

    Get one from `Ranking.begin`, call one of the three `set_` methods, and give it to
    `Ranking.apply`. Then store `new` as the player's row.
    """

    player: bytes
    old: bytes | None  # the stored row
    previous: Any  # the record in `old`
    record: Any = None
    new: bytes = b""
    moves: bool = True  # whether its place in the order may change

    def set_record(
        self,
        rules: Rules,
        record: Record,
        arrival: int,
        tiebreak: bytes = b"",
        at_ms: int | None = None,
    ) -> None:
        """Ties go by `tiebreak`, then as the rules say: by `at_ms` and `arrival`, or by id."""
        self.record, self.new = record, pack(rules, record, arrival, tiebreak, at_ms)

    def set_score(self, rules: Rules, record: Record) -> None:
        """Do `set_record` at less cost, if only the float score of a previous record changes."""
        old, number = self.old or b"", -record.score if rules.order == "desc" else record.score
        tiebreak = old[8 : old.index(0, STANDING_BYTES) + 1]
        self.record, self.new = record, _float_key(number) + tiebreak + _encode(record)

    def set_contents(self, record: Record) -> None:
        """Change the contents only. Keep the place that was set before, or else the old one."""
        if not self.new:
            self.new, self.moves = self.old or b"", False
        self.record, self.new = record, sort_key(self.new) + _encode(record)

    def mark(self) -> None:
        """Set a flag on the new row, which does not change its order."""
        if not StoredRecord(self.new).is_marked:
            end = self.new.index(0, STANDING_BYTES)
            self.new = self.new[:end] + _MARK + self.new[end:]


def unpack_as(decode: Callable[[bytes], R], packed: bytes) -> R:
    return decode(packed[packed.index(0, STANDING_BYTES) + 1 :])


def unpack(packed: bytes) -> Record:
    encoded = packed[packed.index(0, STANDING_BYTES) + 1 :]
    return _decode_exact(encoded) if encoded[0] == _EXACT_HEADER else _decode(encoded)


def sort_key(packed: bytes) -> bytes:
    return packed[: packed.index(0, STANDING_BYTES) + 1]


def encode_hook_key(value: object) -> bytes:
    """Encode a number, a text or a tuple of them, so that the bytes sort as the values do."""
    key = b"".join(map(_hook_key_part, value if isinstance(value, tuple | list) else (value,)))
    if len(key) > _HOOK_KEY_BYTES_MAX:
        raise ValueError(f"a sort key takes at most {_HOOK_KEY_BYTES_MAX} bytes")
    return key.hex().encode() + b"!"  # "!" sorts before any hex digit, so a prefix comes first


def _hook_key_part(part: object) -> bytes:
    if isinstance(part, str):
        return b"\2" + part.encode().replace(b"\0", b"\0\1") + b"\0\0"
    if isinstance(part, int | float) and math.isfinite(part):
        rounded_off = part - int(float(part)) if isinstance(part, int) else 0
        return b"\1" + _float_key(part) + (rounded_off + 2**15).to_bytes(2)
    raise TypeError(f"a sort key is made of finite numbers and text, not {part!r}")


def _int_key(number: int) -> bytes:
    return (number + 2**63).to_bytes(8)


def _float_key(number: int | float) -> bytes:
    # IEEE 754 sorts by magnitude. Set the sign bit of positives, and invert negatives.
    if number < 0:
        return _pack_float(number).translate(_INVERT)
    return _pack_float(-abs(float(number)))


def id_key(player: str) -> bytes:
    """Encode an id so that integers sort first, by value, and then other ids by code point."""
    text = player.encode()
    if player[0] > "9" or not is_canonical_integer(player):
        return b"\3" + text
    if player[0] == "-":
        return b"\1" + (bytes([len(text)]) + text).translate(_INVERT)
    return b"\2" + bytes([len(text)]) + text
