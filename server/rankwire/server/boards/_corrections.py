"""`record.set` and `record.delete`, which put right every list that the same writes reached."""

from msgspec import UNSET
from msgspec.structs import replace

from rankwire.protocol import DeleteRecord, ListName, Removed, SetRecord, Submitted, lacking

from ..contests import (
    OPEN,
    Board,
    Contest,
    Correction,
    ListKey,
    PlayerLists,
    corrected,
    fetch_player_lists,
    is_same_write,
)
from ..ranking import Record, add_amount, beats, is_tied
from ..runtime import Call, player_key


def set_record(contest: Contest, call: Call, request: SetRecord) -> Submitted:
    if request.score is UNSET:
        raise lacking("record.set", "score")
    board, player = contest.board_for(call, request), call.caller.player(request.player)
    sent = board.policy.check(
        player, request.score, call.now_ms, request.name, None, request.subscore, request.metadata
    )
    correction, named = _begin(contest, call, request, player.encode(), sent)
    entry_policy, season = contest.entry_policy(call, named[0]), None
    if (
        named not in correction.lists.records
    ):  # a newcomer comes in by the entry_policy, while it is open
        season = board.season_to_write(call, request.season, None)
        if entry_policy is not None:
            entry_policy.check(board, correction.player, 0)
        contest.before_first_score(call, season)
    correction.prepare(call)

    results = correction.apply(call)
    if season is not None:
        if entry_policy is not None:
            entry_policy.admit(board, correction.player, scored=not named[1])
        board.note_played(call, season)
    answer = results[named]
    assert isinstance(answer, Submitted)
    return replace(answer, changed=[ListName(*key) for key in results])


def delete_record(contest: Contest, call: Call, request: DeleteRecord) -> Removed:
    player = player_key(call, request.player, contest.host.limits)
    correction, named = _begin(contest, call, request, player, None)
    entry_policies = {
        key: contest.entry_policy(call, key[0]) for key in correction.changed if not key[1]
    }
    correction.prepare(call)

    results = correction.apply(call)
    for key, entry_policy in entry_policies.items():
        if entry_policy is not None and isinstance(results[key], bool):
            results[key] = entry_policy.dismiss(correction.board, player) or results[key]
    changed = [ListName(*key) for key, result in results.items() if result]
    return Removed(named[0], bool(results.get(named, changed)), changed)


def _begin(
    contest: Contest,
    call: Call,
    request: SetRecord | DeleteRecord,
    player: bytes,
    sent: Record | None,
) -> tuple[Correction, ListKey]:
    """The correction that a request asks for, and the list that it names."""
    contest.before_edit(call)
    board = contest.board_for(call, request)
    target = board.list_of(call, request.season, request.scope)
    named, [lists] = (target.season, target.scope), fetch_player_lists(call, player, board)
    correction = Correction(board, player, lists)

    def change(keys: list[ListKey], new: Record | None) -> None:
        for key in keys:
            correction.change(*key, new and _in_place_of(board, lists.records.get(key), new))

    if request.only:
        change([named], sent)
        return correction, named
    source = _running_source(board, lists, named, sent)
    if source is None or sent is not None:
        change(_same_score(lists, named), sent)
    if source is not None:
        # A score that the other seasons account for was not made in this one.
        others = corrected(board, lists, *source, None)
        is_theirs = others and sent and not beats(board.settings, sent, others)
        change(_same_score(lists, source), None if is_theirs else sent)
    correction.carry_to_all_time()
    return correction, named


def _running_source(
    board: Board, lists: PlayerLists, named: ListKey, new: Record | None
) -> ListKey | None:
    """The running season's list, if it made the all-time record that is deleted or made worse.

    To raise an all-time record, as with one from before the board began, disowns no write.
    """
    (season, scope), old = named, lists.records.get(named)
    if season or old is None or (new is not None and not beats(board.settings, old, new)):
        return None
    running = ((each, scope) for each, number in lists.feeding.items() if number == OPEN)
    return next((key for key in running if is_same_write(lists.records.get(key), old)), None)


def _same_score(lists: PlayerLists, named: ListKey) -> list[ListKey]:
    """A list, and the others of its season that hold the same score for the same reason."""
    records, (season, scope) = lists.records, named
    if (old := records.get(named)) is None:
        return [named]
    scopes = lists.scopes_in(season)
    if is_same_write(records.get((season, "")), old):  # a game may send a score once for each scope
        scopes = [each for each in scopes if is_tied(records[season, each], old)]
    else:
        scopes = [each for each in scopes if is_same_write(records[season, each], old)]
    return [named, *((season, each) for each in scopes if each != scope)]


def _in_place_of(board: Board, old: Record | None, sent: Record) -> Record:
    """A correction is no submit, and keeps the metadata unless it has some."""
    metadata = old.metadata if old and sent.metadata is None else sent.metadata
    record = replace(sent, submits=old.submits if old else 0, metadata=metadata)
    if board.policy.adds:  # as an exact total, which later amounts start from
        return add_amount(board.settings, replace(record, score=0), sent.score)
    return record
