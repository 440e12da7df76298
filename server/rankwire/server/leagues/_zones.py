"""Who goes up and who goes down. Nothing here does I/O or reads a clock."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rankwire.protocol._leagues import Zone

from ..boards._order import Order
from ..boards._packing import id_key, unpack
from ..boards._ranking import Ranking

STEPS: dict[Zone, int] = {"promotion": -1, "stay": 0, "relegation": 1}  # in the list of divisions


def idle_key(player: str) -> bytes:
    """Members with no score are in the order of their ids."""
    return b"%b\0%b" % (id_key(player), player.encode())


class Table(NamedTuple):
    """Members who are judged against each other: those with a score, and after them the idle.

    A *position* counts from 0 in that order, which has no ties.
    """

    ranking: Ranking | None
    idle: Order | None
    promote: int
    relegate: int

    @property
    def scored(self) -> int:
        return 0 if self.ranking is None else len(self.ranking)

    @property
    def size(self) -> int:
        return self.scored + (0 if self.idle is None else len(self.idle))

    @property
    def staying(self) -> range:
        """The positions between the zones. Where those would overlap, promotion wins."""
        first = min(self.promote, self.scored)
        return range(first, max(first, self.size - self.relegate))

    def zone(self, position: int) -> Zone:
        return _zone(position, self.staying)

    def members(self, start: int, stop: int) -> Iterator[tuple[str, int | None]]:
        """The id and rank of those in these positions."""
        scored = self.scored
        if self.ranking is not None and start < scored:
            for packed, rank in islice(self.ranking.ranked(start), stop - start):
                yield unpack(packed).player, rank
        if self.idle is not None and stop > scored:
            for key in self.idle.islice(max(start - scored, 0), stop - scored):
                yield key.partition(b"\0")[2].decode(), None


class Standings(NamedTuple):
    """One division. With buckets, its idle members have no seat, and are a table of their own."""

    rankings: Sequence[Ranking]
    idle: Order
    bucketed: bool
    promote: int
    relegate: int
    relegates_idle: bool

    def table(self, index: int) -> Table:
        if not self.bucketed:
            return Table(self.rankings[0], self.idle, self.promote, self.relegate)
        if index < len(self.rankings):
            return Table(self.rankings[index], None, self.promote, self.relegate)
        return Table(None, self.idle, 0, len(self.idle) if self.relegates_idle else 0)

    @property
    def tables(self) -> int:
        return len(self.rankings) + self.bucketed


class Place(NamedTuple):
    division: int = 0
    table: int = 0
    position: int = 0


def walk(
    divisions: Sequence[Standings], start: Place, movers_only: bool
) -> Iterator[tuple[Place, str, int | None, Zone]]:
    """Each member from `start` on, with their rank and zone. Nothing may change meanwhile."""
    first_table, first = start.table, start.position
    for number in range(start.division, len(divisions)):
        division = divisions[number]
        if movers_only and not (division.promote or division.relegate):
            first_table = max(first_table, len(division.rankings))  # only the idle can move
        for index in range(first_table, division.tables):
            table = division.table(index)
            staying, size = table.staying, table.size
            spans = [(0, staying.start), (staying.stop, size)] if movers_only else [(0, size)]
            for low, high in ((max(low, first), high) for low, high in spans):
                for position, member in enumerate(
                    table.members(low, high) if low < high else (), low
                ):
                    yield Place(number, index, position), *member, _zone(position, staying)
            first = 0
        first_table = first = 0


def _zone(position: int, staying: range) -> Zone:
    if position < staying.start:
        return "promotion"
    return "stay" if position < staying.stop else "relegation"
