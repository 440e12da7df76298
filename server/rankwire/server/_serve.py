"""The engine behind a port."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ._config import Config
from ._config_shape import ConfigError
from ._engine import start_runtime
from .gateway import KEY_LENGTH_MIN, SECRET_BYTES_MIN, Authenticator
from .gateway._gateway import Gateway
from .runtime import Clock, Runtime
from .store import Store


@dataclass(frozen=True, repr=False)
class Secrets:
    api_key: str
    jwt_secret: str

    def __post_init__(self) -> None:
        remedy = "make one with `openssl rand -hex 32`, or unset it to have one generated"
        if len(self.api_key) < KEY_LENGTH_MIN:
            raise ConfigError(
                f"RANKWIRE_API_KEY needs {KEY_LENGTH_MIN} characters or more; {remedy}"
            )
        if len(self.jwt_secret.encode()) < SECRET_BYTES_MIN:
            raise ConfigError(
                f"RANKWIRE_JWT_SECRET needs {SECRET_BYTES_MIN} bytes or more; {remedy}"
            )


@dataclass(frozen=True)
class Serving:
    url: str
    runtime: Runtime
    gateway: Gateway


@asynccontextmanager
async def serve(
    config: Config, secrets: Secrets, store: Store, clock: Clock, host: str, port: int
) -> AsyncIterator[Serving]:
    """Port 0 picks a free one."""
    settings = config.settings
    if any(key.key == secrets.api_key for key in config.keys):
        raise ConfigError("a key in [[keys]] is the same as RANKWIRE_API_KEY; give each its own")
    authenticator = Authenticator(
        secrets.api_key, secrets.jwt_secret, config.keys, settings.auth, settings.limits
    )
    runtime = await start_runtime(config, store, clock)
    try:
        with _listen(host, port) as listener:
            shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
            gateway = Gateway(runtime, authenticator)
            async with gateway.serving(listener):
                yield Serving(url, runtime, gateway)
    finally:
        await runtime.close()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise ConfigError(
            f"cannot listen on {host}:{port}: {cause}; choose another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
    return listener
