"""The ops of a bracket that has started: rooms, results, disputes and the settlement."""

from msgspec.structs import asdict, replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote

from ..hooks import run_check
from ..runtime import Call, check_name, player_key
from ._bracket import Match, Result, not_ready
from ._group import BracketGroup, champion, outcome
from ._hooks import ReportedResult
from ._reads import describe_dispute, for_servers
from ._results import names_anyone, read_match, read_result, read_ruling, read_scores
from ._state import State
from ._stored import Objection


def assign_room(group: BracketGroup, call: Call, request: ops.AssignRoom) -> ops.BracketMatch:
    check_name("room", request.room, group.host.limits.key_length)
    state, match = _find(group, call, request.match)
    _check_request(request.request, group.request_id(state, match))
    if (sheet := state.sheet(match)).room != request.room:
        if sheet.room is not None:
            raise RankwireError("conflict", f"{match.id} has the room {quote(sheet.room)} already")
        _check_not_over(group, state)
        if not state.bracket.can_report(match):
            raise not_ready(match)
        state.write(match, replace(sheet, room=request.room))
    return for_servers(group, state, match)


def score(group: BracketGroup, call: Call, request: ops.ScoreMatch) -> ops.BracketMatch:
    state, match = _find(group, call, request.match)
    _check_request(request.request, group.request_id(state, match))
    _check_playable(group, state, match)
    scores = read_scores(state, match, request.scores)
    state.write(match, replace(state.sheet(match), running_scores=scores))
    return for_servers(group, state, match)


def report(group: BracketGroup, call: Call, request: ops.ReportMatch) -> ops.BracketMatch:
    state = _open_started(group, call)
    match = read_match(state, request)
    _check_request(request.request, group.request_id(state, match))
    if (sheet := state.sheet(match)).result is not None:
        if read_result(state, match, request) not in (sheet.result, sheet.original):
            remedy = "an admin can correct it with bracket.resolve"
            raise RankwireError("conflict", f"{match.id} has another result already; {remedy}")
        return for_servers(group, state, match)
    _check_playable(group, state, match)
    result = read_result(state, match, request)
    _check_first_result(state, match, result)
    if match.id in state.header.reseated and request.request is None and not names_anyone(request):
        cause = f"a correction has changed the players of {match.id}"
        raise RankwireError("conflict", f"{cause}; name the `winner`, or give its new `request`")
    if (verify := group.hooks.verify_result) is not None:
        run_check("verify_result", verify, _reported(group, state, match, result))

    state.record(match, result)
    group.proceed(call, state)
    group.audit(call)
    return for_servers(group, state, match)


def dispute(group: BracketGroup, call: Call, request: ops.DisputeMatch) -> ops.Dispute:
    check_name("reason", request.reason, group.host.limits.scope_length)
    state, match = _find(group, call, request.match)
    player = player_key(call, request.player, group.host.limits).decode()
    if (seat := state.seats.get(player)) is None or seat.seed not in match.seeds:
        raise RankwireError("forbidden", f"only the players of {match.id} can dispute it")
    group.moderation.admit(player.encode(), None)
    _check_not_over(group, state)
    if match.result is None and not state.bracket.can_report(match):
        raise not_ready(match)
    sheet = state.sheet(match)
    is_of_result, own = (
        match.result is not None,
        (o for o in sheet.objections if o.seed == seat.seed),
    )
    if (objection := next((o for o in own if o.is_of_result == is_of_result), None)) is None:
        objection = Objection(seat.seed, request.reason, call.now_ms, is_of_result)
        state.write(match, replace(sheet, objections=(*sheet.objections, objection)))
        group.tell(call, "disputed", match=match.id, player=player, reason=request.reason)
        group.proceed(call, state)
    elif objection.resolved_at is not None:
        raise RankwireError("conflict", f"this player's dispute of {match.id} has been resolved")
    return describe_dispute(state, match, objection)


def resolve(group: BracketGroup, call: Call, request: ops.ResolveMatch) -> ops.BracketMatch:
    state, match = _find(group, call, request.match)
    if match.result is None and not state.bracket.can_report(match):
        raise not_ready(match)
    result = read_ruling(state, match, request)
    is_corrected = result != match.result
    if not is_corrected and match not in state.disputed:
        return for_servers(group, state, match)
    _check_not_over(group, state)

    if result is not None and match.result is None:
        if (disputed_before := state.dependents.get(match)) is not None:
            raise _awaits_ruling(f"{match.id} is held", disputed_before)
        _check_first_result(state, match, result)
        state.record(match, result)
    elif result is not None and is_corrected:
        disputed = list(state.disputed)
        _correct(state, match, result)
        for moot in (each for each in disputed if each not in state.disputed):
            reason = f"withdrawn by the correction of {match.id}"
            group.tell(call, "resolved", match=moot.id, corrected=False, result=None, reason=reason)
    sheet = state.sheet(match)
    ended = (
        replace(o, resolved_at=call.now_ms) if o.resolved_at is None else o
        for o in sheet.objections
    )
    state.write(match, replace(sheet, objections=tuple(ended)))
    ruling = None if result is None else state.report(result)
    group.tell(
        call,
        "resolved",
        match=match.id,
        corrected=is_corrected,
        result=ruling,
        reason=request.reason,
    )
    group.proceed(call, state)
    return for_servers(group, state, match)


def settle(group: BracketGroup, call: Call, request: ops.SettleBracket) -> ops.Settlement:
    if request.ref is not None:
        check_name("ref", request.ref, group.host.limits.ref_length)
    state = begin_settling(group, call, request.request)
    header = state.header
    if header.settled_at is None:
        header.stage, header.settled_at, header.settlement_ref = "settled", call.now_ms, request.ref
        state.note_ratable()
        group.tell(
            call, "settled", request=group.request_id(state), ref=request.ref, **outcome(state)
        )
        group.save(state)
        group.audit(call)
    elif request.ref not in (None, header.settlement_ref):
        cause = f"{group.name} was settled with the ref {quote(header.settlement_ref)}"
        raise RankwireError("conflict", cause)
    return ops.Settlement(group.name, champion(state), header.settled_at, header.settlement_ref)


def begin_settling(group: BracketGroup, call: Call, request: str | None) -> State:
    """From this commit on, no result can change."""
    state = group.open(call)
    _check_request(request, group.request_id(state))
    if not state.header.is_settling:
        _check_not_over(group, state)
        if state.disputed:
            raise _awaits_ruling(
                f"the settlement of {group.name} is held", next(iter(state.disputed))
            )
        if state.header.stage != "finished":
            raise RankwireError(
                "conflict", f"{group.name} has matches to play; settle it after them"
            )
        state.header.is_settling = True
        group.save(state)
    return state


def _correct(state: State, match: Match, result: Result) -> None:
    header, sheet, before = state.header, state.sheet(match), _ranking(state)
    changed = state.bracket.correct(match.id, result)
    were_ready = (m for m in changed if state.sheet(m).revision or m in state.unannounced)
    header.reseated |= {each.id for each in were_ready}
    state.note_changed(changed)
    sheet = replace(sheet, original=sheet.original or sheet.result)
    state.write(match, replace(sheet, result=result, is_walkover=match.is_walkover))
    if header.terms.format == "swiss":
        header.cut_short = state.swiss.cut_short
        for withdrawn in {each.round for each in changed}:
            state.write_pairing(withdrawn, None)
    if changed or _ranking(state) != before or not state.bracket.finished:
        header.reopen()
    state.note_ratable()


def _ranking(state: State) -> list[tuple[int, int]]:
    return [(place.seed, place.rank) for place in state.standings()]


def _reported(group: BracketGroup, state: State, match: Match, result: Result) -> ReportedResult:
    return ReportedResult(
        tenant=group.tenant,
        bracket=group.name,
        match=match.id,
        round=match.round,
        players=[*filter(None, state.show(match).players)],
        room=state.sheet(match).room,
        **asdict(state.report(result)),
    )


def _find(group: BracketGroup, call: Call, match: str) -> tuple[State, Match]:
    state = _open_started(group, call)
    return state, state.bracket.match(match)


def _open_started(group: BracketGroup, call: Call) -> State:
    state = group.open(call)
    if not state.seeds:
        _check_not_over(group, state)
        raise RankwireError("not_open", f"{group.name} has not started, so it has no matches yet")
    return state


def _check_request(given: str | None, current: str) -> None:
    if given not in (None, current):
        cause = f"the request {quote(given)} is not the current one"
        raise RankwireError("conflict", f"{cause}; a correction may have withdrawn it")


def _check_playable(group: BracketGroup, state: State, match: Match) -> None:
    if not state.bracket.can_report(match):
        raise not_ready(match)
    _check_not_over(group, state)
    if (disputed := state.held_by(match)) is not None:
        raise _awaits_ruling(f"{match.id} is held", disputed)


def _check_first_result(state: State, match: Match, result: Result) -> None:
    state.bracket.check(match, result)
    # Only ahead of its round can a match of a banned or erased player be without a result.
    for seed in state.absent(match) if match.status == "pending" else ():
        if seed not in result.forfeits:
            cause = f"{quote(state.seeds[seed].player)} is banned or erased"
            raise RankwireError("conflict", f"{cause}; report {match.id} as their `forfeit`")


def _awaits_ruling(what: str, disputed: Match) -> RankwireError:
    remedy = "an admin must send bracket.resolve for that first"
    return RankwireError("conflict", f"{what} by a dispute of {disputed.id}; {remedy}")


def _check_not_over(group: BracketGroup, state: State) -> None:
    if state.header.is_over:
        how = "settled" if state.header.is_settling else "cancelled"
        raise RankwireError("closed", f"{group.name} is {how}, and nothing in it can change")
