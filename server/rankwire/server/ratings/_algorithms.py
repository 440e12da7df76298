"""A pool uses the three algorithms through one interface."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from rankwire.protocol import RankwireError, Rating, suggest

from ..runtime import SettingError
from ._checks import Weights, check_number, score_against
from ._elo import check_elo_options, exchange_points
from ._glicko2 import VOLATILITY_MAX, Glicko, after_idle, check_glicko, glicko2
from ._openskill import Skill, check_skill, openskill

S = TypeVar("S")
Teams = list[list[S]]


class RatingAlgorithm(Generic[S]):
    """A *state* is what the algorithm knows of one player. It is stored as its numbers."""

    initial_defaults: ClassVar[dict[str, float]]
    option_defaults: ClassVar[dict[str, float]]
    takes_teams = True

    def __init__(self, initial: Mapping[str, float], options: Mapping[str, float]) -> None:
        """Raises `SettingError`."""
        self.options = _with_defaults(self.option_defaults, options, "options")
        numbers = _with_defaults(self.initial_defaults, initial, "initial")
        self.initial = self.from_numbers([*numbers.values()])
        key = "initial"
        try:
            self.check(self.initial)
            key = "options"
            self.check_options()
        except RankwireError as error:
            raise SettingError(key, error.message) from None

    def from_numbers(self, numbers: Sequence[float]) -> S:
        raise NotImplementedError

    def to_numbers(self, state: Any) -> tuple[float, ...]:
        return tuple(map(float, state))

    def check(self, state: S) -> None:
        raise NotImplementedError

    def check_options(self) -> None:
        self.rate([[self.initial]] * 2, [1, 2], [[1]] * 2)

    def describe(self, state: S, games: int) -> Rating:
        raise NotImplementedError

    def rate(self, teams: Teams[S], ranks: list[int], weights: Weights) -> Teams[S]:
        """The caller has checked the teams' sizes, the ranks and the weights."""
        raise NotImplementedError

    def idle(self, state: S, periods: int) -> S:
        """Make a rating less certain, but never less certain than a new player's."""
        return state

    def lowered(self, state: S, by: float, floor: float | None) -> S:
        """Lower a rating, but not below `floor`. The default floor is the initial rating."""
        mean, *rest = self.to_numbers(state)
        floor = self.to_numbers(self.initial)[0] if floor is None else floor
        return self.from_numbers([min(mean, max(mean - by, floor)), *rest])


class Elo(RatingAlgorithm[float]):
    initial_defaults: ClassVar = {"rating": 1500}
    option_defaults: ClassVar = {"k": 32, "scale": 400}

    def from_numbers(self, numbers: Sequence[float]) -> float:
        return numbers[0]

    def to_numbers(self, state: float) -> tuple[float]:
        return (float(state),)

    def check(self, state: float) -> None:
        _check_type(state, int, float)
        check_number("a rating", float(state))

    def describe(self, state: float, games: int) -> Rating:
        return Rating(float(state), games)

    def rate(self, teams: Teams[float], ranks: list[int], weights: Weights) -> Teams[float]:
        k, scale = self.options.values()
        return exchange_points(teams, ranks, weights, k, scale)

    def check_options(self) -> None:
        check_elo_options(*self.options.values())
        super().check_options()


class Glicko2(RatingAlgorithm[Glicko]):
    initial_defaults: ClassVar = Glicko()._asdict()
    option_defaults: ClassVar = {"tau": 0.5}
    takes_teams = False

    def from_numbers(self, numbers: Sequence[float]) -> Glicko:
        return Glicko(*numbers)

    def check(self, state: Glicko) -> None:
        _check_type(state, Glicko)
        check_glicko(self.from_numbers(self.to_numbers(state)))

    def describe(self, state: Glicko, games: int) -> Rating:
        rating, deviation, volatility = self.to_numbers(state)
        return Rating(rating, games, deviation, volatility)

    def rate(self, teams: Teams[Glicko], ranks: list[int], weights: Weights) -> Teams[Glicko]:
        most = max(VOLATILITY_MAX, self.initial.volatility)
        one, other = (each._replace(volatility=min(each.volatility, most)) for [each] in teams)
        score = score_against(*ranks)
        return [
            [glicko2(one, [(other, score)], **self.options)],
            [glicko2(other, [(one, 1 - score)], **self.options)],
        ]

    def idle(self, state: Glicko, periods: int) -> Glicko:
        most = max(state.deviation, self.initial.deviation)
        return state._replace(deviation=min(after_idle(state, periods).deviation, most))


class OpenSkill(RatingAlgorithm[Skill]):
    initial_defaults: ClassVar = Skill()._asdict()
    option_defaults: ClassVar = {"beta": 25 / 6, "tau": 25 / 300, "kappa": 0.0001, "z": 3}

    def from_numbers(self, numbers: Sequence[float]) -> Skill:
        return Skill(*numbers)

    def check(self, state: Skill) -> None:
        _check_type(state, Skill)
        check_skill(self.from_numbers(self.to_numbers(state)))
        check_number("mu - z * sigma", state.ordinal(self.options["z"]))

    def describe(self, state: Skill, games: int) -> Rating:
        mu, sigma = self.to_numbers(state)
        return Rating(Skill(mu, sigma).ordinal(self.options["z"]), games, mu=mu, sigma=sigma)

    def rate(self, teams: Teams[Skill], ranks: list[int], weights: Weights) -> Teams[Skill]:
        beta, tau, kappa, _ = self.options.values()
        rated = openskill(teams, ranks, weights, beta=beta, tau=tau, kappa=kappa)
        # An expected result takes less from sigma than tau adds, so sigma could grow forever.
        return [list(map(self._bounded, *team)) for team in zip(teams, rated, strict=True)]

    def idle(self, state: Skill, periods: int) -> Skill:
        grown = math.hypot(state.sigma, self.options["tau"] * math.sqrt(periods))
        return self._bounded(state, Skill(state.mu, grown))

    def _bounded(self, before: Skill, after: Skill) -> Skill:
        """Sigma does not grow above a new player's."""
        most = max(before.sigma, self.initial.sigma)
        return after if after.sigma <= most else Skill(after.mu, most)


ALGORITHMS: dict[str, type[RatingAlgorithm[Any]]] = {
    "elo": Elo,
    "glicko2": Glicko2,
    "openskill": OpenSkill,
}


def _with_defaults(
    defaults: dict[str, float], given: Mapping[str, float], table: str
) -> dict[str, float]:
    for key, value in given.items():
        if key not in defaults:
            raise SettingError(table, f"this algorithm has no {key!r}; {suggest(key, defaults)}")
        if not math.isfinite(value):
            raise SettingError(f"{table}.{key}", "give a finite number")
    return {key: float(given.get(key, default)) for key, default in defaults.items()}


def _check_type(state: object, *kinds: type) -> None:
    if not isinstance(state, kinds) or isinstance(state, bool):
        raise TypeError(f"a rating here is a {kinds[-1].__name__}, not {state!r}")
