"""How the names of groups, spaces and keys are built."""

from zlib import crc32

from ...store import PARTITIONS

Address = tuple[str, str, str]  # a group's kind, tenant and name
Row = tuple[bytes, bytes]  # a space and a key

ALL_PARTITIONS = frozenset(range(PARTITIONS))
_KIND_SEPARATOR = "\x1f"  # a control character, so no name contains it
PLAYER_INDEX_SHARDS = 256  # so that a lookup searches a small part of the journal's tail


def join(*names: str) -> bytes:
    """Join names into a key. This is safe because no name contains NUL."""
    return "\0".join(names).encode()


def split(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


def int_key(number: int) -> bytes:
    """Encode a number as eight bytes that sort in numeric order."""
    return (number + 2**63).to_bytes(8)


def int_of(key: bytes) -> int:
    return int.from_bytes(key[:8]) - 2**63


def after(key: bytes) -> bytes:
    """Return the smallest key that is greater than `key`."""
    return key + b"\0"


def past(prefix: bytes) -> bytes:
    """Return a key above all text that starts with `prefix`. UTF-8 never contains this byte."""
    return prefix + b"\xff"


def under(name: bytes) -> tuple[bytes, bytes]:
    """Return the start and the end of the keys that `join` makes with `name` first."""
    return name + b"\0", name + b"\1"


def partition_of(address: Address) -> int:
    """Stored data depends on this result, so the strings in an address must never change."""
    return crc32(join(*address)) % PARTITIONS


def stored_name(kind: str, name: str) -> str:
    """Return a name that cannot clash with a board's, for use in the spaces of boards."""
    return f"{kind}{_KIND_SEPARATOR}{name}"


def kind_and_name(stored: str) -> tuple[str, str]:
    """Reverse `stored_name`. A name without a kind belongs to a board."""
    kind, _, name = stored.rpartition(_KIND_SEPARATOR)
    return kind or "board", name


def player_index_space(tenant: bytes, player: bytes) -> bytes:
    """Return the space that lists where a player has data. See `PlayerData`."""
    return player_index_shard(tenant, crc32(player) % PLAYER_INDEX_SHARDS)


def player_index_shard(tenant: bytes, shard: int) -> bytes:
    return b"players\0%b\0%d" % (tenant, shard)
