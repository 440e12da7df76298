"""Declares the event feature, handles its ops, and delivers each event at least once."""

import asyncio
import logging
import time
from collections.abc import Sequence, Set
from contextlib import AsyncExitStack
from functools import partial
from itertools import islice
from typing import Self

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import Delivery, Event, RankwireError, page_size, quote, suggest

from ..hooks import find_hook
from ..runtime import (
    Address,
    Call,
    Caller,
    Feature,
    MessageBatch,
    NewEvent,
    Receiver,
    Route,
    Runtime,
    SettingError,
    StartupAction,
    StepRunner,
    applied_once,
    catalog_rows,
    partition_of,
)
from ..settings import in_table
from ._endpoints import (
    UNCONFIRMED,
    DeliveryError,
    Endpoint,
    GoneError,
    HookEndpoint,
    Questions,
    ThrottledError,
    Webhook,
    WebhookSettings,
)
from ._log import (
    RETRYING_MAX,
    DeliveryState,
    EventLog,
    EventLogGroup,
    Pause,
    number_of,
    read_events,
    reconcile_endpoints,
    trim_log,
)

log = logging.getLogger("rankwire")

_TAKEN_AT_ONCE = 16
_FIRST_PAUSE_MS = 1000
_PAUSE_DOUBLINGS_MAX = 6


class Events(Feature):
    spaces = ("event logs", "events", "events about", "deliveries")

    def __init__(
        self, runtime: Runtime, endpoints: Sequence[Endpoint], questions: Questions
    ) -> None:
        self._questions = questions
        self._runtime = runtime
        self._endpoints = {endpoint.name: endpoint for endpoint in endpoints}
        self._opened: dict[Endpoint, AsyncExitStack] = {}
        self._retry_timers: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._append = applied_once(runtime.host, self._log, EventLogGroup.append)
        self.routes = [
            Route(ops.ListEvents, self._list_events, home=self._log),
            Route(ops.ListWebhooks, list_webhooks, self._log),
            Route(ops.ListDeliveries, list_deliveries, self._log),
            Route(ops.Redeliver, self._redeliver, self._log),
        ]
        self.receivers = [Receiver(NewEvent, self._receive)]
        self.timers = {"events": lambda tenant, _: trim_log(self._step(tenant))}
        self.player_data = {"events": EventLog(runtime.host, self._log)}

    @staticmethod
    def resolve(
        tables: list[WebhookSettings], hooks: object, reserved_names: Sequence[str]
    ) -> list[Endpoint]:
        """Check the `[[webhooks]]` tables and the `on_event` hook, and return their endpoints."""
        with in_table("hooks"):
            hook = find_hook(hooks, "on_event", may_be_async=True)
        endpoints: list[Endpoint] = [] if hook is None else [HookEndpoint("on_event", hook)]
        for number, table in enumerate(tables, 1):
            with in_table(f"webhooks[{number}]"):
                name = (webhook := Webhook(table)).name
                if name in (*reserved_names, *(other.name for other in endpoints)):
                    raise SettingError("name", f"{name!r} is taken; give each a name of its own")
            endpoints.append(webhook)
        return endpoints

    async def open(self) -> None:
        self._runtime.resources.push_async_callback(self._use, {})
        await self._use(self._endpoints)

    async def _use(self, endpoints: dict[str, Endpoint]) -> None:
        """Open those of the endpoints that are new, and close all others."""
        for endpoint in endpoints.values():
            if endpoint not in self._opened:
                self._opened[endpoint] = opened = AsyncExitStack()
                await opened.enter_async_context(endpoint.open(self._questions))
        self._endpoints = endpoints
        for endpoint in self._opened.keys() - set(endpoints.values()):
            await self._opened.pop(endpoint).aclose()

    def differs(self, successor: Self, address: Address) -> bool:
        kind, tenant, _ = address
        if kind != "events":
            return False
        old, new = (
            [e.settings for e in one._serving(tenant).values()] for one in (self, successor)
        )
        return old != new

    async def adopt(self, successor: Self) -> None:
        """An endpoint that has not changed keeps its connections."""
        endpoints = dict(successor._endpoints)
        for name, old in self._endpoints.items():
            if name in endpoints and endpoints[name].settings == old.settings:
                endpoints[name] = old
        await self._use(endpoints)

    def _serving(self, tenant: str) -> dict[str, Endpoint]:
        return {n: e for n, e in self._endpoints.items() if e.settings.tenant in (None, tenant)}

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        return [
            partial(self._resume, tenant)
            async for [tenant], _ in catalog_rows(self._runtime.reader, EventLog.catalog)
            if _partition(tenant) in partitions
        ]

    def _resume(self, tenant: str) -> None:
        """Go on with undelivered events, and trim the log to the current limits."""
        self._log(Caller("admin", tenant)).run_job()
        self._wake_all(tenant)

    def _log(self, caller: Caller, request: object = None) -> EventLogGroup:
        tenant = caller.tenant
        log: EventLogGroup | None = self._runtime.host.groups.get(("events", tenant, ""))
        return log or EventLogGroup(self._runtime.host, tenant, self._serving(tenant))

    def _step(self, tenant: str) -> StepRunner[EventLogGroup]:
        return StepRunner(self._runtime.host, tenant, self._log)

    async def _receive(self, batch: MessageBatch[NewEvent]) -> None:
        await self._append(batch)
        self._wake_all(batch.to[1])

    async def _list_events(self, call: Call, request: ops.ListEvents) -> ops.EventPage:
        def unread(log: EventLogGroup, call: Call) -> tuple[range, int]:
            extent = log.extent(call).state
            if not request.after:
                return range(extent.first, extent.last + 1), 0
            log.event(call, request.after)
            start = number_of(request.after) + 1
            return range(max(start, extent.first), extent.last + 1), max(0, extent.first - start)

        runtime = self._runtime
        if call.view is None:
            await runtime.catch_up(call.caller.tenant)
        numbers, missed = await runtime.dispatcher.look(call, self._log, unread)
        events: list[ops.Event] = []
        size_bytes, last = 0, numbers.start - 1
        wanted = numbers[: page_size(request.limit, runtime.limits.top_max)]
        async for last, event, size in read_events(runtime.host, call.caller.tenant, wanted):  # noqa: B007
            events += [event] if event else []
            missed += event is None
            if (size_bytes := size_bytes + size) >= runtime.limits.page_bytes:
                break
        cursor = events[-1].id if events else request.after or None
        return ops.EventPage(events, cursor, last + 1 in numbers, missed)

    def _redeliver(
        self, log: EventLogGroup, call: Call, request: ops.Redeliver
    ) -> ops.Redelivering:
        last, deliveries = log.extent(call).state.last, _deliveries_of(log, call, request.webhook)
        room = max(0, RETRYING_MAX - len(deliveries.retry_at))
        if request.event is None:
            failed = (n for n in deliveries.undelivered if n not in deliveries.retry_at)
            numbers = [*deliveries.retry_at, *islice(failed, room)]
            chosen = {number: deliveries.undelivered[number] for number in numbers}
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
        self._wake(log.tenant, request.webhook)
        more = request.event is None and len(deliveries.undelivered) > len(chosen)
        return ops.Redelivering(len(chosen), more)

    def _wake_all(self, tenant: str) -> None:
        for name in self._serving(tenant):
            self._wake(tenant, name)

    def _wake(self, tenant: str, name: str) -> None:
        job, work = ("events", tenant, "", name), partial(self._deliver, tenant, name)
        self._runtime.jobs.kick(job, work, _partition(tenant), awaited=False)

    async def _deliver(self, tenant: str, name: str) -> None:
        if (timer := self._retry_timers.pop((tenant, name), None)) is not None:
            timer.cancel()
        endpoint = self._serving(tenant).get(name)  # a reload may have removed it
        if endpoint and (retry_at := await deliver(self._step(tenant), endpoint)) is not None:
            waking = self._wake_at(retry_at, tenant, name)
            self._retry_timers[tenant, name] = self._runtime.tasks.spawn(waking, _partition(tenant))

    async def _wake_at(self, when_ms: int, tenant: str, name: str) -> None:
        await asyncio.sleep((when_ms - real_now_ms() + 1) / 1000)
        self._wake(tenant, name)


def _partition(tenant: str) -> int:
    return partition_of(("events", tenant, ""))


def list_webhooks(log: EventLogGroup, call: Call, request: ops.ListWebhooks) -> ops.Webhooks:
    last = log.extent(call).state.last
    states = zip(log.endpoints.values(), log.all_deliveries(call), strict=True)
    return ops.Webhooks([deliveries.describe(endpoint, last) for endpoint, deliveries in states])


def list_deliveries(log: EventLogGroup, call: Call, request: ops.ListDeliveries) -> ops.Deliveries:
    undelivered = _deliveries_of(log, call, request.webhook).undelivered
    limit = page_size(request.limit, log.host.limits.top_max)
    start = number_of(request.cursor) + 1 if request.cursor else 0
    page = [undelivered[number] for number in islice(undelivered.irange(start), limit + 1)]
    return ops.Deliveries(page[:limit], page[limit - 1].event if len(page) > limit else None)


def _one_event(log: EventLogGroup, call: Call, event_id: str, name: str) -> dict[int, Delivery]:
    """Return the delivery to retry. Return nothing if the event has had no attempt yet."""
    deliveries, number = log.deliveries(call, name), number_of(event_id)
    if (event := log.event(call, event_id)) is None:
        raise RankwireError("not_found", f"{event_id} is no longer kept; see limits.event_ttl")
    if not log.endpoints[name].wants(event.type):
        raise RankwireError("bad_request", f"{event.type} is not among the `types` of {name}")
    if deliveries.cursor is not None and number > deliveries.cursor.through:
        return {}
    new = Delivery(event_id, event.type, "retrying", 0, "")
    return {number: deliveries.undelivered.get(number, new)}


def _deliveries_of(log: EventLogGroup, call: Call, name: str) -> DeliveryState:
    if name not in log.endpoints:
        remedy = suggest(name, log.endpoints)
        raise RankwireError("not_found", f"there is no webhook {quote(name)}; {remedy}")
    return log.deliveries(call, name)


def real_now_ms() -> int:
    return time.time_ns() // 1_000_000


async def deliver(step: StepRunner[EventLogGroup], endpoint: Endpoint) -> int | None:
    """Send a tenant's due events to one endpoint. Return the time of the next retry."""

    def look(owner: EventLogGroup, call: Call) -> tuple[list[int], int | None]:
        extent, deliveries = owner.extent(call).state, owner.deliveries(call, endpoint.name)
        if deliveries.cursor is not None and deliveries.oldest_pending(extent.last) < extent.first:
            deliveries.expire_before(extent.first)  # the endpoint was out of the config
        pause = deliveries.pause_of(endpoint)
        if pause and (pause.until_ms is None or pause.until_ms > real_now_ms()):
            return [], pause.until_ms
        deliveries.set_pause(pause and replace(pause, until_ms=0))  # so that views see it end
        numbers = deliveries.due(extent.last, real_now_ms(), _TAKEN_AT_ONCE)
        return numbers, min(deliveries.retry_at.values(), default=None)

    async def attempt(events: dict[int, Event | None]) -> bool:
        """Try these events, and return whether the endpoint will take more now."""
        wanted = {number: event for number, event in events.items() if event is not None}
        outcomes = await asyncio.gather(*map(endpoint.attempt, wanted.values()))
        await step(partial(_record, endpoint, events, dict(zip(wanted, outcomes, strict=True))))
        return not any(isinstance(outcome, GoneError | ThrottledError) for outcome in outcomes)

    await step(reconcile_endpoints)
    while True:
        numbers, retry_at = await step(look)
        if not numbers:
            return retry_at
        events: dict[int, Event | None] = {}  # None means that the event is skipped
        async for number, event, _ in read_events(step.host, step.tenant, numbers):
            events[number] = event if event is not None and endpoint.wants(event.type) else None
            is_full = sum(map(bool, events.values())) == endpoint.settings.parallel
            if is_full or number == numbers[-1]:
                if not await attempt(events):
                    break
                events = {}


def _record(
    endpoint: Endpoint,
    events: dict[int, Event | None],
    outcomes: dict[int, DeliveryError | None],
    owner: EventLogGroup,
    call: Call,
) -> None:
    first, deliveries = owner.extent(call).state.first, owner.deliveries(call, endpoint.name)
    for number, event in events.items():
        if number < first:
            continue  # the event has expired meanwhile
        if event is None or (failure := outcomes[number]) is None:
            deliveries.record(number, None, delivered=event is not None)
            continue
        earlier, error = deliveries.undelivered.get(number), failure.cause
        attempts = 1 if earlier is None else earlier.attempts + 1
        if (wait_ms := endpoint.retry_wait_ms(event, attempts, failure)) is None:
            delivery = Delivery(event.id, event.type, "failed", attempts, error)
        else:
            retry_at = real_now_ms() + wait_ms
            delivery = Delivery(event.id, event.type, "retrying", attempts, error, retry_at)
        if delivery.status == "failed" or not (deliveries.retry_at or error == UNCONFIRMED):
            outcome = "given up until webhook.redeliver" if wait_ms is None else "to be retried"
            log.warning("%s to %r is %s: %r", event.id, endpoint.name, outcome, error)
        deliveries.record(number, delivery)
    _update_pause(endpoint, deliveries, list(outcomes.values()))


def _update_pause(
    endpoint: Endpoint, deliveries: DeliveryState, outcomes: list[DeliveryError | None]
) -> None:
    if any(isinstance(outcome, GoneError) for outcome in outcomes):
        deliveries.set_pause(Pause(endpoint.url_digest, None))
        log.warning(
            "the webhook %r is gone, and its events of the tenant %r are kept; "
            "change its url, or resume it with webhook.redeliver",
            endpoint.name,
            deliveries.group.tenant,
            extra={"event": "webhook_paused"},
        )
    elif throttled := [each for each in outcomes if isinstance(each, ThrottledError)]:
        asked = [each.retry_after_ms or 0 for each in throttled]
        streak = earlier.streak if (earlier := deliveries.pause_of(endpoint)) else 0
        wait_ms = max(asked) or _FIRST_PAUSE_MS << min(streak, _PAUSE_DOUBLINGS_MAX)
        deliveries.set_pause(Pause(endpoint.url_digest, real_now_ms() + wait_ms, streak + 1))
    elif any(outcome is None or outcome.cause == UNCONFIRMED for outcome in outcomes):
        deliveries.set_pause(None)
