"""Checks keys and tokens, and signs our own. Tokens use real time, not the engine's clock."""

import hashlib
import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from secrets import token_hex
from typing import Any, NamedTuple

import jwt
import msgspec

from rankwire.protocol import Guest, GuestToken, RankwireError, cause_of, quote

from ..runtime import (
    DEFAULT_TENANT,
    ROOT,
    TENANT_LENGTH_MAX,
    Call,
    Caller,
    Rate,
    Runtime,
    check_name,
    too_long,
)
from ._console import ConsoleSession, ConsoleSessions, SignedIn, is_link, is_session
from ._providers import ALGORITHMS, KeySet, PublicKey, own_claims, provider_of, wrong_audience
from ._settings import GUEST_PREFIX, ApiKey, AuthSettings, Provider
from ._spent_tokens import SpentTokens
from ._verified_tokens import VerifiedTokens

KEY_LENGTH_MIN = 16
SECRET_BYTES_MIN = 32  # RFC 7518 asks this of HS256

_TOKEN_LENGTH_MAX = 8192
_CLOCK_SKEW_S = 60
_EMAIL_ADDRESS = re.compile(r"[^\s@]@[^\s@]+\.[^\W\d_]{2}")


class Claims(msgspec.Struct):
    sub: str | int
    exp: float
    name: str | None = None
    tenant: str = DEFAULT_TENANT
    scopes: frozenset[str] = frozenset()
    spectate: frozenset[str] | None = None
    rankwire_guest: bool = False


class _ProviderKey(NamedTuple):
    provider: Provider
    key: PublicKey


class Authenticator:
    def __init__(self, runtime: Runtime, on_withdrawal: Callable[[], None]) -> None:
        """`on_withdrawal` is called when `still_accepts` may have turned false for someone."""
        self.settings = AuthSettings()
        self.key_sets: dict[str, KeySet] = {}  # by URL
        self.administered: set[str] = set()  # the tenants that have an admin key
        self._limits = runtime.limits
        self._on_withdrawal = on_withdrawal
        self._spent = SpentTokens(runtime, on_withdrawal)
        self._verified = VerifiedTokens()
        self._keys: dict[bytes, ApiKey] = {}
        self._secrets: Sequence[str] = ()
        self._sessions = ConsoleSessions((), self._spent)
        self._vouchers: set[Hashable] = set()

    def configure(
        self, keys: Iterable[ApiKey], secrets: Sequence[str], settings: AuthSettings
    ) -> None:
        """Replaces the keys and settings. The first of `secrets` signs, and all of them verify."""
        self.settings, self._secrets = settings, secrets
        # Keys are looked up by digest, so the time of a lookup reveals nothing about them.
        self._keys = {_digest(key.key or ""): key for key in keys}
        self.administered = {key.tenant for key in self.keys if key.role == "admin"}
        self._sessions = ConsoleSessions(self.keys, self._spent)
        self._vouchers = {None, *self.keys, *secrets, *settings.providers}
        urls = {provider.jwks_url for provider in settings.providers}
        for url in self.key_sets.keys() - urls:
            self.key_sets.pop(url).close()
        for url in urls - self.key_sets.keys():
            self.key_sets[url] = KeySet(url, self._limits, self._note_new_keys)
        self._note_new_keys()

    def _note_new_keys(self) -> None:
        self._verified.clear()
        self._on_withdrawal()

    def close(self) -> None:
        for key_set in self.key_sets.values():
            key_set.close()

    @property
    def keys(self) -> Iterable[ApiKey]:
        return self._keys.values()

    def is_key(self, token: str | None) -> bool:
        return token is not None and _digest(token) in self._keys

    def still_accepts(self, caller: Caller) -> bool:
        match caller.voucher:
            case ConsoleSession() as session:
                return self._sessions.still_accepts(session)
            case _ProviderKey(provider, key):
                return provider in self._vouchers and key in self.key_sets[provider.jwks_url]
        return caller.voucher in self._vouchers

    def authenticate(self, token: str | None, tenant: str | None, may_wait: bool) -> Caller:
        """Returns the caller. Only spectators and the root key may choose a `tenant`.

        With `may_wait`, it raises `KeyFetchPending` while a provider's keys are being fetched.
        """
        if tenant is not None:
            check_name("tenant", tenant, TENANT_LENGTH_MAX)
        if token is None:
            return Caller("spectator", tenant or DEFAULT_TENANT)
        if (key := self._keys.get(digest := _digest(token))) is not None:
            caller = _holder_of(key, tenant)
        elif (known := self._verified.find(digest)) is not None:
            caller = known
        else:
            caller = self._from_jwt(token, tenant, may_wait)
            if not caller.trusted:  # a console session can be signed out at any time
                self._verified.add(digest, caller)
        if tenant is not None and tenant != caller.tenant:
            cause = f"this token is not for the tenant {quote(tenant)}"
            raise RankwireError("forbidden", f"{cause}; leave out `tenant`")
        return caller

    async def sign_in(self, token: str) -> SignedIn:
        """Opens a console session for an admin key or a console link."""
        if (key := self._keys.get(_digest(token))) is not None:
            if key.role != "admin":
                raise RankwireError(
                    "forbidden", 'this is a server key; the console takes one with role = "admin"'
                )
            return self._sessions.open_with_key(key, _holder_of(key, None).id)
        with _explained():
            if is_link(_kid_of(token)):
                return await self._sessions.open_with_link(token)
        raise RankwireError(
            "forbidden", "this is a token, such as a player's; the console takes an admin key"
        )

    async def sign_out(self, token: str) -> None:
        with _explained():
            if not self.is_key(token) and (kid := _kid_of(token)) and is_session(kid):
                return await self._sessions.close(token, kid)
        raise RankwireError("forbidden", "only a console session can be signed out; send that")

    def sign_for_guest(self, player: str, name: str | None, tenant: str) -> str:
        secret, ttl_s = self._secrets[0], self.settings.guest_ttl
        return sign_token(
            secret, self.settings, player, ttl_s, name=name, tenant=tenant, guest=True
        )

    def read_even_if_expired(self, token: str) -> Claims:
        with _explained():
            _check_shape(token)
            return self._checked(self._verify_own(token, verify_exp=False)[1])

    def _from_jwt(self, token: str, tenant: str | None, may_wait: bool) -> Caller:
        voucher: Hashable
        with _explained():
            _check_shape(token)
            # The header only picks the kind of key. Each key fixes its own algorithm.
            header = jwt.get_unverified_header(token)
            kid = header.get("kid")
            if header.get("alg") in ALGORITHMS:
                voucher, payload = self._verify_foreign(token, kid, may_wait)
            elif is_session(kid):
                session = self._sessions.verify(token, header["kid"])
                holder = _holder_of(session.signer.key, tenant)
                return replace(
                    holder, name=session.by, expires_at_s=session.expires_at_s, voucher=session
                )
            elif is_link(kid):
                raise RankwireError("unauthenticated", "this is a console link; open it instead")
            else:
                voucher, payload = self._verify_own(token)
            claims = self._checked(payload)
        # Providers fill in the address for a user who has chosen no name, and names are public.
        name = None if _EMAIL_ADDRESS.search(claims.name or "") else claims.name
        return Caller(
            "player" if claims.spectate is None else "spectator",
            claims.tenant,
            str(claims.sub),
            name and name[: self._limits.name_length],
            claims.scopes,
            claims.spectate,
            claims.exp + self.settings.leeway,
            voucher,
        )

    def _verify_own(self, token: str, verify_exp: bool = True) -> tuple[str, dict[str, Any]]:
        for secret in self._secrets:
            try:
                payload = self._decode(token, secret, "HS256", self.settings.issuer, verify_exp)
            except jwt.InvalidSignatureError:
                continue
            given, expected = payload.get("aud"), self.settings.audience
            audiences = given if isinstance(given, list) else [given]
            is_for_us = not given if expected is None else expected in audiences
            if not is_for_us:
                raise wrong_audience("aud", given, "auth.audience in the config")
            return secret, payload
        raise RankwireError(
            "unauthenticated",
            "the token is not signed with this server's RANKWIRE_JWT_SECRET; sign it with that",
        )

    def _verify_foreign(
        self, token: str, kid: str | None, may_wait: bool
    ) -> tuple[_ProviderKey, dict[str, Any]]:
        unverified = jwt.decode(token, options={"verify_signature": False})
        provider = provider_of(unverified, self.settings.providers)
        key = self.key_sets[provider.jwks_url].find(kid, may_wait)
        payload = self._decode(token, key.key, key.algorithm)
        return _ProviderKey(provider, key), own_claims(payload, provider)

    def _decode(
        self, token: str, key: Any, alg: str, issuer: str | None = None, verify_exp: bool = True
    ) -> dict[str, Any]:
        """Verifies a token, except for its audience, which the caller must check."""
        payload = jwt.decode(
            token,
            key,
            algorithms=[alg],
            issuer=issuer,
            leeway=max(_CLOCK_SKEW_S, self.settings.leeway),
            options={
                "require": ["exp", "sub"],
                "verify_exp": verify_exp,
                "verify_aud": False,
                "verify_sub": False,
                "verify_iat": False,  # RFC 7519 does not require that check
            },
        )
        # PyJWT has one leeway for all times, but clock skew must not extend a token.
        if verify_exp and float(payload["exp"]) + self.settings.leeway <= time.time():
            raise jwt.ExpiredSignatureError
        return payload

    def _checked(self, payload: dict[str, Any]) -> Claims:
        claims = msgspec.convert(payload, Claims)
        msgspec.json.encode(claims)  # this refuses half a surrogate pair
        try:
            check_name("player", str(claims.sub), self._limits.player_length)
            check_name("tenant", claims.tenant, TENANT_LENGTH_MAX)
        except RankwireError as error:
            raise RankwireError("unauthenticated", f"the token's {error.message}") from None
        return claims


def _holder_of(key: ApiKey, tenant: str | None) -> Caller:
    if key.name == ROOT:
        return Caller("admin", tenant or DEFAULT_TENANT, ROOT, voucher=key)
    name = key.name or _digest(key.key or "").hex()[:16]
    return Caller(key.role, key.tenant, name, voucher=key)


def _kid_of(token: str) -> str | None:
    _check_shape(token)
    return jwt.get_unverified_header(token).get("kid")


def _check_shape(token: str) -> None:
    if token.count(".") != 2 or len(token) > _TOKEN_LENGTH_MAX:
        raise RankwireError(
            "unauthenticated",
            "the token is neither one of this server's API keys nor a JWT; "
            "send RANKWIRE_API_KEY, a key of [[keys]] or a player's token",
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except jwt.ExpiredSignatureError:
        raise RankwireError("unauthenticated", "the token has expired; get a new one") from None
    except jwt.ImmatureSignatureError:
        raise RankwireError(
            "unauthenticated", "the token's `nbf` is still to come; check its issuer's clock"
        ) from None
    except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
        cause = ascii(cause_of(error))[1:-1]  # it can quote the token
        raise RankwireError("unauthenticated", f"the token is not valid: {cause:.200}") from None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


class GuestIssuer:
    """Serves the `guest` op, which gives tokens to games with no backend. It stores nothing."""

    def __init__(self, authenticator: Authenticator, runtime: Runtime) -> None:
        self._runtime = runtime
        self._authenticator = authenticator
        self._limits = runtime.limits
        self._newcomers = Rate()
        self.follow_limits()

    def follow_limits(self) -> None:
        limits = self._limits
        self._newcomers.configure(
            limits.address_guests / 3600,
            limits.address_guests,
            f"more than {limits.address_guests} new guests an hour from this address; "
            "renew a token instead, or raise limits.address_guests",
        )

    async def issue(self, call: Call, request: Guest) -> GuestToken:
        settings, tenant, name = self._authenticator.settings, call.caller.tenant, request.name
        if name is not None and len(name) > self._limits.name_length:
            raise too_long("name", name, self._limits.name_length)
        if request.token is None:
            self._check_welcome(tenant)
            if call.caller.address is not None:
                self._newcomers.charge(call.caller.address)
            player = GUEST_PREFIX + token_hex(12)
        else:
            # The token is a guest's only proof, so we accept an expired one.
            earlier = self._authenticator.read_even_if_expired(request.token)
            if not earlier.rankwire_guest:
                cause = "only a token that `guest` gave can be renewed"
                raise RankwireError("forbidden", f"{cause}; leave out `token` for a new guest")
            player, tenant = str(earlier.sub), earlier.tenant
            self._runtime.dispatcher.moderation.of(tenant).check_exists(player.encode())
            name = earlier.name if name is None else name
            self._check_welcome(tenant)
        token = self._authenticator.sign_for_guest(player, name, tenant)
        return GuestToken(token, player, 1000 * round(time.time() + settings.guest_ttl))

    def _check_welcome(self, tenant: str) -> None:
        settings = self._authenticator.settings
        if not settings.guests:
            raise RankwireError("forbidden", "this server takes no guests; set auth.guests = true")
        if tenant not in settings.guest_tenants:
            raise RankwireError(
                "forbidden", f"{quote(tenant)} takes no guests; add it to auth.guest_tenants"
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
    guest: bool = False,
) -> str:
    claims: dict[str, Any] = {
        "name": name,
        "tenant": tenant,
        "scopes": list(scopes),
        "spectate": list(spectate),
        "rankwire_guest": guest,
        "iss": settings.issuer,
        "aud": settings.audience,
    }
    given = {claim: value for claim, value in claims.items() if value}
    return jwt.encode({"sub": subject, "exp": round(time.time() + ttl_s)} | given, secret, "HS256")
