"""The Plackett-Luce model of Weng and Lin, "A Bayesian Approximation Method for Online Ranking"."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ._checks import (
    Weights,
    bad_request,
    check_number,
    check_ranks,
    check_teams,
    finite_arithmetic,
    require_finite,
)

_EXPONENT_MIN = -700  # so that no team's odds are rounded to nothing


class Skill(NamedTuple):
    mu: float = 25
    sigma: float = 25 / 3

    def ordinal(self, z: float = 3) -> float:
        """Returns one number to rank by. The player's true skill is very likely above it."""
        return self.mu - z * self.sigma


def openskill(
    teams: Sequence[Sequence[Skill]],
    ranks: Sequence[int],
    weights: Weights | None = None,
    *,
    beta: float = 25 / 6,
    tau: float = 25 / 300,
    kappa: float = 0.0001,
) -> list[list[Skill]]:
    """Returns the skills after a match, nested like `teams`.

    A weight scales a player's part in the team's mean and variance, and so in its update.
    Tied teams get the mean of the changes of the places that they share.
    """
    weights = check_teams(teams, weights)
    check_ranks(ranks, len(teams))
    check_number("beta", beta, above=0)
    if not 0 <= tau < math.inf:
        raise bad_request(f"tau is a finite number from 0, not {tau}")
    if not 0 < kappa <= 1:
        raise bad_request(f"kappa is above 0 and at most 1, not {kappa}")
    for skill in chain.from_iterable(teams):
        check_skill(skill)

    with finite_arithmetic:
        lineups = [list(zip(*team, strict=True)) for team in zip(teams, weights, strict=True)]
        means = [sum(weight * mu for (mu, _), weight in team) for team in lineups]
        variances = [
            sum(weight * (sigma**2 + tau**2) for (_, sigma), weight in team) for team in lineups
        ]
        c = math.sqrt(sum(variances) + len(teams) * beta**2)
        omegas, deltas = _gradients([mean / c for mean in means], ranks)

        def update(skill: Skill, weight: float, team: int) -> Skill:
            if not weight:
                return skill
            variance, gamma = skill.sigma**2 + tau**2, math.sqrt(variances[team]) / c
            kept = max(1 - weight * variance / c**2 * gamma * deltas[team], kappa)
            rated = Skill(skill.mu + weight * variance / c * omegas[team], (variance * kept) ** 0.5)
            require_finite([c, *rated, 1 / rated.sigma])
            return rated

        return [[update(*player, n) for player in team] for n, team in enumerate(lineups)]


def check_skill(skill: Skill) -> None:
    check_number("mu", skill.mu)
    check_number("sigma", skill.sigma, above=0)


def _gradients(strengths: list[float], ranks: Sequence[int]) -> tuple[list[float], list[float]]:
    """The model draws each place from among the teams that have no better place.

    Tied teams fill several places, in an unknown order. Each gets an equal part of those places.
    """
    omegas, deltas = [0.0] * len(ranks), [0.0] * len(ranks)
    for rank in sorted(set(ranks)):
        field = [team for team, other in enumerate(ranks) if other >= rank]
        strongest = max(strengths[team] for team in field)  # so that no exponential overflows
        odds = {team: math.exp(max(strengths[team] - strongest, _EXPONENT_MIN)) for team in field}
        tied = {team: odds.pop(team) for team in field if ranks[team] == rank}
        for unplaced in range(len(tied), 0, -1):
            for team, chance, variance in _draw(tied, unplaced, behind=odds):
                omegas[team] += (team in tied) / len(tied) - chance
                deltas[team] += variance
    return omegas, deltas


def _draw(
    tied: dict[int, float], unplaced: int, behind: dict[int, float]
) -> list[tuple[int, float, float]]:
    """Returns each team, its chance of taking the next place, and the variance of that chance.

    Any `unplaced` of the tied teams may still be in the draw. To try every choice would take
    exponential time, so each tied team meets the others at their mean odds. That is exact for a tie
    of two teams, and for a tie of equal teams.
    """
    tied_odds, behind_odds = sum(tied.values()), sum(behind.values())
    in_draw, others_in_draw = unplaced / len(tied), (unplaced - 1) / max(len(tied) - 1, 1)
    totals = [odds + others_in_draw * (tied_odds - odds) + behind_odds for odds in tied.values()]
    drawn = []
    for (team, odds), total in zip(tied.items(), totals, strict=True):
        chance = odds / total
        drawn.append((team, in_draw * chance, in_draw * chance * (1 - chance)))
    for team, odds in behind.items():
        mean = variance = 0.0
        for total in totals:
            chance = odds / total
            mean += chance / len(totals)
            variance += chance * (1 - chance) / len(totals)
        drawn.append((team, mean, variance))
    certainty = sum(chance for _, chance, _ in drawn)  # this is 1 if the above is exact
    return [(team, chance / certainty, variance) for team, chance, variance in drawn]
