"""Who goes up and who goes down. Nothing here does I/O or reads a clock."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rankwire.protocol import Zone

from ..contests import BucketSettings
from ..ranking import Ranking, SortedIndex, id_key

STEPS: dict[Zone, int] = {"promotion": -1, "stay": 0, "relegation": 1}  # in the list of divisions


def idle_key(player: str) -> bytes:
    """Members with no score are in the order of their ids."""
    return b"%b\0%b" % (id_key(player), player.encode())


def scaled_zones(promote: int, relegate: int, scorers: int, seats: int) -> tuple[int, int]:
    """How many go up and down from a bucket, in proportion to how full it is.

    Promotion is rounded up, so that every bucket has it to play for, and relegation to the
    nearest. The spectator's league page works out the same.
    """
    filled = min(scorers, seats)
    return (promote * filled + seats - 1) // seats, (relegate * filled + seats // 2) // seats


class Table(NamedTuple):
    """Members who are judged against each other: those with a score, and after them the idle.

    A *position* counts from 0 in that order, which has no ties.
    """

    ranking: Ranking | None
    idle: SortedIndex | None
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
        """The positions between the zones. Relegation gives way to promotion, and to the lead."""
        first = min(self.promote, self.scored)
        leaders = 0 if self.ranking is None else self.ranking.leaders()
        return range(first, max(first, leaders, self.size - self.relegate))

    def zone(self, position: int) -> Zone:
        return _zone(position, self.staying)

    def members(self, start: int, stop: int) -> Iterator[tuple[str, int | None]]:
        """The id and rank of those in these positions."""
        scored = self.scored
        if self.ranking is not None and start < scored:
            for stored, rank in islice(self.ranking.ranked(start), stop - start):
                yield stored.record.player, rank
        if self.idle is not None and stop > scored:
            for key in self.idle.islice(max(start - scored, 0), stop - scored):
                yield key.partition(b"\0")[2].decode(), None


class Standings(NamedTuple):
    """One division. With buckets, its idle members have no seat, and are a table of their own."""

    rankings: Sequence[Ranking]
    idle: SortedIndex
    buckets: BucketSettings | None
    promote: int
    relegate: int
    relegates_idle: bool

    def table(self, index: int) -> Table:
        if self.buckets is None:
            return Table(self.rankings[0], self.idle, self.promote, self.relegate)
        if index < len(self.rankings):
            bucket = self.rankings[index]
            zones = scaled_zones(self.promote, self.relegate, len(bucket), self.buckets.size)
            return Table(bucket, None, *zones)
        return Table(None, self.idle, 0, len(self.idle) if self.relegates_idle else 0)

    @property
    def tables(self) -> int:
        return len(self.rankings) + (self.buckets is not None)


class MemberPosition(NamedTuple):
    division: int = 0
    table: int = 0
    position: int = 0


def walk(
    divisions: Sequence[Standings], start: MemberPosition, movers_only: bool
) -> Iterator[tuple[MemberPosition, str, int | None, Zone]]:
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
                    yield MemberPosition(number, index, position), *member, _zone(position, staying)
            first = 0
        first_table = first = 0


def _zone(position: int, staying: range) -> Zone:
    if position < staying.start:
        return "promotion"
    return "stay" if position < staying.stop else "relegation"
