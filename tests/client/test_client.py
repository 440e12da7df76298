"""The Python clients, against real servers."""

import asyncio
import math
import multiprocessing
import random
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import pytest

from rankwire.client import BlockingClient, Client
from rankwire.client._connection import Connection
from rankwire.protocol import Around, Top
from tests.support import API_KEY, refused, standings, token, turns, until


@pytest.fixture
def frames(monkeypatch):
    """How many requests each frame held."""
    sizes, send = [], Connection.send
    monkeypatch.setattr(
        Connection, "send", lambda link, frame: sizes.append(len(frame)) or send(link, frame)
    )
    return sizes


async def test_calls_made_together_share_frames_within_the_servers_limits(host, frames):
    server = await host(limits={"frame_requests": 100, "frame_bytes": 16_384})
    client = await server.client()
    await asyncio.gather(*(client.submit("b", n, n) for n in range(250)))
    assert frames == [1, 100, 100, 50]
    await asyncio.gather(*(client.submit("b", n, n, metadata="x" * 7000) for n in range(4)))
    assert frames[4:] == [2, 2]


@pytest.mark.parametrize("codec", ["json", "msgpack"])
async def test_a_request_that_cannot_be_sent_fails_alone(host, codec):
    client = await (await host({"score": "int64"})).client(codec=codec)
    results = await asyncio.gather(
        client.submit("b", 2**70, "ada"),
        client.submit("b", 1, "ada", metadata=object()),
        client.submit("b", 1, "\ud800"),
        client.submit("b", 1, "ada", metadata="x" * 2**20),
        client.submit("b", 2**63 - 1, "ada"),
        return_exceptions=True,
    )
    assert [error.code for error in results[:4]] == [
        "overflow",
        "bad_request",
        "bad_request",
        "too_large",
    ]
    assert results[4].score == str(2**63 - 1)


async def test_a_write_whose_answer_was_lost_applies_once(host, store):
    server = await host()
    client = await server.client()
    store.may_commit.clear()
    write = asyncio.ensure_future(client.increment("b", 1, "ada"))
    await until(lambda: any(group.stage for group in server.runtime.host.groups.values()))
    server.cut_connections()
    store.may_commit.set()
    assert (await write).score == 1
    assert (await client.rank("b", "ada")).entry.submits == 1


@pytest.mark.parametrize("seed", range(4))
async def test_order_and_count_hold_through_every_kind_of_retry(host, store, seed):
    rng = random.Random(seed)
    board = {"operator": "set", "submit": "player"}
    server = await host(board, limits={"mailbox": 40, "rate": 2000, "rate_burst": 60})
    client = await server.client(token(), timeout=60)
    writes = []
    for score in range(300):
        key = str(score) if rng.random() < 0.2 else None
        writes.append(asyncio.ensure_future(client.submit("b", score, key=key)))
        await turns(rng.choice([0, 0, 0, 30]))
        if rng.random() < 0.02:
            store.faults.append(rng.choice(["refused", "lost", "landed"]))
        elif rng.random() < 0.005:
            server.cut_connections()
    assert all(answer.improved for answer in await asyncio.gather(*writes))
    entry = (await client.rank("b")).entry
    assert (entry.score, entry.submits) == (299, 300)


async def test_a_timeout_says_what_is_known_and_the_client_goes_on(host, store):
    client = await (await host()).client(timeout=0.2)
    store.may_commit.clear()
    with refused("unavailable", r"no answer in 0.2 s \(the write may or may not"):
        await client.increment("b", 1, "ada")
    store.may_commit.set()
    assert (await client.increment("b", 1, "ada")).score == 2


async def test_each_call_gets_the_whole_timeout(host, store):
    client, loop = await (await host()).client(timeout=0.2), asyncio.get_running_loop()
    await client.submit("b", 1, "ada")  # its deadline comes first, and must expire nothing
    store.may_commit.clear()

    async def waited_s():
        started = loop.time()
        with refused("unavailable", "no answer in 0.2 s"):
            await client.increment("b", 1, "ada")
        return loop.time() - started

    first = asyncio.create_task(waited_s())
    await client.boards()
    assert min(await asyncio.gather(first, waited_s())) > 0.199
    assert await waited_s() > 0.199
    store.may_commit.set()


async def test_reads_go_on_while_writes_wait_for_the_disk(host, store):
    server = await host()
    client = await server.client()
    store.full = True
    write = asyncio.ensure_future(client.submit("b", 1, "ada"))
    await until(lambda: server.runtime.journal.read_only)
    assert (await client.top("b")).total == 0
    store.full = False
    assert (await write).rank == 1


async def test_views_rebuild_diffs_and_survive_a_reconnection(host):
    server = await host()
    client, writer = await server.client(), await server.client()
    await asyncio.gather(*(writer.submit("b", n, n) for n in range(50)))
    views = [
        client.watch(Top("b", 50)),
        client.watch(Top("b", 50)),
        client.watch(Around("b", 25, 20)),
    ]
    for view in views:
        await anext(view)
    for n in range(6):
        if n == 3:
            server.cut_connections()
        await writer.submit("b", 100 + n, n)
        assert await anext(views[0]) == await anext(views[1]) == await writer.top("b", 50)
        assert await anext(views[2]) == await writer.around("b", 25, 20)

    await views.pop(0).aclose()
    await writer.submit("b", 999, "ada")
    assert (await anext(views[0])).entries[0].player == "ada"
    for view in views:
        await view.aclose()
    await until(lambda: not len(server.runtime.views))


async def test_a_view_raises_its_refusal_and_ends_with_the_client(host):
    client = await (await host()).client()
    with refused("not_found"):
        await anext(client.watch(Top("nope")))
    async with aclosing(client.watch(Top("b"))) as view:
        await anext(view)
        await client.close()
        assert [page async for page in view] == []
    with refused("bad_request", "closed"):
        await client.top("b")


async def test_a_call_that_is_given_up_says_whether_and_when_to_retry(host):
    client = await (await host(limits={"rate": 1, "rate_burst": 2})).client(token())
    calls = [asyncio.create_task(client.submit("b", n)) for n in range(20)]
    waiting = client._queue._pending.values()
    held = await until(lambda: next((each for each in waiting if each.last_error), None))
    timed_out = held.explain(held.last_error)
    assert (timed_out.code, timed_out.retry) == ("rate_limited", True)
    assert timed_out.retry_after_ms > 0

    await client.close()
    closed = (await asyncio.gather(*calls, return_exceptions=True))[-1]
    assert (closed.code, closed.retry) == ("unavailable", False)


async def test_a_token_function_renews_the_token_on_the_same_socket(host):
    server, issued = await host(), []

    async def fresh():
        issued.append(token(ttl=3600 if issued else 1.5))
        return issued[-1]

    client = await server.client(fresh)
    [connection] = server.connections
    expiry = connection._session.caller.expires_at_s
    await until(lambda: connection._session.caller.expires_at_s > expiry)
    assert (await client.top("b")).total == 0
    assert (len(issued), server.connections) == (2, {connection})


async def test_a_fixed_token_that_expires_ends_views_with_the_reason(host):
    client = await (await host()).client(token(ttl=1.2))
    with refused("unauthenticated", "expired"):
        [page async for page in client.watch(Top("b"))]


async def test_connecting_fails_at_once_with_the_cause(host):
    server = await host()
    with refused("unauthenticated"):
        await server.client("not-a-key")
    with refused("unauthenticated"):
        await Client(server.url, token="not-a-key").top("b")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with refused("unavailable", "is the server running"):
            await Client(f"127.0.0.1:{unused.getsockname()[1]}").connect()
    with refused("bad_request", "not a URL"):
        Client("ftp://127.0.0.1")


def test_the_blocking_client_serves_threads_and_outlives_a_restart(site):
    with BlockingClient(site.start().url, token=lambda: API_KEY) as client:
        view = client.watch(Top("b"))
        assert next(view).total == 0
        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(lambda _: client.increment("b", 1, "ada"), range(100)))
        assert sorted(answer.score for answer in answers) == list(range(1, 101))
        site.kill()
        site.start()
        client.increment("b", 1, "ada")
        assert next(page for page in view if standings(page) == [(1, "ada", 101)])
        with refused("bad_request"):
            client.submit("b", "one", "ada")
    assert list(view) == []
    with refused("bad_request", "closed"):
        client.top("b")


@pytest.mark.parametrize("metadata", [math.nan, b"x", {1: 2}, "deep"], ids=str)
async def test_json_coerces_nothing_and_spoils_no_frame(host, metadata):
    if metadata == "deep":
        for _ in range(300):
            metadata = [metadata]
    client = await (await host()).client(codec="json")
    with refused("bad_request"):
        await client.submit("b", 1, "ada", metadata={"a": metadata})


async def test_a_read_does_not_pass_a_write_that_was_told_to_slow_down(host):
    server = await host({"submit": "player"}, limits={"rate": 100, "rate_burst": 1})
    client = await server.client(token())
    for score in range(8):
        _, standing = await asyncio.gather(client.submit("b", score), client.rank("b"))
        assert standing.entry.score == score


async def test_a_view_begun_behind_a_refused_write_is_subscribed_once(host, monkeypatch):
    server = await host()
    client, journal = await server.client(), server.runtime.journal
    await client.submit("b", 1, "ada")
    monkeypatch.setattr(journal.batch, "size_bytes", 2**40)  # so that writes are `overloaded`
    view = client.watch(Top("b"))
    write, first = map(asyncio.ensure_future, (client.submit("b", 2, "ada"), anext(view)))
    await until(lambda: len(server.runtime.views))
    monkeypatch.undo()
    await asyncio.gather(write, first)
    await view.aclose()
    await until(lambda: not len(server.runtime.views), 3)


async def test_a_write_is_not_retried_under_another_key(host, store):
    keys = ["a" * 16, "b" * 16]
    server = await host(keys=[{"key": key} for key in keys])
    client = await server.client(lambda: keys.pop())
    store.may_commit.clear()
    write = asyncio.ensure_future(client.increment("b", 1, "ada"))
    await until(lambda: any(group.stage for group in server.runtime.host.groups.values()))
    server.cut_connections()
    store.may_commit.set()
    with refused("forbidden", "someone else's") as caught:
        await write
    assert caught.value.unsure
    assert standings(await (await server.client()).top("b")) == [(1, "ada", 1)]


def test_a_client_can_move_to_a_new_event_loop(site):
    client = site.start().client()
    assert [asyncio.run(client.increment("b", 1, "ada")).score for _ in range(2)] == [1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_blocking_client_works_on_both_sides_of_a_fork(site):
    with BlockingClient(site.start().url, token=API_KEY) as client:
        client.increment("b", 1, "ada")
        child = multiprocessing.get_context("fork").Process(
            target=client.increment, args=("b", 1, "ada")
        )
        child.start()
        child.join(20)
        assert (child.exitcode, client.increment("b", 1, "ada").score) == (0, 3)
