"""Changing one player's records on several lists of a board, all together or not at all."""

from collections.abc import Collection

from msgspec.structs import replace

from rankwire.protocol import RankwireError, Submitted

from ..ranking import Record
from ..runtime import Call
from ._all_time import ListKey, PlayerLists, corrected, is_same_write, note_season_write
from ._contest import Board, Contest
from ._founders import note_departure
from ._lists import ListActor
from ._scores import ListWriter, Plan
from ._spaces import kept_rows


class Correction:
    """New records, or none, for one player on some lists of a board. All change, or none.

    Say what is to change, then `prepare`, which may wait or refuse, and then `apply`.
    """

    def __init__(self, board: Board, player: bytes, lists: PlayerLists) -> None:
        self.board = board
        self.player = player
        self.lists = lists
        self._records: dict[ListKey, Record | None] = {}
        self._reached_ms: dict[ListKey, int | None] = {}
        self._sources: dict[str, Record | None] = {}  # by scope: the season's record, as it was
        self._plans: dict[ListActor, Plan | None] = {}

    @property
    def changed(self) -> Collection[ListKey]:
        return self._records.keys()

    def change(
        self, season: str, scope: str, record: Record | None, reached_ms: int | None = None
    ) -> None:
        """`reached_ms` is the time that ties go by, if that is not the record's own."""
        self._records[season, scope] = record
        self._reached_ms[season, scope] = reached_ms

    def carry_to_all_time(self) -> None:
        """Add what the changes to a season mean for the all-time lists."""
        lists = self.lists
        for (season, scope), new in list(self._records.items()):
            if season in lists.feeding and ("", scope) not in self._records:
                self._sources[scope] = lists.records.get((season, scope))
                record = corrected(self.board, lists, season, scope, new)
                if record != lists.records.get(("", scope)):
                    self._records["", scope] = record

    def prepare(self, call: Call) -> None:
        board, contest = self.board, self.board.group
        targets = board.lists(call, [board.space(*key) for key in self._records])
        for target, (key, record) in zip(targets, self._records.items(), strict=True):
            _check_not_closing(contest, call, target.season)
            with target.revealed(self.player):
                reached_ms = self._reached_ms.get(key)
                self._plans[target] = (
                    None if record is None else _plan(board, target, call, record, reached_ms)
                )

    def apply(self, call: Call) -> dict[ListKey, Submitted | bool]:
        """For each list, where the player now stands, or else whether they were removed."""
        results: dict[ListKey, Submitted | bool] = {}
        self._drop_kept_records()
        for target, plan in self._plans.items():
            season, scope = key = target.season, target.scope
            if plan is None:
                note_departure(self.board, target, call, self.player)
                results[key] = target.remove(self.player)
                continue
            if not season and scope in self._sources and not self.board.policy.adds:
                note_season_write(self.board, target, plan, self._sources[scope])
            with target.revealed(self.player):
                results[key] = ListWriter(self.board, target).apply(call, plan)
        return results

    def _drop_kept_records(self) -> None:
        """Those that are copies of a corrected record."""
        for season, scope in self._records:
            if not season and scope in self._sources:
                continue  # its record only follows the corrected one
            old = self.lists.records.get((season, scope))
            for row in kept_rows(self.board.space("", scope), self.player):
                if is_same_write(self.lists.kept.get(row), old):
                    self.board.group.open_stage().put(*row, None)


def _plan(
    board: Board, target: ListActor, call: Call, record: Record, reached_ms: int | None
) -> Plan:
    plan = ListWriter(board, target).plan(call, "set", record, reached_ms, overrules=True)
    plan.set_contents(replace(plan.record, submits=record.submits))
    return plan


def _check_not_closing(contest: Contest, call: Call, season: str) -> None:
    """Ranks must hold still until every reward is granted."""
    closing = contest.has_calendar and contest.calendar(call).state.unclosed.get(season)
    if closing and closing.number:
        raise RankwireError("overloaded", f"the season {season} is being closed; try again")
