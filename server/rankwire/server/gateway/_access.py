"""Turns the config's tables and the server's secrets into what the gateway admits callers by."""

import hashlib
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

from ..runtime import ROOT
from ..settings import ConfigError
from ._auth import KEY_LENGTH_MIN, SECRET_BYTES_MIN
from ._perimeter import NetworkPolicy
from ._settings import ApiKey, AuthSettings, ServerSettings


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


@dataclass(frozen=True, repr=False)
class AccessConfig:
    """Says who may connect, and how."""

    keys: Sequence[ApiKey]
    jwt_secrets: Sequence[str]
    auth: AuthSettings
    perimeter: NetworkPolicy
    tls: ssl.SSLContext | None


def access_config(
    server: ServerSettings, auth: AuthSettings, keys: list[ApiKey], secrets: Secrets
) -> AccessConfig:
    roots = list(filter(None, (secrets.api_key, secrets.previous_api_key)))
    if any(key.key in roots for key in keys):
        raise ConfigError("a key in [[keys]] is the same as RANKWIRE_API_KEY; give each its own")
    return AccessConfig(
        [*keys, *(ApiKey(name=ROOT, key=key, role="admin") for key in roots)],
        list(filter(None, (secrets.jwt_secret, secrets.previous_jwt_secret))),
        auth,
        NetworkPolicy(server),
        _tls(server),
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
