"""Single requests that are large: an erasure, and the largest match."""

from collections.abc import AsyncIterator, Awaitable
from time import monotonic

from rankwire.protocol import Status

from .._plan import Layout, LoadTestError
from ._table import Row, Scale, figure
from ._testbeds import PLAIN, rankwire

_TEAMS, _TEAM_SIZE = 64, 256  # the most that a match can have


async def _seconds(work: Awaitable[object]) -> float:
    started = monotonic()
    await work
    return monotonic() - started


async def erasure(scale: Scale) -> AsyncIterator[Row]:
    large = Layout("large", scale.of(1_000_000))
    async with rankwire(large, tables=PLAIN) as ours:
        await ours.checkpoint()
        client, player = ours.client, large.player(0)
        export_s = await _seconds(client.player_export(player))
        erase_s = await _seconds(client.player_erase(player))
        if (await client.top(large.name)).total != large.entries - 1:
            raise LoadTestError("the erasure did not take exactly one player off the board")
        del ours.acked_by_layout[large]  # which still counts them
    yield Row(f"`player.export` among {large.entries:,} records", figure(1000 * export_s, " ms"))
    yield Row("`player.erase` among them", figure(erase_s, " s"))


async def largest_match(scale: Scale) -> AsyncIterator[Row]:
    size = max(1, scale.of(_TEAM_SIZE))
    teams = [[*range(team * size, (team + 1) * size)] for team in range(_TEAMS)]
    async with rankwire(tables='[ratings.royale]\nalgorithm = "openskill"\n') as ours:
        await ours.client.call(Status(brief=True))  # a stall is counted from the last of these
        await ours.client.rating_match("royale", "m", teams, [*range(1, _TEAMS + 1)])
        stall_ms = (await ours.client.call(Status(brief=True))).stall_ms
    yield Row(f"Longest loop stall in a match of {_TEAMS} teams of {size}", figure(stall_ms, " ms"))
