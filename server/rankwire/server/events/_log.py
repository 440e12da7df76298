"""Stores a tenant's event log and how far its delivery has got. See also `NumberedLog`.

| Space | Key | Value |
|---|---|---|
| deliveries, tenant, endpoint | number | `Delivery`, for an event that has not been delivered |
| | the empty key | `DeliveryCursor` |
"""

import logging
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from heapq import nsmallest
from typing import Any

import msgspec
from msgspec.structs import replace
from sortedcontainers import SortedDict

from rankwire.protocol import Delivery, Event, RankwireError, WebhookInfo, named_in, quote, redacted

from ..runtime import (
    Actor,
    Call,
    Cell,
    Group,
    Host,
    LogExtent,
    NewEvent,
    NumberedLog,
    StateCell,
    StepRunner,
    chunks,
    int_key,
    int_of,
    join,
)
from ._endpoints import UNCONFIRMED, Endpoint, EndpointFingerprint

log = logging.getLogger("rankwire")

RETRYING_MAX = 1000
_UNCONFIRMED_MAX = 20_000  # these were accepted, so they do not count as failures

_EVENTS_A_READ = 16  # each may be as large as a page

_DROPPED_A_COMMIT = 256
_RECHECK_MS = 3_600_000

# Each test says whether a new endpoint replaces an old one. The most reliable comes first.
_REPLACEMENT_TESTS: list[Callable[[EndpointFingerprint, EndpointFingerprint], bool]] = [
    lambda old, new: old.address_digest is not None and old.address_digest == new.address_digest,
    lambda old, new: old.types == new.types,
    lambda old, new: set(old.types) < set(new.types),
]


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
    """Records which of a tenant's events one endpoint has received.

    Events get their first attempts in order. A failed event is retried later, by real time, and
    does not delay the others. If too many are waiting for a retry, the endpoint counts as down, and
    new events wait in the log. An endpoint can also ask for a *pause*: it then gets no attempts,
    and its events are kept.
    """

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

    def describe(self, endpoint: Endpoint, last: int) -> WebhookInfo:
        cursor, pause = self.cursor or DeliveryCursor(last), self.pause_of(endpoint)
        return WebhookInfo(
            webhook=endpoint.name,
            types=endpoint.settings.types,
            delivered=cursor.delivered,
            waiting=last - cursor.through,
            retrying=len(self.retry_at),
            failed=len(self.undelivered) - len(self.retry_at),
            expired=cursor.expired,
            gone=pause is not None and pause.until_ms is None,
            paused_until=(pause.until_ms or None) if pause else None,
        )

    def attempted_through(self, last: int) -> int:
        return last if self.cursor is None else self.cursor.through

    def due(self, last: int, now_ms: int, count: int) -> list[int]:
        """Return up to `count` events to retry, and up to `count` for a first attempt."""
        retries = nsmallest(count, (n for n, at_ms in self.retry_at.items() if at_ms <= now_ms))
        through, unconfirmed = self.attempted_through(last), len(self._unconfirmed)
        failing = len(self.retry_at) - unconfirmed
        room = min(count, RETRYING_MAX - failing, _UNCONFIRMED_MAX - unconfirmed)
        return retries + list(range(through + 1, min(through + room, last) + 1))

    def oldest_pending(self, last: int) -> int:
        return min([self.attempted_through(last) + 1, *self.retry_at])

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


class EventLog(NumberedLog):
    name = "events"
    catalog = b"event logs"

    def exported(self, stored: bytes, player: str) -> dict[str, Any]:
        return _redacted(stored, lambda other: other != player)

    def without(self, player: str, stored: bytes) -> bytes:
        return msgspec.msgpack.encode(_redacted(stored, player.__eq__))


def _redacted(stored: bytes, is_removed: Callable[[str], bool]) -> dict[str, Any]:
    event: dict[str, Any] = msgspec.msgpack.decode(stored)
    return event | {"data": redacted(event["data"], is_removed)}


class EventLogState(LogExtent):
    untraced: int = 0  # the log's player index has no rows for events before this one
    subscriptions: dict[str, EndpointFingerprint] = {}  # by name, as the config last had them


class _EventLogCell(StateCell[EventLogState]):
    shape = EventLogState


class EventLogGroup(Group):
    def __init__(self, host: Host, tenant: str, endpoints: Mapping[str, Endpoint]) -> None:
        super().__init__(host, ("events", tenant, ""))
        self.endpoints = endpoints
        self.subscriptions = {name: each.fingerprint for name, each in endpoints.items()}
        self.space = EventLog.space(tenant)

    def extent(self, call: Call) -> _EventLogCell:
        return self.need(call, _EventLogCell, Cell.key_of(EventLog.catalog, self.tenant.encode()))

    def deliveries(self, call: Call, name: str) -> DeliveryState:
        return self.need(call, DeliveryState, join("deliveries", self.tenant, name))

    def all_deliveries(self, call: Call) -> list[DeliveryState]:
        return [self.deliveries(call, name) for name in self.endpoints]

    def append(self, call: Call, events: list[NewEvent]) -> None:
        cell, all_deliveries = self.extent(call), self.all_deliveries(call)
        reconcile_endpoints(self, call)  # after the loads above, because it changes state
        extent = cell.state
        for deliveries in all_deliveries:
            deliveries.begin_after(extent.last)
        was_empty = extent.first > extent.last
        for new in events:
            players = named_in(msgspec.msgpack.decode(new.data))
            EventLog.append(cell, partial(_numbered, self.tenant, new), players)
        cell.save()
        if was_empty or extent.last - extent.first >= self.host.limits.events_kept:
            self.set_timer(call.now_ms)

    def event(self, call: Call, event_id: str) -> Event | None:
        """Return the event, or None if it is no longer kept."""
        number, extent = number_of(event_id), self.extent(call).state
        if number < extent.first:
            return None
        if number <= extent.last and (event := self.event_numbered(call, number)).id == event_id:
            return event
        raise RankwireError(
            "not_found", f"{event_id} is not in this log; is it from another tenant or server?"
        )

    def event_numbered(self, call: Call, number: int) -> Event:
        """The number must be between the log's first and last."""
        stored = self.need(call, Cell, Cell.key_of(self.space, int_key(number))).value
        assert stored is not None
        return _decode(stored)


def _numbered(tenant: str, new: NewEvent, number: int) -> Event:
    # The random part keeps ids distinct across tenants, servers and restored backups.
    data: Any = new.data  # `Raw` is encoded as the value that it holds
    return Event(f"evt_{number:012}_{secrets.token_hex(8)}", new.type, new.at, tenant, data)


def number_of(event_id: str) -> int:
    match = re.fullmatch(r"evt_(?!0{12})([0-9]{12})_[0-9a-f]{16}", event_id)
    if match is None:
        remedy = "pass an event's `id` or a page's `next`, as it is"
        raise RankwireError("bad_request", f"{quote(event_id)} is not the id of an event; {remedy}")
    return int(match[1])


async def read_events(
    host: Host, tenant: str, numbers: Sequence[int]
) -> AsyncIterator[tuple[int, Event | None, int]]:
    """Yield each number, its event (None if no longer kept), and the event's size in bytes."""
    for some in chunks(numbers, _EVENTS_A_READ):
        values = await host.reader.get(EventLog.space(tenant), list(map(int_key, some)))
        for number, stored in zip(some, values, strict=True):
            yield number, _decode(stored) if stored else None, len(stored or b"")


_decode = msgspec.msgpack.Decoder(Event).decode


def reconcile_endpoints(owner: EventLogGroup, call: Call) -> None:
    """Match the stored delivery state to this node's config. Call this before using that state.

    The state is stored under the endpoint's name, which by default is its URL. When a name leaves
    the config, the most similar new endpoint takes over its state. If several are equally similar,
    they all do, because an event may come twice but must not be lost. Other new endpoints get only
    later events. In a rolling restart, the state moves back if the log returns to an older config.
    """
    cell = owner.extent(call)
    before, now, last = cell.state.subscriptions, owner.subscriptions, cell.state.last
    if before == now:
        return
    all_deliveries = {name: owner.deliveries(call, name) for name in before | now}
    for name, successors in _successors(before, now).items():
        deliveries = all_deliveries[name]
        for successor in successors:
            all_deliveries[successor].take_over(deliveries)
        if successors:
            message = "the webhook %r is replaced by %r for the tenant %r"
            log.info(message, name, successors, owner.tenant)
            deliveries.clear()
        elif count := len(deliveries.undelivered) + last - deliveries.attempted_through(last):
            log.warning(
                "the webhook %r has left the config with up to %d events of the tenant %r "
                "undelivered; to have them sent, give a webhook that `name`",
                name,
                count,
                owner.tenant,
            )
    cell.state.subscriptions = now
    cell.save()


def _successors(
    before: Mapping[str, EndpointFingerprint], now: Mapping[str, EndpointFingerprint]
) -> dict[str, list[str]]:
    """For each endpoint that has left the config, return the new ones that replace it."""
    found: dict[str, list[str]] = {name: [] for name in before if name not in now}
    added = [name for name in now if name not in before]
    for replaces in _REPLACEMENT_TESTS:
        for name in found:
            found[name] = found[name] or [new for new in added if replaces(before[name], now[new])]
        added = [new for new in added if not any(new in each for each in found.values())]
    return found


async def trim_log(step: StepRunner[EventLogGroup]) -> None:
    await step(reconcile_endpoints)
    await step(_trim)
    extent = await step(lambda log, call: replace(log.extent(call).state))
    # The index is sorted by player, so it is swept only when many of its rows are out of date.
    if extent.first - extent.untraced > max(1, (extent.last - extent.first) // 2):
        space = EventLog.index_space(step.tenant)
        async for rows in step.host.reader.scan(space):
            if keys := [key for key in rows if int_of(key[-8:]) < extent.first]:
                await step(partial(_delete_index_rows, keys))
        await step(partial(_note_index_swept, extent.first))


def _delete_index_rows(keys: list[bytes], log: EventLogGroup, call: Call) -> None:
    for key in keys:
        log.open_stage().put(EventLog.index_space(log.tenant), key, None)


def _note_index_swept(first: int, log: EventLogGroup, call: Call) -> None:
    cell = log.extent(call)
    cell.state.untraced = first
    cell.save()


def _trim(log: EventLogGroup, call: Call) -> None:
    """Drop some of the oldest events. The timer stays due if more must go.

    Events beyond `events_kept` are always dropped. An event that is only too old stays while an
    endpoint still waits for it.
    """
    cell, all_deliveries, limits = log.extent(call), log.all_deliveries(call), log.host.limits
    extent = cell.state
    if extent.first > extent.last:
        log.set_timer(None)
        return
    surplus = extent.last + 1 - extent.first - limits.events_kept
    count, due_ms = min(surplus, _DROPPED_A_COMMIT), call.now_ms
    if surplus <= 0:
        pending = [deliveries.oldest_pending(extent.last) for deliveries in all_deliveries]
        kept_from = min([extent.last + 1, *pending])
        count, due_ms = _expired(log, call, range(extent.first, kept_from))
    for number in range(extent.first, extent.first + count):
        cell.put(log.space, int_key(number), None)
        if (loaded := log.actors.get(Cell.key_of(log.space, int_key(number)))) is not None:
            log.forget(loaded)
    if count:
        extent.first += count
        cell.save()
        for deliveries in all_deliveries:
            deliveries.expire_before(extent.first)
    log.set_timer(due_ms)


def _expired(log: EventLogGroup, call: Call, numbers: range) -> tuple[int, int]:
    """Return how many of these events are too old, and when to check again."""
    ttl_ms = log.host.limits.event_ttl.ms
    for count in (_DROPPED_A_COMMIT, 16, 1):  # times rise, so the last of a batch decides
        if count <= len(numbers):
            due_ms = log.event_numbered(call, numbers[count - 1]).at + ttl_ms
            if due_ms <= call.now_ms:
                return count, call.now_ms
    return 0, due_ms if numbers else call.now_ms + min(ttl_ms, _RECHECK_MS)
