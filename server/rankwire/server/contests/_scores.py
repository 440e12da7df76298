"""Every submit, increment, import and correction changes a list through this module.

A write has two steps, so that a request can check all its lists before it changes any of them.
`ListWriter.plan` applies the rules and may refuse. `apply` changes the index and stages the rows.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankwire.protocol import Operator, RankwireError, Submitted

from ..hooks import Submission, run_validate
from ..ranking import Change, Record, StoredRecord, combine, reached_sooner
from ..runtime import Call, Message, Sighting
from ..schedules import ENDLESS
from ._all_time import ListKey, PlayerLists, corrected, is_same_write, note_season_write
from ._buckets import BucketedList
from ._calendar import Season
from ._contest import SEEN_WITHIN_MS, Board, Contest, EntryPolicy
from ._founders import check_room, note_arrival, note_departure
from ._lists import ListActor
from ._seating import Bucket
from ._settings import Owner
from ._spaces import REF_SLOTS, StoredRef, kept_rows, player_index_row, ref_key, refs_space

_ADDING = ("increment", "decrement")
_RECORD_ROWS_BYTES = 256  # what a new record adds besides itself: keys, an index row, a seat
_REF_ROW_BYTES = 96
_INDEX_BYTES_A_LETTER = 16  # about what a new name adds to the directory


class SourcedScore(Struct, array_like=True, gc=False):
    player: str
    score: float | None  # None takes the player off the board
    at: int
    name: str | None


class SetScores(Message):
    """A board's `ScoreSource` sends this. The board applies one message without a pause."""

    kind = "set scores"
    scores_max: ClassVar[int] = 128

    source: Owner
    scores: list[SourcedScore]


class BoardEmptied(Message):
    """Asks a board's `ScoreSource` to send all its scores again."""

    kind = "board emptied"


class BoardDeleted(Message):
    """Asks the tenant's moderation group to lift the bans from a deleted board."""

    kind = "board deleted"

    board: str
    at: int


class Plan(Change, gc=False):
    """Holds a write to one list that has been worked out, but not made yet."""

    previous: Any = None  # the record in `old`
    record: Any = None  # the record in `new`
    improves: bool = True
    bucket: Bucket | None = None
    sent: Record | None = None  # set if it joins the player's recent submissions
    seen_at: int | None = None  # set if the directory may have to hear of it


class ListWriter:
    """Writes to one list. It looks up only once what all its writes share."""

    def __init__(self, board: Board, target: ListActor, is_fed: bool = False) -> None:
        """`is_fed` means that `target` is an all-time list, and the writes are for a season."""
        self.target = target
        self._board = board
        self._policy = board.policy
        self._rules = rules = board.settings
        self._moderation = board.group.moderation
        self._buckets = target if isinstance(target, BucketedList) else None
        self._ties_by_time = rules.ties != "player"
        # The mark on an all-time record is part of its tiebreak, and a direct write removes it.
        can_be_marked = not target.season and board.group.has_calendar
        is_by_id = rules.ties == "player" and self._policy.sort_key is None
        self._has_fixed_tiebreak = is_by_id and rules.score == "float" and not can_be_marked
        self._is_all_time = is_fed or (not target.season and rules.all_time)

    def plan(
        self,
        call: Call,
        operator: Operator,
        sent: Record,
        reached_ms: int | None = None,
        overrules: bool = False,
    ) -> Plan:
        """Work out a write, or refuse it. This changes nothing.

        `reached_ms` is the time that orders ties, if it differs from the time of `sent`. A write
        that `overrules` is not the player's own: no ban or hook stops it, and it uses no attempt.
        """
        target, policy, rules, player = self.target, self._policy, self._rules, sent.player.encode()
        if not self._moderation.is_empty:
            sent = self._moderated(player, sent, overrules)
        old, packer = target.ranking.row_of(player), target.ranking.packer
        previous: Any = None if old is None else packer.unpack(old)
        if previous is None and target.headcount < 2:
            self._board.header(call)  # `note_arrival` will need it

        is_sooner = self._ties_by_time and operator == "best" and self._is_sooner(call, old, sent)
        record = combine(rules, "set" if is_sooner else operator, previous, sent)
        if policy.bounded and operator in _ADDING:
            # A sum over all seasons would soon pass bounds that are meant for one season.
            (policy.check_time if self._is_all_time else policy.check_bounds)(record.score)
        if overrules:
            record = replace(record, submits=0 if previous is None else previous.submits)
        elif policy.validate is not None:
            run_validate(policy.validate, self._submission(call, sent), previous)

        has_same_subscore = previous is not None and previous.subscore == record.subscore
        is_tied = has_same_subscore and previous.score == record.score
        if old and is_tied and not is_sooner:
            new = packer.with_contents(old, record)
        elif old and has_same_subscore and self._has_fixed_tiebreak:
            new = packer.with_score(old, record)
        else:
            tiebreak = b"" if policy.sort_key is None else policy.sort_key(record)
            if self._ties_by_time and reached_ms is None:
                reached_ms = self._reached_at(call, old, operator, sent)
            new = packer.pack(record, target.arrivals, tiebreak, reached_ms)
        improves = old is None or (not is_tied and new < old)  # rows sort as they rank
        plan = Plan(player, old, new, is_sooner or not is_tied, previous, record, improves)
        if (sent.ref is not None or rules.keep_submissions) and not overrules:
            plan.sent = sent
        is_untimed = sent.updated_at - record.updated_at >= SEEN_WITHIN_MS  # an old best stays
        if previous is None or record.name != previous.name or is_untimed:
            plan.seen_at = sent.updated_at
        if self._buckets is not None:
            plan.bucket = self._buckets.bucket_for_write(call, plan)
        return plan

    def plan_exactly(self, call: Call, record: Record, reached_ms: int | None) -> Plan:
        """Plan to give a player this record, with its count of submits."""
        plan = self.plan(call, "set", record, reached_ms, overrules=True)
        plan.record = replace(plan.record, submits=record.submits)
        plan.new = StoredRecord(plan.new).with_record(plan.record)
        return plan

    def apply(self, call: Call, plan: Plan, improved: bool | None = None) -> Submitted:
        target, previous, record, replaced = self.target, plan.previous, plan.record, None
        if previous is None:
            self._add_player(call, plan.player)
        elif previous.metadata is not None and previous.metadata is not record.metadata:
            replaced, call.about = previous.metadata, (record.player,)
        previous_rank, rank = target.apply(plan, call.now_ms)
        if plan.seen_at is not None:
            self._report(plan, plan.seen_at)
        if (sent := plan.sent) is not None:
            ref = StoredRef(record.submits, sent.ref, sent.score, sent.subscore, call.now_ms)
            target.put(
                refs_space(target.space), ref_key(plan.player, record.submits), msgpack.encode(ref)
            )
        if not call.caller.trusted and (growth := _growth_bytes(plan)):
            self._board.host.storage_quota.charge(call.caller.identity, growth)

        if improved is None:
            improved = plan.improves
        score = str(record.score) if self._rules.score == "int64" else record.score
        total = target.ranking.size
        answer = Submitted(
            target.season, score, rank, previous_rank, total, improved, record.subscore, replaced
        )
        if plan.bucket is None or self._buckets is None:
            return answer
        before, now = self._buckets.apply_to_bucket(plan, plan.bucket)
        return replace(
            answer,
            rank=now,
            previous_rank=before,
            total=len(plan.bucket),
            bucket=plan.bucket.number,
            global_rank=rank,
        )

    def _moderated(self, player: bytes, sent: Record, overrules: bool) -> Record:
        if not overrules:
            self._moderation.admit(player, None, self._board.rules_of)
        name = self._moderation.names.get(player)
        return sent if name is None else replace(sent, name=name)

    def _add_player(self, call: Call, player: bytes) -> None:
        target = self.target
        target.put(*player_index_row(target.space, player), b"")
        if target.headcount < 2:
            note_arrival(self._board, target, call, player)
        if not target.exists:
            self._board.register(call, target)

    def _report(self, plan: Plan, at_ms: int) -> None:
        contest, record, previous = self._board.group, plan.record, plan.previous
        if previous is None or record.name != previous.name:
            played_at = at_ms if self._policy.source is None else None  # a rating may just decay
            contest.see(Sighting(record.player, played_at, record.name, previous and previous.name))
        else:
            contest.see_again(record.player, at_ms)

    def _is_sooner(self, call: Call, old: bytes | None, sent: Record) -> bool:
        """Tell whether a dated write shows that the player reached their best score earlier."""
        if old is None or sent.updated_at == call.now_ms:
            return False
        stored = StoredRecord(old)
        return stored.reached_at is not None and reached_sooner(self._rules, sent, stored.record)

    def _reached_at(self, call: Call, old: bytes | None, operator: Operator, sent: Record) -> int:
        """Return the time at which a write gives the player their new score.

        Undated writes keep their order if the clock goes back. A sum is reached at the time of its
        latest amount, in whichever order the amounts are reported.
        """
        at_ms = sent.updated_at
        if at_ms == call.now_ms:
            at_ms = max(at_ms, self.target.clock_ms)
        if old is None or operator not in _ADDING:
            return at_ms
        before_ms = StoredRecord(old).reached_at
        return at_ms if before_ms is None else max(at_ms, before_ms)

    def _submission(self, call: Call, sent: Record) -> Submission:
        return Submission(
            op="increment" if call.route.op.name == "increment" else "submit",
            role=call.caller.role,
            tenant=self._board.tenant,
            board=self._board.rules_of,
            season=self.target.season,
            scope=self.target.scope,
            player=sent.player,
            name=sent.name,
            score=sent.score,
            subscore=sent.subscore,
            metadata=deepcopy(sent.metadata),
            ref=sent.ref,
            at=sent.updated_at,
            **self._board.group.labels,
        )


class ScoreWriter:
    """Writes a run of scores to the same season and scopes of one board.

    The constructor loads the lists, and may wait as `Group.need` does. Between handlers, keep a
    writer only in `Group.kept`, which is cleared when another op writes or an actor leaves memory.
    """

    def __init__(
        self, board: Board, call: Call, season: Season, scopes: list[str], labels: bool = False
    ) -> None:
        """With `labels`, an answer also has the result for each scope."""
        self._board = board
        self._season = season
        self._scopes = scopes
        self._labels = labels
        self._entry_policy = board.group.entry_policy(call, season.key)
        self._lists = board.lists(call, board.spaces_to_write(call, season, scopes))
        self._first, *self._others = [
            ListWriter(board, each, each.season != season.key) for each in self._lists
        ]
        self._has_written = False

    def valid_until(self, call: Call) -> int:
        """When to make a new writer: at the next season, or sooner to keep its actors in memory."""
        contest, lasts_ms = self._board.group, self._board.host.limits.idle_unload.ms // 4
        if self._entry_policy is not None:  # only the lists are marked as used by each write
            lasts_ms = min(lasts_ms, 1000)
        ends_ms = (
            contest.calendar(call).changes_at(call.now_ms) if contest.has_calendar else ENDLESS
        )
        return min(call.now_ms + lasts_ms, ends_ms)

    def write(
        self,
        call: Call,
        operator: Operator,
        sent: Record,
        improved: bool | None = None,
        reached_ms: int | None = None,
    ) -> Submitted:
        """Write to every list or to none. Return the answer of the first scope."""
        if not (self._has_written or call.caller.trusted):
            check_room(self._board, call, self._lists)
        if self._entry_policy is not None:
            self._check_entry(self._entry_policy, sent.player.encode())

        plan = self._first.plan(call, operator, sent, reached_ms)
        if self._others or self._labels:
            answer = self._write_all(call, operator, sent, improved, reached_ms, plan)
        else:
            answer = self._first.apply(call, plan, improved)

        if self._entry_policy is not None:
            self._entry_policy.admit(self._board, plan.player, scored="" in self._scopes)
        if not self._has_written:
            self._board.note_played(call, self._season)
            self._has_written = True
        return answer

    def _check_entry(self, policy: EntryPolicy, player: bytes) -> None:
        self._board.group.moderation.admit(player, None, self._board.rules_of)
        record = self._first.target.ranking.record(player)
        policy.check(self._board, player, 0 if record is None else record.submits)

    def _write_all(
        self,
        call: Call,
        operator: Operator,
        sent: Record,
        improved: bool | None,
        reached_ms: int | None,
        first: Plan,
    ) -> Submitted:
        """The lists are the season's scopes, and then the all-time list of each scope."""
        plans, count = [first], len(self._scopes)
        for writer in self._others:
            plans.append(writer.plan(call, operator, sent, reached_ms))
        answers = [self._first.apply(call, first, improved)]
        for n, writer in enumerate(self._others, 1):
            if n >= count and not self._board.policy.adds:
                note_season_write(self._board, writer.target, plans[n], plans[n - count].previous)
            answers.append(writer.apply(call, plans[n], improved))
        if not self._labels:
            return answers[0]
        labelled = [replace(answers[n], scope=scope) for n, scope in enumerate(self._scopes)]
        return replace(answers[0], lists=labelled)


def _growth_bytes(plan: Plan) -> int:
    """Return how much the write adds to the store. It is negative if the write frees space."""
    # Rows count in units of 16 bytes, so that most changes of a score charge nothing.
    growth = len(plan.new) | 15
    growth += _RECORD_ROWS_BYTES if plan.old is None else -(len(plan.old) | 15)
    if plan.seen_at is not None and plan.record.name != (plan.previous and plan.previous.name):
        growth += _INDEX_BYTES_A_LETTER * len(plan.record.name or "")
    if plan.sent is not None and plan.record.submits <= REF_SLOTS:  # later ones reuse the slots
        growth += _REF_ROW_BYTES + len((plan.sent.ref or "").encode())
    return growth


# Corrections


class Correction:
    """Sets or removes one player's records on several lists of a board, all or none of them.

    Call `change` for each list. Then call `prepare`, which may wait or refuse, and then `apply`.
    """

    def __init__(self, board: Board, player: bytes, lists: PlayerLists) -> None:
        self.board = board
        self.player = player
        self.lists = lists
        self._records: dict[ListKey, Record | None] = {}
        self._reached_ms: dict[ListKey, int | None] = {}
        self._sources: dict[str, Record | None] = {}  # by scope: the season's previous record
        self._plans: dict[ListActor, Plan | None] = {}

    @property
    def changed(self) -> Mapping[ListKey, Record | None]:
        return self._records

    def change(
        self, season: str, scope: str, record: Record | None, reached_ms: int | None = None
    ) -> None:
        """`reached_ms` is the time that orders ties, if it differs from the record's own."""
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
            check_not_closing(contest, call, target.season)
            if record is None:
                self._plans[target] = None
                continue
            with target.revealed(self.player):
                writer, reached_ms = ListWriter(board, target), self._reached_ms.get(key)
                self._plans[target] = writer.plan_exactly(call, record, reached_ms)

    def apply(self, call: Call) -> dict[ListKey, Submitted | bool]:
        """Return for each list the player's new place, or else whether they were removed."""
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
        """Delete the kept records that are copies of a corrected record."""
        for season, scope in self._records:
            if not season and scope in self._sources:
                continue  # this all-time record changes only because the season's record does
            old = self.lists.records.get((season, scope))
            for row in kept_rows(self.board.space("", scope), self.player):
                if is_same_write(self.lists.kept.get(row), old):
                    self.board.group.open_stage().put(*row, None)


def check_not_closing(contest: Contest, call: Call, season: str) -> None:
    """Ranks must not change until every reward is granted."""
    closing = contest.has_calendar and contest.calendar(call).state.unclosed.get(season)
    if closing and closing.number:
        raise RankwireError("overloaded", f"the season {season} is being closed; try again")
