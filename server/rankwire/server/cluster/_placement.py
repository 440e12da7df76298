"""Shares the partitions out by their weight, and decides who goes when nodes cannot talk.

Each node works the whole plan out alone, from its latest view of the members, and does its own
part. If two nodes claim the same partition, the database gives it to one of them.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from functools import partial

from ..runtime import ALL_PARTITIONS

# A move must leave the receiver lighter than the giver was, by this share of the giver's measured
# load. So loads must change by twice as much before the move is undone.
_MARGIN = 0.3


@dataclass(frozen=True)
class Placement:
    serving: Collection[int]  # only these nodes get partitions
    owners: Mapping[int, int]  # by partition, like the next two
    weights: Mapping[int, int] = field(default_factory=dict)  # an idle partition weighs 1
    standbys: Mapping[int, int] = field(default_factory=dict)

    def deal(self, partitions: Collection[int]) -> dict[int, int]:
        """Find a new owner for each partition: its standby, or else the lightest node."""
        if not self.serving:
            return {}
        loads = self._loads({p: node for p, node in self.owners.items() if p not in partitions})
        dealt = {}
        for partition in sorted(partitions, key=self._dealing_order):
            node = self.standbys.get(partition)
            dealt[partition] = node = node if node in loads else _lightest(loads)
            loads[node] += self._weight(partition)
        return dealt

    def free(self) -> dict[int, int]:
        """Return the node that should claim each free partition."""
        return self.deal(ALL_PARTITIONS - self.owners.keys())

    def moves(self) -> dict[int, int]:
        """Return the next owner of each partition that should be handed over."""
        kept = {partition for partition, node in self.owners.items() if node in self.serving}
        owners = {**self.owners, **self.deal(ALL_PARTITIONS - kept)}
        while self.serving and (move := self._next_move(owners)):
            owners |= move
        return {p: owners[p] for p, node in self.owners.items() if owners[p] != node}

    def lightest_first(self) -> list[int]:
        loads = self._loads(self.owners)
        return sorted(loads, key=lambda node: (loads[node], node))

    def _next_move(self, owners: Mapping[int, int]) -> dict[int, int]:
        """Each move lowers the sum of the squares of the loads, so the moves come to an end."""
        loads, counts = self._loads(owners), Counter(owners.values())
        receiver = _lightest(loads)
        for giver in sorted(loads, key=lambda node: (-loads[node], node)):
            gap = loads[giver] - loads[receiver]
            weight_max = gap - 1 - _MARGIN * (loads[giver] - counts[giver])
            held = (partition for partition, node in owners.items() if node == giver)
            if movable := [p for p in held if self._weight(p) <= weight_max]:
                return {min(movable, key=partial(self._rank, gap)): receiver}
        return {}

    def _rank(self, gap: int, partition: int) -> tuple[int, bool, int]:
        """The best move evens the two loads out. Among equals, it needs no new standby."""
        return abs(gap - 2 * self._weight(partition)), partition in self.standbys, partition

    def _dealing_order(self, partition: int) -> tuple[bool, int, int]:
        return partition not in self.standbys, -self._weight(partition), partition

    def _weight(self, partition: int) -> int:
        return self.weights.get(partition, 1)

    def _loads(self, owners: Mapping[int, int]) -> dict[int, int]:
        loads = dict.fromkeys(self.serving, 0)
        for partition, node in owners.items():
            if node in loads:
                loads[node] += self._weight(partition)
        return loads


def _lightest(loads: Mapping[int, int]) -> int:
    return min(loads, key=lambda node: (loads[node], node))


def cut_off(unreachable: Mapping[int, Set[int]], with_clients: Set[int]) -> set[int]:
    """Return the nodes that must leave, so that all the others reach each other.

    `unreachable` has what each node reports. A broken link counts only if both ends report it,
    because a node that has crashed reports nothing. The node with the most broken links goes first.
    Among equals, one that clients still reach stays, and then the oldest.
    """
    broken = {
        node: {other for other in others if node in unreachable.get(other, ())}
        for node, others in unreachable.items()
    }
    leaving = set[int]()
    while affected := [node for node in broken.keys() - leaving if broken[node] - leaving]:
        ranks = ((len(broken[node] - leaving), node not in with_clients, node) for node in affected)
        leaving.add(max(ranks)[-1])
    return leaving
