"""Players on a separate board. Their latency shows how much other work slows the server."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from statistics import median

from .._drive import Run
from .._plan import Senders
from ._table import PLAYERS, Row, Scale, compare
from ._testbeds import Rankwire


@dataclass(frozen=True)
class BackgroundPlayers:
    testbed: Rankwire
    scale: Scale
    workload: Senders

    @classmethod
    async def at_half_load(cls, testbed: Rankwire, scale: Scale) -> "BackgroundPlayers":
        most = (await testbed.run(scale.board, scale.seconds / 2, PLAYERS)).throughput(PLAYERS.name)
        return cls(testbed, scale, replace(PLAYERS, rate=max(most / 2, 1)))

    async def during(self, event: Callable[[], Awaitable[object]]) -> Run:
        return await self.testbed.run(self.scale.board, event, self.workload)

    async def undisturbed(self) -> Run:
        return await self.during(lambda: asyncio.sleep(self.scale.seconds / 2))

    async def undisturbed_as_long_as(self, run: Run) -> Run:
        """Measure for as long as `run`, because a longer run meets more of the machine's noise."""
        return await self.during(lambda: asyncio.sleep(sum(tick.seconds for tick in run.ticks)))


def p99_row(event: str, disturbed: list[Run], calm: list[Run]) -> Row:
    def p99_ms(runs: list[Run]) -> float:
        return median(run.tally(PLAYERS.name).percentile_ms(99) or math.inf for run in runs)

    measure = f"p99 at half load while {event}"
    return compare(measure, " ms", p99_ms(disturbed), "undisturbed", p99_ms(calm), "≤", 3)
