"""The reads that one contest answers: `top`, `rank`, `around`, `subset` and `season`."""

from msgspec import UNSET
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import (
    Around,
    Neighbours,
    Page,
    Rank,
    RankwireError,
    Selection,
    Standing,
    Subset,
    Top,
    contest_named,
    lacking,
    page_size,
    quote,
)

from ..contests import Board, BucketedList, Contest, ListActor, Season, check_own_bucket
from ..ranking import Ranking
from ..runtime import Call, from_cursor, player_key, to_cursor


def top(contest: Contest, call: Call, request: Top) -> Page:
    limits = contest.host.limits
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    ranking, bucket = source.ranking, None
    if request.within == "bucket":
        ranking, bucket = _within(
            board, source, call, request, player_key(call, request.player, limits)
        )
    start, total = request.offset, len(ranking)
    if request.cursor is not None:
        if start:
            raise RankwireError("bad_request", "give `offset` or `cursor`, not both")
        # The cursor is a sort key, not an index, so it keeps its place while others move.
        start = ranking.index_after(from_cursor(source.space, request.cursor))
    size = page_size(request.limit, limits.top_max, limits.top_default)
    entries, last, truncated = ranking.page(start, size, limits.page_bytes)
    return Page(source.season, entries, total, to_cursor(source.space, last), truncated, bucket)


def rank(contest: Contest, call: Call, request: Rank) -> Standing:
    player = player_key(call, request.player, contest.host.limits)
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    ranking, bucket = _within(board, source, call, request, player)
    entry, percentile = ranking.standing(player)
    return Standing(source.season, entry, len(ranking), percentile, bucket)


def around(contest: Contest, call: Call, request: Around) -> Neighbours:
    limits = contest.host.limits
    player = player_key(call, request.player, limits)
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    ranking, bucket = _within(board, source, call, request, player)
    entries, rank, truncated = ranking.neighbours(
        player, min(request.radius, limits.radius_max), limits.page_bytes
    )
    return Neighbours(source.season, entries, rank, len(ranking), truncated, bucket)


def subset(contest: Contest, call: Call, request: Subset) -> Selection:
    limits = contest.host.limits
    if request.players is UNSET:
        raise lacking("subset", "players")
    named = request.players[: limits.subset_max]
    players = {player_key(call, player, limits) for player in named}
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    found, truncated = source.ranking.select(players, limits.page_bytes)
    entries = [replace(entry, position=position) for position, entry in enumerate(found, 1)]
    truncated |= len(named) < len(request.players)
    return Selection(source.season, entries, len(source.ranking), truncated)


def _within(
    board: Board, source: ListActor, call: Call, request: Top | Rank | Around, player: bytes
) -> tuple[Ranking, int | None]:
    if request.within == "global":
        return source.ranking, None
    # A caller who names the parent need not know whether their own board has buckets.
    names_parent = board.policy.parent is not None and contest_named(request) is not None
    if request.within and not (names_parent or isinstance(source, BucketedList)):
        raise RankwireError("bad_request", "this list has no buckets; leave out `within`")
    if isinstance(source, BucketedList) and not board.settings.public:
        check_own_bucket(call.caller, player.decode())  # the settings may have dropped `buckets`
    return source.table_of(player)


def season_info(contest: Contest, call: Call, request: ops.Season) -> ops.SeasonInfo:
    board = contest.board_for(call, request)
    named = board.named_season(request.season)
    if not contest.has_calendar or named == "":
        return ops.SeasonInfo(named or "", 0, 0)
    season: Season | None = contest.current_season(call)
    if season and named is not None and named != season.key:
        closed = contest.closed_season(call, named)
        season = contest.calendar(call).find(named) if closed is None else closed[1]
    if season is None and not contest.has_seasons:
        return ops.SeasonInfo(named or "", 0, 0)
    if season is None:
        remedy = "`history` lists the closed ones"
        raise RankwireError("not_found", f"{contest.name} knows no season {quote(named)}; {remedy}")
    if not season.key:
        return ops.SeasonInfo("", 0, 0)
    shape = board.season_rules(call, season.key)
    bucket_size = shape.buckets.size if shape.buckets else None
    return ops.SeasonInfo(season.key, *season.times, bucket_size, shape.rewards)
