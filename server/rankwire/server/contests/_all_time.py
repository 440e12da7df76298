"""Keeping an all-time record right when a season's record is corrected.

A sum changes by the difference. A best or latest score is chosen again, from the player's other
seasons. For that, no record may be forgotten while it could still be the one, so two are *kept*
beside the all-time list:

- The best or latest from the seasons that retention has deleted.
- The last one that a season's write displaced, if no season's write had made it: one that was
  imported to the all-time list, say. A *mark* on an all-time record says that a season's did.
"""

from collections.abc import Sequence
from functools import partial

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
from ..runtime import Call
from ._contest import Board
from ._lists import ListActor
from ._player_lists import PlayerLists
from ._spaces import kept_rows


def is_same_write(record: Record | None, other: Record | None) -> bool:
    if record is None or other is None or not is_tied(record, other):
        return False
    return all(getattr(record, k) == getattr(other, k) for k in ("updated_at", "ref", "metadata"))


def note_season_write(
    board: Board, all_time: ListActor, change: Change, in_season: Record | None
) -> None:
    """Call this before the change is applied. `in_season` is the season's record until now."""
    if change.moves or board.settings.operator == "set":
        is_direct = change.old is not None and not StoredRecord(change.old).is_marked
        if is_direct and not is_same_write(change.previous, in_season):
            all_time.put(*kept_rows(all_time.space, change.player).displaced, change.old)
        change.mark()


def keep_records(board: Board, call: Call, season: str, scope: str, players: list[bytes]) -> None:
    """Before their records in a season are deleted for their age."""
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
    """A player's all-time record, once their record in a season has become `new`."""
    old, total = lists.records.get((season, scope)), lists.records.get(("", scope))
    if total is None:  # if they had a record in the season, an admin has taken them off this list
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
            last = max(others.values(), key=lambda each: each.updated_at)  # is the last write again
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
    """The `increment` op can leave the two with one time and different scores."""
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
    """Of equals, the first to be reached, as with submits."""
    best = None
    for record in sorted(records, key=lambda each: each.updated_at):
        if best is None or beats(rules, record, best):
            best = record
    return best
