"""`events.list`, and the ops that show and steer delivery."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size, quote, suggest

from ..runtime import Call, Caller, Runtime
from ._delivery import real_now_ms
from ._delivery_state import RETRYING_MAX, DeliveryState, Position
from ._log import EventLogGroup, number_of, read


async def list_events(
    runtime: Runtime,
    locate: Callable[[Caller, Any], EventLogGroup],
    call: Call,
    request: ops.ListEvents,
) -> ops.EventPage:
    def unread(log: EventLogGroup, call: Call) -> tuple[range, int]:
        extent = log.extent(call).state
        if not request.after:
            return range(extent.first, extent.last + 1), 0
        log.event(call, request.after)
        start = number_of(request.after) + 1
        return range(max(start, extent.first), extent.last + 1), max(0, extent.first - start)

    if call.view is None:
        await runtime.catch_up(call.caller.tenant)
    numbers, missed = await runtime.dispatcher.look(call, locate, unread)
    events: list[ops.Event] = []
    size_bytes, last = 0, numbers.start - 1
    wanted = numbers[: page_size(request.limit, runtime.limits.top_max)]
    async for last, event, event_bytes in read(runtime.host, call.caller.tenant, wanted):  # noqa: B007
        events += [event] if event else []
        missed += event is None
        if (size_bytes := size_bytes + event_bytes) >= runtime.limits.page_bytes:
            break
    cursor = events[-1].id if events else request.after or None
    return ops.EventPage(events, cursor, last + 1 in numbers, missed)


def list_webhooks(log: EventLogGroup, call: Call, request: ops.ListWebhooks) -> ops.Webhooks:
    last, described = log.extent(call).state.last, []
    for endpoint, deliveries in zip(log.endpoints.values(), log.all_deliveries(call), strict=True):
        position, retrying = deliveries.position or Position(last), len(deliveries.retry_at)
        pause = deliveries.pause_of(endpoint)
        described.append(
            ops.WebhookInfo(
                webhook=endpoint.name,
                types=endpoint.settings.types,
                delivered=position.delivered,
                waiting=last - position.through,
                retrying=retrying,
                failed=len(deliveries.troubled) - retrying,
                expired=position.expired,
                gone=pause is not None and pause.until_ms is None,
                paused_until=(pause.until_ms or None) if pause else None,
            )
        )
    return ops.Webhooks(described)


def list_deliveries(log: EventLogGroup, call: Call, request: ops.ListDeliveries) -> ops.Deliveries:
    troubled = _deliveries_of(log, call, request.webhook).troubled
    limit = page_size(request.limit, log.host.limits.top_max)
    start = number_of(request.cursor) + 1 if request.cursor else 0
    page = [troubled[number] for number in islice(troubled.irange(start), limit + 1)]
    return ops.Deliveries(page[:limit], page[limit - 1].event if len(page) > limit else None)


def redeliver(log: EventLogGroup, call: Call, request: ops.Redeliver) -> ops.Redelivering:
    last, deliveries = log.extent(call).state.last, _deliveries_of(log, call, request.webhook)
    room = max(0, RETRYING_MAX - len(deliveries.retry_at))
    if request.event is None:
        failed = (number for number in deliveries.troubled if number not in deliveries.retry_at)
        chosen = {n: deliveries.troubled[n] for n in [*deliveries.retry_at, *islice(failed, room)]}
    else:
        chosen = _one_event(log, call, request.event, request.webhook)
        if not room and chosen.keys() - deliveries.retry_at.keys():
            raise RankwireError(
                "full", f"{RETRYING_MAX} events are being retried already; wait for those first"
            )
    deliveries.begin_after(last)
    deliveries.set_pause(None)
    for number, delivery in chosen.items():
        fresh = replace(delivery, status="retrying", attempts=0, retry_at=real_now_ms())
        deliveries.record(number, fresh)
    more = request.event is None and len(deliveries.troubled) > len(chosen)
    return ops.Redelivering(len(chosen), more)


def _one_event(log: EventLogGroup, call: Call, event_id: str, name: str) -> dict[int, ops.Delivery]:
    """Nothing, if its first attempt is still to come."""
    deliveries, number = log.deliveries(call, name), number_of(event_id)
    if (event := log.event(call, event_id)) is None:
        raise RankwireError("not_found", f"{event_id} is no longer kept; see limits.event_ttl")
    if not log.endpoints[name].wants(event):
        raise RankwireError("bad_request", f"{event.type} is not among the `types` of {name}")
    if deliveries.position is not None and number > deliveries.position.through:
        return {}
    return {
        number: deliveries.troubled.get(
            number, ops.Delivery(event_id, event.type, "retrying", 0, "")
        )
    }


def _deliveries_of(log: EventLogGroup, call: Call, name: str) -> DeliveryState:
    if name not in log.endpoints:
        remedy = suggest(name, log.endpoints)
        raise RankwireError("not_found", f"there is no webhook {quote(name)}; {remedy}")
    return log.deliveries(call, name)
