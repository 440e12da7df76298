"""Rollups, deletion and rebuilding, each of which takes many commits."""

import asyncio
from contextlib import suppress
from itertools import count

from rankwire.protocol import GetRollup, RankwireError
from tests.metrics.test_windows import ALWAYS, DAY_MS, NAMED, metrics
from tests.support import refused, standings, turns, until


async def fill(engine, players=600, **fields):
    await asyncio.gather(*(engine.metric_record("m", n, n, **fields) for n in range(players)))


async def test_a_rollup_is_whole_stays_as_it_was_and_is_replaced(start, clock, store):
    engine = await start(**metrics())
    with refused("not_found", "make one with metric.rollup"):
        await engine.metric_get_rollup("m", "weekly")
    await fill(engine, 1500)
    made = await engine.metric_rollup("m", "weekly", key="k")
    assert (made.total, made.start, made.rolled_up_at) == (1500, clock.now_ms(), clock.now_ms())
    await engine.metric_record("m", "late", 10**6)
    assert await engine.metric_rollup("m", "weekly", key="k") == made

    engine = await start(**metrics())
    span = {"start": made.start, "end": made.end}
    assert standings(await engine.metric_get_rollup("m", span, offset=1499)) == [(1500, "0", 0)]
    view = engine.watch(GetRollup("m", "weekly"))
    assert (await anext(view)).total == 1500
    await asyncio.gather(*(engine.tenant("default").metric_rollup("m", span) for _ in range(3)))
    assert (await anext(view)).entries == (await engine.metric_top("m", "weekly")).entries
    await engine.close()
    assert store.keys_in(b"metric\0default\0m\0\0rollup\0") == 1501


async def test_a_rollup_takes_its_place_in_the_order_sent(host):
    client = await (await host(**metrics())).client()
    _, made, _, read = await asyncio.gather(
        client.metric_record("m", "before", 1),
        client.metric_rollup("m"),
        client.metric_record("m", "after", 1),
        client.metric_get_rollup("m"),
    )
    assert (made.total, standings(read)) == (1, [(1, "before", 1)])


async def test_deleting_a_scope_or_a_metric_takes_all_that_came_of_it(start, store):
    engine = await start(**metrics())
    await fill(engine, 3, scopes=["", "D", "DE"])

    async def totals(scope):
        return [(await engine.metric_top("m", w, scope=scope)).total for w in (*NAMED, ALWAYS)]

    for scope in ("", "D", "DE"):
        await engine.metric_rollup("m", scope=scope)
        await engine.metric_get_rollup("m", scope=scope)
        await totals(scope)
    for scope in ("D", ""):
        await engine.metric_delete("m", scope)
        assert await totals(scope) == [0] * 5
        with refused("not_found"):
            await engine.metric_get_rollup("m", scope=scope)
    assert await totals("DE") == [3] * 5
    await engine.metric_delete("m")
    assert await totals("DE") == [0] * 5
    await engine.close()
    assert store.keys_in(b"metric") == 0


async def test_a_rollup_under_way_does_not_bring_back_what_is_deleted(start, store):
    engine = await start(**metrics())
    await fill(engine)
    store.slow_space = b"\0events"
    store.may_read.clear()
    rolling = asyncio.ensure_future(engine.tenant("default").metric_rollup("m"))
    await turns()
    await engine.metric_delete("m")
    await engine.metric_top("m")
    store.may_read.set()
    assert (await rolling).total == 0
    await engine.close()
    assert store.keys_in(b"metric\0default\0m\0\0rollup\0") == 0


async def test_a_rollup_that_arrives_with_a_deletion_keeps_no_deleted_event(start, store):
    engine = await start(**metrics())
    await fill(engine)
    await engine.metric_rollup("m")
    store.slow_space = b"\0events"
    store.may_read.clear()
    rolling = asyncio.ensure_future(engine.tenant("default").metric_rollup("m"))
    await asyncio.ensure_future(engine.metric_delete("m"))
    await engine.metric_top("m")
    again = asyncio.ensure_future(engine.metric_rollup("m"))
    await turns()
    store.may_read.set()
    assert [each.total for each in await asyncio.gather(rolling, again)] == [0, 0]


async def test_a_rollup_after_a_deletion_is_not_mixed_with_one_from_before(start, store):
    engine = await start(**metrics())
    for player in ("deleted", "deleted too"):
        await engine.metric_record("m", player, 1)
    store.slow_space = b"\0events"
    store.may_read.clear()
    before = asyncio.ensure_future(engine.tenant("default").metric_rollup("m"))
    await turns()
    await engine.metric_delete("m")
    for _ in range(2):  # so that both rollups are made after the same number of events
        await engine.metric_record("m", "kept", 1)
    after = asyncio.ensure_future(engine.metric_rollup("m"))
    await turns()
    store.may_read.set()
    await asyncio.gather(before, after)
    assert [each.player for each in (await engine.metric_get_rollup("m")).entries] == ["kept"]
    assert (await before).total == 1


async def cut_short(store, commits, work):
    """Whether the disk filled up before the work was done."""
    store.commits_left = commits
    try:
        await work()
    except RankwireError:
        return True
    finally:
        store.commits_left = None
    return False


async def test_a_rollup_cut_short_leaves_the_earlier_one_and_no_litter(start, store):
    engine = await start(**metrics())
    await engine.metric_record("m", 0, 0)
    await engine.metric_rollup("m")
    await fill(engine)
    for commits in count():
        failed = await cut_short(store, commits, lambda: engine.metric_rollup("m"))  # noqa: B023
        engine = await start(**metrics())
        page = await engine.metric_get_rollup("m", limit=1000)
        assert page.total == len(page.entries) == (1 if failed else 600)
        await engine._runtime.journal.tail.checkpoint()
        assert store.keys_in(b"metric\0default\0m\0\0rollup\0") == page.total
        if not failed:
            break
    assert commits > 1


async def test_a_deletion_cut_short_is_finished_at_start_up(start, store):
    engine = await start(**metrics())
    for day in range(400):
        await engine.metric_record("m", "ada", 1, at=day * DAY_MS)
    store.commits_left = 2
    await engine.metric_delete("m")
    with suppress(RankwireError):
        await engine.metric_top("m")
    await engine.close()
    assert store.keys_in(b"metric\0")
    store.commits_left = None
    engine = await start(**metrics())
    await until(lambda: not engine._runtime.jobs._again)
    await engine.close()
    assert store.keys_in(b"metric") == 0


async def test_a_rebuild_cut_short_is_right_under_either_settings(start, store):
    old, new = metrics(windows=["daily"]), metrics(windows=["daily"], order="asc")
    engine = await start(**old)
    for day in range(3):
        await fill(engine, 2, at=day * DAY_MS)

    async def leaders(settings):
        engine = await start(**settings)
        pages = [await engine.metric_top("m", "daily", now=day * DAY_MS) for day in range(3)]
        assert [page.total for page in pages] == [2, 2, 2]
        return {page.entries[0].player for page in pages}

    for commits in count():
        failed = await cut_short(store, commits, lambda: leaders(new))
        if commits % 2:
            assert await leaders(new) == {"0"}
        assert await leaders(old) == {"1"}
        if not failed:
            break
    assert commits > 2
