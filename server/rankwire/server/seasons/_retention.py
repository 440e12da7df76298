"""Deleting the seasons that are older than `delete_after`, oldest first and in small commits."""

from functools import partial

from ..boards._board import Board
from ..boards._calendar import Season
from ..boards._directory import Directory
from ..boards._spaces import history_space, index_row, list_space, refs_space
from ..runtime import Call, int_key, join
from . import _register
from ._closing import scopes_of


async def delete_due(directory: Directory, tenant: str, name: str) -> None:
    """The job's last part: it leaves the timer at whatever comes next."""
    step, runtime = partial(directory.step, tenant, name), directory.runtime
    while (season := await step(_plan)) is not None:
        async for scopes in scopes_of(runtime, tenant, name, season.key):
            for scope in scopes:
                space = list_space(tenant, name, season.key, scope)
                async for page in runtime.reader.scan(space):
                    await step(partial(_unindex, season, space, list(page)))
                await step(partial(_delete_list, season, scope))
        await step(partial(_strike, season))


def _oldest(board: Board, call: Call) -> Season | None:
    """The oldest closed season, unless the settings keep it."""
    state, settings = board.calendar(call).state, board.policy.season
    number = state.deleted + 1
    if settings.delete_after is None or number > state.sealed - (settings.keep or 0):
        return None
    return _register.by_number(board, call, number)


def _plan(board: Board, call: Call) -> Season | None:
    """The season to delete now, if any."""
    calendar, season = board.calendar(call), _oldest(board, call)
    if calendar.value is None:  # the board has been deleted
        board.set_timer(None)
        return None
    after, due_ms = board.policy.season.delete_after, None
    if season is not None and after is not None:
        due_ms = season.ends_at + after.ms
    calendar.state.delete_at = due_ms
    calendar.save()
    return season if due_ms is not None and due_ms <= call.now_ms else None


def _unindex(season: Season, space: bytes, players: list[bytes], board: Board, call: Call) -> None:
    if _oldest(board, call) == season:
        for player in filter(None, players):
            board.open_stage().put(*index_row(space, player), None)


def _delete_list(season: Season, scope: str, board: Board, call: Call) -> None:
    if _oldest(board, call) == season:
        space = board.space(season.key, scope)
        if (loaded := board.actors.get(space)) is not None:
            board.forget(loaded)
        board.clear(space, refs_space(space))
        lists = join("lists", board.tenant, board.name)
        board.open_stage().put(lists, join(season.key, scope), None)
        _delete_summary(scope, board, call)


def _strike(season: Season, board: Board, call: Call) -> None:
    if _oldest(board, call) == season:
        calendar = board.calendar(call)
        _register.write(board, call, calendar.state.deleted + 1, season, present=False)
        _delete_summary("", board, call)  # which an empty season has, with no list
        calendar.state.deleted += 1
        calendar.save()


def _delete_summary(scope: str, board: Board, call: Call) -> None:
    number = board.calendar(call).state.deleted + 1
    board.open_stage().put(history_space(board.tenant, board.name, scope), int_key(-number), None)
