"""Costly reads: dropped when their caller goes, charged by their cost, and taken in turns."""

import asyncio
import gc

import pytest

from rankwire.protocol import MetricTop
from tests.support import API_KEY, refused, token, turns, until
from tests.support.stores import WatchedStore

ROWS = 600
TABLES = {
    "boards": {"b": {"public": True, "submit": "player"}},
    "metrics": {"m": {"public": True, "windows": []}},
}
NO_REFILL = {"read_rate": 0.001}


@pytest.fixture
def store():
    return WatchedStore()


@pytest.fixture
async def filled(start, store):
    """Six old seasons of a board and six scopes of a metric, each too long to read at once."""
    engine = await start(**TABLES)
    names = [f"s{n}" for n in range(6)]
    for name in names:
        await asyncio.gather(*(engine.submit("b", n, n, season=name) for n in range(ROWS)))
    await asyncio.gather(*(engine.metric_record("m", n, 1, scopes=names) for n in range(ROWS)))
    await engine.close()
    store.long_reads.clear()


def computed(name, end=2**42):
    return {"op": "metric.top", "metric": "m", "scope": name, "window": {"start": 0, "end": end}}


def old_season(name):
    return {"op": "top", "board": "b", "season": name}


either_kind = pytest.mark.parametrize("read", [computed, old_season])


def lines(server):
    return server.runtime.host.read_scheduler.loads, server.runtime.host.read_scheduler.ranges


def queued_in(server):
    return sum(len(line.running) + len(line._waiting) for line in lines(server))


async def ask(server, credential, request):
    """Returns when the read is running or in line."""
    wire, before = await server.wire(credential), queued_in(server)
    await wire.send({"id": 100, **request})
    await until(lambda: queued_in(server) > before)
    return wire


def calls(server):
    return sum(group.pending for group in server.runtime.host.groups.values())


@either_kind
@pytest.mark.parametrize("way", ["socket", "view", "http"])
async def test_reads_whose_callers_have_gone_are_dropped(host, store, filled, read, way):
    server = await host(**TABLES, limits={"concurrent_loads": 1})
    store.may_go_on.clear()
    stays = await ask(server, token("stays"), read("s0"))
    for n in range(1, 6):
        request = read(f"s{n}")
        if way == "http":
            http, op = await server.http(None), request.pop("op")
            posting = asyncio.ensure_future(http.post(f"/v1/{op}", json=request))
            await until(lambda: queued_in(server) == 2)
            posting.cancel()
        else:
            watched = request | {"op": "subscribe", "to": request["op"]}
            wire = await ask(server, None, watched if way == "view" else request)
            await wire.socket.close()
        await until(lambda: queued_in(server) == 1)
    store.may_go_on.set()
    assert (await stays.receive())["ok"]["total"] == ROWS
    await turns()
    assert store.long_reads == ["s0"]
    assert not calls(server)
    assert not server.runtime.dispatcher.waiting_reads._drops


@pytest.mark.parametrize(("read", "goes_on"), [(computed, False), (old_season, True)])
async def test_only_a_list_that_has_begun_to_load_is_finished(host, store, filled, read, goes_on):
    server = await host(**TABLES)
    store.may_go_on.clear()
    await (await ask(server, None, read("s0"))).socket.close()
    await until(lambda: not calls(server))
    await turns()
    assert queued_in(server) == goes_on
    store.may_go_on.set()
    await until(lambda: server.runtime.host.actor_cache.entries == ROWS * goes_on)


@either_kind
async def test_a_read_goes_on_for_those_who_still_wait(host, store, filled, read):
    server = await host(**TABLES)
    store.may_go_on.clear()
    first, second = await ask(server, None, read("s0")), await server.wire(None)
    await second.send({"id": 1, **read("s0")})
    await until(lambda: calls(server) == 2)
    await first.socket.close()
    await until(lambda: calls(server) == 1)
    store.may_go_on.set()
    assert (await second.receive())["ok"]["total"] == ROWS
    assert store.long_reads == ["s0"]


async def test_a_dropped_read_leaves_its_trip_to_the_store_alone(host, store, filled, caplog):
    server = await host(**TABLES)
    store.may_go_on.clear()
    wire = await ask(server, None, computed("s0"))
    await until(lambda: store.long_reads)
    await wire.socket.close()
    await until(lambda: not queued_in(server))
    await turns()
    assert store.held == 1
    store.away = True
    store.may_go_on.set()
    await until(lambda: not store.held)
    store.away = False
    await turns()
    gc.collect()
    assert "never retrieved" not in caplog.text


async def test_writes_among_dropped_reads_are_still_made_in_order(host, store, filled):
    server = await host(**TABLES)
    store.may_go_on.clear()
    wire = await ask(server, token(), old_season("s0"))
    submit = {"op": "submit", "board": "b", "score": 5}
    for request in (submit | {"metadata": 1}, old_season("s1"), submit | {"metadata": 2}):
        await wire.send({"id": 1, **request})
    await until(lambda: calls(server) == 4)
    await wire.socket.close()
    await until(lambda: not calls(server))
    [entry] = (await (await server.client()).top("b")).entries
    assert (entry.submits, entry.metadata, store.long_reads) == (2, 1, ["s0"])


async def test_a_read_that_spans_boards_is_dropped_with_its_parts(host, store, filled):
    server = await host(**TABLES)
    store.may_go_on.clear()
    wire = await ask(server, None, {"op": "player.records", "player": "1"})
    await until(lambda: calls(server) == 6)
    await wire.socket.close()
    await until(lambda: not calls(server) and not server.runtime.dispatcher.coroutines)
    assert len(store.long_reads) == 1


@either_kind
async def test_callers_take_turns_and_keys_do_not_wait_for_them(host, store, filled, read):
    server = await host(**TABLES, limits={"concurrent_loads": 1} | NO_REFILL)
    store.may_go_on.clear()
    greedy = [await ask(server, token("greedy"), read(f"s{n}")) for n in range(4)]
    others = [await ask(server, token("bo"), read("s4")), await ask(server, API_KEY, read("s5"))]
    await until(lambda: store.long_reads == ["s0", "s5"])
    store.may_go_on.set()
    for wire in greedy + others:
        assert (await wire.receive())["ok"]["total"] == ROWS
    assert store.long_reads == ["s0", "s5", "s4", "s1", "s2", "s3"]


@pytest.mark.parametrize("credential", [None, token("greedy")], ids=["spectator", "player"])
async def test_more_connections_give_a_caller_no_more_places(host, store, filled, credential):
    server = await host(**TABLES)
    store.may_go_on.clear()
    for n in range(3):
        await ask(server, credential, computed(f"s{n}"))
    await ask(server, token("bo"), computed("s3"))
    await until(lambda: store.long_reads == ["s0", "s3"])


async def test_a_key_that_wants_the_same_takes_it_to_the_front(host, store, filled):
    server = await host(**TABLES)
    store.may_go_on.clear()
    for n in range(3):
        await ask(server, token(), old_season(f"s{n}"))
    await (await server.wire()).send({"id": 1, **old_season("s2")})
    await until(lambda: store.long_reads == ["s0", "s2"])


@either_kind
async def test_long_reads_are_charged_to_their_caller_alone(host, filled, read):
    server = await host(**TABLES, limits={"read_burst": 2 * ROWS + 100} | NO_REFILL)
    greedy = await server.wire(token("greedy"))
    replies = [await greedy.request(**read(f"s{n}")) for n in range(5)]
    assert ["ok" in each for each in replies] == [True, True, True, False, False]
    error = replies[-1]["error"]
    assert (error["code"], "limits.read_rate" in error["message"]) == ("rate_limited", True)
    assert error["retry_after_ms"] > 0

    await greedy.ok(**read("s0"))  # which is in memory
    await greedy.ok("submit", board="b", score=1)
    await (await server.wire(token("bo"))).ok(**read("s3"))
    admin = await server.wire()
    for n in range(6):
        await admin.ok(**computed(f"s{n}", end=2**42 + 1))


@either_kind
async def test_more_connections_overdraw_no_further(host, store, filled, read):
    server = await host(**TABLES, limits={"read_burst": 2 * ROWS + 100} | NO_REFILL)
    store.may_go_on.clear()
    wires = [await ask(server, token(), read(f"s{n}")) for n in range(6)]
    await wires[-1].send({"id": 101, "op": "submit", "board": "b", "score": 1})
    store.may_go_on.set()
    replies = [await wire.receive(lambda reply: reply["id"] == 100) for wire in wires]
    assert ["ok" in each for each in replies] == [True] * 3 + [False] * 3
    assert (await wires[-1].receive(lambda reply: reply["id"] == 101))["ok"]["rank"] == 1


@pytest.mark.parametrize(("limit", "sockets"), [(100, 1), (1, 4)], ids=["large", "many"])
async def test_views_use_half_of_the_quota_and_leave_the_rest(host, filled, limit, sockets):
    server = await host(**TABLES, limits={"read_burst": 600, "views": 1} | NO_REFILL)
    admin, honest = await server.client(), await server.wire(token("bo"))
    await admin.top("b", season="s0")
    watched = old_season("s0") | {"op": "subscribe", "to": "top"}
    for n in range(sockets):
        await (greedy := await server.wire(token())).ok(**watched, limit=limit, offset=n)
    await honest.ok(**watched, limit=3)
    for n in range(60):
        await admin.submit("b", 1000 + n, "leader", season="s0")
        await honest.receive(lambda push, n=n: str(1000 + n) in str(push.get("data")))
    assert max(view.latest.seq for view in metered(server)) < 30
    await greedy.ok("top", board="b", season="s0", limit=100)
    await greedy.ok("top", board="b", season="s1")


def metered(server):
    views = server.runtime.views._views.values()
    return [view for view in views if view.is_one_of_many or view.request.limit == 100]


async def test_one_in_debt_can_still_read_what_is_small(host, filled):
    server = await host(**TABLES, limits={"read_burst": 300} | NO_REFILL)
    wire = await server.wire(token())
    await wire.ok(**computed("s0"))
    assert (await wire.error(**computed("s1")))["code"] == "rate_limited"
    assert (await wire.ok(**old_season("empty")))["total"] == 0


async def test_the_first_reader_of_a_huge_list_is_not_left_in_debt(host, filled):
    server = await host(**TABLES, limits={"read_burst": ROWS // 2} | NO_REFILL)
    wire = await server.wire(token())
    await wire.ok(**old_season("s0"))
    await wire.ok(**old_season("s1"))


@pytest.mark.parametrize(
    "request_",
    [
        old_season("s0") | {"limit": 1000},
        old_season("s0") | {"op": "around", "player": "300", "radius": 100},
        old_season("s0") | {"op": "subset", "players": [f"nobody{n}" for n in range(1000)]},
        old_season("s0") | {"op": "subscribe", "to": "top", "limit": 400},
    ],
    ids=lambda request: request["op"],
)
async def test_large_pages_are_charged_and_small_ones_are_not(host, filled, request_):
    server = await host(**TABLES, limits={"read_burst": 300} | NO_REFILL)
    await (await server.wire()).ok(**old_season("s0"))
    wire, http = await server.wire(token()), await server.http(token())
    replies = [await wire.request(**request_) for _ in range(4)]
    assert "ok" in replies[0]
    assert replies[-1]["error"]["code"] == "rate_limited"
    assert (await http.post("/v1/top", json={"board": "b", "limit": 100})).status_code == 429
    for _ in range(100):
        await wire.ok(**old_season("s0"))


async def test_a_page_costs_what_it_holds_and_not_what_was_asked(host):
    server = await host(**TABLES, limits={"read_burst": 300} | NO_REFILL)
    admin, ada = await server.client(), await server.client(token())
    await admin.submit("b", 1, "bo")
    for _ in range(50):
        await ada.top("b", 1000)
    await admin.submit("b", 2, "bo", metadata="x" * 16_000)
    wire = await server.wire(token())
    await wire.ok("top", board="b", limit=1000)
    assert (await wire.error("top", board="b", limit=1000))["code"] == "rate_limited"


async def test_searching_through_names_that_are_not_shown_is_charged(host):
    server = await host(boards={"*": {}}, limits={"read_burst": 300} | NO_REFILL)
    admin, wire = await server.client(), await server.wire(None)
    await asyncio.gather(*(admin.submit(f"b{n}", 1, "ada") for n in range(400)))
    assert (await wire.ok("boards", limit=1))["boards"] == []
    assert (await wire.error("boards", limit=1))["code"] == "rate_limited"


async def test_a_shared_view_does_not_depend_on_its_first_watchers_quota(host, filled):
    server = await host(**TABLES, limits={"read_burst": ROWS - 1} | NO_REFILL)
    greedy, admin = await server.client(token()), await server.client()
    question = MetricTop("m", {"start": 0, "end": 2**42}, scope="s0")
    views = [client.watch(question) for client in (greedy, admin)]
    for view in views:
        assert (await anext(view)).total == ROWS
    await admin.metric_record("m", "new", 1, scope="s0")
    assert (await asyncio.wait_for(anext(views[1]), 10)).total == ROWS + 1


@either_kind
async def test_a_shutdown_refuses_long_reads_and_finishes_writes(host, store, filled, read):
    server = await host(**TABLES)
    store.may_go_on.clear()
    reader, writer = await ask(server, API_KEY, read("s0")), await server.wire(token())
    store.may_commit.clear()
    await writer.send({"id": 9, "op": "submit", "board": "b", "score": 1})
    await until(lambda: calls(server) == 2)
    draining = asyncio.ensure_future(server.runtime.drain())
    assert (await reader.receive())["error"]["code"] == "unavailable"
    assert not draining.done()
    store.may_commit.set()
    assert (await writer.receive())["ok"]["rank"] == 1
    await draining
    with refused("unavailable"):
        server.runtime.node.check_in_service()
