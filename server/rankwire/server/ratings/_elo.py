"""Elo, for any number of teams."""

import math
from collections.abc import Sequence
from itertools import chain, combinations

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
    check_number("k", k, above=0)
    check_number("scale", scale, above=0)
    for rating in chain.from_iterable(teams):
        check_number("a rating", rating)

    with finite_arithmetic():
        shares = [[weight / total for weight in team] for team in weights for total in [sum(team)]]
        strengths = [
            sum(rating * share for rating, share in zip(*team, strict=True))
            for team in zip(teams, shares, strict=True)
        ]
        gains, stake = [0.0] * len(teams), k / (len(teams) - 1)
        for one, other in combinations(range(len(teams)), 2):
            expected = logistic(_LN_10 * (strengths[one] - strengths[other]) / scale)
            exchanged = stake * (score_against(ranks[one], ranks[other]) - expected)
            gains[one] += exchanged
            gains[other] -= exchanged
        rated = [
            [rating + gain * share for rating, share in zip(*team, strict=True)]
            for gain, *team in zip(gains, teams, shares, strict=True)
        ]
        require_finite(chain.from_iterable(rated))
    return rated
