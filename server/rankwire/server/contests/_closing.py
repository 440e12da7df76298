"""A contest's timer closes each season that has ended, in three stages.

1. It *seals* the season, so that nothing can be added any more.
2. For each board, it stores a summary and emits an event for each list, a few lists in each commit.
   Then it grants the rewards, one page in each commit.
3. It removes the season from the unclosed ones, which moves the timer.

A board with a few lists and no rewards does the last two stages in one commit.

Each commit also stores how far the close has come, and each step checks that before it acts. So the
job can stop anywhere and start again.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import Entry, Reward, Summary

from ..hooks import SUMMARY_ENTRIES, ClosingList
from ..ranking import Ranking
from ..runtime import KIB, Call, Reader, StepRunner, after, chunks, int_key, join, past, split
from ..schedules import ENDLESS
from ._calendar import Closing, Season, Unclosed
from ._contest import Board, Contest
from ._lists import ListActor
from ._policy import ranks_paid
from ._seating import Bucket
from ._spaces import history_space

log = logging.getLogger("rankwire")

CLOSING = b"closing"  # the names of long tasks
_LATE_WRITES = b"late writes"
_POLL_S = 0.002
_LISTS_A_COMMIT = 16
_SCOPES_A_READ = 1024

Part = Callable[[Board, Call, Unclosed, Closing], None]


class _Sealed(NamedTuple):
    season: str
    boards: list[str]
    scoped: dict[str, str | None]  # the boards that may have scopes, and the last that each closed
    is_only: bool  # no other season is unclosed


async def close_due(step: StepRunner[Contest], ended_by_ms: int = -ENDLESS) -> bool:
    """Close the due seasons, and return whether there were any.

    A season that ended by `ended_by_ms` does not wait for its grace.
    """
    host, has_closed = step.host, False
    while (sealed := await step(partial(_seal_next, ended_by_ms))) is not None:
        key, pacer, has_closed = sealed.season, host.traffic.pacer(rests=20), True
        for name in sealed.boards:
            last: list[str] = []
            if name in sealed.scoped:
                done = sealed.scoped[name]
                async for scopes in scopes_of(host.reader, step.tenant, name, key, done):
                    if last:
                        await step(partial(_advance, key, name, partial(close_lists, last)))
                    last = scopes
            while await step(partial(_advance, key, name, partial(_finish_board, last))):
                await pacer.rest()
        if sealed.is_only:
            break
    return has_closed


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
    spaces = [board.space(sealed.season.key, scope) for scope in _left(scopes, closing)]
    for source in board.lists(call, spaces):
        summary = summarize(board, source, sealed.season)
        history = history_space(board.tenant, board.name, source.scope)
        source.put(history, int_key(-sealed.number), msgpack.encode(summary))
        where = contest.labels | {"board": board.rules_of, "scope": source.scope}
        contest.emit(call, contest.closed_event, where | msgspec.to_builtins(summary))
        closing.scope = source.scope


def _left(scopes: list[str], closing: Closing) -> list[str]:
    return [scope for scope in scopes if closing.scope is None or scope > closing.scope]


def _seal_next(ended_by_ms: int, contest: Contest, call: Call) -> _Sealed | None:
    contest.settle(call)
    calendar = contest.calendar(call)
    due_ms, unclosed = calendar.next_to_close() or (0, None)
    if unclosed is None or (due_ms > call.now_ms and unclosed.season.ends_at > ended_by_ms):
        return None
    headers = {board.name: board.header(call).get() for board in contest.boards(call)}
    seal(contest, call, unclosed)
    contest.settle(call)  # a tournament may now plan its next run
    scoped = {
        name: unclosed.boards.get(name, Closing()).scope
        for name, header in headers.items()
        if header is None or header.may_have_scopes
    }
    key = unclosed.season.key
    return _Sealed(key, list(headers), scoped, is_only=calendar.state.unclosed.keys() == {key})


def _advance(key: str, name: str, part: Part, contest: Contest, call: Call) -> bool:
    """Do one part of a board's close. Return True if there is more to do."""
    calendar, boards = contest.calendar(call), {each.name: each for each in contest.boards(call)}
    if (sealed := calendar.state.unclosed.get(key)) is None or not sealed.number:
        return False  # the board was deleted meanwhile, or the season did not count
    closing = sealed.boards.get(name, Closing())
    if not closing.done:
        part(boards[name], call, sealed, closing)
        sealed.boards[name] = closing
    if all(each in sealed.boards and sealed.boards[each].done for each in boards):
        del calendar.state.unclosed[key]
    calendar.save()
    return not closing.done


def _finish_board(
    scopes: list[str], board: Board, call: Call, sealed: Unclosed, closing: Closing
) -> None:
    """Close the board's last lists, or else grant a page of its rewards."""
    has_rewards = bool(board.season_rules(call, sealed.season.key).rewards)
    if has_rewards and closing.scope is not None and not _left(scopes, closing):
        grant_page(board, call, sealed.season, closing)
    else:
        close_lists(scopes or [""], board, call, sealed, closing)  # even if nobody played
        closing.done = not has_rewards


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
    ranking, room_bytes = source.ranking, board.host.limits.page_bytes
    if (chosen := _chosen_by_hook(board, source)) is None:
        entries, _, truncated = ranking.page(0, SUMMARY_ENTRIES, room_bytes)
        if truncated:  # a summary keeps its players, and leaves out their metadata
            chosen = {entry.player.encode() for entry in ranking.entries(0, SUMMARY_ENTRIES)}
    if chosen is not None:
        entries, truncated = ranking.select(chosen, room_bytes)
    return Summary(season.key, *season.times, len(ranking), entries, truncated)


def read_summary(board: Board, stored: bytes) -> Summary:
    """Decode a summary without the players who are banned now. The other ranks do not change."""
    summary, is_banned = msgpack.decode(stored, type=Summary), board.group.moderation.is_banned
    shown = [e for e in summary.entries if not is_banned(e.player.encode(), board.rules_of)]
    return replace(summary, entries=shown)


def _chosen_by_hook(board: Board, source: ListActor) -> set[bytes] | None:
    """Return the players that the hook chose. If it fails, return None: a season must close."""
    if (hook := board.policy.summarize) is None:
        return None
    where = board.tenant, board.rules_of, source.season, source.scope
    try:
        if (picks := hook(ClosingList(source.ranking, *where, board.group.labels))) is None:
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
