"""From a token to a caller. Tokens keep real time, whatever the engine's clock says."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import jwt
import msgspec

from rankwire.protocol._errors import RankwireError, quote

from ..runtime import DEFAULT_TENANT, ROOT, TENANT_LENGTH_MAX, Caller, Duration, Limits, check_name

KEY_LENGTH_MIN = 16
SECRET_BYTES_MIN = 32  # RFC 7518 asks this of HS256

_TOKEN_LENGTH_MAX = 8192


class ApiKey(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A `[[keys]]` table. Receipts belong to `name`, so they outlast a change of the key."""

    name: str | None = None
    key: str | None = None
    key_env: str | None = None
    role: Literal["server", "admin"] = "server"
    tenant: str = DEFAULT_TENANT


class AuthSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[auth]` table."""

    issuer: str | None = None
    audience: str | None = None
    leeway: Duration = Duration(0)


class _Claims(msgspec.Struct):
    sub: str | int
    exp: float
    name: str | None = None
    tenant: str = DEFAULT_TENANT
    scopes: frozenset[str] = frozenset()
    spectate: frozenset[str] | None = None


class Authenticator:
    def __init__(
        self,
        root_key: str,
        jwt_secret: str,
        keys: Iterable[ApiKey],
        settings: AuthSettings,
        limits: Limits,
    ) -> None:
        self._secret = jwt_secret
        self._settings = settings
        self._limits = limits
        # Found by digest, so the time that a lookup takes says nothing about any key.
        self._keys = {_digest(key.key or ""): key for key in keys}
        self._keys[_digest(root_key)] = ApiKey(name=ROOT, role="admin")

    def authenticate(self, token: str | None, tenant: str | None) -> Caller:
        """`tenant` is the caller's choice, which only spectators and the root key have."""
        if tenant is not None:
            check_name("tenant", tenant, TENANT_LENGTH_MAX)
        if token is None:
            return Caller("spectator", tenant or DEFAULT_TENANT)
        digest = _digest(token)
        if (key := self._keys.get(digest)) is None:
            caller = self._from_jwt(token)
        elif key.name == ROOT:
            caller = Caller("admin", tenant or DEFAULT_TENANT, ROOT)
        else:
            caller = Caller(key.role, key.tenant, key.name or digest.hex()[:16])
        if tenant is not None and tenant != caller.tenant:
            raise RankwireError("forbidden", f"this token is not for the tenant {quote(tenant)}")
        return caller

    def _from_jwt(self, token: str) -> Caller:
        if token.count(".") != 2 or len(token) > _TOKEN_LENGTH_MAX:
            raise RankwireError(
                "unauthenticated", "the token is neither one of this server's API keys nor a JWT"
            )
        settings = self._settings
        try:
            payload = jwt.decode(
                token,
                self._secret,
                algorithms=["HS256"],
                issuer=settings.issuer,
                audience=settings.audience,
                leeway=settings.leeway,
                # A backend whose clock is a second ahead must not lock its players out by `iat`.
                options={"require": ["exp", "sub"], "verify_sub": False, "verify_iat": False},
            )
            claims = msgspec.convert(payload, _Claims)
            msgspec.json.encode(claims)  # refuses half a surrogate pair
            check_name("player", str(claims.sub), self._limits.player_length)
            check_name("tenant", claims.tenant, TENANT_LENGTH_MAX)
        except jwt.ExpiredSignatureError:
            raise RankwireError("unauthenticated", "the token has expired; get a new one") from None
        except jwt.InvalidSignatureError:
            raise RankwireError(
                "unauthenticated", "the token is not signed with this server's RANKWIRE_JWT_SECRET"
            ) from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise RankwireError("unauthenticated", f"the token is not valid: {error}") from None
        except RankwireError as error:
            raise RankwireError("unauthenticated", f"the token's {error.message}") from None
        return Caller(
            "player" if claims.spectate is None else "spectator",
            claims.tenant,
            str(claims.sub),
            claims.name and claims.name[: self._limits.name_length],
            claims.scopes,
            claims.spectate,
            claims.exp + settings.leeway,
        )


def sign_token(
    secret: str,
    settings: AuthSettings,
    subject: str,
    ttl_s: float,
    *,
    name: str | None = None,
    tenant: str | None = None,
    scopes: Sequence[str] = (),
    spectate: Sequence[str] = (),
) -> str:
    claims: dict[str, Any] = {
        "name": name,
        "tenant": tenant,
        "scopes": list(scopes),
        "spectate": list(spectate),
        "iss": settings.issuer,
        "aud": settings.audience,
    }
    given = {claim: value for claim, value in claims.items() if value}
    return jwt.encode({"sub": subject, "exp": round(time.time() + ttl_s)} | given, secret, "HS256")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
