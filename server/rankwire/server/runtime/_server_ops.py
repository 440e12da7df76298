"""The ops about the server itself. A gateway extends `status` and replaces the refusals."""

import asyncio
import time
from collections.abc import Iterable
from importlib.metadata import version

import psutil

from rankwire.protocol import (
    Guest,
    Overview,
    Queues,
    RankwireError,
    ReloadConfig,
    SetClock,
    Status,
    Time,
    Vitals,
    to_ms,
)

from ._runtime import Feature, Runtime
from .basics import ManualClock
from .calls import ROOT, Call, Route
from .groups import Group

_PULSE_S = 0.002
_WATCH_S = 10
_CATCH_UP_S = 5


class ServerOps(Feature):
    def __init__(self, runtime: Runtime) -> None:
        self.routes = [
            Route(Status, self._status),
            Route(SetClock, self._set_clock),
            Route(Guest, _refuse_guest),
            Route(ReloadConfig, _refuse_reload),
        ]
        self._runtime = runtime
        self._move_clocks = runtime.procedures.everywhere("set the clock", self._move_clock)
        self._started = time.monotonic()
        self._version = version("rankwire")
        self._stall_s = 0.0
        self._watch_until = 0.0
        self._watch: asyncio.Task[None] | None = None

    async def _set_clock(self, call: Call, request: SetClock) -> Time:
        if call.caller.id != ROOT:
            raise RankwireError("forbidden", "the clock is every tenant's; use RANKWIRE_API_KEY")
        self._manual_clock()
        await self._move_clocks(to_ms(request.now))
        await self._runtime.catch_up(None, _CATCH_UP_S)
        return Time(self._runtime.clock.now_ms())

    async def _move_clock(self, now_ms: int) -> None:
        self._manual_clock().set(now_ms)

    def _manual_clock(self) -> ManualClock:
        if not isinstance(clock := self._runtime.clock, ManualClock):
            raise RankwireError("forbidden", "this server keeps real time; start it with --clock")
        return clock

    async def _status(self, call: Call, request: Status) -> Overview:
        runtime, journal = self._runtime, self._runtime.journal
        uptime_s = time.monotonic() - self._started
        if call.caller.id != ROOT:
            tenant = call.caller.tenant
            own = [group for group in runtime.host.groups.values() if group.tenant == tenant]
            actors = sum(len(group.actors) for group in own)
            queues = None if request.brief else _queues(own)
            return Overview(self._version, uptime_s, journal.read_only, actors, queues)
        stall_s, self._stall_s = self._stall_s, 0.0
        self._watch_until = time.monotonic() + _WATCH_S
        if self._watch is None or self._watch.done():
            self._watch = runtime.tasks.spawn(self._watch_for_stalls())
        return Vitals(
            version=self._version,
            uptime_s=uptime_s,
            cpu_s=time.process_time(),
            memory_bytes=psutil.Process().memory_info().rss,
            stall_ms=1000 * stall_s,
            actors=len(runtime.host.actor_cache),
            queues=None if request.brief else _queues(runtime.host.groups.values()),
            views=len(runtime.views),
            commits=journal.commits,
            checkpoints=journal.tail.checkpoints,
            journal_bytes=journal.tail.size_bytes,
            read_only=journal.read_only,
            nodes=None if runtime.node.cluster is None else runtime.node.cluster.describe(),
        )

    async def _watch_for_stalls(self) -> None:
        """Measure pauses of the event loop. This ends when nobody asks, so an idle server rests."""
        while (before := time.monotonic()) < self._watch_until:
            await asyncio.sleep(_PULSE_S)
            self._stall_s = max(self._stall_s, time.monotonic() - before - _PULSE_S)


def _queues(groups: Iterable[Group]) -> Queues:
    lengths = [group.pending for group in groups]
    return Queues(sum(lengths), max(lengths, default=0))


async def _refuse_reload(call: Call, request: ReloadConfig) -> None:
    raise RankwireError("forbidden", "an engine reads its config once; start a new engine")


async def _refuse_guest(call: Call, request: Guest) -> None:
    raise RankwireError("forbidden", "an engine has no tokens; ask a server for guests")
