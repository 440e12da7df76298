import asyncio
import random
import socket
import struct
from contextlib import suppress

import pytest

from rankwire.protocol import RankwireError, Status
from rankwire.server.config import load_config
from rankwire.server.runtime import partition_of
from rankwire.server.serving import Secrets, serve
from rankwire.server.store import store_at
from tests.conftest import Hosted
from tests.support import API_KEY, JWT_SECRET, until
from tests.support.processes import Site
from tests.support.relay import Relay

# For tests of the nodes' own rules, which are the same on every store.
on_one_database = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


def quiet_port():
    """Find a free port below the system's own range, so that it stays free over a restart."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def board_on(node, prefix="b", kind="board"):
    names = (f"{prefix}{n}" for n in range(1000))
    held = node.runtime.node.partitions
    return next(name for name in names if partition_of((kind, "default", name)) in held)


class Node(Site):
    """Runs a real process, with one relay before its database and another before its port."""

    async def open(self, database, cleanup):
        self.folder.mkdir()
        self.port = quiet_port()  # others must reach it before it prints its banner
        self.ids = set()  # the node ids that other nodes have dialled
        self.to_database = await cleanup.enter_async_context(Relay.before(database))
        self.from_peers = await cleanup.enter_async_context(Relay(lambda: self.port))
        self.address = f"127.0.0.1:{self.from_peers.port}"
        self._flags = (
            "--store",
            database.url_via(self.to_database.port),
            "--advertise",
            self.address,
        )
        cleanup.callback(self.close)
        return self

    async def up(self):
        await asyncio.to_thread(self.start, *self._flags)

    async def down(self):
        assert await asyncio.to_thread(self.stop) == 0

    async def status(self):
        async with self.client(timeout=2) as client:
            return await client.call(Status(brief=True))


class Cluster(list):
    isolated = None  # the node that is cut off from the others

    async def settled(self, nodes=None):
        """Wait until the nodes all reach each other, and have even shares of the partitions."""
        nodes = nodes or self

        async def is_settled():
            with suppress(RankwireError):
                for status in await asyncio.gather(*(node.status() for node in nodes)):
                    shares = [each.partitions for each in status.nodes if each.reachable]
                    if len(status.nodes) != len(nodes) or len(shares) != len(nodes):
                        break
                    if any(each.load < each.partitions for each in status.nodes):
                        break  # it has claimed them, and does not serve them yet
                    if sum(shares) != 64 or max(shares) > min(shares) + 1:
                        break
                else:
                    return True
            return await asyncio.sleep(0.05, False)

        await until(is_settled, 40)

    def separates(self, dialled, first_bytes):
        if first_bytes:
            dialler, wanted = struct.unpack("!xQQ", first_bytes)
            dialled.ids.add(wanted)
            return self.isolated and (dialled is self.isolated or dialler in self.isolated.ids)
        return False


@pytest.fixture
def cluster(database, tmp_path, cleanup):
    """Starts three real nodes at once, on an empty database."""

    async def cluster(toml):
        nodes = Cluster([await Node(tmp_path / name).open(database, cleanup) for name in "abc"])
        for node in nodes:
            node.configure(toml)
            node.from_peers.is_cut = lambda first, node=node: nodes.separates(node, first)
        await asyncio.gather(*(node.up() for node in nodes))
        await nodes.settled()
        return nodes

    return cluster


@pytest.fixture
def join(database, clock, cleanup):
    """Starts one more node in this process, and returns when it has its share."""
    nodes = []

    async def join(config, hooks=None, secret=JWT_SECRET, port=0, advertise=None):
        limits = {"store_retry": "20ms", "push_interval": "5ms"} | config.get("limits", {})
        loaded = load_config(config | {"limits": limits}, hooks)
        secrets, store = Secrets(API_KEY, secret), store_at(database.url)
        context = serve(loaded, secrets, store, clock, "127.0.0.1", port, advertise)
        await cleanup.enter_async_context(own := type(cleanup)())
        node = Hosted(await own.enter_async_context(context), cleanup)
        nodes.append(node)

        async def stop():
            nodes.remove(node)
            await own.aclose()

        def is_even():
            shares = [len(each.runtime.node.partitions) for each in nodes]
            return sum(shares) == 64 and max(shares) <= min(shares) + 1

        node.stop = stop
        await until(is_even, 30)
        return node

    return join
