"""An endpoint is a webhook or a hook function. This module makes one attempt to deliver to it."""

import asyncio
import base64
import hmac
import inspect
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha256
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
import orjson

from rankwire.protocol import Event, quote, suggest, to_iso

from ..runtime import KIB, Duration, SettingError, matcher

log = logging.getLogger("rankwire")

TYPES = (
    "season.closed",
    "tournament.closed",
    "league.rolled",
    "rewards.granted",
    "bracket.reminder",
    "bracket.started",
    "bracket.cancelled",
    "bracket.match_ready",
    "bracket.disputed",
    "bracket.resolved",
    "bracket.finished",
    "bracket.settled",
)
UNCONFIRMED = "delivered, and not yet confirmed"

# For each type of event, a function that says whether the work that it asks for is still open.
Questions = Mapping[str, Callable[[Event], Awaitable[bool]]]


_RETRIES = [Duration(s) for s in (1, 5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 86_400)]
_ATTEMPTS_AT_ONCE = 16  # over all tenants
_SECRET_BYTES_MIN = 24  # as Standard Webhooks asks
_REPLY_BYTES_MAX = 64 * KIB
_RETRY_AFTER_MAX_S = 86_400


class WebhookSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A `[[webhooks]]` table of the config."""

    url: str
    secret: str | None = None
    secret_env: str | None = None
    types: list[str] = msgspec.field(default_factory=lambda: ["*"])
    name: str | None = None
    tenant: str | None = None
    timeout: Duration = Duration(15)
    retries: list[Duration] = msgspec.field(default_factory=_RETRIES.copy)
    parallel: Annotated[int, msgspec.Meta(ge=1, le=_ATTEMPTS_AT_ONCE)] = 1
    confirm: bool = False
    previous_secret: str | None = None
    previous_secret_env: str | None = None


class EndpointFingerprint(msgspec.Struct, frozen=True):
    """The log stores this, to recognise an endpoint whose name has changed."""

    types: list[str]
    address_digest: bytes | None  # a URL's path may be a secret, and a hook has no URL


class DeliveryError(Exception):
    """An attempt has failed. Admins can read the cause."""

    def __init__(self, cause: str, retry_after_ms: int | None = None) -> None:
        self.cause = cause[:200]
        self.retry_after_ms = retry_after_ms
        super().__init__(self.cause)


class ThrottledError(DeliveryError):
    """The endpoint is overloaded, so its other events must wait too."""


class GoneError(DeliveryError):
    """The endpoint wants no more events."""


class Endpoint:
    def __init__(self, name: str, settings: WebhookSettings, address: str | None = None) -> None:
        self.name = name
        self.settings = settings
        self.url_digest = sha256(settings.url.encode()).digest()
        self._patterns = [matcher(pattern) for pattern in settings.types]
        digest = None if address is None else sha256(address.encode()).digest()
        self.fingerprint = EndpointFingerprint([*filter(self.wants, TYPES)], digest)

    def wants(self, event_type: str) -> bool:
        return any(pattern.fullmatch(event_type) for pattern in self._patterns)

    def needs_confirmation(self, event: Event) -> bool:
        """If True, the event is sent again until the work that it asks for is done."""
        return self.settings.confirm and event.type in self._questions

    def retry_wait_ms(self, event: Event, attempts: int, failure: DeliveryError) -> int | None:
        """Return None to give the event up."""
        retries = self.settings.retries
        if isinstance(failure, GoneError):
            return 0  # the endpoint is paused, so the retry still waits
        if attempts > len(retries) and not self.needs_confirmation(event):
            return None
        return max(retries[min(attempts, len(retries)) - 1].ms, failure.retry_after_ms or 0)

    @asynccontextmanager
    async def open(self, questions: Questions) -> AsyncIterator[None]:
        self._slots = asyncio.Semaphore(_ATTEMPTS_AT_ONCE)
        self._questions = questions
        yield

    async def attempt(self, event: Event) -> DeliveryError | None:
        """Send the event once. Return the error, or None for success."""
        if not self.needs_confirmation(event):
            return await self._try(event)
        is_open = self._questions[event.type]
        if not await is_open(event):
            return None
        failure = await self._try(event)
        return (failure or DeliveryError(UNCONFIRMED)) if await is_open(event) else None

    async def _try(self, event: Event) -> DeliveryError | None:
        try:
            async with self._slots, asyncio.timeout(self.settings.timeout):
                await self._send(event)
        except TimeoutError:
            return DeliveryError(f"no answer within {self.settings.timeout:g}s")
        except DeliveryError as failure:
            return failure
        return None

    async def _send(self, event: Event) -> None:
        raise NotImplementedError


class HookEndpoint(Endpoint):
    """Passes events to a hook. A plain function runs in a thread, so it may block."""

    def __init__(
        self, name: str, hook: Callable[[Event], Any], settings: WebhookSettings | None = None
    ) -> None:
        super().__init__(name, settings or WebhookSettings(url=""))
        self._hook = hook
        self._threads = threading.Semaphore(2 * _ATTEMPTS_AT_ONCE)  # some calls may never return

    async def _send(self, event: Event) -> None:
        await self._call(event)

    async def _call(self, event: Event) -> Any:
        is_async, task = inspect.iscoroutinefunction(self._hook), asyncio.current_task()
        if not is_async and not self._threads.acquire(blocking=False):
            raise DeliveryError("too many earlier calls have not returned")
        try:
            result = self._hook(event) if is_async else await self._in_thread(event)
            return await result if inspect.isawaitable(result) else result
        except (Exception, asyncio.CancelledError) as error:
            if task is not None and task.cancelling():
                raise  # a timeout or a shutdown cancelled this task, so the hook did not fail
            log.exception("the hook %s failed for %s", self.name, event.id)
            raise DeliveryError(f"it raised {type(error).__name__}; see the log") from None

    def _in_thread(self, event: Event) -> "asyncio.Future[Any]":
        """Use a daemon thread, because a pool's threads would keep the process from exiting."""
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            try:
                outcome.set_result(self._hook(event))
            except Exception as error:
                outcome.set_exception(error)
            finally:
                self._threads.release()

        threading.Thread(target=run, name=f"rankwire-{self.name}", daemon=True).start()
        return asyncio.wrap_future(outcome)


class Webhook(Endpoint):
    """Posts events to a URL. Signatures and replies follow the Standard Webhooks specification."""

    def __init__(self, settings: WebhookSettings) -> None:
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
        import httpx  # imported late, so that a server without webhooks starts faster

        # A proxy that the environment names is meant for someone else's requests.
        client = httpx.AsyncClient(timeout=None, trust_env=False, verify=httpx.create_ssl_context())
        async with super().open(questions), client:
            self._client: httpx.AsyncClient = client
            yield

    async def _send(self, event: Event) -> None:
        body = orjson.dumps(msgspec.structs.asdict(event) | {"timestamp": to_iso(event.at)})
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
            raise DeliveryError(f"{type(error).__name__}: {error}".removesuffix(": ")) from None
        if status == 410:
            raise GoneError("HTTP 410")
        if not 200 <= status < 300:
            wait_ms = _wait_ms(retry_after)
            is_overloaded = status in (429, 502, 504) or (status == 503 and wait_ms is not None)
            raise (ThrottledError if is_overloaded else DeliveryError)(f"HTTP {status}", wait_ms)

    async def _post(self, body: bytes, headers: dict[str, str]) -> tuple[int, str]:
        url, size_bytes = self.settings.url, 0
        async with self._client.stream("POST", url, content=body, headers=headers) as reply:
            async for chunk in reply.aiter_raw():  # reading lets the connection be reused
                if (size_bytes := size_bytes + len(chunk)) > _REPLY_BYTES_MAX:
                    break
        return reply.status_code, reply.headers.get("retry-after", "")


def _wait_ms(retry_after: str) -> int | None:
    """Read a Retry-After header, as seconds or a date. Return None if it is invalid or past."""
    try:
        date = parsedate_tz(retry_after)
        wait_s = float(retry_after) if date is None else mktime_tz(date) - time.time()
    except (ValueError, OverflowError):
        return None
    return round(1000 * min(wait_s, _RETRY_AFTER_MAX_S)) if wait_s > 0 else None


def _address(url: str) -> str:
    """Return the URL without its password and query, which are often secret."""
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
            remedy = suggest(pattern, TYPES)
            raise SettingError("types", f"no event is a {quote(pattern)}; {remedy}")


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
