"""Gives each node an even share of the partitions, and moves as few as possible.

Each node works this out alone, from its latest view of the members. If two nodes claim the same
partition, the database gives it to one, and the other sees that at its next renewal.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import islice

from ..runtime import ALL_PARTITIONS

Owners = Mapping[int, int]  # the node that owns each partition


def wanted(node: int, serving: Collection[int], owners: Owners) -> set[int]:
    """Return the free partitions that a node should claim."""
    free, counts = iter(sorted(ALL_PARTITIONS - owners.keys())), Counter(owners.values())
    for other, share in _shares(serving, counts).items():
        dealt = set(islice(free, max(0, share - counts[other])))
        if other == node:
            return dealt
    return set()


def surplus(node: int, serving: Collection[int], owners: Owners) -> int:
    """Return how many partitions a node should give away. Only `serving` nodes have a share."""
    counts = Counter(owners.values())
    return max(0, counts[node] - _shares(serving, counts).get(node, 0)) if serving else 0


def to_give(count: int, entries: Mapping[int, int]) -> set[int]:
    """Choose `count` partitions to give away. `entries` says how large each is in memory.

    They are of mixed sizes, so that load moves too. The largest would take longest to load again,
    so it goes only when all do.
    """
    by_size = sorted(entries, key=lambda partition: -entries[partition])
    return {by_size[math.ceil(n * len(by_size) / count) - 1] for n in range(1, count + 1)}


def _shares(serving: Collection[int], counts: Counter[int]) -> dict[int, int]:
    """Divide the partitions evenly. The nodes that own the most keep the remainder."""
    each, odd = divmod(len(ALL_PARTITIONS), len(serving) or 1)
    ordered = sorted(serving, key=lambda node: (-counts[node], node))
    return {node: each + (place < odd) for place, node in enumerate(ordered)}
