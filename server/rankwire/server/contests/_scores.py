"""Writing scores. Every submit, increment, import and correction changes a list through here.

A write has two steps, so that a request can check all its lists before it changes any of them.
`plan_write` applies the rules and may refuse. `apply_write` changes the index and stages the rows.
"""

from copy import deepcopy
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import Operator, Submitted

from ..hooks import Submission, run_validate
from ..ranking import Change, Record, Rules, StoredRecord, beats, combine, reached_sooner
from ..runtime import Call, Message
from ._all_time import note_season_write
from ._buckets import BucketedList
from ._calendar import Season
from ._contest import Board
from ._founders import check_room, note_arrival
from ._lists import ListActor
from ._settings import Owner
from ._spaces import REF_SLOTS, StoredRef, player_index_row, ref_key, refs_space

_ADDING = ("increment", "decrement")
_RECORD_ROWS_BYTES = 256  # what a new record adds besides itself: keys, an index row, a seat
_REF_ROW_BYTES = 96


class SetScore(Message):
    """From a board's `ScoreSource`. A `score` of None takes the player off the board."""

    kind = "set score"

    source: Owner
    player: str
    score: float | None
    at: int
    name: str | None


class BoardEmptied(Message):
    """To a board's `ScoreSource`, which should send all its scores again."""

    kind = "board emptied"


class BoardDeleted(Message):
    """To the tenant's moderation group, which lifts the bans from that board."""

    kind = "board deleted"

    board: str


class Plan(Change, gc=False):
    """A write to one list that has been worked out, and not yet made."""

    target: Any = None  # a `ListActor`
    bucket: Any = None
    sent: Record | None = None  # if it is to be kept among the player's recent submissions


class ScoreWriter:
    """Writes a run of scores to the same season and scopes of one board.

    Making one finds and loads the lists, and may wait as `Group.need` does. After that, each score
    costs only its own rules and its own change to the index.
    """

    def __init__(self, board: Board, call: Call, season: Season, scopes: list[str]) -> None:
        self.board = board
        self._season = season
        self._scopes = scopes
        self._entry_policy = board.group.entry_policy(call, season.key)
        self._lists = board.lists(call, board.spaces_to_write(call, season, scopes))
        self._has_written = False

    def write(
        self,
        call: Call,
        operator: Operator,
        sent: Record,
        improved: bool | None = None,
        reached_ms: int | None = None,
    ) -> list[Submitted]:
        """Write to every list or to none. The answers of the season's lists come first."""
        board, lists, entry_policy = self.board, self._lists, self._entry_policy
        if not (self._has_written or call.caller.trusted):
            check_room(board, call, lists)
        if entry_policy is not None:
            board.group.moderation.admit(player := sent.player.encode(), None, board.rules_of)
            record = lists[0].ranking.record(player)
            entry_policy.check(board, player, 0 if record is None else record.submits)

        plans, answers, season = [], [], self._season.key
        for target in lists:
            is_fed = target.season != season
            plans.append(plan_write(board, target, call, operator, sent, False, is_fed, reached_ms))
        if is_fed and not board.policy.adds:
            for in_season, all_time in zip(plans, plans[len(self._scopes) :], strict=False):
                note_season_write(board, all_time.target, all_time, in_season.previous)
        for plan in plans:
            answers.append(apply_write(board, call, plan, improved))

        if entry_policy is not None:
            entry_policy.admit(board, player, scored="" in self._scopes)
        if not self._has_written:
            board.note_played(call, self._season)
            self._has_written = True
        return answers


def plan_write(
    board: Board,
    target: ListActor,
    call: Call,
    operator: Operator,
    sent: Record,
    overrules: bool = False,
    is_fed: bool = False,
    reached_ms: int | None = None,
) -> Plan:
    """Work out a write to one list, or refuse it. Changes nothing.

    A write that `overrules` is not the player's: no ban or hook stops it, and it uses no attempt.
    `is_fed` means that `target` is an all-time list, and the write was sent to a season.
    `reached_ms` is the time that ties go by, if that is not the time of `sent`.
    """
    policy, rules, moderation = board.policy, board.settings, board.group.moderation
    player = sent.player.encode()
    if not moderation.is_empty:
        if not overrules:
            moderation.admit(player, None, board.rules_of)
        if (name := moderation.names.get(player)) is not None:
            sent = replace(sent, name=name)
    plan = target.ranking.begin(player, Plan)
    plan.target, previous = target, plan.previous
    if previous is None and target.headcount < 2:
        board.header(call)  # `note_arrival` will need it

    is_sooner = (
        rules.ties != "player" and operator == "best" and _is_sooner(rules, call, plan, sent)
    )
    record = combine(rules, "set" if is_sooner else operator, previous, sent)
    if policy.bounded and operator in _ADDING:
        # A sum over all seasons would soon pass bounds that are meant for one season.
        is_all_time = is_fed or (not target.season and rules.all_time)
        (policy.check_time if is_all_time else policy.check_bounds)(record.score)
    if overrules:
        record = replace(record, submits=0 if previous is None else previous.submits)
    elif policy.validate is not None:
        run_validate(policy.validate, _submission(board, target, call, sent), previous)

    if (
        previous is None
        or is_sooner
        or previous.score != record.score
        or previous.subscore != record.subscore
    ):
        tiebreak = b"" if policy.sort_key is None else policy.sort_key(record)
        if reached_ms is None and rules.ties != "player":
            reached_ms = _reached_at(call, plan, operator, sent)
        plan.set_record(rules, record, target.arrivals, tiebreak, reached_ms)
    else:
        plan.set_contents(record)
    if (sent.ref is not None or rules.keep_submissions) and not overrules:
        plan.sent = sent
    if type(target) is BucketedList:
        plan.bucket = target.bucket_for_write(call, plan)
    return plan


def apply_write(board: Board, call: Call, plan: Plan, improved: bool | None = None) -> Submitted:
    target, previous, record, rules = plan.target, plan.previous, plan.record, board.settings
    if previous is None:
        target.put(*player_index_row(target.space, plan.player), b"")
        if target.headcount < 2:
            note_arrival(board, target, call, plan.player)
        if not target.exists:
            board.register(call, target)
    previous_rank, rank = target.apply(plan, call.now_ms)
    if (sent := plan.sent) is not None:
        ref = StoredRef(record.submits, sent.ref, sent.score, sent.subscore, call.now_ms)
        target.put(
            refs_space(target.space), ref_key(plan.player, record.submits), msgpack.encode(ref)
        )

    replaced = None
    if previous and previous.metadata is not None and previous.metadata is not record.metadata:
        replaced, call.about = previous.metadata, (record.player,)
    if not call.caller.trusted and (growth := _growth_bytes(plan)):
        board.host.storage_quota.charge(call.caller.identity, growth)
    if improved is None:
        improved = previous is None or (plan.moves and beats(rules, record, previous))
    score = str(record.score) if rules.score == "int64" else record.score
    total = len(target.ranking)
    answer = Submitted(
        target.season, score, rank, previous_rank, total, improved, record.subscore, replaced
    )
    if (bucket := plan.bucket) is None:
        return answer
    previous_in_bucket, in_bucket = target.apply_to_bucket(plan, bucket)
    return replace(
        answer,
        rank=in_bucket,
        previous_rank=previous_in_bucket,
        total=len(bucket),
        bucket=bucket.number,
        global_rank=rank,
    )


def _is_sooner(rules: Rules, call: Call, plan: Plan, sent: Record) -> bool:
    """Whether a dated write shows that the player reached their best score earlier than we knew."""
    if plan.old is None or sent.updated_at == call.now_ms:
        return False
    has_time = StoredRecord(plan.old).reached_at is not None
    return has_time and reached_sooner(rules, sent, plan.previous)


def _reached_at(call: Call, plan: Plan, operator: Operator, sent: Record) -> int:
    """The time at which a write gives the player their new score.

    Undated writes keep their order if the clock goes back. A sum is reached at the time of its
    latest amount, in whichever order the amounts are reported.
    """
    at_ms = sent.updated_at
    if at_ms == call.now_ms:
        at_ms = max(at_ms, plan.target.clock_ms)
    if plan.old is None or operator not in _ADDING:
        return at_ms
    before_ms = StoredRecord(plan.old).reached_at
    return at_ms if before_ms is None else max(at_ms, before_ms)


def _growth_bytes(plan: Plan) -> int:
    """How much the write adds to the store. It is negative if the write frees space."""
    growth = len(plan.new) + (_RECORD_ROWS_BYTES if plan.old is None else -len(plan.old))
    if plan.sent is not None and plan.record.submits <= REF_SLOTS:  # later ones reuse the slots
        growth += _REF_ROW_BYTES + len((plan.sent.ref or "").encode())
    return growth


def _submission(board: Board, target: ListActor, call: Call, sent: Record) -> Submission:
    return Submission(
        op="increment" if call.route.op.name == "increment" else "submit",
        role=call.caller.role,
        tenant=board.tenant,
        board=board.rules_of,
        season=target.season,
        scope=target.scope,
        player=sent.player,
        name=sent.name,
        score=sent.score,
        subscore=sent.subscore,
        metadata=deepcopy(sent.metadata),
        ref=sent.ref,
        at=sent.updated_at,
        **board.group.labels,
    )
