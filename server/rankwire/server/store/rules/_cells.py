"""What the cells mean, which locks guard them, and in which shard each thing is.

Partition `p` has its journal in shard `p % shards`. A space lies in the shard of its name's hash,
because a read does not know the partition, and some spaces are written by all of them. So every
shard has the fences of all partitions. What concerns the whole store is in the *home* shard.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from zlib import crc32

from .._contract import PARTITIONS, StoreError
from .._database import LOCKS, Cells, Session, Write

HOME = 0

# By partition:
EPOCHS = "epochs"  # at home
OWNERS = "owners"  # at home; a node, whose lease may have ended
STAGED = "staged"  # at home; an entry that `commit_format` has yet to append
FENCES = "fences"  # the epoch that may make changes; a load or an accepted loss removes it
TRIMMED = "trimmed"  # entries up to this seq are not needed, except by a dump

# By node:
ENDS, ABOUTS = "ends", "abouts"  # at home; its lease, and what it says about itself, in hex
COMMITS, COMMITTED_AT, FOLDS, LOSSES = "commits", "committed-at", "folds", "losses"  # `_losses.py`
INHERITED = "-1"  # stands for the node that made the entries of a load, or of an older layout

PINS = "pins"  # by dump: when it stops keeping entries from being dropped
GAPS = "gaps"  # at home; under `FIRST`, the first gap that was found, in hex
FIRST = "first"

META = "meta"  # by these names:
DATA_FORMAT = "data_format"  # every shard has it, but only the one at home is kept current
LOADING = "loading"  # the token of an unfinished load
LAST_JOIN, LAST_PIN = "last_join", "last_pin"  # tokens: a write can check that none came since
PAUSED_UNTIL = "paused_until"  # commits wait while a dump finds one moment across the shards
PRUNINGS = "prunings"  # how often the counts of former nodes were removed

# The first locks are the partitions'. Changes by the owner share one, and a claim has it alone.
PARTITION_LOCKS = range(PARTITIONS)
RECORDS_LOCK = PARTITIONS  # leases, losses and gaps
ALL_LOCKS = range(RECORDS_LOCK + 1)

MOST = 2**53 - 1  # numbers that are checked must be exact as floats
ABSENT = 0, 0

_ATTEMPTS = 200


def folds_lock(node: int) -> int:
    return RECORDS_LOCK + 1 + node % (LOCKS - RECORDS_LOCK - 1)


def shard_of_space(space: bytes, shards: int) -> int:
    return crc32(space) % shards


def new_token() -> int:
    return 1 + secrets.randbelow(MOST)


def exactly(numbers: Mapping[int, int]) -> dict[str, tuple[int, int]]:
    return {str(name): (number, number) for name, number in numbers.items()}


def unchanged(cells: Cells, kind: str, names: Iterable[object]) -> dict[str, tuple[int, int]]:
    return {str(name): (number := cells.number(kind, name), number) for name in names}


def texts(numbers: Mapping[int, int]) -> dict[str, str]:
    return {str(name): str(number) for name, number in numbers.items()}


def deleted(names: Iterable[object]) -> dict[str, None]:
    return dict.fromkeys(map(str, names))


def emptied(cells: Cells, *kinds: str) -> dict[str, Mapping[str, str | None]]:
    return {kind: deleted(cells.of(kind)) for kind in kinds}


def attempts(store: object) -> Iterator[None]:
    """Paces a loop that reads, decides and writes, until no other node has come in between."""
    yield from [None] * _ATTEMPTS
    raise StoreError(f"{store} keeps changing under this node; try again")


async def try_write(session: Session, *writes: Write) -> bool:
    """Returns False if a check failed in any of them."""
    return not writes or None not in await session.write(writes)
