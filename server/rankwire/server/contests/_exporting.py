"""What a feature gives the ops that move its data in and out, and the export of a contest."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import astuple

from rankwire import protocol as ops
from rankwire.protocol import RankwireError

from ..ranking import StoredRecord
from ..runtime import EVERYWHERE, Call, Caller, Group, join, split
from ..schedules import ENDLESS
from ._calendar import Season
from ._contest import Board, Contest
from ._spaces import entrants_space, list_space, seats_space

Look = Callable[[Callable[[Any, Call], Any]], Any]  # runs a handler in the group; await its result


class Exporter:
    """Turns a group's stored rows into the items of a snapshot. One serves one snapshot."""

    boards = frozenset({EVERYWHERE})  # the bans from these apply

    def holds(self, space: bytes) -> bool:
        raise NotImplementedError

    def spaces(self) -> AsyncIterator[bytes]:
        """Yield each space that it holds. One that is created meanwhile may be left out."""
        raise NotImplementedError

    def items(self, space: bytes, key: bytes, value: bytes | None) -> Iterator[ops.Answer]:
        """The keys of a space come in order. They come once more if they have changed."""
        raise NotImplementedError

    def note_instant(self, group: Any, call: Call, /) -> None:
        """This handler runs at the instant that the snapshot shows."""

    async def last_items(self, look: Look) -> list[ops.Answer | int]:
        """A number counts the lists that were left out."""
        return []


class Transferable(NamedTuple):
    locate: Callable[[Caller, Any], Group]
    imports_space: Callable[[Any, Call], bytes]  # this and the next are handlers in that group
    exporter: Callable[[Any, Call], Exporter]


def imports_space(contest: Contest, call: Call) -> bytes:
    request = call.request
    named = contest.board_for(call, request)
    named.header(call)
    return join("imports", contest.tenant, named.name if request.board else contest.stored_name)


def export_row(board: Board, row: bytes) -> ops.ExportRow:
    record = (stored := StoredRecord(row)).record
    return ops.ExportRow(
        stored.cursor.hex(),
        record.player,
        str(record.score) if board.settings.score == "int64" else record.score,
        record.subscore,
        record.updated_at,
        record.submits,
        record.name,
        record.metadata,
    )


class ContestExporter(Exporter):
    def __init__(self, contest: Contest, call: Call) -> None:
        request: ops.Snapshot = call.request
        if not request.one_list and (request.season is not None or request.scope is not None):
            raise RankwireError("bad_request", "`season` and `scope` choose `one_list`; add that")
        named = contest.board_for(call, request)
        boards = [named] if request.board or request.one_list else contest.boards(call)
        for board in boards:
            board.header(call)
        self.boards = frozenset({EVERYWHERE, *(board.rules_of for board in boards)})
        self._reader, self._tenant = contest.host.reader, contest.tenant
        self._by_name = {board.name: board for board in boards}
        self._only: bytes | None = None
        self._seasons: set[str] = set()
        if request.one_list:
            self._only = named.list_to_name(call, request.season, request.scope)
            self._seasons.add(split(self._only)[-2])
        elif contest.has_calendar and (current := contest.current_season(call).key):
            self._seasons.add(current)
        self._unclosed: dict[str, ops.SeasonState] = {}
        self._other_lists = 0
        self._groups = defaultdict[bytes, dict[int, str]](dict)  # of the buckets, by space

    def holds(self, space: bytes) -> bool:
        space = space.removeprefix(seats_space(b"")).removeprefix(entrants_space(b""))
        if self._only is not None or not space.startswith(b"list\0"):
            return space == self._only
        _, tenant, board, *_ = split(space)
        return tenant == self._tenant and board in self._by_name

    async def spaces(self) -> AsyncIterator[bytes]:
        for name in self._by_name:
            unseen = set(self._seasons)  # a run may have entrants, and no list yet
            async for page in self._reader.scan(join("lists", self._tenant, name)):
                for season, scope in map(split, page):
                    if not self.holds(space := list_space(self._tenant, name, season, scope)):
                        self._other_lists += 1
                        continue
                    yield space
                    if not scope:
                        unseen.discard(season)
                        yield seats_space(space)
                        yield entrants_space(space)
            for season in unseen:
                if self.holds(space := entrants_space(list_space(self._tenant, name, season, ""))):
                    yield space

    def items(self, space: bytes, key: bytes, value: bytes | None) -> Iterator[ops.Answer]:
        kind, *_, name, season, scope = split(space)
        board = self._by_name[name]
        if kind == "seats" and key[:1] == b"\0":
            self._groups[space][int.from_bytes(key)] = (value or b"").decode()
        if key[:1] <= b"\1":  # no player's id starts like this
            return
        self._seasons.add(season)
        where = board.rules_of, season
        if kind == "list":
            record = None if value is None else export_row(board, value)
            yield ops.ListRecord(*where, scope, key.decode(), record)
        elif kind == "seats" and value is not None:
            number = int.from_bytes(value)
            yield ops.ListSeat(*where, key.decode(), True, number, self._groups[space][number])
        elif not scope:
            yield ops.ListSeat(*where, key.decode(), value is not None)

    def note_instant(self, contest: Contest, call: Call) -> None:
        if contest.has_calendar:
            current = contest.current_season(call)
            entries = contest.calendar(call).state.unclosed.values()
            seasons = [current, *(each.season for each in entries if not each.number)]
            self._unclosed = {s.key: _state(s, None, s.key == current.key) for s in seasons}

    async def last_items(self, look: Look) -> list[ops.Answer | int]:
        def describe(key: str, contest: Contest, call: Call) -> ops.SeasonState:
            closed = contest.closed_season(call, key) if contest.has_calendar else None
            return ops.SeasonState(key, None, None) if closed is None else _state(*closed[::-1])

        return [
            *[
                self._unclosed.get(key) or await look(partial(describe, key))
                for key in sorted(self._seasons - {""})
            ],
            self._other_lists,
        ]


def _state(season: Season, number: int | None, is_current: bool = False) -> ops.SeasonState:
    starts_at, ends_at = (None if abs(ms) == ENDLESS else ms for ms in astuple(season)[1:])
    return ops.SeasonState(season.key, starts_at, ends_at, number, is_current)
