"""Serves one websocket client: takes its requests, and sends its answers and pushes."""

import asyncio
import time
from collections import deque
from functools import partial
from time import perf_counter
from typing import Any

from websockets.datastructures import Headers

from rankwire.protocol import (
    CloseCode,
    Done,
    Failure,
    Hello,
    NotText,
    RankwireError,
    Request,
    Resume,
    Subscribe,
    Success,
    Terms,
    Unparsed,
    Unsubscribe,
    ViewEnded,
    Waiting,
    Welcome,
    to_problem,
)

from ..runtime import KIB, MIB, SLICE_S, Call, Caller, Session, Subscriptions, Update, writer_of
from ..store import SharedStore
from ._admission import BYTES_A_CHARGE, ConnectionSlot
from ._frames import to_frame
from ._metrics import TIMED_EVERY
from ._parking import ParkedCalls
from ._providers import KeyFetchPending
from ._state import RUN_MAX, GatewayState
from ._websocket import WebSocketProtocol

_FRAME_BYTES = 256 * KIB
_UNSENT_BYTES_MAX = 16 * MIB
_EXPIRY_CHECK_S = 86_400  # `exp` can be further away than a timer can wait
_DECODED_GROWTH = 32  # a frame of empty lists takes about this many times its size, once decoded
_REST_PER_BUSY = 19
_REST_MAX_S = 2


class Connection(WebSocketProtocol):
    """Takes requests for a short time in each turn of the loop, and no faster than answers leave.

    It stops reading while requests are left over, so TCP slows a client that sends too much. A
    client with no API key must also pause if its refused requests keep the server busy.
    """

    __slots__ = (
        "_busy_s",
        "_expiry",
        "_frame_bytes",
        "_frames",
        "_gateway",
        "_in_flight",
        "_meter",
        "_outbox",
        "_parked",
        "_requests",
        "_resuming",
        "_runtime",
        "_session",
        "_slot",
        "_subscriptions",
        "_waiting",
        "_was_refused",
    )

    def __init__(self, gateway: GatewayState, slot: ConnectionSlot) -> None:
        super().__init__(gateway.socket_limits)
        self._gateway = gateway
        self._runtime = gateway.runtime
        self._slot = slot
        self._session = Session(Caller("spectator"))
        self._meter = gateway.metrics.meter_of(None)
        self._subscriptions: Subscriptions | None = None
        self._frames: deque[bytes] = deque()  # received, not yet decoded
        self._requests: deque[Request[Any] | Unparsed] = deque()  # decoded, not yet taken
        self._outbox: list[Success | Failure | ViewEnded | Waiting] = []
        self._in_flight = 0  # without the parked calls
        self._parked: ParkedCalls | None = None
        if isinstance(self._runtime.store, SharedStore):
            self._parked = ParkedCalls(self._limits, self._note_parked)
            self._session.on_wait = self._park
        self._frame_bytes = 0  # of the frame that `_requests` came from
        self._resuming = False
        self._waiting = False  # for the rate limit, a pause, or the key that a `hello` needs
        self._busy_s = 0.0  # time in full slices since it last paused or had no requests
        self._was_refused = False
        self._expiry: asyncio.TimerHandle | None = None

    @property
    def caller(self) -> Caller:
        return self._session.caller

    @property
    def is_owed_answers(self) -> bool:
        return self._in_flight > 0 or bool(self._outbox or self._parked)

    # Receiving

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._gateway.connections.add(self)
        self._slot.cut_off = self._cut_off

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._gateway.connections.discard(self)
        self._slot.leave()

    def on_handshake(self, headers: Headers) -> None:
        perimeter = self._gateway.perimeter
        for origin in headers.get_all("origin"):
            perimeter.check_origin(origin, next(iter(headers.get_all("host")), None))
        self._become(self.caller)

    def on_buffers(self) -> None:
        decoded = self._frame_bytes * _DECODED_GROWTH if self._requests else 0
        self._slot.buffer(self.buffered_bytes + sum(map(len, self._frames)) + decoded)

    def _cut_off(self) -> None:
        self.transport.abort()
        self.drop_buffers()
        self._frames.clear()
        self._requests.clear()

    def on_messages(self, payloads: list[bytes]) -> None:
        self._frames += payloads
        # Small requests cost less when all sockets are read first, and all requests run afterwards.
        # They must not wait if a control frame came with them, because it may be a close.
        if self._wire is None and len(self._frames) == 1 and len(payloads[0]) <= BYTES_A_CHARGE:
            self._resume_soon()
        else:
            self._take_now()

    def _take_now(self) -> None:
        self._take_requests()
        self._gateway.dispatch_lone_writes()

    def _take_requests(self) -> None:
        self._resuming = False
        frames, requests, limits = self._frames, self._requests, self._limits
        deadline = perf_counter() + SLICE_S
        while (requests or frames) and self._in_flight < limits.in_flight:
            if self.congested or self._waiting:
                break
            if not requests:
                self._frame_bytes = size = len(frames[0])
                if size > BYTES_A_CHARGE and not self._can_afford(size):
                    break
                requests += self.codec.decode_requests(frames.popleft(), limits.frame_requests)
            if requests and not (len(requests) > 1 and self._take_run()):
                self._take(requests.popleft())
            if (now := perf_counter()) > deadline:
                self._busy_s += now - deadline + SLICE_S
                if requests or frames:
                    self._resume_soon()
                break
        if self._busy_s:
            self._pace()
        if self.is_open:
            self.set_reading(not (requests or frames or self.congested or self._waiting))
            if requests or frames or self._slot.buffered_bytes:
                self.on_buffers()

    def _can_afford(self, frame_bytes: int) -> bool:
        """Pauses if the answer is no. Refusing an unread frame would leave requests unanswered."""
        try:
            self._slot.charge_for_size(frame_bytes)
        except RankwireError as error:
            self._wait((error.retry_after_ms or 0) / 1000)
            return False
        return True

    def _pace(self) -> None:
        """Refusing takes time too, so a client that floods us gets a twentieth of the loop."""
        if self._was_refused and not (self._waiting or self.caller.trusted):
            self._wait(self._busy_s * _REST_PER_BUSY)
        elif self._requests or self._frames:
            return
        self._busy_s, self._was_refused = 0.0, False

    def _wait(self, delay_s: float) -> None:
        self._waiting = True
        self.loop.call_later(min(delay_s, _REST_MAX_S), self._go_on)

    def _go_on(self) -> None:
        self._waiting = False
        self._take_now()

    def _resume_soon(self) -> None:
        if not self._resuming:
            self._resuming = True
            self._gateway.call_soon(self, self._take_requests)

    def _take_run(self) -> bool:
        """Takes a game server's next requests together, if they are of an op that allows it."""
        session, requests, dispatcher = self._session, self._requests, self._runtime.dispatcher
        kind: type = type(requests[0])
        caller, route = session.caller, dispatcher.routes.get(kind)
        if route is None or route.run_key is None or not caller.trusted:
            return False
        calls, done, meter = [], self._on_done, self._meter
        for _ in range(min(RUN_MAX, len(requests), self._limits.in_flight - self._in_flight)):
            if type(requests[0]) is not kind or requests[0].id is None:
                break
            calls.append(Call(session, caller, requests.popleft(), route, done))
        if not calls:
            return False
        counted = meter.requests[kind]
        step = 1 if meter.extra_timings else TIMED_EVERY
        for n in range(-counted % step, len(calls), step):
            calls[n].done = meter.timed(done, counted + n + 1)
        meter.requests[kind] += len(calls)
        self._in_flight += len(calls)
        dispatcher.dispatch_run(calls)
        return True

    def _take(self, request: Request[Any] | Unparsed) -> None:
        session, caller = self._session, self._session.caller
        self._in_flight += 1
        try:
            if isinstance(request, Unparsed):
                request = self._parse_request(request)
            kind, meter = type(request), self._meter
            if session.fence:
                session.check_fence(request)
            # Resuming is free, or it could use up the credit that the retry has waited for.
            if not caller.trusted and not (session.fence and kind is Resume):
                self._charge(request)
            meter.requests[kind] = count = meter.requests[kind] + 1
            if request.id is None:
                raise RankwireError("bad_request", "a request needs an `id`: any integer")
            if (route := self._runtime.dispatcher.routes.get(kind)) is None:
                self._control(request)
                return
            call = Call(session, caller, request, route, self._on_done)
            if route.op.reads:
                call.done = self._on_read
                self._runtime.host.read_quota.meter(call)
                self._in_flight += self._extra_weight(request)
            if count % TIMED_EVERY == 1 or meter.extra_timings:
                call.done = meter.timed(call.done, count)
            if route.run_key is None or self._requests or self._frames:
                self._runtime.dispatcher.dispatch(call)
            else:  # no request is behind it, so it can wait for those of other sockets
                self._gateway.lone_writes[call] = self
        except RankwireError as error:
            session.note_refusal(request, error)
            self._answer(request.id, error)

    def _charge(self, request: Request[Any]) -> None:
        try:
            self._slot.charge()
        except RankwireError:
            # A game server must get in, even if it shares its address with a flood.
            if not (type(request) is Hello and self._gateway.authenticator.is_key(request.token)):
                raise

    def _parse_request(self, unparsed: Unparsed) -> Request[Any]:
        try:
            return unparsed.parse()
        except NotText:
            self.close(CloseCode.NOT_UTF8, "a text frame must be UTF-8")
            raise
        except RankwireError:
            if not self._session.caller.trusted:  # a bad request counts against the rate too
                self._slot.charge()
            raise

    def _extra_weight(self, read: Any) -> int:
        """Large reads count as several, so that the answers in flight are bounded in size too."""
        entries: int = read.entries_asked(self._limits.top_max)
        return entries // 16

    def _park(self, call: Call) -> None:
        if self._parked is not None:
            self._parked.add(
                call, 1 + (self._extra_weight(call.request) if call.route.op.reads else 0)
            )

    def _note_parked(self, weight: int) -> None:
        self._in_flight -= weight
        self._gateway.call_soon(self, self.flush)

    def _control(self, request: Request[Any]) -> None:
        match request:
            case Hello():
                self._greet(request, may_wait=True)
            case Subscribe():
                answer = partial(self._answer, request.id)
                self._views().subscribe(request.read, request.diff, answer)
            case Unsubscribe():
                self._views().unsubscribe(request.view)
                self._answer(request.id, Done())
            case Resume():
                self._session.fence = 0
                self._answer(request.id, Done())

    def _views(self) -> Subscriptions:
        if self._subscriptions is None:
            self._subscriptions = Subscriptions(self._runtime.views, self._session, self)
        return self._subscriptions

    # Identity

    def _greet(self, request: Hello, may_wait: bool) -> None:
        """Answers a `hello`. While a provider's key is fetched for it, later requests wait."""

        def try_again(_: object) -> None:
            if self.is_open:
                self._greet(request, may_wait=False)
                self._go_on()

        try:
            authenticate = self._gateway.authenticator.authenticate
            caller = authenticate(request.token, request.tenant, may_wait)
            self._answer(request.id, self._welcome(request, caller))
        except KeyFetchPending as pending:
            self._waiting = True
            pending.fetched.add_done_callback(try_again)
        except RankwireError as error:
            self._answer(request.id, error)

    def _become(self, caller: Caller) -> None:
        self._slot.become(caller)
        caller.address = self._slot.address.limited_as(caller)
        self._session.caller = caller
        self._meter = self._gateway.metrics.meter_of(caller.tenant)

    def _welcome(self, request: Hello, caller: Caller) -> Welcome:
        session, limits = self._session, self._limits
        if session.writer is not None and caller.identity != session.caller.identity:
            # Writes sent behind this hello, or retried after it, would count as someone else's.
            raise RankwireError(
                "forbidden", "the new token is someone else's; use a new connection"
            )
        self._become(caller)
        if request.client is not None:
            session.writer = writer_of(caller, request.client)
        if self._subscriptions is not None:
            self._subscriptions.review()
        if self._parked is not None:
            self._parked.is_reported = request.waiting
        self._watch_expiry()
        terms = None
        if session.writer is not None:
            left_ms = None
            if caller.expires_at_s is not None:
                left_ms = round(1000 * min(caller.expires_at_s - time.time(), _EXPIRY_CHECK_S))
            sizes = limits.frame_bytes, limits.frame_requests, limits.in_flight
            writer, caller_id = session.writer[-16:].hex(), writer_of(caller, "")[-16:].hex()
            terms = Terms(writer, *sizes, left_ms, caller_id, self._runtime.clock.now_ms())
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
        if self._outbox and not isinstance(result, RankwireError):  # as for most of a run
            self._in_flight -= 1
            self._outbox.append(Success(call.request.id, result))
        else:
            self._answer(call.request.id, result)

    def _on_read(self, call: Call, result: Any) -> None:
        self._in_flight -= self._extra_weight(call.request)
        self._answer(call.request.id, result)

    def _answer(self, request_id: int | None, result: Any) -> None:
        """Queues an answer. All answers from one turn of the loop leave in one write."""
        self._in_flight -= 1
        if self._session.is_gone:
            return
        if not self._outbox:
            self._gateway.call_soon(self, self.flush)
        if isinstance(result, RankwireError):
            self._was_refused = True
            self._meter.errors[result.code] += 1
            self._outbox.append(Failure(request_id, to_problem(result)))
        else:
            self._outbox.append(Success(request_id, result))

    def flush(self) -> None:
        messages, self._outbox = self._outbox, []
        if self._parked is not None and (report := self._parked.take_report()) is not None:
            messages.append(report)
        if messages and self.is_open:
            encode = self.codec.encode
            payload = encode(messages if len(messages) > 1 else messages[0])
            # Many clients refuse large frames, so large answers are not made larger by batching.
            for each in (payload,) if len(payload) <= _FRAME_BYTES else map(encode, messages):
                self.write(to_frame(each, self.first_byte))
                if self.congested and self.transport.get_write_buffer_size() > _UNSENT_BYTES_MAX:
                    self.transport.abort()
                    break
            if self.congested:
                self.on_buffers()
        if self._requests or self._frames:
            self._resume_soon()

    def push(self, update: Update) -> None:
        codec = self.codec
        if (frame := update.encoded.get(codec)) is None:
            frame = update.encoded[codec] = to_frame(codec.encode(update.push), self.first_byte)
        if self._outbox:
            self.flush()  # it may hold the answer to this view's `subscribe`
        if not (transport := self.transport).is_closing():
            transport.write(frame)

    def end_view(self, view_id: str, error: RankwireError) -> None:
        self._outbox.append(ViewEnded(view_id, to_problem(error)))
        self.flush()

    def on_drained(self) -> None:
        if self._subscriptions is not None:
            self._subscriptions.catch_up()
        self._resume_soon()

    def on_closing(self) -> None:
        self.flush()
        self._runtime.dispatcher.waiting_reads.abandon(self._session)
        self._session.on_wait = self._parked = None  # they refer back to this connection
        self._frames.clear()
        self._requests.clear()
        if self._expiry is not None:
            self._expiry.cancel()
        if self._subscriptions is not None:
            self._subscriptions.close()
            self._subscriptions = None
