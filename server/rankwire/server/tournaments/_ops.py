"""The handlers of the tournament ops."""

import msgspec
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import Done, RankwireError, Summary, quote, to_iso, to_ms, to_seconds

from ..contests import (
    Closing,
    Policy,
    check_nothing_owed,
    close_ended,
    close_lists,
    history_space,
    read_summary,
    seal,
)
from ..runtime import Call, Cell, Duration, Moment, SettingError, int_key, player_key
from ._terms import Terms, TournamentSettings, with_definition
from ._tournament import Tournament, read_terms


def create(
    tournament: Tournament, call: Call, request: ops.CreateTournament, policy: Policy
) -> ops.TournamentInfo:
    name, cell = tournament.name, tournament.stored_terms(call)
    earlier = tournament.declared or (read_terms(cell.value) if cell.value else None)
    began_ms = call.now_ms if earlier is None or earlier.starts_at is None else earlier.starts_at
    terms = _terms(tournament, request, policy.settings.public, began_ms)
    if earlier is not None:
        terms = replace(terms, definition=earlier.definition)
    elif policy.definition is not None:
        terms = with_definition(terms, policy.definition, policy)
    if earlier is not None:
        if terms != earlier:
            raise RankwireError("conflict", f"{name} exists, with other terms; choose another name")
        return terms.describe(name)
    cell.set(msgspec.msgpack.encode(terms))
    tournament.set_timer(call.now_ms)  # its job then sets it for the end
    return terms.describe(name)


def _terms(
    tournament: Tournament, request: ops.CreateTournament, board_is_public: bool, began_ms: int
) -> Terms:
    starts_at = began_ms if request.starts_at is None else request.starts_at
    try:
        duration = None if request.duration is None else Duration(to_seconds(request.duration))
        if duration is not None and not duration.ms:
            raise ValueError("it must be at least 1ms")
        terms = TournamentSettings(
            request.board,
            None if starts_at is None else Moment(to_ms(starts_at)),
            None if request.ends_at is None else Moment(to_ms(request.ends_at)),
            request.max_entries,
            request.attempts or 0,
            request.join_required,
            request.cron,
            request.timezone,
            duration,
            request.rewards,
            request.public,
            request.title,
        ).terms(board_is_public)
        terms.check(tournament.host.limits)
    except ValueError as error:
        field = error.key if isinstance(error, SettingError) else "duration"
        raise RankwireError("bad_request", f"`{field}`: {error}") from None
    return terms


def join(tournament: Tournament, call: Call, request: ops.JoinTournament) -> ops.TournamentState:
    player = player_key(call, request.player, tournament.host.limits)
    state = _state(tournament, call, request.board, player)
    tournament.moderation.admit(player, None, state.board)
    if state.joined:
        return state
    board = tournament.open(call)
    run = board.season_to_write(call, None, None)
    tournament.before_first_score(call, run)
    entrants = tournament.entry_policy(call, run.key)
    entrants.check_room()
    entrants.seat(player)
    board.note_played(call, run)
    return replace(state, joined=True, entrants=state.entrants + 1)


def status(
    tournament: Tournament, call: Call, request: ops.TournamentStatus
) -> ops.TournamentState:
    is_personal = request.player is not None or call.caller.role == "player"
    player = player_key(call, request.player, tournament.host.limits) if is_personal else b""
    return _state(tournament, call, request.board, player)


def _state(tournament: Tournament, call: Call, board: str, player: bytes) -> ops.TournamentState:
    own = tournament.open(call, board)
    source = own.list_of(call, None, None)
    terms, runs = tournament.terms, tournament.calendar(call)
    run, following = runs.current(call.now_ms), runs.following(call.now_ms)
    entrants, (entry, _) = tournament.entry_policy(call, run.key), source.ranking.standing(player)
    with source.revealed(player):  # a ban gives no attempts back
        record = source.ranking.record(player)
    spent = 0 if record is None else record.submits
    return ops.TournamentState(
        tournament=tournament.name,
        board=terms.board,
        title=terms.title or tournament.name,
        season=run.key,
        phase=runs.phase(call.now_ms),
        starts_at=run.starts_at,
        ends_at=run.ends_at,
        entrants=entrants.entries(),
        total=len(source.ranking),
        max_entries=terms.max_entries,
        attempts=terms.attempts,
        join_required=terms.join_required,
        joined=entrants.has(player),
        attempts_left=None if terms.attempts is None else max(0, terms.attempts - spent),
        entry=entry,
        next_starts_at=None if following is None else following.starts_at,
        format=own.settings.format,
        ranks=own.settings.ranks,
    )


def close(tournament: Tournament, call: Call, request: ops.CloseTournament) -> Summary:
    """Does the first steps of the job itself, so that it can answer with the summary.

    It may have to wait between them, and each is one that can be repeated.
    """
    board, runs = tournament.open(call, request.board), tournament.calendar(call)
    run = runs.current(call.now_ms)
    key = board.season_to_read(call, request.season)
    closed = tournament.closed_season(call, key)
    if closed is None and key != run.key and key not in runs.state.unclosed:
        cause = f"{tournament.name} has no run {quote(key)} to close"
        raise RankwireError("not_found", f"{cause}; give the `season` from tournament.status")
    if request.final and (tournament.declared or key != run.key):
        remedy = "give it an ends_at in the config" if tournament.declared else "leave out `season`"
        raise RankwireError("bad_request", f"`final` cannot end this series; {remedy}")
    if closed is None and key == run.key:
        if runs.phase(call.now_ms) != "closed" and not request.force:
            remedy = "it closes by itself then, and an admin can close it now with `force`"
            raise RankwireError(
                "conflict", f"{tournament.name} ends at {to_iso(run.ends_at)}; {remedy}"
            )
        runs.end(call.now_ms)
    if (unclosed := runs.state.unclosed.get(key)) is not None:
        if key > run.key:
            raise RankwireError("not_open", f"the run {key} of {tournament.name} has not begun")
        seal(tournament, call, unclosed)
        close_lists([""], board, call, unclosed, unclosed.boards.setdefault(board.name, Closing()))
        runs.save()
    number = closed[0] if closed else runs.state.unclosed[key].number
    history = history_space(tournament.tenant, board.name, "")
    summary = tournament.need(call, Cell, Cell.key_of(history, int_key(-number)))
    assert summary.value is not None
    if request.final:
        runs.finalize(call.now_ms)
    tournament.audit(call)
    return read_summary(board, summary.value)


def delete(tournament: Tournament, call: Call, request: ops.DeleteTournament) -> Done:
    if tournament.declared:
        remedy = "take it out there, and then delete it"
        raise RankwireError("conflict", f"the config declares {tournament.name}; {remedy}")
    try:
        tournament.open(call)
    except RankwireError:
        check_nothing_owed(tournament, call, tournament.stored_calendar(call))
    else:
        tournament.settle(call)
        close_ended(tournament, call)
    tournament.delete(call)
    return Done()
