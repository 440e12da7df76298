"""The rules of `restore`, `rating.set` and a file's ledger, which the command relies on."""

from datetime import timedelta

import pytest

from rankwire.protocol import Import, ImportFile, ImportRow, RestoreRow
from tests.support import grants, refused, standings

REWARDS = [{"ranks": [1, 1], "payload": "gold"}]
WEEKLY = {"season": {"calendar": "weekly"}, "all_time": True, "rewards": REWARDS}
MANUAL = {"season": {"manual": True}, "rewards": REWARDS}
SERVER_KEY = {"name": "game", "key": "k" * 16, "role": "server"}
ADA = [RestoreRow("ada", 5, submits=3, updated_at=1000)]
WEEK = timedelta(days=7)


async def test_a_past_season_gets_its_summary_and_no_reward_even_after_a_crash(start, clock):
    engine = await start(WEEKLY)
    answer = await engine.restore("b", "one", 0, ADA, ends_at="2026-12-28T00:00:00Z")
    assert answer.season == "2026-W52"
    await engine.restore("b", "two", 0, [RestoreRow("bo", 1)])
    engine = await start(WEEKLY)
    clock.advance(WEEK)
    history = (await engine.history("b")).seasons
    assert [(each.season, standings(each)) for each in history] == [
        ("2027-W01", [(1, "bo", 1)]),
        ("2026-W52", [(1, "ada", 5)]),
    ]
    assert ["bo" in each for each in await grants(engine)] == [True]
    assert (await engine.top("b", season="")).total == 0
    with refused("conflict", "restore in order"):
        await engine.restore("b", "three", 0, ADA, season="2026-W50")
    with refused("not_open", "is not over"):
        await engine.restore("b", "three", 0, ADA, season="2027-W09")


async def test_a_season_that_is_being_played_is_never_closed_without_its_rewards(start, clock):
    engine = await start(MANUAL)
    await engine.submit("b", 1, "bo")
    for season in ("s1", "s3"):
        with refused("conflict", "s1"):
            await engine.restore(
                "b", "x", 0, ADA, season=season, closed=True, ends_at=clock.now_ms()
            )
    with refused("conflict", "has scores in s1"):
        await engine.restore("b", "x", 0, ADA, season="s3")
    assert (await engine.season("b")).season == "s1"


async def test_a_record_that_has_been_played_on_is_kept(start, clock):
    engine = await start()

    async def kept(score, **flags):
        clock.advance(timedelta(minutes=1))
        rows = [RestoreRow(p, score, updated_at=clock.now_ms(), submits=score) for p in "ab"]
        return (await engine.restore("b", f"run {score}", 0, rows, **flags)).kept

    assert await kept(1, catch_up=True) == 0
    await engine.submit("b", 9, "a")
    await engine.player_rename("b", "Bo")
    assert [await kept(5, catch_up=True), await kept(6), await kept(7, catch_up=True)] == [1, 2, 1]
    assert standings(await engine.top("b")) == [(1, "a", 9), (2, "b", 7)]


async def test_only_an_admin_overrules_what_is_there(host, clock):
    server = await host(WEEKLY, keys=[SERVER_KEY], metrics={"xp": {}})
    game, admin = await server.client(SERVER_KEY["key"]), await server.client()
    for call in (
        game.restore("b", "t", 0, ADA),
        game.call(Import("b", "t", 0, [ImportRow("ada", 1, fresh=True)])),
        game.metric_import("xp", "t", 0, [ImportRow("ada", 1)], banned=True),
    ):
        with refused("forbidden", "admin"):
            await call
    await admin.restore("b", "t", 0, ADA, overwrite=True)
    [entry] = (await admin.audit_list()).entries
    assert (entry.op, entry.details) == ("restore", {"source": "t", "overwrite": True})


async def test_two_versions_of_a_file_cannot_both_continue_one_import(start):
    engine = await start({"operator": "increment"})

    def rows(version, start, *players):
        file = ImportFile("name", version, start + len(players), [1] * len(players))
        return engine.call(Import("b", "v1", start, [ImportRow(p, 1) for p in players], file=file))

    await rows("v1", 0, "ada")
    await rows("v2", 1, "bo")
    with refused("conflict", "another version"):
        await rows("v3", 1, "cy")


@pytest.mark.parametrize(
    ("algorithm", "given", "expected"),
    [
        ("elo", {"rating": 1800}, {"rating": 1800}),
        ("glicko2", {"rating": 1800, "deviation": 50}, {"deviation": 50, "volatility": 0.06}),
        ("openskill", {"rating": 20, "sigma": 2}, {"rating": 20, "mu": 26}),
    ],
)
async def test_a_rating_from_elsewhere_is_placed_and_played_on(start, algorithm, given, expected):
    pool = {"algorithm": algorithm, "board": "skill", "placement_games": 5}
    engine = await start(ratings={"p": pool})
    rating = await engine.rating_set("p", "ada", name="Ada", **given)
    assert {key: getattr(rating, key) for key in expected} == expected
    assert (rating.games, rating.placed, rating) == (5, True, await engine.rating_get("p", "ada"))
    await engine.events_list()
    assert standings(await engine.top("skill")) == [(1, "ada", given["rating"])]
    [[ada], _] = (await engine.rating_match("p", "m", [["ada"], ["bo"]], [1, 2])).teams
    assert ada.before.rating == given["rating"]

    await engine.rating_set("p", "ada", games=1, **given)
    await engine.events_list()
    assert (await engine.top("skill")).total == 0
    with refused("bad_request", "has no `"):
        await engine.rating_set("p", "ada", mu=1, volatility=1)
    with refused("bad_request", "give the `rating`"):
        await engine.rating_set("p", "ada")
