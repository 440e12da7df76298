"""How a Swiss round is paired.

The *fold* is the pairing that would be right if rematches did not matter. Among players with equal
points, the top half meets the bottom half, and one who is left over meets the best of the next
group. If the fold has a rematch, a weighted matching finds the nearest pairing that has none.

To match 1,024 players at once would take seconds, so the fold is repaired in blocks of neighbouring
pairs. Each block is so large that everyone in it may still meet half of it. By Dirac's theorem, the
block then has a pairing of its own, so no solution is lost.

For the same reason, only a Swiss with more rounds than half its entrants can reach a dead end. It
is too hard to decide whether it will. So such a Swiss keeps a *reserve*, which is one way to pair
all the remaining rounds. The first reserve is the schedule of a round robin. A round gets the best
pairing for which a new reserve is found. If none is found, it gets the best round of the old
reserve, and the other rounds become the new reserve.
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Mapping, Sequence
from itertools import combinations, groupby, pairwise
from random import Random
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")

Pair = tuple[int, int | None]  # None is the opponent in a bye
Pairs = list[Pair]
Edge = tuple[int, int]
Pausable = Generator[None, None, T]  # it yields between steps, so that its caller can pause

_BLOCK_PAIRS_MIN = 16
_GAP_COST = 10**12  # above any sum of squared displacements, so that equal points come first
_BYE = 0  # in an odd field, the bye is one more entrant whom everyone may meet once
_ALTERNATIVES_MAX = 8
_DEAD_ENDS_MAX = 40


class NoPairing(Exception):
    """Every pairing has a rematch, so `reason` is "impossible"."""

    def __init__(self, reason: Literal["impossible"]) -> None:
        super().__init__(reason)
        self.reason = reason


def pair_swiss(
    points: Mapping[int, int | float],
    opponents: Mapping[int, Collection[int]],
    byes: Mapping[int, int] | None = None,
) -> Pairs:
    """Returns one round's pairs of seeds, or raises `NoPairing`. A bye's opponent is None.

    Among equal points, the top half meets the bottom half as nearly as avoiding rematches allows,
    and one left over meets the best of the next group. The bye goes to the lowest of those who
    have had the fewest.
    """
    met = defaultdict(set)
    for seed, others in opponents.items():
        for other in others:
            met[seed].add(other)
            met[other].add(seed)
    if (pairs := finish(SwissField(points, met, byes or {}).pair())) is None:
        raise NoPairing("impossible")
    return pairs


def finish(steps: Pausable[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


class SwissField:
    """The entrants before a round. `opponents` must list each meeting for both players."""

    def __init__(
        self,
        points: Mapping[int, int | float],
        opponents: Mapping[int, Collection[int]],
        byes: Mapping[int, int],
    ) -> None:
        self.order = sorted(points, key=lambda seed: (-points[seed], seed))
        self._place = {seed: place for place, seed in enumerate(self.order)}
        levels = {level: n for n, level in enumerate(sorted(set(points.values())))}
        self._group = {seed: levels[points[seed]] for seed in self.order}
        self._opponents = {seed: opponents.get(seed, ()) for seed in self.order}
        fewest = min((byes.get(seed, 0) for seed in self.order), default=0)
        due = [seed for seed in reversed(self.order) if byes.get(seed, 0) == fewest]
        self.due_a_bye = due if len(self.order) % 2 else []  # the lowest first

    def may_meet(self, one: int, other: int) -> bool:
        return other not in self._opponents[one]

    def pair(self, barred: Pair | None = None) -> Pausable[Pairs | None]:
        """Finds the best pairing that has no rematch and does not contain the pair `barred`."""
        if not self.due_a_bye:
            return (yield from self._pair_all(self.order, barred))
        for resting in (seed for seed in self.due_a_bye if (seed, None) != barred):
            playing = [seed for seed in self.order if seed != resting]
            if (pairs := (yield from self._pair_all(playing, barred))) is not None:
                return [*pairs, (resting, None)]
        return None

    def in_order(self, pairs: Collection[Pair]) -> Pairs:
        """Puts the better player first in each pair, and the better pair first. A bye is last."""
        places = sorted(sorted((self._place[a], self._place[b])) for a, b in pairs if b is not None)
        games: Pairs = [(self.order[one], self.order[other]) for one, other in places]
        return games + [pair for pair in pairs if pair[1] is None]

    def unfairness(self, pairs: Pairs) -> tuple[int, int]:
        """A pairing is worse if a higher player gets the bye, and then if pairs are less equal."""
        bye = sum(self.due_a_bye.index(one) for one, other in pairs if other is None)
        return bye, sum(self._gap(one, other) for one, other in pairs if other is not None)

    def _pair_all(self, playing: list[int], barred: Pair | None) -> Pausable[Pairs | None]:
        fold, pairs = self._fold(playing), []
        most_met = max(map(len, self._opponents.values()), default=0) + (barred is not None)
        count = max(1, len(fold) // max(_BLOCK_PAIRS_MIN, most_met + 1))
        for start, end in pairwise(n * len(fold) // count for n in range(count + 1)):
            yield
            if (repaired := (yield from self._repair(fold[start:end], barred))) is None:
                return None
            pairs += repaired
        return self.in_order(pairs)

    def _fold(self, playing: list[int]) -> list[Edge]:
        fold: list[Edge] = []
        left_over: list[int] = []
        for _, tied in groupby(playing, self._group.__getitem__):
            group = list(tied)
            if left_over:
                fold.append((left_over.pop(), group.pop(0)))
            if len(group) % 2:
                left_over.append(group.pop())
            half = len(group) // 2
            fold += zip(group[:half], group[half:], strict=True)
        return fold

    def _repair(self, block: list[Edge], barred: Pair | None) -> Pausable[list[Edge] | None]:
        def is_allowed(pair: Edge) -> bool:
            return pair != barred and self.may_meet(*pair)

        if all(map(is_allowed, block)):
            return block
        place = self._place
        aim = {seed: place[other] for pair in block for seed, other in (pair, pair[::-1])}
        seeds = sorted(aim, key=place.__getitem__)
        costs = {}
        for one, other in filter(is_allowed, combinations(seeds, 2)):
            displacement = (place[other] - aim[one]) ** 2 + (place[one] - aim[other]) ** 2
            costs[one, other] = _GAP_COST * self._gap(one, other) + displacement
            if other == seeds[-1]:
                yield
        return cheapest_matching(seeds, costs)

    def _gap(self, one: int, other: int) -> int:
        """The gap is squared, so two small steps between score groups beat one large step."""
        return (self._group[one] - self._group[other]) ** 2


class Pairing(NamedTuple):
    pairs: Pairs
    reserve: list[Pairs]


def can_dead_end(entrants: int, rounds: int) -> bool:
    return rounds > (entrants + 1) // 2


def pair_ahead(
    field: SwissField, later_rounds: int, reserve: list[Pairs]
) -> Pausable[Pairing | None]:
    """Pair a round so that `later_rounds` more can follow. A full `reserve` guarantees that.

    Returns None if not even this round can be paired.
    """
    if (best := (yield from field.pair())) is None:
        return None
    if not later_rounds:
        return Pairing(best, [])

    # Each alternative gives up one pair of the best: the lowest game first, and the bye last.
    games = len(field.order) // 2
    given_up = [*reversed(best[:games]), *best[games:]]
    for barred in [None, *given_up[:_ALTERNATIVES_MAX]]:
        pairs = best if barred is None else (yield from field.pair(barred))
        if pairs and (later := (yield from _schedule(field, pairs, later_rounds))) is not None:
            return Pairing(pairs, later)
    if not reserve:
        return Pairing(best, [])
    pairs = min(reserve, key=field.unfairness)
    return Pairing(field.in_order(pairs), [each for each in reserve if each is not pairs])


def _schedule(field: SwissField, pairs: Pairs, rounds: int) -> Pausable[list[Pairs] | None]:
    """Look for `rounds` more rounds to follow `pairs`. None does not prove that there are none.

    It draws each round at random. Dead ends come late, so it then takes back only a few rounds.
    """
    nodes = [*field.order, _BYE] if field.due_a_bye else field.order.copy()
    unplayed = {_edge(*pair) for pair in combinations(field.order, 2) if field.may_meet(*pair)}
    unplayed |= {_edge(seed, _BYE) for seed in field.due_a_bye}
    unplayed -= {_edge(one, other or _BYE) for one, other in pairs}

    dice, dead_ends = Random(0), 0  # seeded, so that the same results give the same pairings
    drawn: list[list[Edge]] = []
    while len(drawn) < rounds:
        yield
        dice.shuffle(nodes)
        if (matching := cheapest_matching(nodes, dict.fromkeys(sorted(unplayed), 0))) is not None:
            drawn.append([_edge(*pair) for pair in matching])
            unplayed.difference_update(drawn[-1])
        elif drawn and (dead_ends := dead_ends + 1) < _DEAD_ENDS_MAX:
            for _ in range(min(len(drawn), 1 + dead_ends % 4)):
                unplayed.update(drawn.pop())
        else:
            return None
    return [[(one, other or None) for one, other in matching] for matching in drawn]


def _edge(one: int, other: int) -> Edge:
    return max(one, other), min(one, other)  # so a bye comes second


def cheapest_matching(nodes: Sequence[int], costs: Mapping[Edge, int]) -> list[Edge] | None:
    """Pair all the `nodes` along the edges in `costs`, or return None if that is impossible.

    It takes O(n³) time, and cannot be paused: about a millisecond for 64 nodes.
    """
    import rustworkx  # on first use, so that a server with no Swiss never loads it

    graph: rustworkx.PyGraph[int, int] = rustworkx.PyGraph()
    index = dict(zip(nodes, graph.add_nodes_from(nodes), strict=True))
    ceiling = 1 + max(costs.values(), default=0)
    graph.add_edges_from([(index[a], index[b], ceiling - cost) for (a, b), cost in costs.items()])
    matched = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    if 2 * len(matched) < len(nodes):
        return None
    return [(nodes[one], nodes[other]) for one, other in sorted(map(sorted, matched))]
