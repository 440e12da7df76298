"""The base class of the four formats. Nothing here does I/O or reads a clock.

An entrant is known by their seed, counted from 1. Only a bracket's size, its results and its Swiss
pairings are stored, because everything else follows from them.
"""

from bisect import insort
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import ClassVar

from msgspec import Struct, field

from rankwire.protocol import ENTRANTS_MAX, MatchStatus, Order, RankwireError, Side, quote

from ..ranking import add_up, nearest

Seeds = tuple[int | None, int | None]
Scores = tuple[int | float, int | float]


class Result(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A result with no winner and no forfeits is a draw. `scores` follow the match's `seeds`."""

    winner: int | None = None
    scores: Scores | None = None
    forfeits: tuple[int, ...] = ()

    @property
    def outcome(self) -> tuple[int | None, frozenset[int]]:
        """Later matches and ratings depend on this part, and not on the scores."""
        return self.winner, frozenset(self.forfeits)


class Match(Struct, eq=False, gc=False):
    """Do not change a match. A seed is None if it is not known yet, or if nobody has that slot.

    A walkover is the automatic forfeit of an entrant who cannot play. Like a bye, it is withdrawn
    if a correction changes the matches that led to it.
    """

    id: str
    round: int
    side: Side = "main"
    seeds: Seeds = (None, None)
    status: MatchStatus = "pending"
    result: Result | None = None
    is_walkover: bool = False

    @property
    def winner(self) -> int | None:
        if self.status == "bye":
            return self.seeds[0] or self.seeds[1]
        return self.result.winner if self.result else None

    @property
    def loser(self) -> int | None:
        """This is None after a draw, a bye or a double forfeit."""
        return self.opponent(self.result.winner) if self.result and self.result.winner else None

    def opponent(self, seed: int) -> int | None:
        return self.seeds[self.seeds[0] == seed]


class Points(Struct, frozen=True):
    """The points for each outcome. A Swiss bye counts as a win, unless you give `bye`."""

    win: int | float = 3
    draw: int | float = 1
    loss: int | float = 0
    bye: int | float | None = None


class Place(Struct, gc=False):
    """One line of the standings. An elimination has no `points`, and only Swiss has `buchholz`."""

    seed: int
    rank: int = 0
    wins: int = 0
    draws: int = 0
    losses: int = 0
    byes: int = 0
    scored: int | float = 0
    conceded: int | float = 0
    points: int | float | None = None
    buchholz: int | float | None = None


class _Entrant(Struct, gc=False):
    tally: Place
    matches: list[Match] = field(default_factory=list)  # in the order of their rounds
    # These totals are exact, so that a correction takes back just what was added.
    scored: int | Decimal = 0
    conceded: int | Decimal = 0


class Bracket:
    """The base of the four formats. A mistake raises `RankwireError`, and changes nothing.

    With `order="asc"`, the lower score is the better one.
    """

    _allows_draws: ClassVar[bool]
    rounds: int

    def __init__(self, entrants: int, order: Order = "desc") -> None:
        if not 2 <= entrants <= ENTRANTS_MAX:
            raise bad_request(f"a bracket has 2 to {ENTRANTS_MAX} entrants, not {entrants}")
        if order not in ("asc", "desc"):
            raise bad_request(f'`order` is "asc" or "desc", not {order!r}')
        self._order = order
        self._entrants = {seed: _Entrant(Place(seed)) for seed in range(1, entrants + 1)}
        self._ready: dict[str, Match] = {}

    @property
    def finished(self) -> bool:
        raise NotImplementedError

    @property
    def champion(self) -> int | None:
        """This is None until the bracket has finished, and also if both finalists forfeit."""
        raise NotImplementedError

    def matches(self, round: int) -> Sequence[Match]:
        """Returns the known matches of a round. Rounds are counted from 1."""
        raise NotImplementedError

    def match(self, match: str) -> Match:
        if (found := self._find(match)) is None:
            remedy = "take the id from one of its `matches`"
            raise RankwireError("not_found", f"this bracket has no match {quote(match)}; {remedy}")
        return found

    def ready(self) -> list[Match]:
        return list(self._ready.values())

    def played(self, round: int) -> list[Match]:
        """Returns the matches of a round that have a result."""
        return [match for match in self.matches(round) if match.result is not None]

    def meetings(self, home: int, away: int) -> list[Match]:
        """Returns the known matches between two seeds."""
        return [match for match in self.matches_of(home) if match.opponent(home) == away]

    def matches_of(self, seed: int) -> Sequence[Match]:
        """Returns the matches that an entrant has played or reached, in order."""
        return self._entrants[seed].matches

    def standings(self) -> list[Place]:
        """Returns every entrant, the best first."""
        raise NotImplementedError

    def can_report(self, match: Match) -> bool:
        return match.status == "ready"

    def check_ready(self, match: Match) -> None:
        if not self.can_report(match):
            why = {"pending": "waits for earlier matches", "done": "has its result"}
            reason = why.get(match.status, "needs no playing")
            raise conflict(f"{match.id} is not ready: it {reason}")

    def keep(self, match: Match) -> None:
        """Make later lookups return this same object, so that it can be a dictionary key."""

    def leader(self, match: Match, scores: Scores) -> int | None:
        """Returns the seed with the better score, or None if the scores are equal."""
        if scores[0] == scores[1]:
            return None
        return match.seeds[(scores[0] < scores[1]) == (self._order == "desc")]

    def agrees(self, match: Match, result: Result) -> bool:
        """Checks that the scores fit the outcome. Equal scores and forfeits always pass."""
        if result.scores is None or result.forfeits:
            return True
        return self.leader(match, result.scores) in (None, result.winner)

    def check(self, match: Match, result: Result) -> None:
        """Raise `RankwireError` if the match cannot have this result."""
        check_scores(result.scores)
        named = {result.winner, *result.forfeits} - {None}
        if not named <= set(match.seeds):
            complaint = f"the result names someone who does not play in {match.id}"
        elif result.forfeits and (len(named) != 2 or result.winner in result.forfeits):
            complaint = "whoever does not forfeit is the winner"
        elif not named and not self._allows_draws:
            complaint = "an elimination match cannot be drawn; name its winner"
        elif self.agrees(match, result):
            return
        elif result.winner is None:
            complaint = "a `draw` has equal `scores`"
        else:
            better = "lower" if self._order == "asc" else "higher"
            complaint = (
                f"the winner of {match.id} has the worse score, for with the `order` "
                f'"{self._order}" the {better} one wins; check the `scores`, or give a `forfeit`'
            )
        raise bad_request(complaint)

    def report(self, match: str, result: Result) -> list[Match]:
        """Give a match its result. Returns the other matches that this changes."""
        found = self.match(match)
        self.check_ready(found)
        self.check(found, result)
        return self.replay(found, result)

    def replay(self, match: Match, result: Result, is_walkover: bool = False) -> list[Match]:
        """This is `report` without the checks, for a result that was accepted before."""
        self._set(match, match.seeds, "done", result, is_walkover)
        return self._advance(match)

    def correct(self, match: str, result: Result) -> list[Match]:
        """Replace a result. Returns the other matches that this changes or withdraws."""
        found = self.match(match)
        if found.result is None:
            raise conflict(f"{found.id} has no result to correct; report one")
        self.check(found, result)
        if result.outcome == found.result.outcome:
            self._set(found, found.seeds, "done", result, found.is_walkover)
            return []
        if (later := self._played_after(found)) is not None:
            raise conflict(
                f"{later.id} has been played on the strength of {found.id}, so only its scores "
                "can still be corrected",
            )
        has_same_winner = result.winner is not None and result.winner == found.winner
        self._set(found, found.seeds, "done", result)
        return [] if has_same_winner else self._revise(found)

    def is_final(self, match: Match) -> bool:
        """A match is final once a later one is played. `correct` then cannot change who won."""
        return self._played_after(match) is not None

    def dependents(self, matches: Collection[Match]) -> dict[Match, Match]:
        """Finds the ready matches that a correction could change, and maps each to its cause."""
        return {}

    def _find(self, match: str) -> Match | None:
        raise NotImplementedError

    def _advance(self, match: Match) -> list[Match]:
        raise NotImplementedError

    def _revise(self, match: Match) -> list[Match]:
        """Update the later matches after a correction. By default, none depends on a result."""
        return []

    def _played_after(self, match: Match) -> Match | None:
        return None

    def _set(
        self,
        match: Match,
        seeds: Seeds,
        status: MatchStatus,
        result: Result | None = None,
        is_walkover: bool = False,
    ) -> None:
        """Only this method changes a match, so the tallies and the indexes stay correct."""
        self._count(match, -1)
        if seeds != match.seeds:
            for seed in filter(None, match.seeds):
                self._entrants[seed].matches.remove(match)
            self._seat(match, seeds)
        match.seeds, match.status, match.result = seeds, status, result
        match.is_walkover = is_walkover
        self._count(match, 1)
        if status == "ready":
            self._ready[match.id] = match
        else:
            self._ready.pop(match.id, None)

    def _seat(self, match: Match, seeds: Seeds) -> None:
        for seed in filter(None, seeds):
            insort(self._entrants[seed].matches, match, key=lambda each: each.round)

    def _count(self, match: Match, by: int) -> None:
        if match.status not in ("done", "bye"):
            return
        for slot, seed in enumerate(match.seeds):
            if seed is None:
                continue
            entrant, result = self._entrants[seed], match.result
            tally = entrant.tally
            if result is None:
                tally.byes += by
                continue
            if result.winner == seed:
                tally.wins += by
            elif result.winner or result.forfeits:
                tally.losses += by
            else:
                tally.draws += by
            if result.scores is not None:
                entrant.scored = add_up((entrant.scored, by * result.scores[slot]))
                entrant.conceded = add_up((entrant.conceded, by * result.scores[1 - slot]))
                tally.scored, tally.conceded = nearest(entrant.scored), nearest(entrant.conceded)


def check_scores(scores: Sequence[int | float] | None) -> None:
    if scores is not None and not (len(scores) == 2 and all(abs(n) <= 1e12 for n in scores)):
        raise bad_request("`scores` are two finite numbers, within ±10^12")


def bad_request(complaint: str) -> RankwireError:
    return RankwireError("bad_request", complaint)


def conflict(complaint: str) -> RankwireError:
    return RankwireError("conflict", complaint)
