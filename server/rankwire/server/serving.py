"""Runs the runtime and the gateway together, as a server on a port."""

import asyncio
import errno
import hashlib
import logging
import re
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict, replace

from rankwire.protocol import Boards, Catalog, Overview, RankwireError, Status

from .assembly import Assembly
from .cluster import NodeEndpoint
from .config import Config, Settings
from .events import HookEndpoint
from .gateway import (
    KEY_LENGTH_MIN,
    SECRET_BYTES_MIN,
    AccessConfig,
    ApiKey,
    Gateway,
    NetworkPolicy,
    ServerSettings,
)
from .hooks import find_hook
from .ranking import HAS_SPEEDUPS
from .runtime import ROOT, Call, Clock, Route, Runtime
from .settings import ConfigError, spelled
from .store import Store

log = logging.getLogger("rankwire")


@dataclass(frozen=True, repr=False)
class Secrets:
    """The previous key and secret are still accepted, while their users move to the new ones."""

    api_key: str
    jwt_secret: str
    previous_api_key: str | None = None
    previous_jwt_secret: str | None = None

    def __post_init__(self) -> None:
        remedy = "make one with `openssl rand -hex 32`, or unset it to have one generated"
        for suffix, key, secret in [
            ("", self.api_key, self.jwt_secret),
            ("_PREVIOUS", self.previous_api_key, self.previous_jwt_secret),
        ]:
            if key is not None and len(key) < KEY_LENGTH_MIN:
                raise ConfigError(
                    f"RANKWIRE_API_KEY{suffix} needs {KEY_LENGTH_MIN} characters or more; {remedy}"
                )
            if secret is not None and len(secret.encode()) < SECRET_BYTES_MIN:
                raise ConfigError(
                    f"RANKWIRE_JWT_SECRET{suffix} needs {SECRET_BYTES_MIN} bytes or more; {remedy}"
                )
            remedy = "give the one that was in use, or unset it"

    @property
    def fingerprint(self) -> bytes:
        """Two bytes are enough to show that nodes differ, and too few to reveal a secret."""
        return hashlib.sha256(f"{self.api_key}\0{self.jwt_secret}".encode()).digest()[:2]


@dataclass(frozen=True)
class Serving:
    url: str
    address: str  # other nodes connect to this
    runtime: Runtime
    gateway: Gateway

    def reload(self, settings: Settings, keys: list[ApiKey], secrets: Secrets) -> None:
        """Replaces the access settings. If it raises `ConfigError`, nothing has changed."""
        access = _access(settings, keys, secrets)
        if (access.tls is None) != (self.gateway.tls is None):
            raise ConfigError("server.tls_cert: turning TLS on or off takes a restart")
        self.gateway.configure(access)
        self.runtime.add_tenants({key.tenant for key in keys})


@asynccontextmanager
async def serve(
    config: Config,
    secrets: Secrets,
    store: Store,
    clock: Clock,
    host: str,
    port: int,
    advertise: str | None = None,
) -> AsyncIterator[Serving]:
    """Run a server. It answers probes and other nodes while it starts. Port 0 picks a free port."""
    access = _access(config.settings, config.keys, secrets)
    with _listen(host, port) as listener:
        port = listener.getsockname()[1]
        shown = _address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        url = f"{'https' if access.tls else 'http'}://{shown}"
        address = _advertised(advertise or config.settings.server.advertise, host, port)
        endpoint = NodeEndpoint(address, access.tls is not None, secrets.fingerprint)
        assembly = Assembly(config, store, clock)
        runtime = assembly.runtime
        try:
            gateway = Gateway(runtime, access)
            extend_status(gateway, config)
            async with gateway.serving(listener):
                await assembly.start(endpoint)
                log.info("listening on %s", url, extra={"event": "started", "url": url})
                yield Serving(url, address, runtime, gateway)
                log.info("shutting down", extra={"event": "draining"})
                gateway.leaving = True
                await asyncio.sleep(config.settings.server.shutdown_delay)
                if runtime.node.cluster is not None:
                    await runtime.node.cluster.hand_everything_over()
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


def _access(settings: Settings, keys: list[ApiKey], secrets: Secrets) -> AccessConfig:
    roots = list(filter(None, (secrets.api_key, secrets.previous_api_key)))
    if any(key.key in roots for key in keys):
        raise ConfigError("a key in [[keys]] is the same as RANKWIRE_API_KEY; give each its own")
    return AccessConfig(
        [*keys, *(ApiKey(name=ROOT, key=key, role="admin") for key in roots)],
        list(filter(None, (secrets.jwt_secret, secrets.previous_jwt_secret))),
        settings.auth,
        NetworkPolicy(settings.server),
        _tls(settings.server),
    )


def _tls(settings: ServerSettings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    try:
        # With no password given, OpenSSL would stop and ask the terminal for one.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(filter(None, (settings.tls_cert, settings.tls_key)))
        raise ConfigError(
            f"server.tls_cert: cannot use {files}: {error.strerror}; "
            "give a certificate chain and its unencrypted key, in PEM"
        ) from None
    return context


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        # `os.strerror` is not used, because it does not know Windows' socket errors.
        cause = (error.strerror or str(error)).partition(" (while attempting")[0]
        if error.errno == errno.EADDRINUSE:
            cause = "another program is using that port"
        raise ConfigError(
            f"cannot listen on {host}:{port}: {cause}; choose another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
    return listener


_DECLARED = ("boards", "tournaments", "leagues", "metrics", "ratings")


def extend_status(gateway: Gateway, config: Config) -> None:
    runtime = gateway.runtime
    vitals = runtime.dispatcher.routes[Status].handle
    declared = spelled({table: getattr(config.settings, table) for table in _DECLARED})
    limits, hooks = spelled(runtime.limits), _hooks_in_use(config)

    async def status(call: Call, request: Status) -> Overview:
        overview: Overview = await vitals(call, request)
        only = None if call.caller.id == ROOT else call.caller.tenant
        overview = replace(overview, traffic=gateway.metrics.traffic(only), speedups=HAS_SPEEDUPS)
        if request.brief:
            return overview
        boards: Catalog | None
        try:
            boards = await runtime.dispatcher.ask(call.session, Boards(), call)
        except RankwireError:  # an admin needs the rest most when the boards fail
            boards = None
        return replace(
            overview,
            websockets=sum(only in (None, each.caller.tenant) for each in gateway.connections),
            boards=boards,
            settings=declared | _access_status(gateway, only),
            hooks=hooks,
            limits=limits,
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
