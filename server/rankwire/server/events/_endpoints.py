"""Where events go: one attempt at one delivery."""

import asyncio
import inspect
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from hashlib import sha256
from typing import Annotated, Any

import msgspec

from rankwire.protocol import Event

from ..runtime import Duration, matcher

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

# Whether what an event asks for has yet to be done, by the type of event.
Questions = Mapping[str, Callable[[Event], Awaitable[bool]]]


_RETRIES = [Duration(s) for s in (1, 5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 86_400)]
_ATTEMPTS_AT_ONCE = 16  # over all tenants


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


class Subscription(msgspec.Struct, frozen=True):
    """What a log remembers of an endpoint, to recognise it under another name."""

    types: list[str]
    address_digest: bytes | None  # a URL's path may be a secret, and a hook has no URL


class Refused(Exception):
    """An attempt has failed, for a reason that admins may read."""

    def __init__(self, cause: str, retry_after_ms: int | None = None) -> None:
        self.cause = cause[:200]
        self.retry_after_ms = retry_after_ms
        super().__init__(self.cause)


class Throttled(Refused):
    """The endpoint is overloaded, so its other events must wait too."""


class Gone(Refused):
    """The endpoint wants no more events."""


class Endpoint:
    def __init__(self, name: str, settings: WebhookSettings, address: str | None = None) -> None:
        self.name = name
        self.settings = settings
        self.url_digest = sha256(settings.url.encode()).digest()
        self._patterns = [matcher(pattern) for pattern in settings.types]
        digest = None if address is None else sha256(address.encode()).digest()
        self.subscription = Subscription([*filter(self._takes, TYPES)], digest)

    def wants(self, event: Event) -> bool:
        return self._takes(event.type)

    def _takes(self, event_type: str) -> bool:
        return any(pattern.fullmatch(event_type) for pattern in self._patterns)

    def insists_on(self, event: Event) -> bool:
        """Then it is sent until what it asks for is done, however long that takes."""
        return self.settings.confirm and event.type in self._questions

    @asynccontextmanager
    async def open(self, questions: Questions) -> AsyncIterator[None]:
        self._slots = asyncio.Semaphore(_ATTEMPTS_AT_ONCE)
        self._questions = questions
        yield

    async def attempt(self, event: Event) -> Refused | None:
        """What went wrong, if anything."""
        if not self.insists_on(event):
            return await self._try(event)
        is_open = self._questions[event.type]
        if not await is_open(event):
            return None
        refusal = await self._try(event)
        return (refusal or Refused(UNCONFIRMED)) if await is_open(event) else None

    async def _try(self, event: Event) -> Refused | None:
        try:
            async with self._slots, asyncio.timeout(self.settings.timeout):
                await self._send(event)
        except TimeoutError:
            return Refused(f"no answer within {self.settings.timeout:g}s")
        except Refused as refusal:
            return refusal
        return None

    async def _send(self, event: Event) -> None:
        raise NotImplementedError


class Handler(Endpoint):
    """A hook that takes events. A plain function runs in a thread, so that it may block."""

    def __init__(
        self, name: str, hook: Callable[[Event], Any], settings: WebhookSettings | None = None
    ) -> None:
        super().__init__(name, settings or WebhookSettings(url=""))
        self._hook = hook
        self._threads = threading.Semaphore(2 * _ATTEMPTS_AT_ONCE)  # some may never return

    async def _send(self, event: Event) -> None:
        await self._call(event)

    async def _call(self, event: Event) -> Any:
        is_async, task = inspect.iscoroutinefunction(self._hook), asyncio.current_task()
        if not is_async and not self._threads.acquire(blocking=False):
            raise Refused("too many earlier calls have not returned")
        try:
            result = self._hook(event) if is_async else await self._in_thread(event)
            return await result if inspect.isawaitable(result) else result
        except (Exception, asyncio.CancelledError) as error:
            if task is not None and task.cancelling():
                raise  # by the timeout or a shutdown, not by something that the hook awaited
            log.exception("the hook %s failed for %s", self.name, event.id)
            raise Refused(f"it raised {type(error).__name__}; see the log") from None

    def _in_thread(self, event: Event) -> "asyncio.Future[Any]":
        """Not in a pool, whose threads would keep the process from exiting."""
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
