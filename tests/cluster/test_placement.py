import random
from collections import Counter
from itertools import combinations

import pytest

from rankwire.server.cluster._load import steadied
from rankwire.server.cluster._placement import Placement, cut_off


def settle(serving, owners, rng, weights=None):
    """Nodes act in any order, until none wants to. Returns how many partitions were handed on."""
    moves = 0
    for _ in range(100):
        before, nodes = dict(owners), sorted({*serving, *owners.values()})
        for node in rng.sample(nodes, len(nodes)):
            placement = Placement(serving, owners, weights or {})
            owners |= {p: node for p, claimant in placement.free().items() if claimant == node}
            for partition in [p for p in placement.moves() if owners[p] == node]:
                del owners[partition]
                moves += 1
        if owners == before:
            assert len(owners) == 64
            return moves
    raise AssertionError("they never stop moving")


def loads(serving, owners, weights):
    return {n: sum(weights.get(p, 1) for p in owners if owners[p] == n) for n in serving}


@pytest.mark.parametrize("seed", range(10))
def test_idle_shares_become_even_and_no_more_moves_than_must(seed):
    rng, serving, owners = random.Random(seed), {1}, {}
    settle(serving, owners, rng)
    for newcomer in range(2, 30):
        change, node = rng.choice(["joins", "joins", "leaves", "dies"]), rng.choice(sorted(serving))
        if change == "joins" or len(serving) == 1:
            serving.add(newcomer)
            needed = 64 // len(serving)
        else:
            serving.remove(node)
            needed = Counter(owners.values())[node] * (change == "leaves")
            if change == "dies":
                owners = {partition: owner for partition, owner in owners.items() if owner != node}
        assert settle(serving, owners, rng) == needed
        counts = loads(serving, owners, {}).values()
        assert max(counts) - min(counts) <= 1


@pytest.mark.parametrize("seed", range(30))
def test_busy_partitions_are_spread_out(seed):
    """The best that any placement could do is the mean, or the heaviest partition by itself."""
    rng = random.Random(seed)
    serving, owners = set(range(rng.randint(2, 6))), {}
    settle(serving, owners, rng)
    crowded = [partition for partition in owners if owners[partition] == 0]
    weights = {p: rng.randint(20, 100) for p in rng.sample(crowded, rng.randint(2, 10))}
    settle(serving, owners, rng, weights)
    after = loads(serving, owners, weights)
    best = max(sum(after.values()) / len(serving), *weights.values())
    assert max(after.values()) <= 1.7 * best


def test_two_busy_boards_on_one_node_are_parted_and_one_alone_stays():
    owners = {partition: partition % 2 for partition in range(64)}
    assert Placement({0, 1}, owners, {0: 200, 2: 200}).moves() == {0: 1}
    idle_elsewhere = {partition: int(partition > 1) for partition in range(64)}
    assert Placement({0, 1}, idle_elsewhere, {0: 20, 1: 20}).moves()[0] == 1
    moves = Placement({0, 1}, owners, {0: 200}).moves()
    assert moves == dict.fromkeys(range(2, 64, 2), 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_load_that_swings_by_a_fifth_does_not_keep_partitions_moving(seed):
    rng = random.Random(seed)
    serving, owners = set(range(rng.randint(2, 5))), {}
    usual = {p: rng.choice([1.5, 2, 5, 30, 100]) for p in rng.sample(range(64), 12)}
    weights, moves = {partition: round(weight) for partition, weight in usual.items()}, []
    for _ in range(200):
        weights = {p: steadied(weights[p], usual[p] * rng.uniform(0.8, 1.2)) for p in usual}
        before = dict(owners)
        settle(serving, owners, rng, weights)
        moves += [partition for partition in before if before[partition] != owners[partition]]
    assert max(Counter(moves).values(), default=0) <= 2


def test_a_free_partition_goes_to_its_standby_however_busy_that_is():
    owners = {partition: partition % 2 for partition in range(1, 64)}
    placement = Placement({0, 1}, owners, {0: 50, 1: 500}, standbys={0: 1})
    assert placement.free() == {0: 1}
    assert Placement({0}, owners, standbys={0: 1}).free() == {0: 0}


def test_a_node_that_joins_gets_no_partition_that_would_need_a_new_standby():
    owners, standbys = dict.fromkeys(range(64), 1), dict.fromkeys(range(0, 64, 3), 2)
    assert Placement({1, 2}, owners, standbys=standbys).moves().keys().isdisjoint(standbys)


def test_the_last_node_keeps_what_nobody_could_take():
    assert Placement(set(), dict.fromkeys(range(64), 1)).moves() == {}


def test_the_node_that_is_cut_off_goes():
    assert cut_off({1: {2, 3}, 2: {1}, 3: {1}}, with_clients={1}) == {1}
    assert cut_off({1: {2}, 2: {1}}, with_clients={1, 2}) == {2}
    assert cut_off({1: {2}, 2: {1}}, with_clients={2}) == {1}
    assert cut_off({1: {2}, 2: set()}, with_clients=set()) == set()  # 2 may have crashed


@pytest.mark.parametrize("seed", range(30))
def test_whatever_links_break_those_who_stay_reach_each_other(seed):
    rng, nodes = random.Random(seed), range(6)
    broken = [pair for pair in combinations(nodes, 2) if rng.random() < seed / 30]
    reports = {n: {other for pair in broken if n in pair for other in pair} - {n} for n in nodes}
    staying = set(nodes) - cut_off(reports, set(rng.sample(nodes, 3)))
    assert staying
    assert not any(staying.issuperset(pair) for pair in broken)
