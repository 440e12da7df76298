"""A call: one request, who sent it, and the route that it takes."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from secrets import token_hex
from typing import Any, Protocol

from msgspec import Struct

from rankwire.protocol import (
    OP_OF,
    ROLES,
    AdminWrite,
    Op,
    RankwireError,
    Request,
    Role,
    Write,
    describe,
    quote,
)

from ..basics import Address, Limits, check_name

DEFAULT_TENANT = "default"
ROOT = "root"  # the name of the root key
TENANT_LENGTH_MAX = 64


@dataclass(slots=True)
class Caller:
    role: Role
    tenant: str = DEFAULT_TENANT
    id: str = ""  # a player's id, or the name of an API key
    name: str | None = None
    scopes: frozenset[str] = frozenset()  # where a player may write, besides the unscoped list
    spectates: frozenset[str] | None = None  # a spectator token reads only these names
    expires_at_s: float | None = None
    voucher: Hashable = field(default=None, repr=False)  # its key, secret or identity provider
    address: str | None = None  # the network address, if limits apply to it
    visit: str = field(default="", compare=False)  # tells spectators with no `address` apart
    level: int = field(init=False)
    trusted: bool = field(init=False)  # holds an API key
    identity: str = field(init=False)  # owns the receipts; a new token or role keeps it

    def __post_init__(self) -> None:
        self.level = ROLES.index(self.role)
        self.trusted = self.role in ("server", "admin")
        self.identity = f"{self.tenant}\0{'key' if self.trusted else self.role}\0{self.id}"

    @property
    def party(self) -> str:
        """Long reads take turns by this name. All spectators at one address share it."""
        return self.address or "" if self.role == "spectator" else self.identity

    @property
    def payer(self) -> str:
        """Reads use the quota of this name. At an exempt address, each connection has its own."""
        if party := self.party:
            return party
        self.visit = self.visit or token_hex(8)
        return self.visit

    def may_read(self, name: str, public: bool) -> bool:
        if self.role != "spectator":
            return True
        return public if self.spectates is None else name in self.spectates

    def check_read(self, name: str, public: bool) -> None:
        if self.may_read(name, public):
            return
        if self.spectates is None:
            remedy = "is not public; say hello with a token, or set public = true"
        else:
            remedy = "is not named in this spectator token"
        raise RankwireError("forbidden", f"{quote(name)} {remedy}")

    def check_is(self, named: str | int | None, verb: str) -> None:
        """Refuse a caller who is neither the named player nor the holder of an API key."""
        if named is None or self.trusted or (self.role == "player" and str(named) == self.id):
            return
        raise RankwireError("forbidden", f"a player {verb} only as themselves; leave out `player`")

    def player(self, named: str | int | None) -> str:
        """Return the player that a request names. If it names none, return the caller."""
        if named is not None:
            return str(named)
        if self.role != "player":
            raise RankwireError("bad_request", "`player` is needed, unless the caller is a player")
        return self.id


class Step(Write[Any], tag="step"):
    """The request that carries one step of a job. No client can send one."""


class Destination(Protocol):
    """What a call knows of the group that it goes to."""

    address: Address
    partition: int
    checks_rights: bool

    def receive(self, call: "Call") -> None: ...

    def receive_run(self, calls: list["Call"]) -> list["Call"]: ...

    def audit(self, call: "Call") -> None: ...


Locate = Callable[[Caller, Any], Destination]


@dataclass(slots=True)
class Route:
    """How a feature serves one op. There are two kinds of route.

    With `locate`, the op runs in a group. `locate(caller, request)` checks the caller's rights and
    returns the group. `handle(group, call, request)` is a plain function: see `Group`.

    Without `locate`, `handle(call, request)` is a coroutine. It reads stored keys, asks groups, and
    changes nothing. If the keys belong to one group, `home` returns that group, and the coroutine
    runs on the group's node.
    """

    request: type[Request[Any]]
    handle: Callable[..., Any] | Callable[..., Awaitable[Any]]
    locate: Locate | None = None
    then: "Callable[[Call], Awaitable[None]] | None" = None  # runs between commit and answer
    home: Locate | None = None
    takes_erased: bool = False  # the request may name an erased player
    stays_here: bool = False  # the route was made for one call, so no other node knows it
    restores_service: bool = False  # the op is accepted while the server is out of service
    only_reads: bool = False  # the call may be dropped at any point; true for every `Read`
    # Writes with the same `run_key`, tenant and role are located once: see `dispatch_run`. So
    # `locate` must depend on nothing else. Do not use this with `then`.
    run_key: "Callable[[Call], object] | None" = None
    op: Op = field(init=False)
    level: int = field(init=False)

    def __post_init__(self) -> None:
        self.op = _STEP if self.request is Step else OP_OF[self.request]
        self.level = ROLES.index(self.op.role)
        self.only_reads |= self.op.reads
        if issubclass(self.request, AdminWrite):
            self.handle = partial(_audited, self.handle)


_STEP = describe(Step)


def _audited(handle: Callable[..., Any], group: Destination, call: "Call", request: Any) -> Any:
    answer = handle(group, call, request)
    group.audit(call)
    return answer


def wrong_role(caller: Caller, route: Route) -> RankwireError:
    needs = "a player token or an API key"
    if route.op.role != "player":
        needs = f"an API key with the role {route.op.role}"
    return RankwireError("forbidden", f"{route.op.name} needs {needs}; you are a {caller.role}")


class Session:
    """A source of requests whose order matters, such as a connection."""

    __slots__ = ("caller", "fence", "is_gone", "on_wait", "writer")

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.is_gone = False  # true when nobody is left to receive its answers
        self.writer: bytes | None = None  # identifies the client: see `ClientReceipts`
        # This is the first numbered write that was told to retry. Later ones are refused until the
        # client resumes. Otherwise its retry of `set 5` could be applied after its `set 7`.
        self.fence = 0
        self.on_wait: Callable[[Call], None] | None = None

    def note_waiting(self, call: "Call") -> None:
        """The call waits for a node that is away, so it must not hold the session's others up."""
        if self.on_wait is not None:
            self.on_wait(call)

    def note_refusal(self, request: object, error: RankwireError) -> None:
        if error.retry and isinstance(request, Write) and request.seq:
            self.fence = min(self.fence or request.seq, request.seq)

    def check_fence(self, request: object) -> None:
        if self.fence and isinstance(request, Write) and request.seq >= self.fence:
            raise RankwireError(
                "unavailable",
                f"write {self.fence} was refused; send `resume`, then repeat the writes in order",
            )


class Dependent(Protocol):
    """Learns what an answer depends on. It is a view, or stands in for a view on another node."""

    @property
    def turn(self) -> asyncio.Lock:
        """Coroutine handlers hold this lock, so that a view's answers arrive in order."""

    def depend_on(self, source: bytes | int) -> None: ...

    def expire_at(self, when_ms: int) -> None: ...


class Call(Struct, eq=False):
    """`done(call, result)` is called once, with the answer or a `RankwireError`."""

    session: Session
    caller: Caller  # the session's caller at the time of the call
    request: Any
    route: Route
    done: Callable[["Call", Any], None]
    view: Dependent | None = None
    now_ms: int = 0  # the dispatcher sets this once
    pins: set[bytes] | None = None  # the actors that must stay loaded while it waits
    about: tuple[str, ...] = ()  # players whose data the answer holds without naming them

    @property
    def made_at_ms(self) -> int | None:
        """When the client made this write, if it has waited on a device since."""
        made_at: int | None = self.request.made_at
        return None if made_at is None else min(made_at, self.now_ms)

    def refuse(self, error: RankwireError) -> None:
        self.session.note_refusal(self.request, error)
        self.done(self, error.with_traceback(None))


def player_key(call: Call, named: str | int | None, limits: Limits) -> bytes:
    player = call.caller.player(named)
    check_name("player", player, limits.player_length)
    return player.encode()
