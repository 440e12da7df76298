"""Sums that are equal on paper are equal on a board."""

import random
from fractions import Fraction
from functools import reduce
from itertools import permutations

import pytest

from rankwire.server import versioned
from rankwire.server.boards import Record, Rules, apply_score
from rankwire.server.metrics import MetricEvent, rank_events
from rankwire.server.ranking._rules import add_amount, combine, difference
from tests.support import refused, standings

ADDING = Rules(operator="increment")


def added(amounts, rules=ADDING, to=None):
    return reduce(lambda record, each: apply_score(rules, record, Record("ada", each)), amounts, to)


@pytest.mark.parametrize(
    ("amounts", "total"),
    [
        ([0.1, 0.7], 0.8),
        ([0.1, 0.2, -0.3], 0),
        ([1e15, 0.1, -1e15], 0.1),
        ([1e15, 0.01, 1, -1e15], 1.01),
        ([1e9, 0.0000001, -1e9], 0.0000001),
        ([1e300, 5e-324, -1e300], 5e-324),
        ([1e30, 2e30], 3e30),
        ([2**60, 2**60, 512], 2**61 + 512),
        ([0.999999999999998, 0.000000000000001, 0], 0.999999999999999),
        ([0.7999999999999999, 0, 0], 0.7999999999999999),
    ],
)
def test_a_sum_is_what_it_is_on_paper_in_any_order(amounts, total):
    for order in permutations(amounts):
        assert added(order).score == total
        assert added(order, Rules(operator="decrement")).score == -total
        assert rank_events(MetricEvent("ada", each, 0) for each in order)[0].score == total


def test_boards_and_metrics_agree_with_fractions():
    rng = random.Random(1)
    for _ in range(300):
        written = [
            f"{rng.randrange(-(10**digits), 10**digits)}e-{rng.randrange(3, 20)}"
            for digits in rng.choices(range(1, 16), k=rng.randint(1, 30))
        ]
        total, amounts = float(sum(map(Fraction, written))), list(map(float, written))
        assert added(amounts).score == total
        rng.shuffle(amounts)
        assert added(amounts).score == total
        assert rank_events(MetricEvent("ada", each, 0) for each in amounts)[0].score == total


def test_an_everyday_sum_is_a_plain_record():
    assert added([0.1, 0.7]) == Record("ada", 0.8, submits=2)
    assert added([1e15, 0.01, -1e15]) == Record("ada", 0.01, submits=3)


@pytest.mark.parametrize("amounts", [[0.1, 0.7], [0.1] * 100, [0.1] * 1000, [19.99] * 5000])
def test_a_sum_that_floats_added_up_does_not_carry_its_error_on(amounts):
    drifted = reduce(float.__add__, amounts)
    total = sum(Fraction(str(each)) for each in amounts)
    assert drifted != float(total)
    stored = Record("ada", drifted, submits=len(amounts))
    assert added([0.2], to=stored).score == float(total + Fraction("0.2"))


def test_a_score_that_was_set_is_not_taken_for_drift():
    veteran = Record("ada", 5, submits=10_000)
    corrected = combine(ADDING, "set", veteran, Record("ada", 0.999999999999999))
    assert added([1e-15], to=corrected).score == 1


def test_a_correction_moves_a_total_by_the_exact_difference():
    season, all_time = added([1e15, 0.01]), added([0.7, 1e15, 0.01])
    corrected = add_amount(ADDING, all_time, difference(Record("ada", 0.1), season))
    assert corrected == Record("ada", 0.8, submits=3)
    assert add_amount(ADDING, all_time, difference(None, season)).score == 0.7

    stored = combine(ADDING, "set", all_time, add_amount(ADDING, all_time, 0.01))
    assert added([-1e15], to=stored).score == 0.72


def test_a_correction_keeps_to_the_score_type():
    rules, most = Rules(operator="increment", score="int64"), Record("ada", 2**63 - 1)
    assert add_amount(rules, most, difference(Record("ada", 1), most)).score == 1
    with refused("overflow", "an int64 score stays"):
        add_amount(rules, most, difference(most, None))
    with refused("bad_request", "takes an integer"):
        add_amount(rules, Record("ada", 1), 0.5)


@pytest.mark.parametrize("operator", ["increment", "best", "set"])
async def test_equal_sums_are_tied(start, operator):
    engine = await start({"operator": operator, "ranks": "competition"})
    for player, amount in [("ada", 0.1), ("bo", 0.8), ("ada", 0.7)]:
        await engine.increment("b", player=player, delta=amount)
    assert standings(await engine.top("b")) == [(1, "ada", 0.8), (1, "bo", 0.8)]


async def test_a_sum_may_reach_a_bound(start):
    engine = await start({"operator": "increment", "max_score": 0.3})
    await engine.submit("b", 0.1, "ada")
    assert (await engine.submit("b", 0.2, "ada")).score == 0.3


async def test_a_long_total_outlasts_a_restart_a_rename_and_a_worse_score(start):
    engine = await start()
    for amount in (1e15, 0.01):
        await engine.increment("b", player="ada", delta=amount)
    await engine.submit("b", 1, "ada")
    await engine.submit("b", 1.5, "ada")
    await engine.player_rename("ada", "Ada")
    engine = await start()
    assert (await engine.increment("b", player="ada", delta=-1e15)).score == 0.01


async def test_a_long_total_goes_with_a_player_to_another_division(start):
    league = {"divisions": ["gold", "silver"]}
    engine = await start(boards={"*": {"operator": "increment"}}, leagues={"ladder": league})
    for amount in (1e15, 0.01):
        await engine.submit(score=amount, player="ada", league="ladder")
    await engine.league_assign("ladder", "ada", "gold")
    assert (await engine.submit(score=-1e15, player="ada", league="ladder")).score == 0.01


async def test_hooks_see_plain_records(start):
    seen = []

    class Hooks:
        @staticmethod
        def validate(submission, previous):
            seen.append(previous)

        @staticmethod
        @versioned(1)
        def key(record):
            seen.append(record)
            return 0

    engine = await start({"operator": "increment", "sort_key": "key"}, hooks=Hooks)
    for amount in (1e15, 0.01, 1):
        await engine.submit("b", amount, "ada")
    assert [type(each) for each in seen] == [type(None)] + [Record] * 4


async def test_a_players_export_has_no_field_for_a_long_total(start):
    engine = await start({"operator": "increment"})
    for player, amount in [("ada", 1e15), ("ada", 0.01), ("bo", 1)]:
        await engine.submit("b", amount, player)
    [long], [plain] = [(await engine.player_export(p)).data["records"] for p in ("ada", "bo")]
    assert long.keys() == plain.keys()
