"""Shares the partitions out by their weight, and decides who goes when nodes cannot talk.

Each node works the whole plan out alone, from its latest view of the members, and does its own
part. If two nodes claim the same partition, the database gives it to one of them.

An idle partition weighs 1, and the rest of a weight is measured load. Partitions with a load are
placed first, by that load alone. The idle ones then even out the whole weights.
"""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field

from ..runtime import ALL_PARTITIONS

# A move must leave the receiver lighter than the giver was, by this share of the giver's measured
# load. So loads must change by twice as much before the move is undone.
_MARGIN = 0.3


@dataclass(frozen=True)
class Placement:
    serving: Collection[int]  # only these nodes get partitions
    owners: Mapping[int, int]  # by partition, like the next two
    weights: Mapping[int, int] = field(default_factory=dict)
    standbys: Mapping[int, int] = field(default_factory=dict)
    large: Set[int] = frozenset()  # among workers, these get a standby only in order to move

    def free(self) -> dict[int, int]:
        """Return the node that should claim each free partition."""
        return self._deal(ALL_PARTITIONS - self.owners.keys())

    def moves(self) -> dict[int, int]:
        """Return the next owner of each partition that should be handed over."""
        kept = {partition for partition, node in self.owners.items() if node in self.serving}
        owners = {**self.owners, **self._deal(ALL_PARTITIONS - kept)}
        for are_idle in (False, True) if self.serving else ():
            while move := self._next_move(owners, are_idle):
                owners |= move
        return {p: owners[p] for p, node in self.owners.items() if owners[p] != node}

    def lightest_first(self) -> list[int]:
        return _lightest_first(self._loads(self.owners, with_idle=True))

    def _deal(self, partitions: Collection[int]) -> dict[int, int]:
        """Find a new owner for each partition: its standby, or else the lightest node."""
        owners = {p: node for p, node in self.owners.items() if p not in partitions}
        for partition in sorted(partitions, key=self._dealing_order) if self.serving else ():
            if (node := self.standbys.get(partition)) is None or node not in self.serving:
                node = _lightest_first(self._loads(owners, self._is_idle(partition)))[0]
            owners[partition] = node
        return {partition: owners[partition] for partition in owners.keys() & partitions}

    def _next_move(self, owners: Mapping[int, int], is_idle: bool) -> dict[int, int]:
        """Each move lowers the sum of the squares of the loads, so the moves come to an end."""
        loads, measured = self._loads(owners, is_idle), self._loads(owners, with_idle=False)
        receiver, *givers = _lightest_first(loads)
        for giver in reversed(givers):
            gap = loads[giver] - loads[receiver]
            # The best move evens the two loads out. Among equals, it needs no new standby.
            choices = [
                (abs(gap - 2 * weight), self._is_large(partition), partition)
                for partition, node in owners.items()
                if node == giver and self._is_idle(partition) == is_idle
                if (weight := self._weight(partition, is_idle))
                <= gap - 1 - _MARGIN * measured[giver]
            ]
            if choices:
                return {min(choices)[-1]: receiver}
        return {}

    def _dealing_order(self, partition: int) -> tuple[bool, int, int]:
        return partition not in self.standbys, -self.weights.get(partition, 1), partition

    def _is_large(self, partition: int) -> bool:
        return partition in self.large or partition in self.standbys

    def _is_idle(self, partition: int) -> bool:
        return self.weights.get(partition, 1) == 1

    def _weight(self, partition: int, with_idle: bool) -> int:
        return self.weights.get(partition, 1) - (not with_idle)

    def _loads(self, owners: Mapping[int, int], with_idle: bool) -> dict[int, int]:
        loads = dict.fromkeys(self.serving, 0)
        for partition, node in owners.items():
            if node in loads:
                loads[node] += self._weight(partition, with_idle)
        return loads


def _lightest_first(loads: Mapping[int, int]) -> list[int]:
    return sorted(loads, key=lambda node: (loads[node], node))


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
