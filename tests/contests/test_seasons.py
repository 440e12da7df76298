"""Which season a request is for."""

import asyncio
from datetime import timedelta

import pytest

from rankwire.protocol import Export, History, Import, ImportRow, Season, SeasonInfo, Top, to_ms
from rankwire.server import ConfigError, Rejected
from tests.support import refused, standings, token, turns

WEEK, HOUR = timedelta(weeks=1), timedelta(hours=1)
WEEKLY = {"operator": "increment", "season": {"calendar": "weekly"}}
MONDAY = to_ms("2027-01-11T00:00Z")


def with_grace(**season):
    return {"operator": "increment", "season": season | {"grace": "1h"}}


async def test_the_boundary_instant_belongs_to_the_new_season(start, clock):
    engine = await start(WEEKLY)
    clock.set(MONDAY - 1)
    assert await engine.season("b") == SeasonInfo("2027-W01", to_ms("2027-01-04T00:00Z"), MONDAY)
    assert (await engine.submit("b", 5, "ada")).season == "2027-W01"
    with refused("not_open", "2027-W02 has not begun"):
        await engine.submit("b", 1, "ada", season="2027-W02")
    clock.set(MONDAY)
    with refused("closed", "2027-W01 is over; the current one is 2027-W02"):
        await engine.submit("b", 1, "ada", season="2027-W01")
    with refused("closed"):
        await engine.increment("b", 1, "ada", season="2020-W01")
    with refused("bad_request", "no season 'summer'"):
        await engine.submit("b", 1, "ada", season="summer")
    assert (await engine.submit("b", 2, "ada", season="current")).score == 2
    assert standings(await engine.top("b", season="2027-W01")) == [(1, "ada", 5)]
    assert (await engine.rank("b", "ada")).season == "2027-W02"
    assert (await engine.call(Export("b"))).season == "2027-W02"
    assert (await engine.season("b", "2027-W01")).ends_at == MONDAY


async def test_a_deadline_binds_before_its_timer_has_run(start, clock, store):
    engine = await start(WEEKLY)
    await engine.submit("b", 5, "ada")
    await turns()
    commits = store.commits
    clock._now_ms = MONDAY  # without waking those who sleep on it
    with refused("closed"):
        await engine.submit("b", 1, "ada", season="2027-W01")
    assert store.commits == commits


async def test_a_board_with_no_schedule_has_no_season(start):
    engine = await start()
    assert await engine.season("b") == SeasonInfo("", 0, 0)
    assert (await engine.history("b")).seasons == []
    with refused("bad_request", "has no seasons"):
        await engine.season_roll("b", "")


async def test_a_roll_takes_a_season_and_a_scope_only_where_they_mislead_nobody(start):
    engine = await start({"season": {"manual": True}})
    with refused("bad_request", "leave out `scope`"):
        await engine.season_roll("b", "s1", scope="DE")
    with refused("bad_request", "not the one `expected`"):
        await engine.season_roll("b", "s1", season="s2")
    assert (await engine.season_roll("b", "s1", season="current", scope="")).season == "s2"
    assert (await engine.season_roll("b", "s2", season="s2")).season == "s3"


async def test_a_retry_across_the_boundary_gets_its_receipt(start, clock):
    clock.set(MONDAY - 1)
    engine = await start(WEEKLY)
    requests = [{"key": "a"}, {"key": "b", "season": "2027-W01"}]
    first = [await engine.submit("b", 5, "ada", **fields) for fields in requests]
    clock.set(MONDAY)
    engine = await start(WEEKLY)
    assert [await engine.submit("b", 5, "ada", **fields) for fields in requests] == first
    assert (await engine.top("b")).total == 0


async def test_the_word_for_the_current_season_can_be_chosen(start):
    engine = await start({"season": {"every": "1h", "current": "live"}})
    key = (await engine.submit("b", 5, "ada", season="live")).season
    assert key == f"s{to_ms('2027-01-04T00:00Z') // 3_600_000}"
    assert (await engine.top("b", season="live")).season == key


async def test_all_time_is_written_in_the_same_commit_or_not_at_all(start, clock, store):
    def validate(submission, previous):
        if submission.season == "" and submission.score == 13:
            raise Rejected("unlucky")

    engine = await start(WEEKLY | {"all_time": True}, hooks={"validate": validate})
    await engine.submit("b", 5, "ada", scopes=["", "DE"])
    clock.advance(WEEK)
    await engine.history("b")
    await engine.player_get("ada")  # which waits for the directory's commit
    await turns()
    commits = store.commits
    answer = await engine.submit("b", 2, "ada", scopes=["", "DE"])
    assert store.commits == commits + 1
    assert [(each.season, each.score) for each in answer.lists] == [("2027-W02", 2)] * 2
    with refused("rejected"):
        await engine.submit("b", 13, "ada")
    await engine.submit("b", 100, "ada", season="")
    scores = [
        (await engine.rank("b", "ada", *where)).entry.score for where in [(), ("",), ("", "DE")]
    ]
    assert scores == [2, 107, 7]


async def test_without_all_time_that_list_stands_alone(start):
    engine = await start(WEEKLY)
    await engine.submit("b", 5, "ada")
    await engine.submit("b", 1, "bob", season="")
    assert standings(await engine.top("b", season="")) == [(1, "bob", 1)]
    assert standings(await engine.top("b")) == [(1, "ada", 5)]


async def test_a_dated_score_goes_to_the_season_of_its_date(start, clock):
    engine = await start(WEEKLY)
    clock.set(MONDAY)
    with refused("closed", "at 2027-01-10T23:59:59.999000Z is over"):
        await engine.submit("b", 1, "ada", at=MONDAY - 1)
    with refused("not_open"):
        await engine.submit("b", 1, "ada", at="2027-01-18T00:00Z")
    assert (await engine.submit("b", 1, "ada", at=MONDAY + 5)).season == "2027-W02"
    assert (await engine.submit("b", 1, "ada", at=0, season="")).season == ""


async def test_grace_takes_late_results_and_delays_the_close(start, clock):
    engine = await start(with_grace(calendar="weekly") | {"all_time": True})
    clock.set(MONDAY + 3_599_999)
    with refused("closed", "dated by `at` still counts"):
        await engine.submit("b", 1, "ada", season="2027-W01")
    assert (await engine.submit("b", 5, "ada", at=MONDAY - 1)).season == "2027-W01"
    assert (await engine.submit("b", 5, "ada", at=MONDAY - 1, season="2027-W01")).score == 10
    with refused("closed"):
        await engine.submit("b", 1, "ada", at="2027-01-03T00:00Z")
    with refused("closed"):
        await engine.submit("b", 1, "ada", at=MONDAY - 1, season="2026-W53")
    assert (await engine.submit("b", 1, "ada")).season == "2027-W02"
    assert (await engine.history("b")).seasons == []
    clock.set(MONDAY + 3_600_000)
    with refused("closed"):
        await engine.submit("b", 1, "ada", at=MONDAY - 1)
    assert standings((await engine.history("b")).seasons[0]) == [(1, "ada", 10)]
    assert standings(await engine.top("b", season="")) == [(1, "ada", 11)]


async def test_grace_tells_the_parts_of_a_rolled_period_apart(start, clock):
    engine = await start(with_grace(cron="0 0 * * 1"))
    first = (await engine.season("b")).season
    clock.set(MONDAY - 2 * 3_600_000)
    second = (await engine.season_roll("b", first)).season
    assert (await engine.submit("b", 1, "ada", at=clock.now_ms() - 1)).season == first
    clock.set(MONDAY + 1)
    await engine.season_roll("b", (await engine.season("b")).season)
    assert len((await engine.history("b")).seasons) == 1
    with refused("closed"):
        await engine.submit("b", 1, "ada", at="2027-01-05T00:00Z")
    assert (await engine.submit("b", 1, "ada", at=MONDAY - 1)).season == second


async def test_a_clock_that_goes_back_reopens_nothing(start, clock):
    engine = await start(with_grace(calendar="weekly"))
    await engine.submit("b", 5, "ada")
    clock.advance(WEEK + HOUR)
    await engine.history("b")
    clock.advance(-3 * HOUR)
    for crashed in (False, True):
        engine = await start(with_grace(calendar="weekly")) if crashed else engine
        for fields in ({"season": "2027-W01"}, {"at": MONDAY - 1}):
            with refused("closed"):
                await engine.submit("b", 1, "ada", **fields)
        assert (await engine.submit("b", 1, "ada")).season == "2027-W02"


async def test_a_clock_that_was_wrongly_ahead_does_not_strand_the_board(start, clock):
    engine = await start(WEEKLY)
    clock.advance(500 * WEEK)
    await engine.submit("b", 5, "ada")
    clock.advance(-500 * WEEK)
    assert (await engine.submit("b", 1, "ada")).season == "2027-W01"


async def test_views_move_on_at_the_boundary_with_no_write(start, clock):
    engine = await start(WEEKLY)
    await engine.submit("b", 5, "ada")
    top, season, history = views = [engine.watch(read("b")) for read in (Top, Season, History)]
    assert [(await anext(top)).total, (await anext(history)).seasons] == [1, []]
    await anext(season)
    clock.advance(WEEK)
    assert ((page := await anext(top)).season, page.total) == ("2027-W02", 0)
    assert (await anext(season)).season == "2027-W02"
    assert (await anext(history)).seasons[0].season == "2027-W01"
    await engine.submit("b", 1, "bob")
    assert standings(await anext(top)) == [(1, "bob", 1)]
    for view in views:
        await view.aclose()
    assert not engine._runtime.views._feeds


@pytest.mark.parametrize("season", [{"every": "1h"}, {"manual": True}], ids=str)
async def test_a_long_lived_view_lets_go_of_old_seasons(start, clock, season):
    engine = await start({"season": season})
    view = engine.watch(Top("b"))
    key = (await anext(view)).season
    for _ in range(30):
        clock.advance(HOUR)
        if "manual" in season:
            await engine.season_roll("b", key)
        key = (await anext(view)).season
        await engine.submit("b", 1, "ada")
        assert (await anext(view)).total == 1
    assert len(engine._runtime.views._feeds) < 10


async def test_players_are_not_capped_by_the_seasons_that_they_start(host, clock):
    hosted = await host({"submit": "player", "season": {"every": "1h"}}, limits={"player_lists": 1})
    player = await hosted.client(token())
    for _ in range(3):
        assert (await player.submit("b", 1)).total == 1
        clock.advance(HOUR)
    with refused("forbidden"):
        await player.season_roll("b", "s1")


async def test_an_import_keeps_to_the_schedule(start):
    engine = await start(WEEKLY | {"all_time": True})
    rows = [ImportRow("old", 1, at="2026-01-01T00:00Z"), ImportRow("ada", 2), ImportRow("ada", 3)]
    for check in (True, False):
        answer = await engine.call(Import("b", "file", 0, rows, check))
        assert [(each.row, each.code) for each in answer.refusals] == [(0, "closed")]
    for season in (None, ""):
        assert standings(await engine.top("b", season=season)) == [(1, "ada", 5)]


async def test_a_schedule_can_change_only_if_its_keys_do(start, clock):
    engine = await start({"season": {"every": "24h"}})
    old = (await engine.submit("b", 5, "ada")).season
    await engine.close()
    for season in ({"every": "12h"}, {"manual": True}):
        with pytest.raises(ConfigError, match=r"every 24h .* `prefix`"):
            await start({"season": season})
    engine = await start({"season": {"every": "12h", "prefix": "half-", "grace": "1s"}})
    assert (await engine.submit("b", 1, "bob")).season == old
    clock.advance(WEEK)
    assert (await engine.submit("b", 1, "bob")).season.startswith("half-")
    assert (await engine.history("b")).seasons[0].season == old
    assert (await engine.top("b", season=old)).total == 2


async def test_writes_around_a_roll_each_count_once(start):
    engine = await start({"operator": "increment", "season": {"manual": True}})
    writes = [engine.submit("b", 1, "ada") for _ in range(50)]
    writes.insert(20, engine.season_roll("b", "s1"))
    await asyncio.gather(*writes)
    assert standings((await engine.history("b")).seasons[0]) == [(1, "ada", 20)]
    assert standings(await engine.top("b")) == [(1, "ada", 30)]


async def test_a_write_that_came_in_time_counts_though_its_list_was_loading(start, clock, store):
    engine = await start(WEEKLY)
    await engine.submit("b", 1, "ada")
    engine = await start(WEEKLY)
    clock.set(MONDAY - 1)
    store.slow_space = b"list\0"
    store.may_read.clear()
    late = asyncio.ensure_future(engine.submit("b", 9, "bob"))
    await turns()
    clock.set(MONDAY)
    await turns(500)
    store.may_read.set()
    assert (await late).season == "2027-W01"
    assert (await engine.history("b")).seasons[0].entries[0].player == "bob"


@pytest.mark.parametrize("then", [{"season": {"calendar": "weekly"}}, {}], ids=str)
async def test_a_manual_season_closes_when_its_schedule_goes_and_stays_closed(start, then):
    engine = await start({"season": {"manual": True}})
    await engine.submit("b", 1, "ada")
    await engine.close()
    engine = await start(then)
    await turns()
    assert [each.season for each in (await engine.history("b")).seasons] == ["s1"]
    await engine.close()
    with pytest.raises(ConfigError, match="since replaced"):
        await start({"season": {"manual": True}})


async def test_a_season_that_was_filled_before_its_schedule_closes_if_it_is_current(start, clock):
    engine = await start({"operator": "increment"})
    for season in ("2026-W53", "2027-W01"):
        await engine.submit("b", 1, "ada", season=season, scope="DE")
    await engine.close()
    engine = await start(WEEKLY)
    await turns()
    await engine.history("b")
    clock.advance(WEEK)
    assert [event.data["season"] for event in (await engine.events_list()).events] == ["2027-W01"]


async def test_a_digit_does_not_make_a_prefix_new(start):
    engine = await start({"season": {"manual": True}})
    await engine.submit("b", 1, "ada")
    await engine.close()
    with pytest.raises(ConfigError, match="not just by a digit"):
        await start({"season": {"manual": True, "prefix": "s2"}})


async def test_bounds_are_for_a_season_and_not_for_all_time(start, clock):
    engine = await start(WEEKLY | {"all_time": True, "max_score": 100})
    await engine.submit("b", 80, "ada")
    with refused("rejected"):
        await engine.submit("b", 30, "ada")
    clock.advance(WEEK)
    await engine.submit("b", 30, "ada")
    assert (await engine.rank("b", "ada", "")).entry.score == 110


async def test_a_key_beyond_all_time_names_no_season(start):
    with refused("not_found"):
        await (await start({"season": {"every": "1h"}})).season("b", "s" + "9" * 20)


async def test_a_read_of_a_season_that_cannot_be_says_so(start):
    engine = await start(WEEKLY)
    await engine.submit("b", 5, "ada")
    for read in (
        engine.top("b", season="previous"),
        engine.rank("b", "ada", season="previous"),
        engine.around("b", "ada", season="2027-01"),
        engine.subset("b", ["ada"], season="2027-W54"),
    ):
        with refused("not_found", "the current one is 2027-W01, and `history`"):
            await read
    for empty in ("2020-W01", "2030-W01", ""):
        assert (await engine.top("b", season=empty)).total == 0
