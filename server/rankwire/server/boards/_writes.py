"""`submit` and `increment`."""

from msgspec.structs import replace

from rankwire.protocol._boards import Increment, Operator, Submit, Submitted
from rankwire.protocol._errors import RankwireError
from rankwire.protocol._time import to_ms

from ..runtime import Call
from ._board import Board, ListActor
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
    if request.scopes is None:
        target = board.list_of(call, request.season, request.scope)
        if not target.exists:
            _check_creation(board, call, [target])
        return target.apply(call, target.plan(call, operator, sent), improved)

    scopes = _check_scopes(board, request.scope, request.scopes)
    lists = board.lists(call, [board.space(request.season, s) for s in scopes])
    _check_creation(board, call, lists)
    plans = [target.plan(call, operator, sent) for target in lists]
    answers = [
        target.apply(call, plan, improved) for target, plan in zip(lists, plans, strict=True)
    ]
    labelled = [replace(answer, scope=scope) for answer, scope in zip(answers, scopes, strict=True)]
    return replace(answers[0], lists=labelled)


def _check_creation(board: Board, call: Call, lists: list[ListActor]) -> None:
    if new := [target for target in lists if not target.exists]:
        board.check_creation(call, sum(1 for target in new if target.season or target.scope))


def _check_scopes(board: Board, scope: str | None, scopes: list[str]) -> list[str]:
    scopes_max = board.runtime.limits.scopes_max
    if scope is not None:
        raise RankwireError("bad_request", "give `scope` or `scopes`, not both")
    if not 1 <= len(scopes) <= scopes_max:
        raise RankwireError(
            "bad_request", f'`scopes` takes 1 to {scopes_max} scopes; "" is the unscoped list'
        )
    return list(dict.fromkeys(scopes))  # a scope named twice is still written once
