"""Live views."""

import asyncio
import random
import socket

import pytest

from rankwire.server.gateway import _connection
from rankwire.server.runtime import Route
from tests.support import token, until

QUESTIONS = [
    ("top", {"board": "b", "limit": 3}),
    ("rank", {"board": "b", "player": 1}),
    ("around", {"board": "b", "player": 1, "radius": 1}),
    ("subset", {"board": "b", "players": [1, 2, 3]}),
    ("player.records", {"player": 1}),
    ("boards", {}),
]


@pytest.mark.parametrize(("op", "fields"), QUESTIONS, ids=[op for op, _ in QUESTIONS])
async def test_the_last_push_equals_a_fresh_read(host, op, fields):
    server = await host(boards={"*": {"operator": "set"}}, limits={"push_interval": "5ms"})
    wire, writer, rng = await server.wire(), await server.client(), random.Random(op)
    shown = await wire.ok("subscribe", to=op, **fields)
    for _ in range(30):
        await asyncio.gather(
            *(writer.submit("b", rng.randrange(9), rng.randrange(9)) for _ in "123")
        )
    fresh = await wire.ok(op, **fields)
    assert shown["data"] != fresh
    while shown["data"] != fresh:
        push = await wire.push(shown["view"])
        assert push["seq"] > shown["seq"]
        assert push["data"] != shown["data"]
        shown = push


async def test_a_quiet_board_pushes_at_once_and_a_busy_one_conflates(host):
    server = await host(limits={"push_interval": "1h"})
    wire, writer = await server.wire(), await server.client()
    await wire.ok("subscribe", to="top", board="b")
    await writer.submit("b", 1, "ada")
    assert (await wire.push())["data"]["total"] == 1
    for score in range(2, 20):
        await writer.submit("b", score, "ada")
    assert await wire.pushes() == []


async def test_a_player_hears_of_being_overtaken_and_of_nothing_else(host):
    server = await host()
    writer = await server.client()
    await writer.submit("b", 5, "ada")
    await writer.submit("b", 1, "bo")
    ada, bo = await server.wire(token("ada")), await server.wire(token("bo"))
    assert (await ada.ok("subscribe", to="rank", board="b"))["data"]["entry"]["rank"] == 1
    assert (await bo.ok("subscribe", to="rank", board="b"))["data"]["entry"]["rank"] == 2

    await writer.submit("b", 2, "bo")
    await writer.submit("b", 9, "cy", scope="DE")
    assert (await bo.push())["data"]["entry"]["score"] == 2
    await writer.submit("b", 6, "bo")
    assert (await ada.push())["data"]["entry"]["rank"] == 2


async def test_watchers_share_one_computation_and_one_encoding(host, monkeypatch):
    server = await host({"public": True})
    writer = await server.client()
    wires = [await server.wire(None, ["json", "msgpack"][n % 2]) for n in range(10)]
    for wire in wires:
        await wire.ok("subscribe", to="top", board="b")
    computed, framed = [], []
    [route] = [
        route for route in server.runtime.dispatcher.routes.values() if route.op.name == "top"
    ]
    counting = Route(
        route.request, lambda *args: computed.append(1) or route.handle(*args), route.locate
    )
    server.runtime.add_routes([counting])
    to_frame = _connection.to_frame
    monkeypatch.setattr(
        _connection, "to_frame", lambda *args: framed.append(args[0]) or to_frame(*args)
    )

    await writer.submit("b", 1, "ada")

    assert [(await wire.push())["data"]["total"] for wire in wires] == [1] * 10
    assert (len(computed), sum(b"view" in payload for payload in framed)) == (1, 2)


async def test_a_late_watcher_is_not_left_on_a_state_that_the_others_never_saw(host):
    server = await host(limits={"push_interval": "300ms"})
    early, late, writer = await server.wire(), await server.wire(), await server.client()
    question = {"to": "subset", "board": "b", "players": ["ada"]}
    await writer.increment("b", 1, "bo")
    await early.ok("subscribe", **question)
    await writer.increment("b", 5, "ada")
    await early.push()
    await writer.increment("b", 9, "bo")
    assert (await late.ok("subscribe", **question))["data"]["entries"][0]["rank"] == 2
    await writer.increment("b", -9, "bo")
    assert (await late.push())["data"]["entries"][0]["rank"] == 1
    assert await early.pushes() == []


async def test_a_slow_reader_gets_the_latest_state_not_a_backlog(host):
    server = await host({"operator": "set"})
    writer, slow, quick = await server.client(), await server.wire(), await server.wire()
    slow.socket.transport.get_extra_info("socket").setsockopt(
        socket.SOL_SOCKET, socket.SO_RCVBUF, 65536
    )
    for wire in (slow, quick):
        await wire.ok("subscribe", to="top", board="b")
    slow.socket.transport.pause_reading()
    for score in range(1, 201):
        await writer.submit("b", score, "ada", metadata="x" * 16000)
        await quick.push()

    slow.socket.transport.resume_reading()
    scores = []
    while scores[-1:] != [200]:
        scores.append((await slow.push())["data"]["entries"][0]["score"])
    assert len(scores) < 50


async def test_a_diff_carries_only_the_change(host):
    server = await host()
    wire, writer = await server.wire(), await server.client()
    await asyncio.gather(*(writer.submit("b", n, n) for n in range(100)))
    view = await wire.ok("subscribe", to="top", board="b", limit=100, diff=True)
    await writer.submit("b", 1000, 90)
    push = await wire.push()
    assert [entry["player"] for entry in push["data"]["entries"]] == ["90"]
    assert (push["base_seq"], push["keep"]) == (view["seq"], [[1, 0, 9, 1], [10, 10, 90, 0]])


async def test_views_are_limited_counted_and_released(host):
    server = await host(limits={"views": 2})
    wire, writer = await server.wire(), await server.client()
    views = [(await wire.ok("subscribe", to="top", board="b", limit=n))["view"] for n in (1, 1, 2)]
    assert views[0] == views[1]
    assert (await wire.error("subscribe", to="top", board="b", limit=3))["code"] == "full"
    await wire.ok("unsubscribe", view=views[0])
    await wire.ok("unsubscribe", view=views[2])
    assert (await wire.error("unsubscribe", view=views[2]))["code"] == "not_found"
    await writer.submit("b", 1, "ada")
    assert (await wire.push())["view"] == views[0]
    assert await wire.pushes() == []
    await wire.socket.close()
    await until(lambda: not len(server.runtime.views))


async def test_what_a_spectator_watches_is_bounded_in_entries_and_bytes(host):
    server = await host({"public": True})
    spectator, trusted = await server.wire(None), await server.wire()
    first = await spectator.ok("subscribe", to="top", board="b", limit=1000)
    await spectator.ok("subscribe", to="top", board="b", limit=999)
    for fields in ({"to": "top", "limit": 998}, {"to": "subset", "players": ["x" * 100] * 400}):
        assert (
            "view_entries" in (await spectator.error("subscribe", board="b", **fields))["message"]
        )
    await spectator.ok("unsubscribe", view=first["view"])
    await spectator.ok("subscribe", to="top", board="b", limit=998)
    for limit in range(990, 1000):
        await trusted.ok("subscribe", to="top", board="b", limit=limit)
