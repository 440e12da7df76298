"""From the fields of a request to a match and its result."""

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote

from ._bracket import Match, Result, Scores, check_scores
from ._state import State

Given = ops.ReportMatch | ops.ResolveMatch


def gives_result(request: Given) -> bool:
    return request.draw or any(
        field not in (None, []) and field is not False
        for field in (request.winner, request.scores, request.forfeit)
    )


def names_anyone(request: ops.ReportMatch) -> bool:
    is_named_forfeit = request.forfeit not in (None, True, False, "both")
    is_named = request.winner is not None or request.players is not None
    return is_named or isinstance(request.scores, dict) or is_named_forfeit


def read_match(state: State, request: ops.ReportMatch) -> Match:
    """The match that a report names, by its id or by its players."""
    if request.match is not None:
        return state.bracket.match(request.match)
    if request.players is None:
        raise _bad("name the match, by its id in `match` or by its two `players`")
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
            raise RankwireError("conflict", f"{both} meet in {ids}; say which with `match`")


def read_result(state: State, match: Match, request: Given) -> Result:
    """The match must have both its players."""
    if not gives_result(request):
        raise _bad("give the result: `winner`, `scores`, `draw` or `forfeit`")
    winner = None if request.winner is None else _seed(state, match, request.winner)
    scores = None if request.scores is None else read_scores(state, match, request.scores)
    if isinstance(request, ops.ReportMatch) and request.players is not None:
        first, _ = (_seed(state, match, player) for player in _two_players(request.players))
        if scores and isinstance(request.scores, list) and first != match.seeds[0]:
            scores = scores[1], scores[0]
    forfeits = _forfeits(state, match, request, winner)
    if request.draw and (winner or forfeits):
        raise _bad("a `draw` has no `winner` and no `forfeit`")
    if winner is None and len(forfeits) == 1:
        winner = match.opponent(forfeits[0])
    elif not (winner or forfeits or request.draw) and scores:
        winner = state.bracket.leader(match, scores)
    return Result(winner, scores, forfeits)


def read_ruling(state: State, match: Match, request: ops.ResolveMatch) -> Result | None:
    """The match's result after a ruling. Unless that gives scores, an unchanged outcome keeps its
    own, and another winner or a draw keeps those that agree with it."""
    if not gives_result(request):
        return match.result
    result = read_result(state, match, request)
    if match.result is None or result.scores is not None:
        return result
    if result.outcome == match.result.outcome:
        return match.result
    if result.forfeits:
        return result
    with_scores = replace(result, scores=match.result.scores)
    return with_scores if state.bracket.agrees(match, with_scores) else result


def read_scores(state: State, match: Match, given: ops.Scores) -> Scores:
    if isinstance(given, dict):
        by_seed = {_seed(state, match, player): score for player, score in given.items()}
        given = [by_seed[seed] for seed in match.seeds if seed in by_seed]
    check_scores(given)
    return given[0], given[1]


def _forfeits(state: State, match: Match, request: Given, winner: int | None) -> tuple[int, ...]:
    seeds, given = [*filter(None, match.seeds)], request.forfeit
    if given == "both" and given not in state.show(match).players:
        return tuple(seeds)
    if given is None or isinstance(given, bool):
        return tuple(seed for seed in seeds if given and seed != winner)
    named = {_seed(state, match, each) for each in (given if isinstance(given, list) else [given])}
    return tuple(seed for seed in seeds if seed in named)


def _two_players(players: list[str | int]) -> list[str]:
    if len(ids := list(dict.fromkeys(map(str, players)))) != 2:
        raise _bad("`players` are two different entrants, the home side first")
    return ids


def _entrant(state: State, player: str) -> int:
    if (seat := state.seats.get(player)) is None or not seat.seed:
        remedy = "take the ids from its `standings`"
        raise RankwireError("not_found", f"{quote(player)} does not play in this bracket; {remedy}")
    return seat.seed


def _seed(state: State, match: Match, player: str | int) -> int:
    seat = state.seats.get(str(player))
    if seat is None or seat.seed not in match.seeds:
        one, other = map(quote, state.show(match).players)
        raise _bad(f"{match.id} is between {one} and {other}, not {quote(str(player))}")
    return seat.seed


def _bad(complaint: str) -> RankwireError:
    return RankwireError("bad_request", complaint)
