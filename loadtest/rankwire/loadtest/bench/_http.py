"""What HTTP costs, against the websocket."""

from collections.abc import AsyncIterator
from functools import partial

from .._plan import HttpPlayers, Workload
from ._table import PLAYERS, Row, Scale, compare
from ._testbeds import rankwire


async def submits(scale: Scale) -> AsyncIterator[Row]:
    async with rankwire(scale.board) as ours:

        async def cpu_us(workload: Workload) -> float:
            return (await ours.run(scale.board, scale.seconds, workload)).cpu_us_each(workload.name)

        over_http, over_websocket = await scale.medians(
            partial(cpu_us, HttpPlayers("submits", PLAYERS.connections)), partial(cpu_us, PLAYERS)
        )
    measure = f"CPU a submit over keep-alive HTTP, {PLAYERS.connections} players with tokens"
    yield compare(measure, " µs", over_http, "websocket", over_websocket, "≤", 3)
