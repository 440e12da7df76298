"""Finds the views of one space that a write can have changed.

An actor may lay its state out on a line of numbered places, as a list does with its ranks. A read
then says which *span* of places its answer shows, and each write says which span it has touched.
The view sleeps until the two overlap. It is then awake, until its next answer gives a new span.

This is optional. A view that gives no span stays awake, and is answered again after every commit.
"""

import math
from bisect import bisect_left
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, Generic, Protocol, TypeVar

from sortedcontainers import SortedList

V = TypeVar("V")
Span = tuple[int, int]  # the first place and the last

_EVERYWHERE = (0, 2**127)
_TOUCHES_MAX = 2048  # sorting this many takes about one slice


class SpanOwner(Protocol):
    """An actor that reports every change to its `spans`, for as long as that is not None."""

    space: bytes
    spans: "Spans[Any] | None"

    @property
    def forgotten(self) -> bool: ...


class Spans(Generic[V]):
    def __init__(self) -> None:
        self.awake: dict[V, None] = {}
        self.urgent: OrderedDict[V, None] = OrderedDict()  # their own subjects have been written
        self._owner: SpanOwner | None = None
        self._touched: list[Span] = []
        # On a busy list most spans are touched at once, so they are indexed only if they last.
        self._recent: dict[V, Span] = {}
        self._index = _SpanIndex[V]()
        self._subjects: dict[V, bytes] = {}
        self._about: dict[bytes, list[V]] = {}

    # Writes

    def touch(self, span: Span = _EVERYWHERE, subject: bytes | None = None) -> None:
        """Report a change in memory. The views are answered again after the next commit."""
        self._touched.append(span)
        if subject in self._about:
            self.urgent.update(dict.fromkeys(self._about[subject]))
        if len(self._touched) >= _TOUCHES_MAX:
            self._touched = merged = _merge(self._touched)
            if len(merged) > _TOUCHES_MAX // 2:
                self._touched = [(merged[0][0], merged[-1][1])]

    # Views

    def sleep(self, view: V, owner: SpanOwner, span: Span, subject: bytes | None) -> None:
        """A view's `subject`, such as the player whose rank it shows, must never change."""
        if owner is not self._owner:
            self.disown()
            self._owner, owner.spans = owner, self
        if subject is not None and view not in self._subjects:
            self._subjects[view] = subject
            self._about.setdefault(subject, []).append(view)
        self._unlist(view)
        self._recent[view] = span

    def forget(self, view: V) -> None:
        self._unlist(view)
        self.urgent.pop(view, None)
        if (subject := self._subjects.pop(view, None)) is not None:
            self._about[subject].remove(view)
            if not self._about[subject]:
                del self._about[subject]

    def disown(self) -> None:
        """Stop listening to the actor. From here on, anything may have changed."""
        if self._owner is not None:
            self._owner.spans = None
            self._owner = None
            self.touch()

    def wake(self) -> Iterator[None]:
        """Wake the views whose spans have been touched. It yields where the caller may pause."""
        if self._owner is not None and self._owner.forgotten:
            self.disown()
        touched, self._touched = _merge(self._touched), []
        ends = [last for _, last in touched]
        for view in list(self._recent):
            if (span := self._recent.pop(view, None)) is not None:
                at = bisect_left(ends, span[0])
                if at < len(ends) and touched[at][0] <= span[1]:
                    self.awake[view] = None
                else:
                    self._index.add(view, span)
            yield
        for span in touched if self._index else ():
            for view in self._index.overlapping(span):
                if self._index.discard(view):
                    self.awake[view] = None
                yield
            yield

    def _unlist(self, view: V) -> None:
        if view in self.awake:
            del self.awake[view]
        elif self._recent.pop(view, None) is None:
            self._index.discard(view)


class _SpanIndex(Generic[V]):
    """Sorts spans by their first place, in one list for each power of two in width.

    A span can only reach a place if it begins less than its width before it. So a search is
    O(log n) plus about the spans that it finds, and a few wide spans do not slow it down.
    """

    def __init__(self) -> None:
        self._entries: dict[V, tuple[int, int, int, V]] = {}
        self._by_width: defaultdict[int, SortedList[Any]] = defaultdict(SortedList)
        self._numbers = count()  # so that views are never compared

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, view: V, span: Span) -> None:
        entry = self._entries[view] = (*span, next(self._numbers), view)
        self._by_width[_width_above(*span)].add(entry)

    def discard(self, view: V) -> bool:
        if (entry := self._entries.pop(view, None)) is not None:
            self._by_width[_width_above(*entry[:2])].remove(entry)
        return entry is not None

    def overlapping(self, span: Span) -> list[V]:
        first, last = span
        return [
            view
            for width, entries in self._by_width.items()
            for _, reach, _, view in entries.irange((first - width,), (last, math.inf))
            if reach >= first
        ]


def _width_above(first: int, last: int) -> int:
    return 1 << (last - first).bit_length()


def _merge(spans: list[Span]) -> list[Span]:
    """Return the same places, as spans that are in order and do not overlap."""
    merged: list[Span] = []
    for first, last in sorted(spans):
        if not merged or first > merged[-1][1]:
            merged.append((first, last))
        elif last > merged[-1][1]:
            merged[-1] = (merged[-1][0], last)
    return merged
