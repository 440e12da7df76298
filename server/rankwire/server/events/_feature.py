"""Connects the logs to the runtime: its outbox, its timers, its routes and its jobs."""

import asyncio
from collections.abc import Sequence, Set
from functools import partial

from rankwire import protocol as ops

from ..runtime import (
    Call,
    Caller,
    Feature,
    MessageBatch,
    NewEvent,
    Receiver,
    Route,
    Runtime,
    StartupAction,
    StepRunner,
    applied_once,
    catalog_rows,
    partition_of,
)
from . import _ops
from ._delivery import deliver, real_now_ms
from ._endpoints import Endpoint, Questions
from ._handover import hand_over
from ._log import EventLog, EventLogGroup
from ._trimming import tend


class Events(Feature):
    spaces = ("event logs", "events", "events about", "deliveries")

    def __init__(
        self, runtime: Runtime, endpoints: Sequence[Endpoint], questions: Questions
    ) -> None:
        self._questions = questions
        self._runtime = runtime
        self._endpoints = endpoints
        self._alarms: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._append = applied_once(runtime.host, self._log, _append)
        self.routes = [
            Route(ops.ListEvents, partial(_ops.list_events, runtime, self._log), home=self._log),
            Route(ops.ListWebhooks, _ops.list_webhooks, self._log),
            Route(ops.ListDeliveries, _ops.list_deliveries, self._log),
            Route(ops.Redeliver, self._redeliver, self._log),
        ]
        self.receivers = [Receiver(NewEvent, self._receive)]
        self.timers = {"events": lambda tenant, _: tend(self._step(tenant))}
        self.player_data = {"events": EventLog(runtime.host, self._log)}

    async def open(self) -> None:
        for endpoint in self._endpoints:
            await self._runtime.resources.enter_async_context(endpoint.open(self._questions))

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        return [
            partial(self._carry_on, tenant)
            async for [tenant], _ in catalog_rows(self._runtime.reader, EventLog.catalog)
            if _partition(tenant) in partitions
        ]

    def _carry_on(self, tenant: str) -> None:
        """With what was left undelivered, under today's limits."""
        log = self._log(Caller("admin", tenant))
        log.run_job()
        self._wake_all(log)

    def _log(self, caller: Caller, request: object = None) -> EventLogGroup:
        tenant = caller.tenant
        log: EventLogGroup | None = self._runtime.host.groups.get(("events", tenant, ""))
        serving = (each for each in self._endpoints if each.settings.tenant in (None, tenant))
        return log or EventLogGroup(
            self._runtime.host, tenant, {each.name: each for each in serving}
        )

    def _step(self, tenant: str) -> StepRunner[EventLogGroup]:
        return StepRunner(self._runtime.host, tenant, self._log)

    async def _receive(self, batch: MessageBatch[NewEvent]) -> None:
        await self._append(batch)
        self._wake_all(self._log(Caller("admin", batch.to[1])))

    def _redeliver(
        self, log: EventLogGroup, call: Call, request: ops.Redeliver
    ) -> ops.Redelivering:
        answer = _ops.redeliver(log, call, request)
        self._wake(log.tenant, log.endpoints[request.webhook])
        return answer

    def _wake_all(self, log: EventLogGroup) -> None:
        for endpoint in log.endpoints.values():
            self._wake(log.tenant, endpoint)

    def _wake(self, tenant: str, endpoint: Endpoint) -> None:
        name, work = ("deliver", tenant, endpoint.name), partial(self._deliver, tenant, endpoint)
        self._runtime.jobs.kick(name, work, _partition(tenant), awaited=False)

    async def _deliver(self, tenant: str, endpoint: Endpoint) -> None:
        if (alarm := self._alarms.pop((tenant, endpoint.name), None)) is not None:
            alarm.cancel()
        retry_at = await deliver(self._step(tenant), endpoint)
        if retry_at is not None:
            waiting = self._wake_at(retry_at, tenant, endpoint)
            self._alarms[tenant, endpoint.name] = self._runtime.tasks.spawn(
                waiting, _partition(tenant)
            )

    async def _wake_at(self, when_ms: int, tenant: str, endpoint: Endpoint) -> None:
        await asyncio.sleep((when_ms - real_now_ms() + 1) / 1000)
        self._wake(tenant, endpoint)


def _append(log: EventLogGroup, call: Call, events: list[NewEvent]) -> None:
    log.all_deliveries(call)  # so that nothing waits after the handover
    hand_over(log, call)
    log.append(call, events)


def _partition(tenant: str, *_: object) -> int:
    return partition_of(("events", tenant, ""))
