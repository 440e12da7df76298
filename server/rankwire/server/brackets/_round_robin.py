"""Round robin: a schedule that is fixed from the start, and may be played in any order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from rankwire.protocol import Order, RankwireError

from ._bracket import Match, Points
from ._pairing import Pair, Pairs
from ._tables import Table, match_id


class Circle:
    """The circle method: the last place stands still, and the others turn past it.

    Rounds and their pairs are counted from 1. A second leg repeats the first with sides changed.
    """

    def __init__(self, entrants: int) -> None:
        self.rounds_a_leg = entrants - 1 + entrants % 2
        self.pairs_a_round = (entrants + 1) // 2
        self._has_byes = entrants % 2 == 1

    def pairs(self, round: int) -> Pairs:
        return [self.pair(round, number) for number in range(1, self.pairs_a_round + 1)]

    def pair(self, round: int, number: int) -> Pair:
        size = self.rounds_a_leg
        leg, turn = divmod(round - 1, size)
        pivot = self._pivot(turn)
        if step := (number if self._has_byes else number - 1) % self.pairs_a_round:
            one, other = (pivot + step) % size + 1, (pivot - step) % size + 1
            return (other, one) if leg else (one, other)
        if self._has_byes:
            return pivot + 1, None
        return (size + 1, pivot + 1) if (turn + leg) % 2 else (pivot + 1, size + 1)

    def find(self, one: int, other: int) -> tuple[int, int]:
        """The round and the number of the pair in which two seeds meet in the first leg."""
        size, (low, high) = self.rounds_a_leg, sorted((one - 1, other - 1))
        if high == size:
            return 2 * low % size + 1, 1
        turn = (low + high) % size
        step = min((place - self._pivot(turn)) % size for place in (low, high))
        return turn + 1, step if self._has_byes else step + 1

    def _pivot(self, turn: int) -> int:
        """It moves by half a circle a round, so that sides alternate."""
        return turn * self.pairs_a_round % self.rounds_a_leg


class RoundRobin(Table):
    """Each pair meets once in each of the `legs`, the second time with sides changed.

    The rounds become ready one after another, but a pending match can be reported too.
    """

    def __init__(
        self,
        entrants: int,
        *,
        legs: int = 1,
        points: Points | None = None,
        order: Order = "desc",
    ) -> None:
        super().__init__(entrants, order, points or Points(), bye=0)
        if legs not in (1, 2):
            raise RankwireError("bad_request", "a round robin has 1 or 2 `legs`")
        self._circle = Circle(entrants)
        self.rounds = legs * self._circle.rounds_a_leg
        # There may be a million matches, so of later rounds only those in use are kept, by id.
        self._early: defaultdict[int, dict[str, Match]] = defaultdict(dict)
        self.begin_next_round()

    def matches(self, round: int) -> Sequence[Match]:
        if not self.rounds_begun < round <= self.rounds:
            return super().matches(round)
        return [self._at(round, n) for n in range(1, self._circle.pairs_a_round + 1)]

    def played(self, round: int) -> list[Match]:
        if round <= self.rounds_begun:
            return super().played(round)
        early = (match for match in self._early.get(round, {}).values() if match.result)
        return sorted(early, key=lambda match: (len(match.id), match.id))

    def meetings(self, home: int, away: int) -> list[Match]:
        """The one match of two seeds. With two legs, that in which `home` is named first."""
        round, number = self._circle.find(home, away)
        leg = self._circle.rounds_a_leg
        if self.rounds > leg and self._circle.pair(round, number) != (home, away):
            round += leg
        return [self._at(round, number)]

    def can_report(self, match: Match) -> bool:
        return match.status in ("ready", "pending") and None not in match.seeds

    def keep(self, match: Match) -> None:
        if match.round > self.rounds_begun and match.id not in self._early[match.round]:
            self._early[match.round][match.id] = match
            self._seat_both(match)

    def left_in_round(self) -> Iterator[Match]:
        """The ready matches of the latest round, without those left over from earlier ones."""
        latest_first = reversed(self._ready.values())
        return takewhile(lambda match: match.round == self.rounds_begun, latest_first)

    def move_on(self) -> list[Match]:
        """Begin the next round that has anything to play. Returns what this changes."""
        return self.begin_next_round() + self._skip_played_rounds()

    def begin_next_round(self) -> list[Match]:
        """Begin a round now, though earlier ones have matches left. Returns what this changes."""
        round = self.rounds_begun + 1
        self._begun.append(matches := list(self.matches(round)))
        kept = self._early.pop(round, {})
        unplayed = [match for match in matches if match.result is None]
        for match in unplayed:
            if match.id not in kept:
                self._seat_both(match)
            self._set(match, match.seeds, "ready" if match.seeds[1] else "bye")
        return unplayed

    def _at(self, round: int, number: int) -> Match:
        if round <= self.rounds_begun:
            return self._begun[round - 1][number - 1]
        name = match_id(round, number)
        early = self._early.get(round, {}).get(name)
        return early or Match(name, round, seeds=self._circle.pair(round, number))

    def _numbered(self, round: int, number: int) -> Match | None:
        exists = round <= self.rounds and number <= self._circle.pairs_a_round
        return self._at(round, number) if exists else None

    def _seat_both(self, match: Match) -> None:
        for seed in filter(None, match.seeds):
            self._seat(seed, match)

    def _advance(self, match: Match) -> list[Match]:
        self.keep(match)
        return self._skip_played_rounds()

    def _skip_played_rounds(self) -> list[Match]:
        changed: list[Match] = []
        while self.rounds_begun < self.rounds and not any(self.left_in_round()):
            changed += self.begin_next_round()
        return changed

    def _revise(self, match: Match) -> list[Match]:
        return []

    def _played_after(self, match: Match) -> Match | None:
        return None  # the schedule rests on no result
