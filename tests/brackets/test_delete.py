"""Deleting a bracket, and what outlasts it."""

import asyncio
from types import SimpleNamespace

import pytest

from rankwire.protocol import GetBracket
from rankwire.server import versioned
from rankwire.server.brackets import _game_requests
from rankwire.server.runtime import Duration
from tests.support import refused, until


async def test_it_is_gone_for_readers_watchers_and_the_store(driver, store):
    engine = await driver.open(entrants=None, starts_at="2027-02-01T00:00Z")
    for player in "abc":
        await engine.bracket_register("c", player)
    await engine.bracket_withdraw("c", "c")
    live = engine.watch(GetBracket("c"))
    await anext(live)
    await engine.bracket_delete("c", reason="a test run")
    for gone in (anext(live), driver.get(), engine.bracket_delete("c")):
        with refused("not_found"):
            await gone

    engine = await driver.crash()
    assert (await engine.bracket_list()).brackets == []
    assert [each["reason"] for each in await driver.events("cancelled")] == ["admin"]
    [entry] = (await engine.audit_list()).entries
    assert (entry.op, entry.reason) == ("bracket.delete", "a test run")
    await engine._runtime.journal.tail.checkpoint()
    left = [store.keys_in(kind) for kind in (b"bracket", b"players", b"timers")]
    assert left == [1, 0, 1]  # its next revision, and the event log's timer


async def test_its_ratings_stay_and_a_successor_is_rated_and_asked_for_anew(driver):
    engine = await driver.open(entrants="ab", pool="p")
    [old] = (await driver.get()).matches

    def first_life():
        return asyncio.gather(
            engine.bracket_report("c", "W1-1", "a", key="report"),
            engine.bracket_settle("c", key="settle"),
            engine.bracket_delete("c", key="delete"),
        )

    answers = await first_life()
    assert (await engine.rating_get("p", "a")).games == 1
    await engine.bracket_create("c", entrants=["a", "b"], pool="p")
    engine = await driver.crash()
    assert await first_life() == answers
    with refused("conflict", "not the current one"):
        await engine.bracket_report("c", "W1-1", "a", request=old.request)
    await driver.win("a")
    await engine.bracket_settle("c")
    assert await driver.events("cancelled") == []
    assert (await engine.rating_get("p", "a")).games == 2


@pytest.mark.parametrize("is_settled", [False, True])
async def test_it_stays_until_its_pool_is_back_and_has_the_results(driver, start, is_settled):
    await driver.open(entrants="ab", pool="p")
    await driver.win("a")
    engine = await start()
    if is_settled:
        await engine.bracket_settle("c")
    for _ in range(2):
        with refused("conflict", "no pool 'p'.*`drop_unrated`"):
            await engine.bracket_delete("c")

    engine = await driver.crash()
    await engine.bracket_delete("c")
    assert ((await engine.bracket_list()).brackets, await driver.games("ab")) == ([], [1, 1])


async def test_results_that_a_pool_always_refuses_can_be_given_up(driver):
    hooks = SimpleNamespace(rate=versioned(1)(lambda teams, ranks, weights: None))
    config = {"ratings": {"p": {"hooks": {"rate": "rate"}}}}
    engine = await driver.open("single", "ab", hooks, config, pool="p")
    await driver.win("a")
    with refused("conflict", "its pool refuses"):
        await engine.bracket_delete("c")
    await engine.bracket_delete("c", drop_unrated=True)
    assert ((await engine.bracket_list()).brackets, await driver.games("ab")) == ([], [0, 0])


async def test_it_does_not_wait_for_the_pool_of_another_bracket(driver):
    asked = []
    hooks = SimpleNamespace(rate=versioned(1)(lambda *match: asked.append(match)))
    config = {"ratings": {"p": {}, "broken": {"hooks": {"rate": "rate"}}}}
    engine = await driver.open("single", "ab", hooks, config, pool="p")
    await engine.bracket_create("other", entrants=["x", "y"], pool="broken")
    await engine.bracket_report("other", "W1-1", "x")
    await engine.bracket_settle("other")
    asked.clear()

    await driver.win("a")
    await engine.bracket_settle("c")
    await engine.bracket_delete("c")
    assert (asked, await driver.games("ab")) == ([], [1, 1])


async def test_one_that_owes_its_pool_nothing_is_deleted_without_it(driver, start):
    await driver.open(pool="p")
    await (await start()).bracket_delete("c")
    assert (await (await driver.crash()).bracket_list()).brackets == []


@pytest.mark.parametrize("is_made_again", [False, True])
async def test_a_room_is_asked_for_no_more(driver, monkeypatch, is_made_again):
    monkeypatch.setattr(_game_requests, "RETRIES", [Duration(0.002)])
    asked = []
    engine = await driver.open("single", "ab", {"assign_room": asked.append})
    await until(lambda: asked)
    again = [engine.bracket_create("c")] if is_made_again else []
    await asyncio.gather(engine.bracket_delete("c"), *again)

    async def is_given_up():
        return not (await engine.webhook_deliveries("assign_room")).deliveries

    await until(is_given_up)


@pytest.mark.parametrize(("fault", "left"), [("lost", 1), ("landed", 0)])
async def test_it_is_deleted_exactly_if_the_commit_held(driver, store, fault, left):
    engine = await driver.open()
    await driver.events("started")
    store.faults = [fault]
    with refused("unavailable"):
        await engine.bracket_delete("c")
    await engine.audit_list()
    assert len((await engine.bracket_list()).brackets) == left
    await engine.bracket_create("c", entrants=list("abcd"))
    assert await driver.ready() == {"W1-1": "ad", "W1-2": "bc"}
