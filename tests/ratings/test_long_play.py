"""No rating grows out of control, however long people play."""

import random

import pytest

from rankwire.server import versioned
from rankwire.server.ratings import Glicko, Skill, elo, glicko2
from rankwire.server.ratings._algorithms import ALGORITHMS
from tests.ratings.test_pools import DUEL


def duel(algorithm, one, other, ranks):
    [[one], [other]] = algorithm.rate([[one], [other]], ranks, [[1], [1]])
    return one, other


@pytest.mark.parametrize("idle_periods", [0, 50])
def test_glicko2_stays_usable_through_coin_tosses(idle_periods):
    """With this tau and no bounds, ratings overflow after about 39,000 games."""
    rng, algorithm = random.Random(2), ALGORITHMS["glicko2"]({}, {"tau": 1.2})
    players = Glicko(), Glicko()
    for game in range(45_000):
        players = duel(algorithm, *players, rng.choice([[1, 2], [2, 1]]))
        if game % 100 == 0:
            players = [algorithm.idle(each, idle_periods) for each in players]
        for rating, deviation, volatility in players:
            assert 1000 < rating < 2000
            assert deviation <= 350
            assert volatility <= 0.1


def test_glicko2_takes_an_upset_after_one_sided_play():
    algorithm = ALGORITHMS["glicko2"]({}, {})
    players = Glicko(), Glicko()
    for _ in range(20_000):
        players = duel(algorithm, *players, [1, 2])
    assert players[0].deviation <= 350
    for _ in range(300):
        players = duel(algorithm, *players, [2, 1])
    assert 0 < players[0].rating < 1500 < players[1].rating < 3000


def test_a_streak_of_upsets_meets_the_bound_on_volatility():
    assert glicko2(Glicko(1000, 50), [(Glicko(2500, 50), 1)] * 50).volatility == 0.1


def test_a_deviation_grows_to_the_bound_and_a_wider_one_is_not_cut():
    assert glicko2(Glicko(1500, 349.9), []).deviation == 350
    assert glicko2(Glicko(1500, 500, 0.2), []) == (1500, 500, 0.2)


@pytest.mark.parametrize("idle_periods", [0, 50])
def test_sigma_never_passes_a_newcomers_in_one_sided_play(idle_periods):
    algorithm = ALGORITHMS["openskill"]({}, {"tau": 1})  # which only brings the growth sooner
    players = Skill(), Skill()
    for _ in range(3000):
        players = duel(algorithm, *players, [1, 2])
        assert players[0].sigma <= Skill().sigma
        players = [algorithm.idle(each, idle_periods) for each in players]
    assert players[0].mu < 100


def test_elo_gains_less_and_less_from_one_sided_play():
    teams = [[1500], [1500]]
    for _ in range(20_000):
        teams = elo(teams, [1, 2])
    assert 2000 < teams[0][0] < 2500


async def test_a_pool_keeps_a_wide_start_of_its_own(start):
    initial = {"deviation": 1000, "volatility": 0.3}
    engine = await start(ratings={"p": {"algorithm": "glicko2", "initial": initial}})
    await engine.rating_match("p", "m", DUEL, [1, 2])
    ada = await engine.rating_get("p", "ada")
    assert ada.rating > 1500
    assert ada.deviation > 700
    assert ada.volatility == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    "initial",
    [
        {"deviation": 1000, "volatility": 0.2},
        {"deviation": 3000, "volatility": 5},
        {"rating": 50_000, "deviation": 20_000, "volatility": 0.5},
    ],
)
async def test_an_edit_of_the_start_changes_no_rating(start, initial):
    engine = await start(ratings={"p": {"algorithm": "glicko2", "initial": initial}})
    await engine.rating_match("p", "m", DUEL, [1, 2])
    before = await engine.rating_get("p", "ada")
    engine = await start(ratings={"p": {"algorithm": "glicko2"}})
    assert await engine.rating_get("p", "ada") == before
    [[ada], _] = (await engine.rating_match("p", "next", DUEL, [1, 2])).teams
    assert ada.after.rating > ada.before.rating == before.rating


async def test_a_hook_that_rates_is_not_bounded(start):
    class Hooks:
        @staticmethod
        @versioned(1)
        def wide(teams, ranks, weights):
            return [[Glicko(9000, 2000, 5)], [Glicko()]]

    table = {"algorithm": "glicko2", "hooks": {"rate": "wide"}}
    engine = await start(ratings={"p": table}, hooks=Hooks)
    await engine.rating_match("p", "m", DUEL, [1, 2])
    assert (await engine.rating_get("p", "ada")).rating == 9000
