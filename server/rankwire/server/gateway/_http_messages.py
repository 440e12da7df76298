"""An HTTP request as it was parsed, and a response as it is sent."""

import math
import time
from collections.abc import Mapping
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from msgspec import Struct

from rankwire.protocol import HTTP_STATUS, JSON, RankwireError, to_problem

_JSON_HEADERS = {"content-type": "application/json", "x-content-type-options": "nosniff"}


class HttpRequest(Struct, eq=False):
    method: bytes
    path: str  # with its percent signs decoded
    query: bytes
    version: str
    port: int  # the one that it came to
    header_lines: list[tuple[bytes, bytes]]  # in order, with the names in lower case
    headers: dict[bytes, bytes]  # the first value of each
    keeps_alive: bool
    body: bytearray  # as much as has come; it stops growing once it is over the limit

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")


class Response(Struct):
    status: int
    headers: Mapping[str, str]
    body: bytes = b""

    def encode_head(self, keeps_alive: bool) -> bytes:
        head = _first_lines(self.status, int(time.time()))
        for name, value in self.headers.items():
            head += f"{name}: {value}\r\n"
        if self.status != 304:  # there it would be the length of the client's copy
            head += f"content-length: {len(self.body)}\r\n"
        return (head + ("\r\n" if keeps_alive else "connection: close\r\n\r\n")).encode("latin-1")

    def encode_as_last(self) -> bytes:
        """Returns the whole response, for a connection that is about to be closed."""
        return self.encode_head(keeps_alive=False) + self.body


@lru_cache(maxsize=16)
def _first_lines(status: int, now_s: int) -> str:
    date = formatdate(now_s, usegmt=True)
    return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ndate: {date}\r\n"


def success(answer: Any) -> Response:
    return Response(200, _JSON_HEADERS, JSON.encode({"ok": answer}))


def refusal(error: RankwireError) -> Response:
    headers = dict(_JSON_HEADERS)
    if error.retry:
        headers["retry-after"] = str(math.ceil((error.retry_after_ms or 1) / 1000))
    if error.code == "unauthenticated":
        headers["www-authenticate"] = "Bearer"
    return Response(HTTP_STATUS[error.code], headers, JSON.encode({"error": to_problem(error)}))
