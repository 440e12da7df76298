"""`top`, `rank`, `around` and `subset`."""

from bisect import bisect
from itertools import accumulate

from msgspec.structs import replace

from rankwire.protocol._boards import (
    Around,
    Entry,
    Neighbours,
    Page,
    Rank,
    Selection,
    Standing,
    Subset,
    Top,
)
from rankwire.protocol._errors import RankwireError

from ..runtime import Call, check_name
from ._board import Board
from ._packing import sort_key
from ._ranking import Ranking
from ._spaces import from_cursor, to_cursor


def top(board: Board, call: Call, request: Top) -> Page:
    limits = board.runtime.limits
    source = board.list_of(call, request.season, request.scope)
    ranking, total = source.ranking, len(source.ranking)
    start = request.offset
    if request.cursor is not None:
        if start:
            raise RankwireError("bad_request", "give `offset` or `cursor`, not both")
        # The cursor is a sort key, not an index, so it keeps its place while others move.
        start = ranking.index(from_cursor(source.space, request.cursor)[:-1] + b"\1")
    limit = min(request.limit if request.limit > 0 else limits.top_default, limits.top_max)
    page = ranking.slice(start, start + limit)
    count = _count_within(page, limits.page_bytes)
    last = sort_key(page[count - 1]) if start + count < total else None
    entries = ranking.entries(start, start + count)
    return Page(source.season, entries, total, to_cursor(source.space, last), count < len(page))


def rank(board: Board, call: Call, request: Rank) -> Standing:
    player = _player_key(board, call, request.player)
    source = board.list_of(call, request.season, request.scope)
    ranking, total = source.ranking, len(source.ranking)
    if (packed := ranking.packed.get(player)) is None:
        return Standing(source.season, None, total, None)
    entry, index = ranking.entry(packed)
    return Standing(
        source.season, entry, total, 100 * (total - ranking.ahead(packed, index)) / total
    )


def around(board: Board, call: Call, request: Around) -> Neighbours:
    limits = board.runtime.limits
    player = _player_key(board, call, request.player)
    source = board.list_of(call, request.season, request.scope)
    ranking, total = source.ranking, len(source.ranking)
    if (packed := ranking.packed.get(player)) is None:
        return Neighbours(source.season, [], None, total)
    index, radius = ranking.index(packed), min(max(request.radius, 0), limits.radius_max)
    start, stop = max(index - radius, 0), index + radius + 1
    page = ranking.slice(start, stop)
    whole = _count_within(page, limits.page_bytes)
    entries = ranking.entries(start, start + whole)
    entries += [_bare_entry(ranking, each) for each in page[whole:]]
    return Neighbours(source.season, entries, entries[index - start].rank, total, whole < len(page))


def subset(board: Board, call: Call, request: Subset) -> Selection:
    limits = board.runtime.limits
    named = request.players[: limits.subset_max]
    players = {_player_key(board, call, player) for player in named}
    source = board.list_of(call, request.season, request.scope)
    ranking = source.ranking
    found = sorted(filter(None, map(ranking.packed.get, players)))
    whole = _count_within(found, limits.page_bytes)
    entries = []
    for position, packed in enumerate(found, 1):
        entry = ranking.entry(packed)[0] if position <= whole else _bare_entry(ranking, packed)
        entries.append(replace(entry, position=position))
    truncated = whole < len(found) or len(named) < len(request.players)
    return Selection(source.season, entries, len(ranking), truncated)


def _player_key(board: Board, call: Call, named: str | int | None) -> bytes:
    player = call.caller.player(named)
    check_name("player", player, board.runtime.limits.player_length)
    return player.encode()


def _count_within(page: list[bytes], size_bytes: int) -> int:
    """How many of these records fit; at least one, so that paging always advances."""
    if sum(map(len, page)) <= size_bytes:
        return len(page)
    return max(1, bisect(list(accumulate(map(len, page))), size_bytes))


def _bare_entry(ranking: Ranking, packed: bytes) -> Entry:
    return replace(ranking.entry(packed)[0], metadata=None)
