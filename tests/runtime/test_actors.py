"""Loading, order, bounds and unloading."""

import asyncio
from datetime import timedelta

from rankwire.protocol import Top
from tests.support import refused, standings, turns, until


async def test_a_sessions_order_holds_while_it_waits_and_nobody_else_waits(start, store):
    engine = await start({"operator": "set"})
    await engine.submit("b", 1, "ada")
    store.slow_space = b"old"
    store.may_read.clear()
    slow = asyncio.ensure_future(engine.submit("b", 5, "ada", season="old"))
    behind = asyncio.ensure_future(engine.submit("b", 7, "ada"))
    await turns()

    assert (await engine.tenant("default").submit("b", 2, "ada")).score == 2
    assert not behind.done()
    store.may_read.set()
    await asyncio.gather(slow, behind)
    assert standings(await engine.top("b")) == [(1, "ada", 7)]


async def test_order_holds_across_keyed_writes_and_lists_that_load(start):
    engine = await start({"operator": "set"})
    answers = await asyncio.gather(
        *(
            engine.submit("b", n, "ada", scopes=["", f"s{n % 7}"], key=str(n) if n % 3 else None)
            for n in range(300)
        )
    )
    assert all(answer.improved for answer in answers)


async def test_a_full_mailbox_is_overloaded_for_its_own_board_only(start, store):
    engine = await start(boards={"*": {}}, limits={"mailbox": 5})
    store.may_commit.clear()
    writes = asyncio.gather(*(engine.submit("b", n, n) for n in range(5)))
    await turns()
    with refused("overloaded") as caught:
        await engine.submit("b", 9, "late")
    assert caught.value.retry
    assert (await engine.top("other")).total == 0
    store.may_commit.set()
    await writes
    assert (await engine.submit("b", 9, "late")).total == 6


async def test_a_batch_is_bounded_in_bytes(start, store):
    engine = await start(limits={"batch_bytes": 2048})
    await engine.submit("b", 0, "ada")
    writes = (engine.submit("b", n, n, metadata="x" * 1500) for n in range(3))
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert [getattr(result, "code", "ok") for result in results] == ["ok", "ok", "overloaded"]


async def test_idle_actors_leave_memory_and_their_views_stay_live(start, clock):
    engine = await start(boards={"*": {}})
    await engine.submit("idle", 1, "ada")
    await engine.submit("busy", 1, "ada")
    view = engine.watch(Top("idle"))
    await anext(view)
    for _ in range(3):
        await engine.top("busy")
        clock.advance(timedelta(minutes=4))
        await turns()
    groups = engine._runtime.host.groups
    await until(lambda: [name for kind, _, name in groups if kind == "board"] == ["busy"])

    await engine.submit("idle", 2, "bo")
    assert standings(await anext(view)) == [(1, "bo", 2), (2, "ada", 1)]


async def test_walking_old_seasons_stays_within_the_budget(start):
    engine = await start()
    await asyncio.gather(*(engine.submit("b", n, n, season=f"s{n % 20}") for n in range(200)))
    engine = await start(limits={"resident_entries": 35})
    for n in range(20):
        assert (await engine.top("b", season=f"s{n}")).total == 10
        assert engine._runtime.host.actor_cache.entries <= 35


async def test_a_write_that_needs_more_than_the_budget_still_lands(start):
    engine = await start(limits={"resident_actors": 1})
    answer = await engine.submit("b", 1, "ada", scopes=list("abcdefgh"), key="k")
    assert len(answer.lists) == 8


async def test_a_large_list_reloads_from_keys_and_tail_together(start):
    board = {"operator": "set", "ranks": "dense"}
    engine = await start(board)
    await asyncio.gather(*(engine.submit("b", n % 3000, n) for n in range(9000)))
    await engine.close()
    engine = await start(board)
    await asyncio.gather(*(engine.submit("b", -n, n) for n in range(8000, 11000)))
    pages = [await engine.top("b", 1000, offset) for offset in range(0, 11000, 1000)]

    engine = await start(board)
    assert [await engine.top("b", 1000, offset) for offset in range(0, 11000, 1000)] == pages
    assert pages[-1].entries[-1].rank == 6000
