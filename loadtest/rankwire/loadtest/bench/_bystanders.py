"""Players on a board of their own, whose latency shows what other work costs them."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from statistics import median

from .._drive import Run
from .._plan import Senders
from ._rigs import Rankwire
from ._table import PLAYERS, Row, Scale, compare


@dataclass(frozen=True)
class Bystanders:
    rig: Rankwire
    scale: Scale
    crowd: Senders

    @classmethod
    async def at_half_load(cls, rig: Rankwire, scale: Scale) -> "Bystanders":
        most = (await rig.run(scale.board, scale.seconds / 2, PLAYERS)).throughput(PLAYERS.name)
        return cls(rig, scale, replace(PLAYERS, rate=most / 2))

    async def during(self, event: Callable[[], Awaitable[object]]) -> Run:
        return await self.rig.run(self.scale.board, event, self.crowd)

    async def undisturbed(self) -> Run:
        return await self.during(lambda: asyncio.sleep(self.scale.seconds / 2))

    async def undisturbed_as_long_as(self, run: Run) -> Run:
        """Against a brief run, a long one would be blamed for the machine's own hiccups."""
        return await self.during(lambda: asyncio.sleep(sum(tick.seconds for tick in run.ticks)))


def p99_row(event: str, disturbed: list[Run], calm: list[Run]) -> Row:
    def p99_ms(runs: list[Run]) -> float:
        return median(run.tally(PLAYERS.name).percentile_ms(99) or math.inf for run in runs)

    measure = f"p99 at half load while {event}"
    return compare(measure, " ms", p99_ms(disturbed), "undisturbed", p99_ms(calm), "≤", 3)
