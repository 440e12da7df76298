"""What a closed list leaves: its summary, and the rewards that it grants."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import Entry, Reward, Summary

from ..hooks import SUMMARY_ENTRIES, ClosingList
from ..ranking import Ranking
from ..runtime import KIB, Call
from ._buckets import Bucket
from ._calendar import Closing, Season
from ._contest import Board
from ._lists import ListActor
from ._policy import ranks_paid

log = logging.getLogger("rankwire")


def summarize(board: Board, source: ListActor, season: Season) -> Summary:
    closing = ClosingList(
        source.ranking,
        board.tenant,
        board.rules_of,
        source.season,
        source.scope,
        board.group.labels,
    )
    chosen = _chosen_by_hook(board, source, closing)
    if chosen is None:
        chosen = {entry.player.encode() for entry in closing.top()}
    entries, truncated = source.ranking.select(chosen, board.host.limits.page_bytes)
    return Summary(season.key, *season.times, len(source.ranking), entries, truncated)


def read_summary(board: Board, stored: bytes) -> Summary:
    """Without those who are banned now. It is a record, so the others' ranks stay."""
    summary, rulings = msgpack.decode(stored, type=Summary), board.group.moderation
    shown = [e for e in summary.entries if not rulings.is_banned(e.player.encode(), board.rules_of)]
    return replace(summary, entries=shown)


def _chosen_by_hook(board: Board, source: ListActor, closing: ClosingList) -> set[bytes] | None:
    """Only ids are taken from it. A season must close, so a failure means the default."""
    if (hook := board.policy.summarize) is None:
        return None
    try:
        if (picks := hook(closing)) is None:
            return None
        if isinstance(picks, str | bytes | dict):
            raise TypeError(f"it returned {picks!r}, not a list of entries or player ids")
        most = source.group.host.limits.top_max
        ids = (pick.player if isinstance(pick, Entry) else pick for pick in islice(picks, most))
        chosen = {str(player).encode() for player in ids}
        if strangers := [player for player in chosen if player not in source.ranking]:
            raise ValueError(f"it chose {min(strangers).decode()!r}, who is not on the list")
    except Exception:
        log.exception(
            "the hook summarize failed for season %r of %r, whose summary is now the top %d",
            source.season,
            board.name,
            SUMMARY_ENTRIES,
        )
        return None
    return chosen


_LOOKED_AT_A_PAGE = 128  # about a slice of work
_PAGE_BYTES = 64 * KIB  # well within what web frameworks take by default


def grant_page(board: Board, call: Call, season: Season, closing: Closing) -> None:
    tiers = board.season_rules(call, season.key).rewards
    tables = board.list_of(call, season.key, None).tables()
    grants: list[dict[str, Any]] = []
    size_bytes = 0
    for count, grant in enumerate(_walk(tiers, tables, closing), 1):
        if grant is not None:
            grants.append(grant)
            size_bytes += len(msgspec.json.encode(grant))
        if count == _LOOKED_AT_A_PAGE or size_bytes >= _PAGE_BYTES:
            break
    else:
        closing.done = True
    if grants:
        closing.pages += 1
        where = board.group.labels | {"board": board.rules_of, "season": season.key}
        board.group.emit(call, "rewards.granted", where | {"page": closing.pages, "grants": grants})


def _walk(
    tiers: Sequence[Reward], tables: Sequence[Ranking], closing: Closing
) -> Iterator[dict[str, Any] | None]:
    """Moves `closing` past each grant as it yields it. None stands for work that found none."""
    while closing.bucket < len(tables):
        table = tables[closing.bucket]
        paid = ranks_paid(tiers, len(table))
        beyond = max(ranks.stop for ranks in paid)
        for stored, rank in table.ranked(table.index_after(closing.after) if closing.after else 0):
            if rank >= beyond:
                break
            closing.after = stored.cursor
            tier = next((n for n, ranks in enumerate(paid) if rank in ranks), None)
            if tier is None:
                yield None
                continue
            grant = {"player": stored.record.player, "rank": rank, "payload": tiers[tier].payload}
            yield grant | {"bucket": table.number} if isinstance(table, Bucket) else grant
        closing.bucket, closing.after = closing.bucket + 1, b""
        yield None
