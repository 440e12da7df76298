"""The request rate of players and spectators."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic

from rankwire.protocol._errors import RankwireError

from ..runtime import Caller, Limits

_TRACKED_MAX = 200_000
_REMEMBERED_S = 10  # after a bucket is full, so that active senders are not dropped and added


class RateLimiter:
    """A token bucket for each sender, kept as the time at which it will be full again."""

    def __init__(self, limits: Limits) -> None:
        self._rate = limits.rate
        self._cost_s = 1 / limits.rate
        self._credit_s = limits.rate_burst / limits.rate
        self._full_at: OrderedDict[Hashable, float] = OrderedDict()

    def charge(self, caller: Caller, source: Hashable) -> None:
        """A player has one bucket for all their connections; anyone else has one per `source`."""
        sender = caller.identity if caller.role == "player" else source
        now, tracked = monotonic(), self._full_at
        known = tracked.get(sender)
        full_at = (now if known is None or known < now else known) + self._cost_s
        if (wait_s := full_at - now - self._credit_s) > 1e-9:
            raise RankwireError(
                "rate_limited",
                f"more than {self._rate:g} requests a second; slow down, or raise limits.rate",
                math.ceil(wait_s * 1000),
            )
        tracked[sender] = full_at
        tracked.move_to_end(sender)
        if known is None:
            self._forget_some(now)

    def _forget_some(self, now: float) -> None:
        """A full bucket is as good as none. Two for each new one keeps up with any churn."""
        for _ in range(2):
            sender, full_at = next(iter(self._full_at.items()))
            if full_at > now - _REMEMBERED_S and len(self._full_at) <= _TRACKED_MAX:
                return
            del self._full_at[sender]
