"""Runs other nodes' calls on this node, and runs each procedure on the nodes that it needs."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import partial
from time import monotonic, perf_counter
from typing import Any, Protocol
from weakref import WeakValueDictionary

from msgspec import Raw, msgpack
from websockets.server import ServerProtocol

from rankwire.protocol import RankwireError, to_problem

from ..runtime import ALL_PARTITIONS, SLICE_S, Call, Caller, Reach, Runtime, Session, explain
from ._lease import HEARTBEAT, Lease
from ._link import (
    ForwardedCall,
    Link,
    NodeUnavailable,
    ProcedureCall,
    ProcedureResult,
    Reply,
    ReplyFrame,
    RequestFrame,
    encode,
    unpack,
)
from ._outbound import OutboundLink, Peer

_MOVING = "this needs a node that cannot be reached just now; try again"


class LocalNode(Protocol):
    """Links and procedures use this part of `LeaseSession`."""

    runtime: Runtime
    lease: Lease
    peers: dict[int, Peer]
    invoker: "ProcedureInvoker"
    inbound: set["InboundLink"]

    @property
    def is_trusted(self) -> bool: ...

    def serves(self, partition: int) -> bool: ...

    def link_to(self, node: int | None) -> OutboundLink | None: ...


class ProcedureInvoker:
    def __init__(self, session: LocalNode) -> None:
        self._session = session
        self._runtime = session.runtime

    async def invoke(self, reach: Reach, name: str, arguments: bytes) -> list[bytes]:
        """Retry until any takeover has finished. So the procedure may run more than once."""
        lease_s = self._runtime.limits.lease
        deadline, rest_s = monotonic() + lease_s, 0.005
        while True:
            try:
                return [each.result for each in await self._attempt(reach, name, arguments)]
            except NodeUnavailable:
                if monotonic() > deadline or not self._session.is_trusted:
                    raise
            self._session.lease.renew_soon()
            await asyncio.sleep(rest_s := min(2 * rest_s, HEARTBEAT * lease_s))

    async def perform(self, partition: int | None, name: str, arguments: bytes) -> ProcedureResult:
        """Run a procedure on this node."""
        runtime, session = self._runtime, self._session
        if not (session.is_trusted if partition is None else session.serves(partition)):
            raise NodeUnavailable(_MOVING)
        before = set(runtime.journal.tail.epochs.items())
        task = runtime.tasks.spawn(self._outcome(name, arguments), partition)
        await asyncio.wait([task])
        if task.cancelled() or not session.is_trusted:
            raise NodeUnavailable(_MOVING)
        if isinstance(outcome := task.result(), Exception):
            raise outcome
        kept = before & runtime.journal.tail.epochs.items()
        return ProcedureResult(outcome, [partition for partition, _ in kept])

    async def _outcome(self, name: str, arguments: bytes) -> bytes | Exception:
        try:
            return await self._runtime.procedures.perform(name, arguments)
        except Exception as error:  # the caller reports it
            return error

    async def _attempt(self, reach: Reach, name: str, arguments: bytes) -> list[ProcedureResult]:
        session, lease = self._session, self._session.lease
        if isinstance(reach, int):
            node = lease.node if session.serves(reach) else lease.owners.get(reach)
            return [await self._ask(node, reach, name, arguments)]
        if reach == "everywhere":
            try:
                async with asyncio.timeout(self._runtime.limits.lease):
                    await lease.refresh()  # a node that joins after this reads the store instead
            except TimeoutError:
                raise NodeUnavailable(_MOVING) from None
            mirroring = (node for node in session.peers if lease.members[node].has_mirrors)
            nodes = {lease.node, *mirroring}
        elif lease.owners.keys() | self._runtime.journal.tail.epochs.keys() >= ALL_PARTITIONS:
            nodes = {lease.node, *lease.owners.values()}
        else:
            raise NodeUnavailable(_MOVING)
        asking = (self._ask(node, None, name, arguments) for node in nodes)
        performed = []
        for outcome in await asyncio.gather(*asking, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
            performed.append(outcome)
        covered = {partition for each in performed for partition in each.partitions}
        if reach == "each owner" and covered != ALL_PARTITIONS:
            raise NodeUnavailable(_MOVING)
        return performed

    async def _ask(
        self, node: int | None, partition: int | None, name: str, arguments: bytes
    ) -> ProcedureResult:
        if node == self._session.lease.node:
            return await self.perform(partition, name, arguments)
        if (link := self._session.link_to(node)) is None:
            raise NodeUnavailable(_MOVING)
        return await link.invoke(partition, name, arguments)


class _RemoteView:
    """Stands in for a view on the other node, and collects what that view depends on."""

    def __init__(self, view_id: str, turns: WeakValueDictionary[str, asyncio.Lock]) -> None:
        self.found: set[bytes | int] = set()
        self.depend_on = self.expire_at = self.found.add
        self._view_id = view_id
        self._turns = turns

    @property
    def turn(self) -> asyncio.Lock:
        return self._turns.setdefault(self._view_id, asyncio.Lock())


class InboundLink(Link):
    def __init__(self, local: LocalNode, node: int) -> None:
        super().__init__(ServerProtocol(max_size=None))
        self.node = node
        self._local = local
        self._runtime = local.runtime
        self._next_frame = ReplyFrame()
        self._backlog: deque[ForwardedCall | int] = deque()  # a number: drop that session's reads
        self._sessions = defaultdict[int, Session](lambda: Session(Caller("spectator")))
        self._sent_back: dict[int, int] = {}  # the attempt last sent back, by partition
        self._watched: set[bytes] = set()
        self._throttled: dict[bytes, bool] = {}  # by space, whether it has changed again
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._local.inbound.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._local.inbound.discard(self)
        self._backlog.clear()
        for session in self._sessions.values():
            self._runtime.dispatcher.waiting_reads.abandon(session)

    def note_changes(self, spaces: Iterable[bytes]) -> None:
        """Report a space's first change at once, and later ones once per push interval."""
        for space in self._watched.intersection(spaces):
            if space in self._throttled:
                self._throttled[space] = True
                continue
            self._throttled[space] = False
            self.loop.call_later(self._runtime.limits.push_interval, self._end_throttle, space)
            self._next_frame.changed.append(space)
            self.flush_soon()

    def _end_throttle(self, space: bytes) -> None:
        if self._throttled.pop(space):
            self.note_changes([space])

    def flush(self) -> None:
        replies, self._next_frame = self._next_frame, ReplyFrame()
        self.send(encode(replies))

    def on_frame(self, frame: bytes) -> None:
        requests = _decode_requests(frame)
        for space, is_watched in requests.watching.items():
            (self._watched.add if is_watched else self._watched.discard)(space)
        if requests.members_changed:
            self._local.lease.renew_soon()
        for invocation in requests.invocations:
            self._runtime.tasks.spawn(self._perform(invocation))
        if not requests.calls:
            self.flush_soon()
        if not self._backlog and (requests.calls or requests.unwanted):
            self.loop.call_soon(self._take_some)
        self._backlog += requests.calls
        self._backlog += requests.unwanted

    def _take_some(self) -> None:
        """Run calls for one slice. The other node's limit on calls in flight bounds the backlog."""
        backlog, deadline = self._backlog, perf_counter() + SLICE_S
        while backlog and perf_counter() < deadline:
            if isinstance(sent := backlog.popleft(), int):
                self._runtime.dispatcher.waiting_reads.drop(self._sessions[sent])
            else:
                self._take(sent)
        if backlog:
            self.loop.call_soon(self._take_some)

    def _take(self, sent: ForwardedCall) -> None:
        session = self._sessions[sent.session]
        if (who := sent.identity) is not None:
            caller = Caller(who.role, who.tenant, who.id, who.name, who.scopes, who.spectates)
            caller.address, caller.visit = who.address, who.visit
            session.caller, session.writer = caller, who.writer
        if sent.resumes:
            session.fence = 0
        partition = sent.partition
        if not self._local.serves(partition) or self._sent_back.get(partition) == sent.attempt:
            self._sent_back[partition] = sent.attempt
            self._send_reply(Reply(sent.id, is_sent_back=True))
            return
        try:
            request = unpack(sent.request)
        except RankwireError as error:  # the request is from a later version
            self._send_reply(Reply(sent.id, problem=to_problem(error)))
            return
        route, done = self._runtime.dispatcher.routes[type(request)], partial(self._answer, sent.id)
        view = None if sent.view is None else _RemoteView(sent.view, self._turns)
        self._runtime.dispatcher.dispatch(Call(session, session.caller, request, route, done, view))

    def _answer(self, number: int, call: Call, result: Any) -> None:
        if isinstance(result, RankwireError):
            reply = Reply(number, problem=to_problem(result))
        else:
            reply = Reply(number, result)
        if isinstance(call.view, _RemoteView):
            reply.sources = list(call.view.found)
        self._send_reply(reply)

    async def _perform(self, sent: ProcedureCall) -> None:
        reply = Reply(sent.id, is_sent_back=True)
        try:
            if self._runtime.node.out_of_service is None:
                invoker = self._local.invoker
                performed = await invoker.perform(sent.partition, sent.procedure, sent.arguments)
                reply = Reply(sent.id, Raw(encode(performed)))
        except NodeUnavailable:
            pass
        except Exception as error:
            reply = Reply(sent.id, problem=to_problem(explain(error)))
        finally:
            self._send_reply(reply)

    def _send_reply(self, reply: Reply) -> None:
        self._next_frame.answers.append(reply)
        self.flush_soon()


_decode_requests = msgpack.Decoder(RequestFrame).decode
