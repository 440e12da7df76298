"""Deleting a tournament removes its data, and keeps what must outlast it."""

import asyncio
from datetime import timedelta

import pytest

from rankwire.protocol import Top, TournamentStatus
from tests.support import grants, refused, standings, until

DAILY = {"board": "b", "cron": "@daily", "duration": "1h"}


async def three_runs(engine, clock):
    """Make a run with a score, a run with only an entrant, and an open run."""
    for day in range(3):
        clock.advance(timedelta(days=min(day, 1)))
        await engine.tournament_join("cup", f"player-{day}")
        if day != 1:
            await engine.submit(score=5, player=f"player-{day}", tournament="cup", key=f"{day}")
        await engine.events_list()


async def leaves_nothing(engine, store):
    await engine._runtime.journal.tail.checkpoint()
    kinds = "tournaments boards list entrants refs players shapes closed history"
    has_timer = store.keys_in(b"timers") > 1  # besides the event log's
    return not has_timer and not any(store.keys_in(kind.encode()) for kind in kinds.split())


async def test_it_is_gone_for_readers_watchers_and_the_store(start, clock, store, caplog):
    engine = await start()
    await engine.tournament_create("cup", **DAILY)
    await three_runs(engine, clock)
    views = [engine.watch(read) for read in (Top(tournament="cup"), TournamentStatus("cup"))]
    for view in views:
        await anext(view)
    await engine.tournament_delete("cup", reason="a test run")
    assert (await engine.tournament_list()).tournaments == []
    for gone in (*map(anext, views), engine.tournament_delete("cup")):
        with refused("not_found"):
            await gone
    clock.advance(timedelta(days=2))
    assert len((await engine.events_list()).events) == 2
    assert (await engine.audit_list()).entries[0].reason == "a test run"
    assert await leaves_nothing(engine, store)
    assert not caplog.records


async def test_a_successor_starts_clean_and_old_retries_miss_it(start, clock):
    engine = await start()
    await engine.tournament_create("cup", **DAILY)
    await three_runs(engine, clock)
    *_, status = await asyncio.gather(
        engine.tournament_delete("cup", key="delete"),
        engine.tournament_create("cup", "b", duration="2h", join_required=False),
        engine.tournament_status("cup"),
    )
    assert (status.phase, status.entrants, status.total) == ("open", 0, 0)
    await engine.submit(score=1, player="new", tournament="cup")
    await engine.submit(score=5, player="player-2", tournament="cup", key="2")
    await engine.tournament_delete("cup", key="delete")
    clock.advance(timedelta(hours=2))
    [summary] = (await engine.history(tournament="cup")).seasons
    assert standings(summary) == [(1, "new", 1)]


@pytest.mark.parametrize("commits", [1, 2, 3])
async def test_a_purge_that_a_crash_cuts_short_is_finished(start, clock, store, commits):
    engine = await start()
    await engine.tournament_create("cup", **DAILY)
    await three_runs(engine, clock)
    store.commits_left = commits
    await engine.tournament_delete("cup")
    await engine.close()
    store.commits_left = None
    engine = await start()
    await until(lambda: leaves_nothing(engine, store))


async def test_a_declared_one_can_be_deleted_once_the_config_has_dropped_it(start, clock, store):
    engine = await start(tournaments={"cup": DAILY})
    await three_runs(engine, clock)
    with refused("conflict", "the config declares cup"):
        await engine.tournament_delete("cup")
    engine = await start()
    await engine.tournament_delete("cup")
    await until(lambda: leaves_nothing(engine, store))


async def test_a_run_that_has_ended_is_paid_before_it_is_deleted(start, clock):
    engine, prize = await start(), [{"ranks": [1, 1], "payload": "gold"}]
    await engine.tournament_create("cup", "b", duration="1h", join_required=False, rewards=prize)
    await engine.submit(score=5, player="ada", tournament="cup")
    clock.advance(timedelta(hours=1))
    await engine.tournament_delete("cup")
    assert [each[1:] for each in await grants(engine)] == [("ada", "gold")]


async def test_one_that_the_config_has_dropped_is_not_deleted_while_it_owes_rewards(start, clock):
    declared = {"cup": DAILY | {"rewards": [{"ranks": [1, 1], "payload": "gold"}]}}
    engine = await start(tournaments=declared)
    await engine.tournament_join("cup", "ada")
    await engine.submit(score=5, player="ada", tournament="cup")
    await engine.close()
    clock.advance(timedelta(hours=1))
    with refused("conflict", "yet to grant the rewards"):
        await (await start()).tournament_delete("cup")
    assert len(await grants(await start(tournaments={"cup": DAILY}))) == 1
    await (await start()).tournament_delete("cup")


async def test_a_namesake_never_uses_the_key_of_a_closed_run(start):
    engine, keys = await start(), []
    for _ in range(3):
        await engine.tournament_create("cup", "b", duration="1h", join_required=False)
        await engine.submit(score=5, player="ada", tournament="cup")
        summary = await engine.tournament_close("cup", force=True)
        keys.append((summary.season, summary.total))
        await engine.tournament_delete("cup")
    assert keys == [(f"2027-01-04T00:00:00Z{part}", 1) for part in ("", ".2", ".3")]
