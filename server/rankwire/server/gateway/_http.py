"""Defines the HTTP routes: `POST /v1/<op>` for each op, the probes, and the web pages.

An op is served by callbacks, as on the websocket, because a task would cost more than a submit.
The other routes are coroutines.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

from msgspec import DecodeError

from rankwire.protocol import JSON, Op, RankwireError, Request, find_op, parse

from ..runtime import ROOT, Call, Caller, Session
from ._admission import BYTES_A_CHARGE
from ._cors import add_cors_headers, answer_preflight, is_preflight
from ._http_connection import HttpConnection
from ._http_messages import HttpRequest, Response, refusal, success
from ._metrics import TIMED_EVERY, RequestMeter, as_text
from ._pages import find_page
from ._perimeter import ClientAddress
from ._providers import KeyFetchPending
from ._state import GatewayState

log = logging.getLogger("rankwire")

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_GET = (b"GET", b"HEAD")


def serve_http(gateway: GatewayState, connection: HttpConnection, request: HttpRequest) -> None:
    exchange = _Exchange(gateway, connection, request)
    exchange.attempt(exchange.route)


class _Exchange:
    """One request, on its way to its response."""

    __slots__ = ("_connection", "_gateway", "_meter", "_request")

    def __init__(
        self, gateway: GatewayState, connection: HttpConnection, request: HttpRequest
    ) -> None:
        self._gateway = gateway
        self._connection = connection
        self._request = request
        self._meter: RequestMeter | None = None  # only ops are counted

    def attempt(self, step: Callable[..., None], *arguments: Any) -> None:
        """Runs one step. If it raises, that is the response."""
        try:
            step(*arguments)
        except Exception as error:
            self._refuse(error)

    def route(self) -> None:
        request = self._request
        folder, _, name = request.path.rpartition("/")
        if is_preflight(request):
            self._respond(answer_preflight(self._gateway.perimeter, request))
        elif folder == "/v1" and name:
            if self._allows(b"POST"):
                self._begin_op(name, may_wait=True)
        elif request.path == "/console/session":
            if self._allows(b"POST", b"DELETE"):
                self._spawn(self._console_session)
        elif request.path == "/metrics":
            if self._allows(*_GET):
                self._spawn(self._scrape)
        elif request.path in ("/healthz", "/readyz"):
            if self._allows(*_GET):
                error = self._gateway.unready() if request.path == "/readyz" else None
                self._respond(success({}) if error is None else refusal(error))
        elif (page := find_page(request)) is None:
            raise RankwireError("not_found", "Not Found; ops are at POST /v1/<op>")
        elif self._allows(*_GET):
            self._respond(page)

    def _allows(self, *methods: bytes) -> bool:
        """Refuses the request if the answer is no."""
        if self._request.method in methods:
            return True
        error = RankwireError("bad_request", "Method Not Allowed; ops are at POST /v1/<op>")
        response, allowed = refusal(error), b", ".join(methods).decode()
        self._respond(Response(405, {**response.headers, "allow": allowed}, response.body))
        return False

    def _spawn(self, route: Callable[[], Awaitable[Response]]) -> None:
        async def run() -> None:
            try:
                self._respond(await route())
            except Exception as error:
                self._refuse(error)

        self._gateway.runtime.tasks.spawn(run())

    def _respond(self, response: Response) -> None:
        add_cors_headers(self._gateway.perimeter, self._request, response)
        self._connection.respond(self._request, response)

    def _refuse(self, error: Exception) -> None:
        if not isinstance(error, RankwireError):
            log.error("serving an HTTP request failed", exc_info=error)
            error = RankwireError("internal", "the server failed; its log says why")
        if self._meter is not None:
            self._meter.errors[error.code] += 1
        self._respond(refusal(error))

    # Ops

    def _begin_op(self, name: str, may_wait: bool) -> None:
        metrics = self._gateway.metrics
        try:
            caller, address = self._identify(may_wait)
        except KeyFetchPending as pending:
            pending.fetched.add_done_callback(lambda _: self.attempt(self._begin_op, name, False))
            return
        except RankwireError:
            self._meter = metrics.meter_of(None)
            raise
        self._meter = meter = metrics.meter_of(caller.tenant)
        op = find_op(name, "not_found")
        if not op.http:
            raise RankwireError("not_found", f"{op.name} works only on the websocket, at /ws")
        self._connection.await_body(partial(self.attempt, self._run_op, op, caller, address, meter))

    def _run_op(self, op: Op, caller: Caller, address: ClientAddress, meter: RequestMeter) -> None:
        runtime, body = self._gateway.runtime, self._request.body
        if len(body) > (size_max := runtime.limits.frame_bytes):
            remedy = "send less, or raise limits.frame_bytes"
            raise RankwireError("too_large", f"a request takes at most {size_max} bytes; {remedy}")
        if extra := len(body) // BYTES_A_CHARGE:
            self._gateway.admission.charge(caller, address, extra)
        dispatcher, session = runtime.dispatcher, Session(caller)
        route = dispatcher.routes[op.request]
        call = Call(session, caller, _decode(op, body), route, self._on_done)
        meter.requests[op.request] = count = meter.requests[op.request] + 1
        if count % TIMED_EVERY == 1 or meter.extra_timings:
            call.done = meter.timed(call.done, count)
        if route.only_reads:
            self._connection.on_hang_up = partial(dispatcher.waiting_reads.abandon, session)
        if op.reads:
            dispatcher.dispatch_read(call)
        else:
            dispatcher.dispatch(call)

    def _on_done(self, call: Call, result: Any) -> None:
        if call.session.is_gone:
            return
        if isinstance(result, RankwireError):
            self._refuse(result)
        else:
            self.attempt(self._answer, result)

    def _answer(self, answer: Any) -> None:
        self._respond(success(answer))

    # Other routes

    async def _console_session(self) -> Response:
        gateway, request = self._gateway, self._request
        gateway.admission.charge(Caller("spectator"), self._address())
        gateway.perimeter.check_origin(request.header(b"origin"), request.header(b"host"))
        token = _bearer(request) or ""
        if request.method == b"DELETE":
            await gateway.authenticator.sign_out(token)
            return success({})
        response = success(await gateway.authenticator.sign_in(token))
        return Response(200, {**response.headers, "cache-control": "no-store"}, response.body)

    async def _scrape(self) -> Response:
        # A web page on the scraper's machine has the same address, but it sends an origin.
        if not self._address().may_scrape or b"origin" in self._request.headers:
            try:
                caller, _ = self._identify(may_wait=True)
            except KeyFetchPending as pending:
                await asyncio.wait([pending.fetched])
                caller, _ = self._identify(may_wait=False)
            if not (caller.trusted and caller.id == ROOT):
                raise RankwireError(
                    "forbidden",
                    "send RANKWIRE_API_KEY, or list this address in server.metrics_addresses",
                )
        text = as_text(await self._gateway.collect_all())
        return Response(200, {"content-type": _METRICS_TYPE}, text)

    # The caller

    def _address(self) -> ClientAddress:
        return self._gateway.perimeter.behind(self._connection.slot.address, self._request)

    def _identify(self, may_wait: bool) -> tuple[Caller, ClientAddress]:
        """Returns who is calling and from where, and charges their rate limits."""
        gateway, request, address = self._gateway, self._request, self._address()
        try:
            if b"origin" in request.headers:
                gateway.perimeter.check_origin(request.header(b"origin"), request.header(b"host"))
            tenant = request.header(b"rankwire-tenant")
            caller = gateway.authenticator.authenticate(_bearer(request), tenant, may_wait)
        except RankwireError:
            gateway.admission.charge(Caller("spectator"), address)
            raise
        gateway.admission.charge(caller, address)
        caller.address = address.limited_as(caller)
        if caller.trusted and not address.is_relayed:
            self._connection.slot.note_key()
        return caller, address


def _bearer(request: HttpRequest) -> str | None:
    scheme, _, credential = (request.header(b"authorization") or "").partition(" ")
    if scheme and scheme.lower() != "bearer":
        raise RankwireError("unauthenticated", "send the header as Authorization: Bearer TOKEN")
    return credential.strip() if scheme else None


def _decode(op: Op, body: bytearray) -> Request[Any]:
    """A valid body is decoded in one pass. Any other goes the long way, which explains mistakes."""
    try:
        return _decoder_of(op.request)(body)
    except (DecodeError, ValueError, RecursionError):
        pass
    fields = JSON.decode(bytes(body)) if body.strip() else {}
    if not isinstance(fields, dict) or fields.setdefault("op", op.name) != op.name:
        raise RankwireError("bad_request", f"the body is a JSON object of {op.name}'s fields")
    return parse(fields)


@cache
def _decoder_of(kind: type) -> Callable[[bytearray], Request[Any]]:
    decode: Callable[[bytearray], Request[Any]] = JSON.decoder(kind).decode
    return decode
