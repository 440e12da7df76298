"""The first start finishes the work that 0.1.0 left. `stored/freeze.py` shows what that was."""

import lzma
from pathlib import Path

import pytest

from rankwire.server import ConfigError
from rankwire.server.ratings import Glicko, glicko2
from rankwire.server.store import read_backup
from tests.ratings.test_pools import DUEL, shown
from tests.support import standings, until

BACKUP = Path(__file__).with_name("stored") / "0.1.0.backup.xz"
POOLS = {"wild": {"algorithm": "glicko2", "board": "wild"}, "elo": {"board": "elo"}}


@pytest.fixture
async def upgraded(store, start, tmp_path):
    (backup := tmp_path / "backup").write_bytes(lzma.decompress(BACKUP.read_bytes()))
    await store.load(read_backup(backup))
    return lambda **tables: start(**{"metrics": {"m": {}}, "ratings": POOLS} | tables)


async def test_each_event_and_audit_entry_reaches_its_log_once(upgraded):
    engine = await upgraded()
    events = (await engine.events_list()).events
    cancelled = [each.data["bracket"] for each in events if each.type == "bracket.cancelled"]
    assert cancelled == ["taken", "waiting"]
    entries = [each for each in (await engine.audit_list()).entries if each.op == "bracket.cancel"]
    assert len(entries) == 2


async def test_a_rename_and_an_erasure_are_carried_out(upgraded, store):
    engine = await upgraded()

    async def is_done():
        data = [(await engine.player_export(each)).data for each in ("renamed", "erased-player")]
        return "Rude" not in repr(data)

    await until(is_done)
    assert [(each.player, each.name) for each in (await engine.top("b")).entries] == [
        ("renamed", "Polite")
    ]
    await engine.close()
    assert store.keys_in(b"tasks") == 0


async def test_the_store_is_scrubbed_after_an_earlier_erasure(upgraded, store, monkeypatch):
    scrubs = []

    async def scrub():
        scrubs.append(store)
        return True

    monkeypatch.setattr(store, "scrub", scrub)
    await upgraded()
    await until(lambda: len(scrubs) == 2)  # once for each tenant


async def test_a_board_gets_the_ratings_that_it_lacked(upgraded):
    assert await shown(await upgraded(), "elo") == [(1, "ada", 1516), (2, "bo", 1484)]


@pytest.mark.parametrize("first_pools", [POOLS, {}])
async def test_a_rating_that_grew_out_of_control_starts_again(upgraded, first_pools):
    plain_boards = {name: {"operator": "set"} for name in POOLS if name not in first_pools}
    await upgraded(ratings=first_pools, boards={"b": {}} | plain_boards)
    engine = await upgraded()
    ada, bo = [await engine.rating_get("wild", player) for player in ("ada", "bo")]
    assert (ada.rating, ada.deviation, ada.volatility, ada.games) == (1500, 350, 0.06, 1)
    assert (bo.rating, bo.deviation, bo.volatility) == (1700, 400, 0.9)
    assert await shown(engine, "wild") == [(1, "bo", 1700), (2, "ada", 1500)]

    [[ada], [bo]] = (await engine.rating_match("wild", "new", DUEL, [1, 2])).teams
    assert ada.after.rating == glicko2(Glicko(), [(Glicko(1700, 400), 1)]).rating
    assert bo.after.volatility <= 0.1


async def test_a_pool_with_another_algorithm_is_refused_and_loses_nothing(upgraded):
    with pytest.raises(ConfigError, match="the pool 'wild'"):
        await upgraded(ratings=POOLS | {"wild": {"algorithm": "openskill", "board": "wild"}})
    assert await shown(await upgraded(), "wild") == [(1, "bo", 1700), (2, "ada", 1500)]


async def test_live_sums_are_added_up_again_once(upgraded, caplog):
    for _ in range(2):
        page = await (await upgraded()).metric_top("m", "weekly")
        assert standings(page) == [(1, "cy", 7), (2, "ada", 0.8), (2, "bo", 0.8)]
    assert caplog.text.count("working out the windows") == 1


@pytest.mark.parametrize("order", ["desc", "asc"])
@pytest.mark.parametrize("window", ["all-time", "daily"])
async def test_a_rollup_is_added_up_again_as_of_its_time(upgraded, window, order):
    engine = await upgraded(metrics={"m": {"windows": [], "order": order}})
    summed, most = [await engine.metric_get_rollup("m", window, each) for each in ("sum", "max")]
    assert standings(summed) == [(1, "cy", 2), (2, "bo", 0.8), (2, "ada", 0.8)]
    assert standings(most) == [(1, "cy", 2), (2, "ada", 0.8), (3, "bo", 0.7)]


async def test_the_sums_of_a_metric_that_is_not_in_the_config_can_be_exported(upgraded):
    data = (await (await upgraded(metrics={})).player_export("bo")).data
    assert 0.1 + 0.7 in [each["score"] for each in data["metric_tallies"]]
