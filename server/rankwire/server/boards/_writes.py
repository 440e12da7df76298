"""`submit` and `increment`."""

from msgspec.structs import replace

from rankwire.protocol._boards import Increment, Operator, Submit, Submitted
from rankwire.protocol._time import to_ms

from ..runtime import Call, check_scopes
from ._board import Board, ListActor
from ._calendar import Season
from ._rules import Record


def submit(board: Board, call: Call, request: Submit) -> Submitted:
    caller = call.caller
    sent = board.policy.check(
        caller.player(request.player),
        request.score,
        call.now_ms if request.at is None else to_ms(request.at),
        request.name if caller.trusted else caller.name,
        request.ref,
        request.subscore,
        request.metadata,
    )
    board.policy.check_submit(sent)
    return _write(board, call, request, board.settings.operator, sent, None)


def increment(board: Board, call: Call, request: Increment) -> Submitted:
    at = call.now_ms if request.at is None else to_ms(request.at)
    sent = board.policy.check(str(request.player), request.delta, at, request.name, request.ref)
    return _write(board, call, request, "increment", sent, improved=sent.score != 0)


def _write(
    board: Board,
    call: Call,
    request: Submit | Increment,
    operator: Operator,
    sent: Record,
    improved: bool | None,
) -> Submitted:
    if request.scopes is None and board.policy.schedule is None:
        target = board.list_of(call, request.season, request.scope)
        if not target.exists:
            _check_creation(board, call, [target])
        return target.apply(call, target.plan(call, operator, sent), improved)

    scopes = check_scopes(request.scope, request.scopes, board.runtime.limits)
    dated = None if request.at is None else sent.updated_at
    season = board.season_to_write(call, request.season, dated)
    answers = write_to_lists(board, call, season, scopes, operator, sent, improved)
    if request.scopes is None:
        return answers[0]
    labelled = [replace(answers[n], scope=scope) for n, scope in enumerate(scopes)]
    return replace(answers[0], lists=labelled)


def write_to_lists(
    board: Board,
    call: Call,
    season: Season,
    scopes: list[str],
    operator: Operator,
    sent: Record,
    improved: bool | None = None,
) -> list[Submitted]:
    """All or none. The first answers are those of the season's lists."""
    lists = board.lists(call, board.spaces_to_write(season, scopes))
    _check_creation(board, call, lists)
    plans = [(target, target.plan(call, operator, sent)) for target in lists]
    answers = [target.apply(call, plan, improved) for target, plan in plans]
    board.note_played(call, season)
    return answers


def _check_creation(board: Board, call: Call, lists: list[ListActor]) -> None:
    if new := [target for target in lists if not target.exists]:
        board.check_creation(call, sum(1 for target in new if target.season or target.scope))
