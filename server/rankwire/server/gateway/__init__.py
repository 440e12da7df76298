"""Websocket and HTTP on one port, with tokens and limits. Knows ops only by the table. Internal."""

from ._auth import (
    KEY_LENGTH_MIN,
    SECRET_BYTES_MIN,
    ApiKey,
    Authenticator,
    AuthSettings,
    sign_token,
)

__all__ = [
    "KEY_LENGTH_MIN",
    "SECRET_BYTES_MIN",
    "ApiKey",
    "AuthSettings",
    "Authenticator",
    "sign_token",
]
