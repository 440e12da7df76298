"""A standby keeps replicas of another node's large actors, so that it can take over at once.

The owner tells it, several times a second, which replicas to keep and how far the journal goes. The
standby reads the entries from the store. It reads none that the owner has not seen confirmed, so a
database that goes back in time cannot leave a replica with a change that nobody knows to be lost.

A new replica starts at the oldest entry in the journal, and only then reads the stored keys. Those
are at least as new as that entry. A key that an entry has changed meanwhile is skipped. So once all
keys are read, each further entry brings the replica closer, and the last makes it exact.

A replica is only a copy. After any doubt it is dropped, and the worst result is an ordinary load.
"""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from time import monotonic

from msgspec import Struct

from rankwire.protocol import RankwireError

from ..runtime import Effects, Pacer, Replica, ReplicaSpec, Runtime, decode_entry
from ..store import Claim, SharedStore, StoreError

log = logging.getLogger("rankwire")

_UNMENTIONED_LEASES = 4  # longer than any takeover


class Order(Struct, array_like=True):
    """What an owner asks of the standby of one partition."""

    seq: int
    replicas: list[tuple[ReplicaSpec, int]]  # with their entries


class _Copy:
    """A replica, and how far it has come."""

    def __init__(self, replica: Replica, entries: int) -> None:
        self.replica = replica
        self.entries = entries  # as the owner has counted them
        self.seq: int | None = None  # of the last entry applied; None before the journal is read
        self.loading: asyncio.Task[None] | None = None
        # By space, the keys that entries have changed. None once all stored keys have been read.
        self.changed: dict[bytes, set[bytes]] | None = {each: set() for each in replica.spec.spaces}

    def apply(self, effects: Effects) -> None:
        replica = self.replica
        for space in replica.spec.spaces:
            changes = effects.spaces.get(space, {})
            if self.changed is not None:
                self.changed[space].update(changes)
            for key, value in changes.items():
                replica.apply(space, key, value)


class _Followed:
    def __init__(self, owner: int, generation: int) -> None:
        self.owner = owner
        self.generation = generation
        self.copies: dict[ReplicaSpec, _Copy] = {}
        self.wanted = 0  # how many replicas the owner has asked for
        self.ordered_at = monotonic()

    @property
    def is_warm(self) -> bool:
        return sum(copy.changed is None for copy in self.copies.values()) == self.wanted

    def seqs_before(self, goal: int) -> list[int]:
        """Return where the copies are that must read on. A new one must read from the start."""
        seqs = (copy.seq for copy in self.copies.values())
        return [seq or 0 for seq in seqs if seq is None or seq < goal]


class Standby:
    def __init__(self, runtime: Runtime, store: SharedStore) -> None:
        self._runtime = runtime
        self._store = store
        self._followed: dict[int, _Followed] = {}
        self._one_load = asyncio.Lock()

    @property
    def entries(self) -> int:
        """Return how many entries the replicas will hold once they are all loaded."""
        return sum(c.entries for each in self._followed.values() for c in each.copies.values())

    def progress(self) -> dict[int, bool]:
        """Return the partitions that this node has replicas of, and whether it has them all."""
        return {p: each.is_warm for p, each in self._followed.items() if each.copies}

    async def follow(self, owner: int, held: Sequence[int], orders: Mapping[int, Order]) -> None:
        """Carry out the orders of the node that holds these partitions, and drop its others."""
        generation = self._runtime.host.replicas.generation
        for partition in self._followed.keys() & held:
            old = self._followed[partition]
            if partition not in orders or (old.owner, old.generation) != (owner, generation):
                self._forget(partition)
        for partition, order in orders.items():
            followed = self._followed.setdefault(partition, _Followed(owner, generation))
            self._take_order(followed, order)
        try:
            await self._read_journals({partition: order.seq for partition, order in orders.items()})
        except StoreError as error:  # the lease reports a store that is away
            raise RankwireError("unavailable", str(error)) from None

    async def promote(self, claims: Mapping[int, Claim]) -> None:
        """Finish the replicas of partitions that this node has claimed, for actors to adopt."""
        replicas = self._runtime.host.replicas
        for partition, claim in claims.items():
            if (followed := self._followed.pop(partition, None)) is None:
                continue
            try:
                trimmed = claim.seq - len(claim.journal)
                await self._advance(partition, followed, trimmed, claim.journal)
                is_trusted = followed.generation == replicas.generation
                for spec, copy in list(followed.copies.items()):
                    if is_trusted and copy.changed is None and copy.seq == claim.seq:
                        replicas.offer(partition, copy.replica)
                        del followed.copies[spec]
                        entries = f"{copy.replica.entries():,}"
                        log.info("a standby had %s entries ready", entries, extra={"event": "warm"})
            finally:
                self._drop_all(followed)

    def review(self, owners: Mapping[int, int], node: int) -> None:
        """Drop the partitions that a third node has claimed, or whose owner has gone silent."""
        since = monotonic() - _UNMENTIONED_LEASES * self._runtime.limits.lease
        for partition, followed in list(self._followed.items()):
            is_taken = owners.get(partition) not in (None, node, followed.owner)
            if is_taken or followed.ordered_at < since:
                self._forget(partition)

    def close(self) -> None:
        for partition in list(self._followed):
            self._forget(partition)

    def _take_order(self, followed: _Followed, order: Order) -> None:
        host, wanted = self._runtime.host, dict(order.replicas)
        followed.wanted, followed.ordered_at = len(wanted), monotonic()
        for spec in followed.copies.keys() - wanted.keys():
            self._drop(followed, spec)
        for spec, entries in wanted.items():
            if spec in followed.copies:
                followed.copies[spec].entries = entries
            elif host.actor_cache.entries + self.entries + entries <= host.limits.resident_entries:
                followed.copies[spec] = _Copy(host.replicas.kinds[spec.kind](spec), entries)

    async def _read_journals(self, goals: Mapping[int, int]) -> None:
        following = {partition: self._followed[partition] for partition in goals}
        while behind := {
            partition: min(seqs)
            for partition, followed in following.items()
            if (seqs := followed.seqs_before(goals[partition]))
        }:
            pages = await self._store.follow(behind)
            for partition, after in behind.items():
                page, followed, goal = pages[partition], following[partition], goals[partition]
                if page.after == after < goal and not page.entries:
                    raise StoreError("an entry of the journal cannot be read")
                if not after:  # so the page starts at the oldest entry
                    self._start_loads(followed, page.after)
                entries = page.entries[: max(0, goal - page.after)]
                await self._advance(partition, followed, page.after, entries)

    def _start_loads(self, followed: _Followed, trimmed: int) -> None:
        for copy in followed.copies.values():
            if copy.seq is None:
                copy.seq = trimmed
                copy.loading = self._runtime.tasks.spawn(self._load(followed, copy))

    async def _advance(
        self, partition: int, followed: _Followed, after: int, entries: Sequence[bytes]
    ) -> None:
        """Apply the entries that follow `after`. Each copy takes only the one that is its next."""
        copies, pacer = followed.copies, Pacer()
        for spec, copy in list(copies.items()):
            if copy.seq is not None and copy.seq < after:  # the journal has been trimmed past it
                self._drop(followed, spec)
        for seq, entry in enumerate(entries, after + 1):
            if due := [(spec, copy) for spec, copy in copies.items() if copy.seq == seq - 1]:
                effects = decode_entry(partition, entry)
                for spec, copy in due:
                    copy.seq = seq
                    if effects.cleared.isdisjoint(spec.spaces):
                        copy.apply(effects)
                    else:
                        self._drop(followed, spec)
            if pacer.due:
                await pacer.rest()

    async def _load(self, followed: _Followed, copy: _Copy) -> None:
        replica, pacer = copy.replica, self._runtime.dispatcher.traffic.pacer()
        try:
            async with self._one_load:
                for space, changed in (copy.changed or {}).items():
                    async for page in self._runtime.reader.folded().scan(space):
                        for key, value in page.items():
                            if key not in changed:
                                replica.apply(space, key, value)
                            if pacer.due:
                                await pacer.rest()
            copy.changed = None
        except StoreError as error:  # the next order starts it again
            log.info("loading a replica will be tried again: %s", error)
            self._drop(followed, replica.spec)

    def _forget(self, partition: int) -> None:
        self._drop_all(self._followed.pop(partition))

    def _drop_all(self, followed: _Followed) -> None:
        for spec in list(followed.copies):
            self._drop(followed, spec)

    def _drop(self, followed: _Followed, spec: ReplicaSpec) -> None:
        copy, runtime = followed.copies.pop(spec), self._runtime
        if copy.loading is not None:
            copy.loading.cancel()
        runtime.tasks.spawn(runtime.dispatcher.traffic.repeat(copy.replica.shed))
