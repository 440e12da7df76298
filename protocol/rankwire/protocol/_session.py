"""The ops about a connection or the server, and the kinds of message that the server sends."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field

from ._boards import Catalog
from ._errors import Problem
from ._requests import Answer, Control, Done, Instant, Read, Request, Role

Durability = Literal["strict", "relaxed"]


class Terms(Answer, frozen=True):
    """What a client library needs to batch its requests, and to renew its token in time.

    `writer` identifies the caller and the client id together. If it changes, the receipts of
    earlier writes no longer apply. `caller` identifies the caller alone, who owns the receipts of
    writes with a `key`. `now` is the server's time.
    """

    writer: str
    frame_bytes: int
    frame_requests: int
    in_flight: int
    expires_in_ms: int | None
    caller: str = ""
    now: int = 0


class Welcome(Answer, frozen=True):
    role: Role
    player: str | None
    tenant: str
    terms: Terms | None = None


class Hello(Control[Welcome], tag="hello"):
    """Sign in, or renew a token. `client` is the id of the sender of numbered writes.

    With `waiting`, the server says how many requests wait for another node.
    """

    token: str | None = None
    tenant: str | None = None
    client: Annotated[str, Meta(min_length=1, max_length=64)] | None = None
    waiting: bool = False


class Subscribed(Answer, frozen=True):
    view: str
    seq: int
    data: Any


class Subscribe(Control[Subscribed], tag="subscribe"):
    """Watch the read op that `to` names. Add that op's own fields to this request."""

    to: Any
    diff: bool = False

    @property
    def read(self) -> Read[Any]:
        """The read to watch. The codec has built it from `to` and the remaining fields."""
        assert isinstance(self.to, Read)
        return self.to


class Unsubscribe(Control[Done], tag="unsubscribe"):
    """End one `subscribe`."""

    view: str


class Resume(Control[Done], tag="resume"):
    """Tell the server to accept numbered writes again, after it refused one with `retry`."""


class GuestToken(Answer, frozen=True):
    token: str
    player: str
    expires_at: int


class Guest(Request[GuestToken], tag="guest"):
    """Get a token for a new guest player, if `auth.guests` allows it.

    If you send an earlier guest `token`, even an expired one, the new token is for the same player.
    """

    name: str | None = None
    token: str | None = None


class Time(Answer, frozen=True):
    now: int


class SetClock(Request[Time], tag="clock.set"):
    """Move the test clock of a server that was started with `--clock`.

    The answer waits until the seasons that have now ended are closed, for up to 5 seconds.
    """

    role: ClassVar[Role] = "admin"

    now: Instant


class AcceptedLoss(Answer, frozen=True):
    """`accepted` is false if the store had lost nothing.

    `commits` is the number of commits that it lost by going back in time.
    """

    accepted: bool
    commits: int
    description: str | None


class AcceptLoss(Request[AcceptedLoss], tag="store.accept_loss"):
    """Continue with the data that is left, after a store has lost some.

    Send it with the root key to any one node.
    """

    role: ClassVar[Role] = "admin"


class ConfigChange(Answer, frozen=True):
    """`setting` is a table or a single setting, such as `boards.arcade` or `limits.rate`.

    For a changed table, `keys` names its settings that differ. No value is ever shown.
    """

    setting: str
    change: Literal["added", "changed", "removed"]
    keys: list[str]


class Reloaded(Answer, frozen=True):
    """`needs_restart` names the settings that differ in the file, and still have their old values.

    `nodes` has the address of each node that has read its file.
    """

    changes: list[ConfigChange]
    needs_restart: list[str]
    nodes: list[str]


class ReloadConfig(Request[Reloaded], tag="config.reload"):
    """Make every node read its config file again, and apply all of it or none.

    Send it with the root key to any one node. A config that is refused gives `conflict`.
    """

    role: ClassVar[Role] = "admin"


class Queues(Answer, frozen=True):
    """`waiting` counts the requests that wait for their turn or for their commit.

    `longest` is the highest such count for one board or other target.
    """

    waiting: int
    longest: int


class Traffic(Answer, frozen=True):
    """The counts of requests, writes and errors on the server that answers, with all its workers.

    `requests` includes the writes, and does not include `status`. `latency_counts` says how many
    timed requests took up to each of the bounds, and its last number counts those that took longer.
    The server times one request in 64, and the next 256 requests after each `status`.
    """

    requests: int
    writes: int
    errors: int
    latency_bounds_ms: list[float]
    latency_counts: list[int]


class NodeStatus(Answer, frozen=True):
    """One node, as the node that answers sees it. It owns `partitions` of the 64 partitions.

    `load` is their total weight. `large` counts those that need a standby, and `cold` those of them
    whose standby is not warm.
    """

    address: str
    state: Literal["starting", "serving", "leaving"]
    partitions: int
    reachable: bool
    is_self: bool = field(name="self")
    load: int = 0
    large: int = 0
    cold: int = 0


class Overview(Answer, frozen=True, omit_defaults=False):
    """The part of `Vitals` that the admin of a tenant gets.

    `risks` lists the database's settings that can lose writes. Only the root key gets them.
    `speedups` tells whether the ranking runs with the C extension, or in pure Python.
    """

    version: str
    uptime_s: float
    read_only: bool
    actors: int
    queues: Queues | None = None
    websockets: int | None = None
    boards: Catalog | None = None
    settings: dict[str, Any] | None = None
    hooks: list[str] | None = None
    limits: dict[str, Any] | None = None
    traffic: Traffic | None = None
    durability: Durability = "strict"
    risks: list[str] | None = None
    speedups: bool = False


class Vitals(Overview, frozen=True):
    """The state of the server.

    Only the root key gets `cpu_s` and the fields after it, and its counts include all tenants. With
    several servers, the counts are those of the one that answers, with all its workers.

    `boards` is the first page of the op `boards`, or null while the store cannot be read.
    `stall_ms` is the longest time that the event loop was blocked since the last `status`, if that
    was within 10 seconds. `journal_bytes` is the size of the journal that no checkpoint has
    processed yet.
    """

    cpu_s: float = 0
    memory_bytes: int = 0
    stall_ms: float = 0
    views: int = 0
    commits: int = 0
    checkpoints: int = 0
    journal_bytes: int = 0
    nodes: list[NodeStatus] | None = None


class Status(Request[Vitals], tag="status"):
    """Get the server's settings and health. The counts are since it started.

    With `brief`, the fields from `queues` to `limits` are null, and the op is cheap enough to poll.
    Fields that describe the inside of the server may change in a later release. See
    docs/compatibility.md.
    """

    role: ClassVar[Role] = "admin"

    brief: bool = False


class Success(Struct, gc=False):
    id: int | None
    ok: Any


class Failure(Struct, gc=False):
    id: int | None
    error: Problem


class Push(Struct, omit_defaults=True, gc=False):
    """A view's new answer.

    If it has `base_seq`, it is a diff, and `keep` says which old entries to copy.
    """

    view: str
    seq: int
    data: Any
    base_seq: int | None = None
    keep: list[tuple[int, int, int, int]] | None = None


class Waiting(Struct, gc=False):
    """So many of a connection's requests wait for another node, and are outside `in_flight`."""

    waiting: int


class ViewEnded(Struct, gc=False):
    view: str
    error: Problem
