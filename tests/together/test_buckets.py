"""Buckets work with seasons, scopes, rewards, tournaments and imports."""

from rankwire.protocol import ImportRow
from tests.support import refused, standings

HOUR = 3_600_000
BY_COHORT = {
    "season": {"every": "1h", "grace": "10m"},
    "all_time": True,
    "buckets": {"size": 2, "assign": "cohort"},
    "rewards": [{"ranks": [1, 1], "payload": 1}],
}


async def test_a_late_result_counts_in_the_seat_that_was_held_for_it(start, clock):
    engine, began = await start(BY_COHORT), clock.now_ms()
    await engine.submit("b", 1, "ada", cohort="x", scopes=["DE", ""])
    await engine.bucket_seed("b", [{"player": "bo", "cohort": "y"}])
    await engine.clock_set(began + HOUR)

    engine = await start(BY_COHORT)
    assert (await engine.submit("b", 5, "bo", at=began)).bucket == 2
    with refused("bad_request", "has no seat yet"):  # in the new season, and so on no list
        await engine.submit("b", 9, "ada", scopes=["DE", ""])
    assert standings(await engine.top("b", season="", scope="DE")) == [(1, "ada", 1)]

    await engine.clock_set(began + 2 * HOUR)
    grants = (await engine.events_list()).events[-1].data["grants"]
    assert [(each["player"], each["bucket"]) for each in grants] == [("ada", 1), ("bo", 2)]


async def test_an_import_needs_seats_and_a_tournament_does_not(start):
    engine = await start(BY_COHORT)
    await engine.bucket_seed("b", [{"player": "ada", "cohort": "x"}])
    answer = await engine.import_("b", "file", rows=[ImportRow("ada", 1), ImportRow("bo", 2)])
    [refusal] = answer.refusals
    assert (refusal.row, "bucket.seed" in refusal.message) == (1, True)

    await engine.tournament_create("cup", "b", duration="1h", join_required=False)
    assert (await engine.submit("b", 2, "bo", tournament="cup")).bucket is None


async def test_a_reset_frees_the_seats_that_a_ban_does_not(start):
    engine = await start({"buckets": {"size": 1}})
    await engine.submit("b", 1, "ada")
    await engine.player_ban("ada")
    assert (await engine.submit("b", 1, "bo")).bucket == 2
    await engine.board_reset("b")
    await engine.player_unban("ada")
    assert (await engine.submit("b", 1, "bo")).bucket == 1
    assert (await engine.rank("b", "ada")).bucket is None
