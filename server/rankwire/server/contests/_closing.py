"""A contest's timer closes each season that has ended, in three stages.

1. It *seals* the season, so that nothing can be added any more.
2. For each board, it stores a summary and emits an event for each list, a few lists in each commit.
   Then it grants the rewards, one page in each commit.
3. It removes the season from the unclosed ones, which moves the timer.

Each commit also stores how far the close has come, and each step checks that before it acts. So the
job can stop anywhere and start again.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import Entry, Reward, Summary

from ..hooks import SUMMARY_ENTRIES, ClosingList
from ..ranking import Ranking
from ..runtime import KIB, Call, Reader, StepRunner, after, chunks, int_key, join, past, split
from ..schedules import ENDLESS
from ._buckets import Bucket
from ._calendar import Closing, Season, Unclosed
from ._contest import Board, Contest
from ._lists import ListActor
from ._policy import ranks_paid
from ._spaces import history_space

log = logging.getLogger("rankwire")

CLOSING = b"closing"  # the names of long tasks
_LATE_WRITES = b"late writes"
_POLL_S = 0.002
_LISTS_A_COMMIT = 16
_SCOPES_A_READ = 1024

Part = Callable[[Board, Call, Unclosed, Closing], None]


async def close_due(step: StepRunner[Contest], ended_by_ms: int = -ENDLESS) -> None:
    """Close the due seasons. A season that ended by `ended_by_ms` does not wait for its grace."""
    host = step.host
    while (sealed := await step(partial(_seal_next, ended_by_ms))) is not None:
        key, pacer = sealed.season.key, host.traffic.pacer(rests=20)
        for name in await step(board_names):
            done = sealed.boards.get(name, Closing()).scope
            async for scopes in scopes_of(host.reader, step.tenant, name, key, done):
                await step(partial(_advance, key, name, partial(close_lists, scopes)))
            while await step(partial(_advance, key, name, _finish_board)):
                await pacer.rest()
        await step(partial(_finish, key))


def board_names(contest: Contest, call: Call) -> list[str]:
    return [board.name for board in contest.boards(call)]


def board_named(contest: Contest, call: Call, name: str) -> Board:
    return next(board for board in contest.boards(call) if board.name == name)


async def scopes_of(
    reader: Reader, tenant: str, board: str, season: str, done: str | None = None
) -> AsyncIterator[list[str]]:
    """Yield the scopes after `done` that have a list in a season, in order and a few at a time."""
    first = join(season, "")
    start = first if done is None else after(join(season, done))
    lists = join("lists", tenant, board)
    async for page in reader.pages(lists, start, past(first), _SCOPES_A_READ):
        for keys in chunks(page, _LISTS_A_COMMIT):
            yield [split(key)[1] for key in keys]


def seal(contest: Contest, call: Call, unclosed: Unclosed) -> None:
    """Stop all writes to a season. This may wait, so call it before changing anything else."""
    if not unclosed.number:
        calendar = contest.calendar(call)
        _wait_for_late_writes(contest, call, unclosed.season)
        if unclosed.counts:
            contest.note_closed(call, calendar.state.sealed + 1, unclosed.season, is_kept=True)
        calendar.seal(unclosed)


def close_lists(
    scopes: list[str], board: Board, call: Call, sealed: Unclosed, closing: Closing
) -> None:
    contest = board.group
    scopes = [scope for scope in scopes if closing.scope is None or scope > closing.scope]
    for source in board.lists(call, [board.space(sealed.season.key, scope) for scope in scopes]):
        summary = summarize(board, source, sealed.season)
        history = history_space(board.tenant, board.name, source.scope)
        source.put(history, int_key(-sealed.number), msgpack.encode(summary))
        where = contest.labels | {"board": board.rules_of, "scope": source.scope}
        contest.emit(call, contest.closed_event, where | msgspec.to_builtins(summary))
        closing.scope = source.scope


def _seal_next(ended_by_ms: int, contest: Contest, call: Call) -> Unclosed | None:
    contest.settle(call)
    due_ms, unclosed = contest.calendar(call).next_to_close() or (0, None)
    if unclosed is None or (due_ms > call.now_ms and unclosed.season.ends_at > ended_by_ms):
        return None
    seal(contest, call, unclosed)
    return unclosed


def _sealed(contest: Contest, call: Call, key: str) -> Unclosed | None:
    """Return None if the board was deleted meanwhile, or if the season did not count."""
    unclosed = contest.calendar(call).state.unclosed.get(key)
    return unclosed if unclosed is not None and unclosed.number else None


def _advance(key: str, name: str, part: Part, contest: Contest, call: Call) -> bool:
    """Do one part of a board's close. Return True if there is more to do."""
    if (sealed := _sealed(contest, call, key)) is None:
        return False
    closing = sealed.boards.get(name, Closing())
    if not closing.done:
        part(board_named(contest, call, name), call, sealed, closing)
        sealed.boards[name] = closing
        contest.calendar(call).save()
    return not closing.done


def _finish_board(board: Board, call: Call, sealed: Unclosed, closing: Closing) -> None:
    if closing.scope is None:  # nobody played, but the season still gets a summary
        close_lists([""], board, call, sealed, closing)
    elif board.season_rules(call, sealed.season.key).rewards:
        grant_page(board, call, sealed.season, closing)
    else:
        closing.done = True


def _finish(key: str, contest: Contest, call: Call) -> None:
    if _sealed(contest, call, key) is not None:
        calendar = contest.calendar(call)
        del calendar.state.unclosed[key]
        calendar.save()


def _wait_for_late_writes(contest: Contest, call: Call, season: Season) -> None:
    """A write that arrived in time may still be waiting for a load. Let it go before the seal."""
    calendar = contest.calendar(call)

    def is_any_left() -> bool:
        grace_ms = calendar.grace_ms
        firsts = (lane[0] for lane in contest.lanes.values() if lane[0] is not call)
        return any(
            first.now_ms < season.ends_at + grace_ms
            and (grace_ms or calendar.current(first.now_ms).key == season.key)  # not after a roll
            and {_LATE_WRITES, CLOSING}.isdisjoint(first.pins or ())  # those wait for the seal
            for first in firsts
        )

    async def poll() -> None:
        while is_any_left():
            await asyncio.sleep(_POLL_S)

    if is_any_left():
        contest.wait_for(call, _LATE_WRITES, poll)


# What a closed list leaves: its summary and its rewards


def summarize(board: Board, source: ListActor, season: Season) -> Summary:
    where = board.tenant, board.rules_of, source.season, source.scope
    closing = ClosingList(source.ranking, *where, board.group.labels)
    chosen = _chosen_by_hook(board, source, closing)
    if chosen is None:
        chosen = {entry.player.encode() for entry in closing.top()}
    entries, truncated = source.ranking.select(chosen, board.host.limits.page_bytes)
    return Summary(season.key, *season.times, len(source.ranking), entries, truncated)


def read_summary(board: Board, stored: bytes) -> Summary:
    """Decode a summary without the players who are banned now. The other ranks do not change."""
    summary, is_banned = msgpack.decode(stored, type=Summary), board.group.moderation.is_banned
    shown = [e for e in summary.entries if not is_banned(e.player.encode(), board.rules_of)]
    return replace(summary, entries=shown)


def _chosen_by_hook(board: Board, source: ListActor, closing: ClosingList) -> set[bytes] | None:
    """Return the players that the hook chose. If it fails, return None: a season must close."""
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


_LOOKED_AT_A_PAGE = 128  # takes about one time slice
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
    """Yield each grant, and move `closing` past it. None means a step that found no grant."""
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
