"""What one player has on all the lists of a board, read without loading those lists."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from msgspec import msgpack

from ..ranking import Record, StoredRecord
from ..runtime import Call, Row, join, player_index_space, split, under
from ._calendar import Season
from ._contest import Board
from ._lists import ListActor
from ._settings import SeasonRules
from ._spaces import REF_SLOTS, BoardHeader, kept_rows, list_space, ref_key, refs_space

ListKey = tuple[str, str]  # a season and a scope

OPEN = 2**62  # in place of the number of a closed season


@dataclass
class PlayerLists:
    records: dict[ListKey, Record] = field(default_factory=dict)
    reached_ms: dict[ListKey, int | None] = field(default_factory=dict)  # where ties go by time
    marked: set[str] = field(default_factory=set)  # the scopes whose all-time record is
    kept: dict[Row, Record] = field(default_factory=dict)  # see `_all_time.py`
    trails: dict[ListKey, dict[bytes, bytes]] = field(
        default_factory=dict
    )  # if the board has a parent
    # The seasons whose writes have reached the all-time lists, each with its number.
    feeding: dict[str, int] = field(default_factory=dict)

    def scopes_in(self, season: str) -> list[str]:
        return [scope for each, scope in self.records if each == season]


def fetch_player_lists(call: Call, player: bytes, *boards: Board) -> list[PlayerLists]:
    """For boards of one contest. This waits as `Group.fetch` does, and is exact on return."""
    contest, unclosed = boards[0].group, set[str]()
    headers = {board: board.header(call).get() for board in boards}
    if contest.has_calendar:
        unclosed = {contest.current_season(call).key, *contest.calendar(call).state.unclosed} - {""}

    async def read() -> list[PlayerLists]:
        keys = {board: await _traced_lists(board, player) for board in boards}
        while True:
            wanted = [
                _Rows(board, headers[board], player, keys[board], unclosed) for board in boards
            ]
            rows = [row for each in wanted for row in each.all()]
            values = await contest.host.reader.get_each(rows, contest.partition)
            # The player may have come onto a further list meanwhile, which is then in memory.
            loaded = {board: _loaded_lists(board, player) for board in boards}
            if all(loaded[board] <= keys[board] for board in boards):
                stored = {row: value for row, value in zip(rows, values, strict=True) if value}
                return [each.decode(stored) for each in wanted]
            keys = {board: keys[board] | loaded[board] for board in boards}

    return contest.fetch(call, read)


class _Rows:
    """Where the parts of `PlayerLists` are stored."""

    def __init__(
        self,
        board: Board,
        header: BoardHeader | None,
        player: bytes,
        keys: set[ListKey],
        unclosed: set[str],
    ) -> None:
        self._board, self._header, self._unclosed = board, header, unclosed
        self._records = {
            key: (list_space(board.tenant, board.name, *key), player) for key in sorted(keys)
        }
        self._kept = [
            row
            for scope in {scope for _, scope in keys}
            for row in kept_rows(list_space(board.tenant, board.name, "", scope), player)
        ]
        self._trails = {
            key: [(refs_space(space), ref_key(player, slot)) for slot in range(REF_SLOTS)]
            for key, (space, _) in self._records.items()
            if board.policy.parent is not None and key[0] in unclosed
        }
        shapes = join("shapes", board.tenant, board.name)
        closed = join("closed", board.tenant, board.group.stored_name)
        self._seasons = {
            season: ((shapes, season.encode()), (closed, season.encode()))
            for season in {season for season, _ in keys if season} | unclosed
        }

    def all(self) -> Iterator[Row]:
        groups = *self._trails.values(), *self._seasons.values()
        return chain(self._records.values(), self._kept, *groups)

    def decode(self, stored: dict[Row, bytes]) -> PlayerLists:
        found = PlayerLists(
            kept={row: StoredRecord(stored[row]).record for row in self._kept if row in stored}
        )
        for (season, scope), row in self._records.items():
            if row in stored:
                value = StoredRecord(stored[row])
                found.records[season, scope] = value.record
                found.reached_ms[season, scope] = value.reached_at
                if value.is_marked:
                    found.marked.add(scope)
        for key, rows in self._trails.items():
            found.trails[key] = {row[1]: stored[row] for row in rows if row in stored}
        for season, (shape_row, closed_row) in self._seasons.items():
            shape, entry = stored.get(shape_row), stored.get(closed_row)
            if self._feeds_all_time(shape, is_closed=entry is not None):
                if entry is not None:
                    found.feeding[season] = msgpack.decode(entry, type=tuple[int, Season])[0]
                elif season in self._unclosed:
                    found.feeding[season] = OPEN
        return found

    def _feeds_all_time(self, stored: bytes | None, is_closed: bool) -> bool:
        policy = self._board.policy
        if stored is not None:
            shape = msgpack.decode(stored, type=SeasonRules)
            # What share of such a season's sum has reached the all-time list is not known.
            return shape.all_time and not (shape.has_earlier_scores and policy.adds)
        then = self._header.default_all_time if self._header and is_closed else None
        return policy.season_rules.all_time if then is None else then


async def _traced_lists(board: Board, player: bytes) -> set[ListKey]:
    host, space = board.host, player_index_space(board.tenant.encode(), player)
    start, end = under(player + b"\0" + board.name.encode())
    staged = (each.spaces.get(space, ()) for each in host.journal.staged(board.group.partition))
    keys = {key for changes in staged for key in changes if start <= key < end}
    async for page in host.reader.pages(space, start, end):
        keys.update(page)
    return {(season, scope) for _, _, season, scope in map(split, keys)}


def _loaded_lists(board: Board, player: bytes) -> set[ListKey]:
    return {
        (each.season, each.scope)
        for each in board.group.actors.values()
        if isinstance(each, ListActor) and split(each.space)[2] == board.name
        if player in each.ranking
    }
