"""A board is a group, and each of its seasons and scopes an actor that owns one ranking."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from copy import deepcopy

import msgspec

from rankwire.protocol._boards import DeleteBoard, Operator, Submitted
from rankwire.protocol._errors import RankwireError
from rankwire.protocol._requests import Done

from ..runtime import Call, Cell, Group, Runtime, check_name, join, split
from ..schedules import ENDLESS
from ._calendar import Calendar, Season
from ._header import Header
from ._hooks import Submission, run_validate
from ._packing import pack, repack, unpack
from ._policy import Policy
from ._ranked import Ranked
from ._rules import Record, beats, combine
from ._spaces import CATALOG, BoardHeader, StoredRef, index_row, list_space, ref_key, refs_space

_ARRIVALS_RESERVED = 4096  # so that few writes need to store the counter

# The player's key, their packed record before and after, whether it moves, and the three records:
# as it was, as it was sent and as it will be.
Plan = tuple[bytes, bytes | None, bytes, bool, Record | None, Record, Record]
PlayersBoards = defaultdict[str, set[str]]  # by tenant, the boards that players have made


class Board(Group):
    def __init__(
        self,
        runtime: Runtime,
        tenant: str,
        name: str,
        policy: Policy,
        players_boards: PlayersBoards,
    ) -> None:
        super().__init__(runtime, ("board", tenant, name))
        self.name = name
        self.policy = policy
        self.settings = policy.settings
        self._players_boards = players_boards
        self._main_space = list_space(tenant, name, "", "")
        self._header_key = Cell.key_of(CATALOG, join(tenant, name))
        self._calendar_key = Cell.key_of(join("calendar", tenant, name), b"")

    def space(self, season: str, scope: str | None) -> bytes:
        if scope:
            check_name("scope", scope, self.runtime.limits.scope_length)
        return list_space(self.tenant, self.name, season, scope or "")

    def named_season(self, season: str | None) -> str | None:
        """A request's `season` as a key, or None if it means the current one."""
        if season is None or season == "current" or season == self.policy.season.current:
            return None
        check_name("season", season, self.runtime.limits.season_length, may_be_empty=True)
        return season

    def season_to_read(self, call: Call, season: str | None) -> str:
        if (named := self.named_season(season)) is not None or self.policy.schedule is None:
            return named or ""
        return self.current_season(call).key

    def season_to_write(self, call: Call, season: str | None, at_ms: int | None) -> Season:
        named = self.named_season(season)
        if named == "" or self.policy.schedule is None:
            return Season(named or "", -ENDLESS, ENDLESS)
        return self.calendar(call).to_write(call.now_ms, named, at_ms)

    def current_season(self, call: Call) -> Season:
        season = self.calendar(call).current(call.now_ms)
        if call.view is not None and season.ends_at != ENDLESS:
            call.view.expire_at(season.ends_at)
        return season

    def list_of(self, call: Call, season: str | None, scope: str | None) -> "ListActor":
        """For a read; or for a write, if the board has no schedule."""
        space = self._main_space
        if season or scope or self.policy.schedule is not None:
            space = self.space(self.season_to_read(call, season), scope)
        if space not in self.actors:
            self.header(call)
        return self.need(call, ListActor, space)

    def spaces_to_write(self, season: Season, scopes: Collection[str]) -> list[bytes]:
        """One for each scope, and then their all-time lists if the write reaches those too."""
        keys = (season.key, "") if season.key and self.settings.all_time else (season.key,)
        return [self.space(key, scope) for key in keys for scope in scopes]

    def lists(self, call: Call, spaces: Collection[bytes]) -> "list[ListActor]":
        self.header(call)
        return self.need_all(call, ListActor, spaces)

    def header(self, call: Call) -> Header:
        return self.need(call, Header, self._header_key)

    def calendar(self, call: Call) -> Calendar:
        self.header(call)
        return self.need(call, Calendar, self._calendar_key)

    def note_played(self, call: Call, season: Season) -> None:
        """After a write to a season, so that it will be closed."""
        if season.key and self.policy.schedule and self.calendar(call).note_played(season):
            self.enrol(call)

    def check_creation(self, call: Call, lists: int) -> None:
        """Whether the caller may bring the board, and that many seasons and scopes, into being."""
        header = self.header(call).get()
        if call.caller.trusted:
            return
        limits, made = self.runtime.limits, self._players_boards[self.tenant]
        is_new = header is None and self.policy.is_open_family and self.name not in made
        if is_new and len(made) >= limits.player_boards:
            raise _capped("boards", limits.player_boards)
        if self.policy.schedule is not None:
            return  # the clock names its seasons, and tokens its scopes
        if lists and lists + (header.player_lists if header else 0) > limits.player_lists:
            raise _capped("lists", limits.player_lists)

    def enrol(self, call: Call, player_lists: int = 0) -> None:
        """Note in the catalog that the board holds data, and what gives that data its meaning."""
        cell, by_player = self.header(call), not call.caller.trusted
        if (header := cell.get()) is None:
            header = BoardHeader(self.policy.signature, by_player and self.policy.is_open_family)
            if header.made_by_player:
                self._players_boards[self.tenant].add(self.name)
        if (schedule := self.policy.schedule) is not None:
            header.schedules[schedule.keyspace] = schedule.label
        elif by_player:
            header.player_lists += player_lists
        cell.save(header)

    def register(self, call: Call, season: str, scope: str) -> None:
        """Note a new list."""
        self.enrol(call, bool(season or scope))
        self.open_stage().put(join("lists", self.tenant, self.name), join(season, scope), b"")

    def delete(self, call: Call, request: DeleteBoard) -> Done:
        cell = self.header(call)
        if (header := cell.get()) is not None:
            header.deleted = True
            cell.save(header)
            for actor in list(self.actors.values()):
                if isinstance(actor, ListActor | Cell) and actor is not cell:
                    self.forget(actor)
            self._players_boards[self.tenant].discard(self.name)
            cell.reload()
        return Done()


class ListActor(Ranked):
    """Writing has two steps, so that a request can check all its lists before it changes one."""

    def __init__(self, board: Board, key: bytes) -> None:
        super().__init__(board, key, board.settings)
        self.board = board
        self.season, self.scope = split(key)[-2:]
        self.exists = False
        self._arrivals = self._arrivals_reserved = 0

    async def pages(self) -> AsyncIterator[dict[bytes, bytes]]:
        if self.season and self.board.policy.season.delete_after is not None:
            await self.group.settled()  # its deletion may be staged
        async for page in super().pages():
            if (reserved := page.pop(b"", None)) is not None:
                self.exists = True
                self._arrivals = self._arrivals_reserved = int.from_bytes(reserved)
            yield page

    def plan(self, call: Call, operator: Operator, sent: Record) -> Plan:
        """Work out a write, or refuse it. Changes nothing."""
        policy, rules = self.board.policy, self.board.settings
        player = sent.player.encode()
        old = self.ranking.packed.get(player)
        previous = None if old is None else unpack(old)
        record = combine(rules, operator, previous, sent)
        if policy.bounded and operator in ("increment", "decrement"):
            policy.check_bounds(record.score)
        if policy.validate is not None:
            run_validate(policy.validate, self._submission(call, sent), previous)
        moves = True
        if previous is not None:
            moves = previous.score != record.score or previous.subscore != record.subscore
        if old is None or moves:
            hook_key = b"" if policy.sort_key is None else policy.sort_key(record)
            new = pack(rules, record, self._arrivals, hook_key)
        else:
            new = repack(old, record)
        return player, old, new, moves, previous, sent, record

    def apply(self, call: Call, plan: Plan, improved: bool | None = None) -> Submitted:
        player, old, new, moves, previous, sent, record = plan
        rules = self.board.settings
        if not self.exists:
            self.exists = True
            self.board.register(call, self.season, self.scope)
        if self._arrivals == self._arrivals_reserved:
            self._arrivals_reserved += _ARRIVALS_RESERVED
            self.put(self.space, b"", self._arrivals_reserved.to_bytes(8))
        self._arrivals += 1
        previous_rank, rank = self.ranking.put(player, old, new, moves)
        self.put(self.space, player, new)
        if sent.ref is not None:
            ref = StoredRef(record.submits, sent.ref, sent.score, sent.subscore, call.now_ms)
            self.put(
                refs_space(self.space), ref_key(player, record.submits), msgspec.msgpack.encode(ref)
            )
        replaced = None
        if previous is None:
            self.put(*index_row(self.space, player), b"")
        elif previous.metadata is not record.metadata:
            replaced = previous.metadata
        if improved is None:
            improved = previous is None or (moves and beats(rules, record, previous))
        score = str(record.score) if rules.score == "int64" else record.score
        total = self.ranking.packed.size
        return Submitted(
            self.season, score, rank, previous_rank, total, improved, record.subscore, replaced
        )

    def _submission(self, call: Call, sent: Record) -> Submission:
        return Submission(
            op="increment" if call.route.op.name == "increment" else "submit",
            role=call.caller.role,
            tenant=self.board.tenant,
            board=self.board.name,
            season=self.season,
            scope=self.scope,
            player=sent.player,
            name=sent.name,
            score=sent.score,
            subscore=sent.subscore,
            metadata=deepcopy(sent.metadata),
            ref=sent.ref,
            at=sent.updated_at,
        )


def _capped(what: str, limit: int) -> RankwireError:
    return RankwireError(
        "full",
        f"players have made {limit} {what} here, and this would be another; "
        f"have a server send the first score, or raise limits.player_{what}",
    )
