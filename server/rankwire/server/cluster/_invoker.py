"""Running a procedure on the right nodes, while partitions move and links fail."""

import asyncio
from time import monotonic
from typing import Protocol

from ..runtime import ALL_PARTITIONS, Reach, Runtime
from ._lease import BEAT, Lease
from ._messages import NotHere, Performed
from ._outbound import Outbound
from ._peer import Peer

_MOVING = "this needs a node that cannot be reached just now; try again"


class LocalNode(Protocol):
    """What links and procedures need to know of this node's session."""

    runtime: Runtime
    lease: Lease
    peers: dict[int, Peer]

    @property
    def is_trusted(self) -> bool: ...

    def serves(self, partition: int) -> bool: ...

    def link_to(self, node: int | None) -> Outbound | None: ...


class Invoker:
    def __init__(self, session: LocalNode) -> None:
        self._session = session
        self._runtime = session.runtime

    async def invoke(self, reach: Reach, name: str, arguments: bytes) -> list[bytes]:
        """It waits out a takeover. So it may run the procedure more than once."""
        lease_s = self._runtime.limits.lease
        deadline, rest_s = monotonic() + lease_s, 0.005
        while True:
            try:
                return [each.result for each in await self._attempt(reach, name, arguments)]
            except NotHere:
                if monotonic() > deadline or not self._session.is_trusted:
                    raise
            self._session.lease.hurry()
            await asyncio.sleep(rest_s := min(2 * rest_s, BEAT * lease_s))

    async def perform(self, partition: int | None, name: str, arguments: bytes) -> Performed:
        """Here."""
        runtime, session = self._runtime, self._session
        if not (session.is_trusted if partition is None else session.serves(partition)):
            raise NotHere(_MOVING)
        before = set(runtime.journal.tail.epochs.items())
        task = runtime.tasks.spawn(self._outcome(name, arguments), partition)
        await asyncio.wait([task])
        if task.cancelled() or not session.is_trusted:
            raise NotHere(_MOVING)
        if isinstance(outcome := task.result(), Exception):
            raise outcome
        return Performed(outcome, [p for p, _ in before & runtime.journal.tail.epochs.items()])

    async def _outcome(self, name: str, arguments: bytes) -> bytes | Exception:
        try:
            return await self._runtime.procedures.perform(name, arguments)
        except Exception as error:  # it is the invoker's to report
            return error

    async def _attempt(self, reach: Reach, name: str, arguments: bytes) -> list[Performed]:
        session, lease = self._session, self._session.lease
        if isinstance(reach, int):
            node = lease.node if session.serves(reach) else lease.owners.get(reach)
            return [await self._ask(node, reach, name, arguments)]
        if reach == "everywhere":
            await self._fresh_roster()  # a node that joins after this reads the store instead
            nodes = {
                lease.node,
                *(node for node in session.peers if lease.members[node].has_mirrors),
            }
        elif lease.owners.keys() | self._runtime.journal.tail.epochs.keys() >= ALL_PARTITIONS:
            nodes = {lease.node, *lease.owners.values()}
        else:
            raise NotHere(_MOVING)
        asking = (self._ask(node, None, name, arguments) for node in nodes)
        performed = []
        for outcome in await asyncio.gather(*asking, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
            performed.append(outcome)
        covered = {partition for each in performed for partition in each.partitions}
        if reach == "each owner" and covered != ALL_PARTITIONS:
            raise NotHere(_MOVING)
        return performed

    async def _fresh_roster(self) -> None:
        try:
            async with asyncio.timeout(self._runtime.limits.lease):
                await self._session.lease.fresh_roster()
        except TimeoutError:
            raise NotHere(_MOVING) from None

    async def _ask(
        self, node: int | None, partition: int | None, name: str, arguments: bytes
    ) -> Performed:
        if node == self._session.lease.node:
            return await self.perform(partition, name, arguments)
        if (link := self._session.link_to(node)) is None:
            raise NotHere(_MOVING)
        return await link.invoke(partition, name, arguments)
