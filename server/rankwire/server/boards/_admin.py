"""The ops by which admins correct records and manage boards."""

from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from rankwire.protocol import _boards as ops
from rankwire.protocol._errors import RankwireError, lacking
from rankwire.protocol._requests import Done

from .._config_shape import spelled
from ..runtime import Call, player_key
from ._contest import Contest
from ._directory import Directory
from ._list import ListActor
from ._metadata import MetadataRules
from ._packing import unpack
from ._policy import Policy
from ._rules import is_canonical_integer
from ._settings import BoardSettings
from ._solo import Solo

_FIXED = ("order", "operator", "score", "subscore_order", "ties", "sort_key", "all_time")


def set_record(contest: Contest, call: Call, request: ops.SetRecord) -> ops.Submitted:
    if request.score is UNSET:
        raise lacking("record.set", "score")
    board, player = contest.board_for(call, request), call.caller.player(request.player)
    sent = board.policy.check(
        player, request.score, call.now_ms, request.name, None, request.subscore, request.metadata
    )
    target, key = _list_to_correct(contest, call, request), player.encode()
    board.header(call)
    door = contest.doorkeeper(call, target.season)
    with target.revealed(key):
        if (old := target.ranking.packed.get(key)) is not None:
            kept = unpack(old).metadata if sent.metadata is None else sent.metadata
            return target.apply(call, target.plan(call, "set", replace(sent, metadata=kept), True))
        # A newcomer comes in by the door, and only while it is open.
        season = board.season_to_write(call, request.season, None)
        if door is not None:
            door.check(board, key, 0)
        answer = target.apply(call, target.plan(call, "set", sent, overrules=True))
        if door is not None:
            door.admit(board, key, scored=not target.scope)
        board.note_played(call, season)
        return answer


def delete_record(contest: Contest, call: Call, request: ops.DeleteRecord) -> ops.Removed:
    player = player_key(call, request.player, contest.runtime.limits)
    source = _list_to_correct(contest, call, request)
    door = None if source.scope else contest.doorkeeper(call, source.season)
    dismissed = door is not None and door.dismiss(source.board, player)
    return ops.Removed(source.season, source.remove(player) or dismissed)


def _list_to_correct(
    contest: Contest, call: Call, request: ops.SetRecord | ops.DeleteRecord
) -> ListActor:
    contest.before_edit(call)
    found = contest.board_for(call, request).list_of(call, request.season, request.scope)
    closing = contest.has_seasons and contest.calendar(call).state.unclosed.get(found.season)
    if closing and closing.number:  # ranks must hold still until every reward is granted
        raise RankwireError("overloaded", f"the season {found.season} is being closed; try again")
    return found


def define(directory: Directory, solo: Solo, call: Call, request: ops.DefineBoard) -> ops.BoardInfo:
    name, before = solo.name, solo.board.policy
    if directory.is_declared(name):
        raise RankwireError("conflict", f"the config declares {name}; change it there")
    if "*" in name:
        raise RankwireError("bad_request", "a family of boards is declared in the config")
    try:
        MetadataRules(None, solo.runtime.limits).check(request.settings)
    except RankwireError as error:
        raise RankwireError(
            error.code, error.message.replace("metadata", "`settings`", 1)
        ) from None
    merged = ({} if solo.is_vacant else _as_definition(before)) | request.settings
    definition = {key: value for key, value in merged.items() if value is not None}
    policy = directory.definitions.policy(name, definition | _int64_bounds(definition))

    if (header := solo.board.header(call).get()) is not None:
        if solo.is_vacant:  # the config once had it
            changed = [key for key, was in header.signature.items() if policy.signature[key] != was]
        else:
            changed = [
                k for k in _FIXED if getattr(before.settings, k) != getattr(policy.settings, k)
            ]
        changed += ["season"] * (header.schedule != policy.schedule_label)
        if changed:
            raise RankwireError(
                "conflict",
                f"{name} holds scores, so its `{changed[0]}` cannot change; give it as it is, "
                "or empty the board first",
            )
    if header is not None and policy.season != before.season:
        solo.set_timer(call.now_ms)  # its job fits the timer to the new retention and grace
    solo.redefine(policy)
    return policy.settings.describe(name, None)


def _as_definition(policy: Policy) -> dict[str, Any]:
    """For a member of a family, a copy of what the family sets."""
    if policy.definition is not None:
        return policy.definition
    defaults, own = spelled(BoardSettings()), spelled(replace(policy.settings, names=None))
    return {key: value for key, value in own.items() if value != defaults[key]}


def _int64_bounds(definition: dict[str, Any]) -> dict[str, int]:
    """Those that are given as decimal strings, as `boards` shows them."""
    keys = ("min_score", "max_score") if definition.get("score") == "int64" else ()
    return {
        key: int(bound[:30])  # out of range long before it is cut
        for key in keys
        if isinstance(bound := definition.get(key), str) and is_canonical_integer(bound)
    }


def reset(solo: Solo, call: Call, request: ops.ResetBoard) -> Done:
    solo.board_for(call, request)
    solo.empty(call)
    return Done()


def delete(directory: Directory, solo: Solo, call: Call, request: ops.DeleteBoard) -> Done:
    if solo.board.header(call).get() is None:  # otherwise the config once had it
        solo.board_for(call, request)
    solo.empty(call)
    if solo.name in directory.definitions.of(solo.tenant):
        solo.redefine(None, otherwise=directory.configured(solo.tenant, solo.name))
    return Done()
