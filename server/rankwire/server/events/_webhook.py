"""The endpoint that is a URL. It signs, and reads answers, as Standard Webhooks says."""

import base64
import hmac
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urlsplit

import msgspec

from rankwire.protocol import Event, quote, suggest, to_iso

from ..runtime import KIB, SettingError, matcher
from ._endpoints import TYPES, Endpoint, Gone, Questions, Refused, Throttled, WebhookSettings

_SECRET_BYTES_MIN = 24  # as Standard Webhooks asks
_REPLY_BYTES_MAX = 64 * KIB
_RETRY_AFTER_MAX_S = 86_400


class Webhook(Endpoint):
    def __init__(self, settings: WebhookSettings) -> None:
        """Raises `SettingError`."""
        address = _address(settings.url)
        name = address if settings.name is None else settings.name
        if not name or not name.isprintable():
            raise SettingError("name", "give printable text")
        _check_types(settings.types)
        if settings.confirm and not settings.retries:
            raise SettingError("confirm", "it needs `retries`, the last of which is repeated")
        super().__init__(name, settings, address)
        self._secrets = [_secret("secret", settings.secret, settings.secret_env)]
        previous = settings.previous_secret, settings.previous_secret_env
        if previous != (None, None):
            self._secrets.append(_secret("previous_secret", *previous))

    @asynccontextmanager
    async def open(self, questions: Questions) -> AsyncIterator[None]:
        import httpx  # which a server with no webhooks need not wait for

        # A proxy that the environment names is meant for someone else's requests.
        client = httpx.AsyncClient(timeout=None, trust_env=False, verify=httpx.create_ssl_context())
        async with super().open(questions), client:
            self._client: httpx.AsyncClient = client
            yield

    async def _send(self, event: Event) -> None:
        body = msgspec.json.encode(msgspec.structs.asdict(event) | {"timestamp": to_iso(event.at)})
        sent_at = str(int(time.time()))
        signed = f"{event.id}.{sent_at}.".encode() + body
        signatures = (hmac.digest(secret, signed, "sha256") for secret in self._secrets)
        headers = {
            "content-type": "application/json",
            "user-agent": "rankwire",
            "webhook-id": event.id,
            "webhook-timestamp": sent_at,
            "webhook-signature": " ".join(f"v1,{base64.b64encode(s).decode()}" for s in signatures),
        }
        try:
            status, retry_after = await self._post(body, headers)
        except Exception as error:
            raise Refused(f"{type(error).__name__}: {error}".removesuffix(": ")) from None
        if not 200 <= status < 300:
            raise _refusal(status, _wait_ms(retry_after))

    async def _post(self, body: bytes, headers: dict[str, str]) -> tuple[int, str]:
        url, size_bytes = self.settings.url, 0
        async with self._client.stream("POST", url, content=body, headers=headers) as reply:
            async for chunk in reply.aiter_raw():  # read, so that the connection can be used again
                if (size_bytes := size_bytes + len(chunk)) > _REPLY_BYTES_MAX:
                    break
        return reply.status_code, reply.headers.get("retry-after", "")


def _refusal(status: int, retry_after_ms: int | None) -> Refused:
    if status == 410:
        return Gone("HTTP 410")
    is_overloaded = status in (429, 502, 504) or (status == 503 and retry_after_ms is not None)
    return (Throttled if is_overloaded else Refused)(f"HTTP {status}", retry_after_ms)


def _wait_ms(retry_after: str) -> int | None:
    """The header holds seconds or a date. One that is neither, or is past, asks for nothing."""
    try:
        date = parsedate_tz(retry_after)
        wait_s = float(retry_after) if date is None else mktime_tz(date) - time.time()
    except (ValueError, OverflowError):
        return None
    return round(1000 * min(wait_s, _RETRY_AFTER_MAX_S)) if wait_s > 0 else None


def _address(url: str) -> str:
    """The URL without the parts that tend to be secret."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if is_whole and url.isprintable() and " " not in url:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    except ValueError:
        pass
    raise SettingError("url", 'give a whole URL, such as "https://example.com/rankwire"')


def _check_types(patterns: Sequence[str]) -> None:
    if not patterns:
        raise SettingError("types", "an empty list would send nothing; leave it out for all events")
    for pattern in patterns:
        if not any(map(matcher(pattern).fullmatch, TYPES)):
            raise SettingError(
                "types", f"no event is a {quote(pattern)}; {suggest(pattern, TYPES)}"
            )


def _secret(key: str, given: str | None, variable: str | None) -> bytes:
    if (given is None) == (variable is None):
        raise SettingError(key, f"give it, or {key}_env to name an environment variable")
    text = given if variable is None else os.environ.get(variable)
    if text is None:
        raise SettingError(f"{key}_env", f"the environment has no {variable}; set it")
    encoded = text.strip().removeprefix("whsec_").rstrip("=")
    try:
        secret = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        secret = b""
    if len(secret) < _SECRET_BYTES_MIN:
        raise SettingError(
            key if variable is None else f"{key}_env",
            f"a secret is whsec_ and then {_SECRET_BYTES_MIN} or more random bytes in base64; "
            'make one with: echo "whsec_$(openssl rand -base64 32)"',
        )
    return secret
