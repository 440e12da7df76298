"""Keeps a link open to each other node, and forwards calls to the owner of their partition."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache, partial
from itertools import count
from time import monotonic
from typing import Any, Literal

from msgspec import Struct, msgpack

from rankwire.protocol import RankwireError, Write, from_problem

from ..runtime import Call, Caller, Runtime, Session, View
from ._lease import HEARTBEAT, NodeEndpoint
from ._link import (
    CallerIdentity,
    ClientLink,
    ForwardedCall,
    NodeUnavailable,
    ProcedureCall,
    ProcedureResult,
    Reply,
    ReplyFrame,
    RequestFrame,
    Tunnel,
    WrongNode,
    encode,
    pack,
)

log = logging.getLogger("rankwire")

_WAIT_LEASES = 2  # a node that has crashed or been cut off loses its partitions within this
_SILENT_HEARTBEATS = 1.5
_REDIAL_S = 0.05
_DIALS_A_WORKER = 3  # on a shared port, 19 rounds in 20 then reach the wanted worker


class _LinkSession(Struct, gc=False):
    """Tracks a session while it has calls on the link. The other node knows it by `number`."""

    number: int
    calls: int = 0
    caller: Caller | None = None
    is_fenced: bool = True  # the other node may still be refusing this session's writes


class OutboundLink(ClientLink):
    def __init__(self, runtime: Runtime, on_up: Callable[[], None]) -> None:
        super().__init__()
        self.closed = asyncio.Event()
        self._views = runtime.views
        self._waiting_reads = runtime.dispatcher.waiting_reads
        self._on_up = on_up
        self._next_frame = RequestFrame()
        self._ids = count()
        self._calls: dict[int, tuple[Call, PartitionRoute, _LinkSession]] = {}
        self._invocations: dict[int, asyncio.Future[Reply]] = {}
        self._sessions: dict[Session, _LinkSession] = {}
        self._spare_numbers: list[int] = []
        self._is_silent = False

    @property
    def is_up(self) -> bool:
        return self.has_opened and not self.closed.is_set()

    def forward(self, call: Call, route: "PartitionRoute") -> None:
        request, session, caller = pack(call.request), call.session, call.caller
        if (remote := self._sessions.get(session)) is None:
            number = self._spare_numbers.pop() if self._spare_numbers else len(self._sessions)
            remote = self._sessions[session] = _LinkSession(number)
        sent = ForwardedCall(
            next(self._ids), route.partition, route.attempt, remote.number, request
        )
        if remote.caller is not caller:
            remote.caller = caller
            sent.identity = CallerIdentity(
                caller.role,
                caller.tenant,
                caller.id,
                caller.name,
                caller.scopes,
                caller.spectates,
                session.writer,
                caller.address,
                "" if caller.party else caller.payer,
            )
        if remote.is_fenced and not session.fence:
            remote.is_fenced, sent.resumes = False, True
        if isinstance(call.view, View):
            sent.view = call.view.id
        if call.route.only_reads:
            self._waiting_reads.note(session, self, partial(self._drop_reads, session))
        remote.calls += 1
        self._calls[sent.id] = call, route, remote
        self._next_frame.calls.append(sent)
        self.flush_soon()
        if self._is_silent:
            session.note_waiting(call)

    def note_silence(self) -> None:
        """The other node does not answer pings. It may be frozen, or its machine may be gone."""
        if not self._is_silent:
            self._is_silent = True
            for call, _, _ in self._calls.values():
                call.session.note_waiting(call)

    def _drop_reads(self, session: Session) -> None:
        if (remote := self._sessions.get(session)) is not None:
            self._next_frame.unwanted.add(remote.number)
            self.flush_soon()

    async def invoke(
        self, partition: int | None, procedure: str, arguments: bytes
    ) -> ProcedureResult:
        sent = ProcedureCall(next(self._ids), partition, procedure, arguments)
        answer = self._invocations[sent.id] = self.loop.create_future()
        self._next_frame.invocations.append(sent)
        self.flush_soon()
        reply: Reply = await answer
        if reply.is_sent_back:
            raise NodeUnavailable("another node is not ready for this; try again")
        if reply.problem is not None:
            raise from_problem(reply.problem)
        return msgpack.decode(reply.answer, type=ProcedureResult)

    def watch(self, space: bytes, is_watched: bool) -> None:
        self._next_frame.watching[space] = is_watched
        self.flush_soon()

    def note_members_changed(self) -> None:
        self._next_frame.members_changed = True
        self.flush_soon()

    def flush(self) -> None:
        requests, self._next_frame = self._next_frame, RequestFrame()
        self.send(encode(requests))

    def on_open(self) -> None:
        for space in self._views.spaces:
            self.watch(space, True)
        self._on_up()

    def on_frame(self, frame: bytes) -> None:
        replies, self._is_silent = _decode_replies(frame), False
        for reply in replies.answers:
            if reply.id in self._calls:
                self._return(reply)
            elif not (answer := self._invocations.pop(reply.id)).cancelled():
                answer.set_result(reply)
        self._views.note_changes(replies.changed)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        calls, self._calls = self._calls, {}
        while self._sessions:
            self._waiting_reads.forget(self._sessions.popitem()[0], self)
        for _, route, _ in calls.values():
            route.set_target(None)
        for call, route, _ in calls.values():
            if not call.route.op.writes:
                route.take_back(call)
            elif _has_receipt(call):
                call.done = partial(_answer_as_repeat, call.done)
                route.take_back(call)
            else:
                route.finish(call, _unsure())
        for number, answer in self._invocations.items():
            if not answer.cancelled():
                answer.set_result(Reply(number, is_sent_back=True))

    def _return(self, reply: Reply) -> None:
        call, route, remote = self._calls[reply.id]
        result: Any = None
        if reply.problem is not None:
            result = from_problem(reply.problem)
            remote.is_fenced |= result.retry and call.route.op.writes and bool(call.request.seq)
        elif not reply.is_sent_back:
            result = _decoder(call.route.op.answer)(reply.answer)
        del self._calls[reply.id]
        remote.calls -= 1
        if not remote.calls:
            self._spare_numbers.append(self._sessions.pop(call.session).number)
            self._next_frame.unwanted.discard(remote.number)  # another session may reuse the number
            self._waiting_reads.forget(call.session, self)
        if reply.sources and isinstance(call.view, View):
            call.view.learn(reply.sources)
        if reply.is_sent_back:
            route.take_back(call)
        else:
            route.finish(call, result)


def _has_receipt(call: Call) -> bool:
    """Such a write can wait for the next owner, which applies it only if the last one did not."""
    return isinstance(call.request, Write) and bool(call.request.seq or call.request.key)


def _answer_as_repeat(done: Callable[[Call, Any], None], call: Call, result: Any) -> None:
    """A refusal that may be retried says nothing about the first attempt."""
    is_open = isinstance(result, RankwireError) and result.retry and not result.unsure
    done(call, _unsure() if is_open else result)


def _unsure() -> RankwireError:
    cause = "the link to the node that owns this was lost"
    advice = "this write may have been saved, so repeat it only with the same key"
    return RankwireError("unavailable", f"{cause}; {advice}", unsure=True)


@cache
def _decoder(answer: Any) -> Callable[[Any], Any]:
    return msgpack.Decoder(answer).decode


_decode_replies = msgpack.Decoder(ReplyFrame).decode


Target = OutboundLink | Literal["here"] | None


class PartitionRoute:
    """Sends one partition's calls to this node or to a link, or holds them until there is one.

    It changes its target only when every call sent to the old target has come back. Meanwhile, new
    calls wait behind any that were sent back. That keeps the calls in order.
    """

    def __init__(self, runtime: Runtime, partition: int, on_sent_back: Callable[[], None]) -> None:
        self.partition = partition
        self.is_here = False
        self.attempt = 0
        self._runtime = runtime
        self._on_sent_back = on_sent_back
        self._target: Target = None
        self._link: OutboundLink | None = None
        self._in_flight = 0
        self._sent_back: list[Call] = []
        self._waiting: list[Call] = []
        self._stuck_since: float | None = None  # since then, calls wait and none has passed
        self._closed_by: RankwireError | None = None

    @property
    def calls(self) -> int:
        return self._in_flight + len(self._sent_back) + len(self._waiting)

    def set_target(self, target: Target) -> None:
        if target is not self._target:
            self._target, self._link, self.is_here = target, None, False
            self._open_if_clear()

    def send(self, call: Call) -> None:
        if self._in_flight + len(self._waiting) >= self._runtime.limits.mailbox:
            raise RankwireError("overloaded", "too many requests wait for another node; try again")
        if self._link is not None and not self._link.is_up:  # its peer reports that a turn later
            self.set_target(None)
        if self._link is not None:
            self._link.forward(call, self)
            self._in_flight += 1
        else:
            self._waiting.append(call)
            call.session.note_waiting(call)

    def finish(self, call: Call, result: Any) -> None:
        self._in_flight -= 1
        self._stuck_since = None
        _answer(call, result)
        if self._link is None:
            self._open_if_clear()

    def take_back(self, call: Call) -> None:
        if self._closed_by is not None:
            self.finish(call, self._closed_by)
            return
        self._in_flight -= 1
        self._sent_back.append(call)
        call.session.note_waiting(call)
        if self._link is not None:
            self.set_target(None)
        self._on_sent_back()
        self._open_if_clear()

    def expire(self) -> None:
        """Refuse the calls that have waited too long, and those that would hold up others.

        After a refusal, a client sends no write until all its writes have been answered.
        """
        if not (self._sent_back or self._waiting):
            self._stuck_since = None
            return
        self._stuck_since = self._stuck_since or monotonic()
        if monotonic() - self._stuck_since > _WAIT_LEASES * self._runtime.limits.lease:
            self._stuck_since = None
            self._refuse_waiting(_unreachable())
        for calls in (self._sent_back, self._waiting):
            if fenced := [call for call in calls if _is_fenced(call)]:
                calls[:] = [call for call in calls if not _is_fenced(call)]
                for call in fenced:
                    _answer(call, _unreachable())

    def close(self, error: RankwireError) -> None:
        """Refuse the waiting calls, and those that a closing link has yet to give back."""
        self._closed_by = error
        self._refuse_waiting(error)

    def _refuse_waiting(self, error: RankwireError) -> None:
        for call in self._take_waiting():
            _answer(call, error)

    def _open_if_clear(self) -> None:
        if self._in_flight or self._target is None or self.is_here or self._link is not None:
            return
        self.attempt += 1
        if self._target == "here":
            self.is_here = True
        else:
            self._link = self._target
        if self.is_here or not (self._sent_back or self._waiting):
            self._stuck_since = None
        for call in self._take_waiting():
            try:
                call.session.check_fence(call.request)
                if call.session.is_gone and call.route.only_reads:
                    raise _unreachable()
            except RankwireError as error:
                _answer(call, error)
            else:
                self._runtime.dispatcher.dispatch(call, inner=True)

    def _take_waiting(self) -> list[Call]:
        calls, self._sent_back, self._waiting = self._sent_back + self._waiting, [], []
        return calls


def _is_fenced(call: Call) -> bool:
    return bool(call.session.fence and isinstance(call.request, Write) and call.request.seq)


def _answer(call: Call, result: Any) -> None:
    try:
        if isinstance(result, RankwireError):
            call.refuse(result)
        else:
            call.done(call, result)
    except Exception:  # the others on the link must still be answered
        log.exception("delivering an answer failed")


def _unreachable() -> RankwireError:
    return RankwireError(
        "unavailable", "the node that owns this cannot be reached; nothing was changed, try again"
    )


class Peer:
    """Keeps a link open to one other node, and dials again when it breaks."""

    def __init__(
        self,
        runtime: Runtime,
        node: int,
        port: NodeEndpoint,
        is_sibling: bool,
        new_tunnel: Callable[[], Tunnel],
        on_up: Callable[[], None],
        on_down: Callable[[], None],
    ) -> None:
        self.port = port
        self._runtime = runtime
        self._node = node
        self._is_sibling = is_sibling
        self._lease_s = runtime.limits.lease
        self._new_tunnel = new_tunnel
        self._on_up = on_up
        self._on_down = on_down
        self._link: OutboundLink | None = None
        self._task = asyncio.create_task(self._run())

    @property
    def link(self) -> OutboundLink | None:
        return self._link if self._link is not None and self._link.is_up else None

    async def close(self) -> None:
        self.drop()
        await asyncio.wait([self._task])

    def drop(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        down_since, has_warned = monotonic(), False
        while True:
            cause = "no node of this store answers there"
            self._link = link = OutboundLink(self._runtime, self._on_up)
            try:
                await self._hold(link)
            except TimeoutError:
                cause = "it does not answer"
            except OSError as error:
                cause = error.strerror or cause
            if link.has_opened:
                down_since, has_warned = monotonic(), False
                self._on_down()
            elif not has_warned and monotonic() - down_since > self._lease_s:
                has_warned = True  # a node that had stopped would no longer be a member by now
                log.warning(
                    "cannot reach the node at %s: %s; check the network, and its --advertise",
                    self.port.name,
                    cause,
                    extra={"event": "node_unreachable"},
                )
            await asyncio.sleep(HEARTBEAT * self._lease_s if has_warned else _REDIAL_S)

    async def _dial(self, link: OutboundLink) -> None:
        worker = None if self._is_sibling else self.port.worker
        for _ in range(1 if worker is None else _DIALS_A_WORKER * worker.count):
            with closing(self._new_tunnel()) as tunnel, suppress(WrongNode):
                async with asyncio.timeout(self._lease_s):
                    await tunnel.dial(self._node, self.port, self._is_sibling)
                return tunnel.hand_to(link)
        raise WrongNode

    async def _hold(self, link: OutboundLink) -> None:
        """Dial, and return when the link closes or has been silent for one lease."""
        await self._dial(link)
        try:
            while not link.closed.is_set() and monotonic() - link.heard_at < self._lease_s:
                if link.has_opened:
                    link.flush_soon()
                if monotonic() - link.heard_at > _SILENT_HEARTBEATS * HEARTBEAT * self._lease_s:
                    link.note_silence()
                with suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT * self._lease_s):
                        await link.closed.wait()
        finally:
            link.transport.abort()
        await link.closed.wait()
