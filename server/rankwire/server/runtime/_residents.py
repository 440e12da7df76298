"""Which actors stay in memory."""

from collections import OrderedDict
from typing import TYPE_CHECKING

from ._actor import Actor

if TYPE_CHECKING:
    from ._runtime import Runtime

_VISITS_PER_LOAD = 64  # bounds the work that one load causes; the sweep does the rest


class Residents:
    """Unloads actors that are idle, and the least recently used ones when over budget.

    Using an actor only stamps it. It goes to the back of the queue when its turn to leave comes
    and the stamp turns out to have changed, which approximates LRU at no cost to requests.
    """

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._queue: OrderedDict[Actor, tuple[int, int]] = OrderedDict()  # entries, stamp
        self.entries = 0

    def __len__(self) -> int:
        return len(self._queue)

    def admit(self, actor: Actor) -> None:
        self._enqueue(actor)
        for _ in range(_VISITS_PER_LOAD):
            if not self._over_budget():
                break
            oldest, (_, stamp_ms) = next(iter(self._queue.items()))
            if oldest.used_at_ms != stamp_ms or not self._unload(oldest):
                self._enqueue(oldest)

    def remove(self, actor: Actor) -> None:
        entries, _ = self._queue.pop(actor, (0, 0))
        self.entries -= entries
        if actor.ready and actor.entries():
            self._runtime.spawn(actor.release())

    async def run(self) -> None:
        clock, idle_ms = self._runtime.clock, self._runtime.limits.idle_unload.ms
        swept_at_ms = clock.now_ms()
        while True:
            await clock.sleep_until(swept_at_ms + max(1, min(idle_ms // 4, 30_000)))
            swept_at_ms = clock.now_ms()
            await self._sweep(idle_since_ms=swept_at_ms - idle_ms)

    async def _sweep(self, idle_since_ms: int) -> None:
        pacer = self._runtime.traffic.pacer()
        for _ in range(len(self._queue)):
            if not self._queue:
                break
            actor, (_, stamp_ms) = next(iter(self._queue.items()))
            surplus = actor.used_at_ms == stamp_ms and self._over_budget()
            if not ((surplus or actor.used_at_ms <= idle_since_ms) and self._unload(actor)):
                self._enqueue(actor)
            if pacer.due:
                await pacer.rest()

    def _enqueue(self, actor: Actor) -> None:
        counted, _ = self._queue.pop(actor, (0, 0))
        self._queue[actor] = (actor.entries(), actor.used_at_ms)
        self.entries += actor.entries() - counted

    def _unload(self, actor: Actor) -> bool:
        if actor.busy or actor.group.is_pinned(actor):
            return False
        actor.group.forget(actor)
        return True

    def _over_budget(self) -> bool:
        limits = self._runtime.limits
        return self.entries > limits.resident_entries or len(self._queue) > limits.resident_actors
