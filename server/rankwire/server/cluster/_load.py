"""Measures how much each of a node's partitions weighs, and finds its large actors."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from time import monotonic

from ..runtime import ReplicaSpec, Runtime
from ._lease import HEARTBEAT

# An idle partition weighs 1, and each of these adds 1.
_CALLS_A_SECOND = 100
_ENTRIES = 100_000

_AVERAGED_LEASES = 6
# A published weight stays until the average is this far from it, so that noise moves nothing.
_STEP_MIN = 0.9
_STEP_SHARE = 0.15
_ACTORS_A_HEARTBEAT = 20_000  # a node with more actors surveys them less often


class LoadMeter:
    def __init__(self, runtime: Runtime) -> None:
        self.weights: dict[int, int] = {}
        self.large: dict[int, dict[ReplicaSpec, int]] = {}  # by partition, with their entries
        self._runtime = runtime
        self._averages: dict[int, float] = {}
        self._calls = list(runtime.dispatcher.traffic.by_partition)
        self._surveyed_at = monotonic()

    def inherit(self, weights: Mapping[int, int]) -> None:
        """Start from the last owner's weights. Otherwise this node would look light at first."""
        self._averages |= weights
        self.weights |= weights

    async def run(self) -> None:
        while True:
            heartbeats = 2 + len(self._runtime.host.actor_cache) / _ACTORS_A_HEARTBEAT
            await asyncio.sleep(heartbeats * HEARTBEAT * self._runtime.limits.lease)
            await self.survey()

    async def survey(self) -> None:
        runtime, pacer = self._runtime, self._runtime.dispatcher.traffic.pacer()
        entries, large = Counter[int](), defaultdict[int, dict[ReplicaSpec, int]](dict)
        for partition, count, spec in self._holdings():
            entries[partition] += count
            if spec is not None:
                large[partition][spec] = count
            if pacer.due:
                await pacer.rest()
        self.large = dict(large)

        since_s, self._surveyed_at = monotonic() - self._surveyed_at, monotonic()
        before, self._calls = self._calls, list(runtime.dispatcher.traffic.by_partition)
        share = 1 - math.exp(-since_s / (_AVERAGED_LEASES * runtime.limits.lease))
        averages, weights = {}, {}
        for partition in runtime.node.partitions:
            rate = (self._calls[partition] - before[partition]) / (since_s or 1)
            latest = 1 + rate / _CALLS_A_SECOND + entries[partition] / _ENTRIES
            average = share * latest + (1 - share) * self._averages.get(partition, 1)
            averages[partition] = average
            weights[partition] = steadied(self.weights.get(partition, 1), average)
        self._averages, self.weights = averages, weights

    def _holdings(self) -> Iterator[tuple[int, int, ReplicaSpec | None]]:
        """Yield each actor's partition and entries, and its spec if it needs a standby."""
        host, entries_min = self._runtime.host, self._runtime.limits.standby_entries
        for spec, offer in list(host.replicas.offers.items()):
            yield offer.partition, offer.entries(), spec
        for group in list(host.groups.values()):
            for actor in list(group.actors.values()):
                entries = actor.entries()
                is_large = actor.ready and entries >= entries_min
                yield group.partition, entries, actor.replica_spec() if is_large else None


def steadied(weight: int, average: float) -> int:
    """Return the weight to publish next."""
    is_far = abs(average - weight) >= max(_STEP_MIN, _STEP_SHARE * weight)
    return round(average) if is_far else weight
