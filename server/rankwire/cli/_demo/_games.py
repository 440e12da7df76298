"""Simulated players, and the games that they play on the demo's boards and other features.

A new server has no history. So the demo's clock starts in the past, and catches up while the
players play.
"""

import asyncio
import math
import random
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, product
from typing import Any

from rankwire.client import Client, RankwireError
from rankwire.protocol import Teammate
from rankwire.server.runtime import Runtime, SystemClock

from .._consoles import err
from .._terminal import printable
from ._settings import DIVISIONS

_MOODS = "Brisk Calm Daring Eager Fierce Gentle Hasty Jolly Keen Lucky".split()  # noqa: SIM905
_ANIMALS = "Badger Crane Dingo Ferret Gecko Heron Lynx Otter Puffin Raven".split()  # noqa: SIM905


@dataclass(eq=False)
class Player:
    id: str
    name: str
    talent: float  # from 0 to 1

    def shortfall(self) -> float:
        """How far one game falls below perfect play: mostly under 1, and never under 0."""
        return abs(random.gauss(0, 1.15 - self.talent))

    def start_over(self) -> None:
        """Become a new player, because the server permanently refuses an erased id."""
        self.name = f"Young {random.choice(_ANIMALS)} {random.randrange(1000, 10_000)}"
        self.id = _id_of(self.name)


def new_players() -> list[Player]:
    names = [f"{mood} {animal}" for mood, animal in product(_MOODS, _ANIMALS)]
    return [
        Player(_id_of(name), name, random.random()) for name in random.sample(names, len(names))
    ]


def _id_of(name: str) -> str:
    return name.lower().replace(" ", "-")


_GAMES_A_SECOND = 8
_WAVE_S = 90  # the crowd comes and goes, so that the console's plots have a shape
_DIVISION_SIZE = 16
# What an admin's bans, erasures, rolls and rulings lead to, or the end of a season.
_EXPECTED = ("banned", "erased", "closed", "conflict", "not_open")


class Games:
    def __init__(self, client: Client) -> None:
        self.players = new_players()
        self._client = client
        self._members = self.players[: _DIVISION_SIZE * len(DIVISIONS)]
        self._numbers = count(1)

    async def run(self) -> None:
        while True:
            await self.play(random.choice(self.players))
            crowd = 1 + 0.4 * math.sin(math.tau * time.monotonic() / _WAVE_S)
            await asyncio.sleep(random.uniform(0.5, 1.5) / (_GAMES_A_SECOND * crowd))

    async def fill_divisions(self) -> None:
        await asyncio.gather(
            *(
                self._client.league_assign("ladder", member.id, DIVISIONS[seat // _DIVISION_SIZE])
                for seat, member in enumerate(self._members)
            )
        )

    async def play(self, player: Player) -> None:
        """Play one game. Scores rise over time, so that records keep being broken."""
        client, number, who = self._client, next(self._numbers), (player.id, player.name)
        ref, points = f"game-{number}", _points(player)
        arcade = max(10, round(9000 + 2 * number - 5000 * player.shortfall(), -1))
        time_ms = 52_000 + 30_000 * math.exp(-number / 30_000) + 12_000 * player.shortfall()
        writes: list[Awaitable[Any]] = [
            client.submit("arcade", arcade, *who, ref=ref),
            client.submit("speedrun", round(time_ms), *who, ref=ref),
            client.submit("coins", random.randint(1, 50), *who),
            client.submit("sprint", points, *who),
        ]
        if player in self._members:
            writes.append(client.submit(score=points, player=who[0], name=who[1], league="ladder"))
        match number % 4:
            case 0:
                writes.append(client.metric_record("xp", player.id, points, name=player.name))
            case 2:
                writes.append(self._duel(player, ref))
            case _:
                writes.append(client.submit("arcade", arcade, *who, tournament="blitz"))
        refusals = await asyncio.gather(*map(error_code_of, writes))
        if refusals[0] == "erased":
            player.start_over()

    async def earn(self, player: Player, at_ms: int) -> None:
        value = 5 * _points(player)
        await self._client.metric_record("xp", player.id, value, name=player.name, at=at_ms)

    async def _duel(self, player: Player, match: str) -> None:
        rival = random.choice([each for each in self.players if each is not player])
        pair = sorted((player, rival), key=Player.shortfall)
        teams: list[Any] = [[Teammate(each.id, name=each.name)] for each in pair]
        await self._client.rating_match("duels", match, teams, ranks=[1, 2])


async def error_code_of(request: Awaitable[Any]) -> str | None:
    """Return the code of a refused request. The demo continues whatever an admin has changed."""
    try:
        await request
    except RankwireError as error:
        if error.code not in _EXPECTED:
            err.print(printable(f"A simulated player was refused: {error}"))
        return error.code
    return None


def _points(player: Player) -> int:
    return round(100 / (1 + 2 * player.shortfall()))


_STEP_MS = 3 * 60_000
_STEPS = 4
_GAMES_A_STEP = 70
_DAY_MS = 86_400_000
_CLOSING_S = 5


class LateClock(SystemClock):
    def __init__(self) -> None:
        self.late_ms = _STEPS * _STEP_MS
        self._jumped = asyncio.Event()

    def now_ms(self) -> int:
        return super().now_ms() - self.late_ms

    def jump(self, by_ms: int) -> None:
        self.late_ms -= by_ms
        self._jumped.set()
        self._jumped = asyncio.Event()

    async def sleep_until(self, when_ms: int) -> None:
        while self.late_ms and (left_ms := when_ms - self.now_ms()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._jumped.wait(), left_ms / 1000)
        await super().sleep_until(when_ms)


async def create_history(games: Games, clock: LateClock, runtime: Runtime) -> None:
    await games.fill_divisions()
    await asyncio.gather(
        *(
            games.earn(player, clock.now_ms() - random.randrange(days * _DAY_MS))
            for player in games.players
            for days in (3, 40)
        )
    )
    while clock.late_ms:
        await asyncio.gather(*map(games.play, random.sample(games.players, _GAMES_A_STEP)))
        clock.jump(_STEP_MS)
        await runtime.catch_up(None, _CLOSING_S)
    await asyncio.gather(*map(games.play, games.players))
