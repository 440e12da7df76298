import gc
import random
from bisect import bisect_left

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankwire.server.boards import Record, Rules, rank_records
from rankwire.server.ranking import HAS_SPEEDUPS, ByPlayer, SortedIndex
from rankwire.server.ranking._packing import Change, encode_hook_key, pack, unpack
from rankwire.server.ranking._ranking import Ranking
from rankwire.server.runtime import Pacer, Sorter, chunks, sorted_runs
from tests.support import refused

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
INT64S = st.integers(-(2**63), 2**63 - 1)


@pytest.mark.parametrize("seed", range(5))
def test_order_agrees_with_sorted_and_keeps_the_librarys_invariants(seed, monkeypatch):
    monkeypatch.setattr(SortedIndex, "DEFAULT_LOAD_FACTOR", 6)
    monkeypatch.setattr("rankwire.server.ranking._index._BLOCK", 3)
    rng, order = random.Random(seed), SortedIndex()
    model = sorted({rng.randbytes(4) + b"." for _ in range(100)})
    for start in range(0, 100, 7):
        order.append_run(model[start : start + 7])
    for step in range(3000):
        if not model or rng.random() < (0.6 if step // 500 % 2 else 0.25):
            value = rng.randbytes(4) + b"."
            model.insert(index := bisect_left(model, value), value)
            assert order.insert_one(value) == index
        elif rng.random() < 0.4:
            old, value = model.pop(rng.randrange(len(model))), rng.randbytes(4) + b"."
            before = bisect_left(model, old)
            model.insert(index := bisect_left(model, value), value)
            assert order.replace(old, value) == (before, index)
        elif rng.random() < 0.8:
            index = rng.randrange(len(model))
            assert order.remove_one(model.pop(index)) == index
        else:
            index = rng.randrange(len(model))
            old, model[index] = model[index], model[index][:4] + rng.randbytes(1)
            assert order.swap(old, model[index]) == index
        if step % 20 == 0:
            order._check()
            if model:
                index = rng.randrange(len(model))
                padded = [b"", *model, b""]
                assert order.find(model[index]) == (index, padded[index], padded[index + 2])
                assert (order[index], order[~index]) == (model[index], model[~index])
                assert order.bisect_key_left(model[index]) == index
                assert list(order.islice(index, index + 9)) == model[index : index + 9]
            assert list(order) == model


@given(
    st.one_of(
        st.tuples(st.just("float"), FLOATS, FLOATS), st.tuples(st.just("int64"), INT64S, INT64S)
    )
)
def test_packed_records_sort_as_their_scores_do(case):
    kind, a, b = case
    for order in ("asc", "desc"):
        rules = Rules(order=order, score=kind)
        packed_a, packed_b = (pack(rules, Record("p", score), 0) for score in (a, b))
        assert (packed_a[:16] < packed_b[:16]) == (a < b if order == "asc" else a > b)
        assert unpack(packed_a).score == a


@given(st.lists(st.tuples(FLOATS | INT64S, st.text(max_size=4), FLOATS), min_size=2, max_size=2))
def test_hook_keys_sort_as_their_values_do(pair):
    a, b = pair
    assert (encode_hook_key(a) < encode_hook_key(b)) == (a < b)
    assert encode_hook_key(a[:2]) < encode_hook_key(a)


@pytest.mark.parametrize("ranks", ["ordinal", "competition", "dense"])
def test_a_crowd_on_one_score_is_never_walked(ranks):
    """Counts comparisons: a scan of the tied would make thousands."""
    if HAS_SPEEDUPS:
        pytest.skip("only comparisons in Python can be counted; set RANKWIRE_SPEEDUPS=0")

    class Counted(bytes):
        comparisons = 0

        def __lt__(self, other):
            Counted.comparisons += 1
            return bytes.__lt__(self, other)

        def __getitem__(self, part):
            Counted.comparisons += 1
            return bytes.__getitem__(self, part)

    rules = Rules(ranks=ranks)
    ranking = Ranking(rules)
    packed = {b"%d" % n: Counted(pack(rules, Record(str(n), 7), n)) for n in range(50_000)}
    ranking.add_rows(packed)
    ranking.append_run(list(packed.values()))
    Counted.comparisons = 0

    [entry] = ranking.entries(40_000, 40_001)
    moved = ranking.apply(Change(b"40000", packed[b"40000"], pack(rules, Record("40000", 6), 0)))

    assert entry.rank == moved[0] == (40_001 if ranks == "ordinal" else 1)
    assert moved[1] == (2 if ranks == "dense" else 50_000)
    assert 0 < Counted.comparisons < 200


@pytest.mark.parametrize("shape", ["random", "sorted", "reversed"])
async def test_sorting_in_slices_sorts(shape):
    rng = random.Random(shape)
    items = [rng.randbytes(8) for _ in range(30_000)]
    if shape != "random":
        items.sort(reverse=shape == "reversed")
    sorter = Sorter()
    for chunk in chunks(items, 300):
        sorter.add(chunk)
    for source in (sorter.runs(Pacer()), sorted_runs(items, Pacer())):
        runs = [run async for run in source]
        assert [item for run in runs for item in run] == sorted(items)
        assert max(map(len, runs)) <= 2000


def test_ranking_refuses_records_that_no_board_could_hold():
    with refused("bad_request", "two records"):
        rank_records(Rules(), [Record("a", 1), Record("a", 2)])
    with refused("bad_request", "finite"):
        rank_records(Rules(), [Record("a", float("nan"))])
    with refused("bad_request", "cannot be a player's id"):
        rank_records(Rules(), [Record("", 1)])
    with pytest.raises(ValueError, match="choose from asc, desc"):
        Rules(order="descending")


def test_the_player_map_agrees_with_a_dict_as_it_splits():
    rng, players, model = random.Random(1), ByPlayer(), {}
    for _ in range(45_000):
        player, packed = b"%d" % rng.randrange(40_000), rng.randbytes(4)
        assert players.get(player) == model.get(player)
        if rng.random() < 0.05:
            players.update({player: packed})
        else:
            (players.replace if player in model else players.add)(player, packed)
        model[player] = packed
    assert len(players) == len(model) > 20_000
    assert sorted(players) == sorted(model.values())
    while players:
        players.shed()
    assert list(players) == []


def test_the_garbage_collector_does_not_visit_entries():
    order = SortedIndex()
    for n in range(5000):
        order.insert_one(b"%d" % n)
    assert not any(map(gc.is_tracked, order._lists))
