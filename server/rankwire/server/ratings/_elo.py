"""Elo, for any number of teams."""

import math
from collections.abc import Sequence
from itertools import chain, combinations
from operator import mul

from ._checks import (
    Weights,
    check_number,
    check_ranks,
    check_teams,
    finite_arithmetic,
    logistic,
    require_finite,
    score_against,
)

_LN_10 = math.log(10)


def elo(
    teams: Sequence[Sequence[float]],
    ranks: Sequence[int],
    weights: Weights | None = None,
    *,
    k: float = 32,
    scale: float = 400,
) -> list[list[float]]:
    """Returns the ratings after a match, nested like `teams`. Their sum stays the same.

    A team's strength is its weighted mean. Each pair of teams exchanges
    k / (teams - 1) * (actual - expected), which a team shares out by weight.
    """
    weights = check_teams(teams, weights)
    check_ranks(ranks, len(teams))
    check_elo_options(k, scale)
    for rating in chain.from_iterable(teams):
        check_number("a rating", rating)
    return exchange_points(teams, ranks, weights, k, scale)


def check_elo_options(k: float, scale: float) -> None:
    check_number("k", k, above=0)
    check_number("scale", scale, above=0)


def exchange_points(
    teams: Sequence[Sequence[float]], ranks: Sequence[int], weights: Weights, k: float, scale: float
) -> list[list[float]]:
    """This is `elo` for arguments that have been checked."""
    with finite_arithmetic:
        shares, strengths = [], []
        for n, team in enumerate(teams):
            total = sum(weights[n])
            shares.append([weight / total for weight in weights[n]])
            strengths.append(sum(map(mul, team, shares[n])))
        gains, stake = [0.0] * len(teams), k / (len(teams) - 1)
        for one, other in combinations(range(len(teams)), 2):
            expected = logistic(_LN_10 * (strengths[one] - strengths[other]) / scale)
            exchanged = stake * (score_against(ranks[one], ranks[other]) - expected)
            gains[one] += exchanged
            gains[other] -= exchanged
        rated = []
        for n, team in enumerate(teams):
            rated.append([rating + gains[n] * shares[n][at] for at, rating in enumerate(team)])
            require_finite(rated[n])
    return rated
