"""A tournament is a contest with one board, whose entry_policy counts seats and attempts.

Deleting one is a small commit that marks its terms. A long task then purges its data, and every
request and job waits for that task.
"""

from functools import partial
from typing import Any

import msgspec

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
from ._runs import Runs, RunsState, for_namesake
from ._terms import Terms

TOURNAMENT_CATALOG = b"tournaments"  # the `Terms` of those made at run time, by tenant and name
DELETED = b""  # in their place, until the purge is over

_PURGE = b"purge"

read_terms = msgspec.msgpack.Decoder(Terms).decode


class Tournament(Contest):
    checks_rights = True
    closed_event = "tournament.closed"

    terms: Terms  # once `open` has returned

    def __init__(
        self, host: Host, boards: BoardRegistry, tenant: str, name: str, declared: Terms | None
    ) -> None:
        stored = stored_name("tournament", name)
        super().__init__(host, ("tournament", tenant, name), stored, SeasonSettings(), None)
        self.has_seasons = self.has_calendar = True
        self.declared = declared
        self._boards = boards
        self._board: Board | None = None
        self._terms_key = Cell.key_of(TOURNAMENT_CATALOG, join(tenant, name))

    def stored_terms(self, call: Call) -> Cell:
        cell = self.need(call, _TermsCell, self._terms_key)
        if cell.value == DELETED or _PURGE in self.long_tasks:
            self.wait_for(call, _PURGE, partial(self._purge, cell))
        return cell

    def new_calendar(self, group: Group, key: bytes) -> Runs:
        return Runs(group, key, lambda: self.terms)

    def open(self, call: Call, board: str = "") -> Board:
        """Its board, if it exists, has the rules of `board`, and the caller may read it."""
        stored = self.stored_terms(call).value
        if self._board is None:
            terms = self.declared or (read_terms(stored) if stored else None)
            if terms is None:
                call.caller.check_read(self.name, public=False)
                remedy = "declare it in the config, or make it with tournament.create"
                raise RankwireError(
                    "not_found", f"there is no tournament {quote(self.name)}; {remedy}"
                )
            policy = self._policy_for(terms)
            if policy is None:
                cause = f"{self.name} has the rules of the board {quote(terms.board)}"
                raise RankwireError("not_found", f"{cause}, which the config must have again")
            self.terms = terms
            policy = policy.for_one_list(terms.rewards)
            self._board = Board(self, self.stored_name, policy, rules_of=terms.board)
        call.caller.check_read(self.name, self.terms.public)
        if board and board != self.terms.board:
            cause = f"{self.name} is a tournament of {self.terms.board}, not of {quote(board)}"
            raise RankwireError("not_found", f"{cause}; correct `board`, or leave it out")
        return self._board

    def _policy_for(self, terms: Terms) -> Policy | None:
        family = self._boards.configured(self.tenant, terms.board)
        if terms.definition is None:
            return family
        resolve = partial(self._boards.definitions.policy, terms.board, terms.definition)
        try:
            return resolve(family)
        except RankwireError:  # the family now contradicts settings that nobody can edit
            return resolve(None)

    def stored_calendar(self, call: Call) -> Calendar:
        """Its state alone, which can be read even if the tournament cannot be opened."""
        self.stored_terms(call)
        return super().calendar(call)

    def delete(self, call: Call) -> None:
        """Also one that cannot be opened, because the config has dropped it or its board."""
        terms = self.stored_terms(call)
        runs = self.stored_calendar(call).state
        if terms.value is None and not (runs.unclosed or runs.sealed):
            raise RankwireError("not_found", f"there is no tournament {quote(self.name)}")
        for actor in list(self.actors.values()):
            if isinstance(actor, ListActor | PlayerTable | Cell) and actor is not terms:
                self.forget(actor)
        self._board = None
        self.set_timer(call.now_ms)  # so that a restart finishes the purge
        terms.set(DELETED)
        self.start_long_task(_PURGE, partial(self._purge, terms))

    async def _purge(self, terms: Cell) -> None:
        """A run that has entrants and no score has no list."""
        reader, tenant, name = self.host.reader, self.tenant, self.stored_name
        [stored] = await reader.get(calendar := join("calendar", tenant, name), [b""])
        state = msgspec.msgpack.decode(stored, type=RunsState) if stored else RunsState()
        runs = [*state.unclosed]
        async for page in reader.pages(closed := join("closed", tenant, name)):
            runs += map(bytes.decode, page)
        for run in runs:
            await purge_list(self, list_space(tenant, name, run, ""))
        await purge_board(self, name)
        self.clear(closed)
        self.open_stage().put(BOARD_CATALOG, join(tenant, name), None)
        if (remainder := for_namesake(state)) != RunsState():
            self.open_stage().put(calendar, b"", msgspec.msgpack.encode(remainder))
        self.set_timer(None)
        terms.set(None)
        await self.settled()

    def before_edit(self, call: Call) -> None:
        self.stored_terms(call)

    def forget(self, actor: Actor) -> None:
        if actor.key == self._terms_key:
            self._board = None  # its creation may have failed
        super().forget(actor)

    def calendar(self, call: Call) -> Runs:
        self.open(call)
        runs = super().calendar(call)
        assert isinstance(runs, Runs)
        return runs

    def board_for(self, call: Call, request: Any) -> Board:
        board = self.open(call, request.board)
        if request.scope or any(getattr(request, "scopes", None) or ()) or request.season == "":
            cause = "a tournament has one list"
            raise RankwireError("bad_request", f'{cause}; leave out scopes, and season = ""')
        return board

    def boards(self, call: Call) -> list[Board]:
        return [self.open(call)]

    def entry_policy(self, call: Call, season: str) -> "Entrants":
        return self.need(call, Entrants, entrants_space(self.open(call).space(season, "")))

    def settle(self, call: Call) -> None:
        self.calendar(call).arm(call.now_ms)


class _TermsCell(Cell):
    is_named_by_callers = False

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False  # terms never change, and all tournaments share this space


class Entrants(PlayerTable):
    """The seats of one run. The attempts spent are the `submits` of a player's record."""

    def __init__(self, tournament: Tournament, key: bytes) -> None:
        super().__init__(tournament, key)
        self._name = tournament.name
        self._terms = tournament.terms

    def check_room(self) -> None:
        if self.entries() >= self._terms.max_entries:
            raise RankwireError(
                "full", f"all {self._terms.max_entries} seats of {self._name} are taken"
            )

    def seat(self, player: bytes) -> None:
        if not self.has(player):
            self.set(player, b"")
            self.put(*player_index_row(self.space.removeprefix(entrants_space(b"")), player), b"")

    def check(self, board: Board, player: bytes, submits: int) -> None:
        who, attempts = quote(player.decode()), self._terms.attempts
        if not self.has(player):
            if self._terms.join_required:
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
