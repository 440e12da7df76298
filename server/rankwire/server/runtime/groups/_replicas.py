"""A replica is a copy of a large actor's state on another node, the partition's *standby*.

The owner describes the actor in a `ReplicaSpec`. The standby builds a `Replica` from that, and
gives it each stored row and each later change. If the standby takes the partition over, the actor
adopts the replica instead of loading. `cluster/_standby.py` does the following.
"""

from collections.abc import Set
from typing import ClassVar

from msgspec import Struct

from ..basics import ALL_PARTITIONS, Clock, Traffic
from ..commit import Effects
from ._actor_cache import ActorCache


class ReplicaSpec(Struct, frozen=True, array_like=True):
    """An actor adopts a replica only if their specs are equal."""

    kind: str
    spaces: tuple[bytes, ...]  # they are read in this order
    options: bytes = b""  # any settings that decide how the rows are held

    def is_changed_by(self, effects: Effects) -> bool:
        return any(space in effects.spaces or space in effects.cleared for space in self.spaces)


class Replica:
    """Its state depends on the rows alone. So it knows no bans, and runs no rule and no hook."""

    kind: ClassVar[str]

    def __init__(self, spec: ReplicaSpec) -> None:
        self.spec = spec

    def apply(self, space: bytes, key: bytes, value: bytes | None) -> None:
        """Take a row, or its deletion. Rows of different keys may come in any order."""
        raise NotImplementedError

    def entries(self) -> int:
        raise NotImplementedError

    def shed(self) -> bool:
        """Free a bounded part of the memory. Return False when nothing is left."""
        raise NotImplementedError


class Replicas:
    """Holds the replicas of partitions that this node has taken over, until actors adopt them."""

    def __init__(self, cache: ActorCache, clock: Clock, traffic: Traffic) -> None:
        self.kinds: dict[str, type[Replica]] = {}
        self.offers: dict[ReplicaSpec, _Offer] = {}
        self.generation = 0  # a replica that was begun in an earlier one must not be offered
        self.traffic = traffic
        self._cache = cache
        self._clock = clock

    def offer(self, partition: int, replica: Replica) -> None:
        """The replica must show exactly what is committed."""
        offer = self.offers[replica.spec] = _Offer(self, partition, replica, self._clock.now_ms())
        self._cache.admit(offer)

    def take(self, partition: int, spec: ReplicaSpec | None) -> Replica | None:
        if spec is None or (offer := self.offers.get(spec)) is None or offer.partition != partition:
            return None
        offer.ready = False  # so that the cache does not release it
        self.withdraw(offer)
        return offer.replica

    def note_changes(self, effects: Effects) -> None:
        """Drop a replica whose rows are changed without an actor, as by an erasure."""
        for spec in [spec for spec in self.offers if spec.is_changed_by(effects)]:
            self.withdraw(self.offers[spec])

    def forget(self, partitions: Set[int]) -> None:
        for offer in [each for each in self.offers.values() if each.partition in partitions]:
            self.withdraw(offer)

    def distrust_all(self) -> None:
        """Call this when a space moves to another partition, whose journal no replica has read."""
        self.generation += 1
        self.forget(ALL_PARTITIONS)

    def withdraw(self, offer: "_Offer") -> None:
        del self.offers[offer.replica.spec]
        self._cache.remove(offer)


class _Offer:
    """Stands in the `ActorCache` for an actor, so that an unused replica goes as it would."""

    def __init__(self, replicas: Replicas, partition: int, replica: Replica, now_ms: int) -> None:
        self.partition = partition
        self.replica = replica
        self.entries = replica.entries
        self.ready = True
        self.used_at_ms = now_ms
        self._replicas = replicas

    def unload(self) -> bool:
        self._replicas.withdraw(self)
        return True

    async def release(self) -> None:
        await self._replicas.traffic.repeat(self.replica.shed)
