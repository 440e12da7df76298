"""Finding the board behind a name, and deciding who may use it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

from rankwire.protocol._boards import Submit
from rankwire.protocol._errors import RankwireError, quote, suggest
from rankwire.protocol._requests import LOAD_TEST_TENANTS

from ..runtime import Call, Caller, Families, Runtime, check_name, split
from ._board import Board, PlayersBoards
from ._policy import Policy
from ._settings import BoardSettings
from ._spaces import CATALOG, BoardHeader, read_header

A = TypeVar("A")


class Directory:
    def __init__(self, runtime: Runtime, policies: Mapping[str, Policy]) -> None:
        self.runtime = runtime
        self._policies = policies
        self._families = Families({table: each.settings.names for table, each in policies.items()})
        self.declared = self._families.declared
        self._players_boards: PlayersBoards = defaultdict(set)
        self._to_tend: list[tuple[str, str]] = []
        load_test = BoardSettings(operator="set", submit="player", public=True)
        self._load_test_policy = Policy("*", load_test, runtime.limits, None)

    async def open(self) -> list[str]:
        """Read the catalog. Returns a complaint for each setting that would misread stored data."""
        complaints: dict[tuple[str, str], str] = {}
        async for page in self.runtime.reader.scan(CATALOG):
            for key, stored in page.items():
                tenant, name = split(key)
                header, table = read_header(stored), self._families.table_for(name)
                assert header is not None
                if header.made_by_player and not header.deleted:
                    self._players_boards[tenant].add(name)
                if (policy := self.policy_for(tenant, name)) is None:
                    continue  # the config says nothing about it, and it is kept
                if header.deleted or policy.season.delete_after is not None:
                    self._to_tend.append((tenant, name))
                if table is not None and not header.deleted and policy is self._policies[table]:
                    for setting, complaint in _misreadings(header, policy, table):
                        board = f"the board {name!r} (tenant {tenant!r})"
                        complaints.setdefault((table, setting), f"{board} has {complaint}")
        return list(complaints.values())

    async def tend(self) -> None:
        """Run the job of each board that may have work which no timer knows of: a purge to finish,
        or retention that is new to the config."""
        while self._to_tend:
            tenant, name = self._to_tend.pop()
            self.board(Caller("admin", tenant), name).run_job()
            await self.runtime.catch_up()

    async def find_list(
        self, call: Call, season: str | None, scope: str | None
    ) -> tuple[Board, bytes]:
        """For a read that goes around a board's actors: the board and the list's space, once the
        caller's earlier requests to it are durable, and any purge is over."""

        def find(board: Board, call: Call) -> tuple[Board, bytes]:
            board.header(call)
            return board, board.space(board.season_to_read(call, season), scope)

        return await self.runtime.look(call, self.to_read, find)

    def step(self, tenant: str, name: str, handle: Callable[[Board, Call], A]) -> Awaitable[A]:
        return self.runtime.step(tenant, lambda caller: self.board(caller, name), handle)

    def policy_for(self, tenant: str, name: str) -> Policy | None:
        if tenant.startswith(LOAD_TEST_TENANTS):
            return self._load_test_policy
        table = self._families.table_for(name)
        return None if table is None else self._policies[table]

    def is_visible(self, caller: Caller, name: str) -> bool:
        policy = self.policy_for(caller.tenant, name)
        return policy is not None and caller.may_read(name, policy.settings.public)

    def to_read(self, caller: Caller, request: Any) -> Board:
        return self.board(caller, request.board)

    def board(self, caller: Caller, name: str) -> Board:
        """It takes no memory until it receives a call."""
        board: Board = self.runtime.groups.get(("board", caller.tenant, name)) or self._new(
            caller, name
        )
        if not caller.level:
            caller.check_read(name, board.settings.public)
        return board

    def to_submit(self, caller: Caller, request: Submit) -> Board:
        board = self.board(caller, request.board)
        if caller.trusted:
            return board
        if board.settings.submit != "player":
            raise RankwireError(
                "forbidden",
                f"{board.name} takes scores from servers only; "
                'set submit = "player" to change that',
            )
        if request.player is not None and str(request.player) != caller.id:
            raise RankwireError(
                "forbidden", "a player submits only as themselves; leave out `player`"
            )
        if request.at is not None:
            raise RankwireError("forbidden", "only a server can date a score; leave out `at`")
        for scope in request.scopes or (request.scope,):
            if scope and scope not in caller.scopes:
                raise RankwireError(
                    "forbidden", f"the scope {quote(scope)} is not among the token's `scopes`"
                )
        return board

    def _new(self, caller: Caller, name: str) -> Board:
        check_name("board", name, self.runtime.limits.board_length)
        if (policy := self.policy_for(caller.tenant, name)) is None:
            known = [each for each in self.declared if self.is_visible(caller, each)]
            remedy = f"; {suggest(name, known)}" if known else ""
            raise RankwireError("not_found", f"the config has no board {quote(name)}{remedy}")
        return Board(self.runtime, caller.tenant, name, policy, self._players_boards)


def _misreadings(header: BoardHeader, policy: Policy, table: str) -> Iterator[tuple[str, str]]:
    """Each setting that has changed and must not, with a complaint."""
    for setting, now in policy.signature.items():
        if (was := header.signature[setting]) != now:
            yield (
                setting,
                f'scores stored with {setting} = "{was}", and [boards."{table}"] now says "{now}". '
                "That would give them another meaning. Put the setting back. To change it, declare "
                "a board with a new name, and copy the scores over with `rankwire export` and "
                "`rankwire import`.",
            )
    schedule = policy.schedule
    if (
        schedule
        and (was := header.schedules.get(schedule.keyspace, schedule.label)) != schedule.label
    ):
        yield (
            "season",
            f'seasons stored under the schedule "{was}", and [boards."{table}"] now says '
            f'"{schedule.label}". Old keys would name other seasons. Put the schedule back, or '
            "give the new one a `prefix` that the board has not had.",
        )
