"""The base classes of requests and answers.

A request class is the whole definition of an op. Its `tag` is the op's name, and its type argument
is the answer. Its base class says whether it reads or writes, and `role` says who may send it.
"""

from typing import Annotated, ClassVar, Generic, Literal, TypeVar

from msgspec import Meta, Struct

A = TypeVar("A")

Role = Literal["spectator", "player", "server", "admin"]
ROLES: tuple[Role, ...] = ("spectator", "player", "server", "admin")  # each may do more

# Tenants named like this have boards of their own in place of the config's: see docs/load-test.md.
LOAD_TEST_TENANTS = "~loadtest"

PlayerId = Annotated[str | int, Meta(description="An integer means its decimal string.")]
Instant = Annotated[int | str, Meta(description="Unix milliseconds, or ISO 8601 with an offset.")]
Reason = Annotated[str, Meta(max_length=1000)]
Counter = Annotated[int, Meta(ge=0, le=2**53)]

# Client libraries set these fields themselves, and may change them when they repeat a request.
ENVELOPE = frozenset({"id", "seq", "ack", "made_at", "sent_at"})


def page_size(limit: int, most: int, default: int = 100) -> int:
    """Return the number of items for a request's `limit`. A limit of 0 or less means `default`."""
    return min(limit if limit > 0 else default, most)


class Answer(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """Base of everything that an op returns. Fields at their default are left off the wire."""


class Request(
    Struct,
    Generic[A],
    tag_field="op",
    forbid_unknown_fields=True,
    omit_defaults=True,
    repr_omit_defaults=True,
    kw_only=True,
    gc=False,
):
    role: ClassVar[Role] = "spectator"

    id: int | None = None


class Control(Request[A]):
    """An op that changes the state of one websocket. It has no HTTP route."""


class Read(Request[A]):
    """An op that changes nothing. Clients can subscribe to it."""

    def entries_asked(self, most: int) -> int:
        """Estimate the number of entries in the answer. No answer has more than `most`."""
        return 1

    def is_about_caller(self) -> bool:
        """Whether the answer depends on which player asks. Players cannot share such a view."""
        return getattr(self, "player", "") is None


class Write(Request[A], kw_only=True):
    """An op that changes data. It is answered when the change is durable.

    `key` makes it safe to repeat. Client libraries use `seq` and `ack` for that, which costs less.
    A write that has waited on a device says when it was made, and when it was first sent. See
    docs/protocol.md.
    """

    role: ClassVar[Role] = "server"

    key: str | None = None
    seq: Counter = 0
    ack: Counter = 0
    made_at: Counter | None = None
    sent_at: Counter | None = None


class AdminWrite(Write[A], kw_only=True):
    """A write for admins. It is recorded in the audit log, with its `reason`."""

    role: ClassVar[Role] = "admin"

    reason: Reason | None = None


class Done(Answer, frozen=True):
    """The answer of an op that has nothing to report."""
