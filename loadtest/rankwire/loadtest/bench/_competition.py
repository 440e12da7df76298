"""What leagues, ratings and brackets cost."""

import asyncio
import random
from collections.abc import AsyncIterator
from functools import partial
from itertools import count
from statistics import median
from time import monotonic

from rankwire.client import Client
from rankwire.protocol import BracketMatch, Status

from .._boards import seed
from .._plan import Layout, LoadTestError
from .._test import admin
from ._background import BackgroundPlayers, p99_row
from ._features import batched
from ._table import Row, Scale, compare, figure
from ._testbeds import PLAIN, Rankwire, rankwire

_IN_FLIGHT = 512
_POOLS = {"elo": 1, "glicko2": 1, "openskill": 5}  # and the size of their teams
_TABLES = PLAIN + "".join(
    f'[ratings.{name}]\nalgorithm = "{name}"\nboard = "{name}"\n' for name in _POOLS
)
_LEAGUE = """
[boards."{name}-*"]
buckets = {{ size = 30 }}

[leagues.{name}]
divisions = ["{name}-1", "{name}-2"]
promote = 7
rewards = [{{ ranks = [1, 3], payload = {{ gems = 10 }} }}]
"""
_PATIENCE_S = 600
_BETWEEN_REQUESTS_S = 0.01


class _League:
    """A league whose members are all in its bottom division."""

    def __init__(self, name: str, members: int) -> None:
        self.name = name
        self.members = Layout(f"{name}-2", members)
        self.table = _LEAGUE.format(name=name)
        self.roll_s = self.longest_wait_ms = 0.0

    async def roll(self, testbed: Rankwire, at_least_s: float = 0) -> None:
        """Roll it and grant its rewards, while its members keep playing."""

        async def close_season() -> None:
            started = monotonic()
            await testbed.client.league_roll(self.name, "s1")
            self.roll_s = monotonic() - started
            await testbed.finish_jobs()
            await asyncio.sleep(started + at_least_s - monotonic())

        async with admin(testbed.target, _PATIENCE_S) as client:
            await client.league_preview(self.name, limit=1)  # connects, and loads the league
            closing = asyncio.create_task(close_season())
            while not closing.done():
                await asyncio.sleep(_BETWEEN_REQUESTS_S)
                await self._play(client)
            await closing

    async def _play(self, client: Client) -> None:
        player, started = self.members.player(random.randrange(self.members.entries)), monotonic()
        me, _ = await asyncio.gather(
            client.league_me(self.name, player),
            client.submit(score=1, player=player, league=self.name),
        )
        self.longest_wait_ms = max(self.longest_wait_ms, 1000 * (monotonic() - started))
        if me.season == "s2" and me.last_result is None:
            raise LoadTestError("the roll left out a member")

    @property
    def grants(self) -> int:
        return 3 * (self.members.entries // 30) + min(3, self.members.entries % 30)


async def leagues(scale: Scale) -> AsyncIterator[Row]:
    large, small = _League("large", scale.of(1_000_000)), _League("small", scale.of(100_000))
    async with rankwire(scale.board, tables=PLAIN + large.table + small.table) as ours:
        for league in (large, small):
            await seed(ours.client, league.members)
        await ours.checkpoint()
        background = await BackgroundPlayers.at_half_load(ours, scale)
        rolling = await background.during(partial(large.roll, ours))
        # The longest wait of a longer run meets more of the machine's noise, so both are as long.
        await background.during(partial(small.roll, ours, sum(t.seconds for t in rolling.ticks)))
        calm = await background.undisturbed_as_long_as(rolling)
        after, grants = None, 0
        while (page := await ours.client.events_list(after)).events:
            grants += sum(len(event.data.get("grants", ())) for event in page.events)
            after = page.next
        if grants != large.grants + small.grants:
            raise LoadTestError(f"the leagues granted {grants:,} rewards")
    sizes = [f"{league.members.entries:,}" for league in (large, small)]
    yield p99_row(f"a league of {sizes[0]} rolls and grants its rewards", [rolling], [calm])
    measure, waits = "Longest wait of that league's own requests", large.longest_wait_ms
    yield compare(measure, " ms", waits, f"a league of {sizes[1]}", small.longest_wait_ms, "≤", 2)
    yield Row("Moving its members in the background takes", figure(large.roll_s, " s"))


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
            await ours.finish_jobs()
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
