"""How far one endpoint has got with one tenant's events.

Each event gets its first attempt in turn. One that fails steps aside, to be retried later, so that
it holds up no other. But only so many may be waiting for a retry: past that the endpoint is taken
to be down, and new events stay in the log. Retries go by real time.

An endpoint can also ask for a *pause*, in which it gets no attempt at all and its events are kept.
"""

from heapq import nsmallest

import msgspec
from msgspec.structs import replace
from sortedcontainers import SortedDict

from rankwire.protocol import Delivery

from ..runtime import Actor, Group, int_key, int_of
from ._endpoints import UNCONFIRMED, Endpoint

RETRYING_MAX = 1000
_UNCONFIRMED_MAX = 20_000  # the endpoint has taken these, so they say nothing against it


class Pause(msgspec.Struct, frozen=True):
    url_digest: bytes  # it says nothing about another URL that takes over the events
    until_ms: int | None  # 0 once it is over; None for an endpoint that is gone
    streak: int = 1  # of pauses with no success between them


class Position(msgspec.Struct):
    through: int  # every event up to this one has had an attempt, or needs none
    delivered: int = 0
    expired: int = 0
    pause: Pause | None = None  # the latest, until an attempt succeeds


class DeliveryState(Actor):
    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.position: Position | None = None  # until there is an event for it
        self.troubled: SortedDict[int, Delivery] = SortedDict()
        self.retry_at: dict[int, int] = {}  # of those that have not failed for good
        self._unconfirmed: set[int] = set()

    async def load(self) -> None:
        async for page in self.group.host.reader.scan(self.space):
            if (stored := page.pop(b"", None)) is not None:
                self.position = msgspec.msgpack.decode(stored, type=Position)
            for key, stored in page.items():
                self._remember(int_of(key), msgspec.msgpack.decode(stored, type=Delivery))

    def begin_after(self, number: int) -> None:
        """An endpoint that is new to the config is spared the events from before."""
        if self.position is None:
            self.position = Position(number)
            self._save()

    def take_over(self, other: "DeliveryState") -> None:
        """Owe all that `other` owes, as well as what this one does."""
        if other.position is None:
            return
        if self.position is None or other.position.through <= self.position.through:
            self.position = replace(other.position)
            self._save()
        # Those past the position are due for a first attempt again.
        for number in list(self.troubled.irange(minimum=self.position.through + 1)):
            self._set_trouble(number, None)
        for number in other.troubled.irange(maximum=self.position.through):
            if number not in self.retry_at:
                self._set_trouble(number, other.troubled[number])

    def clear(self) -> None:
        for number in list(self.troubled):
            self._set_trouble(number, None)
        self.position = None
        self.put(self.space, b"", None)

    def pause_of(self, endpoint: Endpoint) -> Pause | None:
        pause = self.position and self.position.pause
        return pause if pause and pause.url_digest == endpoint.url_digest else None

    def set_pause(self, pause: Pause | None) -> None:
        if self.position is not None and self.position.pause != pause:
            self.position.pause = pause
            self._save()

    def count_undelivered(self, last: int) -> int:
        """Those that await a first attempt count whatever their type."""
        return len(self.troubled) + (0 if self.position is None else last - self.position.through)

    def due(self, last: int, now_ms: int, count: int) -> list[int]:
        """Up to `count` events to retry, and as many to attempt for the first time."""
        retries = nsmallest(count, (n for n, at_ms in self.retry_at.items() if at_ms <= now_ms))
        through = last if self.position is None else self.position.through
        unconfirmed = len(self._unconfirmed)
        failing = len(self.retry_at) - unconfirmed
        room = min(count, RETRYING_MAX - failing, _UNCONFIRMED_MAX - unconfirmed)
        return retries + list(range(through + 1, min(through + room, last) + 1))

    def oldest_owed(self, last: int) -> int:
        through = last if self.position is None else self.position.through
        return min([through + 1, *self.retry_at])

    def record(self, number: int, trouble: Delivery | None, delivered: bool = False) -> None:
        if trouble is not None or number in self.troubled:
            self._set_trouble(number, trouble)
        if self.position is not None:
            self.position.delivered += delivered
            self.position.through += number == self.position.through + 1
            self._save()

    def expire_before(self, first: int) -> None:
        if (position := self.position) is None:
            return
        for number in list(self.troubled.irange(maximum=first - 1)):
            self.record(number, None)
            position.expired += 1
        position.expired += max(0, first - 1 - position.through)
        position.through = max(position.through, first - 1)
        self._save()

    def _set_trouble(self, number: int, trouble: Delivery | None) -> None:
        self._remember(number, trouble)
        stored = None if trouble is None else msgspec.msgpack.encode(trouble)
        self.put(self.space, int_key(number), stored)

    def _remember(self, number: int, trouble: Delivery | None) -> None:
        self.troubled.pop(number, None)
        self.retry_at.pop(number, None)
        self._unconfirmed.discard(number)
        if trouble is not None:
            self.troubled[number] = trouble
            if trouble.retry_at is not None:
                self.retry_at[number] = trouble.retry_at
            if trouble.error == UNCONFIRMED:
                self._unconfirmed.add(number)

    def _save(self) -> None:
        self.put(self.space, b"", msgspec.msgpack.encode(self.position))
