"""An erased entrant's opponents keep the ratings that they have played for."""

import asyncio

import pytest

from rankwire.server.ratings import elo
from tests.players.test_privacy import held
from tests.support import until

GONE = "gone-for-good"
CONFIG = {"ratings": {"p": {"board": "skill"}}}


async def open_with_results(driver):
    """The player to be erased has a rating of 1516, and has lost to a and b."""
    engine = await driver.open("round_robin", [GONE, *"abc"], config=CONFIG, pool="p")
    await engine.rating_match("p", "earlier", [[GONE], ["z"]], [1, 2])
    for winner in "ab":
        await engine.bracket_report("c", players=[GONE, winner], winner=winner)
    return engine


async def check_outcome(driver, store):
    [[expected], _] = elo([[1500], [1516]], [1, 2])
    assert await driver.games("abc") == [1, 1, 0]
    assert [(await driver.engine.rating_get("p", each)).rating for each in "ab"] == [expected] * 2
    assert GONE.encode() not in held(store)


async def test_played_matches_are_rated_once_and_disputed_ones_are_not(driver, store):
    engine = await open_with_results(driver)
    disputed = await engine.bracket_report("c", players=[GONE, "c"], winner=GONE)
    await engine.bracket_dispute("c", disputed.match, player="c")
    await engine.player_erase(GONE)
    await check_outcome(driver, store)
    await engine.bracket_delete("c")
    await check_outcome(driver, store)


@pytest.mark.parametrize("op", ["bracket_cancel", "bracket_delete"])
@pytest.mark.parametrize("turns", range(0, 60, 6))
async def test_a_bracket_that_ends_during_the_erasure_rates_them_too(driver, store, op, turns):
    engine = await open_with_results(driver)
    erasing = asyncio.create_task(engine.player_erase(GONE))
    for _ in range(turns):
        await asyncio.sleep(0)
    await getattr(engine, op)("c")
    await erasing
    assert await driver.games("abc") == [1, 1, 0]
    assert GONE.encode() not in held(store)


async def test_a_crash_after_any_commit_changes_nothing(driver, store):
    await (await open_with_results(driver)).close()
    before = {space: keys.copy() for space, keys in store._spaces.items()}
    for commits in range(1, 14):
        store._spaces = {space: keys.copy() for space, keys in before.items()}
        doomed = await driver.crash()
        store.commits_left = commits
        erasing = asyncio.create_task(doomed.player_erase(GONE))
        await until(lambda erasing=erasing: erasing.done() or not store.commits_left)
        erasing.cancel()
        await asyncio.gather(erasing, return_exceptions=True)
        engine = await driver.crash()
        store.commits_left = None
        await engine.player_erase(GONE)
        await check_outcome(driver, store)
        await engine.close()


async def test_a_pool_that_has_left_the_config_holds_up_no_erasure(driver, start, store):
    await open_with_results(driver)
    engine = await start()
    await engine.player_erase(GONE)
    assert GONE.encode() not in held(store)
    await engine.bracket_delete("c")


async def test_the_result_can_still_be_corrected(driver):
    engine = await driver.open(entrants=[GONE, "a"], pool="p")
    await driver.win(GONE)
    await engine.player_erase(GONE)
    await engine.bracket_resolve("c", "W1-1", "a")
    assert ((await engine.bracket_settle("c")).champion, await driver.games("a")) == ("a", [1])
