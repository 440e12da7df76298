"""A `SortedKeyList` whose changes report where they happened.

The public methods would search twice for each change: once to make it, once to rank it. These use
the list's internals to search once. That is why sortedcontainers is held to one minor version, and
why the tests run its own invariant check after them.
"""

from bisect import bisect_left
from typing import Any

from sortedcontainers import SortedKeyList

_Untyped: Any = SortedKeyList  # its stubs leave out the internals


class Order(_Untyped):  # type: ignore[misc]
    """Distinct `bytes`, each its own key. All is O(log n) unless it says otherwise."""

    def __init__(self) -> None:
        super().__init__(key=bytes)

    def insert_one(self, value: bytes) -> int:
        maxes = self._maxes
        if not maxes:
            self.add(value)
            return 0
        sublist = bisect_left(maxes, value)
        if sublist == len(maxes):
            sublist -= 1
            maxes[sublist] = value
        keys = self._keys[sublist]
        offset = bisect_left(keys, value)
        index: int = self._loc(sublist, offset)
        keys.insert(offset, value)
        self._lists[sublist].insert(offset, value)
        self._len += 1
        self._expand(sublist)
        return index

    def remove_one(self, value: bytes) -> int:
        """`value` must be present."""
        sublist = bisect_left(self._maxes, value)
        offset = bisect_left(self._keys[sublist], value)
        index: int = self._loc(sublist, offset)
        self._delete(sublist, offset)
        return index

    def swap(self, old: bytes, new: bytes) -> int:
        """Put `new` in the place of `old`, between whose neighbours it must sort."""
        sublist = bisect_left(self._maxes, old)
        keys = self._keys[sublist]
        offset = bisect_left(keys, old)
        keys[offset] = self._lists[sublist][offset] = new
        self._maxes[sublist] = keys[-1]
        index: int = self._loc(sublist, offset)
        return index

    def append_run(self, run: list[bytes]) -> None:
        """Add sorted values that follow all present ones. O(len(run))."""
        if not run:
            return
        self._len += len(run)
        if self._lists and len(self._lists[-1]) < self._load:
            run = self._lists.pop() + run
            del self._keys[-1], self._maxes[-1]
        for start in range(0, len(run), self._load):
            sublist = run[start : start + self._load]
            self._lists.append(sublist)
            self._keys.append(sublist.copy())
            self._maxes.append(sublist[-1])
        self._index.clear()

    def shed(self) -> None:
        """Drop the last sublist, of at most a few thousand values."""
        self._len -= len(self._lists.pop())
        del self._keys[-1], self._maxes[-1]
        self._index.clear()
