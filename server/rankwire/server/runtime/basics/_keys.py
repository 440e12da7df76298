"""How the names of groups, spaces and keys are built."""

from zlib import crc32

from ...store import PARTITIONS

Address = tuple[str, str, str]  # of a group: its kind, its tenant and its name
Row = tuple[bytes, bytes]  # a space and a key

ALL_PARTITIONS = frozenset(range(PARTITIONS))
_KIND_SEPARATOR = "\x1f"  # a control character, so no name contains it
_PLAYER_INDEX_SHARDS = 256  # so that a lookup searches a small part of the journal's tail


def join(*names: str) -> bytes:
    """Names hold no NUL, so it can join them."""
    return "\0".join(names).encode()


def split(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


def int_key(number: int) -> bytes:
    """Eight bytes that sort as the numbers do."""
    return (number + 2**63).to_bytes(8)


def int_of(key: bytes) -> int:
    return int.from_bytes(key[:8]) - 2**63


def after(key: bytes) -> bytes:
    """The least key greater than `key`."""
    return key + b"\0"


def past(prefix: bytes) -> bytes:
    """A key greater than any text that starts with `prefix`: no UTF-8 holds this byte."""
    return prefix + b"\xff"


def under(name: bytes) -> tuple[bytes, bytes]:
    """The range of the keys that join anything to `name`."""
    return name + b"\0", name + b"\1"


def partition_of(address: Address) -> int:
    """Stored data depends on this, and so on the exact strings in every address."""
    return crc32(join(*address)) % PARTITIONS


def stored_name(kind: str, name: str) -> str:
    """A name that cannot clash with a board's, for use in the spaces that boards use."""
    return f"{kind}{_KIND_SEPARATOR}{name}"


def kind_and_name(stored: str) -> tuple[str, str]:
    """The reverse of `stored_name`. A plain name is a board's."""
    kind, _, name = stored.rpartition(_KIND_SEPARATOR)
    return kind or "board", name


def player_index_space(tenant: bytes, player: bytes) -> bytes:
    """The space that lists where a player has data. See `PlayerData`."""
    return b"players\0%b\0%d" % (tenant, crc32(player) % _PLAYER_INDEX_SHARDS)
