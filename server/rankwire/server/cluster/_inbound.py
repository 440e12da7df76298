"""The answering end of a link: another node's calls, run here as if its clients were ours."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import partial
from time import perf_counter
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Raw, msgpack

from rankwire.protocol import RankwireError, to_problem

from ..runtime import SLICE_S, Call, Caller, Session, explain
from ._invoker import Invoker, LocalNode
from ._link import Dialled
from ._messages import Answered, Asking, Forwarded, Invocation, NotHere, Telling, encode, unpack


class _Sources:
    """Stands in for a view on the other node, and notes what it is to be told."""

    def __init__(self, view_id: str, turns: WeakValueDictionary[str, asyncio.Lock]) -> None:
        self.found: set[bytes | int] = set()
        self.depend_on = self.expire_at = self.found.add
        self._view_id = view_id
        self._turns = turns

    @property
    def turn(self) -> asyncio.Lock:
        return self._turns.setdefault(self._view_id, asyncio.Lock())


class Inbound(Dialled):
    def __init__(
        self, local: LocalNode, invoker: Invoker, links: set["Inbound"], node: int
    ) -> None:
        """While it is connected, it is in `links`."""
        super().__init__()
        self.node = node
        self._local = local
        self._invoker = invoker
        self._links = links
        self._runtime = local.runtime
        self._telling = Telling()
        self._backlog: deque[Forwarded | int] = deque()  # a number is an unwanted session's
        self._sessions = defaultdict[int, Session](lambda: Session(Caller("spectator")))
        self._sent_back: dict[int, int] = {}  # by partition, the attempt
        self._watched: set[bytes] = set()
        self._resting: dict[bytes, bool] = {}  # by space, whether it has changed again
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._links.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._links.discard(self)
        self._backlog.clear()
        for session in self._sessions.values():
            self._runtime.dispatcher.waiting_reads.abandon(session)

    def note_changes(self, spaces: Iterable[bytes]) -> None:
        """Each is told at once, and then no more often than its views would be pushed."""
        for space in self._watched.intersection(spaces):
            if space in self._resting:
                self._resting[space] = True
                continue
            self._resting[space] = False
            self.loop.call_later(self._runtime.limits.push_interval, self._end_rest, space)
            self._telling.changed.append(space)
            self.flush_soon()

    def _end_rest(self, space: bytes) -> None:
        if self._resting.pop(space):
            self.note_changes([space])

    def flush(self) -> None:
        telling, self._telling = self._telling, Telling()
        self.send(encode(telling))

    def on_frame(self, frame: bytes) -> None:
        asking = _decode_asking(frame)
        for space, is_watched in asking.watching.items():
            (self._watched.add if is_watched else self._watched.discard)(space)
        if asking.roster_changed:
            self._local.lease.hurry()
        for invocation in asking.invocations:
            self._runtime.tasks.spawn(self._perform(invocation))
        if not asking.calls:
            self.flush_soon()
        if not self._backlog and (asking.calls or asking.unwanted):
            self.loop.call_soon(self._take_some)
        self._backlog += asking.calls
        self._backlog += asking.unwanted

    def _take_some(self) -> None:
        """For a slice. The other node bounds the backlog, by what it has in flight."""
        backlog, deadline = self._backlog, perf_counter() + SLICE_S
        while backlog and perf_counter() < deadline:
            if isinstance(sent := backlog.popleft(), int):
                self._runtime.dispatcher.waiting_reads.drop(self._sessions[sent])
            else:
                self._take(sent)
        if backlog:
            self.loop.call_soon(self._take_some)

    def _take(self, sent: Forwarded) -> None:
        session = self._sessions[sent.session]
        if (who := sent.identity) is not None:
            session.caller = Caller(
                who.role, who.tenant, who.id, who.name, who.scopes, who.spectates
            )
            session.caller.address, session.caller.visit = who.address, who.visit
            session.writer = who.writer
        if sent.resumes:
            session.fence = 0
        partition = sent.partition
        if not self._local.serves(partition) or self._sent_back.get(partition) == sent.attempt:
            self._sent_back[partition] = sent.attempt
            self._tell(Answered(sent.id, is_sent_back=True))
            return
        try:
            request = unpack(sent.request)
        except RankwireError as error:  # it is from a later version
            self._tell(Answered(sent.id, problem=to_problem(error)))
            return
        route, done = self._runtime.dispatcher.routes[type(request)], partial(self._answer, sent.id)
        view = None if sent.view is None else _Sources(sent.view, self._turns)
        self._runtime.dispatcher.dispatch(Call(session, session.caller, request, route, done, view))

    def _answer(self, number: int, call: Call, result: Any) -> None:
        if isinstance(result, RankwireError):
            answered = Answered(number, problem=to_problem(result))
        else:
            answered = Answered(number, result)
        if isinstance(call.view, _Sources):
            answered.sources = list(call.view.found)
        self._tell(answered)

    async def _perform(self, invocation: Invocation) -> None:
        answered = Answered(invocation.id, is_sent_back=True)
        try:
            if self._runtime.node.out_of_service is None:
                performed = await self._invoker.perform(
                    invocation.partition, invocation.procedure, invocation.arguments
                )
                answered = Answered(invocation.id, Raw(encode(performed)))
        except NotHere:
            pass
        except Exception as error:
            answered = Answered(invocation.id, problem=to_problem(explain(error)))
        finally:
            self._tell(answered)

    def _tell(self, answered: Answered) -> None:
        self._telling.answers.append(answered)
        self.flush_soon()


_decode_asking = msgpack.Decoder(Asking).decode
