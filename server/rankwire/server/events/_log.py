"""A tenant's event log, and the group that holds it. See `NumberedLog` for its own keys.

| Space | Key | Value |
|---|---|---|
| deliveries, tenant, endpoint | number | `Delivery`, for an event that has not got through |
| | the empty key | `Position` |
"""

import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from rankwire.protocol import Event, RankwireError, named_in, quote, redacted

from ..runtime import (
    Call,
    Cell,
    Group,
    Host,
    LogExtent,
    NewEvent,
    NumberedLog,
    StateCell,
    chunks,
    int_key,
    join,
)
from ._delivery_state import DeliveryState
from ._endpoints import Endpoint, Subscription

_EVENTS_A_READ = 16  # each may be as large as a page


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


class Extent(LogExtent):
    untraced: int = 0  # the index by player has no rows for earlier events
    subscriptions: dict[str, Subscription] = {}  # by name, as the config last had them


class _ExtentCell(StateCell[Extent]):
    shape = Extent


class EventLogGroup(Group):
    def __init__(self, host: Host, tenant: str, endpoints: Mapping[str, Endpoint]) -> None:
        super().__init__(host, ("events", tenant, ""))
        self.endpoints = endpoints
        self.subscriptions = {name: each.subscription for name, each in endpoints.items()}
        self.space = EventLog.space(tenant)

    def extent(self, call: Call) -> _ExtentCell:
        return self.need(call, _ExtentCell, Cell.key_of(EventLog.catalog, self.tenant.encode()))

    def deliveries(self, call: Call, name: str) -> DeliveryState:
        return self.need(call, DeliveryState, join("deliveries", self.tenant, name))

    def all_deliveries(self, call: Call) -> list[DeliveryState]:
        return [self.deliveries(call, name) for name in self.endpoints]

    def append(self, call: Call, events: list[NewEvent]) -> None:
        cell, all_deliveries = self.extent(call), self.all_deliveries(call)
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
        """None if it is no longer kept."""
        number, extent = number_of(event_id), self.extent(call).state
        if number < extent.first:
            return None
        if number <= extent.last and (event := self.event_numbered(call, number)).id == event_id:
            return event
        raise RankwireError(
            "not_found", f"{event_id} is not in this log; is it from another tenant or server?"
        )

    def event_numbered(self, call: Call, number: int) -> Event:
        """It must be within the extent."""
        stored = self.need(call, Cell, Cell.key_of(self.space, int_key(number))).value
        assert stored is not None
        return _decode(stored)


def _numbered(tenant: str, new: NewEvent, number: int) -> Event:
    # The random part keeps ids distinct across tenants, servers and restored backups.
    data: Any = new.data  # it encodes as the value that it holds
    return Event(f"evt_{number:012}_{secrets.token_hex(8)}", new.type, new.at, tenant, data)


def number_of(event_id: str) -> int:
    match = re.fullmatch(r"evt_(?!0{12})([0-9]{12})_[0-9a-f]{16}", event_id)
    if match is None:
        remedy = "pass an event's `id` or a page's `next`, as it is"
        raise RankwireError("bad_request", f"{quote(event_id)} is not the id of an event; {remedy}")
    return int(match[1])


async def read(
    host: Host, tenant: str, numbers: Sequence[int]
) -> AsyncIterator[tuple[int, Event | None, int]]:
    """Each number with its event, unless that is no longer kept, and the event's size."""
    for some in chunks(numbers, _EVENTS_A_READ):
        values = await host.reader.get(EventLog.space(tenant), list(map(int_key, some)))
        for number, stored in zip(some, values, strict=True):
            yield number, _decode(stored) if stored else None, len(stored or b"")


_decode = msgspec.msgpack.Decoder(Event).decode
