"""The URL of a database server, and a pool of connections to it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Set
from typing import Generic, Protocol, Self, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from ._contract import Fenced, NotWritten, StoreError

C = TypeVar("C")
T = TypeVar("T")

Address = tuple[str, int]

_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{1,5})?"
_URL = re.compile(
    r"(?P<scheme>[\w+]+)://"
    r"(?:(?P<user>[^:@/?#\[\]]*)(?::(?P<password>[^@/?#\[\]]*))?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?#]*)?)"
    r"(?:\?(?P<query>[^@#]*))?"
)


class DatabaseUrl:
    """A URL that prints without its password.

    It is parsed strictly, or a part of an unescaped password could be printed as a host or a path.
    """

    def __init__(self, text: str, example: str) -> None:
        self.text = text
        self._example = example
        if not (parts := _URL.fullmatch(text)) or not text.isprintable():
            raise self.malformed()
        self.scheme = parts["scheme"]
        self.user, self.password = (unquote(parts[name] or "") for name in ("user", "password"))
        self.hosts, _, self.path = str(parts["place"]).partition("/")
        try:
            self.options = dict(parse_qsl(parts["query"] or "", strict_parsing=True))
            self.addresses(1)
        except ValueError:
            raise self.malformed() from None
        if any(not 0 < int(port) < 2**16 for port in re.findall(r":(\d+)(?:,|$)", self.hosts)):
            raise self.malformed()
        public = {name: value for name, value in self.options.items() if "pass" not in name.lower()}
        hidden = [self.options[name] for name in self.options.keys() - public.keys()]
        self._passwords = [each for each in (self.password, *hidden) if each]
        user = f"{parts['user']}@" if parts["user"] else ""
        query = f"?{urlencode(public, safe='/:,')}" if public else ""
        self._shown = f"{self.scheme}://{user}{parts['place']}{query}"

    def __str__(self) -> str:
        return self._shown

    def addresses(self, default_port: int) -> list[Address]:
        return [address_of(host, default_port) for host in self.hosts.split(",")]

    def check_options(self, known: Set[str]) -> None:
        if self.options.keys() - known:
            raise StoreError(f"a {self.scheme}:// URL takes only these: {', '.join(sorted(known))}")

    def censor(self, message: object) -> str:
        """Hides the password in a message from a server or a driver."""
        text = " ".join(str(message).split())
        for password in self._passwords:
            text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", text)
        return text

    def malformed(self) -> StoreError:
        return StoreError(
            f"the store's URL is malformed; write it like {self._example}, "
            "with any of @ / ? # [ ] & % in the password percent-encoded"
        )


def address_of(text: str, default_port: int) -> Address:
    parts = urlsplit(f"//{text}")
    return unquote(parts.hostname or "localhost"), parts.port or default_port


class Unreachable(NotWritten):
    """The call was never sent, because no connection could be made."""


class Driver(Protocol[C]):
    errors: tuple[type[Exception], ...]  # every error that is not a bug in Rankwire

    async def connect(self) -> C: ...

    async def is_alive(self, connection: C) -> bool: ...

    async def abort(self, connection: C) -> None:
        """Closes the connection without waiting for the server."""

    def explain(self, error: Exception) -> StoreError:
        """Returns `NotWritten` only if the error proves that nothing was changed."""


class Pool(Generic[C]):
    """Runs calls on a few connections, each with a time limit. It never repeats a call.

    The drivers' own pools talk to the server when a call is cancelled, so they can hang on a broken
    network. This one just drops the connection of a call that fails or is cancelled.
    """

    def __init__(self, driver: Driver[C], name: object, size: int, timeout_s: float) -> None:
        self._driver = driver
        self._name = name
        self._timeout_s = timeout_s
        self._room = asyncio.Semaphore(size)
        self._idle: list[C] = []
        self._busy: set[C] = set()
        self._is_closed = False
        self.is_single_use = False  # then a lost connection closes it, with its transaction

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def run(self, work: Callable[[C], Awaitable[T]], extra_s: float = 0) -> T:
        has_begun, timeout_s = False, self._timeout_s + extra_s
        try:
            async with asyncio.timeout(timeout_s), self._room:
                while not self._is_closed:
                    is_new = not self._idle
                    if is_new and self.is_single_use:
                        raise NotWritten(f"the connection to {self._name} was lost; try again")
                    connection = await self._driver.connect() if is_new else self._idle.pop()
                    self._busy.add(connection)
                    try:
                        is_alive = is_new or await self._driver.is_alive(connection)
                        if has_begun := is_alive and not self._is_closed:
                            result = await work(connection)
                            self._busy.discard(connection)
                            self._idle.append(connection)
                            return result
                    finally:
                        if connection in self._busy:
                            self._busy.remove(connection)
                            await self._driver.abort(connection)
                raise NotWritten(f"{self._name} is not open")
        except TimeoutError:
            failure = StoreError(
                f"{self._name} has not answered in {timeout_s:.0f} s; "
                "check the database's load, and the network on the way to it"
            )
        except self._driver.errors as error:
            failure = self._driver.explain(error)
        while self._idle and not isinstance(failure, Fenced):  # they are probably broken too
            await self._driver.abort(self._idle.pop())
        raise (
            failure if has_begun or type(failure) is not StoreError else Unreachable(*failure.args)
        )

    async def close(self) -> None:
        self._is_closed = True
        while connections := self._idle or self._busy:
            await self._driver.abort(connections.pop())
