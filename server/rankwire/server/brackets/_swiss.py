"""Swiss: each round is paired from the results so far."""

from collections.abc import Collection

from rankwire.protocol import SWISS_ROUNDS_MAX, CutShort, Order, RankwireError

from ..ranking import add_up, nearest
from ._bracket import Match, Place, Points
from ._lookahead import Pairing, can_dead_end, pair_ahead
from ._pairing import Field, Pairs, Steps, finish
from ._round_robin import Circle
from ._tables import Table, match_id


class Swiss(Table):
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
            raise RankwireError(
                "bad_request", f"a Swiss of {entrants} entrants has 1 to {most} `rounds`"
            )
        self.cut_short: CutShort | None = None
        self._opponents: dict[int, list[int]] = {seed: [] for seed in self._entrants}
        # For Buchholz. As in FIDE's rules of 2023, a bye or a forfeit is a game against oneself.
        self._faced: dict[int, list[int]] = {seed: [] for seed in self._entrants}
        self._first_played: dict[int, Match] = {}  # by round
        self._reserves: dict[int, list[Pairs]] = {}  # by round, for those after it
        if can_dead_end(entrants, self.rounds):
            self._reserves[0] = [*map(Circle(entrants).pairs, range(1, self.rounds + 1))]
        self._pair_if_due()

    @property
    def finished(self) -> bool:
        return self.cut_short is not None or super().finished

    def dependents(self, matches: Collection[Match]) -> dict[Match, Match]:
        earlier = (match for match in matches if match.round < self.rounds_begun)
        cause = next((match for match in earlier if not self.is_final(match)), None)
        return {} if cause is None else dict.fromkeys(self.ready(), cause)

    @property
    def _is_pairing_due(self) -> bool:
        return not self._ready and not self.finished

    def _places(self) -> list[Place]:
        places = super()._places()
        points = [0, *(place.points or 0 for place in places)]
        for place in places:
            place.buchholz = nearest(add_up(map(points.__getitem__, self._counted_for(place.seed))))
        return places

    def _counted_for(self, seed: int) -> list[int]:
        """The seeds whose points make up an entrant's Buchholz."""
        return self._faced[seed]

    def _count(self, match: Match, by: int) -> None:
        super()._count(match, by)
        if match.status in ("done", "bye"):
            is_played = match.result is not None and not match.result.forfeits
            for seed in filter(None, match.seeds):
                faced = (is_played and match.opponent(seed)) or seed
                (self._faced[seed].append if by > 0 else self._faced[seed].remove)(faced)
        if match.status == "done" and not match.is_walkover:
            self._first_played.setdefault(match.round, match)

    def _search(self) -> Steps[Pairing | None]:
        tallies = {seed: entrant.tally for seed, entrant in self._entrants.items()}
        points = {seed: self._points_of(tally) for seed, tally in tallies.items()}
        byes = {seed: tally.byes for seed, tally in tallies.items()}
        yield
        must_look_ahead = can_dead_end(len(tallies), self.rounds)
        later_rounds = self.rounds - self.rounds_begun - 1 if must_look_ahead else 0
        reserve = self._reserves.get(self.rounds_begun, [])
        return (yield from pair_ahead(Field(points, self._opponents, byes), later_rounds, reserve))

    def _pair_if_due(self) -> list[Match]:
        if not self._is_pairing_due:
            return []
        pairing = finish(self._search())
        assert pairing is not None, "every round so far has left a way to pair this one"
        return self._begin_round(pairing)

    def _begin_round(self, pairing: Pairing) -> list[Match]:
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
    """For the server, which pairs in slices and stores the pairings."""

    counts_unplayed = True  # in Buchholz; otherwise it sums the points of the paired opponents

    @property
    def is_pairing_due(self) -> bool:
        return self._is_pairing_due

    def search(self) -> Steps[Pairing | None]:
        return self._search()

    def begin_round(self, pairing: Pairing) -> list[Match]:
        return self._begin_round(pairing)

    def _pair_if_due(self) -> list[Match]:
        return []

    def _counted_for(self, seed: int) -> list[int]:
        return super()._counted_for(seed) if self.counts_unplayed else self._opponents[seed]


def most_swiss_rounds(entrants: int) -> int:
    return min(entrants - 1 + entrants % 2, SWISS_ROUNDS_MAX)
