"""Parts of any ranking, a board's or not, as answers give them and within their size."""

from bisect import bisect
from itertools import accumulate

from msgspec.structs import replace

from rankwire.protocol._boards import Entry

from ..runtime import Limits
from ._ranking import Ranking


def standing(ranking: Ranking, player: bytes) -> tuple[Entry | None, float | None]:
    """Their entry and percentile."""
    if (packed := ranking.packed.get(player)) is None:
        return None, None
    (entry, index), total = ranking.entry(packed), len(ranking)
    return entry, 100 * (total - ranking.ahead(packed, index)) / total


def neighbours(
    ranking: Ranking, player: bytes, radius: int, limits: Limits
) -> tuple[list[Entry], int | None, bool]:
    """The entries around theirs, their rank, and whether metadata was left out."""
    if (packed := ranking.packed.get(player)) is None:
        return [], None, False
    index, radius = ranking.index(packed), min(max(radius, 0), limits.radius_max)
    start, stop = max(index - radius, 0), index + radius + 1
    page = ranking.slice(start, stop)
    whole = count_within(page, limits.page_bytes)
    entries = ranking.entries(start, start + whole)
    entries += [_bare_entry(ranking, each) for each in page[whole:]]
    return entries, entries[index - start].rank, whole < len(page)


def select(ranking: Ranking, players: set[bytes], limits: Limits) -> tuple[list[Entry], bool]:
    """The entries of those who have one, in order, and whether metadata was left out."""
    found = sorted(filter(None, map(ranking.packed.get, players)))
    whole = count_within(found, limits.page_bytes)
    entries = [ranking.entry(packed)[0] for packed in found[:whole]]
    return entries + [_bare_entry(ranking, each) for each in found[whole:]], whole < len(found)


def count_within(page: list[bytes], size_bytes: int) -> int:
    """How many of these records fit; at least one, so that paging always advances."""
    if sum(map(len, page)) <= size_bytes:
        return len(page)
    return max(1, bisect(list(accumulate(map(len, page))), size_bytes))


def _bare_entry(ranking: Ranking, packed: bytes) -> Entry:
    return replace(ranking.entry(packed)[0], metadata=None)
