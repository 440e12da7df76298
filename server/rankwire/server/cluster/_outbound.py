"""The asking end of a link, and the routes that lead calls to it."""

import asyncio
import logging
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from time import monotonic
from typing import Any, Literal

from msgspec import Struct, msgpack

from rankwire.protocol import RankwireError, from_problem

from ..runtime import Call, Caller, Runtime, Session, View
from ._link import Dialling
from ._messages import (
    Answered,
    Asking,
    Forwarded,
    Identity,
    Invocation,
    NotHere,
    Performed,
    Telling,
    encode,
    pack,
)

_LOST = "the link to the node that owns this was lost"


class _Talk(Struct, gc=False):
    """A session while it has calls on the link. The other end knows it by its number."""

    number: int
    calls: int = 0
    caller: Caller | None = None
    is_fenced: bool = True  # over there, as far as we know


class Outbound(Dialling):
    def __init__(self, runtime: Runtime, on_up: Callable[[], None]) -> None:
        super().__init__()
        self.closed = asyncio.Event()
        self._runtime = runtime
        self._on_up = on_up
        self._asking = Asking()
        self._ids = count()
        self._calls: dict[int, tuple[Call, PartitionRoute, _Talk]] = {}
        self._invocations: dict[int, asyncio.Future[Answered]] = {}
        self._talks: dict[Session, _Talk] = {}
        self._spare_numbers: list[int] = []

    @property
    def is_up(self) -> bool:
        return self.has_opened and not self.closed.is_set()

    def forward(self, call: Call, route: "PartitionRoute") -> None:
        request, session, caller = pack(call.request), call.session, call.caller
        if (talk := self._talks.get(session)) is None:
            number = self._spare_numbers.pop() if self._spare_numbers else len(self._talks)
            talk = self._talks[session] = _Talk(number)
        sent = Forwarded(next(self._ids), route.partition, route.attempt, talk.number, request)
        if talk.caller is not caller:
            talk.caller = caller
            sent.identity = Identity(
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
        if talk.is_fenced and not session.fence:
            talk.is_fenced, sent.resumes = False, True
        if isinstance(call.view, View):
            sent.view = call.view.id
        if call.route.only_reads:
            self._runtime.dispatcher.waiting_reads.note(
                session, self, partial(self._drop_reads, session)
            )
        talk.calls += 1
        self._calls[sent.id] = call, route, talk
        self._asking.calls.append(sent)
        self.flush_soon()

    def _drop_reads(self, session: Session) -> None:
        if (talk := self._talks.get(session)) is not None:
            self._asking.unwanted.add(talk.number)
            self.flush_soon()

    async def invoke(self, partition: int | None, procedure: str, arguments: bytes) -> Performed:
        sent = Invocation(next(self._ids), partition, procedure, arguments)
        answer = self._invocations[sent.id] = self.loop.create_future()
        self._asking.invocations.append(sent)
        self.flush_soon()
        answered: Answered = await answer
        if answered.is_sent_back:
            raise NotHere("another node is not ready for this; try again")
        if answered.problem is not None:
            raise from_problem(answered.problem)
        return msgpack.decode(answered.answer, type=Performed)

    def watch(self, space: bytes, is_watched: bool) -> None:
        self._asking.watching[space] = is_watched
        self.flush_soon()

    def note_roster_changed(self) -> None:
        self._asking.roster_changed = True
        self.flush_soon()

    def flush(self) -> None:
        asking, self._asking = self._asking, Asking()
        self.send(encode(asking))

    def on_open(self) -> None:
        for space in self._runtime.views.spaces:
            self.watch(space, True)
        self._on_up()

    def on_frame(self, frame: bytes) -> None:
        telling = _decode_telling(frame)
        for answered in telling.answers:
            if answered.id in self._calls:
                self._return(answered)
            elif not (answer := self._invocations.pop(answered.id)).cancelled():
                answer.set_result(answered)
        self._runtime.views.note_changes(telling.changed)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        calls, self._calls = self._calls, {}
        while self._talks:
            self._runtime.dispatcher.waiting_reads.forget(self._talks.popitem()[0], self)
        for _, route, _ in calls.values():
            route.aim(None)
        for call, route, _ in calls.values():
            if call.route.op.writes:
                advice = "this write may have been saved, so repeat it only with the same key"
                route.finish(call, RankwireError("unavailable", f"{_LOST}; {advice}", unsure=True))
            else:
                route.finish(call, RankwireError("unavailable", f"{_LOST}; try again"))
        for number, answer in self._invocations.items():
            if not answer.cancelled():
                answer.set_result(Answered(number, is_sent_back=True))

    def _return(self, answered: Answered) -> None:
        call, route, talk = self._calls[answered.id]
        result: Any = None
        if answered.problem is not None:
            result = from_problem(answered.problem)
            talk.is_fenced |= result.retry and call.route.op.writes and bool(call.request.seq)
        elif not answered.is_sent_back:
            result = _decoder(call.route.op.answer)(answered.answer)
        del self._calls[answered.id]
        talk.calls -= 1
        if not talk.calls:
            self._spare_numbers.append(self._talks.pop(call.session).number)
            self._asking.unwanted.discard(talk.number)  # it may be another session's by then
            self._runtime.dispatcher.waiting_reads.forget(call.session, self)
        if answered.sources and isinstance(call.view, View):
            call.view.learn(answered.sources)
        if answered.is_sent_back:
            route.take_back(call)
        else:
            route.finish(call, result)


@cache
def _decoder(answer: Any) -> Callable[[Any], Any]:
    return msgpack.Decoder(answer).decode


_decode_telling = msgpack.Decoder(Telling).decode


log = logging.getLogger("rankwire")

Target = Outbound | Literal["here"] | None


class PartitionRoute:
    """Where the calls of one partition go: to this node, to a link, or nowhere for now.

    It changes to a new target only when every call sent to the old one has come back. Meanwhile new
    calls wait, behind any that were sent back. That keeps them in order.
    """

    def __init__(self, runtime: Runtime, partition: int, on_sent_back: Callable[[], None]) -> None:
        self.partition = partition
        self.is_here = False
        self.attempt = 0
        self._runtime = runtime
        self._on_sent_back = on_sent_back
        self._target: Target = None
        self._link: Outbound | None = None
        self._in_flight = 0
        self._sent_back: list[Call] = []
        self._waiting: list[Call] = []
        self._stuck_since: float | None = None  # calls have waited, and none has got through

    @property
    def calls(self) -> int:
        return self._in_flight + len(self._sent_back) + len(self._waiting)

    def aim(self, target: Target) -> None:
        if target is not self._target:
            self._target, self._link, self.is_here = target, None, False
            self._open_if_clear()

    def send(self, call: Call) -> None:
        if self._in_flight + len(self._waiting) >= self._runtime.limits.mailbox:
            raise RankwireError("overloaded", "too many requests wait for another node; try again")
        if self._link is not None:
            self._link.forward(call, self)
            self._in_flight += 1
        elif self._is_out_of_patience():
            raise _unreachable()
        else:
            self._waiting.append(call)

    def finish(self, call: Call, result: Any) -> None:
        self._in_flight -= 1
        self._stuck_since = None
        _answer(call, result)
        if self._link is None:
            self._open_if_clear()

    def take_back(self, call: Call) -> None:
        self._in_flight -= 1
        self._sent_back.append(call)
        if self._link is not None:
            self.aim(None)
        self._on_sent_back()
        self._open_if_clear()

    def expire(self) -> None:
        if (self._sent_back or self._waiting) and self._is_out_of_patience():
            self.refuse_waiting(_unreachable())

    def refuse_waiting(self, error: RankwireError) -> None:
        for call in self._take_waiting():
            _answer(call, error)

    def _is_out_of_patience(self) -> bool:
        """A takeover takes no longer than a lease. Past that, callers are told at once."""
        self._stuck_since = self._stuck_since or monotonic()
        return monotonic() - self._stuck_since > self._runtime.limits.lease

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
