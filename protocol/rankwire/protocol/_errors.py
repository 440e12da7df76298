"""The error codes, and the exception that carries them in both the server and the clients."""

import difflib
from collections.abc import Iterable
from enum import IntEnum
from typing import Literal

from msgspec import Struct

Code = Literal[
    "bad_request",
    "unauthenticated",
    "forbidden",
    "not_found",
    "conflict",
    "overflow",
    "rejected",
    "not_open",
    "closed",
    "full",
    "not_joined",
    "no_attempts",
    "banned",
    "erased",
    "expired",
    "too_large",
    "rate_limited",
    "overloaded",
    "unavailable",
    "internal",
]

HTTP_STATUS: dict[str, int] = {
    "bad_request": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "overflow": 422,
    "rejected": 422,
    "not_open": 409,
    "closed": 409,
    "full": 409,
    "not_joined": 409,
    "no_attempts": 409,
    "banned": 403,
    "erased": 410,
    "expired": 410,
    "too_large": 413,
    "rate_limited": 429,
    "overloaded": 503,
    "unavailable": 503,
    "internal": 500,
}

_LONG_NUMBER = "a number of thousands of digits"
_RETRYABLE = frozenset({"rate_limited", "overloaded", "unavailable"})


class CloseCode(IntEnum):
    """Why the server closed a websocket, beyond the protocol errors of RFC 6455."""

    GOING_AWAY = 1001  # shutting down: reconnect
    WRONG_FRAME_TYPE = 1003  # a bug in the client: reconnecting will not help
    NOT_UTF8 = 1007  # a bug in the client too
    TOKEN_EXPIRED = 4401  # or withdrawn: reconnect with a new token
    TIMED_OUT = 4408  # silent, or not reading: reconnect


class Problem(Struct, frozen=True, omit_defaults=True):
    """An error as it is sent.

    `retry` means that the same request may succeed later. `unsure` means that this write may have
    been applied.
    """

    code: str
    message: str
    retry: bool
    retry_after_ms: int | None = None
    unsure: bool = False


class RankwireError(Exception):
    """A refused request. Programs branch on `code`; `message` gives the cause and the remedy."""

    def __init__(
        self,
        code: Code | str,
        message: str,
        retry_after_ms: int | None = None,
        *,
        unsure: bool = False,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.retry = code in _RETRYABLE
        self.retry_after_ms = retry_after_ms
        self.unsure = unsure
        self.queued = False  # true if the write is in a client's outbox, which will send it

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def to_problem(error: RankwireError) -> Problem:
    return Problem(error.code, error.message, error.retry, error.retry_after_ms, error.unsure)


def from_problem(problem: Problem) -> RankwireError:
    error = RankwireError(
        problem.code, problem.message, problem.retry_after_ms, unsure=problem.unsure
    )
    error.retry = problem.retry  # a newer server may know more retryable codes
    return error


def lacking(op: str, field: str) -> RankwireError:
    return RankwireError("bad_request", f"{op} needs the field `{field}`")


def quote(value: object) -> str:
    """Format a caller's input for a message.

    It is shortened, and control characters are escaped.
    """
    try:
        text = repr(value)
    except ValueError:
        return _LONG_NUMBER
    return text if len(text) <= 80 else f"{text[:77]}..."


def cause_of(error: object) -> str:
    """Return a codec's error text.

    Python's advice about its limit on digits is replaced by ours.
    """
    if "int_max_str_digits" in str(error):
        return f"there is {_LONG_NUMBER}; keep integers within 64 bits, or put the digits in quotes"
    return str(error)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint for an unknown `word`: the nearest choice, or otherwise all the choices."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word[:80].lower(), known, n=1):
        return f"did you mean {nearest[0]!r}?"
    if not known:
        return "there are none"
    return f"choose from {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}"
