"""What ratings and brackets cost."""

import asyncio
import random
from collections.abc import AsyncIterator
from functools import partial
from itertools import count
from statistics import median
from time import monotonic

from rankwire.client import Client
from rankwire.protocol import BracketMatch, Status

from .._plan import LoadTestError
from ._background import BackgroundPlayers, p99_row
from ._features import PLAIN, batched
from ._table import Row, Scale, compare, figure
from ._testbeds import rankwire

_IN_FLIGHT = 512
_POOLS = {"elo": 1, "glicko2": 1, "openskill": 5}  # and the size of their teams
_TABLES = PLAIN + "".join(
    f'[ratings.{name}]\nalgorithm = "{name}"\nboard = "{name}"\n' for name in _POOLS
)


async def ratings(scale: Scale) -> AsyncIterator[Row]:
    ids, players = count(), range(scale.board.entries)
    async with rankwire(scale.board, tables=_TABLES) as ours:

        async def matches_a_second(pool: str, size: int) -> float:
            first, started, played = next(ids), monotonic(), set[int]()

            async def send() -> None:
                while monotonic() < started + scale.seconds:
                    played.update(both := random.sample(players, 2 * size))
                    teams = [[*both[:size]], [*both[size:]]]
                    await ours.client.rating_match(pool, next(ids), teams, [1, 2])  # type: ignore[arg-type]

            await asyncio.gather(*(send() for _ in range(_IN_FLIGHT)))
            last, player = next(ids), played.pop()
            await _until_published(ours.client)
            rate = (last - first - 1) / (monotonic() - started)
            shown = (await ours.client.rank(pool, player)).entry
            if not shown or shown.score != (await ours.client.rating_get(pool, player)).rating:
                raise LoadTestError(f"the board {pool} does not show the rating of {player}")
            await ours.checkpoint()
            return rate

        plain, *rates = await scale.medians(
            partial(batched, ours, scale, scale.board),
            *(partial(matches_a_second, *each) for each in _POOLS.items()),
        )
    for (pool, size), rate in zip(_POOLS.items(), rates, strict=True):
        measure = f"`rating.match`, {pool}, {size} against {size}, published to a board"
        yield compare(measure, "/s", rate, "plain submits", plain)


async def _until_published(client: Client) -> None:
    asked = 0.0
    while monotonic() - asked > 0.9:  # it waits a second for jobs that are under way
        asked = monotonic()
        await client.events_list(limit=1)


async def brackets(scale: Scale) -> AsyncIterator[Row]:
    entrants, names = max(16, scale.of(1024)), count()
    async with rankwire(scale.board, tables=PLAIN) as ours:
        client, waits_ms, stalls_ms = ours.client, list[float](), list[float]()

        async def report(name: str, match: BracketMatch) -> None:
            await client.bracket_report(name, match.match, random.choice(match.players))

        async def play_swiss(is_quiet: bool) -> None:
            name = f"swiss-{next(names)}"
            await client.bracket_create(name, "swiss", [*range(entrants)])
            while ready := (state := await client.bracket_get(name, ready=True)).matches:
                for match in ready[1:]:
                    await report(name, match)
                if is_quiet:
                    await client.call(Status(brief=True))
                started = monotonic()
                await report(name, ready[0])
                await client.bracket_mine(name, 0)  # which waits for the next round
                if is_quiet:
                    waits_ms.append(1000 * (monotonic() - started))
                    stalls_ms.append((await client.call(Status(brief=True))).stall_ms)
            if state.champion is None or state.cut_short:
                raise LoadTestError("the Swiss did not reach its end")

        await play_swiss(is_quiet=True)
        background = await BackgroundPlayers.at_half_load(ours, scale)
        playing = await background.during(partial(play_swiss, is_quiet=False))
        calm = await background.undisturbed_as_long_as(playing)
    swiss = f"a Swiss of {entrants:,}"
    yield Row(
        f"From a round's last result to the next round, in {swiss}", figure(median(waits_ms), " ms")
    )
    yield Row("Longest loop stall meanwhile, in any round", figure(max(stalls_ms), " ms"))
    yield p99_row(f"{swiss} is played", [playing], [calm])
