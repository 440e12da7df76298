"""Takes partitions over and hands them on, until this node has its part of the `Placement`.

To hand a partition over, a node holds new calls back, finishes the running ones, takes a checkpoint
and frees the partition. After a crash, the next owner replays the journal instead. A large
partition moves only once its next owner is a warm standby.
"""

import asyncio
import logging
from collections.abc import Mapping, Set
from time import monotonic

from ..runtime import ALL_PARTITIONS
from ..store import Damaged, SharedStore, StoreError
from ._lease import HEARTBEAT, LeaseLost
from ._placement import Placement, cut_off
from ._session import LeaseSession

log = logging.getLogger("rankwire")

_FINISH_S = 1  # how long a handover waits for running calls

# These are multiples of `limits.lease`.
_FREE_MAX = 3 * HEARTBEAT  # nodes' views may differ, so that each leaves a partition to another
_REPORTS = 3 * HEARTBEAT  # until all nodes have reported links that broke at the same moment
_WAIT_MAX = 2  # for work under way, and in a node that is leaving for a standby


class CutOff(LeaseLost):
    """This node reaches the database, but not the other nodes."""


class Balancer:
    def __init__(self, session: LeaseSession, store: SharedStore) -> None:
        self._session = session
        self._lease = session.lease
        self._runtime = session.runtime
        self._store = store
        self._weights: dict[int, int] = {}  # as last published, so a free partition has one too
        self._free_since: dict[int, float] = {}
        self._cut_off_since: float | None = None
        self._planned_since: dict[int, float] = {}  # of the partitions that are to be handed over

    async def step(self) -> None:
        """Take one step towards the placement. Call it after each renewal."""
        self._check_links()
        placement = self._placement()
        if gained := self._to_take(placement):
            try:
                await self._take_over(gained)
            except Damaged:
                raise
            except StoreError as error:
                log.warning("taking over will be tried again: %s", error)
        elif given := await self._to_give(placement):
            await self._hand_over(given)
        else:
            return
        await self._lease.refresh()
        self._session.announce()

    def _check_links(self) -> None:
        members = {n: each for n, each in self._lease.members.items() if each.state == "serving"}
        unreachable = {node: each.unreachable for node, each in members.items()}
        if self._lease.node not in cut_off(
            unreachable, {n for n in members if members[n].has_clients}
        ):
            self._cut_off_since = None
            return
        self._cut_off_since = self._cut_off_since or monotonic()
        if monotonic() - self._cut_off_since > _REPORTS * self._runtime.limits.lease:
            raise CutOff("it cannot reach the other nodes, so it has left them its partitions")

    def _placement(self) -> Placement:
        lease, serving = self._lease, self._session.serving
        for node, member in lease.members.items():
            self._weights |= {
                p: w for p, w in member.weights.items() if lease.owners.get(p) == node
            }
        following = sorted(
            (is_warm, node, partition)
            for node in serving
            for partition, is_warm in lease.members[node].follows.items()
        )
        standbys = {partition: node for _, node, partition in following}  # a warm one comes last
        large = {partition for each in lease.members.values() for partition in each.large}
        return Placement(serving, lease.owners, self._weights, standbys, large)

    def _to_take(self, placement: Placement) -> set[int]:
        node, owners, now = self._lease.node, placement.owners, monotonic()
        self._free_since = {p: self._free_since.get(p, now) for p in ALL_PARTITIONS - owners.keys()}
        # If the reply to a claim was lost, this node is still the owner.
        gained = {p for p in owners if owners[p] == node} - self._runtime.node.partitions
        for partition, claimant in placement.free().items():
            is_left = now - self._free_since[partition] > _FREE_MAX * self._runtime.limits.lease
            if claimant == node or (is_left and node in placement.serving):
                gained.add(partition)
        return gained

    async def _to_give(self, placement: Placement) -> set[int]:
        session, lease, held = self._session, self._lease, self._runtime.node.partitions
        if moves := _among(held, placement.moves()):
            await session.meter.survey()  # an actor may have become large just now
            moves = _among(held, (placement := self._placement()).moves())
        others = [node for node in placement.lightest_first() if node != lease.node]
        elsewhere = [node for node in others if not session.shares_machine_with(node)]
        # A standby in a sibling would double the memory that a server needs for its large boards.
        apart = [node for node in others if node not in session.siblings]
        session.feed.choose(elsewhere or apart, moves)
        self._planned_since = {p: self._planned_since.get(p, monotonic()) for p in moves}
        if lease.member.state != "leaving" and not all(map(session.link_to, others)):
            return set()  # our clients could not reach the partitions at their new owner
        return {partition for partition, to in moves.items() if self._is_ready(partition, to)}

    def _is_ready(self, partition: int, to: int) -> bool:
        """An erasure starts again on a new owner, so one that kept moving would never end."""
        waited = (monotonic() - self._planned_since[partition]) / self._runtime.limits.lease
        if self._runtime.dispatcher.follow_ups[partition] and waited < _WAIT_MAX:
            return False
        if partition in self._session.feed.standbys:
            is_in_a_hurry = self._lease.member.state == "leaving" and waited >= _WAIT_MAX
            return is_in_a_hurry or self._lease.members[to].follows.get(partition, False)
        return True

    async def _take_over(self, partitions: Set[int]) -> None:
        runtime, session = self._runtime, self._session
        if unclaimed := partitions - runtime.journal.tail.epochs.keys():
            await session.standby.promote(await runtime.journal.claim(sorted(unclaimed)))
        if claimed := runtime.journal.tail.epochs.keys() - runtime.node.partitions:
            actions = await runtime.prepare(claimed)
            session.drop_stand_ins()
            runtime.serve(claimed, actions)
            session.meter.inherit({p: self._weights.get(p, 1) for p in claimed})
            session.reroute()
            log.info("took over %d partitions", len(claimed), extra={"event": "took_over"})

    async def _hand_over(self, partitions: Set[int]) -> None:
        """If this fails, the lease session ends, which also frees the partitions."""
        journal, runtime = self._runtime.journal, self._runtime
        if not await journal.tail.checkpoint():  # done early, to keep the pause short
            return
        self._session.reroute(closing=partitions)
        deadline = monotonic() + _FINISH_S
        while runtime.has_calls_in(partitions) and monotonic() < deadline:
            await asyncio.sleep(0.002)
        await runtime.release(partitions, "this is moving to another node; try again")
        await journal.give_up(partitions)
        await self._store.release(self._lease.node, partitions)
        self._session.reroute(closing=set())
        log.info("handed over %d partitions", len(partitions), extra={"event": "handed_over"})


def _among(held: Set[int], moves: Mapping[int, int]) -> dict[int, int]:
    return {partition: node for partition, node in moves.items() if partition in held}
