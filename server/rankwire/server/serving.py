"""Runs the runtime and the gateway together, as a server on a port."""

import asyncio
import errno
import logging
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict, replace

from rankwire.protocol import Boards, Catalog, Overview, RankwireError, Status

from .assembly import Assembly
from .cluster import NodeEndpoint, WorkerId
from .config import SHARED_TABLES, Config
from .events import HookEndpoint
from .gateway import Gateway, Secrets
from .hooks import find_hook
from .ranking import HAS_SPEEDUPS
from .reloading import ConfigReader, Loaded, Reloader
from .runtime import ROOT, Call, Clock, Route, Runtime
from .settings import ConfigError, spelled
from .store import Store

__all__ = ["Process", "Secrets", "Serving", "reserve_port", "serve", "shared_socket"]

log = logging.getLogger("rankwire")


@dataclass(frozen=True)
class Serving:
    url: str
    address: str  # other nodes connect to this
    runtime: Runtime
    gateway: Gateway
    reloader: Reloader


class Process:
    """Holds the steps of `serve` that a worker takes differently from a single process."""

    worker: WorkerId | None = None

    def bind(self, host: str, port: int) -> socket.socket:
        return _listen(host, port)

    def connect(self, assembly: Assembly, gateway: Gateway) -> None:
        self.assembly, self.gateway = assembly, gateway

    async def start(self, endpoint: NodeEndpoint, accept: Callable[[], None]) -> None:
        accept()
        await self.assembly.start(endpoint)

    async def drain_with_siblings(self) -> None:
        """Return when no other worker can still need this one for a request."""


@asynccontextmanager
async def serve(
    config: Config,
    secrets: Secrets,
    store: Store,
    clock: Clock,
    host: str,
    port: int,
    advertise: str | None = None,
    read_again: ConfigReader | None = None,
    process: Process | None = None,
) -> AsyncIterator[Serving]:
    """Run a server. It answers probes and other nodes while it starts. Port 0 picks a free port."""
    loaded = Loaded.of(config, secrets)
    access, process = loaded.access, process or Process()
    with process.bind(host, port) as listener:
        port = listener.getsockname()[1]
        shown = _address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        url = f"{'https' if access.tls else 'http'}://{shown}"
        address = _advertised(advertise or config.settings.server.advertise, host, port)
        has_tls = access.tls is not None
        endpoint = NodeEndpoint(address, has_tls, secrets.fingerprint, worker=process.worker)
        assembly = Assembly(config, store, clock)
        runtime = assembly.runtime
        try:
            gateway = Gateway(runtime, access)
            _add_traffic_to_status(gateway)
            process.connect(assembly, gateway)
            _add_settings_to_status(gateway, assembly)
            reloader = Reloader(assembly, gateway, loaded, read_again, endpoint.name)
            runtime.install(reloader)
            runtime.mirrors.insert(1, reloader)  # after the migrator, as it may change the config
            async with gateway.serving(listener) as accept:
                await process.start(endpoint, accept)
                log.info("listening on %s", url, extra={"event": "started", "url": url})
                yield Serving(url, address, runtime, gateway, reloader)
                log.info("shutting down", extra={"event": "draining"})
                gateway.leaving = True
                await asyncio.sleep(assembly.config.settings.server.shutdown_delay)
                if runtime.node.cluster is not None:
                    await runtime.node.cluster.hand_everything_over()
                await process.drain_with_siblings()
        finally:
            await runtime.close()
    log.info("stopped", extra={"event": "stopped"})


def _advertised(given: str | None, host: str, port: int) -> str:
    if given is None:
        return _address(socket.gethostname() if host in ("0.0.0.0", "::") else host, port)
    match = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", given, re.ASCII)
    if not match or not 0 < int(match[2] or port) < 65536 or match[1] in ("0.0.0.0", "[::]"):
        raise ConfigError(
            f"cannot advertise {given!r}; give the host, or host:port, at which other nodes reach "
            "this one, such as 10.0.0.5:7400"
        )
    return f"{match[1]}:{match[2] or port}"


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
    return listener


def shared_socket(host: str, port: int) -> socket.socket:
    """Bind to a port together with other workers. Linux shares connections among the listening."""
    shared = socket.socket(family := socket.AF_INET6 if ":" in host else socket.AF_INET)
    shared.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    shared.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    shared.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if family == socket.AF_INET6:
        shared.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    try:
        shared.bind((host, port))
    except OSError as error:
        shared.close()
        raise _cannot_listen(host, port, error) from None
    return shared


def reserve_port(host: str, port: int) -> socket.socket:
    """Keep a port for workers. Without this, those of a second server would silently share it."""
    with _listen(host, port) as alone:
        port = alone.getsockname()[1]
    reserved = shared_socket(host, port)
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)  # so `_listen` now fails there
    return reserved


def _cannot_listen(host: str, port: int, error: OSError) -> ConfigError:
    # `os.strerror` is not used, because it does not know Windows' socket errors.
    cause = (error.strerror or str(error)).partition(" (while attempting")[0]
    if error.errno == errno.EADDRINUSE:
        cause = "another program is using that port"
    return ConfigError(f"cannot listen on {host}:{port}: {cause}; choose another --host or --port")


def _add_traffic_to_status(gateway: Gateway) -> None:
    runtime = gateway.runtime
    vitals = runtime.dispatcher.routes[Status].handle

    async def status(call: Call, request: Status) -> Overview:
        overview: Overview = await vitals(call, request)
        only = None if call.caller.id == ROOT else call.caller.tenant
        overview = replace(overview, traffic=gateway.metrics.traffic(only), speedups=HAS_SPEEDUPS)
        if request.brief:
            return overview
        websockets = sum(only in (None, each.caller.tenant) for each in gateway.connections)
        return replace(overview, websockets=websockets)

    runtime.add_routes([Route(Status, status)])


def _add_settings_to_status(gateway: Gateway, assembly: Assembly) -> None:
    runtime = gateway.runtime
    figures = runtime.dispatcher.routes[Status].handle

    async def status(call: Call, request: Status) -> Overview:
        overview: Overview = await figures(call, request)
        if request.brief:
            return overview
        only = None if call.caller.id == ROOT else call.caller.tenant
        boards: Catalog | None
        try:
            boards = await runtime.dispatcher.ask(call.session, Boards(), call)
        except RankwireError:  # an admin needs the rest most when the boards fail
            boards = None
        config = assembly.config
        declared = spelled({table: getattr(config.settings, table) for table in SHARED_TABLES})
        return replace(
            overview,
            boards=boards,
            settings=declared | _access_status(gateway, only),
            hooks=_hooks_in_use(config),
            limits=spelled(runtime.limits),
        )

    runtime.add_routes([Route(Status, status)])


def _access_status(gateway: Gateway, only: str | None) -> dict[str, Any]:
    """Returns the current access settings of one tenant, or of all for None."""
    auth = gateway.authenticator.settings
    return {
        "keys": [
            {"name": key.name, "role": key.role, "tenant": key.tenant}
            for key in gateway.authenticator.keys
            if key.name != ROOT and only in (None, key.tenant)
        ],
        "providers": [
            {
                "issuer": provider.issuer,
                "audience": provider.audience,
                "tenant": provider.tenant,
                "failing": gateway.authenticator.key_sets[provider.jwks_url].failing,
            }
            for provider in auth.providers
            if only in (None, provider.tenant)
        ],
        "guest_tenants": [
            tenant for tenant in auth.guest_tenants if auth.guests and only in (None, tenant)
        ],
        "origins": gateway.perimeter.origins,
        "tls": gateway.tls is not None,
    }


def _hooks_in_use(config: Config) -> list[str]:
    names: set[str | None] = {name for name, hook in config.bracket_hooks._asdict().items() if hook}
    names |= {endpoint.name for endpoint in config.endpoints if isinstance(endpoint, HookEndpoint)}
    names |= {name for name in ("validate", "summarize") if find_hook(config.hooks, name)}
    for board in config.settings.boards.values():
        names |= {board.sort_key, board.buckets.choose if board.buckets else None}
    for pool in config.settings.ratings.values():
        names |= set(asdict(pool.hooks).values())
    return sorted(filter(None, names))
