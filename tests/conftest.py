from contextlib import AsyncExitStack

import httpx
import pytest
from hypothesis import HealthCheck, settings

from rankwire.client import Client
from rankwire.server import Engine, ManualClock
from rankwire.server.config import load_config
from rankwire.server.serving import Secrets, serve
from tests.support import API_KEY, JWT_SECRET
from tests.support.databases import ALL_KINDS, Databases
from tests.support.matrix import is_wanted
from tests.support.processes import Site
from tests.support.receiver import Receiver
from tests.support.stores import FlakyStore
from tests.support.wire import Wire

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

SECRETS = Secrets(API_KEY, JWT_SECRET)


def pytest_addoption(parser):
    parser.addoption("--all-stores", action="store_true", help="run each test on every database")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all-stores"):
        items[:] = filter(is_wanted, items)


@pytest.fixture
def clock():
    return ManualClock("2027-01-04T00:00:00Z")


@pytest.fixture
def store():
    return FlakyStore()


@pytest.fixture(scope="session")
def databases():
    with Databases() as databases:
        yield databases


@pytest.fixture(params=ALL_KINDS)
def database(request, databases):
    """An empty database on a real server: `url`, `port`, `url_via(port)`, `kill()`, `start()`."""
    return databases.empty(request.param)


@pytest.fixture
async def cleanup():
    async with AsyncExitStack() as stack:
        yield stack


def _config(board, boards, tables):
    limits = {"store_retry": "5ms", "push_interval": "0s"} | tables.get("limits", {})
    return tables | {"boards": {"b": board or {}} if boards is None else boards, "limits": limits}


@pytest.fixture
def start(store, clock, cleanup):
    """Starts an engine with one board, "b". A second start on the same store is a crash."""

    async def start(board=None, *, boards=None, hooks=None, **tables):
        engine = Engine(_config(board, boards, tables), store=store, clock=clock, hooks=hooks)
        return await cleanup.enter_async_context(engine)

    return start


class Hosted:
    """A server in this process, on a real port, and ways to connect to it."""

    def __init__(self, serving, cleanup, file=None):
        self.url = serving.url
        self.runtime = serving.runtime
        self.reloader = serving.reloader
        self.file = file
        self.admission = serving.gateway.admission
        self.connections = serving.gateway.connections
        self.http_connections = serving.gateway.http_connections
        self._cleanup = cleanup

    async def reload(self, board=None, *, boards=None, secrets=SECRETS, **tables):
        """Takes the same tables as `host`, and reloads as SIGHUP does."""
        self.file[:] = _config(board, boards, tables), secrets
        return await self.reloader.reload("test", on_all_nodes=False)

    async def wire(self, token=API_KEY, codec="json", **options):
        wire = await Wire.open(self.url, codec, **options)
        self._cleanup.callback(wire.socket.transport.abort)
        if token is not None:
            await wire.ok("hello", token=token)
        return wire

    async def client(self, token=API_KEY, **options):
        return await self._cleanup.enter_async_context(Client(self.url, token=token, **options))

    async def http(self, token=API_KEY, address=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        transport = httpx.AsyncHTTPTransport(verify=False, local_address=address)
        client = httpx.AsyncClient(
            base_url=self.url, headers=headers, trust_env=False, transport=transport
        )
        return await self._cleanup.enter_async_context(client)

    def cut_connections(self):
        for connection in list(self.connections):
            connection.transport.abort()


@pytest.fixture
def host(store, clock, cleanup):
    """Like `start`, with the gateway."""

    async def host(board=None, *, boards=None, hooks=None, **tables):
        file = [_config(board, boards, tables), SECRETS]

        def read(hooks):
            return load_config(file[0], hooks), file[1]

        serving = serve(*read(hooks), store, clock, "127.0.0.1", 0, read_again=read)
        return Hosted(await cleanup.enter_async_context(serving), cleanup, file)

    return host


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        yield receiver


@pytest.fixture
def site(tmp_path):
    """A folder in which to run the real command: `site.configure(toml).start()`."""
    site = Site(tmp_path)
    yield site
    site.close()
