"""The ops that add scores and seats: `submit`, `increment`, `bucket.seed` and `import`."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import UNSET
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import (
    Import,
    Imported,
    ImportRow,
    Increment,
    Operator,
    RankwireError,
    Submit,
    Submitted,
    lacking,
    to_ms,
)

from ..contests import Board, BucketedList, Contest, ScoreWriter, Season, check_traits, import_once
from ..hooks import Newcomer
from ..ranking import Record
from ..runtime import Call, Cell, check_scopes, join, player_key


def submit(contest: Contest, call: Call, request: Submit) -> Submitted:
    caller, board = call.caller, contest.board_for(call, request)
    if not caller.trusted and board.settings.submit != "player":
        raise RankwireError(
            "forbidden",
            f"{board.rules_of} takes scores from servers only; "
            'set submit = "player" to change that',
        )
    if request.score is UNSET:
        raise lacking("submit", "score")
    sent = board.policy.check(
        caller.player(request.player),
        request.score,
        call.now_ms if request.at is None else to_ms(request.at),
        request.name if caller.trusted else caller.name,
        request.ref,
        request.subscore,
        request.metadata,
    )
    if board.policy.has_submit_rules:
        board.policy.check_submit(sent)
    return _write(board, call, request, board.settings.operator, sent, None)


def increment(contest: Contest, call: Call, request: Increment) -> Submitted:
    board, player = contest.board_for(call, request), call.caller.player(request.player)
    if request.delta is UNSET:
        raise lacking("increment", "delta")
    at = call.now_ms if request.at is None else to_ms(request.at)
    sent = board.policy.check(player, request.delta, at, request.name, request.ref)
    return _write(board, call, request, "increment", sent, improved=sent.score != 0)


def _write(
    board: Board,
    call: Call,
    request: Submit | Increment,
    operator: Operator,
    sent: Record,
    improved: bool | None,
) -> Submitted:
    if request.skill is not None or request.cohort is not None:
        if not (board.group.has_buckets or _keeps_buckets(board, call)):
            raise _no_buckets(board, "leave out `skill` and `cohort`")
        check_traits(request.skill, request.cohort, board.host.limits)
    # A run of writes to the same lists shares one writer. A season can end at any millisecond.
    # Without seasons a run lasts a second, after which its lists are noted as being in use again.
    contest = board.group
    place = (
        call.now_ms if contest.has_calendar else call.now_ms // 1000,
        board,
        contest.moderation.revision,
        request.season,
        request.scope,
        request.scopes,
        request.at,
    )
    if contest.run is None or contest.run[0] != place or call.pins is not None:
        scopes = check_scopes(request.scope, request.scopes, board.host.limits)
        season = board.season_to_write(
            call, request.season, None if request.at is None else sent.updated_at
        )
        contest.run = place, ScoreWriter(board, call, season, scopes)
    writer: ScoreWriter = contest.run[1]
    answers = writer.write(call, operator, sent, improved)
    if request.scopes is None:
        return answers[0]
    labelled = [replace(answers[n], scope=scope) for n, scope in enumerate(writer.scopes)]
    return replace(answers[0], lists=labelled)


def seed(contest: Contest, call: Call, request: ops.SeedBuckets) -> ops.Seeded:
    board, limits = contest.board_for(call, request), contest.host.limits
    if request.players is UNSET:
        raise lacking("bucket.seed", "players")
    if len(request.players) > limits.seed_max:
        remedy = "send them in several requests, or raise limits.seed_max"
        raise RankwireError("too_large", f"at most {limits.seed_max} players at once; {remedy}")
    newcomers: dict[bytes, Newcomer] = {}
    for each in request.players:
        named = each if isinstance(each, ops.Seed) else ops.Seed(each)
        check_traits(named.skill, named.cohort, limits)
        newcomer = Newcomer(str(named.player), named.skill, named.cohort)
        newcomers.setdefault(player_key(call, named.player, limits), newcomer)

    season = board.season_to_write(call, request.season, None)
    entry_policy = contest.entry_policy(call, season.key)
    boards = contest.boards(call) if not request.board else [board]
    lists = {own: own.list_of(call, season.key, None) for own in boards}
    targets = {own: found for own, found in lists.items() if isinstance(found, BucketedList)}
    if not targets:
        if board.settings.buckets is None:
            raise _no_buckets(board, "give it `buckets`")
        raise _no_buckets(board, "the next season will" if season.key else "seed a season instead")
    parts: dict[Board, dict[bytes, Newcomer]] = {own: {} for own in targets}
    for player, newcomer in newcomers.items():
        if (own := contest.board_of(call, request, player)) in targets:
            if entry_policy is not None:
                entry_policy.check(own, player, 0)
            parts[own][player] = newcomer
    for own in targets:
        own.header(call)
        own.season_rules(call, season.key)
    plans = {own: target.group_new(parts[own].values()) for own, target in targets.items()}
    sizes = []
    for own, groups in plans.items():
        if groups:
            own.register(call, targets[own])
            sizes += targets[own].seed(groups)
    if entry_policy is not None:
        for own, players in parts.items():
            for player in players:
                entry_policy.admit(own, player, scored=False)
    if sizes:
        board.note_played(call, season)
    return ops.Seeded(season.key, sizes, len(request.players) - sum(sizes))


def _keeps_buckets(board: Board, call: Call) -> bool:
    """Whether the running season has buckets, which the settings may have dropped since."""
    season = board.season_to_read(call, None)
    return any(own.season_rules(call, season).buckets for own in board.group.boards(call))


def _no_buckets(board: Board, remedy: str) -> RankwireError:
    return RankwireError("bad_request", f"this list of {board.rules_of} has no buckets; {remedy}")


_Checked = tuple[Board, Season, str, Record, int | None]


def import_rows(contest: Contest, call: Call, request: Import) -> Imported:
    if request.source is UNSET:
        raise lacking("import", "source")
    named = contest.board_for(call, request)
    if (
        source := named.policy.source
    ) is not None:  # or its rows would pass the check, and be spent
        source.refuse()
    writers: dict[tuple[Board, Season, str], ScoreWriter] = {}

    def check(row: ImportRow) -> _Checked:
        board = contest.board_of(call, request, str(row.player).encode())
        at = None if row.at is None else to_ms(row.at)
        sent = board.policy.check(
            str(row.player),
            row.score,
            call.now_ms if at is None else at,
            row.name,
            None,
            row.subscore,
            row.metadata,
        )
        board.policy.check_submit(sent)
        contest.moderation.admit(sent.player.encode(), None, board.rules_of)
        board.space("", row.scope)
        reached_ms = None if row.reached_at is None else to_ms(row.reached_at)
        return board, board.season_to_write(call, request.season, at), row.scope, sent, reached_ms

    def load(rows: Iterable[_Checked]) -> None:
        places, spaces = {row[:3] for row in rows}, defaultdict[Board, list[bytes]](list)
        for board, season, scope in places:
            spaces[board] += board.spaces_to_write(call, season, [scope])
        for board, own in spaces.items():
            board.lists(call, own)  # all at once, so that they load side by side
        for board, season, scope in places:
            writers[board, season, scope] = ScoreWriter(board, call, season, [scope])

    def apply(row: _Checked) -> None:
        board, _, _, sent, reached_ms = row
        writers[row[:3]].write(call, board.settings.operator, sent, reached_ms=reached_ms)

    named.named_season(request.season)
    named.header(call)
    imports = join("imports", contest.tenant, named.name if request.board else contest.stored_name)
    progress = Cell.key_of(imports, request.source.encode())
    return import_once(contest, call, request, progress, check, load, apply)
