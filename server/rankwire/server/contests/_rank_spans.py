"""Tells the views of a list which ranks they show, and which ranks a write has touched.

A write that moves a record changes only the ranks between its old rank and its new one. One rank
further on each side, it can change `tied`. So an answer whose entries are all outside that span
stays the same, and so does its own span. There are two exceptions:

- A new record changes `total`, which every answer has.
- A move can add or remove a dense rank, which shifts all the ranks below it.

The whole list and each of its buckets have their own stretch of the line of places.
"""

from collections.abc import Sequence
from typing import Any

from rankwire.protocol import Entry

from ..ranking import Change, RankChange, Rules
from ..runtime import Call, SpanOwner, Spans, View

_STRETCH = 2**40
_NO_ENTRIES = -1  # as a rank; only a new record touches it


def show_ranks(
    call: Call,
    source: SpanOwner,
    entries: Sequence[Entry],
    bucket: int | None = None,
    player: bytes | None = None,
) -> None:
    """Say that an answer has nothing from the list but `total` and `entries`, in rank order.

    `player` is the one that the answer is about.
    """
    if isinstance(call.view, View):
        zero = _rank_zero(bucket)
        first, last = (entries[0].rank, entries[-1].rank) if entries else (_NO_ENTRIES, _NO_ENTRIES)
        call.view.narrow(call, source, (zero + first, zero + last), player)


def touch_ranks(
    spans: Spans[Any], rules: Rules, change: Change, ranks: RankChange, bucket: int | None = None
) -> None:
    previous, rank = ranks
    if previous is None:
        first, last = _NO_ENTRIES, _STRETCH // 2
    else:
        first, last = (previous - 1, rank + 1) if previous < rank else (rank - 1, previous + 1)
        if rules.ranks == "dense" and change.moves:
            last = _STRETCH // 2
    zero = _rank_zero(bucket)
    spans.touch((zero + first, zero + last), change.player)


def _rank_zero(bucket: int | None) -> int:
    return 1 if bucket is None else 1 + (bucket + 1) * _STRETCH
