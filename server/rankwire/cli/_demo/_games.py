"""The games that keep the boards, the tournament, the league, the metric and the pool moving."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable
from itertools import count
from typing import Any

from rankwire.client import Client, RankwireError
from rankwire.protocol import Teammate

from .._consoles import err
from .._terminal import printable
from ._cast import Player, new_cast
from ._settings import DIVISIONS

_GAMES_A_SECOND = 8
_WAVE_S = 90  # the crowd comes and goes, so that the console's plots have a shape
_DIVISION_SIZE = 16
# What an admin's bans, erasures, rolls and rulings lead to, or the end of a season.
_EXPECTED = ("banned", "erased", "closed", "conflict", "not_open")


class Games:
    def __init__(self, client: Client) -> None:
        self.cast = new_cast()
        self._client = client
        self._members = self.cast[: _DIVISION_SIZE * len(DIVISIONS)]
        self._numbers = count(1)

    async def run(self) -> None:
        while True:
            await self.play(random.choice(self.cast))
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
        """The standard rises with every game, so that records keep falling."""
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
        refusals = await asyncio.gather(*map(refusal_of, writes))
        if refusals[0] == "erased":
            player.start_over()

    async def earn(self, player: Player, at_ms: int) -> None:
        value = 5 * _points(player)
        await self._client.metric_record("xp", player.id, value, name=player.name, at=at_ms)

    async def _duel(self, player: Player, match: str) -> None:
        rival = random.choice([each for each in self.cast if each is not player])
        pair = sorted((player, rival), key=Player.shortfall)
        teams: list[Any] = [[Teammate(each.id, name=each.name)] for each in pair]
        await self._client.rating_match("duels", match, teams, ranks=[1, 2])


async def refusal_of(request: Awaitable[Any]) -> str | None:
    """The show goes on, whatever an admin has done to it."""
    try:
        await request
    except RankwireError as error:
        if error.code not in _EXPECTED:
            err.print(printable(f"A simulated player was refused: {error}"))
        return error.code
    return None


def _points(player: Player) -> int:
    return round(100 / (1 + 2 * player.shortfall()))
