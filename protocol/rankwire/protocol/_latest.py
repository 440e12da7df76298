"""Passes the answers of a live view to the code that iterates over it."""

import asyncio
from typing import Generic, TypeVar

from ._errors import RankwireError

A = TypeVar("A")


class Latest(Generic[A]):
    """Holds only the newest value, so a slow reader skips the older ones."""

    def __init__(self) -> None:
        self._unread: list[A] = []
        self._ended = False
        self._error: RankwireError | None = None
        self._changed = asyncio.Event()

    def set(self, value: A) -> None:
        self._unread = [value]
        self._changed.set()

    def end(self, error: RankwireError | None = None) -> None:
        self._ended, self._error = True, error
        self._changed.set()

    def __aiter__(self) -> "Latest[A]":
        return self

    async def __anext__(self) -> A:
        while not self._unread:
            if self._ended:
                raise self._error or StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        return self._unread.pop()
