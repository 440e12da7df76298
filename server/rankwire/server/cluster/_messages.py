"""What crosses a link. The node that dialled asks, and the other answers."""

from typing import Any

import msgspec
from msgspec import Raw, Struct, msgpack

from rankwire.protocol import (
    JSON,
    MSGPACK,
    Problem,
    RankwireError,
    Request,
    Role,
    Unparsed,
    check_json,
    to_message,
)

VERSION = 2  # of these messages, and of every procedure


class NotHere(RankwireError):
    """A node was not reached, or was the wrong one. Another try may find the right one."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


class Identity(Struct, array_like=True, gc=False):
    role: Role
    tenant: str
    id: str
    name: str | None
    scopes: frozenset[str]
    spectates: frozenset[str] | None
    writer: bytes | None
    address: str | None = None
    visit: str = ""


class Forwarded(Struct, array_like=True, omit_defaults=True, gc=False):
    """A client's request. Those with one `session` number take effect in order."""

    id: int
    partition: int
    attempt: int  # once one of an attempt has been sent back, so are all behind it
    session: int
    request: bytes
    identity: Identity | None = None  # if it is not the one last sent with this session
    resumes: bool = False  # the session's earlier refusals are known, and hold nothing up
    view: str | None = None  # that wants to know what the answer depends on


class Invocation(Struct, array_like=True, gc=False):
    id: int
    partition: int | None  # that the node must own
    procedure: str
    arguments: bytes


class Asking(Struct, array_like=True, omit_defaults=True):
    """With nothing in it, it is a ping, and gets an empty `Telling`."""

    calls: list[Forwarded] = []
    invocations: list[Invocation] = []
    watching: dict[bytes, bool] = {}  # spaces whose changes are to be told, or no longer
    roster_changed: bool = False
    unwanted: set[int] = set()  # sessions whose reads, up to those in `calls`, are to be dropped


class Answered(Struct, array_like=True, omit_defaults=True, gc=False):
    id: int
    answer: Raw = Raw(b"\xc0")
    sources: list[bytes | int] | None = None
    problem: Problem | None = None
    is_sent_back: bool = False  # it was not run: the node does not own that partition


class Performed(Struct, array_like=True, gc=False):
    result: bytes
    partitions: list[int]  # that the node owned throughout


class Telling(Struct, array_like=True, omit_defaults=True):
    answers: list[Answered] = []
    changed: list[bytes] = []


encode = msgpack.Encoder().encode


def pack(request: Request[Any]) -> bytes:
    try:
        return encode(request)
    except OverflowError:  # only JSON holds such integers
        check_json(to_message(request))
        return JSON.encode(request)
    except (RecursionError, msgspec.EncodeError):
        raise RankwireError("bad_request", "the request is nested too deeply") from None


def unpack(packed: bytes) -> Request[Any]:
    [request] = (JSON if packed.startswith(b"{") else MSGPACK).decode_requests(packed, 1)
    return request.parse() if isinstance(request, Unparsed) else request
