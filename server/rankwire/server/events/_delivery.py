"""The job that carries one tenant's events to one endpoint, at least once each."""

import asyncio
import logging
import time
from functools import partial

from msgspec.structs import replace

from rankwire.protocol import Delivery, Event

from ..runtime import Call, StepRunner
from ._delivery_state import DeliveryState, Pause
from ._endpoints import UNCONFIRMED, Endpoint, Gone, Refused, Throttled
from ._handover import hand_over
from ._log import EventLogGroup, read

log = logging.getLogger("rankwire")

_TAKEN_AT_ONCE = 16
_FIRST_PAUSE_MS = 1000
_PAUSE_DOUBLINGS_MAX = 6


def real_now_ms() -> int:
    return time.time_ns() // 1_000_000


async def deliver(step: StepRunner[EventLogGroup], endpoint: Endpoint) -> int | None:
    """Until nothing is due. Returns when the next retry is."""

    def look(owner: EventLogGroup, call: Call) -> tuple[list[int], int | None]:
        extent, deliveries = owner.extent(call).state, owner.deliveries(call, endpoint.name)
        if deliveries.position is not None and deliveries.oldest_owed(extent.last) < extent.first:
            deliveries.expire_before(extent.first)  # it was out of the config for a while
        pause = deliveries.pause_of(endpoint)
        if pause and (pause.until_ms is None or pause.until_ms > real_now_ms()):
            return [], pause.until_ms
        deliveries.set_pause(pause and replace(pause, until_ms=0))  # so that views see it end
        numbers = deliveries.due(extent.last, real_now_ms(), _TAKEN_AT_ONCE)
        return numbers, min(deliveries.retry_at.values(), default=None)

    async def attempt(events: dict[int, Event | None]) -> bool:
        """Whether the endpoint will take more."""
        wanted = {number: event for number, event in events.items() if event is not None}
        outcomes = await asyncio.gather(*map(endpoint.attempt, wanted.values()))
        await step(partial(_record, endpoint, events, dict(zip(wanted, outcomes, strict=True))))
        return not any(isinstance(outcome, Gone | Throttled) for outcome in outcomes)

    await step(hand_over)
    while True:
        numbers, retry_at = await step(look)
        if not numbers:
            return retry_at
        events: dict[int, Event | None] = {}  # None for those to pass over
        async for number, event, _ in read(step.host, step.tenant, numbers):
            events[number] = event if event is not None and endpoint.wants(event) else None
            is_full = sum(map(bool, events.values())) == endpoint.settings.parallel
            if is_full or number == numbers[-1]:
                if not await attempt(events):
                    break
                events = {}


def _record(
    endpoint: Endpoint,
    events: dict[int, Event | None],
    outcomes: dict[int, Refused | None],
    owner: EventLogGroup,
    call: Call,
) -> None:
    first, deliveries = owner.extent(call).state.first, owner.deliveries(call, endpoint.name)
    for number, event in events.items():
        if number < first:
            continue  # it has expired meanwhile
        if event is None or (refusal := outcomes[number]) is None:
            deliveries.record(number, None, delivered=event is not None)
            continue
        earlier, error = deliveries.troubled.get(number), refusal.cause
        attempts = 1 if earlier is None else earlier.attempts + 1
        if (wait_ms := _wait_for_retry(endpoint, event, attempts, refusal)) is None:
            trouble = Delivery(event.id, event.type, "failed", attempts, error)
        else:
            retry_at = real_now_ms() + wait_ms
            trouble = Delivery(event.id, event.type, "retrying", attempts, error, retry_at)
        if trouble.status == "failed" or not (deliveries.retry_at or error == UNCONFIRMED):
            log.warning(
                "%s to %r is %s: %r", event.id, endpoint.name, _PHRASES[trouble.status], error
            )
        deliveries.record(number, trouble)
    _update_pause(endpoint, deliveries, list(outcomes.values()))


def _wait_for_retry(
    endpoint: Endpoint, event: Event, attempts: int, refusal: Refused
) -> int | None:
    """In milliseconds; None if there is to be no retry."""
    retries = endpoint.settings.retries
    if isinstance(refusal, Gone):
        return 0  # the pause holds it back
    if attempts > len(retries) and not endpoint.insists_on(event):
        return None
    return max(retries[min(attempts, len(retries)) - 1].ms, refusal.retry_after_ms or 0)


def _update_pause(
    endpoint: Endpoint, deliveries: DeliveryState, outcomes: list[Refused | None]
) -> None:
    if any(isinstance(outcome, Gone) for outcome in outcomes):
        deliveries.set_pause(Pause(endpoint.url_digest, None))
        log.warning(
            "the webhook %r is gone, and its events of the tenant %r are kept; "
            "change its url, or resume it with webhook.redeliver",
            endpoint.name,
            deliveries.group.tenant,
            extra={"event": "webhook_paused"},
        )
    elif asked := [each.retry_after_ms or 0 for each in outcomes if isinstance(each, Throttled)]:
        streak = earlier.streak if (earlier := deliveries.pause_of(endpoint)) else 0
        wait_ms = max(asked) or _FIRST_PAUSE_MS << min(streak, _PAUSE_DOUBLINGS_MAX)
        deliveries.set_pause(Pause(endpoint.url_digest, real_now_ms() + wait_ms, streak + 1))
    elif any(outcome is None or outcome.cause == UNCONFIRMED for outcome in outcomes):
        deliveries.set_pause(None)


_PHRASES = {"retrying": "to be retried", "failed": "given up until webhook.redeliver"}
