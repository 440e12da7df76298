"""Swiss pairings and Buchholz."""

import random
from collections import Counter
from itertools import combinations

import pytest

from rankwire.server.brackets import NoPairing, Result, Swiss, _pairing, pair_swiss


def test_the_top_half_of_a_score_group_meets_the_bottom_half():
    assert pair_swiss(dict.fromkeys(range(1, 8), 0), {}) == [(1, 4), (2, 5), (3, 6), (7, None)]
    points = {1: 1, 2: 1, 3: 1, 4: 0, 5: 0, 6: 0, 7: 0, 8: 0}
    assert pair_swiss(points, {}) == [(1, 2), (3, 4), (5, 7), (6, 8)]
    assert pair_swiss(dict.fromkeys(range(1, 5), 0), {1: [3], 3: [1]}) == [(1, 4), (2, 3)]


def test_the_bye_goes_to_the_lowest_of_those_with_the_fewest():
    points = {1: 0, 2: 3, 3: 1}
    assert pair_swiss(points, {})[-1] == (1, None)
    assert pair_swiss(points, {}, {1: 1})[-1] == (3, None)
    assert pair_swiss(points, {2: [3], 3: [2]})[-1] == (3, None)


def test_no_pairing_has_more_equal_points():
    def every_pairing(left):
        if not left:
            yield []
        for other in left[1:]:
            if other not in met[left[0]]:
                for rest in every_pairing([seed for seed in left[1:] if seed != other]):
                    yield [(left[0], other), *rest]

    def gaps(pairs):
        group = sorted(set(points.values())).index
        return sum((group(points[one]) - group(points[other])) ** 2 for one, other in pairs)

    rng, verdicts = random.Random(3), Counter()
    for _ in range(1000):
        seeds, density = range(1, 2 * rng.randint(1, 5) + 1), rng.uniform(0.3, 0.8)
        pairs = [pair for pair in combinations(seeds, 2) if rng.random() < density]
        met = {seed: {sum(pair) - seed for pair in pairs if seed in pair} for seed in seeds}
        points = {seed: rng.randrange(4) for seed in seeds}
        possible = [*every_pairing(sorted(seeds, key=lambda seed: -points[seed]))]
        verdicts[bool(possible)] += 1
        if possible:
            assert (found := pair_swiss(points, met)) in possible
            assert gaps(found) == min(map(gaps, possible))
        else:
            with pytest.raises(NoPairing, match="impossible"):
                pair_swiss(points, met)
    assert min(verdicts[True], verdicts[False]) > 200


def test_a_large_field_is_paired_when_neighbours_have_all_met():
    seeds = range(1, 201)
    points = {seed: -((seed - 1) // 40) for seed in seeds}
    met = {
        seed: [each for each in range(1, seed) if points[each] == points[seed]] for seed in seeds
    }
    pairs = pair_swiss(points, met)
    assert sorted(seed for pair in pairs for seed in pair) == [*seeds]
    assert all(points[one] != points[other] for one, other in pairs)


def play_every_round(size, rounds, rng):
    swiss, pairs = Swiss(size, rounds=rounds), []
    for round in range(1, rounds + 1):
        seeds = [match.seeds for match in swiss.matches(round)]
        assert sorted(filter(None, sum(seeds, ()))) == [*range(1, size + 1)]
        pairs += map(frozenset, seeds)
        for match in swiss.ready():
            swiss.report(match.id, Result(rng.choice([*match.seeds, None])))
    assert (swiss.finished, swiss.cut_short) == (True, None)
    assert len(set(pairs)) == len(pairs)  # no rematch, and no second bye


@pytest.mark.parametrize("size", range(2, 19))
def test_every_number_of_rounds_is_played_to_the_end(size):
    rng = random.Random(size)
    for rounds in range(1, size + size % 2):
        for _ in range(max(2, 60 // size)):
            play_every_round(size, rounds, rng)


@pytest.mark.parametrize(("size", "rounds"), [(23, 23), (26, 24), (32, 31), (41, 41), (130, 64)])
def test_a_large_field_plays_very_many_rounds(size, rounds):
    play_every_round(size, rounds, random.Random(size))


@pytest.fixture
def fruitless_search(monkeypatch):
    def find_nothing(*_):
        yield

    monkeypatch.setattr(_pairing, "_schedule", find_nothing)


@pytest.mark.parametrize("size", range(3, 13))
def test_the_reserve_alone_is_enough(size, fruitless_search):
    for rounds in range(1, size + size % 2):
        play_every_round(size, rounds, random.Random(rounds))


async def play_through_crashes_and_corrections(driver, players, rng):
    while ready := await driver.ready():
        for match, pair in ready.items():
            await driver.engine.bracket_report("c", match, winner := rng.choice(pair))
        await driver.engine.bracket_resolve("c", match, rng.choice([winner, *pair]))
        await driver.crash()
    state = await driver.get()
    met = sorted("".join(sorted(m.players)) for m in state.matches if m.status == "done")
    assert met == ["".join(pair) for pair in combinations(players, 2)]
    return state


@pytest.mark.parametrize("players", ["abcde", "abcdef"])
@pytest.mark.parametrize("seed", range(4))
async def test_five_rounds_are_all_played(driver, players, seed):
    await driver.open("swiss", players, rounds=5)
    state = await play_through_crashes_and_corrections(driver, players, random.Random(seed))
    assert (state.phase, state.cut_short) == ("finished", None)


async def test_the_reserve_outlasts_crashes_and_corrections(driver, fruitless_search):
    await driver.open("swiss", "abcdefghij", rounds=9)
    await play_through_crashes_and_corrections(driver, "abcdefghij", random.Random(1))


async def test_it_is_cut_short_when_too_few_register_for_its_rounds(driver):
    engine = await driver.open("swiss", None, rounds=5)
    for player in "abcd":
        await engine.bracket_register("c", player)
    await engine.bracket_seal("c")
    assert (await driver.get()).cut_short is None
    state = await play_through_crashes_and_corrections(driver, "abcd", random.Random(1))
    assert (state.phase, state.rounds, state.cut_short) == ("finished", 3, "impossible")


async def test_a_bye_or_a_forfeit_counts_as_an_opponent_on_ones_own_points(driver):
    async def table():
        return {p.player: (p.points, p.buchholz) for p in (await driver.get()).standings}

    engine = await driver.open("swiss", "abc", rounds=2)
    await driver.win("a", "c")  # c has a bye and beats a, who has beaten b, who then has a bye
    assert await table() == {"c": (6, 6 + 3), "a": (3, 3 + 6), "b": (3, 3 + 3)}
    await engine.bracket_resolve("c", "R2-1", forfeit="a")
    assert await table() == {"c": (6, 6 + 6), "a": (3, 3 + 3), "b": (3, 3 + 3)}
