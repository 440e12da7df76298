"""Times all of a client's calls with one timer, because a timer for each would slow every call."""

import asyncio
from collections.abc import Callable
from itertools import takewhile
from typing import Generic, TypeVar

C = TypeVar("C")


class Timeouts(Generic[C]):
    """Every call gets the same time, so the calls expire in the order in which they started."""

    def __init__(self, timeout_s: float, on_expiry: Callable[[C], None]) -> None:
        self._timeout_s = timeout_s
        self._on_expiry = on_expiry
        self._deadlines: dict[C, float] = {}
        self._timer: asyncio.TimerHandle | None = None

    def start(self, call: C, loop: asyncio.AbstractEventLoop) -> None:
        self._deadlines[call] = deadline = loop.time() + self._timeout_s
        if self._timer is None:
            self._timer = loop.call_at(deadline, self._expire, loop)

    def stop(self, call: C) -> None:
        self._deadlines.pop(call, None)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _expire(self, loop: asyncio.AbstractEventLoop) -> None:
        deadlines, now, self._timer = self._deadlines, loop.time(), None
        for call in list(takewhile(lambda each: deadlines[each] <= now, deadlines)):
            del deadlines[call]
            self._on_expiry(call)
        if deadlines:
            self._timer = loop.call_at(next(iter(deadlines.values())), self._expire, loop)
