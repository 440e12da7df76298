"""A round robin's fixtures, reported in any order."""

import csv
import re
from datetime import datetime

import pytest

from tests.support import refused, shared_data


async def test_a_premier_league_season_in_the_order_played(driver):
    with shared_data("premier-league-2018-19.csv").open(encoding="utf-8") as file:
        games = list(csv.DictReader(file))
    games.sort(key=lambda game: datetime.strptime(game["Date"] + " Z", "%a %b %d %Y %z"))
    await driver.open("round_robin", sorted({game["Team 1"] for game in games}), legs=2)
    for number, game in enumerate(games):
        players, goals = [game["Team 1"], game["Team 2"]], re.findall(r"\d+", game["FT"])
        match = await driver.engine.bracket_report("c", players=players, scores=[*map(int, goals)])
        assert match.players == players
        if number % 100 == 50:
            before = await driver.get()
            await driver.crash()
            assert await driver.get() == before

    assert len(await driver.events("match_ready")) == 380 - 37  # each of those began a round
    state = await driver.get()
    table = {place.rank: (place.player, place.points) for place in state.standings}
    assert (len(games), state.phase) == (380, "finished")
    assert [table[rank] for rank in (1, 2, 3, 9, 10, 13, 14, 18, 19, 20)] == [
        ("Manchester City FC", 98),
        ("Liverpool FC", 97),
        ("Chelsea FC", 72),
        ("Leicester City FC", 52),
        ("West Ham United FC", 52),
        ("Newcastle United FC", 45),
        ("AFC Bournemouth", 45),
        ("Cardiff City FC", 34),
        ("Fulham FC", 26),
        ("Huddersfield Town AFC", 16),
    ]


@pytest.mark.parametrize("players", ["ab", "ba"])
async def test_one_leg_takes_its_players_in_either_order(driver, players):
    engine = await driver.open("round_robin")
    match = await engine.bracket_report("c", players=[*players], scores=[3, 1])
    assert (match.round, match.winner) == (2, players[0])
    assert dict(zip(match.players, match.scores, strict=True)) == {players[0]: 3, players[1]: 1}
    assert await engine.bracket_report("c", players=[*players[::-1]], scores=[1, 3]) == match


async def test_play_in_order_asks_nobody_for_two_games_at_once(driver):
    engine = await driver.open("round_robin", "abcde", legs=2)
    while ready := await driver.ready():
        assert len({*"".join(ready.values())}) == 2 * len(ready)
        await engine.bracket_report("c", max(ready), draw=True)
    assert len(await driver.events("match_ready")) == 20


async def test_no_round_waits_for_a_game_that_play_has_gone_past(driver):
    engine = await driver.open("round_robin")
    await engine.bracket_score("c", "R3-2", [1, 0])
    for match in ("R1-2", "R2-1"):
        await engine.bracket_report("c", match, draw=True)
    engine = await driver.crash()
    assert [*await driver.ready()] == ["R1-1", "R2-2"]

    await engine.bracket_report("c", "R2-2", draw=True)
    last = (await driver.get(ready=True)).matches[-1]
    assert (last.match, last.scores) == ("R3-2", [1, 0])
    announced = await driver.events("match_ready")
    assert [each["match"] for each in announced] == ["R1-1", "R1-2", "R2-2", "R3-1", "R3-2"]
    assert announced[-1]["request"] == last.request


@pytest.mark.parametrize("step", [1, -1])
async def test_no_report_begins_many_rounds_at_once(driver, step):
    engine = await driver.open("round_robin", range(16))
    postponed, *others = (await driver.get()).matches
    begun = 1
    for match in [*others[::step], postponed]:
        await engine.bracket_report("c", match.match, draw=True)
        before, begun = begun, (await driver.get(limit=1)).rounds_begun
        assert begun - before <= 2
    assert (await driver.get()).phase == "finished"


async def test_a_player_sees_the_scheduled_match_and_then_the_postponed_one(driver):
    async def mine():
        own = await driver.engine.bracket_mine("c", "a")
        return own.round, own.status, own.last.round

    engine = await driver.open("round_robin")
    await engine.bracket_report("c", players=["a", "c"], winner="a")
    assert await mine() == (2, "ready", 3)
    await driver.win("a")
    assert await mine() == (1, "ready", 2)
    await driver.win("a")
    await driver.crash()
    assert await mine() == (2, "done", 1)


async def test_a_fixture_ahead_of_its_round_takes_a_room_and_a_dispute(driver):
    engine = await driver.open("round_robin")
    [match] = [each.match for each in (await driver.get(round=3)).matches if "a" in each.players]
    await engine.bracket_room("c", match, "early")
    assert (await engine.bracket_mine("c", "a")).room == "early"
    await engine.bracket_dispute("c", match, player="a")
    for _ in range(2):
        with refused("conflict", "held by a dispute"):
            await driver.engine.bracket_report("c", match, "a")
        await driver.crash()

    await driver.engine.bracket_resolve("c", match)
    while ready := await driver.ready():
        await driver.engine.bracket_report("c", min(ready), draw=True)
    assert (await driver.engine.bracket_mine("c", "a")).room == "early"
    assert len((await driver.engine.player_export("a")).data["bracket_matches"]) == 3


async def test_an_erasure_reaches_the_room_and_the_dispute_of_a_later_fixture(driver):
    engine = await driver.open("round_robin")
    later, _ = (await driver.get(round=3)).matches
    await engine.bracket_room("c", later.match, "named after them")
    await engine.bracket_dispute("c", later.match, player=later.players[0])
    await engine.player_erase(later.players[0])
    state = await driver.get(round=3)
    assert (state.matches[0].room, state.disputes) == (None, [])


async def test_a_banned_player_cannot_win_ahead_of_the_round(driver):
    engine = await driver.open("round_robin")
    await engine.player_ban("a")
    with refused("conflict", "'a' is banned"):
        await engine.bracket_report("c", players=["a", "c"], winner="a")
    assert (await engine.bracket_report("c", players=["a", "c"], forfeit="a")).winner == "c"


async def test_a_fixture_ahead_of_its_round_can_be_disputed_and_corrected(driver):
    engine = await driver.open("round_robin")
    match = await engine.bracket_report("c", players=["a", "c"], winner="a")
    await engine.bracket_dispute("c", match.match, player="c")
    engine = await driver.crash()
    await engine.bracket_resolve("c", match.match, "c")
    state = await driver.get()
    assert (state.standings[0].player, state.standings[0].points, state.disputes) == ("c", 3, [])
