"""The owner's side of standbys: chooses one for each large partition, and keeps it current."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic

from rankwire.protocol import RankwireError

from ..runtime import ReplicaSpec, Runtime
from ._lease import HEARTBEAT
from ._link import encode
from ._load import LoadMeter
from ._outbound import OutboundLink
from ._standby import Order

FOLLOW = "follow the journal"  # the procedure that takes the orders

# These are multiples of `limits.lease`.
_ROUND = HEARTBEAT / 5
_TRIM_WAIT = 2 * HEARTBEAT
_UNLOADED_KEPT = 12  # a failed commit unloads an actor, and its replica should outlast the reload


class StandbyFeed:
    def __init__(
        self,
        runtime: Runtime,
        node: int,
        meter: LoadMeter,
        link_to: Callable[[int], OutboundLink | None],
    ) -> None:
        self.standbys: dict[int, int] = {}  # by partition
        self._runtime = runtime
        self._node = node
        self._meter = meter
        self._link_to = link_to
        self._lease_s = runtime.limits.lease
        self._large: dict[int, dict[ReplicaSpec, tuple[int, float]]] = {}  # entries, and when seen
        self._following: dict[int, dict[int, int]] = {}  # by node and partition, the seq reached
        self._asked_at: dict[int, float] = {}  # by node, while it has not answered

    def choose(self, candidates: Sequence[int], next_owners: Mapping[int, int]) -> None:
        """Give each large partition a standby. `candidates` are the other nodes, the best first.

        A standby stays for as long as it is a candidate, unless the partition is to move elsewhere.
        """
        self._note_large()
        kept = {p: node for p, node in self.standbys.items() if node in candidates}
        chosen = {p: node for p, node in {**kept, **next_owners}.items() if p in self._large}
        for partition in sorted(self._large.keys() - chosen.keys()) if candidates else ():
            chosen[partition] = min(candidates, key=[*chosen.values()].count)
        self.standbys = chosen

    async def run(self) -> None:
        while True:
            self._send_orders()
            await asyncio.sleep(_ROUND * self._lease_s)

    async def wait_until_read(self, seqs: Mapping[int, int]) -> None:
        """Wait briefly for standbys to read entries that are about to be trimmed."""
        deadline = monotonic() + _TRIM_WAIT * self._lease_s
        while monotonic() < deadline and any(self._is_reading(*each) for each in seqs.items()):
            await asyncio.sleep(_ROUND * self._lease_s / 4)

    def _is_reading(self, partition: int, seq: int) -> bool:
        """A standby that has stopped answering must not slow each checkpoint down."""
        if (node := self.standbys.get(partition)) is None or self._link_to(node) is None:
            return False
        is_late = monotonic() - self._asked_at.get(node, monotonic()) > _TRIM_WAIT * self._lease_s
        is_held = partition in self._runtime.journal.tail.epochs
        return is_held and not is_late and self._following.get(node, {}).get(partition, 0) < seq

    def _note_large(self) -> None:
        now, large = monotonic(), {}
        for partition in self._runtime.node.partitions:
            known = self._large.get(partition, {}).items()
            specs = {s: seen for s, seen in known if now - seen[1] < _UNLOADED_KEPT * self._lease_s}
            specs |= {s: (n, now) for s, n in self._meter.large.get(partition, {}).items()}
            if specs:
                large[partition] = specs
        self._large = large

    def _send_orders(self) -> None:
        for node in {*self.standbys.values(), *self._following} - self._asked_at.keys():
            if (link := self._link_to(node)) is None:
                self._following.pop(node, None)
            else:
                self._asked_at[node] = monotonic()
                self._runtime.tasks.spawn(self._order(node, link))

    async def _order(self, node: int, link: OutboundLink) -> None:
        journal = self._runtime.journal
        held = sorted(journal.tail.epochs)
        orders = {
            partition: Order(journal.seqs[partition], self._replicas_of(partition))
            for partition in held
            if self.standbys.get(partition) == node
        }
        try:
            with suppress(RankwireError):  # the next round tries again
                await link.invoke(None, FOLLOW, encode((self._node, held, orders)))
                self._following[node] = {partition: each.seq for partition, each in orders.items()}
                if not orders:
                    del self._following[node]
        finally:
            del self._asked_at[node]

    def _replicas_of(self, partition: int) -> list[tuple[ReplicaSpec, int]]:
        """A replica cannot begin while the journal still has an entry that clears its space."""
        specs = self._large[partition]
        for layer in self._runtime.journal.tail.oldest:
            for spec in [s for s in specs if not layer.effects.cleared.isdisjoint(s.spaces)]:
                del specs[spec]
        return [(spec, entries) for spec, (entries, _) in specs.items()]
