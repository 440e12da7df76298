"""Ops that concern a connection or the server, and the envelopes that the server sends."""

from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from ._errors import Problem
from ._requests import Answer, Control, Done, Instant, Read, Request, Role


class Terms(Answer, frozen=True):
    """What a client library needs in order to batch, and to renew its token in time.

    `writer` stands for the caller and client id together. If it changes, so have the receipts.
    """

    writer: str
    frame_bytes: int
    frame_requests: int
    in_flight: int
    expires_in_ms: int | None


class Welcome(Answer, frozen=True):
    role: Role
    player: str | None
    tenant: str
    terms: Terms | None = None


class Hello(Control[Welcome], tag="hello"):
    """Authenticate, or renew a token. `client` names the sender of numbered writes."""

    token: str | None = None
    tenant: str | None = None
    client: Annotated[str, Meta(min_length=1, max_length=64)] | None = None


class Subscribed(Answer, frozen=True):
    view: str
    seq: int
    data: Any


class Subscribe(Control[Subscribed], tag="subscribe"):
    """Watch the read op named by `to`, whose own fields stand beside these."""

    to: Any
    diff: bool = False

    @property
    def read(self) -> Read[Any]:
        """The codec has folded `to` and its fields into one request."""
        assert isinstance(self.to, Read)
        return self.to


class Unsubscribe(Control[Done], tag="unsubscribe"):
    """Undo one `subscribe`."""

    view: str


class Resume(Control[Done], tag="resume"):
    """Accept numbered writes again, after one was refused with `retry`."""


class Time(Answer, frozen=True):
    now: int


class SetClock(Request[Time], tag="clock.set"):
    """Move the manual clock of a server that was started with `--clock`.

    The answer waits, for up to 5 seconds, until the closes that this makes due are done.
    """

    role: ClassVar[Role] = "admin"

    now: Instant


class Vitals(Answer, frozen=True):
    """`stall_ms` is the longest that the event loop was held since the last `status`, if that was
    within 10 seconds. `journal_bytes` is what checkpoints have yet to fold."""

    version: str
    uptime_s: float
    cpu_s: float
    memory_bytes: int
    stall_ms: float
    actors: int
    views: int
    commits: int
    checkpoints: int
    journal_bytes: int
    read_only: bool


class Status(Request[Vitals], tag="status"):
    """How the server's process is doing. Counts are since it started."""

    role: ClassVar[Role] = "admin"


class Success(Struct, gc=False):
    id: int | None
    ok: Any


class Failure(Struct, gc=False):
    id: int | None
    error: Problem


class Push(Struct, omit_defaults=True, gc=False):
    """A view's new answer. With `base_seq`, `keep` says which entries were left out of `data`."""

    view: str
    seq: int
    data: Any
    base_seq: int | None = None
    keep: list[tuple[int, int, int, int]] | None = None


class ViewEnded(Struct, gc=False):
    view: str
    error: Problem
