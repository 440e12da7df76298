import asyncio
from datetime import timedelta

from rankwire.protocol import ListEvents
from tests.support import refused, token, until

MANUAL = {"season": {"manual": True}}


async def roll(api, times=1, board="b"):
    for _ in range(times):
        await api.season_roll(board, (await api.season(board)).season)


def seasons(page):
    return [event.data["season"] for event in page.events]


async def test_a_cursor_gives_each_event_once_now_and_later(start):
    engine = await start(MANUAL)
    assert ((empty := await engine.events_list()).events, empty.next) == ([], None)
    await roll(engine, 3)
    first = await engine.events_list(limit=2)
    second = await engine.events_list(first.next, limit=2)
    end = await engine.events_list(second.next)
    assert [seasons(first), seasons(second), seasons(end)] == [["s1", "s2"], ["s3"], []]
    assert [first.more, second.more, end.more] == [True, False, False]
    engine = await start(MANUAL)
    await roll(engine)
    assert seasons(await engine.events_list(end.next)) == ["s4"]


async def test_a_reader_that_races_many_boards_skips_nothing(start):
    engine, seen = await start(boards={"*": MANUAL}), []
    rolling = asyncio.gather(*(roll(engine, 5, f"b{n}") for n in range(20)))
    view = engine.watch(ListEvents(limit=1000))
    while len(seen) < 100:
        seen += (await engine.events_list(seen[-1].id if seen else None, limit=7)).events
    await rolling
    assert len({(event.data["board"], event.data["season"]) for event in seen}) == 100
    assert (await anext(view)).events == seen


async def test_each_tenant_has_a_log_that_only_its_servers_read(host):
    hosted = await host(MANUAL)
    ours, theirs = await hosted.client(), await hosted.client(tenant="other")
    await roll(ours)
    assert (await theirs.events_list()).events == []
    await roll(theirs)
    [event] = (await theirs.events_list()).events
    assert event.tenant == "other"
    with refused("not_found", "another tenant"):
        await ours.events_list(event.id)
    with refused("bad_request", "not the id of an event"):
        await ours.events_list("7")
    with refused("forbidden"):
        await (await hosted.client(token())).events_list()


async def test_a_page_is_bounded_in_bytes(start):
    engine = await start(MANUAL, limits={"page_bytes": 1024})
    for _ in range(3):
        await engine.submit("b", 1, "ada", metadata="x" * 600)
        await roll(engine)
    assert (seasons(page := await engine.events_list()), page.more) == (["s1", "s2"], True)
    assert len((await engine.history("b")).seasons) == 2


async def test_the_log_is_bounded_by_count_and_says_what_a_reader_missed(start, store):
    engine = await start(MANUAL, limits={"events_kept": 3})
    await roll(engine)
    cursor = (await engine.events_list()).next
    await roll(engine, 6)
    page = await engine.events_list(cursor)
    assert (seasons(page), page.missed) == (["s5", "s6", "s7"], 3)
    await engine.close()
    assert (store.keys_in(b"events\0"), store.keys_in(b"outbox")) == (3, 0)


async def test_the_log_is_bounded_by_age(start, clock, store):
    engine = await start(MANUAL, limits={"event_ttl": "10d"})
    for count in (40, 2):
        await roll(engine, count)
        await engine.events_list()
        clock.advance(timedelta(days=6))
    assert seasons(await engine.events_list()) == ["s41", "s42"]
    clock.advance(timedelta(days=6))
    assert seasons(await engine.events_list()) == []
    await engine.close()
    assert (store.keys_in(b"events\0"), store.keys_in(b"timers")) == (0, 0)


async def test_age_alone_drops_no_event_that_is_still_owed(start, clock, receiver):
    receiver.answer = lambda event: 500
    engine = await start(MANUAL, webhooks=[receiver.settings(retries=["1h"], name="w")])
    await roll(engine)
    await until(lambda: receiver.events)
    clock.advance(timedelta(days=1000))
    assert seasons(await engine.events_list()) == ["s1"]
