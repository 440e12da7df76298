"""Defines the HTTP routes: `POST /v1/<op>` for each op, the probes, and the web pages."""

import asyncio
import math
from time import perf_counter
from typing import Any

from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from rankwire.protocol import HTTP_STATUS, JSON, RankwireError, find_op, parse, to_problem

from ..runtime import ROOT, Caller, Runtime, Session
from ._admission import BYTES_A_CHARGE, ConnectionSlot
from ._metrics import TIMED_EVERY
from ._pages import page_routes
from ._perimeter import ClientAddress, NetworkPolicy
from ._providers import KeyFetchPending
from ._state import GatewayState

_PREFLIGHT_TTL_S = 7200
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def http_app(gateway: GatewayState) -> ASGIApp:
    runtime, metrics = gateway.runtime, gateway.metrics

    async def call(request: Request) -> Response:
        meter = metrics.meter_of(None)
        try:
            caller, address = await _identify(gateway, request)
            meter = metrics.meter_of(caller.tenant)
            op = find_op(request.path_params["op"], "not_found")
            if not op.http:
                raise RankwireError("not_found", f"{op.name} works only on the websocket, at /ws")
            body = await _read_body(request, runtime.limits.frame_bytes)
            if extra := len(body) // BYTES_A_CHARGE:
                gateway.admission.charge(caller, address, extra)
            fields = JSON.decode(body) if body.strip() else {}
            if not isinstance(fields, dict) or fields.setdefault("op", op.name) != op.name:
                raise RankwireError(
                    "bad_request", f"the body is a JSON object of {op.name}'s fields"
                )
            asked, started = parse(fields), perf_counter()
            del body, fields
            meter.requests[op.request] = count = meter.requests[op.request] + 1
            answer = await _ask(runtime, request, Session(caller), asked)
            if count % TIMED_EVERY == 1 or meter.extra_timings:
                meter.observe(op, count, started)
            return _json({"ok": answer})
        except RankwireError as error:
            meter.errors[error.code] += 1
            return _refusal(error)
        except ClientDisconnect:
            return Response(status_code=400)

    async def console_session(request: Request) -> Response:
        gateway.admission.charge(Caller("spectator"), _address(gateway, request))
        gateway.perimeter.check_origin(request.headers.get("origin"), request.headers.get("host"))
        token = _bearer(request) or ""
        if request.method == "DELETE":
            await gateway.authenticator.sign_out(token)
            return _json({"ok": {}})
        session = await gateway.authenticator.sign_in(token)
        return _json({"ok": session}, headers={"cache-control": "no-store"})

    async def probe(request: Request) -> Response:
        error = gateway.unready() if request.scope["path"] == "/readyz" else None
        return _json({"ok": {}}) if error is None else _refusal(error)

    async def scrape(request: Request) -> Response:
        # A web page on the scraper's machine has the same address, but it sends an origin.
        if not _address(gateway, request).may_scrape or "origin" in request.headers:
            caller, _ = await _identify(gateway, request)
            if not (caller.trusted and caller.id == ROOT):
                raise RankwireError(
                    "forbidden",
                    "send RANKWIRE_API_KEY, or list this address in server.metrics_addresses",
                )
        return Response(generate_latest(metrics.registry), media_type=_METRICS_TYPE)

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, RankwireError):
            return _refusal(error)
        assert isinstance(error, HTTPException)
        code = "not_found" if error.status_code == 404 else "bad_request"
        problem = to_problem(RankwireError(code, f"{error.detail}; ops are at POST /v1/<op>"))
        return _json({"error": problem}, error.status_code, dict(error.headers or {}))

    app = Starlette(
        routes=[
            Route("/v1/{op}", call, methods=["POST"]),
            Route("/console/session", console_session, methods=["POST", "DELETE"]),
            Route("/healthz", probe),
            Route("/readyz", probe),
            Route("/metrics", scrape),
            *page_routes(),
        ],
        exception_handlers={HTTPException: refuse, RankwireError: refuse},
    )
    # Behind a proxy, such a redirect would lose https:// and the proxy's path prefix.
    app.router.redirect_slashes = False
    return _Cors(app, gateway)


class _Cors:
    """Applies CORS with the current origins. It allows no cookies, because tokens use a header."""

    def __init__(self, app: ASGIApp, gateway: GatewayState) -> None:
        self.app = app
        self._gateway = gateway
        self._perimeter: NetworkPolicy | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._perimeter is not self._gateway.perimeter:  # a reload has replaced it
            self._perimeter = self._gateway.perimeter
            self._middleware = CORSMiddleware(
                self.app,
                allow_origin_regex=self._perimeter.allowed_origins.pattern,
                allow_methods=["GET", "POST"],
                allow_headers=["*"],  # tracing libraries add headers that a page cannot stop
                expose_headers=["retry-after"],
                max_age=_PREFLIGHT_TTL_S,
            )
        await self._middleware(scope, receive, send)


def _address(gateway: GatewayState, request: Request) -> ClientAddress:
    slot: ConnectionSlot = request.state.slot
    return gateway.perimeter.behind(slot.address, request.scope)


async def _identify(gateway: GatewayState, request: Request) -> tuple[Caller, ClientAddress]:
    """Returns who is calling and from where, and charges their rate limits."""
    address, slot = _address(gateway, request), request.state.slot
    try:
        gateway.perimeter.check_origin(request.headers.get("origin"), request.headers.get("host"))
        caller = await _authenticate(gateway, request)
    except RankwireError:
        gateway.admission.charge(Caller("spectator"), address)
        raise
    gateway.admission.charge(caller, address)
    caller.address = address.limited_as(caller)
    if caller.trusted and not address.is_relayed:
        slot.note_key()
    return caller, address


def _bearer(request: Request) -> str | None:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme and scheme.lower() != "bearer":
        raise RankwireError("unauthenticated", "send the header as Authorization: Bearer TOKEN")
    return credential.strip() if scheme else None


async def _authenticate(gateway: GatewayState, request: Request) -> Caller:
    token, tenant = _bearer(request), request.headers.get("rankwire-tenant")
    try:
        return gateway.authenticator.authenticate(token, tenant, may_wait=True)
    except KeyFetchPending as pending:
        await asyncio.wait([pending.fetched])
        return gateway.authenticator.authenticate(token, tenant, may_wait=False)


async def _ask(runtime: Runtime, request: Request, session: Session, asked: Any) -> Any:
    """Runs the request. A read is dropped if the client hangs up before its answer."""

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        runtime.dispatcher.waiting_reads.abandon(session)

    answer = runtime.dispatcher.ask(session, asked)
    if not answer.done() and runtime.dispatcher.routes[type(asked)].only_reads:
        watching = runtime.tasks.spawn(watch())
        answer.add_done_callback(lambda _: watching.cancel())
    try:
        return await answer
    except RankwireError:
        if session.is_gone:
            raise ClientDisconnect from None
        raise


async def _read_body(request: Request, size_max: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > size_max:
            remedy = "send less, or raise limits.frame_bytes"
            raise RankwireError("too_large", f"a request takes at most {size_max} bytes; {remedy}")
    return bytes(body)


def _refusal(error: RankwireError) -> Response:
    headers = {}
    if error.retry:
        headers["retry-after"] = str(math.ceil((error.retry_after_ms or 1) / 1000))
    if error.code == "unauthenticated":
        headers["www-authenticate"] = "Bearer"
    return _json({"error": to_problem(error)}, HTTP_STATUS[error.code], headers)


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    headers = {"x-content-type-options": "nosniff", **(headers or {})}
    return Response(JSON.encode(content), status, headers, "application/json")
