"""Single and double elimination. Winners and losers move along a fixed graph of matches."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Literal

from msgspec.structs import replace

from rankwire.protocol import MatchStatus, Order, Side

from ._bracket import Bracket, Match, Place, Seeds

Source = tuple[Literal["winner", "loser"], Match]


class _Elimination(Bracket):
    """A match's `round` is the earliest in which it could be played."""

    _allows_draws = False

    def __init__(self, entrants: int, order: Order) -> None:
        super().__init__(entrants, order)
        self._by_id: dict[str, Match] = {}
        self._by_round: defaultdict[int, list[Match]] = defaultdict(list)
        self._sources: dict[Match, Sequence[Source]] = {}
        self._feeds: defaultdict[Match, list[Source]] = defaultdict(list)  # who goes on, and where

        seeds = [seed if seed <= entrants else None for seed in _mirrored(entrants)]
        self._main = [[self._add(f"W1-{n}", 1, "main") for n in range(1, len(seeds) // 2 + 1)]]
        for match, one, other in zip(self._main[0], seeds[::2], seeds[1::2], strict=True):
            self._set(match, (one, other), "ready" if other else "bye")
        while len(self._main[-1]) > 1:
            number = len(self._main) + 1
            self._main.append(self._stage(f"W{number}", number, "main", _winners(self._main[-1])))

    @property
    def finished(self) -> bool:
        return not self._ready

    def matches(self, round: int) -> Sequence[Match]:
        return self._by_round.get(round, ())

    def standings(self) -> list[Place]:
        """Ranks entrants by how far they came. Those who went out together share a rank."""
        depth = {seed: self._depth(seed, each.matches[-1]) for seed, each in self._entrants.items()}
        places: list[Place] = []
        for _, tied in groupby(sorted(depth, key=lambda seed: -depth[seed]), depth.get):
            rank = len(places) + 1
            places += [replace(self._entrants[seed].tally, rank=rank) for seed in tied]
        return places

    def dependents(self, matches: Collection[Match]) -> dict[Match, Match]:
        return {
            following: match
            for match in matches
            if not self.is_final(match)
            for following in self._following(match)
            if following.status == "ready"
        }

    def _depth(self, seed: int, last: Match) -> float:
        if last.side == "third_place":
            return last.round - (0.6 if last.result and last.winner != seed else 0.3)
        if last.result is None or last.winner == seed:
            return self.rounds + 1
        # After a double forfeit both are out, as if they had lost their next match too.
        drops = (to for who, to in self._feeds[last] if who == "loser" and to.side != "third_place")
        return next(drops, last).round if last.side == "main" else last.round

    def _add(self, name: str, round: int, side: Side, *sources: Source) -> Match:
        match = self._by_id[name] = Match(name, round, side)
        self._by_round[round].append(match)
        self.rounds = max(self._by_round)
        self._sources[match] = sources
        for who, source in sources:
            self._feeds[source].append((who, match))
        if sources:
            self._fill(match)
        return match

    def _stage(self, name: str, round: int, side: Side, sources: list[Source]) -> list[Match]:
        pairs = enumerate(zip(sources[::2], sources[1::2], strict=True), 1)
        return [self._add(f"{name}-{n}", round, side, *pair) for n, pair in pairs]

    def _find(self, match: str) -> Match | None:
        return self._by_id.get(match)

    def _fill(self, match: Match) -> bool:
        """Give a match the players from its earlier matches. Returns whether it has changed."""
        seeds, status = self._lineup(match)
        if (seeds, status) == (match.seeds, match.status):
            return False
        self._set(match, seeds, status)
        return True

    def _lineup(self, match: Match) -> tuple[Seeds, MatchStatus]:
        sources = self._sources[match]
        one, other = (getattr(source, who) for who, source in sources)
        if any(source.status in ("pending", "ready") for _, source in sources):
            return (one, other), "pending"
        return (one, other), "ready" if one and other else "bye" if one or other else "void"

    def _advance(self, match: Match) -> list[Match]:
        changed: dict[Match, None] = {}
        due = {to: None for _, to in self._feeds[match]}
        while due:
            del due[following := min(due, key=lambda each: each.round)]
            if self._fill(following):
                changed[following] = None
                due |= {to: None for _, to in self._feeds[following]}
        return list(changed)

    _revise = _advance

    def _played_after(self, match: Match) -> Match | None:
        return next((each for each in self._following(match) if each.status == "done"), None)

    def _following(self, match: Match) -> Iterator[Match]:
        """Yields the next matches of its players. It skips those that need no playing."""
        for _, following in self._feeds[match]:
            if following.status in ("bye", "void") or following.is_walkover:
                yield from self._following(following)
            else:
                yield following


class SingleElimination(_Elimination):
    """Seeds are mirrored (1-8, 4-5, 2-7, 3-6), and the top ones get the byes."""

    def __init__(self, entrants: int, *, third_place: bool = False, order: Order = "desc") -> None:
        super().__init__(entrants, order)
        if third_place and entrants >= 4:
            self._add("P3", self.rounds, "third_place", *_losers(self._main[-2]))

    @property
    def champion(self) -> int | None:
        return self._main[-1][0].winner if self.finished else None


class DoubleElimination(_Elimination):
    """With `reset`, a second final is played if the finalist from the lower side wins the first.

    `crossings` sets the layout of the lower side. The default is `latest_rematches`.
    """

    def __init__(
        self,
        entrants: int,
        *,
        reset: bool = True,
        order: Order = "desc",
        crossings: Sequence[int] | None = None,
    ) -> None:
        super().__init__(entrants, order)
        self._reset: Match | None = None
        crossings = crossings or latest_rematches(entrants)
        lower = _losers(self._main[0])
        for number, upper in enumerate(self._main[1:], 1):
            lower = _winners(self._stage(f"L{2 * number - 1}", 2 * number, "lower", lower))
            drops, crossing = _losers(upper), crossings[number]
            met = [each for n, source in enumerate(lower) for each in (drops[n ^ crossing], source)]
            lower = _winners(self._stage(f"L{2 * number}", 2 * number + 1, "lower", met))
        final_round = 2 * len(self._main)
        self._final = self._add("F1", final_round, "final", *_winners(self._main[-1]), *lower)
        if reset:
            again = [*_losers([self._final]), *_winners([self._final])]
            self._reset = self._add("F2", final_round + 1, "final", *again)

    @property
    def champion(self) -> int | None:
        last = self._reset if self._reset and self._reset.status != "void" else self._final
        return last.winner if self.finished else None

    def _lineup(self, match: Match) -> tuple[Seeds, MatchStatus]:
        seeds, status = super()._lineup(match)
        is_spare = match.id == "F2" and (status == "bye" or seeds != self._final.seeds)
        return ((None, None), "void") if is_spare and status != "pending" else (seeds, status)


def _mirrored(entrants: int) -> list[int]:
    order = [1]
    while len(order) < entrants:
        order = [each for seed in order for each in (seed, 2 * len(order) + 1 - seed)]
    return order


def latest_rematches(entrants: int) -> list[int]:
    """Returns a crossing for each round of the main side, so that rematches come late.

    The loser of match n, counted from 0, drops to the lower match n ^ crossing. Two lower matches
    merge later if their numbers differ in a higher bit. So each crossing is as far as possible from
    all earlier ones. If it must be near one, it picks the oldest, whose losers are most likely out.
    """

    def distance(crossing: int) -> tuple[int, list[int]]:
        latest_first = enumerate(reversed(crossings), 1)
        merges = [(crossing ^ earlier >> age).bit_length() for age, earlier in latest_first]
        return min(merges), merges

    crossings = [0]
    for rounds_left in reversed(range((entrants - 1).bit_length() - 1)):
        crossings.append(max(reversed(range(2**rounds_left)), key=distance))
    return crossings


def _winners(matches: Sequence[Match]) -> list[Source]:
    return [("winner", match) for match in matches]


def _losers(matches: Sequence[Match]) -> list[Source]:
    return [("loser", match) for match in matches]
