"""Remembers whom a token stood for, because verifying it costs more than the rest of a request."""

import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..runtime import MIB, Caller

_SIZE_BYTES_MAX = 16 * MIB
_ENTRY_BYTES = 1024
_NAME_BYTES = 128  # for each scope or board that a token names, besides its text


class _Verified(NamedTuple):
    new_caller: Callable[[], Caller]  # each request gets its own, and adds its address
    since_s: float
    until_s: float
    size_bytes: int


class VerifiedTokens:
    """Holds tokens by their digests, and forgets the oldest when it is full.

    It checks only the time. Call `clear` when anything else changes that could refuse a token.
    """

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, _Verified] = OrderedDict()
        self._size_bytes = 0

    def find(self, digest: bytes) -> Caller | None:
        entry = self._entries.get(digest)
        if entry is None or not entry.since_s <= time.time() < entry.until_s:
            return None
        return entry.new_caller()

    def add(self, digest: bytes, caller: Caller) -> None:
        assert caller.expires_at_s is not None
        who = caller.role, caller.tenant, caller.id, caller.name
        rights = caller.scopes, caller.spectates, caller.expires_at_s, caller.voucher
        names = (*caller.scopes, *(caller.spectates or ()))
        size_bytes = _ENTRY_BYTES + sum(_NAME_BYTES + len(name) for name in names)
        until_s = caller.expires_at_s - 1  # PyJWT rounds `exp` down, so it judges the last second
        if (earlier := self._entries.pop(digest, None)) is not None:
            self._size_bytes -= earlier.size_bytes
        new_caller = partial(Caller, *who, *rights)
        self._entries[digest] = _Verified(new_caller, time.time(), until_s, size_bytes)
        self._size_bytes += size_bytes
        while self._size_bytes > _SIZE_BYTES_MAX:
            self._size_bytes -= self._entries.popitem(last=False)[1].size_bytes

    def clear(self) -> None:
        self._entries.clear()
        self._size_bytes = 0
