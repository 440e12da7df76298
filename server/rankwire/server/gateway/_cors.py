"""Tells browsers which pages may read our answers. It allows no cookies: tokens use a header."""

from ._http_messages import HttpRequest, Response
from ._perimeter import NetworkPolicy

_METHODS = ("GET", "POST")
_PREFLIGHT_HEADERS = {
    "content-type": "text/plain; charset=utf-8",
    "access-control-allow-methods": ", ".join(_METHODS),
    "access-control-max-age": "7200",
    "vary": "Origin, Access-Control-Request-Method, Access-Control-Request-Headers, "
    "Access-Control-Request-Private-Network",
}


def is_preflight(request: HttpRequest) -> bool:
    return (
        request.method == b"OPTIONS"
        and b"origin" in request.headers
        and b"access-control-request-method" in request.headers
    )


def answer_preflight(perimeter: NetworkPolicy, request: HttpRequest) -> Response:
    headers = dict(_PREFLIGHT_HEADERS)
    # Any header is allowed, because tracing libraries add some that a page cannot stop.
    if (asked := request.header(b"access-control-request-headers")) is not None:
        headers["access-control-allow-headers"] = asked
    checks = {
        "origin": perimeter.allows(request.header(b"origin") or ""),
        "method": request.header(b"access-control-request-method") in _METHODS,
        "private-network": b"access-control-request-private-network" not in request.headers,
    }
    if failed := [name for name, has_passed in checks.items() if not has_passed]:
        return Response(400, headers, f"Disallowed CORS {', '.join(failed)}".encode())
    return Response(200, headers, b"OK")


def add_cors_headers(perimeter: NetworkPolicy, request: HttpRequest, response: Response) -> None:
    response.headers = headers = {"vary": "Origin", **response.headers}
    if (origin := request.header(b"origin")) is not None:
        headers["access-control-expose-headers"] = "retry-after"
        if perimeter.allows(origin):
            headers["access-control-allow-origin"] = origin
