"""Live and computed windows."""

import asyncio
import random
from datetime import timedelta

import pytest

from rankwire.protocol import MetricRank, MetricTop, RankwireError
from rankwire.server import ConfigError
from rankwire.server.metrics import MetricEvent, rank_events, resolve_window
from tests.metrics.test_rules import AGGREGATES
from tests.support import refused, standings, token, turns

DAY_MS = 86_400_000
NAMED = ["daily", "weekly", "monthly", "all-time"]
ALWAYS = {"start": -(10**13), "end": 10**13}


def metrics(**settings):
    return {"metrics": {"m": settings}}


def random_settings(rng):
    return {
        "windows": rng.sample(NAMED, rng.randrange(5)),
        "aggregates": rng.sample(AGGREGATES, rng.randrange(1, 6)),
        "order": rng.choice(["desc", "asc"]),
        "ties": rng.choice(["none", "first_event", "player"]),
        "timezone": rng.choice(["UTC", "America/Los_Angeles"]),
    }


@pytest.mark.parametrize("seed", range(12))
async def test_every_window_equals_the_pure_function(start, seed):
    """Through checkpoints, crashes and changes of settings."""
    rng, events = random.Random(seed), []
    settings = random_settings(rng)
    engine = await start(**metrics(**settings))

    def some_time():
        return rng.randrange(-40, 40) * DAY_MS // 2

    for _ in range(12):
        for _ in range(rng.randrange(25)):
            player, value = rng.randrange(8), rng.choice([1, 2, -3, 0.1, 1e17, -1e17])
            name, at = rng.choice([None, "A", "B"]), some_time()
            scopes = rng.choice([[""], ["DE"], ["", "DE"]])
            await engine.metric_record("m", player, value, name, at, scopes=scopes)
            events += [MetricEvent(player, value, at, name, scope) for scope in scopes]
        if (luck := rng.random()) < 0.3:
            await engine._runtime.journal.tail.checkpoint()
        elif luck < 0.7:
            change = rng.choice([*settings, None, None])
            settings |= {change: random_settings(rng)[change]} if change else {}
            engine = await start(**metrics(**settings))
        for _ in range(12):
            now, scope = some_time(), rng.choice(["", "DE"])
            window = rng.choice([*NAMED, {"start": now, "end": now + 9 * DAY_MS}])
            aggregate = rng.choice(settings["aggregates"] + AGGREGATES[:2])
            ties = rng.choice([None, None, "first_event", "player"])
            expected = rank_events(
                events,
                resolve_window(window, now, settings["timezone"]),
                aggregate=aggregate,
                order=settings["order"],
                ties=ties or settings["ties"],
                scope=scope,
            )
            asked = {
                "window": window,
                "aggregate": aggregate,
                "ties": ties,
                "scope": scope,
                "now": now,
            }
            page = await engine.metric_top("m", **asked, limit=3, offset=1)
            assert (page.entries, page.total) == (expected[1:4], len(expected))
            if expected:
                first = expected[0].player
                assert (await engine.metric_rank("m", first, **asked)).entry == expected[0]
                assert (await engine.metric_around("m", first, 9, **asked)).entries == expected


async def test_declared_windows_are_not_computed(start, store):
    engine = await start(**metrics())
    await engine.metric_record("m", "ada", 5)
    store.slow_space = b"\0events"
    store.may_read.clear()
    engine = await start(**metrics())
    for window in NAMED:
        assert standings(await engine.metric_top("m", window)) == [(1, "ada", 5)]


async def test_a_computed_window_reads_only_its_range_and_only_once(start, store, monkeypatch):
    engine = await start(**metrics(windows=[]))
    await asyncio.gather(*(engine.metric_record("m", n % 50, 1, at=n) for n in range(6000)))
    await engine._runtime.journal.tail.checkpoint()
    await asyncio.gather(*(engine.metric_record("m", n % 50, 1, at=n) for n in range(0, 6000, 5)))
    rows, read = [], store.range

    async def counted(space, *bounds):
        page = await read(space, *bounds)
        rows.extend(page if space.endswith(b"\0events") else ())
        return page

    monkeypatch.setattr(store, "range", counted)
    window = {"start": 1000, "end": 4000}
    pages = [await engine.metric_top("m", window, limit=25, offset=offset) for offset in (0, 25)]
    assert sum(entry.score for page in pages for entry in page.entries) == 3600
    assert len(rows) == 3000


async def test_a_slow_computation_delays_only_who_asked_and_is_one_moments_answer(host, store):
    hosted = await host(**metrics())
    asker, other = await hosted.client(), await hosted.client()
    await asker.metric_record("m", "ada", 1)
    store.slow_space = b"\0events"
    store.may_read.clear()
    slow = asyncio.ensure_future(asker.metric_top("m", ALWAYS))
    behind = asyncio.ensure_future(asker.metric_record("m", "ada", 100))
    for _ in range(5):
        await other.metric_top("m")
    await other.metric_record("m", "ada", 10)
    await hosted.runtime.journal.tail.checkpoint()
    later = asyncio.ensure_future(other.metric_top("m", ALWAYS))
    await turns()
    assert not slow.done()
    assert not behind.done()
    store.may_read.set()
    assert (await slow).entries[0].score == 1
    assert (await later).entries[0].score in (11, 111)
    assert (await asker.metric_top("m", ALWAYS)).entries[0].score == 111


async def test_many_questions_at_once_take_turns_and_leave_little_behind(start):
    engine = await start(**metrics(windows=[]))
    for at in range(30):
        await engine.metric_record("m", "ada", 1, at=at)
    asking = (
        engine.tenant("default").metric_top("m", {"start": 0, "end": n}) for n in range(1, 31)
    )
    assert [page.entries[0].score for page in await asyncio.gather(*asking)] == list(range(1, 31))
    assert len(engine._runtime.host.actor_cache) < 20


async def test_windows_can_be_watched_and_move_on_by_themselves(start, clock):
    engine = await start(**metrics())
    reads = MetricTop("m", "daily"), MetricRank("m", "ada", "daily", "max")
    live, computed = views = [engine.watch(read) for read in reads]
    assert [(await anext(view)).total for view in views] == [0, 0]
    await engine.metric_record("m", "ada", 5)
    assert standings(await anext(live)) == [(1, "ada", 5)]
    assert (await anext(computed)).entry.score == 5
    clock.advance(timedelta(days=1))
    for view in views:
        assert ((answer := await anext(view)).total, answer.start) == (0, clock.now_ms())


async def test_an_event_counts_once_everywhere_or_nowhere(start, store):
    engine = await start(**metrics(aggregates=["count", "sum"]))
    first = await engine.metric_record("m", "ada", 1e308, key="k")
    assert await engine.metric_record("m", "ada", 1e308, key="k") == first
    with refused("conflict"):
        await engine.metric_record("m", "ada", 2, key="k")
    with refused("overflow"):
        await engine.metric_record("m", "ada", 1e308, at=0)
    store.faults = ["refused"]
    with refused("unavailable"):
        await engine.metric_record("m", "ada", 1)
    for window in (*NAMED, ALWAYS):
        assert standings(await engine.metric_top("m", window, "count")) == [(1, "ada", 1)]


async def test_an_overflow_in_a_computed_sum_refuses_only_that_question(start):
    engine = await start(**metrics(aggregates=["max"]))
    for _ in range(2):
        await engine.metric_record("m", "ada", 1e308)
    calls = engine.metric_top("m"), engine.metric_rollup("m"), engine.metric_record("m", "bob", 1)
    top, rollup, recorded = await asyncio.gather(*calls, return_exceptions=True)
    assert (top.code, rollup.code) == ("overflow", "overflow")
    assert not isinstance(recorded, RankwireError)


@pytest.mark.parametrize(
    "fields",
    [
        {"value": float("inf")},
        {"value": True},
        {"value": "1"},
        {"value": 2**53 + 1},
        {"player": ""},
        {"at": "9999-12-31T00:00Z"},
        {"scope": "a\0b"},
        {"scope": "DE", "scopes": [""]},
        {"name": "x" * 200},
    ],
    ids=str,
)
async def test_a_bad_event_changes_nothing(start, fields):
    engine = await start(**metrics())
    with refused("bad_request"):
        await engine.metric_record("m", **{"player": "ada", "value": 1} | fields)
    assert (await engine.metric_top("m", ALWAYS)).total == 0


async def test_who_may_read_and_write(host):
    hosted = await host(metrics={"open": {"public": True}, "xp": {}, "kills-*": {}})
    server, player, spectator = [await hosted.client(*t) for t in ((), (token("ada"),), (None,))]
    await server.metric_record("xp", "ada", 5)
    await server.metric_record("kills-red", "ada", 5)
    assert (await player.metric_rank("xp")).entry.score == 5
    assert (await (await hosted.client(tenant="other")).metric_top("xp")).total == 0
    for call in (
        player.metric_record("xp", "ada", 1),
        player.metric_rollup("xp"),
        spectator.metric_top("xp"),
    ):
        with refused("forbidden"):
            await call
    with refused("not_found", "did you mean 'xp'"):
        await server.metric_top("xpp")
    listed = [[m.metric for m in (await c.metric_list()).metrics] for c in (player, spectator)]
    assert listed == [["kills-red", "open", "xp"], ["open"]]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"windows": ["alltime"]}, "did you mean 'all-time'"),
        ({"aggregates": ["sum", "sum"]}, "metrics.m.aggregates: one is named twice"),
        ({"timezone": "Berlin"}, "metrics.m.timezone"),
    ],
)
async def test_senseless_settings_are_refused(start, settings, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await start(**metrics(**settings))


async def test_a_wrong_choice_is_told_the_right_ones(start):
    with refused("bad_request", "`window` cannot be 'all_time'; did you mean 'all-time'"):
        await (await start(**metrics())).metric_top("m", "all_time")


async def test_a_sum_that_overflows_in_a_new_window_does_not_shut_the_metric(start):
    engine = await start(**metrics(windows=["daily"]))
    for day in range(2):
        await engine.metric_record("m", "ada", 1e308, at=day * DAY_MS)
    engine = await start(**metrics())
    await engine.metric_record("m", "ada", -1e308)
    assert standings(await engine.metric_top("m")) == [(1, "ada", 1e308)]


async def test_watched_windows_are_not_computed_again_for_events_outside_them(start):
    engine = await start(**metrics())
    await engine.metric_record("m", "ada", 1)
    views = [engine.watch(MetricTop("m", {"start": 0, "end": end})) for end in range(1, 20)]
    for view in views:
        await anext(view)
    [metric] = [group for group in engine._runtime.host.groups.values() if group.name == "m"]
    computed = list(metric._computed)
    await engine.metric_record("m", "ada", 1)
    await turns(500)
    assert metric._computed == computed
    assert len(computed) == len(views)
