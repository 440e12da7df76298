"""The handlers for a bracket that has started: rooms, results, disputes and the settlement."""

from functools import partial

from msgspec.structs import asdict, replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote

from ..hooks import run_check
from ..runtime import Call, check_name, player_key
from ._actor import BracketActor
from ._bracket import Match, Result, Scores, bad_request, check_scores, conflict
from ._group import BracketGroup, champion, outcome
from ._hooks import ReportedResult
from ._reads import describe_dispute, for_servers
from ._stored import Objection

ResultRequest = ops.ReportMatch | ops.ResolveMatch


def assign_room(group: BracketGroup, call: Call, request: ops.AssignRoom) -> ops.BracketMatch:
    check_name("room", request.room, group.host.limits.key_length)
    state, match = _find(group, call, request.match)
    _check_request(request.request, state.request_id(match))
    if (details := state.details(match)).room != request.room:
        if details.room is not None:
            raise conflict(f"{match.id} has the room {quote(details.room)} already")
        _check_not_over(state)
        state.bracket.check_ready(match)
        state.write(match, replace(details, room=request.room))
    return for_servers(state, match)


def score(group: BracketGroup, call: Call, request: ops.ScoreMatch) -> ops.BracketMatch:
    state, match = _find(group, call, request.match)
    _check_request(request.request, state.request_id(match))
    _check_playable(state, match)
    scores = _read_scores(state, match, request.scores)
    state.write(match, replace(state.details(match), running_scores=scores))
    return for_servers(state, match)


def report(group: BracketGroup, call: Call, request: ops.ReportMatch) -> ops.BracketMatch:
    state = _open_started(group, call)
    match = _read_match(state, request)
    _check_request(request.request, state.request_id(match))
    if (details := state.details(match)).result is not None:
        if _read_result(state, match, request) not in (details.result, details.original):
            remedy = "an admin can correct it with bracket.resolve"
            raise conflict(f"{match.id} has another result already; {remedy}")
        return for_servers(state, match)
    _check_playable(state, match)
    result = _read_result(state, match, request)
    _check_first_result(state, match, result)
    if match.id in state.header.reseated and request.request is None and not _names_anyone(request):
        cause = f"a correction has changed the players of {match.id}"
        raise conflict(f"{cause}; name the `winner`, or give its new `request`")
    if (verify := group.hooks.verify_result) is not None:
        run_check("verify_result", verify, _reported(state, match, result))

    state.record(match, result)
    group.proceed(call, state)
    group.audit(call)
    return for_servers(state, match)


def dispute(group: BracketGroup, call: Call, request: ops.DisputeMatch) -> ops.Dispute:
    check_name("reason", request.reason, group.host.limits.scope_length)
    state, match = _find(group, call, request.match)
    player = player_key(call, request.player, group.host.limits).decode()
    if (seat := state.seats.get(player)) is None or seat.seed not in match.seeds:
        raise RankwireError("forbidden", f"only the players of {match.id} can dispute it")
    group.moderation.admit(player.encode(), None)
    _check_not_over(state)
    if match.result is None:
        state.bracket.check_ready(match)
    details = state.details(match)
    is_of_result = match.result is not None
    own = (each for each in details.objections if each.seed == seat.seed)
    if (objection := next((o for o in own if o.is_of_result == is_of_result), None)) is None:
        objection = Objection(seat.seed, request.reason, call.now_ms, is_of_result)
        state.write(match, replace(details, objections=(*details.objections, objection)))
        group.publish(call, "disputed", match=match.id, player=player, reason=request.reason)
        group.proceed(call, state)
    elif objection.resolved_at is not None:
        raise conflict(f"this player's dispute of {match.id} has been resolved")
    return describe_dispute(state, match, objection)


def resolve(group: BracketGroup, call: Call, request: ops.ResolveMatch) -> ops.BracketMatch:
    state, match = _find(group, call, request.match)
    if match.result is None:
        state.bracket.check_ready(match)
    result = _read_resolution(state, match, request)
    is_corrected = result != match.result
    if not is_corrected and match not in state.disputed:
        return for_servers(state, match)
    _check_not_over(state)

    announce = partial(group.publish, call, "resolved")
    if result is not None and match.result is None:
        if (disputed_before := state.dependents.get(match)) is not None:
            raise _held_error(match.id, disputed_before)
        _check_first_result(state, match, result)
        state.record(match, result)
    elif result is not None and is_corrected:
        disputed = list(state.disputed)
        _correct(state, match, result)
        for withdrawn in (each for each in disputed if each not in state.disputed):
            reason = f"withdrawn by the correction of {match.id}"
            announce(match=withdrawn.id, corrected=False, result=None, reason=reason)
    details = state.details(match)
    ended = (
        replace(o, resolved_at=call.now_ms) if o.resolved_at is None else o
        for o in details.objections
    )
    state.write(match, replace(details, objections=tuple(ended)))
    shown = None if result is None else state.report(result)
    announce(match=match.id, corrected=is_corrected, result=shown, reason=request.reason)
    group.proceed(call, state)
    return for_servers(state, match)


def settle(group: BracketGroup, call: Call, request: ops.SettleBracket) -> ops.Settlement:
    if request.ref is not None:
        check_name("ref", request.ref, group.host.limits.ref_length)
    state = begin_settling(group, call, request.request)
    header = state.header
    if header.settled_at is None:
        header.stage, header.settled_at, header.settlement_ref = "settled", call.now_ms, request.ref
        state.note_ratable()
        group.publish(
            call, "settled", request=state.request_id(), ref=request.ref, **outcome(state)
        )
        group.save(state)
        group.audit(call)
    elif request.ref not in (None, header.settlement_ref):
        cause = f"{group.name} was settled with the ref {quote(header.settlement_ref)}"
        raise conflict(cause)
    return ops.Settlement(group.name, champion(state), header.settled_at, header.settlement_ref)


def begin_settling(group: BracketGroup, call: Call, request: str | None) -> BracketActor:
    """After this commit, no result can change."""
    state = group.open(call)
    _check_request(request, state.request_id())
    if not state.header.is_settling:
        _check_not_over(state)
        if state.disputed:
            raise _held_error(f"the settlement of {group.name}", next(iter(state.disputed)))
        if state.header.stage != "finished":
            raise conflict(f"{group.name} has matches to play; settle it after them")
        state.header.is_settling = True
        group.save(state)
    return state


def _correct(state: BracketActor, match: Match, result: Result) -> None:
    header, details, before = state.header, state.details(match), _ranking(state)
    changed = state.bracket.correct(match.id, result)
    were_ready = (m for m in changed if state.details(m).revision or m in state.unannounced)
    header.reseated |= {each.id for each in were_ready}
    state.note_changed(changed)
    details = replace(details, original=details.original or details.result)
    state.write(match, replace(details, result=result, is_walkover=match.is_walkover))
    if header.terms.format == "swiss":
        header.cut_short = state.swiss.cut_short
        for withdrawn in {each.round for each in changed}:
            state.write_pairing(withdrawn, None)
    if changed or _ranking(state) != before or not state.bracket.finished:
        header.reopen()
    state.note_ratable()


def _ranking(state: BracketActor) -> list[tuple[int, int]]:
    return [(place.seed, place.rank) for place in state.standings()]


def _reported(state: BracketActor, match: Match, result: Result) -> ReportedResult:
    return ReportedResult(
        tenant=state.group.tenant,
        bracket=state.name,
        match=match.id,
        round=match.round,
        players=[*filter(None, state.show(match).players)],
        room=state.details(match).room,
        **asdict(state.report(result)),
    )


def _find(group: BracketGroup, call: Call, match: str) -> tuple[BracketActor, Match]:
    state = _open_started(group, call)
    return state, state.bracket.match(match)


def _open_started(group: BracketGroup, call: Call) -> BracketActor:
    state = group.open(call)
    if not state.seeds:
        _check_not_over(state)
        raise RankwireError("not_open", f"{group.name} has not started, so it has no matches yet")
    return state


def _check_request(given: str | None, current: str) -> None:
    if given not in (None, current):
        cause = f"the request {quote(given)} is not the current one"
        raise conflict(f"{cause}; a correction may have withdrawn it")


def _check_playable(state: BracketActor, match: Match) -> None:
    state.bracket.check_ready(match)
    _check_not_over(state)
    if (disputed := state.held_by(match)) is not None:
        raise _held_error(match.id, disputed)


def _check_first_result(state: BracketActor, match: Match, result: Result) -> None:
    state.bracket.check(match, result)
    # A banned or erased player forfeits when the round begins, so only a pending match needs this.
    for seed in state.absent(match) if match.status == "pending" else ():
        if seed not in result.forfeits:
            cause = f"{quote(state.seeds[seed].player)} is banned or erased"
            raise conflict(f"{cause}; report {match.id} as their `forfeit`")


def _held_error(what: str, disputed: Match) -> RankwireError:
    remedy = "an admin must send bracket.resolve for that first"
    return conflict(f"{what} is held by a dispute of {disputed.id}; {remedy}")


def _check_not_over(state: BracketActor) -> None:
    if state.header.is_over:
        how = "settled" if state.header.is_settling else "cancelled"
        raise RankwireError("closed", f"{state.name} is {how}, and nothing in it can change")


def _gives_result(request: ResultRequest) -> bool:
    return request.draw or any(
        field not in (None, []) and field is not False
        for field in (request.winner, request.scores, request.forfeit)
    )


def _names_anyone(request: ops.ReportMatch) -> bool:
    is_named_forfeit = request.forfeit not in (None, True, False, "both")
    is_named = request.winner is not None or request.players is not None
    return is_named or isinstance(request.scores, dict) or is_named_forfeit


def _read_match(state: BracketActor, request: ops.ReportMatch) -> Match:
    """Finds the match that a report names, by its id or by its players."""
    if request.match is not None:
        return state.bracket.match(request.match)
    if request.players is None:
        raise bad_request("name the match, by its id in `match` or by its two `players`")
    home, away = (_entrant(state, player) for player in _two_players(request.players))
    both = " and ".join(quote(str(player)) for player in request.players)
    match state.bracket.meetings(home, away):
        case [found]:
            return found
        case []:
            remedy = "take a pair from the `ready` matches of bracket.get"
            raise RankwireError("not_found", f"{both} have not been paired; {remedy}")
        case several:  # a repeat of the first result must not be taken for the second
            ids = " and ".join(each.id for each in several)
            raise conflict(f"{both} meet in {ids}; say which with `match`")


def _read_result(state: BracketActor, match: Match, request: ResultRequest) -> Result:
    """The match must have both its players."""
    if not _gives_result(request):
        raise bad_request("give the result: `winner`, `scores`, `draw` or `forfeit`")
    winner = None if request.winner is None else _seed(state, match, request.winner)
    scores = None if request.scores is None else _read_scores(state, match, request.scores)
    if isinstance(request, ops.ReportMatch) and request.players is not None:
        first, _ = (_seed(state, match, player) for player in _two_players(request.players))
        if scores and isinstance(request.scores, list) and first != match.seeds[0]:
            scores = scores[1], scores[0]
    forfeits = _forfeits(state, match, request, winner)
    if request.draw and (winner or forfeits):
        raise bad_request("a `draw` has no `winner` and no `forfeit`")
    if winner is None and len(forfeits) == 1:
        winner = match.opponent(forfeits[0])
    elif not (winner or forfeits or request.draw) and scores:
        winner = state.bracket.leader(match, scores)
    return Result(winner, scores, forfeits)


def _read_resolution(state: BracketActor, match: Match, request: ops.ResolveMatch) -> Result | None:
    """Returns the match's result after `bracket.resolve`. Old scores stay if they still fit it."""
    if not _gives_result(request):
        return match.result
    result = _read_result(state, match, request)
    if match.result is None or result.scores is not None:
        return result
    if result.outcome == match.result.outcome:
        return match.result
    if result.forfeits:
        return result
    with_scores = replace(result, scores=match.result.scores)
    return with_scores if state.bracket.agrees(match, with_scores) else result


def _read_scores(state: BracketActor, match: Match, given: ops.Scores) -> Scores:
    if isinstance(given, dict):
        by_seed = {_seed(state, match, player): score for player, score in given.items()}
        given = [by_seed[seed] for seed in match.seeds if seed in by_seed]
    check_scores(given)
    return given[0], given[1]


def _forfeits(
    state: BracketActor, match: Match, request: ResultRequest, winner: int | None
) -> tuple[int, ...]:
    seeds, given = [*filter(None, match.seeds)], request.forfeit
    if given == "both" and given not in state.show(match).players:
        return tuple(seeds)
    if given is None or isinstance(given, bool):
        return tuple(seed for seed in seeds if given and seed != winner)
    named = {_seed(state, match, each) for each in (given if isinstance(given, list) else [given])}
    return tuple(seed for seed in seeds if seed in named)


def _two_players(players: list[str | int]) -> list[str]:
    if len(ids := list(dict.fromkeys(map(str, players)))) != 2:
        raise bad_request("`players` are two different entrants, the home side first")
    return ids


def _entrant(state: BracketActor, player: str) -> int:
    if (seat := state.seats.get(player)) is None or not seat.seed:
        remedy = "take the ids from its `standings`"
        raise RankwireError("not_found", f"{quote(player)} does not play in this bracket; {remedy}")
    return seat.seed


def _seed(state: BracketActor, match: Match, player: str | int) -> int:
    seat = state.seats.get(str(player))
    if seat is None or seat.seed not in match.seeds:
        one, other = map(quote, state.show(match).players)
        raise bad_request(f"{match.id} is between {one} and {other}, not {quote(str(player))}")
    return seat.seed
