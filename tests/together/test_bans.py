"""Other features keep working while a player is banned."""

import pytest

from tests.support import refused, standings

HOUR = 3_600_000
FIRST_PRIZE = [{"ranks": [1, 1], "payload": "gold"}]


async def told(engine, kind):
    return [each.data for each in (await engine.events_list()).events if each.type == kind]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_bracket_moves_on_after_a_ban_though_nobody_asks_about_it(start, restart):
    engine = await start()
    await engine.bracket_create("cup", "single", ["ada", "bo", "cy", "di"])
    await engine.bracket_report("cup", "W1-2", "bo")
    if restart:
        engine = await start()
    await engine.player_ban("ada")
    assert (await told(engine, "bracket.match_ready"))[-1]["players"] == ["di", "bo"]


@pytest.mark.parametrize("is_timed", [False, True])
async def test_the_prize_is_asked_for_again_as_a_champions_ban_begins_and_ends(
    start, clock, is_timed
):
    engine = await start()
    await engine.bracket_create("cup", "round_robin", ["ada", "bo"])
    await engine.bracket_report("cup", "R1-1", "ada")
    ends_at = clock.now_ms() + HOUR
    await engine.player_ban("ada", until=ends_at if is_timed else None)
    assert [each["champion"] for each in await told(engine, "bracket.finished")] == ["ada", "bo"]

    engine = await start()
    await (engine.clock_set(ends_at) if is_timed else engine.player_unban("ada"))
    assert (await told(engine, "bracket.finished"))[-1]["champion"] == "ada"


async def test_a_banned_entrant_is_off_the_roster_and_keeps_their_seat(start):
    engine = await start()
    await engine.bracket_create("cup", capacity=2)
    for player in ("ada", "bo"):
        await engine.bracket_register("cup", player)
    await engine.player_ban("ada")
    assert [each.player for each in (await engine.bracket_get("cup")).standings] == ["bo"]
    with refused("full"):
        await engine.bracket_register("cup", "cy")
    await engine.player_unban("ada")
    assert len((await engine.bracket_get("cup")).standings) == 2


async def test_a_ban_gives_no_attempts_back(start):
    engine = await start()
    await engine.tournament_create("cup", "b", duration="1h", attempts=3, join_required=False)
    await engine.submit("b", 1, "ada", tournament="cup")
    await engine.player_ban("ada")
    status = await engine.tournament_status("cup", "ada")
    assert (status.attempts_left, status.entry, status.total) == (2, None, 0)


@pytest.mark.parametrize(("hours", "winner"), [(1.25, "ada"), (1.75, "bo")])
async def test_a_timed_ban_counts_if_it_lasts_until_the_close(start, clock, hours, winner):
    board = {"season": {"every": "1h", "grace": "30m"}, "rewards": FIRST_PRIZE}
    engine, began = await start(board), clock.now_ms()
    season = (await engine.submit("b", 2, "ada")).season
    await engine.submit("b", 1, "bo")
    await engine.player_ban("ada", until=began + int(hours * HOUR))
    engine = await start(board)
    await engine.clock_set(began + 3 * HOUR // 2)
    await engine.clock_set(began + 2 * HOUR)

    [page] = await told(engine, "rewards.granted")
    assert [grant["player"] for grant in page["grants"]] == [winner]
    assert (await engine.history("b")).seasons[0].entries[0].player == winner
    assert standings(await engine.top("b", season=season)) == [(1, "ada", 2), (2, "bo", 1)]
