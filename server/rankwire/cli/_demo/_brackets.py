"""Brackets that play by themselves. When one ends, the next of its series begins.

A runner keeps no copy of its bracket. It reads the bracket, and makes one move. So an admin can
report, correct or cancel at any time.
"""

import asyncio
import random
import time
from typing import Any, NamedTuple

from rankwire.client import Client
from rankwire.protocol import BracketMatch, BracketState, Entrant

from ._games import Player, error_code_of

_MOVE_S = 2.5
_GOALS_TO_WIN = 3
_DISPUTE_CHANCE = 0.04  # for each result
_RULING_AFTER_MS = 75_000
_BREAK_S = 15  # times the edition: brackets are kept for good, so they come ever more seldom
_COMPLAINTS = ("wrong_result", "opponent_disconnected", "suspected_cheating")


class Series(NamedTuple):
    name: str
    title: str
    entrants: int
    head_start: int  # results that the first edition opens with
    terms: dict[str, Any]
    opens_disputed: bool = False


SERIES = [
    Series("cup", "Knockout Cup", 16, 9, {"format": "single", "third_place": True}),
    Series("masters", "Masters", 8, 6, {"format": "double"}),
    Series("open", "Swiss Open", 12, 8, {"format": "swiss", "rounds": 4}),
    Series("group", "Group Stage", 6, 5, {"format": "round_robin"}, opens_disputed=True),
]


class BracketRunner:
    def __init__(
        self, client: Client, admin: Client, players: list[Player], series: Series
    ) -> None:
        self._client, self._players, self._series = client, players, series
        self._admin = admin
        self._edition = 0
        self._is_open = False

    @property
    def _bracket(self) -> str:
        return f"{self._series.name}-{self._edition}"

    async def open_under_way(self) -> None:
        await self._open()
        for _ in range(self._series.head_start):
            match = (await self._client.bracket_get(self._bracket, ready=True)).matches[0]
            scores = random.sample([_GOALS_TO_WIN, random.randrange(_GOALS_TO_WIN)], 2)
            await self._report(match, scores)
        if self._series.opens_disputed:
            await self._dispute(match, scores)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(random.uniform(0.5, 1.5) * _MOVE_S)
            await error_code_of(self._move())

    async def _open(self) -> None:
        series = self._series
        self._edition += 1
        self._is_open = False
        players = sorted(random.sample(self._players, series.entrants), key=Player.shortfall)
        await self._client.bracket_create(
            self._bracket,
            entrants=[Entrant(player.id, player.name) for player in players],
            title=f"{series.title} {self._edition}",
            public=True,
            **series.terms,
        )
        self._is_open = True

    async def _move(self) -> None:
        if not self._is_open:  # the name was taken, or an entrant erased
            await self._open()
            return
        state = await self._client.bracket_get(self._bracket, ready=True)
        if state.disputed_matches:
            await self._resolve(state)
        match state.phase:
            case "running" if state.matches:
                await self._score(random.choice(state.matches[:2]))
            case "finished":
                await asyncio.sleep(_BREAK_S)
                await self._client.bracket_settle(self._bracket)
            case "running" | "paused":
                pass  # the next round is being paired, or a ruling is awaited
            case _:
                await asyncio.sleep(_BREAK_S * (self._edition - 1))
                await self._open()

    async def _score(self, match: BracketMatch) -> None:
        scores = [int(score) for score in match.scores or (0, 0)]
        scores[random.randrange(2)] += 1
        if max(scores) < _GOALS_TO_WIN:
            await self._client.bracket_score(
                self._bracket, match.match, [*scores], request=match.request
            )
            return
        await self._report(match, scores)
        if random.random() < _DISPUTE_CHANCE:
            await self._dispute(match, scores)

    async def _report(self, match: BracketMatch, scores: list[int]) -> None:
        await self._client.bracket_report(
            self._bracket, match.match, scores=[*scores], request=match.request
        )

    async def _dispute(self, match: BracketMatch, scores: list[int]) -> None:
        loser = match.players[scores.index(min(scores))]
        await self._client.bracket_dispute(
            self._bracket, match.match, reason=random.choice(_COMPLAINTS), player=loser
        )

    async def _resolve(self, state: BracketState) -> None:
        for dispute in state.disputes or ():
            if 1000 * time.time() > dispute.at + _RULING_AFTER_MS:
                await self._admin.bracket_resolve(
                    self._bracket, dispute.match, reason="The replay confirms the result"
                )
