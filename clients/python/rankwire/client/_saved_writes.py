"""The outbox as it is stored: one text for each server and tenant, which all owners share.

docs/offline.md describes the format.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Raw, Struct, json
from msgspec.structs import replace

from rankwire.protocol import Problem

from ._queue import target_of

CHARACTERS_MAX = 2**22
_FORMAT = 1
_MARKED_AHEAD = 32  # a write that is marked as sent can expire, so a backlog is marked bit by bit
_START_A_SEASON = ("season.roll", "league.roll", "tournament.create")


class Stamp(NamedTuple):
    """What a connection knows, and a write needs before it is sent."""

    caller: str
    skew: int
    sent_at: int


class SavedWrite(Struct, frozen=True, omit_defaults=True):
    id: str
    request: str  # as JSON, with a `key`
    made_at: int  # by the device's clock
    owner: str = ""
    skew: int | None = None  # what to add to `made_at` to get the server's time
    caller: str | None = None  # who the server took its maker for
    undated: bool = False  # it follows a write that starts a season, and belongs to that one
    maybe_sent: bool = False  # at any time since it was made
    sent_at: int | None = None  # the server's time before it was first sent
    refusal: Problem | None = None  # its final answer, which the program may not have heard yet

    @property
    def message(self) -> dict[str, Any]:
        return json.decode(self.request, type=dict[str, Any])

    def marked_sent(self, stamp: Stamp) -> "SavedWrite":
        if self.sent_at is not None:
            return self
        skew = stamp.skew if self.skew is None else self.skew
        sent_at = max(0, self.made_at + skew) if self.maybe_sent else stamp.sent_at
        return replace(self, skew=skew, caller=self.caller or stamp.caller, sent_at=sent_at)


class _Text(Struct):
    format: int
    writes: Raw


@dataclass(frozen=True)
class Changes:
    """What a client has learnt since it last saved."""

    owner: str
    limit: int
    added: list[SavedWrite]
    refused: dict[str, Problem]
    ended: set[str]
    stamp: Stamp | None  # if the writes are about to be sent

    def apply(self, text: str) -> tuple[str, list[SavedWrite]]:
        """Return the new text and the owner's writes. Added writes that do not fit are left out."""
        kept = [write for write in _parse(text) if write.id not in self.ended]
        others = [write for write in kept if write.owner != self.owner]
        own = [write for write in kept if write.owner == self.owner]
        room = CHARACTERS_MAX - sum(len(write.request) for write in own)
        known = {write.id for write in own}  # an update that failed may still have taken effect
        for write in self.added:
            if write.id not in known and len(own) < self.limit and len(write.request) <= room:
                room -= len(write.request)
                own.append(replace(write, owner=self.owner))
        own = list(self._updated(own))
        new = {"format": _FORMAT, "writes": others + own}
        return json.encode(new).decode() if others or own else "", own

    def _updated(self, own: list[SavedWrite]) -> Iterator[SavedWrite]:
        started: set[str] = set()  # targets, and "*" for a league, whose divisions we do not know
        for index, write in enumerate(own):
            refusal = write.refusal or self.refused.get(write.id)
            target = target_of(message := write.message)
            follows_a_start = target in started or ("*" in started and "board" in message)
            write = replace(write, refusal=refusal, undated=write.undated or follows_a_start)
            if message["op"] in _START_A_SEASON:
                started |= {target, "*"} if message["op"] == "league.roll" else {target}
            yield write.marked_sent(self.stamp) if self.stamp and index < _MARKED_AHEAD else write


def _parse(text: str) -> list[SavedWrite]:
    if not text:
        return []
    if (stored := json.decode(text, type=_Text)).format != _FORMAT:
        raise ValueError(f"it has the format {stored.format}; upgrade this client")
    writes = json.decode(stored.writes, type=list[SavedWrite])
    if not all("op" in write.message for write in writes):
        raise ValueError("it is damaged")
    return writes
