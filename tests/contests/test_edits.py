"""Edits of the settings, resets and deletions, in the middle of a season and after its end."""

import asyncio
from datetime import timedelta

import pytest

from rankwire.server import ConfigError, versioned
from tests.support import grants, refused, standings, token, turns

WEEK = timedelta(weeks=1)
WEEKLY, MANUAL = {"season": {"calendar": "weekly"}}, {"season": {"manual": True}}
W01 = "2027-W01"


def prize(payload):
    return {"rewards": [{"ranks": [1, 1], "payload": payload}]}


def ladder(board=None, **league):
    return {
        "boards": {"*": board or {}},
        "leagues": {"ladder": {"divisions": ["gold", "silver"], "promote": 1} | league},
    }


@pytest.mark.parametrize("then", ["kept", "deleted for its age", "reset"])
async def test_a_closed_season_stays_closed_when_the_schedule_goes(start, clock, then):
    age = {"delete_after": "1d"} if then == "deleted for its age" else {}
    engine = await start({"season": WEEKLY["season"] | age} | prize("gold"))
    await engine.submit("b", 5, "ada")
    clock.advance(2 * WEEK)
    assert await grants(engine) == [(W01, "ada", "gold")]
    if then == "reset":
        await engine.board_reset("b")

    engine = await start({})
    for write in (
        engine.submit("b", 9, "ada", season=W01),
        engine.increment("b", 9, "bo", season=W01, scope="DE"),
        engine.record_set("b", 9, "bo", season=W01),
    ):
        with refused("closed", "has been closed"):
            await write
    imported = await engine.import_("b", "file", rows=[{"player": "bo", "score": 9}], season=W01)
    assert imported.refused == 1
    for season in (None, "any other"):
        assert (await engine.submit("b", 9, "bo", season=season)).season == (season or "")


@pytest.mark.parametrize("then", [{}, {"season": {"calendar": "daily"}}, MANUAL], ids=str)
async def test_a_running_season_goes_on_to_its_end_and_pays_whatever_the_schedule(
    start, clock, then
):
    engine = await start(WEEKLY | prize("gold") | {"all_time": True})
    await engine.submit("b", 5, "ada")
    engine = await start(then)
    for score in (6, 9):
        assert (await engine.submit("b", score, "bo")).season == W01
    info = await engine.season("b")
    assert (info.season, info.rewards[0].payload) == (W01, "gold")
    assert standings(await engine.top("b", season="")) == [(1, "bo", 9), (2, "ada", 5)]

    clock.advance(WEEK)
    with refused("closed"):
        await engine.submit("b", 99, "ada", season=W01)
    assert (await engine.submit("b", 1, "cy")).season in ("", "2027-01-11", "s1")
    assert await grants(engine) == [(W01, "bo", "gold")]


async def test_a_season_of_an_earlier_schedule_can_be_ended_now_and_for_good(start):
    engine = await start(WEEKLY | prize("gold"))
    await engine.submit("b", 5, "ada")
    engine = await start({"season": {"calendar": "daily"}})
    assert (await engine.season_roll("b", W01)).season == "2027-01-04"
    assert await grants(engine) == [(W01, "ada", "gold")]
    with pytest.raises(ConfigError, match="`prefix`"):
        await start(WEEKLY)


async def test_a_manual_season_that_loses_its_schedule_is_closed_with_its_rewards(start):
    await (await start(MANUAL | prize("gold"))).submit("b", 5, "ada")
    engine = await start({})
    with refused("closed"):
        await engine.submit("b", 9, "bo", season="s1")
    await turns()
    assert await grants(engine) == [("s1", "ada", "gold")]


@pytest.mark.parametrize("by", ["config", "definition"])
async def test_a_running_season_has_the_rewards_that_it_was_last_given(start, clock, by):
    async def edit(rewards):
        engine = await start(boards={"*": WEEKLY | (rewards if by == "config" else {})})
        if by == "definition":
            await engine.board_define("b", {"rewards": None} | rewards)
        await turns(500)
        return engine

    await (await edit(prize("gold"))).submit("b", 5, "ada")
    await edit(prize("gems"))
    engine = await edit({})
    clock.advance(WEEK)
    await engine.submit("b", 5, "bo")
    clock.advance(WEEK)
    assert await grants(engine) == [(W01, "ada", "gems")]


async def test_rewards_that_are_given_after_a_seasons_end_are_for_the_next(start, clock):
    engine = await start(WEEKLY | prize("gold"))
    await engine.submit("b", 5, "ada")
    await engine.close()
    clock.advance(WEEK)
    assert await grants(await start(WEEKLY | prize("gems"))) == [(W01, "ada", "gold")]


@pytest.mark.parametrize("by", ["config", "definition"])
async def test_buckets_begin_with_the_next_season(start, by):
    board, buckets = MANUAL | prize("gold"), {"buckets": {"size": 2}}
    engine = await start(boards={"*": board})
    await engine.submit("b", 9, "ada")
    if by == "config":
        engine = await start(boards={"*": board | buckets})
    else:
        await engine.board_define("b", buckets)
    last = await engine.submit("b", 1, "newcomer")
    assert (last.rank, last.bucket, (await engine.season("b")).bucket_size) == (2, None, None)
    with refused("bad_request", "the next season will"):
        await engine.bucket_seed("b", ["cy"])

    await engine.season_roll("b", "s1")
    assert await grants(engine) == [("s1", "ada", "gold")]
    assert (await engine.submit("b", 1, "ada")).bucket == 1
    assert (await engine.rank("b", "ada", "s1")).bucket is None


@versioned(2)
def seat(newcomer, buckets):
    return None


@pytest.mark.parametrize(
    "then",
    [{}, {"size": 9}, {"size": 2, "assign": "skill"}, {"size": 2, "choose": "seat"}],
    ids=str,
)
async def test_a_running_season_keeps_its_buckets(host, then):
    server = await host(MANUAL | {"buckets": {"size": 2, "assign": "cohort"}})
    await (await server.client()).submit("b", 9, "ada", cohort="x")
    server = await host(MANUAL | ({"buckets": then} if then else {}), hooks={"seat": seat})
    admin = await server.client()
    seats = [await admin.submit("b", 1, player, cohort="x") for player in ("bo", "cy")]
    assert [(each.bucket, each.rank) for each in seats] == [(1, 2), (2, 1)]
    with refused("forbidden", "only their own bucket"):
        await (await server.client(token("cy"))).rank("b", "ada")


async def test_all_time_begins_with_the_next_season(start):
    board = MANUAL | {"operator": "increment"}
    await (await start(board)).submit("b", 100, "ada")
    engine = await start(board | {"all_time": True})
    await engine.submit("b", 1, "ada")
    await engine.season_roll("b", "s1")
    await engine.submit("b", 20, "ada")
    await engine.history("b")
    await engine.record_delete("b", "ada", season="s1")
    assert standings(await engine.top("b", season="")) == [(1, "ada", 20)]


async def test_a_leagues_running_season_keeps_its_rules_in_every_division(start):
    engine = await start(**ladder(**prize("crown")))
    await engine.submit(score=5, player="ada", league="ladder")
    engine = await start(**ladder({"buckets": {"size": 1}}))
    await engine.submit(score=1, player="bo", league="ladder")
    await engine.league_assign("ladder", "cy", "gold")
    await engine.submit(score=1, player="cy", league="ladder")
    assert [move.player for move in (await engine.league_roll("ladder", "s1")).moves] == ["ada"]
    assert await grants(engine) == [("s1", "cy", "crown"), ("s1", "ada", "crown")]


async def test_new_divisions_and_zones_wait_for_a_season_that_has_no_score_yet(start):
    async def zones(engine):
        [league] = (await engine.league_list()).leagues
        return [(each.division, each.promote, each.relegate) for each in league.divisions]

    engine = await start(**ladder(**prize("crown")))
    for score, player in enumerate(["bo", "ada"], 5):
        await engine.submit(score=score, player=player, league="ladder")
    edited = {"divisions": ["gold", "silver", "iron"], "relegate": 1} | prize("crown")
    engine = await start(**ladder(**edited, promote=2))
    assert (await engine.submit(score=1, player="last", league="ladder")).rank == 3
    assert await zones(engine) == [("gold", 0, 0), ("silver", 1, 0)]
    with refused("not_open", "from the next season on"):
        await engine.league_assign("ladder", "bo", "iron")
    assert [move.player for move in (await engine.league_roll("ladder", "s1")).moves] == ["ada"]
    assert await grants(engine) == [("s1", "ada", "crown")]

    engine = await start(**ladder(**edited, promote=3))
    await engine.submit(score=1, player="newcomer", league="ladder")
    assert (await engine.league_me("ladder", "newcomer")).division == "iron"
    assert await zones(engine) == [("gold", 0, 1), ("silver", 3, 1), ("iron", 3, 0)]


async def test_a_declared_tournaments_run_keeps_its_rewards(start, clock):
    cup = {"board": "b", "cron": "@weekly", "duration": "3d", "join_required": False}
    engine = await start(tournaments={"cup": cup | prize("gold")})
    run = (await engine.submit(score=5, player="ada", tournament="cup")).season
    engine = await start(tournaments={"cup": cup})
    clock.advance(WEEK)
    assert await grants(engine) == [(run, "ada", "gold")]


async def test_a_league_is_taken_out_only_between_seasons_and_then_keeps_its_keys(start):
    engine = await start(**ladder())
    await engine.submit(score=5, player="ada", league="ladder")
    with pytest.raises(ConfigError, match=r"'silver'.*league 'ladder' that has not closed"):
        await start(boards={"*": {}})
    engine = await start(boards={})
    for op in (engine.board_define, engine.board_delete):
        with refused("conflict", "ladder"):
            await op("silver")

    engine = await start(**ladder())
    await engine.league_roll("ladder", "s1")
    await engine.events_list()
    engine = await start(boards={"*": {}})
    for season in ("s1", "s2", "s3"):
        with refused("closed", "belong to the league ladder"):
            await engine.submit("silver", 9, "ada", season=season)
    await engine.submit("silver", 9, "ada")

    engine = await start(**ladder())
    assert (await engine.league_me("ladder", "ada")).division == "gold"
    assert (await engine.top("silver")).total == 0


@pytest.mark.parametrize("op", ["board_reset", "board_delete"])
@pytest.mark.parametrize("ended_by", ["a roll", "the clock", "the clock, with grace left"])
async def test_a_season_that_has_ended_is_paid_before_its_board_is_emptied(
    start, clock, op, ended_by
):
    season = {"cron": "@weekly", "grace": "1h" if "grace" in ended_by else "0s"}
    engine = await start({"season": season, "rewards": [{"top_percent": 100, "payload": 1}]})
    [first, *_] = await asyncio.gather(*(engine.submit("b", n, n) for n in range(300)))
    requests = [getattr(engine, op)("b"), engine.submit("b", 1, "later")]
    if ended_by == "a roll":
        requests.insert(0, engine.season_roll("b", first.season))
    else:
        clock.set((await engine.season("b")).ends_at)
    await asyncio.gather(*requests)
    assert sorted(int(player) for _, player, _ in await grants(engine)) == [*range(300)]
    assert (await engine.history("b")).seasons == []
    assert standings(await engine.top("b")) == [(1, "later", 1)]


@pytest.mark.parametrize("commits", range(1, 9))
async def test_a_crash_in_a_reset_loses_and_doubles_no_grant(start, clock, store, commits):
    board = WEEKLY | {"rewards": [{"top_percent": 100, "payload": 1}]}
    engine = await start(board)
    await asyncio.gather(*(engine.submit("b", n, n) for n in range(300)))
    clock.advance(WEEK)
    store.commits_left = commits
    await asyncio.gather(engine.board_reset("b", key="once"), return_exceptions=True)
    await store.claim(range(64))
    store.commits_left = None
    engine = await start(board)
    await engine.board_reset("b", key="once")
    assert len(set(paid := await grants(engine))) == len(paid) == 300


async def test_a_board_that_the_config_has_dropped_is_not_deleted_while_it_owes(start, clock):
    engine = await start(WEEKLY | prize("gold"))
    await engine.submit("b", 5, "ada")
    await engine.close()
    clock.advance(WEEK)
    with refused("conflict", f"rewards of {W01}"):
        await (await start(boards={})).board_delete("b")
    assert await grants(await start(WEEKLY)) == [(W01, "ada", "gold")]


@pytest.mark.parametrize("season", [{"manual": True}, {"cron": "@weekly"}], ids=str)
async def test_no_season_key_is_used_twice(start, season):
    engine = await start()
    for op in ("board_reset", "board_delete", "board_delete", "board_reset"):
        await engine.board_define("d", {"season": season} | prize(1))
        await engine.season_roll("d", (await engine.submit("d", 5, "ada")).season)
        await getattr(engine, op)("d")
        engine = await start()
    assert len({key for key, _, _ in await grants(engine)}) == 4


async def test_an_emptied_board_takes_no_schedule_that_could_repeat_its_keys(start):
    hourly = {"every": "1h", "epoch": "2027-01-04T00:00:00Z"}
    engine = await start()
    await engine.board_define("d", MANUAL)
    await engine.season_roll("d", "s1")
    await engine.board_delete("d")
    with refused("conflict", "could use their keys again"):
        await engine.board_define("d", {"season": hourly})
    for config in ({"boards": {"d": {"season": hourly}}}, ladder(divisions=["d"])):
        with pytest.raises(ConfigError, match="could use their keys again"):
            await start(**config)
    engine = await start()
    await engine.board_define("d", {"season": hourly | {"prefix": "h"}})
    assert (await engine.submit("d", 1, "ada")).season == "h0"


async def test_a_season_keeps_its_grace_when_the_schedule_goes(start, clock):
    engine = await start({"season": WEEKLY["season"] | {"grace": "1h"}} | prize("gold"))
    await engine.submit("b", 5, "ada")
    engine = await start({})
    clock.advance(WEEK)
    assert (await engine.submit("b", 9, "bo", at=clock.now_ms() - 1)).season == W01
    clock.advance(WEEK)
    assert await grants(engine) == [(W01, "bo", "gold")]
