"""Consecutive events share their lookups, and windows with equal rows share their work."""

import asyncio
import random
from datetime import timedelta

import pytest

from rankwire.protocol import RankwireError
from rankwire.server import Engine, MemoryStore
from tests.support import refused, standings

DAY_MS = 86_400_000
ODD = [
    {"value": 0.1},
    {"name": "Other"},
    {"scope": "DE"},
    {"scopes": ["DE", ""]},
    {"at": -1},
    {"at": 9 * DAY_MS},
    {"player": ""},
]


async def play(settings, clock, one_by_one):
    rng, store, answers = random.Random(1), MemoryStore(), []
    clock.set(0)
    async with Engine({"metrics": {"m": settings}}, store=store, clock=clock) as engine:
        for step in range(400):
            if rng.random() < 0.05:
                clock.advance(timedelta(hours=13))
            player = rng.choice(["ada", "bo", 7, "cy"])
            fields = {"player": player, "value": rng.randint(-3, 4)} | rng.choice(ODD + [{}] * 30)
            try:
                answers.append(await engine.metric_record("m", **fields))
            except RankwireError as error:
                answers.append(str(error))
            if one_by_one:  # any other write ends a run
                with refused("bad_request"):
                    await engine.metric_delete("m", scope="\0")
            if step % 40 == 39 and player != "cy":
                await engine.player_ban(player, until=clock.now_ms() + 1)
            elif step == 130:
                await engine.metric_delete("m", scope="")
            elif step == 250:
                await engine.player_rename("bo", "Renamed")
            elif step == 300:
                await engine.player_erase("cy")
            elif step % 25 == 24:
                answers.append(await engine.metric_top("m", "weekly"))
    return answers, {s: dict(rows) for s, rows in store._spaces.items() if s.startswith(b"metric")}


@pytest.mark.parametrize(
    "settings",
    [{}, {"windows": []}, {"aggregates": ["sum", "max", "count"], "ties": "first_event"}],
    ids=str,
)
async def test_a_run_answers_and_stores_the_same(settings, clock):
    assert await play(settings, clock, False) == await play(settings, clock, True)


async def test_windows_and_aggregates_with_equal_rows_still_move_apart(start, clock):
    engine = await start(metrics={"m": {"aggregates": ["sum", "max"]}})
    await engine.metric_record("m", "ada", 5)
    await engine.metric_record("m", "ada", 2)
    clock.advance(timedelta(days=1))
    await engine.metric_record("m", "ada", 1)
    expected = {("daily", "sum"): 1, ("daily", "max"): 1, ("weekly", "sum"): 8}
    for (window, aggregate), score in (expected | {("weekly", "max"): 5}).items():
        assert (await engine.metric_rank("m", "ada", window, aggregate)).entry.score == score


async def test_a_player_whose_ban_is_lifted_adds_to_their_hidden_tally(start):
    engine = await start(metrics={"m": {}})
    await engine.metric_record("m", "ada", 5)
    await engine.player_ban("ada")
    await engine.metric_record("m", "bo", 1)
    assert standings(await engine.metric_top("m")) == [(1, "bo", 1)]
    await engine.player_unban("ada")
    await engine.metric_record("m", "ada", 2)
    assert standings(await engine.metric_top("m")) == [(1, "ada", 7), (2, "bo", 1)]


@pytest.mark.parametrize(("fault", "total"), [("refused", 101), ("lost", 101), ("landed", 121)])
async def test_an_event_after_a_failed_commit_builds_on_what_is_stored(start, store, fault, total):
    engine = await start(metrics={"m": {}})
    await engine.metric_record("m", "ada", 1)
    store.faults = [fault]
    run = [engine.metric_record("m", "ada", 10) for _ in range(2)]
    errors = await asyncio.gather(*run, return_exceptions=True)
    assert [error.code for error in errors] == ["unavailable"] * 2
    await engine.metric_record("m", "ada", 100)
    assert standings(await engine.metric_top("m", "daily")) == [(1, "ada", total)]
