"""Links between nodes are encrypted, and open only to certificates that the database holds."""

import asyncio
import struct
from contextlib import closing, suppress

import httpx
import pytest
from msgspec import msgpack
from msgspec.structs import replace

from rankwire.server.cluster._link import ClientLink, NodeCredentials, Tunnel
from rankwire.server.runtime import partition_of
from rankwire.server.store import store_at
from tests.cluster.conftest import Node, board_on, on_one_database, quiet_port
from tests.support import API_KEY, until
from tests.support.certificates import write_certificate
from tests.support.relay import Relay

OPEN = {"boards": {"*": {}}}
ROOT = {"authorization": f"Bearer {API_KEY}"}


@pytest.fixture
def database(databases):
    return databases.empty("redis")


async def test_nothing_crosses_in_the_clear(join, cleanup):
    port = quiet_port()
    relay = await cleanup.enter_async_context(Relay(lambda: port))
    relay.overheard = bytearray()
    first = await join(OPEN)
    second = await join(OPEN, port=port, advertise=f"127.0.0.1:{relay.port}")
    client, board = await first.client(), board_on(second)
    await client.submit(board, 1, "wanda-4711", metadata={"note": "x" * 9000})
    assert (await client.top(board)).entries[0].player == "wanda-4711"
    assert len(relay.overheard) > 18_000
    assert b"wanda" not in relay.overheard  # answers are not masked, so a websocket would show it
    assert b"websocket" not in relay.overheard


async def test_links_work_inside_the_ports_own_tls(tmp_path, database, cleanup):
    trust = write_certificate(tmp_path)
    nodes = [await Node(tmp_path / name).open(database, cleanup) for name in "ab"]
    for node in nodes:
        node.configure('[server]\ntls_cert = "../cert.pem"\ntls_key = "../key.pem"\n[boards."*"]')
        await node.up()
    for node in nodes:
        async with httpx.AsyncClient(verify=trust, trust_env=False, headers=ROOT) as http:
            for n in range(20):
                body = {"board": f"b{n}", "player": "ada", "score": 1}
                reply = await http.post(f"https://127.0.0.1:{node.port}/v1/submit", json=body)
                assert reply.json()["ok"]["rank"] == 1
    for node in nodes:
        await node.down()
        assert "Traceback" not in node.log


class Probe(ClientLink):
    def __init__(self):
        super().__init__()
        self.outcome = asyncio.Future()

    def on_open(self):
        self.outcome.set_result("opened")

    def connection_lost(self, exc):
        if not self.outcome.done():
            self.outcome.set_result("closed")


async def dial(credentials, own_node, node, port):
    with closing(Tunnel(credentials, own_node)) as tunnel, suppress(OSError):
        await tunnel.dial(node, port)
        tunnel.hand_to(probe := Probe())
        with closing(probe.transport):
            return await probe.outcome
    return "closed"


async def test_each_end_must_hold_the_key_of_its_certificate_in_the_database(join, database):
    node = await join(OPEN)
    lease, known, unknown = node.runtime.node.cluster.lease, NodeCredentials(), NodeCredentials()
    port, own_node = lease.member.port, 2**63 - 1
    store = store_at(database.url)
    await store.open()
    member = replace(
        lease.member, state="starting", port=replace(port, certificate=known.certificate)
    )
    await store.join(own_node, msgpack.encode(member), 60_000)
    await store.close()

    assert await dial(known, own_node, lease.node, port) == "opened"
    assert await dial(unknown, own_node, lease.node, port) == "closed"
    assert await dial(known, own_node - 1, lease.node, port) == "closed"
    assert await dial(known, own_node, lease.node + 1, port) == "closed"
    posing = replace(port, certificate=unknown.certificate)
    assert await dial(known, own_node, lease.node, posing) == "closed"


async def test_a_stranger_is_told_nothing_and_leaves_nothing(join):
    node = await join(OPEN | {"limits": {"lease": "1s"}})
    own, port = node.runtime.node.cluster.lease.node, int(node.url.rpartition(":")[2])
    greeting = struct.pack("!xQQ", own, own)
    for sent in (b"\0", bytes(300), greeting, greeting + b"early", struct.pack("!xQQ", 1, own)):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        with closing(writer), suppress(ConnectionResetError):
            assert await asyncio.wait_for(reader.read(), 5) in (b"", b"\0")
    await until(lambda: not node.admission.open_connections)
    assert not node.runtime.node.cluster.inbound


@on_one_database
async def test_a_node_joins_again_when_a_late_claim_raises_the_epoch_of_an_idle_partition(join):
    """No commit would notice that, but every checkpoint would fail from then on."""
    node = await join({"boards": {"b": {}}, "limits": {"lease": "2s"}})
    runtime, client = node.runtime, await node.client()
    await client.submit("b", 1, "ada")
    first = runtime.node.cluster
    await runtime.store.claim_as(first.lease.node, [partition_of(("board", "default", "idle"))])
    assert not await runtime.journal.tail.checkpoint()
    await until(lambda: runtime.node.cluster is not first and not runtime.node.out_of_service)
    await client.player_erase("ada")  # which needs a checkpoint
