"""Makes and applies diffs between two answers that have `entries`.

After a change, most entries of a large view are the same, or have only moved by a rank. A diff
sends such entries as runs `(to, from, count, shift)`. A run copies `count` entries from index
`from` of the old list to index `to` of the new list, and adds `shift` to their ranks. The other
entries fill the gaps in order.
"""

from itertools import islice
from typing import Any

from msgspec.structs import replace

from ._boards import Entry

Run = tuple[int, int, int, int]


def make_diff(old: Any, new: Any) -> tuple[Any, list[Run]] | None:
    """Return `new` without the entries that can be copied from `old`, and the runs to copy.

    Return None if too few entries can be copied.
    """
    if not getattr(new, "entries", None) or not isinstance(new.entries[0], Entry):
        return None
    index_of = {entry.player: index for index, entry in enumerate(old.entries)}
    fresh: list[Entry] = []
    runs: list[Run] = []
    for to, entry in enumerate(new.entries):
        source = index_of.get(entry.player)
        shift = 0 if source is None else entry.rank - old.entries[source].rank
        if source is None or _moved(old.entries[source], to, shift) != entry:
            fresh.append(entry)
            continue
        if runs:
            run_to, run_source, count, run_shift = runs[-1]
            if (run_to + count, run_source + count, run_shift) == (to, source, shift):
                runs[-1] = (run_to, run_source, count + 1, shift)
                continue
        runs.append((to, source, 1, shift))
    if 2 * len(fresh) > len(new.entries):
        return None
    return replace(new, entries=fresh), runs


def apply_diff(old: Any, partial: Any, runs: list[Run]) -> Any:
    fresh = iter(partial.entries)
    entries: list[Entry] = []
    for to, source, count, shift in runs:
        entries += islice(fresh, to - len(entries))
        for entry in old.entries[source : source + count]:
            entries.append(_moved(entry, len(entries), shift))
    return replace(partial, entries=[*entries, *fresh])


def _moved(entry: Entry, index: int, shift: int) -> Entry:
    if entry.position is not None:
        return replace(entry, rank=entry.rank + shift, position=index + 1)
    return replace(entry, rank=entry.rank + shift) if shift else entry
