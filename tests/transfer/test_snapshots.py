"""`snapshot` shows one instant, while scores keep arriving."""

import asyncio
import random
from datetime import timedelta

import pytest

from rankwire.protocol import ImportRow
from rankwire.server.transfer import _snapshots
from tests.support import refused

SUMS = {"operator": "increment", "season": {"manual": True}, "all_time": True}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(_snapshots, "_ITEMS_A_PAGE", 7)


async def read(engine, between, **named):
    """Return each list's scores, as a client puts the pages together."""
    lists, page = {}, None
    while page is None or page.next:
        page = await engine.snapshot(cursor=page and page.next, **named)
        for each in page.records:
            lists[each.season, each.scope, each.player] = each.record and each.record.score
        await between()
    return {key: score for key, score in lists.items() if score is not None}


@pytest.mark.parametrize("seed", range(4))
async def test_the_pages_together_are_a_state_that_the_board_has_had(start, seed):
    engine, rng, model, states = await start(SUMS), random.Random(seed), {}, []
    season = "s1"

    async def play():
        nonlocal season
        player, dice = f"p{rng.randrange(30)}", rng.random()
        if dice < 0.02:
            season = (await engine.season_roll("b", season)).season
        elif dice < 0.1:
            await engine.record_delete("b", player, season="", only=True)
            model.pop(("", "", player), None)
        else:
            await engine.submit("b", 1, player, scopes=(scopes := ["", rng.choice("XYZ")]))
            for key in [(each, scope, player) for each in (season, "") for scope in scopes]:
                model[key] = model.get(key, 0) + 1
        if dice > 0.9:
            await engine._runtime.journal.tail.checkpoint()
        states.append(dict(model))

    for _ in range(60):
        await play()
    del states[:]
    found = await read(engine, play, board="b")
    assert found in states[len(states) // 3 :]


async def test_a_page_can_be_asked_for_again_but_not_by_another_or_too_late(start, clock):
    engine = await start()
    await asyncio.gather(*(engine.submit("b", n, n) for n in range(30)))
    first = await engine.snapshot("b")
    assert await engine.snapshot("b", first.next) == await engine.snapshot("b", first.next)
    with refused("conflict", "something else"):
        await engine.tenant("other").snapshot("b", first.next)
    with refused("bad_request", "as it is"):
        await engine.snapshot("b", first.next + "0")
    clock.advance(timedelta(seconds=61))
    with refused("conflict", "has ended"):
        await engine.snapshot("b", first.next)


@pytest.mark.parametrize("change", ["board_reset", "player_erase"])
async def test_a_deletion_meanwhile_ends_it(start, change):
    engine = await start()
    await asyncio.gather(*(engine.submit("b", n, f"p{n}") for n in range(30)))
    first = await engine.snapshot("b")
    await getattr(engine, change)("b" if change == "board_reset" else "p29")
    await engine.top("b")
    with refused("conflict", "start again"):
        await engine.snapshot("b", first.next)


async def test_only_so_many_are_open_at_once(start):
    engine = await start(metrics={"xp": {}})
    await engine.metric_import("xp", "s", 0, [ImportRow(n, 1) for n in range(20)])
    for _ in range(40):
        assert (await engine.snapshot("b")).next is None
    for _ in range(_snapshots._RUNNING_MAX):
        await engine.snapshot(metric="xp")
    with refused("overloaded"):
        await engine.snapshot(metric="xp")
