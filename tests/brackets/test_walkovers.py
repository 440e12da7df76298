"""The automatic forfeit of a banned or erased entrant is worked out again, like a bye."""

import random
from contextlib import suppress

import pytest

from rankwire.protocol import RankwireError
from tests.support import refused


@pytest.mark.parametrize("op", ["player_ban", "player_erase"])
async def test_the_result_before_a_walkover_is_corrected_and_then_rated(driver, op):
    engine = await driver.open(entrants="yab", pool="p")
    await getattr(engine, op)("y")
    await driver.win("a")
    assert ((await driver.get()).champion, await driver.games("ab")) == ("a", [0, 0])

    engine = await driver.crash()
    await engine.bracket_resolve("c", "W1-2", "b")
    assert (await engine.bracket_settle("c")).champion == "b"
    assert (await engine.rating_get("p", "b")).rating == 1516


async def test_a_swiss_round_with_only_a_walkover_is_paired_again(driver):
    engine = await driver.open("swiss", "abcdefghijklmnop", pool="p")
    await engine.player_ban("a")
    await driver.win(*"bcdefgh")
    assert await driver.games("hp") == [0, 0]
    await engine.bracket_resolve("c", "R1-8", "p")

    await driver.crash()
    second = (await driver.get(round=2)).matches
    assert [match.forfeit for match in second if match.status == "done"] == [["a"]]
    assert {player for match in second[:4] for player in match.players} == set("bcdefgip")


async def test_a_correction_withdraws_every_swiss_round_of_walkovers(driver):
    engine = await driver.open("swiss", rounds=3)
    for player in "bd":
        await engine.player_ban(player)
    await driver.win("a")
    assert (await driver.get()).champion == "a"
    await engine.player_unban("b")
    await engine.bracket_resolve("c", "R1-1", "c")
    await driver.crash()
    assert ((await driver.get()).rounds_begun, len(await driver.ready())) == (2, 1)


async def test_a_dispute_holds_the_match_beyond_a_walkover_and_playing_that_is_final(driver):
    engine = await driver.open(entrants="abcdefgh")
    await driver.win("a", "b", "c", "b")
    await engine.player_ban("a")
    await driver.win("d")
    await engine.bracket_dispute("c", "W1-2", player="e")
    assert (await engine.bracket_mine("c", "b")).held
    await engine.bracket_resolve("c", "W1-2", "e")
    assert await driver.ready() == {"W3-1": "eb"}
    await driver.win("b")
    with refused("conflict", "W3-1 has been played"):
        await engine.bracket_resolve("c", "W1-2", "d")


async def test_a_walkover_that_becomes_a_bye_leaves_its_winner_where_they_were(driver):
    engine = await driver.open("double", "abcdefgh")
    await driver.win("a", "d", "b", "c", "f")
    await engine.player_ban("a")
    before = await engine.bracket_mine("c", "f")
    await engine.bracket_resolve("c", "W1-2", forfeit="both")
    after = await engine.bracket_mine("c", "f")
    assert (before.match, before.last.result, before.last.opponent) == ("L3-1", "win", "a")
    assert (after.match, after.last.opponent) == ("L3-1", "g")


@pytest.mark.parametrize(("format", "first"), [("single", "W1-2"), ("swiss", "R1-2")])
async def test_a_walkover_that_an_admin_overrules_has_been_played(driver, format, first):
    engine = await driver.open(format)
    await driver.win("a")
    await engine.player_ban("a")
    await driver.win("b")
    await engine.bracket_resolve("c", (await engine.bracket_mine("c", "a")).match, "a")
    for _ in range(2):
        with refused("conflict", "has been played"):
            await driver.engine.bracket_resolve("c", first, forfeit="b")
        await driver.crash()


@pytest.mark.parametrize("format", ["single", "double", "swiss"])
@pytest.mark.parametrize("seed", range(8))
async def test_bans_and_corrections_leave_what_a_restart_finds_and_rate_it_once(
    driver, format, seed
):
    rng, players = random.Random(seed), "abcdefg"
    await driver.open(format, players, pool="p")
    for _ in range(30):
        engine, matches = driver.engine, (await driver.get()).matches
        await rng.choice([engine.player_ban, engine.player_unban])(rng.choice(players[:4]))
        match = rng.choice([each for each in matches if each.status in ("ready", "done")])
        with suppress(RankwireError):
            await engine.bracket_resolve("c", match.match, rng.choice(match.players))
        before = await driver.get()
        await driver.crash()
        assert await driver.get() == before
    await driver.engine.bracket_cancel("c")
    played = "".join(
        "".join(m.players) for m in before.matches if m.status == "done" and not m.forfeit
    )
    assert await driver.games(players) == [*map(played.count, players)]
