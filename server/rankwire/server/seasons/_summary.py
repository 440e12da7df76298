"""What is kept of a list when its season closes."""

import logging
from itertools import islice

from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol._boards import Entry
from rankwire.protocol._seasons import Summary

from ..boards._board import Board
from ..boards._calendar import Season
from ..boards._excerpts import select, standing
from ..boards._list import ListActor

log = logging.getLogger("rankwire")

_TOP = 10


class ClosingList:
    """The final ranking of one list, as the `summarize` hook sees it."""

    def __init__(self, source: ListActor) -> None:
        self.tenant = source.board.tenant
        self.board = source.board.rules_of
        self.tournament = source.board.group.labels.get("tournament")
        self.season = source.season
        self.scope = source.scope
        self.total = len(source.ranking)
        self._ranking = source.ranking

    def top(self, limit: int = _TOP, offset: int = 0) -> list[Entry]:
        start = max(offset, 0)
        return self._ranking.entries(start, start + max(limit, 0))

    def entry(self, player: str | int) -> Entry | None:
        return standing(self._ranking, str(player).encode())[0]


def summarize(source: ListActor, season: Season) -> Summary:
    closing, limits = ClosingList(source), source.group.runtime.limits
    chosen = _chosen_by_hook(source, closing)
    if chosen is None:
        chosen = {entry.player.encode() for entry in closing.top()}
    entries, truncated = select(source.ranking, chosen, limits)
    return Summary(season.key, *season.times, len(source.ranking), entries, truncated)


def read_summary(board: Board, stored: bytes) -> Summary:
    """Without those who are banned now. It is a record, so the others' ranks stay."""
    summary, rulings = msgpack.decode(stored, type=Summary), board.group.rulings
    shown = [e for e in summary.entries if not rulings.is_banned(e.player.encode(), board.rules_of)]
    return replace(summary, entries=shown)


def _chosen_by_hook(source: ListActor, closing: ClosingList) -> set[bytes] | None:
    """Only ids are taken from it. A season must close, so a failure means the default."""
    if (hook := source.board.policy.summarize) is None:
        return None
    try:
        if (picks := hook(closing)) is None:
            return None
        if isinstance(picks, str | bytes | dict):
            raise TypeError(f"it returned {picks!r}, not a list of entries or player ids")
        most = source.group.runtime.limits.top_max
        ids = (pick.player if isinstance(pick, Entry) else pick for pick in islice(picks, most))
        chosen = {str(player).encode() for player in ids}
        if strangers := [player for player in chosen if source.ranking.packed.get(player) is None]:
            raise ValueError(f"it chose {min(strangers).decode()!r}, who is not on the list")
    except Exception:
        log.exception(
            "the hook summarize failed for season %r of %r, whose summary is now the top %d",
            source.season,
            source.board.name,
            _TOP,
        )
        return None
    return chosen
