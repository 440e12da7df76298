"""Serves websockets and HTTP on one port, with tokens and limits. Internal.

It knows the ops only through the op table. Start reading at `_gateway.py`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._access import AccessConfig, Secrets, access_config
from ._auth import KEY_LENGTH_MIN, SECRET_BYTES_MIN, Claims, sign_token
from ._console import LINK_TTL_S, sign_link
from ._frames import BINARY, to_frame
from ._perimeter import NetworkPolicy
from ._settings import WORKERS_MAX, ApiKey, AuthSettings, Provider, ServerSettings

if TYPE_CHECKING:
    from ._gateway import Gateway

__all__ = [
    "BINARY",
    "KEY_LENGTH_MIN",
    "LINK_TTL_S",
    "SECRET_BYTES_MIN",
    "WORKERS_MAX",
    "AccessConfig",
    "ApiKey",
    "AuthSettings",
    "Claims",
    "Gateway",
    "NetworkPolicy",
    "Provider",
    "Secrets",
    "ServerSettings",
    "access_config",
    "sign_link",
    "sign_token",
    "to_frame",
]


def __getattr__(name: str) -> Any:
    """Imports the web server on first use, because every command imports this package."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("._gateway", __name__), name)
