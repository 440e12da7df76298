"""Signs admins in to the console, and out. Any node accepts what another node has signed.

An admin key or a short-lived *link* opens a *session*. A session is a token with its key's rights.
It cannot open another session, so it cannot be extended. Links and sessions are signed with secrets
derived from the key, so they end when the key is replaced. Each also has an id, which is recorded
as *spent* when the link is opened or the session is signed out.
"""

import hmac
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jwt
from msgspec import Struct

from rankwire.protocol import RankwireError

from ..runtime import ROOT
from ._settings import ApiKey
from ._spent_tokens import SpentTokens, token_key

LINK_TTL_S = 600
SESSION_TTL_S = 8 * 3600

_LINK_KID = "link"
_SESSION_KID = "console-"
_NEW_LINK = "get a new one with `rankwire token --console`"


class SignedIn(Struct):
    """`by` is who the audit log will name. `tenant` is null if any may be chosen."""

    token: str
    expires_at: int
    by: str
    tenant: str | None


@dataclass(frozen=True)
class SessionSigner:
    key: ApiKey
    kid: str
    secret: bytes = field(repr=False)

    @classmethod
    def of(cls, key: ApiKey, purpose: str) -> Self:
        kid = _SESSION_KID + _derive(key.key or "", f"{purpose} id").hex()[:16]
        return cls(key, kid, _derive(key.key or "", purpose))


class ConsoleSession(NamedTuple):
    signer: SessionSigner
    by: str
    expires_at_s: int
    token_key: bytes


def sign_link(root_key: str, ttl_s: float = LINK_TTL_S, name: str | None = None) -> str:
    return _sign(_derive(root_key, "link"), _LINK_KID, round(time.time() + ttl_s), name)


class ConsoleSessions:
    def __init__(self, keys: Iterable[ApiKey], spent: SpentTokens) -> None:
        """Only the current root key makes links. The previous root key does not."""
        admins = [key for key in keys if key.role == "admin"]
        root = next((key for key in admins if key.name == ROOT), None)
        self._by_key = {key: SessionSigner.of(key, "session") for key in admins}
        self._by_link = None if root is None else SessionSigner.of(root, "link session")
        signers = filter(None, (*self._by_key.values(), self._by_link))
        self._spent = spent
        self._signers = {signer.kid: signer for signer in signers}

    def open_with_key(self, key: ApiKey, by: str) -> SignedIn:
        return _open(self._by_key[key], by)

    async def open_with_link(self, link: str) -> SignedIn:
        if (signer := self._by_link) is None:
            raise RankwireError("unauthenticated", "this server has no root key, and so no links")
        name, _, key = _verify(link, _derive(signer.key.key or "", "link"), "link", _NEW_LINK)
        if not await self._spent.spend(key):
            raise RankwireError(
                "unauthenticated", f"the console link has been used already; {_NEW_LINK}"
            )
        return _open(signer, f"{name} (console link)")

    async def close(self, token: str, kid: str) -> None:
        await self._spent.revoke(self._read(token, kid).token_key)

    def verify(self, token: str, kid: str) -> ConsoleSession:
        if not self.still_accepts(session := self._read(token, kid)):
            raise RankwireError(
                "unauthenticated", "the console session has been signed out; sign in again"
            )
        return session

    def still_accepts(self, session: ConsoleSession) -> bool:
        is_signer_known = self._signers.get(session.signer.kid) == session.signer
        return is_signer_known and session.token_key not in self._spent

    def _read(self, token: str, kid: str) -> ConsoleSession:
        if (signer := self._signers.get(kid)) is None:
            raise RankwireError(
                "unauthenticated", "the console session's key has been replaced; sign in again"
            )
        return ConsoleSession(signer, *_verify(token, signer.secret, "session", "sign in again"))


def is_link(kid: str | None) -> bool:
    return kid == _LINK_KID


def is_session(kid: str | None) -> bool:
    return kid is not None and kid.startswith(_SESSION_KID)


def _open(signer: SessionSigner, by: str) -> SignedIn:
    key, expires_at_s = signer.key, round(time.time() + SESSION_TTL_S)
    token = _sign(signer.secret, signer.kid, expires_at_s, by)
    return SignedIn(token, 1000 * expires_at_s, by, None if key.name == ROOT else key.tenant)


def _derive(key: str, purpose: str) -> bytes:
    label = f"rankwire console {purpose}".encode()
    return hmac.digest(key.encode(errors="replace"), label, "sha256")


def _sign(secret: bytes, kid: str, expires_at_s: int, name: str | None) -> str:
    named = {"name": name} if name else {}
    claims = {"exp": expires_at_s, "jti": secrets.token_urlsafe(12), **named}
    return jwt.encode(claims, secret, "HS256", headers={"kid": kid, "typ": None})


def _verify(token: str, secret: bytes, what: str, remedy: str) -> tuple[str, int, bytes]:
    """Returns the name in a token, its expiry and its key."""
    try:
        claims = jwt.decode(token, secret, ["HS256"], options={"require": ["exp", "jti"]})
        name, expires_at_s = claims.get("name", ROOT), int(claims["exp"])
        return name, expires_at_s, token_key(expires_at_s, claims["jti"])
    except jwt.MissingRequiredClaimError:
        cause = "lacks a required claim"
    except jwt.ExpiredSignatureError:
        cause = "has expired"
    except jwt.InvalidSignatureError:
        cause = "was not made with this server's present key"
    raise RankwireError("unauthenticated", f"the console {what} {cause}; {remedy}")
