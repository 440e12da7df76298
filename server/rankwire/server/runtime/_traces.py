"""Finding all that is held on one player, with no search through everything.

A feature that stores anything about a player leaves a *trace* in the same commit, and registers a
*keeper* that can follow it. A trace may outlast what it points to.
"""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple, Protocol
from zlib import crc32

_SHARDS = 256  # so that a lookup scans a small part of the tail
_KIND_ENDS = "\x1f"  # which no name holds

Finding = tuple[str, dict[str, Any]]  # a kind of data, and one item of it


class Trace(NamedTuple):
    tenant: str
    player: str
    stored_name: str = ""
    season: str = ""
    scope: str = ""

    @property
    def kind(self) -> str:
        return self.stored_name.rpartition(_KIND_ENDS)[0] or "board"

    @property
    def name(self) -> str:
        return self.stored_name.rpartition(_KIND_ENDS)[2]

    @property
    def address(self) -> tuple[str, str, str]:
        """Of the group that left it, unless that is a league and this one of its boards."""
        return self.kind, self.tenant, self.name

    @property
    def key(self) -> bytes:
        return self.player.encode()


class Keeper(Protocol):
    """Each of these runs on the node that owns the trace's group. It may be cut short and
    repeated, and must work on what the config has dropped."""

    def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding | bytes]:
        """Where the findings may be many, ascending bookmarks come between them. Given one as
        `start`, it goes on from there. The first `start` is empty."""

    async def rename(self, trace: Trace, name: str) -> None: ...

    async def erase(self, trace: Trace) -> None: ...


def stored_name(kind: str, name: str) -> str:
    """What anything but a board goes by among boards."""
    return f"{kind}{_KIND_ENDS}{name}"


def traces_space(tenant: bytes, player: bytes) -> bytes:
    """Its keys are a player, a stored name, a season and a scope."""
    return b"players\0%b\0%d" % (tenant, crc32(player) % _SHARDS)
