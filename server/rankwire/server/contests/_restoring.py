"""Handles `restore`, which puts records from elsewhere on the lists of one season.

A season that is over is entered in the calendar as closed before its first record arrives. So no
job ever closes it, and nobody is rewarded again. Each commit writes its summaries anew.
"""

from collections.abc import Collection
from functools import partial
from hashlib import blake2b
from typing import NamedTuple

from msgspec import UNSET, msgpack
from msgspec.structs import astuple, replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, lacking, quote, to_ms

from ..ranking import Record
from ..runtime import Call, int_key, player_key
from ..schedules import ENDLESS, Period
from ._buckets import BucketedList
from ._calendar import ALL_TIME, Season, Unclosed
from ._closing import summarize
from ._contest import Board, Contest, EntryPolicy
from ._exporting import imports_space
from ._founders import note_departure
from ._importing import audit_first_rows, copy_key, import_once
from ._lists import ListActor
from ._scores import ListWriter, check_not_closing
from ._spaces import history_space


class _Checked(NamedTuple):
    row: ops.RestoreRow
    board: Board
    player: bytes
    record: Record | None
    reached_ms: int | None


def restore(contest: Contest, call: Call, request: ops.Restore) -> ops.Restored:
    if request.source is UNSET:
        raise lacking("restore", "source")
    contest.before_edit(call)
    place, named = (imports_space(contest, call), request.source), contest.board_for(call, request)
    if named.policy.source is not None:
        named.policy.source.refuse()
    job = _Restore(named, call, _SeasonPlan(named, call, request), place[0])
    answer = import_once(contest, call, request, place, job.check, job.load, job.apply)
    job.finish()
    audit_first_rows(contest, call, answer)
    return ops.Restored(answer.done, answer.refused, answer.refusals, job.season.key, job.kept)


class _SeasonPlan:
    """Finds the season that a request means. `enter` then makes the calendar agree with it."""

    def __init__(self, board: Board, call: Call, request: ops.Restore) -> None:
        self.number = 0  # among the closed seasons
        self._contest = contest = board.group
        self._closes = False
        self._skip: tuple[Period, int, int] | None = None
        key = board.named_season(request.season)
        if key == "" or not contest.has_seasons:
            self.season = ALL_TIME if key == "" else board.season_to_write(call, key, None)
            return

        self.season = season = self._described(call, key, request)
        calendar, current = contest.calendar(call), contest.current_season(call)
        check_not_closing(contest, call, season.key)
        if closed := contest.closed_season(call, season.key):
            self.number, self.season = closed
        elif season.key in calendar.state.unclosed and not request.closed:
            self.season = calendar.state.unclosed[season.key].season
        elif request.closed or season.ends_at <= call.now_ms:
            self._plan_close(call, request)
        elif season.key == current.key:
            self.season = current
        elif not self._plan_skip(call, 0, season.starts_at):
            cause = f"{contest.name} is in its season {current.key}, and {quote(season.key)}"
            raise RankwireError("not_open", f"{cause} is not over; give the season to restore to")

    def enter(self, call: Call) -> None:
        """This may wait first. A handler that starts again afterwards finds the work done."""
        contest = self._contest
        if not self.season.key or not contest.has_seasons:
            return
        contest.before_first_score(call, self.season)
        calendar = contest.calendar(call)
        if self._closes:
            contest.note_closed(call, self.number, self.season, is_kept=True)
            calendar.state.unclosed.pop(self.season.key, None)
            calendar.seal(Unclosed(self.season, counts=True))
            contest.note_restored(self.number, self.season)
        if self._skip is not None:
            calendar.skip_to(*self._skip)
        if self._closes or self._skip is not None:
            for board in contest.boards(call):
                board.add_to_catalog(call)

    def _described(self, call: Call, key: str | None, request: ops.Restore) -> Season:
        contest, schedule = self._contest, self._contest.schedule
        if key is None and request.ends_at is not None and schedule is not None:
            key = schedule.key(schedule.period_at(to_ms(request.ends_at) - 1))
        current = contest.current_season(call)
        known = current if key in (None, current.key) else contest.calendar(call).find(key or "")
        starts_at, ends_at = astuple(known or ALL_TIME)[1:]
        return Season(
            key or current.key,
            starts_at if request.starts_at is None else to_ms(request.starts_at),
            ends_at if request.ends_at is None else to_ms(request.ends_at),
        )

    def _plan_close(self, call: Call, request: ops.Restore) -> None:
        contest, season = self._contest, self.season
        state = contest.calendar(call).state
        if not season.starts_at <= season.ends_at <= call.now_ms:
            cause = f"the closed season {quote(season.key)} needs an `ends_at` that has passed"
            raise RankwireError("bad_request", f"{cause}, and is not before its start")
        last = contest.closed_season_numbered(call, state.sealed)
        if last is not None and last.ends_at > season.ends_at:
            raise RankwireError(
                "conflict",
                f"{contest.name} has closed {last.key}, so the earlier season {quote(season.key)} "
                "cannot join its history; restore in order, to one that is new or reset",
            )
        lists = (each.list_of(call, season.key, None) for each in contest.boards(call))
        if season.key in state.unclosed and not request.overwrite and any(e.exists for e in lists):
            cause = f"{season.key} is still being played in {contest.name}"
            raise RankwireError("conflict", f"{cause}; end it first, so that it grants its rewards")
        self._plan_skip(call, 1, season.ends_at)
        self.number, self._closes = state.sealed + 1, True

    def _plan_skip(self, call: Call, parts_after: int, starts_at: int) -> bool:
        """A season that a roll made has a place in its period. The calendar must get that far."""
        contest, key = self._contest, self.season.key
        current, schedule = contest.current_season(call), contest.schedule
        there, here = (schedule and schedule.find(each) for each in (key, current.key))
        if not (there and here and there[0] == here[0] and there[1] + parts_after > here[1]):
            return False
        if key != current.key and contest.calendar(call).is_played(current.key):
            cause = f"{contest.name} has scores in {current.key}, which comes before {quote(key)}"
            raise RankwireError("conflict", f"{cause}; restore to one that is new or reset")
        starts_at = call.now_ms if starts_at == -ENDLESS else min(starts_at, call.now_ms)
        self._skip = there[0], there[1] + parts_after, starts_at
        if not parts_after:
            self.season = Season(key, starts_at, there[0].ends_at)
        return True


class _Restore:
    def __init__(self, named: Board, call: Call, plan: _SeasonPlan, imports_space: bytes) -> None:
        self.season = plan.season
        self.kept = 0
        self._named = named
        self._contest = named.group
        self._call = call
        self._plan = plan
        self._lists: dict[tuple[Board, str], ListActor] = {}
        self._divisions: dict[str, dict[Board, ListActor]] = {}  # their lists, by scope
        self._entry_policy: EntryPolicy | None = None
        self._imports_space = imports_space
        self._copies: dict[bytes, bytes | None] = {}  # what earlier catch-ups have left

    def check(self, row: ops.RestoreRow) -> _Checked:
        contest, call, request = self._contest, self._call, self._call.request
        player = player_key(call, row.player, contest.host.limits)
        contest.moderation.check_exists(player)
        if request.league is not None and not (row.board or request.board):
            raise RankwireError("bad_request", "give the player's division as `board`")
        board = contest.board_for(call, replace(request, board=row.board or request.board))
        if row.board not in ("", board.rules_of) or (row.scope and request.tournament is not None):
            raise RankwireError("bad_request", f"this row is not for a list of {contest.name}")
        board.space("", row.scope)
        if row.score is None:
            return _Checked(row, board, player, None, None)
        at_ms = call.now_ms if row.updated_at is None else to_ms(row.updated_at)
        sent = board.policy.check(
            str(row.player), row.score, at_ms, row.name, None, row.subscore, row.metadata
        )
        reached_ms = at_ms if row.reached_at is None else to_ms(row.reached_at)
        return _Checked(row, board, player, replace(sent, submits=row.submits), reached_ms)

    def load(self, rows: Collection[_Checked]) -> None:
        call, key = self._call, self.season.key
        places = {(each.board, each.row.scope) for each in rows}
        if not places:
            return
        self._plan.enter(call)
        self._entry_policy = self._contest.entry_policy(call, key) if key else None
        for board in {board for board, _ in places}:
            scopes = [scope for each, scope in places if each is board]
            lists = board.lists(call, [board.space(key, scope) for scope in scopes])
            self._lists |= {(board, each.scope): each for each in lists}
        if key and not self._plan.number and len(boards := self._contest.boards(call)) > 1:
            scopes = list({"", *(scope for _, scope in places)})
            for board in boards:
                for each in board.lists(call, [board.space(key, scope) for scope in scopes]):
                    self._divisions.setdefault(each.scope, {})[board] = each
        if call.request.catch_up:
            contest, keys = self._contest, list(map(self._copy_key, rows))
            read = partial(contest.host.reader.get, self._imports_space, keys, contest.partition)
            self._copies = dict(zip(keys, contest.fetch(call, read), strict=True))

    def apply(self, checked: _Checked) -> None:
        row, board, player, record, reached_ms = checked
        call, target = self._call, self._lists[board, row.scope]
        if not (row.remove or self._leave_other_divisions(checked)):
            self.kept += 1
            return
        with target.revealed(player):
            old = target.ranking.record(player)
            if old and not (call.request.overwrite or row.remove):
                if record is None or _is_unchanged(old, record, row):
                    return
                if self._copies.get(self._copy_key(checked)) != _digest(old):
                    self.kept += 1
                    return
            seat = self._vacate(board, target, player)
            if row.remove:
                if self._entry_policy is not None and not row.scope:
                    self._entry_policy.dismiss(board, player)
                return
            self._seat(
                board, target, player, (row.bucket, row.bucket_group) if row.bucket else seat
            )
            if record is not None:
                writer = ListWriter(board, target)
                writer.apply(call, writer.plan_exactly(call, record, reached_ms))
                if call.request.catch_up:
                    self._copies[key := self._copy_key(checked)] = digest = _digest(record)
                    target.put(self._imports_space, key, digest)
        if self._entry_policy is not None:
            self._entry_policy.admit(board, player, scored=record is not None and not row.scope)

    def finish(self) -> None:
        number, season = self._plan.number, self.season
        for (board, scope), source in self._lists.items():
            if number:
                summary = msgpack.encode(summarize(board, source, season))
                source.put(
                    history_space(board.tenant, board.name, scope), int_key(-number), summary
                )
            else:
                board.note_played(self._call, season)

    def _copy_key(self, checked: _Checked) -> bytes:
        space = checked.board.space(self.season.key, checked.row.scope)
        return copy_key(blake2b(msgpack.encode((space, checked.player)), digest_size=12).digest())

    def _leave_other_divisions(self, checked: _Checked) -> bool:
        """Nobody plays in two divisions of a season. Return False if a record keeps them there."""
        player, scopes = checked.player, {"", checked.row.scope}
        lists = (each for scope in scopes for each in self._divisions.get(scope, {}).items())
        others = [(board, other) for board, other in lists if board is not checked.board]
        for _, other in [] if self._call.request.overwrite else others:
            with other.revealed(player):
                if player in other.ranking:
                    return False
        for board, other in others:
            with other.revealed(player):
                self._vacate(board, other, player)
        return True

    def _vacate(self, board: Board, target: ListActor, player: bytes) -> tuple[int, str] | None:
        """Take the player off the list, and return the bucket that they were in."""
        bucket = target.seating.seats.get(player) if isinstance(target, BucketedList) else None
        if bucket is not None or player in target.ranking:
            note_departure(board, target, self._call, player)
            target.remove(player)
        return None if bucket is None else (bucket.number, bucket.group)

    def _seat(
        self, board: Board, target: ListActor, player: bytes, seat: tuple[int, str] | None
    ) -> None:
        if seat is not None and isinstance(target, BucketedList):
            if not target.exists:
                board.register(self._call, target)
            target.restore_seat(player, *seat)


def _is_unchanged(old: Record, new: Record, row: ops.RestoreRow) -> bool:
    return old == (new if row.updated_at is not None else replace(new, updated_at=old.updated_at))


def _digest(record: Record) -> bytes:
    """Every score changes one of these two, and a new name changes neither."""
    return blake2b(msgpack.encode((record.updated_at, record.submits)), digest_size=8).digest()
