"""Where boards are stored. Names hold no NUL, so it can join them. `board` is tenant NUL name.

| Space | Key | Value |
|---|---|---|
| boards | board | `BoardHeader` |
| lists, board | season, scope | nothing: the board's lists |
| list, board, season, scope | player | a packed record |
| | the empty key | arrivals reserved so far; there as soon as the list exists |
| refs, list, board, season, scope | player, slot | `StoredRef` |
| imports, board | source | rows done, rows refused |
| players, tenant, shard | player, name, season, scope | nothing: the player's lists |
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from zlib import crc32

from msgspec import Struct, msgpack

from rankwire.protocol._errors import RankwireError

CATALOG = b"boards"
REF_SLOTS = 20

_INDEX_SHARDS = 256  # so that a lookup scans a small part of the tail


class BoardHeader(Struct):
    signature: dict[str, str]
    made_by_player: bool
    player_lists: int = 0
    deleted: bool = False  # and its data is yet to be purged


class StoredRef(Struct, array_like=True):
    submits: int
    ref: str
    score: int | float
    subscore: int
    at: int


def read_header(stored: bytes | None) -> BoardHeader | None:
    return None if stored is None else msgpack.decode(stored, type=BoardHeader)


def join(*names: str) -> bytes:
    return "\0".join(names).encode()


def split(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


def index_space(tenant: str, player: bytes) -> bytes:
    return b"players\0%b\0%d" % (tenant.encode(), crc32(player) % _INDEX_SHARDS)


def refs_space(list_space: bytes) -> bytes:
    return b"refs\0" + list_space


def ref_key(player: bytes, submits: int) -> bytes:
    return b"%b\0%d" % (player, submits % REF_SLOTS)


def to_cursor(space: bytes, key: bytes | None) -> str | None:
    """An opaque place in a space. The checksum catches a cursor from another list."""
    if key is None:
        return None
    return urlsafe_b64encode(crc32(key, crc32(space)).to_bytes(4) + key).rstrip(b"=").decode()


def from_cursor(space: bytes, cursor: str) -> bytes:
    try:
        key = urlsafe_b64decode(cursor + "==")[4:]
        if to_cursor(space, key) == cursor:
            return key
    except ValueError:
        pass
    raise RankwireError(
        "bad_request",
        "this cursor is not from this list; pass `next` from the page before, as it is",
    )
