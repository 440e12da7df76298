"""Declares the tournament feature, and handles the tournament ops."""

from collections.abc import Callable, Mapping, Set
from functools import partial
from itertools import product
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import (
    Done,
    RankwireError,
    Summary,
    TournamentState,
    quote,
    to_iso,
    to_ms,
    to_seconds,
)

from ..boards import BoardRegistry
from ..contests import (
    BOARD_CATALOG,
    BoardSettings,
    Closing,
    ListPlayerData,
    check_nothing_owed,
    close_ended,
    close_lists,
    conflicting_settings,
    history_space,
    read_summary,
    seal,
    season_job,
    stored_boards,
)
from ..ranking import Rules
from ..runtime import (
    Address,
    Call,
    Caller,
    Cell,
    Duration,
    Feature,
    Limits,
    Route,
    Runtime,
    SettingError,
    StartupAction,
    check_name,
    int_key,
    kind_and_name,
    list_names,
    player_key,
)
from ..settings import in_table
from ._schedule import TournamentSettings, TournamentSpec, with_definition
from ._tournament import DELETED, TOURNAMENT_CATALOG, Tournament, read_spec


class Tournaments(Feature):
    spaces = ("tournaments",)

    def __init__(
        self, runtime: Runtime, boards: BoardRegistry, declared: Mapping[str, TournamentSpec]
    ) -> None:
        self._runtime = runtime
        self._host = runtime.host
        self._boards = boards
        self._declared = declared
        self.routes = [
            Route(ops.CreateTournament, self._create, self._to_tournament),
            Route(ops.JoinTournament, join, self._to_own_entry),
            Route(ops.TournamentStatus, status, self._to_own_entry),
            Route(ops.CloseTournament, close, self._to_close),
            Route(ops.DeleteTournament, delete, self._to_tournament),
            Route(ops.ListTournaments, self._list),
        ]
        self.timers = {"tournament": season_job(self._host, self.find)}
        self.player_data = {"tournament": ListPlayerData(self._host, self.find)}

    @staticmethod
    def resolve(
        tables: Mapping[str, TournamentSettings],
        find_board: Callable[[str, str], BoardSettings],
        pool_of: Mapping[str, str],
        limits: Limits,
    ) -> dict[str, TournamentSpec]:
        """Check the `[tournaments]` tables. `pool_of` has the rating pool of each rating board."""
        specs = {}
        for name, table in tables.items():
            with in_table("tournaments", name):
                check_name("tournament", name, limits.board_length)
                if table.board in pool_of:
                    cause = f"{table.board!r} shows the ratings of {pool_of[table.board]!r}"
                    raise SettingError("board", f"{cause}, and takes no scores; choose another")
                specs[name] = table.spec(find_board(table.board, "board").public, limits)
        return specs

    async def check_config(self) -> list[str]:
        complaints: dict[tuple[str, str], str] = {}
        reader = await self._host.reader.across_nodes(BOARD_CATALOG)
        async for tenant, stored, header in stored_boards(reader):
            kind, name = kind_and_name(stored)
            if kind != "tournament" or header.is_defined:  # a defined one keeps its own rules
                continue
            board = self._declared[name].board if name in self._declared else header.rules_of
            if board and (policy := self._boards.configured(tenant, board)) is not None:
                for setting, complaint in conflicting_settings(header, policy):
                    complaint = f"the tournament {name} (tenant {tenant!r}) has {complaint}"
                    complaints.setdefault((policy.table, setting), complaint)
        return list(complaints.values())

    def differs(self, successor: Self, address: Address) -> bool:
        kind, tenant, name = address
        if kind != "tournament":
            return False
        if repr(self._declared.get(name)) != repr(successor._declared.get(name)):
            return True
        loaded: Tournament | None = self._host.groups.get(address)
        if loaded is None or (board := loaded.rules_of) is None:
            return self._boards.differs_anywhere(successor._boards)
        return self._boards.differs(successor._boards, tenant, board)

    async def adopt(self, successor: Self) -> None:
        self._declared = successor._declared

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        return [partial(self._set_timers, partitions)]

    def _set_timers(self, partitions: Set[int]) -> None:
        """Start the declared tournaments' jobs. In other tenants, the first entrant does that."""
        for tenant, name in product(self._runtime.tenants, self._declared):
            if (tournament := self.find(Caller("admin", tenant), name)).partition in partitions:
                tournament.run_job()

    def find(self, caller: Caller, name: str) -> Tournament:
        """Return the group. `Tournament.open` checks that it exists, and who may read it."""
        host, tenant = self._host, caller.tenant
        found: Tournament | None = host.groups.get(("tournament", tenant, name))
        if found is None:
            check_name("tournament", name, host.limits.board_length)
        return found or Tournament(host, self._boards, tenant, name, self._declared.get(name))

    def _to_tournament(self, caller: Caller, request: Any) -> Tournament:
        return self.find(caller, request.tournament)

    def _to_own_entry(self, caller: Caller, request: Any) -> Tournament:
        caller.check_is(request.player, "joins and asks")
        return self.find(caller, request.tournament)

    def _to_close(self, caller: Caller, request: ops.CloseTournament) -> Tournament:
        if (request.force or request.final) and caller.role != "admin":
            raise RankwireError("forbidden", "`force` and `final` need an admin's API key")
        return self.find(caller, request.tournament)

    def _create(
        self, tournament: Tournament, call: Call, request: ops.CreateTournament
    ) -> ops.TournamentInfo:
        policy = self._boards.readable_policy(call.caller, request.board)
        if policy.source is not None:
            pool = policy.source.owner.name
            cause = f"{request.board} shows the ratings of {pool}, and takes no scores"
            raise RankwireError("bad_request", f"{cause}; choose another `board`")
        name, cell = tournament.name, tournament.stored_spec(call)
        earlier = tournament.declared or (read_spec(cell.value) if cell.value else None)
        began_ms = call.now_ms if not earlier or earlier.starts_at is None else earlier.starts_at
        spec = _requested_spec(request, policy.settings.public, began_ms, self._host.limits)
        if earlier is None:
            if policy.definition is not None:
                spec = with_definition(spec, policy.definition, policy)
            cell.set(msgspec.msgpack.encode(spec))
            tournament.set_timer(call.now_ms)  # the job then sets the timer for the end
        elif replace(spec, definition=earlier.definition) != earlier:
            raise RankwireError("conflict", f"{name} exists, with other terms; choose another name")
        return spec.describe(name)

    async def _list(self, call: Call, request: ops.ListTournaments) -> ops.Tournaments:
        found: dict[str, TournamentSpec] = {}

        def shows(name: str, stored: bytes | None) -> bool:
            if stored == DELETED:
                return False
            found[name] = spec = self._declared.get(name) or read_spec(stored or b"")
            return call.caller.may_read(name, spec.public)

        names, cursor = await list_names(
            self._host, call, request, TOURNAMENT_CATALOG, self._declared, shows
        )
        return ops.Tournaments([found[name].describe(name) for name in names], cursor)


def _requested_spec(
    request: ops.CreateTournament, board_is_public: bool, began_ms: int, limits: Limits
) -> TournamentSpec:
    given = {name: getattr(request, name) for name in TournamentSettings.__struct_fields__}
    try:
        if request.duration is not None:
            given["duration"] = duration = Duration(to_seconds(request.duration))
            if not duration.ms:
                raise ValueError("it must be at least 1ms")
        given["starts_at"] = to_ms(began_ms if request.starts_at is None else request.starts_at)
        given["ends_at"] = None if request.ends_at is None else to_ms(request.ends_at)
        return TournamentSettings(**given).spec(board_is_public, limits)
    except ValueError as error:
        field = error.key if isinstance(error, SettingError) else "duration"
        raise RankwireError("bad_request", f"`{field}`: {error}") from None


def join(tournament: Tournament, call: Call, request: ops.JoinTournament) -> TournamentState:
    player = player_key(call, request.player, tournament.host.limits)
    state = _state(tournament, call, request.board, player)
    tournament.moderation.admit(player, None, state.board)
    if state.joined:
        return state
    board = tournament.open(call)
    run = board.season_to_write(call, None, call.made_at_ms)
    tournament.before_first_score(call, run)
    entrants = tournament.entry_policy(call, run.key)
    entrants.check_room()
    entrants.seat(player)
    board.note_played(call, run)
    return replace(state, joined=True, entrants=state.entrants + 1)


def status(tournament: Tournament, call: Call, request: ops.TournamentStatus) -> TournamentState:
    is_personal = request.player is not None or call.caller.role == "player"
    player = player_key(call, request.player, tournament.host.limits) if is_personal else b""
    return _state(tournament, call, request.board, player)


def _state(tournament: Tournament, call: Call, board: str, player: bytes) -> TournamentState:
    own = tournament.open(call, board)
    source = own.list_of(call, None, None)
    spec, runs = tournament.spec, tournament.calendar(call)
    run, following = runs.current(call.now_ms), runs.following(call.now_ms)
    entrants, (entry, _) = tournament.entry_policy(call, run.key), source.ranking.standing(player)
    with source.revealed(player):  # a banned player's attempts still count
        record = source.ranking.record(player)
    spent = 0 if record is None else record.submits
    return TournamentState(
        tournament=tournament.name,
        board=spec.board,
        title=spec.title or tournament.name,
        season=run.key,
        phase=runs.phase(call.now_ms),
        starts_at=run.starts_at,
        ends_at=run.ends_at,
        entrants=entrants.entries(),
        total=len(source.ranking),
        max_entries=spec.max_entries,
        attempts=spec.attempts,
        join_required=spec.join_required,
        joined=entrants.has(player),
        attempts_left=None if spec.attempts is None else max(0, spec.attempts - spent),
        entry=entry,
        next_starts_at=None if following is None else following.starts_at,
        format=own.settings.format,
        **{rule: getattr(own.settings, rule) for rule in Rules.__struct_fields__},
    )


def close(tournament: Tournament, call: Call, request: ops.CloseTournament) -> Summary:
    """Do the first steps of the closing job here, so that the answer can have the summary.

    The handler may wait between steps and run again, so each step is safe to repeat.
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
            cause = f"{tournament.name} ends at {to_iso(run.ends_at)}"
            raise RankwireError("conflict", f"{cause}; {remedy}")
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
