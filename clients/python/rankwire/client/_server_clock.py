"""The server's time, as far as a device can tell. The device's own clock may be wrong by years."""

import time


def wall_ms() -> int:
    return time.time_ns() // 10**6


class ServerClock:
    """Counts on from a `hello` with two clocks, because neither is enough.

    People set the wall clock, and the steady clock may stop while the device sleeps.
    """

    def __init__(self, now_ms: int) -> None:
        self._now_ms = now_ms
        self._wall_ms = wall_ms()
        self._steady_s = time.monotonic()

    def earliest_ms(self) -> int:
        return self._now_ms + max(0, min(self._elapsed_ms()))

    def skew_ms(self) -> int:
        """Return what to add to the wall clock to get the latest time that the server may have."""
        return self._now_ms + max(self._elapsed_ms()) - wall_ms()

    def _elapsed_ms(self) -> tuple[int, int]:
        return wall_ms() - self._wall_ms, int(1000 * (time.monotonic() - self._steady_s))
