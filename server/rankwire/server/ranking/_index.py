"""These containers hold a ranking's records in order.

`SortedIndex` is a `SortedKeyList` whose changes report where they happened. The library keeps its
values in sublists (`_lists`), their keys likewise (`_keys`), and the last key of each sublist
(`_maxes`). We use its reads, and replace its changes and its counting with those of `Sublists`:

- With its public methods, a new score would need four searches: two to move it and two to rank it.
- It counts the values before a sublist by climbing a tree in Python. Two calls of `sum` are faster.
- A value here is its own key, so one sublist can stand in both `_lists` and `_keys`.

Only this module and speedups/sublists.c use the library's internals. That is why sortedcontainers
is held to one minor version, and why the tests run the library's own check of its invariants.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

from sortedcontainers import SortedKeyList

from ..memory import untracked
from ._extension import HAS_SPEEDUPS, fastest

_BLOCK = 16


class Sublists:
    """Searches, changes and counts the sublists of a `SortedIndex`. It has a twin in C."""

    _lists: list[list[bytes]]
    _maxes: list[bytes]
    _len: int
    _load: int
    _sizes: list[int]  # the length of each sublist; empty until they are counted
    _block_sizes: list[int]  # the total length of each `_BLOCK` sublists

    def insert_one(self, value: bytes) -> int:
        maxes = self._maxes
        if not maxes:
            self.append_run([value])
            return 0
        at = bisect_left(maxes, value)
        if at == len(maxes):
            at -= 1
            maxes[at] = value
        index = self._resize(at, 1)
        sublist = self._lists[at]
        offset = bisect_left(sublist, value)
        sublist.insert(offset, value)
        if len(sublist) > 2 * self._load:
            self._rebalance(at)
        return index + offset

    def remove_one(self, value: bytes) -> int:
        """`value` must be present."""
        at = bisect_left(self._maxes, value)
        index = self._resize(at, -1)
        sublist = self._lists[at]
        offset = bisect_left(sublist, value)
        del sublist[offset]
        if len(sublist) <= (self._load // 2 if len(self._lists) > 1 else 0):
            self._rebalance(at)
        elif offset == len(sublist):
            self._maxes[at] = sublist[-1]
        return index + offset

    def replace(self, old: bytes, new: bytes) -> tuple[int, int]:
        """Do `remove_one` and then `insert_one`, in less time."""
        maxes, lists = self._maxes, self._lists
        if len(lists) == 1:  # as on most boards
            [only] = lists
            del only[(before := bisect_left(only, old))]
            only.insert(after := bisect_left(only, new), new)
            maxes[0] = only[-1]
            return before, after
        out_at, in_at = bisect_left(maxes, old), bisect_left(maxes, new, 0, len(maxes) - 1)
        sizes, load = self._sizes, self._load
        if not sizes or sizes[out_at] <= load // 2 + 1 or sizes[in_at] >= 2 * load:
            return self.remove_one(old), self.insert_one(new)  # sublists may join or split
        source, target, blocks = lists[out_at], lists[in_at], self._block_sizes
        del source[(before := bisect_left(source, old))]
        target.insert(after := bisect_left(target, new), new)
        maxes[out_at], maxes[in_at] = source[-1], target[-1]
        out_block, in_block = out_at // _BLOCK, in_at // _BLOCK
        before += sum(blocks[:out_block], sum(sizes[out_block * _BLOCK : out_at]))
        sizes[out_at] -= 1
        blocks[out_block] -= 1
        after += sum(blocks[:in_block], sum(sizes[in_block * _BLOCK : in_at]))
        sizes[in_at] += 1
        blocks[in_block] += 1
        return before, after

    def swap(self, old: bytes, new: bytes) -> int:
        """Put `new` in the place of `old`. It must sort between the same neighbours."""
        at = bisect_left(self._maxes, old)
        sublist = self._lists[at]
        offset = bisect_left(sublist, old)
        sublist[offset] = new
        self._maxes[at] = sublist[-1]
        return self._loc(at, offset)

    def find(self, value: bytes) -> tuple[int, bytes, bytes]:
        """Return the index of a present value, and its neighbours. A missing neighbour is b""."""
        at = bisect_left(self._maxes, value)
        sublist = self._lists[at]
        offset = bisect_left(sublist, value)
        before = sublist[offset - 1] if offset else self._maxes[at - 1] if at else b""
        if offset + 1 < len(sublist):
            after = sublist[offset + 1]
        else:
            after = self._lists[at + 1][0] if at + 1 < len(self._lists) else b""
        return self._loc(at, offset), before, after

    def _resize(self, at: int, by: int) -> int:
        """Count a change to a sublist's length. Return how many values come before the sublist."""
        sizes, block = self._sizes or self._count(), at // _BLOCK
        sizes[at] += by
        self._block_sizes[block] += by
        self._len += by
        return sum(self._block_sizes[:block]) + sum(sizes[block * _BLOCK : at])

    def _loc(self, at: int, offset: int) -> int:
        """The library calls this for the index of a place in a sublist."""
        sizes, block = self._sizes or self._count(), at // _BLOCK
        return sum(self._block_sizes[:block]) + sum(sizes[block * _BLOCK : at]) + offset

    def _pos(self, index: int) -> tuple[int, int]:
        """The library calls this for the sublist and the offset of an index."""
        sizes = self._sizes or self._count()
        if (index := range(self._len)[index]) < sizes[0]:
            return 0, index
        block_starts = [0, *accumulate(self._block_sizes)]
        block = bisect_right(block_starts, index) - 1
        at = block * _BLOCK
        starts = list(accumulate(sizes[at : at + _BLOCK], initial=block_starts[block]))
        found = bisect_right(starts, index) - 1
        return at + found, index - starts[found]

    def _count(self) -> list[int]:
        sizes = self._sizes = list(map(len, self._lists))
        self._block_sizes = [sum(sizes[at : at + _BLOCK]) for at in range(0, len(sizes), _BLOCK)]
        return sizes

    def _reindex(self, start: int, stop: int) -> None:
        """Note that the sublists from `start` to `stop` have been replaced with others."""
        self._sizes = []

    def append_run(self, run: list[bytes]) -> None:
        raise NotImplementedError

    def _rebalance(self, at: int) -> None:
        raise NotImplementedError


_Sublists: Any = fastest(Sublists)
_SortedKeyList: Any = SortedKeyList  # its stubs leave out the internals


class SortedIndex(_Sublists, _SortedKeyList):  # type: ignore[misc]
    """Holds distinct `bytes` in order. A change returns its index, and is O(log n) by default."""

    # A sublist holds from half as many values to twice as many. A change to a short one moves less
    # memory, but counting many sublists is slow in Python.
    DEFAULT_LOAD_FACTOR = 256 if HAS_SPEEDUPS else 1000

    def __init__(self) -> None:
        super().__init__(key=bytes)
        self._keys = self._lists
        self._reindex(0, 0)

    def append_run(self, run: list[bytes]) -> None:
        """Add sorted values that follow all present ones, in O(len(run))."""
        self._len += len(run)
        last = len(self._lists)
        if last and min(len(run), len(self._lists[-1])) < self._load:
            last -= 1
            run = self._lists[last] + run
        self._regroup(last, last + 1, run)

    def shed(self) -> bool:
        """Drop the last sublist, of a few thousand values at most. Return False when empty."""
        if self._lists:
            self._len -= len(self._lists[-1])
            self._regroup(len(self._lists) - 1, len(self._lists), [])
        return bool(self._lists)

    def _rebalance(self, at: int) -> None:
        """Split a sublist that is too long, or join one that is too short to a neighbour."""
        if len(self._lists[at]) > 2 * self._load:
            self._regroup(at, at + 1, self._lists[at])
        else:
            first = max(at - 1, 0)
            self._regroup(first, first + 2, sum(self._lists[first : first + 2], []))  # noqa: RUF017

    def _regroup(self, start: int, stop: int, values: list[bytes]) -> None:
        """Replace some sublists with new ones of equal length that hold `values`."""
        count = len(values) // self._load or min(len(values), 1)
        cuts = [len(values) * n // max(count, 1) for n in range(count + 1)]
        sublists = [untracked(values[low:high]) for low, high in pairwise(cuts)]
        self._lists[start:stop] = sublists
        self._maxes[start:stop] = [sublist[-1] for sublist in sublists]
        self._reindex(start, stop)


class SmallIndex:
    """Works as `SortedIndex` does, in one list. It is smaller, and as fast for a few thousand."""

    __slots__ = ("_values",)

    def __init__(self) -> None:
        self._values = untracked([])

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: int) -> bytes:
        return self._values[index]

    def __contains__(self, value: bytes) -> bool:
        return next(self.irange_key(value), None) == value

    def bisect_key_left(self, key: bytes) -> int:
        return bisect_left(self._values, key)

    def islice(self, start: int, stop: int | None) -> Iterator[bytes]:
        return map(self._values.__getitem__, range(len(self._values))[start:stop])

    def irange_key(self, key: bytes) -> Iterator[bytes]:
        return self.islice(bisect_left(self._values, key), None)

    def insert_one(self, value: bytes) -> int:
        self._values.insert(index := bisect_left(self._values, value), value)
        return index

    def remove_one(self, value: bytes) -> int:
        del self._values[(index := bisect_left(self._values, value))]
        return index

    def replace(self, old: bytes, new: bytes) -> tuple[int, int]:
        return self.remove_one(old), self.insert_one(new)

    def swap(self, old: bytes, new: bytes) -> int:
        self._values[(index := bisect_left(self._values, old))] = new
        return index

    def find(self, value: bytes) -> tuple[int, bytes, bytes]:
        values = self._values
        index = bisect_left(values, value)
        after = values[index + 1] if index + 1 < len(values) else b""
        return index, values[index - 1] if index else b"", after

    def append_run(self, run: list[bytes]) -> None:
        self._values += run

    def shed(self) -> bool:
        self._values.clear()
        return False
