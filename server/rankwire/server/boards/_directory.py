"""Finding the board behind a name, and deciding who may use it."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rankwire.protocol._boards import Submit, Top
from rankwire.protocol._errors import RankwireError, quote, suggest
from rankwire.protocol._requests import LOAD_TEST_TENANTS

from ..runtime import Call, Caller, Route, Runtime, Session, check_name
from ._board import Board, PlayersBoards
from ._policy import Policy
from ._settings import BoardSettings, Families
from ._spaces import CATALOG, read_header, split


class Directory:
    def __init__(self, runtime: Runtime, policies: Mapping[str, Policy]) -> None:
        self.runtime = runtime
        self._policies = policies
        self._families = Families({table: policy.settings for table, policy in policies.items()})
        self.declared = sorted(self._families.declared)
        self._players_boards: PlayersBoards = defaultdict(set)
        self._unpurged: list[tuple[str, str]] = []
        load_test = BoardSettings(operator="set", submit="player", public=True)
        self._load_test_policy = Policy("*", load_test, runtime.limits, None)

    async def open(self) -> list[str]:
        """Read the catalog. Returns a complaint for each setting that would misread stored data."""
        headers: dict[bytes, bytes] = {}
        async for page in self.runtime.reader.scan(CATALOG):
            headers.update(page)
        complaints: dict[tuple[str, str], str] = {}
        for key, stored in headers.items():
            if (header := read_header(stored)) is None:
                continue
            tenant, name = split(key)
            if header.deleted:
                self._unpurged.append((tenant, name))
                continue
            if header.made_by_player:
                self._players_boards[tenant].add(name)
            table = self._families.table_for(name)
            if table is None or tenant.startswith(LOAD_TEST_TENANTS):
                continue  # the config says nothing about it, and it is kept
            for setting, now in self._policies[table].signature.items():
                if (was := header.signature[setting]) != now:
                    complaints.setdefault(
                        (table, setting),
                        f"the board {name!r} (tenant {tenant!r}) has scores stored with "
                        f'{setting} = "{was}", and [boards."{table}"] now says "{now}"',
                    )
        return list(complaints.values())

    async def finish_deletions(self) -> None:
        """Any call for a board finishes its purge; this makes sure that one comes."""
        while self._unpurged:
            tenant, name = self._unpurged.pop()
            with suppress(RankwireError):
                await self.runtime.ask(Session(Caller("admin", tenant)), Top(name))

    async def catch_up(self, call: Call) -> Board:
        """For a read that goes around a board's actors: wait until the caller's earlier requests
        to it are durable, and until any purge is over."""

        def arrive(board: Board, call: Call, request: Any) -> Board:
            board.header(call)
            return board

        route = Route(type(call.request), arrive, self.to_read)
        board: Board = await self.runtime.ask(call.session, call.request, call, route)
        return board

    def policy_for(self, tenant: str, name: str) -> Policy | None:
        if tenant.startswith(LOAD_TEST_TENANTS):
            return self._load_test_policy
        table = self._families.table_for(name)
        return None if table is None else self._policies[table]

    def is_visible(self, caller: Caller, name: str) -> bool:
        policy = self.policy_for(caller.tenant, name)
        return policy is not None and caller.may_read(name, policy.settings.public)

    def to_read(self, caller: Caller, request: Any) -> Board:
        """The board that `request.board` names. It takes no memory until it receives a call."""
        name = request.board
        board: Board = self.runtime.groups.get(("board", caller.tenant, name)) or self._new(
            caller, name
        )
        if not caller.level:
            caller.check_read(name, board.settings.public)
        return board

    def to_submit(self, caller: Caller, request: Submit) -> Board:
        board = self.to_read(caller, request)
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
