"""Records which of a tenant's events one endpoint has received.

Events get their first attempts in order. A failed event is retried later, by real time, and does
not delay the others. If too many are waiting for a retry, the endpoint counts as down, and new
events wait in the log. An endpoint can also ask for a *pause*: it then gets no attempts, and its
events are kept.
"""

from heapq import nsmallest

import msgspec
from msgspec.structs import replace
from sortedcontainers import SortedDict

from rankwire.protocol import Delivery

from ..runtime import Actor, Group, int_key, int_of
from ._endpoints import UNCONFIRMED, Endpoint

RETRYING_MAX = 1000
_UNCONFIRMED_MAX = 20_000  # these were accepted, so they do not count as failures


class Pause(msgspec.Struct, frozen=True):
    url_digest: bytes  # the pause does not apply to another URL that takes over
    until_ms: int | None  # 0 once it is over; None for an endpoint that is gone
    streak: int = 1  # how many pauses there have been since the last success


class DeliveryCursor(msgspec.Struct):
    through: int  # every event up to this one has had an attempt, or needs none
    delivered: int = 0
    expired: int = 0
    pause: Pause | None = None  # the latest pause, until an attempt succeeds


class DeliveryState(Actor):
    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.cursor: DeliveryCursor | None = None  # None until the endpoint's first event
        self.undelivered: SortedDict[int, Delivery] = SortedDict()
        self.retry_at: dict[int, int] = {}  # for events that have not been given up
        self._unconfirmed: set[int] = set()

    async def load(self) -> None:
        async for page in self.group.host.reader.scan(self.space):
            if (stored := page.pop(b"", None)) is not None:
                self.cursor = msgspec.msgpack.decode(stored, type=DeliveryCursor)
            for key, stored in page.items():
                self._remember(int_of(key), msgspec.msgpack.decode(stored, type=Delivery))

    def begin_after(self, number: int) -> None:
        """Make a new endpoint skip the events from before it was added to the config."""
        if self.cursor is None:
            self.cursor = DeliveryCursor(number)
            self._save()

    def take_over(self, other: "DeliveryState") -> None:
        """Add the undelivered events of `other` to this endpoint's own."""
        if other.cursor is None:
            return
        if self.cursor is None or other.cursor.through <= self.cursor.through:
            self.cursor = replace(other.cursor)
            self._save()
        # Events after the cursor will get a first attempt again.
        for number in list(self.undelivered.irange(minimum=self.cursor.through + 1)):
            self._set_undelivered(number, None)
        for number in other.undelivered.irange(maximum=self.cursor.through):
            if number not in self.retry_at:
                self._set_undelivered(number, other.undelivered[number])

    def clear(self) -> None:
        for number in list(self.undelivered):
            self._set_undelivered(number, None)
        self.cursor = None
        self.put(self.space, b"", None)

    def pause_of(self, endpoint: Endpoint) -> Pause | None:
        pause = self.cursor and self.cursor.pause
        return pause if pause and pause.url_digest == endpoint.url_digest else None

    def set_pause(self, pause: Pause | None) -> None:
        if self.cursor is not None and self.cursor.pause != pause:
            self.cursor.pause = pause
            self._save()

    def count_undelivered(self, last: int) -> int:
        """The count includes events of every type that have had no attempt yet."""
        return len(self.undelivered) + (0 if self.cursor is None else last - self.cursor.through)

    def due(self, last: int, now_ms: int, count: int) -> list[int]:
        """Return up to `count` events to retry, and up to `count` for a first attempt."""
        retries = nsmallest(count, (n for n, at_ms in self.retry_at.items() if at_ms <= now_ms))
        through = last if self.cursor is None else self.cursor.through
        unconfirmed = len(self._unconfirmed)
        failing = len(self.retry_at) - unconfirmed
        room = min(count, RETRYING_MAX - failing, _UNCONFIRMED_MAX - unconfirmed)
        return retries + list(range(through + 1, min(through + room, last) + 1))

    def oldest_pending(self, last: int) -> int:
        through = last if self.cursor is None else self.cursor.through
        return min([through + 1, *self.retry_at])

    def record(self, number: int, delivery: Delivery | None, delivered: bool = False) -> None:
        if delivery is not None or number in self.undelivered:
            self._set_undelivered(number, delivery)
        if self.cursor is not None:
            self.cursor.delivered += delivered
            self.cursor.through += number == self.cursor.through + 1
            self._save()

    def expire_before(self, first: int) -> None:
        if (cursor := self.cursor) is None:
            return
        for number in list(self.undelivered.irange(maximum=first - 1)):
            self.record(number, None)
            cursor.expired += 1
        cursor.expired += max(0, first - 1 - cursor.through)
        cursor.through = max(cursor.through, first - 1)
        self._save()

    def _set_undelivered(self, number: int, delivery: Delivery | None) -> None:
        self._remember(number, delivery)
        stored = None if delivery is None else msgspec.msgpack.encode(delivery)
        self.put(self.space, int_key(number), stored)

    def _remember(self, number: int, delivery: Delivery | None) -> None:
        self.undelivered.pop(number, None)
        self.retry_at.pop(number, None)
        self._unconfirmed.discard(number)
        if delivery is not None:
            self.undelivered[number] = delivery
            if delivery.retry_at is not None:
                self.retry_at[number] = delivery.retry_at
            if delivery.error == UNCONFIRMED:
                self._unconfirmed.add(number)

    def _save(self) -> None:
        self.put(self.space, b"", msgspec.msgpack.encode(self.cursor))
