"""Fetches the public keys of login providers in the background, and reads their tokens."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import jwt
import msgspec

from rankwire.protocol import RankwireError, quote

from ..runtime import KIB, Limits
from ._settings import Provider, usual_spelling

if TYPE_CHECKING:
    import httpx

log = logging.getLogger("rankwire")

ALGORITHMS = ("RS256", "ES256", "EdDSA")

_FETCH_TIMEOUT_S = 5
_DOCUMENT_BYTES_MAX = 256 * KIB
_RSA_BITS_MIN = 2048
_OAUTH_SCOPE_CLAIMS = ("scope", "scp", "scopes")


class KeyFetchPending(Exception):
    """The keys are being fetched. Ask again when `fetched` is done, and do not cancel it."""

    def __init__(self, fetched: "asyncio.Future[None]") -> None:
        self.fetched = fetched


@dataclass(frozen=True)
class PublicKey:
    """A key is equal to the same key from another fetch."""

    kid: str | None
    algorithm: str
    numbers: str
    key: Any = field(compare=False)


class _Document(msgspec.Struct):
    keys: list[Any]


class KeySet:
    """One provider's keys. They are fetched at once, and again every `jwks_refresh`.

    An unknown key causes a fetch too, at most every `jwks_retry`. A failed fetch keeps the known
    keys. A successful one replaces them even if it is empty, so a provider can withdraw them all.
    """

    def __init__(self, url: str, limits: Limits, on_change: Callable[[], None]) -> None:
        self.failing = False
        self._on_change = on_change
        self._url = url
        self._limits = limits
        self._keys: dict[str | None, PublicKey] = {}
        self._may_ask_at = 0.0
        self._next: asyncio.TimerHandle | None = None
        self._fetch = asyncio.create_task(self._refresh())

    def close(self) -> None:
        self._fetch.cancel()
        if self._next is not None:
            self._next.cancel()

    def __contains__(self, key: PublicKey) -> bool:
        return self._keys.get(key.kid) == key

    def find(self, kid: str | None, may_wait: bool) -> PublicKey:
        if kid is None and len(self._keys) == 1:
            [kid] = self._keys
        if (key := self._keys.get(kid)) is not None:
            return key
        if may_wait and self._fetch.done() and monotonic() >= self._may_ask_at:
            self._may_ask_at = monotonic() + self._limits.jwks_retry
            self._refresh_now()
        if may_wait and not self._fetch.done():
            raise KeyFetchPending(self._fetch)
        if self.failing:
            raise RankwireError(
                "unavailable",
                "the login provider's keys cannot be fetched; try again",
                self._limits.jwks_retry.ms,
            )
        raise RankwireError(
            "unauthenticated", f"the token's issuer publishes no key {quote(kid)}; get a new token"
        )

    def _refresh_now(self) -> None:
        self.close()
        self._fetch = asyncio.create_task(self._refresh())

    async def _refresh(self) -> None:
        host = urlsplit(self._url).hostname  # the rest may hold a secret
        before, is_first = self._keys, self._next is None
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT_S):
                self._keys = await asyncio.to_thread(_parse, await _download(self._url))
        except Exception as error:  # whatever went wrong, there must be a next attempt
            if not self.failing:
                cause = str(error) or "no answer"
                log.warning("fetching keys from %s failed; known ones stay valid: %s", host, cause)
            self.failing = True
        else:
            if self.failing:
                log.warning("the keys at %s can be fetched again", host)
            if not self._keys and (before or is_first or self.failing):
                log.warning("%s publishes no usable key, so all its tokens are refused", host)
            self.failing = False
        delay_s = self._limits.jwks_retry if self.failing else self._limits.jwks_refresh
        self._next = asyncio.get_running_loop().call_later(delay_s, self._refresh_now)
        if self._keys != before:
            self._on_change()


def _new_client() -> "httpx.AsyncClient":
    """This is slow, because it reads every trusted certificate."""
    import httpx

    return httpx.AsyncClient(trust_env=False, verify=httpx.create_ssl_context())


async def _download(url: str) -> bytes:
    client = await asyncio.to_thread(_new_client)
    async with client, client.stream("GET", url, headers={"accept-encoding": "identity"}) as reply:
        if reply.status_code != 200:
            raise ValueError(f"it answered {reply.status_code}; check jwks_url")
        document = bytearray()
        async for chunk in reply.aiter_raw():
            document += chunk
            if len(document) > _DOCUMENT_BYTES_MAX:
                raise ValueError(f"it sent more than {_DOCUMENT_BYTES_MAX} bytes; check jwks_url")
    return bytes(document)


def _parse(document: bytes) -> dict[str | None, PublicKey]:
    try:
        published = msgspec.json.decode(document, type=_Document).keys
    except msgspec.DecodeError:
        raise ValueError("it is not a JWK set; check jwks_url") from None
    keys = []
    for each in published:
        # RFC 7517 says to skip a bad key. PyJWT raises all sorts of errors for one.
        with suppress(Exception):
            keys.append(jwt.PyJWK(each))
    return {
        key.key_id: PublicKey(
            key.key_id, key.algorithm_name, key.Algorithm.to_jwk(key.key), key.key
        )
        for key in keys
        if key.algorithm_name in ALGORITHMS
        and key.public_key_use in (None, "sig")
        and (key.key_type != "RSA" or key.key.key_size >= _RSA_BITS_MIN)
    }


def provider_of(payload: dict[str, Any], providers: Sequence[Provider]) -> Provider:
    """Returns the provider that has the token's issuer and audience, or refuses the token."""
    issuer = payload.get("iss")
    # Amazon Cognito's access tokens have no `aud`, and name their audience in `client_id`.
    claim = "client_id" if "client_id" in payload and "aud" not in payload else "aud"
    audiences = given if isinstance(given := payload.get(claim), list) else [given]
    of_issuer = [p for p in providers if usual_spelling(p.issuer) == usual_spelling(issuer)]
    if not of_issuer:
        raise RankwireError(
            "unauthenticated",
            f"no [[auth.providers]] table has the token's issuer {quote(issuer)} "
            f"with its audience {quote(given)}; add one",
        )
    for provider in sorted(of_issuer, key=lambda each: each.issuer != issuer):
        if provider.audience in audiences:
            return provider
    raise wrong_audience(claim, given, "the `audience` of its issuer's [[auth.providers]] table")


def wrong_audience(claim: str, given: object, setting: str) -> RankwireError:
    cause = f"the token's `{claim}` is {quote(given)}" if given else "the token has no `aud`"
    return RankwireError("unauthenticated", f"{cause}; it must match {setting}")


def own_claims(payload: dict[str, Any], provider: Provider) -> dict[str, Any]:
    """Converts to our own claims. It keeps only what the config names, as users can edit others."""
    subject = str(msgspec.convert(payload["sub"], str | int))
    name, scopes = _claim(payload, provider.name_claim), _claim(payload, provider.scopes_claim)
    if isinstance(scopes, str):
        # Any other claim is one scope, or a state of "New Mexico" would grant "Mexico".
        scopes = scopes.split() if provider.scopes_claim in _OAUTH_SCOPE_CLAIMS else [scopes]
    return {
        "sub": subject and provider.prefix + subject,
        "exp": payload["exp"],
        "name": name if isinstance(name, str) else None,
        "tenant": provider.tenant,
        "scopes": scopes or [],
    }


def _claim(payload: dict[str, Any], path: str) -> Any:
    """Finds a claim by its name, which may be a URL, or by a path such as `user_metadata.name`."""
    if not path:
        return None
    found: Any = payload
    for step in [path] if path in payload else path.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return found
