"""Every op as `POST /v1/<op>`, and the pages for probes."""

import math
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from rankwire.protocol._codec import JSON, find_op, parse
from rankwire.protocol._errors import HTTP_STATUS, RankwireError, to_problem

from ..runtime import Caller, Session
from ._openapi import openapi

if TYPE_CHECKING:
    from ._gateway import Gateway

_INDEX = """\
This is a Rankwire server.

  /ws            the websocket
  /v1/<op>       any op, by POST
  /openapi.json  the ops and their fields
  /healthz       200 while the process is up
  /readyz        200 while it takes writes
"""


def http_app(gateway: "Gateway") -> Starlette:
    runtime = gateway.runtime

    async def call(request: Request) -> Response:
        try:
            op = find_op(request.path_params["op"], "not_found")
            if not op.http:
                raise RankwireError("not_found", f"{op.name} works only on the websocket, at /ws")
            caller = _identify(gateway, request)
            body = await _read_body(request, runtime.limits.frame_bytes)
            fields = JSON.decode(body) if body.strip() else {}
            if not isinstance(fields, dict) or fields.setdefault("op", op.name) != op.name:
                raise RankwireError(
                    "bad_request", f"the body is a JSON object of {op.name}'s fields"
                )
            return _json({"ok": await runtime.ask(Session(caller), parse(fields))})
        except RankwireError as error:
            return _refusal(error)
        except ClientDisconnect:
            return Response(status_code=400)

    async def index(request: Request) -> Response:
        return PlainTextResponse(_INDEX)

    async def healthz(request: Request) -> Response:
        return _json({"ok": {}})

    async def readyz(request: Request) -> Response:
        try:
            runtime.check_in_service()
            runtime.journal.check_writable()
        except RankwireError as error:
            return _refusal(error)
        return _json({"ok": {}})

    async def describe(request: Request) -> Response:
        return _json(openapi())

    async def misdirected(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        code = "not_found" if error.status_code == 404 else "bad_request"
        problem = to_problem(RankwireError(code, f"{error.detail}; ops are at POST /v1/<op>"))
        return _json({"error": problem}, error.status_code, dict(error.headers or {}))

    return Starlette(
        routes=[
            Route("/v1/{op}", call, methods=["POST"]),
            Route("/", index),
            Route("/healthz", healthz),
            Route("/readyz", readyz),
            Route("/openapi.json", describe),
        ],
        exception_handlers={HTTPException: misdirected},
    )


def _identify(gateway: "Gateway", request: Request) -> Caller:
    address = request.client.host if request.client else ""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    try:
        if scheme and scheme.lower() != "bearer":
            raise RankwireError("unauthenticated", "send the header as Authorization: Bearer TOKEN")
        tenant = request.headers.get("rankwire-tenant")
        caller = gateway.authenticator.authenticate(token.strip() if scheme else None, tenant)
    except RankwireError:
        gateway.rates.charge(Caller("spectator"), address)
        raise
    if not caller.trusted:
        gateway.rates.charge(caller, address)
    return caller


async def _read_body(request: Request, size_max: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > size_max:
            raise RankwireError("too_large", f"a request takes at most {size_max} bytes")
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
