"""Background work that is tried until it succeeds."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rankwire.protocol import RankwireError

from ...store import StoreError
from ..basics import Limits, Tasks
from ..calls import NodeState

log = logging.getLogger("rankwire")


Name = tuple[str, ...]  # a kind, a tenant or "" for all, and anything else

_BACKOFF_DOUBLINGS_MAX = 5


class Jobs:
    """A job finds in the store what there is to do, so it may be cut short or repeated anywhere.

    Nothing here is stored. What makes a job outlast a restart is a timer, or an outbox row.
    """

    def __init__(self, node: NodeState, tasks: Tasks, limits: Limits) -> None:
        self._node = node
        self._tasks = tasks
        self._limits = limits
        self._again: dict[Name, bool] = {}  # for each running job, whether it was kicked meanwhile
        self._awaited: set[Name] = set()
        self._progress = asyncio.Event()

    def kick(
        self,
        name: Name,
        work: Callable[[], Awaitable[object]],
        partition: int | None = None,
        awaited: bool = True,
    ) -> None:
        """Have `work` run from its start after this moment, never twice at once for one name.

        With a `partition`, it runs only while this node holds that. Work that may take very long
        should not be `awaited`: see `finish`.
        """
        if partition is not None and partition not in self._node.partitions:
            return
        if name in self._again:
            self._again[name] = True
        elif self._node.out_of_service is None:
            self._again[name] = True
            if awaited:
                self._awaited.add(name)
            self._tasks.spawn(self._run(name, work), partition)

    async def finish(self, tenant: str | None, patience_s: float) -> None:
        """Wait until the awaited jobs that concern a tenant, and those that they set off, have
        finished or failed once."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                while any(tenant is None or name[1] in ("", tenant) for name in self._awaited):
                    self._progress.clear()
                    await self._progress.wait()

    async def _run(self, name: Name, work: Callable[[], Awaitable[object]]) -> None:
        failures = 0
        try:
            while self._again[name] and self._node.out_of_service is None:
                self._again[name] = False
                try:
                    await work()
                    failures = 0
                except Exception as error:
                    self._again[name] = True
                    self._stop_awaiting(name)
                    if not failures and self._node.out_of_service is None:
                        is_bug = not isinstance(error, RankwireError | StoreError)
                        log.warning("%r will be tried again: %s", name, error, exc_info=is_bug)
                    doublings = min(failures, _BACKOFF_DOUBLINGS_MAX)
                    failures += 1
                    await asyncio.sleep(self._limits.store_retry * 2**doublings)
        finally:
            del self._again[name]
            self._stop_awaiting(name)

    def _stop_awaiting(self, name: Name) -> None:
        self._awaited.discard(name)
        self._progress.set()
