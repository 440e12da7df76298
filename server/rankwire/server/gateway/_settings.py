"""Defines the tables of the config that say who may connect."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from rankwire.protocol import Durability

from ..runtime import DEFAULT_TENANT, TENANT_LENGTH_MAX, Duration, Limits, SettingError, check_name

GUEST_PREFIX = "guest:"
WORKERS_MAX = 64  # one for each partition

_GUEST_ID_LENGTH_MIN = 32
_LOOPBACK = ["127.0.0.0/8", "::1"]
# Keys must come over HTTPS, because whoever can change them can log in as any player.
_SAFE_URL = re.compile(
    r"(https://([\w.-]+|\[[\da-f:]+\])|http://(localhost|127\.0\.0\.1|\[::1\]))(:\d{1,5})?(/[!-~]*)?"
)

LogFormat = Literal["text", "json"]


def usual_spelling(issuer: object) -> object:
    """Google's tokens name their issuer with or without the scheme."""
    return "https://accounts.google.com" if issuer == "accounts.google.com" else issuer


class ApiKey(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A `[[keys]]` table. Receipts belong to `name`, so they survive a change of the key."""

    name: str | None = None
    key: str | None = None
    key_env: str | None = None
    key_file: str | None = None
    role: Literal["server", "admin"] = "server"
    tenant: str = DEFAULT_TENANT


class Provider(Struct, frozen=True, forbid_unknown_fields=True):
    """An `[[auth.providers]]` table: a login service whose tokens identify players."""

    jwks_url: str
    issuer: str
    audience: str
    tenant: str = DEFAULT_TENANT
    prefix: str = ""
    name_claim: str = "name"
    scopes_claim: str = ""

    def check(self, earlier: list["Provider"]) -> None:
        if not _SAFE_URL.fullmatch(self.jwks_url):
            raise SettingError("jwks_url", "give an https:// URL; http:// is for localhost only")
        check_name("issuer", self.issuer, 1024)
        check_name("audience", self.audience, 1024)
        check_name("tenant", self.tenant, TENANT_LENGTH_MAX)
        check_name("prefix", self.prefix, TENANT_LENGTH_MAX, may_be_empty=True)
        for other in earlier:
            if (other.issuer, other.audience) == (self.issuer, self.audience):
                raise SettingError("audience", "an earlier provider has it and the same issuer")
            if (other.tenant, other.prefix) == (self.tenant, self.prefix) and (
                usual_spelling(other.issuer) != usual_spelling(self.issuer)
            ):
                raise SettingError(
                    "prefix", "two issuers could give out the same id; give each its own prefix"
                )


class AuthSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[auth]` table."""

    issuer: str | None = None
    audience: str | None = None
    leeway: Duration = Duration(0)
    providers: list[Provider] = []
    guests: bool = False
    guest_ttl: Duration = Duration(86_400)
    guest_tenants: list[str] = field(default_factory=lambda: [DEFAULT_TENANT])

    def check(self, limits: Limits) -> None:
        if self.guests and limits.player_length < _GUEST_ID_LENGTH_MIN:
            raise SettingError(
                "guests", f"their ids need a limits.player_length of {_GUEST_ID_LENGTH_MIN} or more"
            )
        for tenant in self.guest_tenants:
            check_name("tenant", tenant, TENANT_LENGTH_MAX)


class ServerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[server]` table."""

    store: str = "sqlite:///rankwire.db"
    durability: Durability = "strict"
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 7400
    workers: Annotated[int, Meta(ge=1, le=WORKERS_MAX)] = 1
    advertise: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    origins: list[str] = field(default_factory=lambda: ["*"])
    trusted_proxies: list[str] = field(default_factory=_LOOPBACK.copy)
    exempt_addresses: list[str] = field(default_factory=_LOOPBACK.copy)
    metrics_addresses: list[str] = []  # not even loopback, where a proxy can look like a client
    shutdown_delay: Duration = Duration(0)
    log_format: LogFormat = "text"
    log_level: Literal["info", "warning", "error"] = "warning"
