"""Remembers the console links that were opened, and the sessions that were signed out.

Each is a stored row until it would have expired anyway. One group writes the rows, so a link opens
only once. Every node also keeps the keys in memory, and checks sessions against them.
"""

import secrets
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from sortedcontainers import SortedDict, SortedSet

from rankwire.protocol import RankwireError

from ..runtime import (
    DEFAULT_TENANT,
    Actor,
    Call,
    Feature,
    Group,
    Runtime,
    StepRunner,
    int_key,
    partition_of,
)

_SPACE = b"spent console tokens"
_ADDRESS = ("console", DEFAULT_TENANT, "")
_KEPT_PAST_EXPIRY_S = 3600  # another node's clock may be behind
_DROPPED_A_COMMIT = 256


def token_key(expires_at_s: int, token_id: str) -> bytes:
    """Returns the stored key of a token. These keys sort by expiry."""
    return int_key(min(expires_at_s, 2**62)) + token_id.encode()


class SpentTokens(Feature):
    spaces = (_SPACE.decode(),)

    def __init__(self, runtime: Runtime, on_change: Callable[[], None]) -> None:
        self._runtime = runtime
        self._on_change = on_change
        self._keys: SortedSet[bytes] = SortedSet()
        self._is_loaded = False
        procedures = runtime.procedures
        self._store = procedures.at_owner(
            "spend a token", self._store_here, lambda *_: partition_of(_ADDRESS)
        )
        self._tell_all = procedures.everywhere("note a spent token", self._note)
        self.mirrors = [self]
        runtime.install(self)

    def __contains__(self, key: bytes) -> bool:
        if not self._is_loaded:
            raise RankwireError("unavailable", "the server has not started")
        return key in self._keys

    async def load(self) -> None:
        pages = (await self._runtime.reader.across_nodes(_SPACE)).scan(_SPACE)
        keys = [key async for page in pages for key in page]
        self._is_loaded = True
        self._remember(keys)

    def review(self) -> None:
        self._runtime.jobs.kick(("load spent tokens", ""), self.load, awaited=False)

    async def spend(self, key: bytes) -> bool:
        """Durably marks a token as spent. Returns True if it was not spent before."""
        self._runtime.node.check_in_service()
        return await self._store(key, secrets.token_bytes(8))

    async def revoke(self, key: bytes) -> None:
        """When it returns, every node refuses the token. It may be repeated."""
        try:
            await self.spend(key)
            await self._tell_all(key)
        except RankwireError:  # the caller may not try again, so a job does
            name = ("revoke a token", "", key.hex())
            self._runtime.jobs.kick(name, partial(self._revoke_later, key), awaited=False)
            raise

    async def _revoke_later(self, key: bytes) -> None:
        await self._note(key)
        await self.spend(key)
        await self._tell_all(key)

    async def _store_here(self, key: bytes, spender: bytes) -> bool:
        """A procedure may run twice. It recognises its own row by the random `spender`."""
        runtime = self._runtime
        step = StepRunner(
            runtime.host,
            DEFAULT_TENANT,
            lambda _: runtime.host.groups.get(_ADDRESS) or Group(runtime.host, _ADDRESS),
        )

        def store(group: Group, call: Call) -> bool:
            return group.need(call, _SpentTokenRows, _SPACE).add(key, spender) == spender

        return await step(store)

    async def _note(self, key: bytes) -> None:
        self._remember([key])

    def _remember(self, keys: Iterable[bytes]) -> None:
        del self._keys[: self._keys.bisect_left(_oldest_kept())]
        if new := [key for key in keys if key not in self._keys]:
            self._keys.update(new)
            self._on_change()


class _SpentTokenRows(Actor):
    async def load(self) -> None:
        self._spenders: SortedDict[bytes, bytes] = SortedDict()
        async for page in self.group.host.reader.scan(self.space):
            self._spenders.update(page)

    def add(self, key: bytes, spender: bytes) -> bytes:
        """Returns the first spender. It also drops some expired rows."""
        for old in list(islice(self._spenders.irange(maximum=_oldest_kept()), _DROPPED_A_COMMIT)):
            del self._spenders[old]
            self.put(self.space, old, None)
        if key not in self._spenders:
            self._spenders[key] = spender
            self.put(self.space, key, spender)
        return self._spenders[key]


def _oldest_kept() -> bytes:
    return token_key(int(time.time()) - _KEPT_PAST_EXPIRY_S, "")
