"""A tournament is a contest with one board. Its entry policy counts seats and attempts.

To delete one, a small commit replaces its spec with `DELETED`. A long task then purges its data,
and every request and job waits for that task.
"""

from functools import partial
from typing import Any

from msgspec import msgpack

from rankwire.protocol import RankwireError, quote

from ..boards import BoardRegistry
from ..contests import (
    BOARD_CATALOG,
    Board,
    Calendar,
    Contest,
    ListActor,
    PlayerTable,
    Policy,
    SeasonSettings,
    entrants_space,
    list_space,
    player_index_row,
    purge_board,
    purge_list,
)
from ..runtime import Actor, Call, Cell, Group, Host, join, stored_name
from ._schedule import RunCalendar, RunCalendarState, TournamentSpec, for_namesake

TOURNAMENT_CATALOG = b"tournaments"  # holds the specs from tournament.create, by tenant and name
DELETED = b""  # replaces the spec until the purge is over

_PURGE = b"purge"

read_spec = msgpack.Decoder(TournamentSpec).decode


class Tournament(Contest):
    checks_rights = True
    closed_event = "tournament.closed"

    spec: TournamentSpec  # `open` sets this

    def __init__(
        self,
        host: Host,
        boards: BoardRegistry,
        tenant: str,
        name: str,
        declared: TournamentSpec | None,
    ) -> None:
        stored = stored_name("tournament", name)
        super().__init__(host, ("tournament", tenant, name), stored, SeasonSettings(), None)
        self.has_seasons = self.has_calendar = True
        self.declared = declared
        self._boards = boards
        self._board: Board | None = None
        self._spec_key = Cell.key_of(TOURNAMENT_CATALOG, join(tenant, name))

    @property
    def rules_of(self) -> str | None:
        """Return the board whose rules it has, or None if that is not known yet."""
        if self.declared is not None:
            return self.declared.board
        return None if self._board is None else self._board.rules_of

    def stored_spec(self, call: Call) -> Cell:
        cell = self.need(call, _SpecCell, self._spec_key)
        if cell.value == DELETED or _PURGE in self.long_tasks:
            self.wait_for(call, _PURGE, partial(self._purge, cell))
        return cell

    def new_calendar(self, group: Group, key: bytes) -> RunCalendar:
        return RunCalendar(group, key, lambda: self.spec)

    def open(self, call: Call, board: str = "") -> Board:
        """Return the board. Refuse if it is missing, is not of `board`, or may not be read."""
        stored = self.stored_spec(call).value
        if self._board is None:
            spec = self.declared or (read_spec(stored) if stored else None)
            if spec is None:
                call.caller.check_read(self.name, public=False)
                remedy = "declare it in the config, or make it with tournament.create"
                cause = f"there is no tournament {quote(self.name)}"
                raise RankwireError("not_found", f"{cause}; {remedy}")
            policy = self._policy_for(spec)
            if policy is None:
                cause = f"{self.name} has the rules of the board {quote(spec.board)}"
                raise RankwireError("not_found", f"{cause}, which the config must have again")
            self.spec = spec
            policy = policy.for_one_list(spec.rewards)
            self._board = Board(self, self.stored_name, policy, rules_of=spec.board)
        call.caller.check_read(self.name, self.spec.public)
        if board and board != self.spec.board:
            cause = f"{self.name} is a tournament of {self.spec.board}, not of {quote(board)}"
            raise RankwireError("not_found", f"{cause}; correct `board`, or leave it out")
        return self._board

    def _policy_for(self, spec: TournamentSpec) -> Policy | None:
        family = self._boards.configured(self.tenant, spec.board)
        if spec.definition is None:
            return family
        resolve = partial(self._boards.definitions.policy, spec.board, spec.definition)
        try:
            return resolve(family)
        except RankwireError:  # the family now contradicts the copy, which cannot be edited
            return resolve(None)

    def stored_calendar(self, call: Call) -> Calendar:
        """Return the calendar's stored state, even if the tournament cannot be opened."""
        self.stored_spec(call)
        return super().calendar(call)

    def delete(self, call: Call) -> None:
        """Start the purge, even if the config has dropped the tournament or its board."""
        spec = self.stored_spec(call)
        runs = self.stored_calendar(call).state
        if spec.value is None and not (runs.unclosed or runs.sealed):
            raise RankwireError("not_found", f"there is no tournament {quote(self.name)}")
        for actor in list(self.actors.values()):
            if isinstance(actor, ListActor | PlayerTable | Cell) and actor is not spec:
                self.forget(actor)
        self._board = None
        self.set_timer(call.now_ms)  # so that a restart finishes the purge
        spec.set(DELETED)
        self.start_long_task(_PURGE, partial(self._purge, spec))

    async def _purge(self, spec: Cell) -> None:
        """Purge each run by its key, because a run with entrants and no score has no list."""
        reader, tenant, name = self.host.reader, self.tenant, self.stored_name
        [stored] = await reader.get(calendar := join("calendar", tenant, name), [b""])
        state = msgpack.decode(stored, type=RunCalendarState) if stored else RunCalendarState()
        runs = [*state.unclosed]
        async for page in reader.pages(closed := join("closed", tenant, name)):
            runs += map(bytes.decode, page)
        for run in runs:
            await purge_list(self, list_space(tenant, name, run, ""))
        await purge_board(self, name)
        self.clear(closed)
        self.open_stage().put(BOARD_CATALOG, join(tenant, name), None)
        if (remainder := for_namesake(state)) != RunCalendarState():
            self.open_stage().put(calendar, b"", msgpack.encode(remainder))
        self.set_timer(None)
        spec.set(None)
        await self.settled()

    def before_edit(self, call: Call) -> None:
        self.stored_spec(call)

    def forget(self, actor: Actor) -> None:
        if actor.key == self._spec_key:
            self._board = None  # the commit that created it may have failed
        super().forget(actor)

    def calendar(self, call: Call) -> RunCalendar:
        self.open(call)
        runs = super().calendar(call)
        assert isinstance(runs, RunCalendar)
        return runs

    def board_for(self, call: Call, request: Any) -> Board:
        board = self.open(call, request.board)
        scopes = [getattr(request, "scope", None), *(getattr(request, "scopes", None) or ())]
        if any(scopes) or getattr(request, "season", None) == "":
            cause = "a tournament has one list"
            raise RankwireError("bad_request", f'{cause}; leave out scopes, and season = ""')
        return board

    def boards(self, call: Call) -> list[Board]:
        return [self.open(call)]

    def entry_policy(self, call: Call, season: str) -> "Entrants":
        return self.need(call, Entrants, entrants_space(self.open(call).space(season, "")))

    def settle(self, call: Call) -> None:
        self.calendar(call).arm(call.now_ms)


class _SpecCell(Cell):
    is_named_by_callers = False

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False  # a spec never changes, and all tournaments share this space


class Entrants(PlayerTable):
    """Holds the seats of one run. The `submits` of a player's record count their attempts."""

    def __init__(self, tournament: Tournament, key: bytes) -> None:
        super().__init__(tournament, key)
        self._name = tournament.name
        self._spec = tournament.spec

    def check_room(self) -> None:
        if self.entries() >= (seats := self._spec.max_entries):
            raise RankwireError("full", f"all {seats} seats of {self._name} are taken")

    def seat(self, player: bytes) -> None:
        if not self.has(player):
            self.set(player, b"")
            self.put(*player_index_row(self.space.removeprefix(entrants_space(b"")), player), b"")

    def check(self, board: Board, player: bytes, submits: int) -> None:
        who, attempts = quote(player.decode()), self._spec.attempts
        if not self.has(player):
            if self._spec.join_required:
                remedy = "send tournament.join first"
                raise RankwireError("not_joined", f"{who} has not joined {self._name}; {remedy}")
            self.check_room()
        if attempts is not None and submits >= attempts:
            raise RankwireError("no_attempts", f"{who} has had all {attempts} of their attempts")

    def admit(self, board: Board, player: bytes, scored: bool) -> None:
        self.seat(player)

    def dismiss(self, board: Board, player: bytes) -> bool:
        if not self.has(player):
            return False
        self.set(player, None)
        return True
