"""Round robin and Swiss. In both, everyone plays in each round, and a points table decides."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from rankwire.protocol import SWISS_ROUNDS_MAX, CutShort, Order

from ..ranking import add_up, nearest
from ._bracket import Bracket, Match, Place, Points, bad_request
from ._pairing import Pair, Pairing, Pairs, Pausable, SwissField, can_dead_end, finish, pair_ahead

_ID = re.compile(r"R([1-9][0-9]{0,3})-([1-9][0-9]{0,3})")


def match_id(round: int, number: int) -> str:
    return f"R{round}-{number}"


class PointsTable(Bracket):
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
        """Ranks by points, then by Buchholz (Swiss only), score difference, score and seed."""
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


class CircleSchedule:
    """The circle method: the last seed stays in place, and the others rotate around it.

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
        """Returns the round and the pair number in which two seeds meet in the first leg."""
        size, (low, high) = self.rounds_a_leg, sorted((one - 1, other - 1))
        if high == size:
            return 2 * low % size + 1, 1
        turn = (low + high) % size
        step = min((place - self._pivot(turn)) % size for place in (low, high))
        return turn + 1, step if self._has_byes else step + 1

    def _pivot(self, turn: int) -> int:
        """The pivot moves by half a circle in each round, so that home and away alternate."""
        return turn * self.pairs_a_round % self.rounds_a_leg


class RoundRobin(PointsTable):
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
            raise bad_request("a round robin has 1 or 2 `legs`")
        self._circle = CircleSchedule(entrants)
        self.rounds = legs * self._circle.rounds_a_leg
        # There may be a million matches. So a match of a later round is kept only if it is used.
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
        """Returns one match. With two legs, it is the one in which `home` is named first."""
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
            self._seat(match, match.seeds)

    def left_in_round(self) -> Iterator[Match]:
        """Yields the ready matches of the latest round only."""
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
                self._seat(match, match.seeds)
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

    def _advance(self, match: Match) -> list[Match]:
        self.keep(match)
        return self._skip_played_rounds()

    def _skip_played_rounds(self) -> list[Match]:
        changed: list[Match] = []
        while self.rounds_begun < self.rounds and not any(self.left_in_round()):
            changed += self.begin_next_round()
        return changed


class Swiss(PointsTable):
    """Each round is paired as by `pair_swiss`, but so that all later ones can be paired too.

    By default there are enough rounds to leave one unbeaten.
    """

    def __init__(
        self,
        entrants: int,
        *,
        rounds: int | None = None,
        points: Points | None = None,
        order: Order = "desc",
    ) -> None:
        points = points or Points()
        super().__init__(entrants, order, points, bye=points.win)
        self.rounds = (entrants - 1).bit_length() if rounds is None else rounds
        if not 1 <= self.rounds <= (most := most_swiss_rounds(entrants)):
            raise bad_request(f"a Swiss of {entrants} entrants has 1 to {most} `rounds`")
        self.cut_short: CutShort | None = None
        self.counts_unplayed = True  # if False, Buchholz adds up only the paired opponents
        self._opponents: dict[int, list[int]] = {seed: [] for seed in self._entrants}
        # Buchholz counts a bye or a forfeit as a game against oneself, as FIDE's 2023 rules do.
        self._faced: dict[int, list[int]] = {seed: [] for seed in self._entrants}
        self._first_played: dict[int, Match] = {}  # by round
        self._reserves: dict[int, list[Pairs]] = {}  # by round, a way to pair the later rounds
        if can_dead_end(entrants, self.rounds):
            self._reserves[0] = [*map(CircleSchedule(entrants).pairs, range(1, self.rounds + 1))]
        self._pair_if_due()

    @property
    def finished(self) -> bool:
        return self.cut_short is not None or super().finished

    def dependents(self, matches: Collection[Match]) -> dict[Match, Match]:
        earlier = (match for match in matches if match.round < self.rounds_begun)
        cause = next((match for match in earlier if not self.is_final(match)), None)
        return {} if cause is None else dict.fromkeys(self.ready(), cause)

    @property
    def is_pairing_due(self) -> bool:
        return not self._ready and not self.finished

    def _places(self) -> list[Place]:
        places = super()._places()
        points = [0, *(place.points or 0 for place in places)]
        counted = self._faced if self.counts_unplayed else self._opponents
        for place in places:
            place.buchholz = nearest(add_up(map(points.__getitem__, counted[place.seed])))
        return places

    def _count(self, match: Match, by: int) -> None:
        super()._count(match, by)
        if match.status in ("done", "bye"):
            is_played = match.result is not None and not match.result.forfeits
            for seed in filter(None, match.seeds):
                faced = (is_played and match.opponent(seed)) or seed
                (self._faced[seed].append if by > 0 else self._faced[seed].remove)(faced)
        if match.status == "done" and not match.is_walkover:
            self._first_played.setdefault(match.round, match)

    def search(self) -> Pausable[Pairing | None]:
        tallies = {seed: entrant.tally for seed, entrant in self._entrants.items()}
        points = {seed: self._points_of(tally) for seed, tally in tallies.items()}
        byes = {seed: tally.byes for seed, tally in tallies.items()}
        yield
        must_look_ahead = can_dead_end(len(tallies), self.rounds)
        later_rounds = self.rounds - self.rounds_begun - 1 if must_look_ahead else 0
        reserve = self._reserves.get(self.rounds_begun, [])
        return (
            yield from pair_ahead(SwissField(points, self._opponents, byes), later_rounds, reserve)
        )

    def _pair_if_due(self) -> list[Match]:
        if not self.is_pairing_due:
            return []
        pairing = finish(self.search())
        assert pairing is not None, "every round so far has left a way to pair this one"
        return self.begin_round(pairing)

    def begin_round(self, pairing: Pairing) -> list[Match]:
        round = self.rounds_begun + 1
        matches = [Match(match_id(round, n), round) for n in range(1, len(pairing.pairs) + 1)]
        self._begun.append(matches)
        self._reserves[round] = pairing.reserve
        for match, pair in zip(matches, pairing.pairs, strict=True):
            self._set(match, pair, "ready" if pair[1] else "bye")
        return list(matches)

    def _advance(self, match: Match) -> list[Match]:
        one, other = filter(None, match.seeds)
        self._opponents[one].append(other)
        self._opponents[other].append(one)
        return self._pair_if_due()

    def _revise(self, match: Match) -> list[Match]:
        withdrawn = [each for later in self._begun[match.round :] for each in later]
        del self._begun[match.round :]
        for each in withdrawn:
            if each.is_walkover:
                one, other = filter(None, each.seeds)
                self._opponents[one].remove(other)
                self._opponents[other].remove(one)
            self._set(each, (None, None), "void")
        self.cut_short = None
        return withdrawn + self._pair_if_due()

    def _played_after(self, match: Match) -> Match | None:
        later = range(match.round + 1, self.rounds_begun + 1)
        return next(filter(None, map(self._first_played.get, later)), None)


class SteppedSwiss(Swiss):
    """A Swiss that does not pair by itself. The server pairs in slices, and stores each round."""

    def _pair_if_due(self) -> list[Match]:
        return []


def most_swiss_rounds(entrants: int) -> int:
    return min(entrants - 1 + entrants % 2, SWISS_ROUNDS_MAX)
