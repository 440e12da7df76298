"""Which actors stay in memory."""

from collections import OrderedDict
from typing import Protocol

from ..calls import Dispatcher

_VISITS_PER_LOAD = 64  # limits the unloading that one load causes; the sweep does the rest


class Cached(Protocol):
    ready: bool
    used_at_ms: int

    def entries(self) -> int: ...
    def unload(self) -> bool: ...
    async def release(self) -> None: ...


class ActorCache:
    """Unloads actors that are idle, and the least recently used ones when over budget.

    A request only stamps the actor with the time. If the stamp has changed when the actor reaches
    the front of the queue, it goes to the back. This is close to LRU, and costs requests nothing.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._queue: OrderedDict[Cached, tuple[int, int]] = OrderedDict()  # entries, stamp
        self.entries = 0

    def __len__(self) -> int:
        return len(self._queue)

    def admit(self, actor: Cached) -> None:
        self._enqueue(actor)
        for _ in range(_VISITS_PER_LOAD):
            if not self._over_budget():
                break
            oldest, (_, stamp_ms) = next(iter(self._queue.items()))
            if oldest.used_at_ms != stamp_ms or not oldest.unload():
                self._enqueue(oldest)

    def remove(self, actor: Cached) -> None:
        entries, _ = self._queue.pop(actor, (0, 0))
        self.entries -= entries
        if actor.ready and actor.entries():
            self._dispatcher.tasks.spawn(actor.release())

    async def run(self) -> None:
        clock, idle_ms = self._dispatcher.clock, self._dispatcher.limits.idle_unload.ms
        swept_at_ms = clock.now_ms()
        while True:
            await clock.sleep_until(swept_at_ms + max(1, min(idle_ms // 4, 30_000)))
            swept_at_ms = clock.now_ms()
            await self._sweep(idle_since_ms=swept_at_ms - idle_ms)

    async def _sweep(self, idle_since_ms: int) -> None:
        pacer = self._dispatcher.traffic.pacer()
        for _ in range(len(self._queue)):
            if not self._queue:
                break
            actor, (_, stamp_ms) = next(iter(self._queue.items()))
            surplus = actor.used_at_ms == stamp_ms and self._over_budget()
            if not ((surplus or actor.used_at_ms <= idle_since_ms) and actor.unload()):
                self._enqueue(actor)
            if pacer.due:
                await pacer.rest()

    def _enqueue(self, actor: Cached) -> None:
        counted, _ = self._queue.pop(actor, (0, 0))
        self._queue[actor] = (actor.entries(), actor.used_at_ms)
        self.entries += actor.entries() - counted

    def _over_budget(self) -> bool:
        limits = self._dispatcher.limits
        return self.entries > limits.resident_entries or len(self._queue) > limits.resident_actors
