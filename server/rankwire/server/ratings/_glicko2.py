"""Glicko-2. The symbols are those of Glickman's revised "Example of the Glicko-2 system".

The paper sets no bounds. But surprises raise the volatility, so ratings swing further, and that
makes more surprises. With one game a period, even coin tosses end in an overflow. So here the
volatility and the deviation have bounds.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rankwire.protocol import RankwireError, quote

from ._checks import bad_request, check_number, finite_arithmetic, logistic, require_finite

DEVIATION_MAX = 350.0
VOLATILITY_MAX = 0.1

_SCALE = 173.7178
_TOLERANCE = 1e-6
_ITERATIONS_MAX = 100


class Glicko(NamedTuple):
    rating: float = 1500
    deviation: float = 350
    volatility: float = 0.06


def glicko2(player: Glicko, games: Iterable[tuple[Glicko, float]], *, tau: float = 0.5) -> Glicko:
    """Returns a player after one rating period. With no games, only the deviation grows.

    Each game is the opponent as they were before the period, and the player's score: 1, 0.5 or 0.
    The deviation grows no further than 350, and the volatility no further than 0.1.
    """
    games = list(games)
    check_number("tau", tau, above=0)
    check_glicko(player)
    for opponent, score in games:
        check_glicko(opponent)
        if not 0 <= score <= 1:
            raise bad_request(f"a game's score is from 0 to 1, not {quote(score)}")

    with finite_arithmetic:
        rated = _after_games(player, games, tau) if games else after_idle(player, 1)
        require_finite([*rated, 1 / rated.deviation, 1 / rated.volatility])
    return rated._replace(deviation=min(rated.deviation, max(player.deviation, DEVIATION_MAX)))


def check_glicko(player: Glicko) -> None:
    check_number("a rating", player.rating)
    check_number("a deviation", player.deviation, above=0)
    check_number("a volatility", player.volatility, above=0)


def after_idle(player: Glicko, periods: int) -> Glicko:
    growth = _SCALE * player.volatility * math.sqrt(periods)
    return player._replace(deviation=math.hypot(player.deviation, growth))


def _after_games(player: Glicko, games: list[tuple[Glicko, float]], tau: float) -> Glicko:
    information = surprise = 0.0  # 1 / v, and delta / v
    for opponent, score in games:
        g = 1 / math.sqrt(1 + 3 * (opponent.deviation / _SCALE / math.pi) ** 2)
        lead = g * (player.rating - opponent.rating) / _SCALE
        information += g**2 * logistic(lead) * logistic(-lead)
        surprise += g * (score - logistic(lead))

    phi, v = player.deviation / _SCALE, 1 / information
    volatility = _new_volatility(player.volatility, phi**2 + v, v * surprise, tau)
    volatility = min(volatility, max(player.volatility, VOLATILITY_MAX))
    phi = 1 / math.sqrt(1 / (phi**2 + volatility**2) + information)
    return Glicko(player.rating + _SCALE * phi**2 * surprise, _SCALE * phi, volatility)


def _new_volatility(sigma: float, variance: float, delta: float, tau: float) -> float:
    a = 2 * math.log(sigma)

    def f(x: float) -> float:
        spread = variance + math.exp(x)
        return math.exp(x) * (delta**2 - spread) / (2 * spread**2) - (x - a) / tau**2

    if delta**2 > variance:
        return math.exp(_root(f, a, math.log(delta**2 - variance)) / 2)
    for k in range(1, _ITERATIONS_MAX):
        if f(a - k * tau) >= 0:
            return math.exp(_root(f, a, a - k * tau) / 2)
    raise _unconverged()


def _root(f: Callable[[float], float], a: float, b: float) -> float:
    """Finds the root of `f` between `a` and `b`, by the Illinois method."""
    f_a, f_b = f(a), f(b)
    for _ in range(_ITERATIONS_MAX):
        if abs(b - a) <= _TOLERANCE:
            return a
        c = a + (a - b) * f_a / (f_b - f_a)
        f_c = f(c)
        a, f_a = (b, f_b) if f_c * f_b <= 0 else (a, f_a / 2)
        b, f_b = c, f_c
    raise _unconverged()


def _unconverged() -> RankwireError:
    return RankwireError(
        "overflow",
        "the volatility does not converge, so no rating was changed; keep tau from 0.2 to 1.2",
    )
