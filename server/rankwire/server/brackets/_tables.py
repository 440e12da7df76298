"""What round robin and Swiss share: everyone plays in each round, and a table of points decides."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from rankwire.protocol import Order

from ..ranking import add_up, nearest
from ._bracket import Bracket, Match, Place, Points

_ID = re.compile(r"R([1-9][0-9]{0,3})-([1-9][0-9]{0,3})")


def match_id(round: int, number: int) -> str:
    return f"R{round}-{number}"


class Table(Bracket):
    _allows_draws = True

    def __init__(self, entrants: int, order: Order, points: Points, bye: int | float) -> None:
        super().__init__(entrants, order)
        self._points = replace(points, bye=bye if points.bye is None else points.bye)
        self._begun: list[list[Match]] = []

    @property
    def rounds_begun(self) -> int:
        return len(self._begun)

    @property
    def finished(self) -> bool:
        return self.rounds_begun == self.rounds and not self._ready

    @property
    def champion(self) -> int | None:
        return self.standings()[0].seed if self.finished else None

    def matches(self, round: int) -> Sequence[Match]:
        return self._begun[round - 1] if 1 <= round <= self.rounds_begun else ()

    def standings(self) -> list[Place]:
        """By points, for Swiss by Buchholz, then by score difference, score and seed."""
        places, sign = self._places(), 1 if self._order == "asc" else -1
        places.sort(
            key=lambda place: (
                -(place.points or 0),
                -(place.buchholz or 0),
                sign * add_up((place.scored, -place.conceded)),
                sign * place.scored,
            )
        )
        for rank, place in enumerate(places, 1):
            place.rank = rank
        return places

    def _places(self) -> list[Place]:
        tallies = (entrant.tally for entrant in self._entrants.values())
        return [replace(tally, points=self._points_of(tally)) for tally in tallies]

    def _points_of(self, tally: Place) -> int | float:
        return _points(self._points, tally.wins, tally.draws, tally.losses, tally.byes)

    def _find(self, match: str) -> Match | None:
        parts = _ID.fullmatch(match)
        return None if parts is None else self._numbered(int(parts[1]), int(parts[2]))

    def _numbered(self, round: int, number: int) -> Match | None:
        matches = self.matches(round)
        return matches[number - 1] if number <= len(matches) else None


@lru_cache(maxsize=4096)  # a large field has few different tallies
def _points(worth: Points, *counts: int) -> int | float:
    worths = (add_up([each]) for each in (worth.win, worth.draw, worth.loss, worth.bye or 0))
    return nearest(add_up(count * each for count, each in zip(counts, worths, strict=True)))
