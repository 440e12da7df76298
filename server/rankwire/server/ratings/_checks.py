"""The checks and the arithmetic that all algorithms share."""

import math
from collections.abc import Iterable, Sequence, Sized

from rankwire.protocol import TEAM_SIZE_MAX, TEAMS_MAX, RankwireError, quote

Weights = Sequence[Sequence[float]]


def check_teams(teams: Sequence[Sized], weights: Weights | None) -> Weights:
    """Returns the weights. If none are given, they are all 1."""
    check_sizes(teams)
    if weights is None:
        return [[1] * len(team) for team in teams]
    if list(map(len, weights)) != list(map(len, teams)):
        raise bad_request("give one weight for each player of each team")
    check_weights(weights)
    return weights


def check_sizes(teams: Sequence[Sized]) -> None:
    if not 2 <= len(teams) <= TEAMS_MAX:
        raise bad_request(f"a match has 2 to {TEAMS_MAX} teams, not {len(teams)}")
    for number, team in enumerate(teams, 1):
        if not 1 <= len(team) <= TEAM_SIZE_MAX:
            raise bad_request(
                f"a team has 1 to {TEAM_SIZE_MAX} players; team {number} has {len(team)}"
            )


def check_weights(weights: Weights) -> None:
    for number, shares in enumerate(weights, 1):
        for weight in shares:
            if not 0 <= weight <= 1:
                raise bad_request(f"a weight is from 0 to 1, not {quote(weight)}")
        if not any(shares):
            raise bad_request(f"nobody in team {number} has any weight; leave that team out")


def check_ranks(ranks: Sequence[int], teams: int) -> None:
    if len(ranks) != teams:
        raise bad_request(f"give one rank for each of the {teams} teams, not {len(ranks)}")
    for rank in ranks:
        if type(rank) is not int or not 1 <= rank < 2**53:
            raise bad_request(f"a rank is a whole number from 1, which wins, not {quote(rank)}")


def check_number(what: str, value: float, above: float = -math.inf) -> None:
    if not above < value < math.inf:
        bound = "" if above == -math.inf else f" above {above:g}"
        raise bad_request(f"{what} is a finite number{bound}, not {quote(value)}")


def score_against(rank: int, other: int) -> float:
    return 1 if rank < other else 0.5 if rank == other else 0


def logistic(x: float) -> float:
    """Returns 1 / (1 + e^-x), and does not overflow for any x."""
    small = math.exp(-abs(x))
    return (1 if x >= 0 else small) / (1 + small)


class _FiniteArithmetic:
    """Turns the errors of arithmetic into a refusal."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None and isinstance(error, ArithmeticError | ValueError):
            raise RankwireError(
                "overflow",
                "these ratings give no finite result, so none was changed; check the initial "
                "rating and the options",
            ) from None


finite_arithmetic = _FiniteArithmetic()


def require_finite(numbers: Iterable[float]) -> None:
    """Call this inside `finite_arithmetic`."""
    if not all(map(math.isfinite, numbers)):
        raise OverflowError


def bad_request(complaint: str) -> RankwireError:
    return RankwireError("bad_request", complaint)
