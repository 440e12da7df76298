"""Features work with boards that a league or a pool owns, and with boards that an admin changes."""

import pytest

from rankwire.protocol import Season
from rankwire.server import ConfigError
from tests.support import refused, standings

LADDER = {
    "boards": {"gold": {}, "silver": {}},
    "leagues": {"ladder": {"divisions": ["gold", "silver"], "promote": 1}},
}
POOL = {"ratings": {"p": {"board": "skill"}}}


async def test_a_league_does_not_guess_a_division_in_an_old_season(start):
    engine = await start(**LADDER)
    await engine.submit(score=3, player="ada", league="ladder")
    await engine.league_roll("ladder", "s1")
    in_s1 = {"player": "ada", "league": "ladder", "season": "s1"}
    assert (await engine.rank(**in_s1)).entry.score == 3

    await engine.league_roll("ladder", "s2")
    for op in (engine.rank, engine.top, engine.history, engine.record_delete):
        with refused("bad_request", "give `board`"):
            await op(**in_s1)
    with refused("closed"):
        await engine.submit(score=4, **in_s1)
    assert (await engine.rank("silver", **in_s1)).entry.score == 3


async def test_a_leagues_old_schedule_does_not_reopen_the_season_that_was_ended_early(start):
    def start_with(**schedule):
        leagues = {"ladder": LADDER["leagues"]["ladder"] | schedule}
        return start(boards=LADDER["boards"], leagues=leagues)

    engine = await start_with(cron="@daily")
    day = (await engine.submit(score=3, player="ada", league="ladder")).season
    engine = await start_with(cron="@hourly", prefix="h")
    assert (await engine.league_roll("ladder", day)).next_season == f"h{day}"
    with pytest.raises(ConfigError, match="To go back to it, give it a `prefix`"):
        await start_with(cron="@daily")
    engine = await start_with(cron="@daily", prefix="d")
    assert (await engine.league_me("ladder", "ada")).division == "gold"


async def test_a_pools_board_can_have_no_tournament_or_import(start):
    with pytest.raises(ConfigError, match=r"tournaments\.cup\.board.*shows the ratings"):
        await start(**POOL, tournaments={"cup": {"board": "skill", "cron": "@daily"}})
    engine = await start(**POOL)
    with refused("bad_request", "shows the ratings of p"):
        await engine.tournament_create("cup", "skill", duration="1h")
    with refused("rejected", "shows the ratings of p"):
        await engine.import_("skill", "file", check=True)


async def test_the_best_rating_leads_though_the_family_ascends(start):
    engine = await start(boards={"*": {"order": "asc"}}, **POOL)
    await engine.rating_match("p", "m", [["ada"], ["bo"]], [1, 2])
    await engine.events_list()  # which waits for the jobs that are due
    assert standings(await engine.top("skill")) == [(1, "ada", 1516), (2, "bo", 1484)]


async def test_a_view_of_no_season_hears_of_a_schedule_and_of_a_deletion(start):
    engine = await start()
    for board in ("gains", "goes"):
        await engine.board_define(board)
    gains, goes = engine.watch(Season("gains")), engine.watch(Season("goes"))
    assert (await anext(gains)).season == (await anext(goes)).season == ""

    await engine.board_define("gains", {"season": {"manual": True}})
    assert (await anext(gains)).season == "s1"
    await engine.board_delete("goes")
    with refused("not_found"):
        await anext(goes)


async def test_the_all_time_list_is_not_seeded(start):
    engine = await start({"season": {"manual": True}, "buckets": {"size": 2}})
    with refused("bad_request", "seed a season instead"):
        await engine.bucket_seed("b", ["ada"], season="")


async def test_the_audit_log_keeps_int64_scores_exact_for_javascript(start):
    engine, big = await start(), 2**53 + 1
    await engine.board_define("exact", {"score": "int64", "min_score": -big})
    await engine.record_set("exact", big, "ada", subscore=5)
    corrected, defined = (await engine.audit_list()).entries
    assert corrected.details == {"score": str(big), "subscore": 5}
    assert defined.details["settings"]["min_score"] == str(-big)
