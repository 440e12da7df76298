"""The directory finds the contest that a request is for, and checks the caller's rights."""

from collections.abc import Callable, Mapping
from typing import Any

from rankwire.protocol import Around, Rank, RankwireError, Top, contest_named

from ..contests import Board, Contest, check_own_bucket
from ..runtime import Call, Caller, Host, check_name
from ._registry import BoardRegistry
from ._standalone import StandaloneBoard


class Directory:
    def __init__(
        self,
        host: Host,
        registry: BoardRegistry,
        other_kinds: Mapping[str, Callable[[Caller, str], Contest]],
    ) -> None:
        """`other_kinds` has a function for each other kind, which finds one and checks rights."""
        self.host = host
        self.registry = registry
        self._other_kinds = other_kinds

    def contest(self, caller: Caller, board: str) -> Contest:
        """Return the contest that a board is in. It takes no memory until it receives a call."""
        tenant = caller.tenant
        standalone: StandaloneBoard | None = self.host.groups.get(("board", tenant, board))
        if standalone is not None:
            if not caller.level:
                caller.check_read(board, standalone.board.settings.public)
            return standalone
        self.registry.definitions.check_known(tenant, board)
        policy = self.registry.readable_policy(caller, board)
        if (parent := policy.parent) is not None:
            return self._other_kinds[parent.kind](Caller("admin", tenant), parent.name)
        return StandaloneBoard(self.registry.definitions, tenant, board, policy)

    def standalone_or_vacant(self, caller: Caller, board: str) -> StandaloneBoard:
        """Use this to define or delete a board. No board needs to have the name."""
        check_name("board", board, self.host.limits.board_length)
        tenant = caller.tenant
        if ("board", tenant, board) in self.host.groups or self.registry.policy_for(tenant, board):
            return self.standalone(caller, board)
        self.registry.definitions.check_known(tenant, board)
        return StandaloneBoard(self.registry.definitions, tenant, board, None)

    async def find_list(
        self, call: Call, season: str | None, scope: str | None
    ) -> tuple[Board, bytes]:
        """Return the board and the list's space, for a read of stored rows.

        This waits until the caller's earlier requests are durable, and until any purge is over.
        """

        def find(contest: Contest, call: Call) -> tuple[Board, bytes]:
            board = contest.board_for(call, call.request)
            board.header(call)
            return board, board.list_to_name(call, season, scope)

        return await self.host.dispatcher.look(call, self.to_contest, find)

    # The `locate` functions of routes

    def to_any_name(self, caller: Caller, request: Any) -> StandaloneBoard:
        return self.standalone_or_vacant(caller, request.board)

    def to_standalone(self, caller: Caller, request: Any) -> StandaloneBoard:
        return self.standalone(caller, request.board)

    def standalone(self, caller: Caller, board: str) -> StandaloneBoard:
        if not isinstance(contest := self.contest(caller, board), StandaloneBoard):
            kind = contest.address[0]
            raise RankwireError(
                "bad_request",
                f"{board} is in the {kind} {contest.name}, which owns its seasons and its "
                f"members; use {kind}.roll, or take it out of the {kind}",
            )
        return contest

    def to_contest(self, caller: Caller, request: Any) -> Contest:
        if (named := contest_named(request)) is None:
            return self.contest(caller, request.board)
        return self._other_kinds[named[0]](caller, named[1])

    def to_ranking(self, caller: Caller, request: Top | Rank | Around) -> Contest:
        contest = self.to_contest(caller, request)
        if contest.has_buckets and caller.role == "player" and request.player is not None:
            is_whole = request.scope or (request.season == "" and contest.has_seasons)
            within = request.within or ("global" if isinstance(request, Top) else "bucket")
            is_anothers = within == "bucket" and not is_whole and str(request.player) != caller.id
            if is_anothers and not self.is_public(caller.tenant, request):
                check_own_bucket(caller, str(request.player))
        return contest

    def is_public(self, tenant: str, request: Top | Rank | Around) -> bool:
        """Tell whether a spectator with no token could make the same request."""
        try:
            self.to_contest(Caller("spectator", tenant), request)
        except RankwireError as error:
            if error.code != "forbidden":
                raise
            return False
        return True
