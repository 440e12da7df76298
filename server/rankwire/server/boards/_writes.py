"""These ops write scores and seats: `submit`, `increment`, seeding and corrections."""

from msgspec import UNSET, Struct
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, Submitted, lacking, quote, to_ms

from ..contests import (
    OPEN,
    Board,
    BucketedList,
    Contest,
    Correction,
    ListKey,
    PlayerLists,
    ScoreWriter,
    check_traits,
    corrected,
    fetch_player_lists,
    is_same_write,
)
from ..hooks import Newcomer
from ..ranking import Record, add_amount, beats, is_tied
from ..runtime import Call, check_scopes, player_key


class _KeptWriter(Struct):
    """Consecutive writes to the same lists share one writer."""

    writer: ScoreWriter
    board: Board
    season: str | None  # this and the next three are the request's
    scope: str | None
    scopes: list[str] | None
    at: int | str | None
    since_ms: int
    until_ms: int
    bans_revision: int


def submit(contest: Contest, call: Call, request: ops.Submit) -> Submitted:
    caller = call.caller
    if caller.trusted:
        board, player, name = contest.board_for(call, request), request.player, request.name
    else:
        board, player, name = _board_for_player(contest, call, request), caller.id, caller.name
    if request.score is UNSET:
        raise lacking("submit", "score")
    sent = board.policy.check(
        player if type(player) is str else caller.player(player),
        request.score,
        call.now_ms if request.at is None else to_ms(request.at),
        name,
        request.ref,
        request.subscore,
        request.metadata,
    )
    if board.policy.has_submit_rules:
        board.policy.check_submit(sent)
    return _writer(board, call, request, sent).write(call, board.settings.operator, sent)


def _board_for_player(contest: Contest, call: Call, request: ops.Submit) -> Board:
    """Check what a player's token allows."""
    caller = call.caller
    if request.player is not None:
        caller.check_is(request.player, "submits")
    if request.at is not None:
        raise RankwireError("forbidden", "only a server can date a score; leave out `at`")
    if request.skill is not None or request.cohort is not None:
        raise RankwireError("forbidden", "only a server can give `skill` or `cohort`")
    for scope in request.scopes or (request.scope,):
        if scope and scope not in caller.scopes:
            raise RankwireError(
                "forbidden", f"the scope {quote(scope)} is not among the token's `scopes`"
            )
    board = contest.board_for(call, request)
    if board.settings.submit != "player":
        raise RankwireError(
            "forbidden",
            f"{board.rules_of} takes scores from servers only; "
            'set submit = "player" to change that',
        )
    return board


def increment(contest: Contest, call: Call, request: ops.Increment) -> Submitted:
    board, player = contest.board_for(call, request), call.caller.player(request.player)
    if request.delta is UNSET:
        raise lacking("increment", "delta")
    at = call.now_ms if request.at is None else to_ms(request.at)
    sent = board.policy.check(player, request.delta, at, request.name, request.ref)
    return _writer(board, call, request, sent).write(call, "increment", sent, sent.score != 0)


def _writer(
    board: Board, call: Call, request: ops.Submit | ops.Increment, sent: Record
) -> ScoreWriter:
    """Return the writer that the last request left, if it fits this one. Otherwise make one."""
    if request.skill is not None or request.cohort is not None:
        if not (board.group.has_buckets or _keeps_buckets(board, call)):
            raise _no_buckets(board, "leave out `skill` and `cohort`")
        check_traits(request.skill, request.cohort, board.host.limits)
    contest = board.group
    kept: _KeptWriter | None = contest.kept
    if (
        kept is not None
        and kept.board is board
        and kept.season == request.season
        and kept.scope == request.scope
        and kept.scopes == request.scopes
        and kept.at == request.at
        and request.made_at is None
        and kept.since_ms <= call.now_ms < kept.until_ms
        and kept.bans_revision == contest.moderation.revision
        and call.pins is None
    ):
        return kept.writer
    scopes = check_scopes(request.scope, request.scopes, board.host.limits)
    at_ms = None if request.at is None else sent.updated_at
    is_late = at_ms is None and request.made_at is not None
    if is_late:  # this chooses the season, but wins no tie: a player's device can say any time
        at_ms = call.made_at_ms
    season = board.season_to_write(call, request.season, at_ms)
    writer = ScoreWriter(board, call, season, scopes, labels=request.scopes is not None)
    if is_late:
        return writer
    until_ms = writer.valid_until(call) if at_ms is None else call.now_ms + 1  # grace may end
    place = request.season, request.scope, request.scopes, request.at
    revision = contest.moderation.revision
    contest.kept = _KeptWriter(writer, board, *place, call.now_ms, until_ms, revision)
    return writer


def seed(contest: Contest, call: Call, request: ops.SeedBuckets) -> ops.Seeded:
    board, limits = contest.board_for(call, request), contest.host.limits
    if request.players is UNSET:
        raise lacking("bucket.seed", "players")
    if len(request.players) > limits.seed_max:
        remedy = "send them in several requests, or raise limits.seed_max"
        raise RankwireError("too_large", f"at most {limits.seed_max} players at once; {remedy}")
    newcomers: dict[bytes, Newcomer] = {}
    for given in request.players:
        named = given if isinstance(given, ops.Seed) else ops.Seed(given)
        check_traits(named.skill, named.cohort, limits)
        newcomer = Newcomer(str(named.player), named.skill, named.cohort)
        newcomers.setdefault(player_key(call, named.player, limits), newcomer)

    season = board.season_to_write(call, request.season, call.made_at_ms)
    entry_policy = contest.entry_policy(call, season.key)
    boards = contest.boards(call) if not request.board else [board]
    lists = {each: each.list_of(call, season.key, None) for each in boards}
    targets = {each: found for each, found in lists.items() if isinstance(found, BucketedList)}
    if not targets:
        if board.settings.buckets is None:
            raise _no_buckets(board, "give it `buckets`")
        raise _no_buckets(board, "the next season will" if season.key else "seed a season instead")
    parts: dict[Board, dict[bytes, Newcomer]] = {each: {} for each in targets}
    for player, newcomer in newcomers.items():
        if (each := contest.board_of(call, request, player)) in targets:
            if entry_policy is not None:
                entry_policy.check(each, player, 0)
            parts[each][player] = newcomer
    for each in targets:
        each.header(call)
        each.season_rules(call, season.key)
    plans = {each: target.group_new(parts[each].values()) for each, target in targets.items()}
    sizes = []
    for each, groups in plans.items():
        if groups:
            each.register(call, targets[each])
            sizes += targets[each].seed(groups)
    if entry_policy is not None:
        for each, players in parts.items():
            for player in players:
                entry_policy.admit(each, player, scored=False)
    if sizes:
        board.note_played(call, season)
    return ops.Seeded(season.key, sizes, len(request.players) - sum(sizes))


def _keeps_buckets(board: Board, call: Call) -> bool:
    """Tell whether the running season has buckets. The settings may have dropped them since."""
    season = board.season_to_read(call, None)
    return any(each.season_rules(call, season).buckets for each in board.group.boards(call))


def _no_buckets(board: Board, remedy: str) -> RankwireError:
    return RankwireError("bad_request", f"this list of {board.rules_of} has no buckets; {remedy}")


# Corrections. They change every list that the same writes reached.


def set_record(contest: Contest, call: Call, request: ops.SetRecord) -> Submitted:
    if request.score is UNSET:
        raise lacking("record.set", "score")
    board, player = contest.board_for(call, request), call.caller.player(request.player)
    sent = board.policy.check(
        player, request.score, call.now_ms, request.name, None, request.subscore, request.metadata
    )
    correction, named = _begin(contest, call, request, player.encode(), sent)
    entry_policy, season = contest.entry_policy(call, named[0]), None
    if named not in correction.lists.records:  # a new player needs an open season, and entry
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
    return replace(answer, changed=[ops.ListName(*key) for key in results])


def delete_record(contest: Contest, call: Call, request: ops.DeleteRecord) -> ops.Removed:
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
    changed = [ops.ListName(*key) for key, result in results.items() if result]
    return ops.Removed(named[0], bool(results.get(named, changed)), changed)


def preview_record(contest: Contest, call: Call, request: ops.PreviewRecord) -> ops.ListChanges:
    board, player = contest.board_for(call, request), call.caller.player(request.player)
    key, sent = player_key(call, player, contest.host.limits), None
    if request.score is not None:
        sent = board.policy.check(player, request.score, call.now_ms, None, None, request.subscore)
    correction, named = _begin(contest, call, request, key, sent)
    if sent is not None and named not in correction.lists.records:
        board.season_to_write(call, request.season, None)

    def shown(record: Record | None) -> ops.Score | None:
        is_text = board.settings.score == "int64"
        return None if record is None else str(record.score) if is_text else record.score

    pairs = (
        (name, correction.lists.records.get(name), new) for name, new in correction.changed.items()
    )
    return ops.ListChanges(
        [ops.ListChange(*name, shown(old), shown(new)) for name, old, new in pairs if old or new]
    )


def _begin(
    contest: Contest,
    call: Call,
    request: ops.SetRecord | ops.DeleteRecord | ops.PreviewRecord,
    player: bytes,
    sent: Record | None,
) -> tuple[Correction, ListKey]:
    """Return the correction that a request asks for, and the list that the request names."""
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
        # If other seasons explain the new score, remove the record from this season.
        others = corrected(board, lists, *source, None)
        is_theirs = others and sent and not beats(board.settings, sent, others)
        change(_same_score(lists, source), None if is_theirs else sent)
    correction.carry_to_all_time()
    return correction, named


def _running_source(
    board: Board, lists: PlayerLists, named: ListKey, new: Record | None
) -> ListKey | None:
    """Return the running season's list, if it made the all-time record that gets worse or goes.

    A better all-time record, such as one from before the board began, does not make any write
    wrong.
    """
    (season, scope), old = named, lists.records.get(named)
    if season or old is None or (new is not None and not beats(board.settings, old, new)):
        return None
    running = ((each, scope) for each, number in lists.feeding.items() if number == OPEN)
    return next((key for key in running if is_same_write(lists.records.get(key), old)), None)


def _same_score(lists: PlayerLists, named: ListKey) -> list[ListKey]:
    """Return a list, and the others of its season that got the same score from the same write."""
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
    """A correction does not count as a submit. It keeps the metadata unless it brings its own."""
    metadata = old.metadata if old and sent.metadata is None else sent.metadata
    record = replace(sent, submits=old.submits if old else 0, metadata=metadata)
    if board.policy.adds:  # store an exact total, which later amounts are added to
        return add_amount(board.settings, replace(record, score=0), sent.score)
    return record
