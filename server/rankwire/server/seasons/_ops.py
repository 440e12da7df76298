"""`season`, `season.roll` and `history`."""

from functools import partial

import msgspec
from msgspec.structs import replace

from rankwire.protocol import _seasons as ops
from rankwire.protocol._errors import RankwireError, quote

from ..boards._board import Board
from ..boards._calendar import Season
from ..boards._directory import Directory
from ..boards._spaces import history_space
from ..runtime import Call, Route, from_cursor, int_key, int_of, to_cursor
from . import _register
from ._closing import close_due
from ._retention import delete_due

_HISTORY_DEFAULT = 20
_SUMMARIES_A_READ = 8


def install(directory: Directory) -> None:
    async def tend(tenant: str, name: str) -> None:
        await close_due(directory, tenant, name)
        await delete_due(directory, tenant, name)

    directory.runtime.timers.handlers["board"] = tend
    directory.runtime.add_routes(
        [
            Route(ops.Season, _season, directory.to_read),
            Route(ops.RollSeason, _roll, directory.to_read),
            Route(ops.History, partial(_history, directory)),
        ]
    )


def _season(board: Board, call: Call, request: ops.Season) -> ops.SeasonInfo:
    named = board.named_season(request.season)
    if board.policy.schedule is None or named == "":
        return ops.SeasonInfo(named or "", 0, 0)
    season = board.current_season(call)
    if named is not None and named != season.key:
        season = _find(board, call, named)
    return ops.SeasonInfo(season.key, *season.times)


def _find(board: Board, call: Call, key: str) -> Season:
    calendar = board.calendar(call)
    if (unclosed := calendar.state.unclosed.get(key)) is not None:
        return unclosed.season
    if (closed := _register.by_key(board, call, key)) is not None:
        return closed[1]
    if (place := calendar.schedule.find(key)) is not None and place[1] == 1:
        return Season(key, *place[0])
    raise RankwireError(
        "not_found", f"{board.name} knows no season {quote(key)}; `history` lists the closed ones"
    )


def _roll(board: Board, call: Call, request: ops.RollSeason) -> ops.Rolled:
    schedule = board.policy.schedule
    if schedule is None or schedule.form not in ("cron", "manual"):
        how = "has no seasons" if schedule is None else "has seasons that only the clock ends"
        raise RankwireError(
            "bad_request", f"{board.name} {how}; to roll them, give it a cron or manual `season`"
        )
    if request.expected != (current := board.current_season(call)).key:
        raise RankwireError(
            "conflict",
            f"the current season is {current.key}, not {quote(request.expected)}; "
            "nothing was rolled",
        )
    following = board.calendar(call).roll(call.now_ms)
    board.enrol(call)
    return ops.Rolled(current.key, following.key, *following.times)


async def _history(directory: Directory, call: Call, request: ops.History) -> ops.Summaries:
    runtime, limits = directory.runtime, directory.runtime.limits
    space = history_space(call.caller.tenant, request.board, request.scope or "")

    def bounds(board: Board, call: Call) -> tuple[range, int]:
        """The numbers of the seasons asked for, and of the newest that is archived."""
        board.space("", request.scope)
        state, keep = board.calendar(call).state, board.policy.season.keep
        archived = 0 if keep is None else state.sealed - keep
        if request.season is None:
            return range(1 if request.archived else archived + 1, state.sealed + 1), archived
        closed = _register.by_key(board, call, board.season_to_read(call, request.season))
        return range(closed[0], closed[0] + 1) if closed else range(0), archived

    if call.view is None:
        await runtime.look(call, directory.to_read, Board.header)  # a roll may be just ahead
        await runtime.catch_up()
    else:
        call.view.depend_on(space)
    numbers, archived = await runtime.look(call, directory.to_read, bounds)
    start, end = int_key(1 - numbers.stop), int_key(1 - numbers.start)
    if request.cursor:
        start = max(start, from_cursor(space, request.cursor))
    limit = min(request.limit if request.limit > 0 else _HISTORY_DEFAULT, limits.top_max)

    summaries: list[ops.Summary] = []
    size_bytes = 0
    async for rows in runtime.reader.rows(space, start, end, _SUMMARIES_A_READ):
        for key, stored in rows.items():
            if len(summaries) == limit or size_bytes >= limits.page_bytes:
                return ops.Summaries(summaries, to_cursor(space, key))
            summary = msgspec.msgpack.decode(stored, type=ops.Summary)
            summaries.append(replace(summary, archived=-int_of(key) <= archived))
            size_bytes += len(stored)
    return ops.Summaries(summaries)
