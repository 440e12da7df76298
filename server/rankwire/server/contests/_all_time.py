"""This module keeps an all-time record right when a season's record is corrected.

A sum changes by the difference. A best or latest score is chosen again from the player's other
seasons, whose rows are read without loading the lists. Two more records could be chosen, so they
are *kept* beside the all-time list. One is the best or latest of the seasons that retention has
deleted. The other is the last direct write, such as an import, that a season's write replaced. An
all-time record has a *mark* if a season's write made it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from msgspec import msgpack
from msgspec.structs import replace

from ..ranking import (
    Change,
    Record,
    Rules,
    StoredRecord,
    add_amount,
    beats,
    check_subscore,
    difference,
    is_tied,
)
from ..runtime import Call, Row, join, player_index_space, split, under
from ._calendar import Season
from ._catalog import BoardHeader
from ._contest import Board
from ._lists import ListActor
from ._settings import SeasonRules
from ._spaces import REF_SLOTS, kept_rows, list_space, ref_key, refs_space

ListKey = tuple[str, str]  # a season and a scope

OPEN = 2**62  # stands for the number of a season that has not closed


@dataclass
class PlayerLists:
    records: dict[ListKey, Record] = field(default_factory=dict)
    reached_ms: dict[ListKey, int | None] = field(default_factory=dict)  # if ties go by time
    marked: set[str] = field(default_factory=set)  # the scopes with a marked all-time record
    kept: dict[Row, Record] = field(default_factory=dict)
    submissions: dict[ListKey, dict[bytes, bytes]] = field(default_factory=dict)  # with a parent
    # These seasons also wrote to the all-time lists. The value is the season's number.
    feeding: dict[str, int] = field(default_factory=dict)

    def scopes_in(self, season: str) -> list[str]:
        return [scope for each, scope in self.records if each == season]


def fetch_player_lists(call: Call, player: bytes, *boards: Board) -> list[PlayerLists]:
    """Read a player's current rows on boards of one contest. It waits as `Group.fetch` does."""
    return fetch_lists(call, [(board, player) for board in boards])


def fetch_lists(call: Call, pairs: Sequence[tuple[Board, bytes]]) -> list[PlayerLists]:
    """Do `fetch_player_lists` for several players at once."""
    contest, unclosed = pairs[0][0].group, set[str]()
    headers = {board: board.header(call).get() for board in {board for board, _ in pairs}}
    if contest.has_calendar:
        unclosed = {contest.current_season(call).key, *contest.calendar(call).state.unclosed} - {""}

    async def read() -> list[PlayerLists]:
        keys = {pair: await _indexed_lists(*pair) for pair in pairs}
        while True:
            wanted = [
                _Rows(b, headers[b], player, keys[b, player], unclosed) for b, player in pairs
            ]
            rows = [row for each in wanted for row in each.all()]
            values = await contest.host.reader.get_each(rows, contest.partition)
            # The player may have joined another list meanwhile. That list is then in memory.
            loaded = {pair: _loaded_lists(*pair) for pair in pairs}
            if all(loaded[pair] <= keys[pair] for pair in pairs):
                stored = {row: value for row, value in zip(rows, values, strict=True) if value}
                return [each.decode(stored) for each in wanted]
            keys = {pair: keys[pair] | loaded[pair] for pair in pairs}

    return contest.fetch(call, read)


class _Rows:
    """Knows which stored rows make up a `PlayerLists`."""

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
        self._submissions = {
            key: [(refs_space(space), ref_key(player, slot)) for slot in range(REF_SLOTS)]
            for key, (space, _) in self._records.items()
            if board.policy.parent is not None and key[0] in unclosed
        }
        rules_space = join("shapes", board.tenant, board.name)
        closed = join("closed", board.tenant, board.group.stored_name)
        self._seasons = {
            season: ((rules_space, season.encode()), (closed, season.encode()))
            for season in {season for season, _ in keys if season} | unclosed
        }

    def all(self) -> Iterator[Row]:
        groups = *self._submissions.values(), *self._seasons.values()
        return chain(self._records.values(), self._kept, *groups)

    def decode(self, stored: dict[Row, bytes]) -> PlayerLists:
        found = PlayerLists()
        found.kept = {row: StoredRecord(stored[row]).record for row in self._kept if row in stored}
        for (season, scope), row in self._records.items():
            if row in stored:
                value = StoredRecord(stored[row])
                found.records[season, scope] = value.record
                found.reached_ms[season, scope] = value.reached_at
                if value.is_marked:
                    found.marked.add(scope)
        for key, rows in self._submissions.items():
            found.submissions[key] = {row[1]: stored[row] for row in rows if row in stored}
        for season, (rules_row, closed_row) in self._seasons.items():
            rules, entry = stored.get(rules_row), stored.get(closed_row)
            if self._feeds_all_time(rules, is_closed=entry is not None):
                if entry is not None:
                    found.feeding[season] = msgpack.decode(entry, type=tuple[int, Season])[0]
                elif season in self._unclosed:
                    found.feeding[season] = OPEN
        return found

    def _feeds_all_time(self, stored: bytes | None, is_closed: bool) -> bool:
        policy = self._board.policy
        if stored is not None:
            rules = msgpack.decode(stored, type=SeasonRules)
            # We cannot know how much of such a season's sum reached the all-time list.
            return rules.all_time and not (rules.has_earlier_scores and policy.adds)
        then = self._header.default_all_time if self._header and is_closed else None
        return policy.season_rules.all_time if then is None else then


async def _indexed_lists(board: Board, player: bytes) -> set[ListKey]:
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


# Choosing the all-time record


def is_same_write(record: Record | None, other: Record | None) -> bool:
    if record is None or other is None or not is_tied(record, other):
        return False
    return all(getattr(record, k) == getattr(other, k) for k in ("updated_at", "ref", "metadata"))


def note_season_write(
    board: Board, all_time: ListActor, change: Change, in_season: Record | None
) -> None:
    """Call this before applying `change`. `in_season` is the season's previous record."""
    if change.moves or board.settings.operator == "set":
        old = None if change.old is None else StoredRecord(change.old)
        if old is not None and not old.is_marked and not is_same_write(old.record, in_season):
            all_time.put(*kept_rows(all_time.space, change.player).displaced, change.old)
        change.mark()


def keep_records(board: Board, call: Call, season: str, scope: str, players: list[bytes]) -> None:
    """Keep the players' records that may still matter, before retention deletes the season."""
    if board.policy.adds or not board.season_rules(call, season).all_time:
        return
    group, spaces = board.group, (board.space(season, scope), board.space("", scope))
    kept = [kept_rows(spaces[1], player).deleted for player in players]
    rows = [(space, player) for space in spaces for player in players] + kept
    values = group.fetch(call, partial(group.host.reader.get_each, rows, group.partition))
    records, all_time, earlier = (values[n * len(kept) :] for n in range(3))
    for row, packed, on_list, before in zip(kept, records, all_time, earlier, strict=False):
        if packed is None or on_list is None:
            continue
        is_better = before is None or StoredRecord(packed).beats(StoredRecord(before))
        if is_better or board.settings.operator == "set":
            group.open_stage().put(*row, packed)


def corrected(
    board: Board, lists: PlayerLists, season: str, scope: str, new: Record | None
) -> Record | None:
    """Return a player's all-time record after their record in a season has become `new`."""
    old, total = lists.records.get((season, scope)), lists.records.get(("", scope))
    if total is None:  # if `old` exists, an admin has taken the player off this list
        return new if old is None else None
    others = {
        each: lists.records[each, scope]
        for each in lists.feeding
        if each != season and (each, scope) in lists.records
    }
    submits = max(0, total.submits + (new.submits if new else 0) - (old.submits if old else 0))
    if board.policy.adds:
        record = _shifted(board.settings, total, old, new)
        is_spent = new is None and not (others or submits or record.score or record.subscore)
        if new is None and old and others and old.updated_at == total.updated_at:
            last = max(others.values(), key=lambda each: each.updated_at)
            record = replace(record, updated_at=last.updated_at, ref=last.ref)
            if old.metadata is not None:
                record = replace(record, metadata=last.metadata)
        return None if is_spent else replace(record, submits=submits)

    if _is_source(old, total, scope in lists.marked):
        chosen = _choose(board, lists, scope, others | ({season: new} if new else {}), old)
    elif new is None:
        chosen = total
    elif board.settings.operator == "best":
        chosen = new if beats(board.settings, new, total) else total
    else:
        chosen = new if old is None else total
    name = (new and new.name) or total.name
    return chosen and replace(chosen, submits=submits, name=name)


def _shifted(rules: Rules, total: Record, old: Record | None, new: Record | None) -> Record:
    subscore = total.subscore + (new.subscore if new else 0) - (old.subscore if old else 0)
    record = add_amount(rules, total, difference(new, old))
    return replace(record, subscore=check_subscore(subscore))


def _is_source(old: Record | None, total: Record, is_from_a_season: bool) -> bool:
    """Tell whether `total` came from `old`. After an `increment`, only their times may match."""
    if old is not None and is_from_a_season:
        return is_tied(old, total) or old.updated_at == total.updated_at
    return is_same_write(old, total)


def _choose(
    board: Board, lists: PlayerLists, scope: str, by_season: dict[str, Record], old: Record | None
) -> Record | None:
    assert old is not None
    rows = kept_rows(board.space("", scope), old.player.encode())
    deleted, displaced = (
        None if is_same_write(each, old) else each for each in map(lists.kept.get, rows)
    )
    if board.settings.operator == "best":
        return _best(board.settings, [*by_season.values(), *filter(None, (deleted, displaced))])
    latest = max(by_season, key=lambda s: (lists.feeding[s], by_season[s].updated_at), default=None)
    newest = deleted if latest is None else by_season[latest]
    return max(filter(None, (newest, displaced)), key=lambda each: each.updated_at, default=None)


def _best(rules: Rules, records: Sequence[Record]) -> Record | None:
    """Return the best record. As with submits, the earliest of equal records wins."""
    best = None
    for record in sorted(records, key=lambda each: each.updated_at):
        if best is None or beats(rules, record, best):
            best = record
    return best
