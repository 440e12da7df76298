"""A node that is away holds up only the requests for its own boards."""

import asyncio

import pytest

from rankwire.protocol import Top
from rankwire.server.runtime import Caller, Session
from tests.cluster.conftest import board_on, on_one_database, quiet_port
from tests.support import API_KEY, until
from tests.support.relay import Relay
from tests.support.runners import LANGUAGES, Runner

CONFIG = {"boards": {"*": {"operator": "increment"}}, "limits": {"in_flight": 8, "lease": "8s"}}

pytestmark = on_one_database


@pytest.fixture
async def two(join, cleanup):
    """Returns a node, a board of its own, a board of another node, and the way to that one."""
    port = quiet_port()
    relay = await cleanup.enter_async_context(Relay(lambda: port))
    edge = await join(CONFIG)
    owner = await join(CONFIG, port=port, advertise=f"127.0.0.1:{relay.port}")
    await (await edge.client()).increment(far := board_on(owner), 1, "first")
    return edge, board_on(edge), far, relay


@pytest.fixture(params=LANGUAGES[:3])
async def runner(request):
    async with Runner(request.param) as runner:
        yield runner


async def test_a_client_goes_on_with_its_other_boards(runner, two):
    edge, near, far, relay = two

    async def scores(board, times):
        writes = [{"board": board, "player": "ada", "delta": 1}] * times
        return [each["ok"]["score"] for each in await runner.call("game", "increment", writes)]

    runner.open("game", edge.url, API_KEY)
    assert await scores(near, 1) == [1]
    relay.is_down = True
    await relay.drop_connections()
    held = asyncio.create_task(scores(far, 30))
    await until(lambda: edge.runtime.node.cluster.is_forwarding)
    assert await scores(near, 1) == [2]
    assert not held.done()
    relay.is_down = False
    assert await held == [*range(1, 31)]
    await runner.close("game")


async def test_requests_pass_those_for_a_node_that_has_gone_silent(two):
    edge, near, far, relay = two
    wire = await edge.wire()
    relay.is_cut = lambda _: True
    await wire.send([{"id": n, "op": "top", "board": far, "limit": 100} for n in range(1, 21)])
    await wire.send({"id": 0, "op": "top", "board": near})
    assert (await wire.receive())["id"] == 0  # and no `waiting`, which it has not asked for
    relay.is_cut = lambda _: False
    assert [(await wire.receive())["ok"]["total"] for _ in range(20)] == [1] * 20


async def test_a_write_whose_answer_is_lost_is_repeated_only_if_it_has_a_receipt(two):
    edge, _, far, relay = two
    wire, admin = await edge.wire(), await edge.client()
    write = {"op": "increment", "board": far, "delta": 1}
    relay.lose_reply_to = b"\x17"  # any TLS record
    await wire.send(
        [write | {"id": 1, "player": "ada", "key": "k"}, write | {"id": 2, "player": "bo"}]
    )
    answers = {each["id"]: each for each in [await wire.receive(), await wire.receive()]}
    assert answers[1]["ok"]["score"] == 1
    assert answers[2]["error"]["unsure"]
    assert (await admin.rank(far, "ada")).entry.submits == 1


async def test_a_refused_write_does_not_leave_the_client_waiting_for_an_absent_node(two):
    """A client resumes only when all its writes have been answered."""
    edge, near, far, relay = two
    client = await edge.client()
    relay.is_down = True
    await relay.drop_connections()
    held = asyncio.create_task(client.increment(far, 1, "ada"))
    await until(lambda: edge.runtime.node.cluster.is_forwarding)
    edge.runtime.journal.set_unfit("the disk is full")
    passing = asyncio.create_task(client.increment(near, 1, "ada"))
    await until(lambda: any(each._session.fence for each in edge.connections))
    edge.runtime.journal.set_unfit(None)
    assert (await passing).score == 1
    assert not held.done()
    relay.is_down = False
    assert (await held).score == 1


async def test_a_request_is_not_lost_in_the_moment_after_a_link_has_closed(two):
    edge, _, far, _ = two
    [peer] = edge.runtime.node.cluster.peers.values()
    link, asked = peer.link, asyncio.get_running_loop().create_future()

    def lose_and_ask(error, lose=link.connection_lost):
        lose(error)
        asked.set_result(edge.runtime.dispatcher.ask(Session(Caller("admin")), Top(far)))

    link.connection_lost = lose_and_ask
    link.transport.abort()
    assert (await asyncio.wait_for(await asked, 10)).total == 1
