"""A standalone board is a contest by itself. The ops here apply only to such a board."""

import logging
from functools import partial
from itertools import chain
from typing import Any

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote

from ..contests import (
    DEFINITIONS,
    FIXED,
    Board,
    BoardDeleted,
    BoardEmptied,
    BoardHeaderCell,
    Calendar,
    Contest,
    ListActor,
    ListWriter,
    MetadataRules,
    Policy,
    SetScores,
    check_nothing_owed,
    close_ended,
    has_unclosed_scores,
    reuse_of_keys,
    stale_roll,
)
from ..ranking import Record, check_score
from ..runtime import Call, Cell, join, moderation_address
from ._registry import BoardRegistry, Definitions, encode_definition

log = logging.getLogger("rankwire")


class StandaloneBoard(Contest):
    def __init__(
        self, definitions: Definitions, tenant: str, name: str, policy: Policy | None
    ) -> None:
        """With no policy the name is *vacant*: it can only be defined, or its old data deleted."""
        self._definitions = definitions
        self._redefined_in: Any = None  # the stage of the latest change to its definition
        self._has_checked_calendar = False  # whether `has_calendar` includes past seasons
        in_force = policy or definitions.policy("vacant", {}, None)
        host, address = definitions.runtime.host, ("board", tenant, name)
        super().__init__(host, address, name, in_force.season, in_force.schedule)
        self.board = Board(self, name, in_force)
        self._adopt(policy)

    def board_for(self, call: Call, request: Any) -> Board:
        if self.is_vacant:
            raise RankwireError("not_found", f"there is no board {quote(self.name)}")
        if not self._has_checked_calendar:
            self.has_calendar = self.has_seasons or self.board.header(call).has_had_seasons
            self._has_checked_calendar = True
        return self.board

    def boards(self, call: Call) -> list[Board]:
        if not self.is_vacant:
            self.board_for(call, None)
        return [self.board]

    def calendar(self, call: Call) -> Calendar:
        self.board.header(call)  # deleting the board deletes its calendar
        return super().calendar(call)

    def before_edit(self, call: Call) -> None:
        self.board.header(call)

    def redefine(self, defined: Policy | None, otherwise: Policy | None = None) -> None:
        policy, before = defined or otherwise, self.board.policy
        self._redefined_in = self.stage_for_loads()
        family = self._definitions.family_of(self.tenant, self.name)
        stored = None if defined is None else encode_definition(defined.definition or {}, family)
        self._redefined_in.put(DEFINITIONS, join(self.tenant, self.name), stored)
        self._definitions.set(self.tenant, self.name, defined)
        self._adopt(policy)
        if policy is None or policy.layout != before.layout:
            self._unload()

    def update(self, policy: Policy | None) -> bool:
        """Go on under a reloaded policy, if the lists in memory fit it. Return whether they do."""
        if self.is_vacant or policy is None or policy.parent is not None:
            return False
        if fits := policy.layout == self.board.policy.layout:
            self._adopt(policy)
            self.kept = None
        return fits

    def empty(self, call: Call) -> None:
        if self.board.header(call).value is not None:
            self.set_timer(None)
            self._unload()
            self._has_checked_calendar = False
            self.board.mark_deleted(call)
        if (source := self.board.policy.source) is not None:
            self.send((source.owner.kind, self.tenant, source.owner.name), BoardEmptied())

    def reset(self) -> list[Call]:
        if self._redefined_in is not None and not self._redefined_in.settled:
            self._definitions.mark_uncertain(self.tenant, self.name)
            if self.host.groups.get(self.address) is self:
                del self.host.groups[self.address]
        return super().reset()

    def _adopt(self, policy: Policy | None) -> None:
        self.is_vacant, self._has_checked_calendar = policy is None, False
        if policy is not None:
            self.board.policy, self.board.settings = policy, policy.settings
            self.has_buckets = policy.settings.buckets is not None
            self.follow(policy.season, policy.schedule)

    def _unload(self) -> None:
        for actor in list(self.actors.values()):
            if isinstance(actor, ListActor | Cell) and not isinstance(actor, BoardHeaderCell):
                self.forget(actor)


def define(
    registry: BoardRegistry, contest: StandaloneBoard, call: Call, request: ops.DefineBoard
) -> ops.BoardInfo:
    name, before = contest.name, contest.board.policy
    if registry.is_declared(name):
        raise RankwireError("conflict", f"the config declares {name}; change it there")
    if request.version is not None and (
        contest.is_vacant or request.version != before.settings.version
    ):
        cause = f"the settings of {name} have changed since that `version`"
        raise RankwireError("conflict", f"{cause}; read them again with `boards`, and then decide")
    if "*" in name:
        raise RankwireError("bad_request", "a family of boards is declared in the config")
    try:
        MetadataRules(None, contest.host.limits).check(request.settings)
    except RankwireError as error:
        cause = error.message.replace("metadata", "`settings`", 1)
        raise RankwireError(error.code, cause) from None
    given = {} if contest.is_vacant else before.definition or {}
    definition = {k: v for k, v in (given | request.settings).items() if v is not None}
    family = registry.configured(contest.tenant, name)
    policy = registry.definitions.policy(name, definition, family)

    cell = contest.board.header(call)
    if (reuse := reuse_of_keys(cell.retired, policy)) is not None:
        raise RankwireError("conflict", f"{name} {reuse}")
    if (header := cell.get()) is not None:
        if header.parent is not None and contest.is_vacant:
            cause = f"{name} holds scores from {header.parent}"
            raise RankwireError("conflict", f"{cause}; choose another name, or delete it first")
        if contest.is_vacant:  # the config once had this board
            changed = [key for key, was in header.signature.items() if policy.signature[key] != was]
        else:
            old, new = before.settings, policy.settings
            changed = [k for k in (*FIXED, "all_time") if getattr(old, k) != getattr(new, k)]
        changed += ["season"] * (header.schedule != policy.schedule_label)
        if changed:
            raise RankwireError(
                "conflict",
                f"{name} holds scores, so its `{changed[0]}` cannot change; give it as it is, "
                "or empty the board first",
            )
        contest.board.offer_rewards(call, policy.season_rules, call.now_ms)
        if policy.season != before.season:
            contest.set_timer(call.now_ms)  # the job then applies the new retention and grace
    contest.redefine(policy)
    return policy.settings.describe(name, None, "admin")


def reset(contest: StandaloneBoard, call: Call, request: ops.ResetBoard) -> ops.Done:
    contest.board_for(call, request)
    _empty(contest, call)
    return ops.Done()


def delete(
    registry: BoardRegistry, contest: StandaloneBoard, call: Call, request: ops.DeleteBoard
) -> ops.Done:
    if contest.board.header(call).get() is None:  # with data, even a dropped board can be deleted
        contest.board_for(call, request)
    _empty(contest, call)
    if contest.name in registry.definitions.of(contest.tenant):
        contest.redefine(None, otherwise=registry.configured(contest.tenant, contest.name))
    if any(contest.name in bans for bans in contest.moderation.bans.values()):
        contest.send(moderation_address(contest.tenant), BoardDeleted(contest.name, call.now_ms))
    return ops.Done()


def _empty(contest: StandaloneBoard, call: Call) -> None:
    if not contest.is_vacant:
        close_ended(contest, call)
    else:
        check_nothing_owed(contest, call, contest.calendar(call))
        parent = contest.board.header(call).parent
        has_scores = partial(has_unclosed_scores, contest.host.reader, contest.tenant, contest.name)
        if parent and contest.fetch(call, partial(has_scores, parent)):
            raise RankwireError(
                "conflict",
                f"{contest.name} has scores in a season of {parent} that has not closed; "
                f"put it back in the {parent.kind} until after a roll, and delete it then",
            )
    contest.empty(call)


def roll(contest: StandaloneBoard, call: Call, request: ops.RollSeason) -> ops.Rolled:
    named = contest.board_for(call, request).named_season(request.season)
    if request.scope:
        raise RankwireError("bad_request", "all scopes share their seasons; leave out `scope`")
    if named not in (None, request.expected):
        raise RankwireError("bad_request", "`season` is not the one `expected`; leave it out")
    current = contest.current_season(call)
    if not contest.has_seasons and not contest.calendar(call).is_inherited(current):
        raise RankwireError("bad_request", f"{contest.name} has no seasons; give it a `season`")
    if request.expected != current.key:
        raise stale_roll(request.expected, current)
    following = contest.roll(call)
    return ops.Rolled(current.key, following.key, *following.times)


def set_scores(contest: StandaloneBoard, call: Call, messages: list[SetScores]) -> None:
    """Take scores from the board's source. They bypass bans and hooks, and use no attempts."""
    board, source = contest.board, contest.board.policy.source
    if source is None or not (messages := [m for m in messages if m.source == source.owner]):
        return  # the config has changed since they were sent
    season, is_played = board.season_to_write(call, None, None), False
    lists = board.lists(call, board.spaces_to_write(call, season, [""]))
    writers, moderation = [ListWriter(board, each) for each in lists], contest.moderation
    for given in chain.from_iterable(message.scores for message in messages):
        if given.score is None:
            for target in lists:
                target.remove(given.player.encode())
        elif moderation.is_empty or not moderation.is_erased(given.player.encode()):
            try:
                number = round(given.score) if board.settings.score == "int64" else given.score
                score = check_score(board.settings, number)
                sent = Record(given.player, score, given.at, 1, given.name)
                for writer in writers:
                    (_set if moderation.is_empty else _set_even_if_banned)(writer, call, sent)
                is_played = True
            except RankwireError as error:
                log.warning("%r does not show a score of %s: %s", board.name, source.owner, error)
    if is_played:
        board.note_played(call, season)


def _set(writer: ListWriter, call: Call, sent: Record) -> None:
    plan = writer.plan(call, "set", sent, overrules=True)
    if plan.new != plan.old:
        writer.apply(call, plan)


def _set_even_if_banned(writer: ListWriter, call: Call, sent: Record) -> None:
    with writer.target.revealed(sent.player.encode()):
        _set(writer, call, sent)
