"""A view of part of a list sleeps through the writes that cannot change it, and no others."""

import asyncio
import random
from contextlib import suppress
from datetime import timedelta

import pytest

from rankwire.protocol import (
    Around,
    BanPlayer,
    DeleteRecord,
    Increment,
    Rank,
    RankwireError,
    RenamePlayer,
    ResetBoard,
    SeedBuckets,
    SetRecord,
    Submit,
    Subset,
    Top,
    UnbanPlayer,
)
from rankwire.server.runtime import Route, Spans
from rankwire.server.runtime.views import _views
from tests.support import turns, until

PLAYERS = range(24)
BOARDS = {
    "plain": {"operator": "set"},
    "best": {"operator": "best", "ties": "latest", "order": "asc"},
    "buckets": {"operator": "set", "buckets": {"size": 9}},
    "seasons": {"operator": "set", "season": {"calendar": "weekly"}, "all_time": True},
}


def questions(kind, rng):
    reads = [Top("b", limit=3, offset=offset) for offset in (0, 5, 12, 22, 40)]
    reads += [Subset("b", rng.sample(PLAYERS, size)) for size in (1, 2, 3)]
    for player in rng.sample(PLAYERS, 8):
        reads += [Rank("b", player), Around("b", player, player % 3)]
        if kind == "buckets":
            reads += [Rank("b", player, within="global")]
            reads += [Top("b", limit=2, offset=player % 3, within="bucket", player=player)]
        elif kind == "seasons":
            reads += [Around("b", player, 1, season="")]
    return reads


def any_write(kind, rng, score_max):
    """Most are short moves, which leave most views asleep."""
    player, score = rng.choice(PLAYERS), rng.randrange(score_max)
    weighted = [
        (40, Increment("b", rng.choice([-2, -1, 0, 1, 2]), player)),
        (20, Submit("b", score, player, metadata=rng.choice([None, "x" * 500]))),
        (3, SetRecord("b", score, player)),
        (3, DeleteRecord("b", player)),
        (1, BanPlayer(player)),
        (4, UnbanPlayer(player)),
        (2, RenamePlayer(player, f"n{score}")),
        (0.2, ResetBoard("b")),
        (3 * (kind == "buckets"), SeedBuckets("b", [player])),
    ]
    return rng.choices([write for _, write in weighted], [weight for weight, _ in weighted])[0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("ranks", ["ordinal", "competition", "dense"])
@pytest.mark.parametrize("kind", BOARDS)
async def test_every_view_equals_a_fresh_read_after_any_writes(
    start, store, clock, cleanup, kind, ranks, seed
):
    rng, score_max = random.Random(f"{kind} {ranks} {seed}"), (8, 30)[seed % 2]
    engine = await start(BOARDS[kind] | {"ranks": ranks}, limits={"page_bytes": 1024})
    await asyncio.gather(*(engine.submit("b", rng.randrange(score_max), n) for n in PLAYERS[:20]))
    reads, shown = questions(kind, rng), {}
    if kind != "seasons":  # a cursor is for one season
        reads.append(Top("b", limit=3, cursor=(await engine.top("b", limit=2)).next))

    async def watch(number):
        async for answer in engine.watch(reads[number]):
            shown[number] = answer

    async def attempt(request):
        with suppress(RankwireError):
            await engine.call(request)

    async def look_in(read):
        """A second subscriber reads the view too, perhaps before its refresh."""
        with suppress(RankwireError):
            await anext(watching := engine.watch(read))
            await watching.aclose()

    async def is_up_to_date():
        with suppress(RankwireError):  # while the store recovers
            fresh = await asyncio.gather(*map(engine.call, reads))
            return fresh == [shown.get(number) for number in range(len(reads))]

    for number in range(len(reads)):
        cleanup.callback(asyncio.create_task(watch(number)).cancel)
    for _ in range(150):
        if rng.random() < 0.03:
            store.faults.append(rng.choice(["refused", "lost", "landed"]))
        if rng.random() < 0.01:
            clock.advance(timedelta(weeks=1))
        writes = [any_write(kind, rng, score_max) for _ in range(rng.choice([1, 1, 1, 2, 4]))]
        await asyncio.gather(*map(attempt, writes), look_in(rng.choice(reads)))
        if rng.random() < 0.8:  # or the next writes come during the round
            await until(is_up_to_date)


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_touched_spans_wake(seed):
    class Owner:
        forgotten = False

    def any_span():
        first = rng.randrange(2000)
        return first, first + rng.choice([0, 1, 7, 8, 30, 500]) * rng.randrange(2)

    rng, spans, owner, asleep = random.Random(seed), Spans(), Owner(), {}
    for _ in range(100):
        for view in [*spans.awake, *rng.sample(range(300), 10)]:
            asleep[view] = any_span()
            spans.sleep(view, owner, asleep[view], None)
        spans.forget(leaving := rng.choice(list(asleep)))
        del asleep[leaving]
        touches = [any_span() for _ in range(rng.randrange(5))]
        for span in touches:
            spans.touch(span)
        list(spans.wake())
        assert spans.awake.keys() == {
            view
            for view, (first, last) in asleep.items()
            if any(low <= last and first <= high for low, high in touches)
        }


def test_more_touches_than_are_kept_still_wake_their_views():
    class Owner:
        forgotten = False

    spans, owner = Spans(), Owner()
    for view in range(0, 15_000, 3):
        spans.sleep(view, owner, (view, view), None)
        spans.touch((view, view))
    list(spans.wake())
    assert len(spans.awake) == 5000


def note_players(server, op, note):
    """Calls `note` with the player of each `op` that is answered."""
    [route] = [each for each in server.runtime.dispatcher.routes.values() if each.op.name == op]

    def handle(group, call, request):
        note(request.player)
        return route.handle(group, call, request)

    server.runtime.add_routes([Route(route.request, handle, route.locate)])


async def watched_ranks(host, count, **board):
    """Player n has rank n. One connection watches each."""
    server = await host({"operator": "set", "order": "asc"} | board)
    wire, writer = await server.wire(), await server.client()
    await asyncio.gather(*(writer.submit("b", 10 * n, n) for n in range(1, count + 1)))
    for n in range(1, count + 1):
        await wire.ok("subscribe", to="rank", board="b", player=n)
    return server, wire, writer


@pytest.mark.parametrize(
    ("ranks", "woken"),
    [("ordinal", range(9, 14)), ("competition", range(9, 14)), ("dense", range(9, 21))],
)
async def test_a_move_wakes_only_the_views_of_the_ranks_that_it_passes(host, ranks, woken):
    server, wire, writer = await watched_ranks(host, 20, ranks=ranks)
    answered = set()
    note_players(server, "rank", answered.add)
    await writer.submit("b", 1000, "last")
    for _ in range(20):
        assert (await wire.push())["data"]["total"] == 21
    answered.clear()

    await writer.submit("b", 95, 12)
    for _ in range(3):
        await wire.push()
    await until(lambda: len(answered) >= len(woken))
    await turns()
    assert answered == set(woken)


async def test_a_players_own_write_does_not_wait_for_its_turn_in_a_round(host):
    server, wire, writer = await watched_ranks(host, 20)
    await writer.submit("b", 1000, "last")
    for _ in range(20):
        await wire.push()
    answered = []
    note_players(server, "rank", answered.append)

    await writer.submit("b", 5, 20)
    await until(lambda: len(set(answered)) == 20)
    assert 20 in answered[:2]


async def test_a_list_that_nobody_watches_any_more_reports_no_writes(host):
    server, wire, writer = await watched_ranks(host, 1)
    await writer.submit("b", 5, 1)
    await wire.push()
    [board] = [each for each in server.runtime.host.groups.values() if each.address[0] == "board"]
    [listed] = [each for each in board.actors.values() if getattr(each, "spans", None)]
    await wire.socket.close()
    await until(lambda: listed.spans is None)


async def test_a_view_of_a_bucket_follows_a_seat_that_has_no_score(host):
    server = await host(BOARDS["buckets"])
    wire = await server.wire()
    await wire.ok("subscribe", to="rank", board="b", player="ada")
    await wire.ok("subscribe", to="top", board="b")
    await wire.ok("submit", board="b", player="bo", score=1)
    assert (await wire.push())["data"]["total"] == 1
    await wire.ok("bucket.seed", board="b", players=["ada"])
    assert (await wire.push())["data"]["bucket"] == 2


async def test_a_players_own_write_is_pushed_in_the_rest_after_a_long_round(host, monkeypatch):
    class SlowRound(_views._RoundPacer):
        def __init__(self):
            super().__init__()
            self.worked_s = 3600

    monkeypatch.setattr(_views, "_RoundPacer", SlowRound)
    _, wire, writer = await watched_ranks(host, 2)
    await writer.submit("b", 1000, "last")
    for _ in range(2):
        await wire.push()
    await writer.submit("b", 5, 2)
    assert (await wire.push())["data"]["entry"]["score"] == 5
    assert await wire.pushes() == []
