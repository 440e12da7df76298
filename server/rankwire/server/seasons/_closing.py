"""Closing seasons: the job behind a board's timer.

1. *Seal* the season: the closed-through mark passes it, so that nothing can be added any more.
2. Close its lists, a few in each commit: for each a summary and an event, and with them how far
   the close has got.
3. Strike it from the unclosed seasons, which moves the timer.

Each step checks the stored state before it acts, so the job can stop anywhere and start again.
"""

from collections.abc import AsyncIterator
from functools import partial

import msgspec

from ..boards._board import Board
from ..boards._calendar import Unclosed
from ..boards._directory import Directory
from ..boards._spaces import history_space
from ..runtime import Call, Runtime, after, int_key, join, past, split
from . import _register
from ._summary import summarize

_LISTS_A_COMMIT = 16


async def close_due(directory: Directory, tenant: str, name: str) -> None:
    step = partial(directory.step, tenant, name)
    while (sealed := await step(_seal_next)) is not None:
        key, done = sealed.season.key, sealed.closed_scope
        async for scopes in scopes_of(directory.runtime, tenant, name, key, done):
            await step(partial(_close_lists, key, scopes))
        await step(partial(_finish, key))


async def scopes_of(
    runtime: Runtime, tenant: str, board: str, season: str, done: str | None = None
) -> AsyncIterator[list[str]]:
    """Those that have a list in a season, in order and a few at a time, after `done`."""
    first = join(season, "")
    start = first if done is None else after(join(season, done))
    lists = join("lists", tenant, board)
    async for page in runtime.reader.rows(lists, start, past(first), _LISTS_A_COMMIT):
        yield [split(key)[1] for key in page]


def _seal_next(board: Board, call: Call) -> Unclosed | None:
    calendar = board.calendar(call)
    due_ms, unclosed = calendar.next_to_close() or (0, None)
    if unclosed is None or due_ms > call.now_ms:
        return None
    if not unclosed.number:
        state = calendar.state
        if unclosed.counts:
            _register.write(board, call, state.sealed + 1, unclosed.season, present=True)
            unclosed.number = state.sealed = state.sealed + 1
        else:
            del state.unclosed[unclosed.season.key]
        state.closed_through = max(state.closed_through, unclosed.season.ends_at)
        calendar.save()
    return unclosed


def _sealed(board: Board, call: Call, key: str) -> Unclosed | None:
    """None if the board has been deleted meanwhile, or the season left no trace."""
    unclosed = board.calendar(call).state.unclosed.get(key)
    return unclosed if unclosed is not None and unclosed.number else None


def _close_lists(key: str, scopes: list[str], board: Board, call: Call) -> None:
    if (unclosed := _sealed(board, call, key)) is None:
        return
    for source in board.lists(call, [board.space(key, scope) for scope in scopes]):
        summary = summarize(source, unclosed.season)
        history = history_space(board.tenant, board.name, source.scope)
        source.put(history, int_key(-unclosed.number), msgspec.msgpack.encode(summary))
        where = {"board": board.name, "scope": source.scope}
        board.emit(call, "season.closed", where | msgspec.to_builtins(summary))
        unclosed.closed_scope = source.scope
    board.calendar(call).save()


def _finish(key: str, board: Board, call: Call) -> None:
    if (unclosed := _sealed(board, call, key)) is None:
        return
    if unclosed.closed_scope is None:  # nobody played, and it was rolled all the same
        _close_lists(key, [""], board, call)
    calendar = board.calendar(call)
    del calendar.state.unclosed[key]
    calendar.save()
