"""A node joins the cluster, serves for as long as its lease lasts, and joins again.

1. A node first joins (see `join`). Only then does its `Balancer` claim partitions.
2. A node that is not sure of its lease drops all its partitions, and joins again as a new node. So
   does one that the other nodes cannot reach.
3. While the store has a data loss on record, no node can join until an admin accepts the loss.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic

from msgspec.structs import replace

from rankwire.protocol import RankwireError

from ..runtime import ALL_PARTITIONS, Runtime
from ..store import Damaged, Incomplete, SharedStore, StoreError
from ._balancer import Balancer, CutOff
from ._lease import HEARTBEAT, TTL, LeaseLost, NodeEndpoint, NodeInfo, StoreLostData
from ._link import NodeCredentials
from ._session import LEASE_LOST, LeaseSession
from ._standby import Order
from ._standby_feed import FOLLOW
from ._terms import Terms

log = logging.getLogger("rankwire")

_STOP_S = 3

Check = Callable[[], Awaitable[None]]

_JOIN_LEASES_MAX = 4  # a crashed node stays a member for one lease


class Node:
    def __init__(
        self,
        runtime: Runtime,
        store: SharedStore,
        port: NodeEndpoint | None,
        terms: Terms,
    ) -> None:
        """Open the store after this, and before `start`."""
        self._runtime = runtime
        self._store = store
        self._credentials = NodeCredentials()
        self._port = port and replace(port, certificate=self._credentials.certificate)
        self._lease_s = runtime.limits.lease
        store.patience_s = TTL * self._lease_s
        self._terms = terms
        self._started = asyncio.Event()
        self._reported = ""  # the last problem logged since the node last served
        runtime.procedures.register(FOLLOW, self._follow)

    async def start(self, check: Check) -> None:
        """Return when the node serves. `check` runs once the store can be read, and may raise."""
        running = asyncio.create_task(self._run(check))
        self._runtime.resources.push_async_callback(_stop, running)
        started = asyncio.create_task(self._started.wait())
        try:
            await asyncio.wait([running, started], return_when=asyncio.FIRST_COMPLETED)
        finally:
            started.cancel()
        if running.done():
            running.result()

    async def _follow(self, owner: int, held: list[int], orders: dict[int, Order]) -> None:
        await self.session.standby.follow(owner, held, orders)

    async def _run(self, check: Check) -> None:
        runtime = self._runtime
        while True:
            member = NodeInfo(digests=self._terms.digests, port=self._port)
            session = LeaseSession(runtime, self._store, member, self._credentials, self._terms)
            self.session = runtime.node.cluster = session
            runtime.journal.claimant = partial(self._store.claim_as, session.lease.node)
            runtime.journal.tail.before_trim = session.feed.wait_until_read
            try:
                await self._serve_as_member(check)
            except Exception as error:
                if not (self._started.is_set() or self._can_wait_out(error)):
                    raise
                self._report(error, was_serving=member.state != "starting")
                session.lease.forfeit()
                if runtime.is_closing:
                    return
                await runtime.step_down(_refusal_after(error))
            finally:
                await self._end(session)
            await asyncio.sleep(HEARTBEAT * self._lease_s)

    def _can_wait_out(self, error: Exception) -> bool:
        """An `Engine` cannot wait for a loss to be accepted, because no admin can reach it."""
        if isinstance(error, StoreLostData):
            return self._port is not None
        return isinstance(error, LeaseLost | Incomplete) or getattr(error, "retry", False)

    def _report(self, error: Exception, was_serving: bool) -> None:
        """Log only new problems, because the database may be away for many tries."""
        is_bug = not isinstance(error, StoreError | RankwireError)
        is_news = (
            isinstance(error, JoinRefused | Damaged | StoreLostData)
            and str(error) != self._reported
        )
        if isinstance(error, StoreLostData):
            if is_news:
                log.error("%s", error, extra={"event": "data_lost"})
        elif was_serving or is_bug or is_news:
            message = "this node is out of service, and will join again: %s"
            log.error(message, error, exc_info=is_bug, extra={"event": "lease_lost"})
        if is_news:
            self._reported = str(error)

    async def _serve_as_member(self, check: Check) -> None:
        """Serve until an error ends the lease session."""
        session = self.session
        await session.lease.acquire()
        loops = session.lease.keep(), self._work(check), session.meter.run(), session.feed.run()
        tasks = list(map(asyncio.create_task, loops))
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                await _stop(task)

    async def _end(self, session: LeaseSession) -> None:
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(2 * HEARTBEAT * self._lease_s):
                await self._store.leave(session.lease.node)
        await session.end()  # closing the links makes the others renew early

    async def _work(self, check: Check) -> None:
        runtime, session, lease = self._runtime, self.session, self.session.lease
        await join(session)
        if not self._started.is_set():
            await check()
            await runtime.journal.tail.checkpoint()  # the config may have moved a board's partition
        if runtime.is_closing:
            await asyncio.Future()
        await runtime.start()
        lease.member.state = "serving"
        session.reroute()
        await lease.refresh()
        session.announce()
        if self._started.is_set():
            log.warning("this node serves again", extra={"event": "rejoined"})
        self._started.set()
        self._reported = ""
        balancer = Balancer(session, self._store)
        while True:
            if not runtime.is_closing:
                await balancer.step()
            await lease.next_renewal()


def _refusal_after(error: Exception) -> str:
    """Return what callers are told until the node has joined again."""
    if isinstance(error, CutOff | JoinRefused):
        return "this node cannot work with the other nodes just now; try again"
    return error.refusal if isinstance(error, StoreLostData) else LEASE_LOST


async def _stop(task: "asyncio.Task[None]") -> None:
    """The runtime does not stop this task itself, because a node needs time to leave."""
    while task.cancel():
        await asyncio.wait([task], timeout=_STOP_S)
    await asyncio.gather(task, return_exceptions=True)


class JoinRefused(StoreError):
    """Other nodes use the store, and this one cannot work with them."""


async def join(session: LeaseSession) -> None:
    """Return when every partition can be read from this node, and the mirrors are loaded.

    If other nodes serve, this one claims nothing, and waits for links to and from each of them.
    If no node serves, the oldest starting node claims every partition.
    """
    lease, lease_s = session.lease, session.runtime.limits.lease
    began, has_warned = monotonic(), False
    while True:
        await lease.refresh()
        if (obstacle := await _claim_if_first(session) or await _load_mirrors(session)) is None:
            return
        waited = (monotonic() - began) / lease_s
        if waited > _JOIN_LEASES_MAX:
            raise JoinRefused(f"cannot join: {obstacle}")
        if waited > 0.5 and not has_warned:
            log.warning("waiting to join: %s", obstacle, extra={"event": "waiting"})
            has_warned = True
        await asyncio.sleep(HEARTBEAT * lease_s / 5)


async def _claim_if_first(session: LeaseSession) -> str | None:
    """Claim everything if this node is the first. Return why it cannot join yet, or None."""
    journal, lease = session.runtime.journal, session.lease
    ahead = [each for each in lease.members.values() if each.state != "starting"] or [
        each for node, each in lease.members.items() if node < lease.node
    ]
    if not ahead:
        if free := ALL_PARTITIONS - lease.owners.keys() - journal.tail.epochs.keys():
            await journal.claim(sorted(free))
        return None if journal.tail.epochs.keys() == ALL_PARTITIONS else "another node is starting"
    if journal.tail.epochs:
        raise LeaseLost("another node was first")
    if conflict := next(filter(None, map(session.conflict_with, ahead)), None):
        return conflict
    for node in {*lease.owners.values(), *session.serving} & session.peers.keys():
        there, own = session.peers[node].port.address, lease.member.port
        here = own and own.address
        if session.link_to(node) is None:
            return f"the node at {there} does not answer; if it runs, check its --advertise"
        if not session.is_linked_with(node):
            return f"the node at {there} cannot reach this one at {here}; check --advertise"
    if lease.owners.keys() != ALL_PARTITIONS or all(each.state == "starting" for each in ahead):
        return "the other nodes are not serving yet"
    return None


async def _load_mirrors(session: LeaseSession) -> str | None:
    session.lease.member.has_mirrors = True
    await session.lease.refresh()  # now each change is either stored or sent to this node
    try:
        for mirror in session.runtime.mirrors:
            await mirror.load()
    except RankwireError as error:
        if not error.retry:
            raise
        session.lease.member.has_mirrors = False  # so that nobody waits for it until it tries again
        return error.message
    return None
