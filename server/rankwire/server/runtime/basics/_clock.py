"""The time that the game's rules use. Sockets, tokens and retries always use real time."""

import asyncio
import time
from datetime import datetime, timedelta
from typing import Protocol

from rankwire.protocol import to_ms


class Clock(Protocol):
    def now_ms(self) -> int:
        """Return the time in Unix milliseconds. It may go backwards."""

    async def sleep_until(self, when_ms: int) -> None:
        """Return once `now_ms` has reached `when_ms`."""


class SystemClock:
    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    async def sleep_until(self, when_ms: int) -> None:
        # Sleep in steps, because the wall clock can jump while the event loop's clock does not.
        while (left_ms := when_ms - self.now_ms()) > 0:
            await asyncio.sleep(min(left_ms / 1000, 10))


class ManualClock:
    """A clock that moves only when told to. Times are Unix milliseconds, ISO 8601 or datetimes."""

    def __init__(self, now: int | str | datetime = 0) -> None:
        self._now_ms = to_ms(now)
        self._moved = asyncio.Event()

    def now_ms(self) -> int:
        return self._now_ms

    def set(self, now: int | str | datetime) -> None:
        self._now_ms = to_ms(now)
        self._moved.set()
        self._moved = asyncio.Event()

    def advance(self, by: timedelta) -> None:
        self.set(self._now_ms + by // timedelta(milliseconds=1))

    async def sleep_until(self, when_ms: int) -> None:
        while self._now_ms < when_ms:
            await self._moved.wait()
