"""What a dispute holds up, and what goes on."""

import random

import pytest

from tests.support import refused


async def held(driver):
    return [match.match for match in (await driver.get()).matches if match.held]


async def announced(driver):
    return [each["match"] for each in await driver.events("match_ready")]


async def play_on(driver):
    while matches := (await driver.get(ready=True)).matches:
        for match in matches:
            await driver.engine.bracket_report("c", match.match, min(match.players))


async def test_a_dispute_holds_only_the_way_of_its_players(driver):
    engine = await driver.open(entrants="abcdefgh")
    await driver.win("a")
    await engine.bracket_dispute("c", "W1-1", player="h")
    [listed] = (await engine.bracket_list()).brackets
    assert (listed.phase, listed.disputed_matches) == ("running", 1)

    await play_on(driver)
    engine = await driver.crash()
    assert ((await driver.get()).phase, await held(driver)) == ("paused", ["W2-1"])
    assert (await announced(driver))[4:] == ["W2-2"]
    assert (await engine.bracket_mine("c", "d")).held
    for attempt in (
        engine.bracket_report("c", "W2-1", "a"),
        engine.bracket_score("c", "W2-1", [1, 0]),
        engine.bracket_resolve("c", "W2-1", "a"),
    ):
        with refused("conflict", "W2-1 is held by a dispute of W1-1"):
            await attempt

    await engine.bracket_resolve("c", "W1-1", "h")
    assert (await driver.ready(), (await announced(driver))[5:]) == ({"W2-1": "hd"}, ["W2-1"])
    [listed] = (await engine.bracket_list()).brackets
    assert (listed.phase, listed.disputed_matches) == ("running", 0)


async def test_a_double_elimination_holds_the_winners_and_the_losers_next_match(driver):
    engine = await driver.open("double", "abcdefgh")
    await driver.win("a", "b", "c", "d")
    await engine.bracket_dispute("c", "W1-1", player="h")
    assert (await held(driver), [*await driver.ready()]) == (["W2-1", "L1-1"], ["W2-2", "L1-2"])


async def test_a_result_whose_winner_can_no_longer_change_holds_only_the_settlement(driver):
    engine = await driver.open("double", "abcd")
    await driver.win("a", "b", "a")
    await engine.bracket_dispute("c", "W1-1", player="d")
    await play_on(driver)
    assert ((await driver.get()).phase, await driver.events("finished")) == ("paused", [])
    await engine.bracket_resolve("c", "W1-1")
    assert [each["champion"] for each in await driver.events("finished")] == ["a"]


async def test_a_swiss_finishes_its_round_and_pairs_the_next_after_the_ruling(driver):
    engine = await driver.open("swiss")
    await driver.win("a")
    await engine.bracket_dispute("c", "R1-1", player="c")
    await driver.win("b")
    state = await driver.get()
    assert (state.phase, state.rounds_begun) == ("paused", 1)
    await engine.bracket_resolve("c", "R1-1", "c")
    assert await driver.ready() == {"R2-1": "bc", "R2-2": "ad"}


async def test_a_swiss_round_with_no_result_is_held_by_a_dispute_of_the_one_before(driver):
    engine = await driver.open("swiss")
    await driver.win("a", "b")
    await engine.bracket_dispute("c", "R1-1", player="c")
    assert ((await driver.get()).phase, await held(driver)) == ("paused", ["R2-1", "R2-2"])


async def test_a_round_robin_goes_on_past_a_disputed_match(driver):
    engine = await driver.open("round_robin")
    await engine.bracket_dispute("c", "R1-1", player="a")
    await engine.bracket_report("c", "R1-2", "b")
    engine = await driver.crash()
    assert [*await driver.ready()] == ["R2-1", "R2-2"]
    assert (await engine.bracket_mine("c", "a")).round == 2
    await play_on(driver)
    assert ((await driver.get()).phase, await held(driver)) == ("paused", ["R1-1"])
    await engine.bracket_resolve("c", "R1-1")
    await driver.win("a")
    assert ((await driver.get()).champion, len(await announced(driver))) == ("a", 6)


async def test_a_pause_also_stops_fixtures_of_later_rounds(driver):
    engine = await driver.open("round_robin", on_dispute="pause")
    await engine.bracket_dispute("c", "R1-1", player="a")
    with refused("conflict", "R3-1 is held"):
        await engine.bracket_report("c", "R3-1", draw=True)
    assert ((await driver.get()).phase, await driver.ready()) == ("paused", {})


async def test_a_ban_forfeits_only_what_is_not_held(driver):
    engine = await driver.open(entrants="abcdefgh")
    await driver.win("a", "d")
    await engine.bracket_dispute("c", "W1-1", player="h")
    for player in "bd":
        await engine.player_ban(player)

    async def forfeits():
        return {m.match: m.forfeit for m in (await driver.get()).matches if m.forfeit}

    assert await forfeits() == {"W1-3": ["b"]}
    await engine.bracket_resolve("c", "W1-1", "h")
    assert await forfeits() == {"W1-3": ["b"], "W2-1": ["d"]}


async def test_erasing_the_disputer_frees_what_was_held(driver):
    engine = await driver.open()
    await driver.win("a")
    await engine.bracket_dispute("c", "W1-1", player="d")
    await driver.win("b")
    await engine.player_erase("d")
    assert (await driver.ready(), (await announced(driver))[2:]) == ({"W2-1": "ab"}, ["W2-1"])


@pytest.mark.parametrize("on_dispute", ["hold", "pause"])
@pytest.mark.parametrize("format", ["single", "double", "round_robin", "swiss"])
@pytest.mark.parametrize("seed", range(3))
async def test_any_disputes_leave_a_bracket_that_is_played_to_its_end(
    driver, format, on_dispute, seed
):
    rng, raised = random.Random(seed), set()
    await driver.open(format, "abcdefg", on_dispute=on_dispute)
    while (state := await driver.get()).phase != "finished":
        engine, ready = driver.engine, (await driver.get(ready=True)).matches
        assert (state.phase == "paused") == (not ready)
        assert {m.request for m in ready} <= {
            e["request"] for e in await driver.events("match_ready")
        }
        known = [
            m for m in state.matches if m.status in ("ready", "done") and m.match not in raised
        ]
        if known and rng.random() < 0.3:
            raised.add((match := rng.choice(known)).match)
            await engine.bracket_dispute("c", match.match, player=match.players[0])
        elif state.disputes and (not ready or rng.random() < 0.2):
            await engine.bracket_resolve("c", rng.choice(state.disputes).match)
        else:
            match = rng.choice(ready)
            await engine.bracket_report("c", match.match, rng.choice(match.players))
        if rng.random() < 0.3:
            before = await driver.get()
            await driver.crash()
            assert await driver.get() == before
    requests = [each["request"] for each in await driver.events("match_ready")]
    assert len(set(requests)) == len(requests) == sum(m.status == "done" for m in state.matches)
