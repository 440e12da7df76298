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
from functools import cache
from typing import Any, NamedTuple

import msgspec

from rankwire.protocol import Order, ScoreType, Ties

from ._extension import fastest
from ._rules import ExactRecord, Record, Rules, is_canonical_integer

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
_decode_exact = msgspec.msgpack.Decoder(ExactRecord).decode

# A board's `score`, `order`, `subscore_order` and `ties`.
Ordering = tuple[ScoreType, Order, Order, Ties]
# Encode a record; decode one; decode an `ExactRecord`; and the first byte of the latter.
RecordCodec = tuple[Callable[[Record], bytes], Callable[[bytes], Any], Callable[[bytes], Any], int]


class Packer:
    """Packs the rows of lists that have the same order. It has a twin in C."""

    def __init__(self, ordering: Ordering, codec: RecordCodec, /) -> None:
        self._score_type, self._order, self._subscore_order, self._ties = ordering
        self._encode, self._decode, self._decode_exact, self._exact_header = codec

    def pack(self, record: Record, arrival: int, tiebreak: bytes, at_ms: int | None, /) -> bytes:
        """Ties go by `tiebreak`, which has no NUL, and then by id or by time.

        The time is `at_ms`, or else the record's own. `arrival` orders equal times.
        """
        score, subscore = record.score, record.subscore
        if self._score_type == "float":
            first = _float_key(-score if self._order == "desc" else score)
        else:
            first = _int_key(~int(score) if self._order == "desc" else int(score))
        if subscore:
            second = _int_key(~subscore if self._subscore_order == "desc" else subscore)
        else:
            second = _NO_SUBSCORE[self._subscore_order]
        if self._ties != "player":
            time = min(max((record.updated_at if at_ms is None else at_ms) + _EPOCH, 0), _TIME_MAX)
            if self._ties == "earliest":
                tiebreak += b"t%013x%012x" % (time, arrival)
            else:
                tiebreak += b"+%013x%012x" % (_TIME_MAX - time, _ARRIVAL_MAX - arrival)
        player = id_key(record.player)
        return b"".join((first, second, tiebreak, player, b"\0", self._encode(record)))

    def with_score(self, row: bytes, record: Record, /) -> bytes:
        """Return the row with other contents and their float score. It keeps its tiebreak."""
        first = _float_key(-record.score if self._order == "desc" else record.score)
        return first + row[8 : row.index(0, STANDING_BYTES) + 1] + self._encode(record)

    def with_contents(self, row: bytes, record: Record, /) -> bytes:
        """Return the row with other contents, in the same place in the order."""
        return row[: row.index(0, STANDING_BYTES) + 1] + self._encode(record)

    def unpack(self, row: bytes, /) -> Any:
        encoded = row[row.index(0, STANDING_BYTES) + 1 :]
        is_exact = encoded[0] == self._exact_header
        return self._decode_exact(encoded) if is_exact else self._decode(encoded)

    def player_of(self, row: bytes, /) -> bytes:
        player: str = self.unpack(row).player
        return player.encode()


def packer_for(rules: Rules, kind: type[Record] = Record) -> Packer:
    """`kind` may be a subclass of `Record` that has more fields."""
    return _shared_packer((rules.score, rules.order, rules.subscore_order, rules.ties), kind)


@cache
def _shared_packer(ordering: Ordering, kind: type[Record]) -> Packer:
    decode = msgspec.msgpack.Decoder(kind).decode
    codec = _encode, decode, _decode_exact if kind is Record else decode, _EXACT_HEADER
    return fastest(Packer)(ordering, codec)


def pack(
    rules: Rules, record: Record, arrival: int, tiebreak: bytes = b"", at_ms: int | None = None
) -> bytes:
    return packer_for(rules).pack(record, arrival, tiebreak, at_ms)


unpack: Callable[[bytes], Record] = packer_for(Rules()).unpack  # the rules do not matter for this


class StoredRecord(NamedTuple):
    """Wraps a stored row of a list, for code that reads rows without loading the list."""

    data: bytes

    @property
    def record(self) -> Record:
        return unpack(self.data)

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


class Change(msgspec.Struct, gc=False):
    """A new row for one player. Give it to `Ranking.apply`, and then store `new`."""

    player: bytes
    old: bytes | None
    new: bytes
    moves: bool = True  # whether its place in the order may change

    def mark(self) -> None:
        """Set a flag on the new row, which does not change its order."""
        end = self.new.index(0, STANDING_BYTES)
        if self.new[end - 1] != _MARK[0]:
            self.new = self.new[:end] + _MARK + self.new[end:]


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
