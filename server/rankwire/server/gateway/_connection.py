"""One client on a websocket: its requests in, and its answers and pushes out."""

import asyncio
import time
from collections import deque
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from rankwire.protocol._codec import Unparsed
from rankwire.protocol._errors import CloseCode, RankwireError, to_problem
from rankwire.protocol._requests import Done, Request
from rankwire.protocol._session import (
    Failure,
    Hello,
    Resume,
    Subscribe,
    Success,
    Terms,
    Unsubscribe,
    ViewEnded,
    Welcome,
)

from ..runtime import KIB, MIB, SLICE_S, Call, Caller, Session, Subscriptions, Update, writer_of
from ._frames import to_frame
from ._socket import Socket

if TYPE_CHECKING:
    from ._gateway import Gateway

_FRAME_BYTES = 256 * KIB
_UNSENT_BYTES_MAX = 16 * MIB
_EXPIRY_CHECK_S = 86_400  # timers do not reach as far as `exp` can


class Connection(Socket):
    """Takes requests for one slice of time in a turn, and only as fast as their answers leave.

    While it has any left over it stops reading, so a client that sends too much is slowed by TCP,
    and nobody else notices.
    """

    def __init__(self, gateway: "Gateway", **from_uvicorn: Any) -> None:
        super().__init__(gateway.runtime.limits)
        self._gateway = gateway
        self._runtime = gateway.runtime
        self._serial = next(gateway.serials)
        self._session = Session(Caller("spectator"))
        self._subscriptions: Subscriptions | None = None
        self._frames: deque[bytes] = deque()  # received, not yet decoded
        self._requests: deque[Request[Any] | Unparsed] = deque()  # decoded, not yet taken
        self._outbox: list[Success | Failure | ViewEnded] = []
        self._in_flight = 0
        self._resuming = False
        self._expiry: asyncio.TimerHandle | None = None

    # Receiving

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._gateway.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._gateway.connections.discard(self)

    def on_messages(self, payloads: list[bytes]) -> None:
        self._frames += payloads
        self._take_requests()

    def _take_requests(self) -> None:
        frames, requests, limits = self._frames, self._requests, self._limits
        deadline = perf_counter() + SLICE_S
        while (requests or frames) and self._in_flight < limits.in_flight and not self.congested:
            if requests:
                self._take(requests.popleft())
            else:
                requests += self.codec.decode_requests(frames.popleft(), limits.frame_requests)
            if perf_counter() > deadline and (requests or frames):
                self._resume_soon()
                break
        if self.is_open:
            self.set_reading(not (requests or frames or self.congested))

    def _resume_soon(self) -> None:
        if not self._resuming:
            self._resuming = True
            self.loop.call_soon(self._resume)

    def _resume(self) -> None:
        self._resuming = False
        self._take_requests()

    def _take(self, request: Request[Any] | Unparsed) -> None:
        session, caller = self._session, self._session.caller
        self._in_flight += 1
        try:
            if isinstance(request, Unparsed):
                request = self._parse_request(request)
            if session.fence:
                session.check_fence(request)
            # Resuming is free, or it could use up the credit that the retry has waited for.
            if not caller.trusted and not (session.fence and type(request) is Resume):
                self._gateway.rates.charge(caller, self._serial)
            if request.id is None:
                raise RankwireError("bad_request", "a request needs an `id`: any integer")
            if (route := self._runtime.routes.get(type(request))) is None:
                self._control(request)
            elif route.op.reads:
                self._in_flight += self._extra_weight(request)
                self._runtime.dispatch(Call(session, caller, request, route, self._on_read))
            else:
                self._runtime.dispatch(Call(session, caller, request, route, self._on_done))
        except RankwireError as error:
            session.note_refusal(request, error)
            self._answer(request.id, error)

    def _parse_request(self, unparsed: Unparsed) -> Request[Any]:
        try:
            return unparsed.parse()
        except RankwireError:
            if not self._session.caller.trusted:  # mistakes are not free
                self._gateway.rates.charge(self._session.caller, self._serial)
            raise

    def _extra_weight(self, read: Any) -> int:
        """Large reads count as several, so that the answers in flight are bounded in size too."""
        entries: int = read.entries_asked(self._limits.top_max)
        return entries // 16

    def _control(self, request: Request[Any]) -> None:
        match request:
            case Hello():
                self._answer(request.id, self._hello(request))
            case Subscribe():
                self._views().subscribe(
                    request.read, request.diff, partial(self._answer, request.id)
                )
            case Unsubscribe():
                self._views().unsubscribe(request.view)
                self._answer(request.id, Done())
            case Resume():
                self._session.fence = 0
                self._answer(request.id, Done())

    def _views(self) -> Subscriptions:
        if self._subscriptions is None:
            self._subscriptions = Subscriptions(self._runtime, self._session, self)
        return self._subscriptions

    # Identity

    def _hello(self, request: Hello) -> Welcome:
        session, limits = self._session, self._limits
        caller = self._gateway.authenticator.authenticate(request.token, request.tenant)
        if session.writer is not None and caller.identity != session.caller.identity:
            # Writes sent behind this hello, or retried after it, would count as someone else's.
            raise RankwireError(
                "forbidden", "the new token is someone else's; use a new connection"
            )
        if request.client is not None:
            session.writer = writer_of(caller, request.client)
        session.caller = caller
        if self._subscriptions is not None:
            self._subscriptions.review()
        self._watch_expiry()
        terms = None
        if session.writer is not None:
            left_ms = None
            if caller.expires_at_s is not None:
                left_ms = round(1000 * min(caller.expires_at_s - time.time(), _EXPIRY_CHECK_S))
            terms = Terms(
                session.writer[-16:].hex(),
                limits.frame_bytes,
                limits.frame_requests,
                limits.in_flight,
                left_ms,
            )
        player = caller.id if caller.role == "player" else None
        return Welcome(caller.role, player, caller.tenant, terms)

    def _watch_expiry(self) -> None:
        if self._expiry is not None:
            self._expiry.cancel()
            self._expiry = None
        if (expires_at_s := self._session.caller.expires_at_s) is None:
            return
        if (left_s := expires_at_s - time.time()) > 0:
            self._expiry = self.loop.call_later(min(left_s, _EXPIRY_CHECK_S), self._watch_expiry)
        else:
            self.close(
                CloseCode.TOKEN_EXPIRED, "the token has expired; renew it with hello in time"
            )

    # Sending

    def _on_done(self, call: Call, result: Any) -> None:
        self._answer(call.request.id, result)

    def _on_read(self, call: Call, result: Any) -> None:
        self._in_flight -= self._extra_weight(call.request)
        self._answer(call.request.id, result)

    def _answer(self, request_id: int | None, result: Any) -> None:
        """All that one turn of the loop answers leaves in one write."""
        self._in_flight -= 1
        if not self._outbox:
            self._gateway.flush_soon(self)
        if isinstance(result, RankwireError):
            self._outbox.append(Failure(request_id, to_problem(result)))
        else:
            self._outbox.append(Success(request_id, result))

    def flush(self) -> None:
        messages, self._outbox = self._outbox, []
        if messages and self.is_open:
            encode = self.codec.encode
            payload = encode(messages if len(messages) > 1 else messages[0])
            # Many clients refuse large frames, so large answers are not made larger by batching.
            for each in (payload,) if len(payload) <= _FRAME_BYTES else map(encode, messages):
                self.write(to_frame(each, self.first_byte))
                if self.congested and self.transport.get_write_buffer_size() > _UNSENT_BYTES_MAX:
                    self.transport.abort()
                    break
        if self._requests or self._frames:
            self._resume_soon()

    def push(self, update: Update) -> None:
        codec = self.codec
        if (frame := update.encoded.get(codec)) is None:
            frame = update.encoded[codec] = to_frame(codec.encode(update.push), self.first_byte)
        if self._outbox:
            self.flush()  # it may hold the answer to this view's `subscribe`
        self.write(frame)

    def end_view(self, view_id: str, error: RankwireError) -> None:
        self._outbox.append(ViewEnded(view_id, to_problem(error)))
        self.flush()

    def on_drained(self) -> None:
        if self._subscriptions is not None:
            self._subscriptions.catch_up()
        self.loop.call_soon(self._take_requests)

    def on_closing(self) -> None:
        self.flush()
        self._frames.clear()
        self._requests.clear()
        if self._expiry is not None:
            self._expiry.cancel()
        if self._subscriptions is not None:
            self._subscriptions.close()
            self._subscriptions = None
