"""These ops read boards. Those that one contest answers from memory come first."""

import asyncio
from functools import partial

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, contest_named, lacking, page_size, quote

from ..contests import (
    BOARD_CATALOG,
    DEFINITIONS,
    REF_SLOTS,
    Board,
    BucketedList,
    Contest,
    ListActor,
    NameTables,
    Season,
    StoredRef,
    check_own_bucket,
    export_row,
    history_space,
    read_board_header,
    read_summary,
    ref_key,
    refs_space,
    show_ranks,
)
from ..ranking import Ranking, StoredRecord
from ..runtime import (
    Call,
    Runtime,
    Session,
    after,
    check_name,
    fill_page,
    from_cursor,
    int_key,
    int_of,
    join,
    list_names,
    list_scopes,
    past,
    player_index_space,
    player_key,
    split,
    to_cursor,
)
from ._directory import Directory

_ASKED_AT_ONCE = 16
_EXPORT_ROWS = 256
_SUMMARIES_A_READ = 8


def top(contest: Contest, call: Call, request: ops.Top) -> ops.Page:
    limits = contest.host.limits
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    ranking, bucket, player = source.ranking, None, b""
    if request.within == "bucket":
        player = player_key(call, request.player, limits)
        ranking, bucket = _within(board, source, call, request, player)
    start, total = request.offset, len(ranking)
    if request.cursor is not None:
        if start:
            raise RankwireError("bad_request", "give `offset` or `cursor`, not both")
        # The cursor is a sort key, not an index, so it keeps its place while others move.
        start = ranking.index_after(from_cursor(source.space, request.cursor))
    size = page_size(request.limit, limits.top_max, limits.top_default)
    entries, last, truncated = ranking.page(start, size, limits.page_bytes)
    # A cursor, and the size of the next record, can each move an end of the page.
    if call.view is not None and request.cursor is None and not truncated:
        _show(call, source, ranking, entries, bucket, player)
    return ops.Page(source.season, entries, total, to_cursor(source.space, last), truncated, bucket)


def rank(contest: Contest, call: Call, request: ops.Rank) -> ops.Standing:
    player = player_key(call, request.player, contest.host.limits)
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    ranking, bucket = _within(board, source, call, request, player)
    entry, percentile = ranking.standing(player)
    if request.banned:
        _check_may_see_banned(call)
        if (hidden := source.hidden_entry(player)) is not None:
            return ops.Standing(source.season, hidden, len(source.ranking), None, banned=True)
    if call.view is not None:
        _show(call, source, ranking, [entry] if entry else [], bucket, player)
    return ops.Standing(source.season, entry, len(ranking), percentile, bucket)


def _check_may_see_banned(call: Call) -> None:
    if not call.caller.trusted:
        raise RankwireError("forbidden", "only a server can see banned players; leave out `banned`")


def around(contest: Contest, call: Call, request: ops.Around) -> ops.Neighbours:
    limits = contest.host.limits
    player = player_key(call, request.player, limits)
    board = contest.board_for(call, request)
    source = board.list_to_read(call, request.season, request.scope)
    ranking, bucket = _within(board, source, call, request, player)
    radius = min(request.radius, limits.radius_max)
    entries, rank, truncated = ranking.neighbours(player, radius, limits.page_bytes)
    if call.view is not None:
        _show(call, source, ranking, entries, bucket, player)
    return ops.Neighbours(source.season, entries, rank, len(ranking), truncated, bucket)


def subset(contest: Contest, call: Call, request: ops.Subset) -> ops.Selection:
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
    show_ranks(call, source, entries)
    return ops.Selection(source.season, entries, len(source.ranking), truncated)


def _show(
    call: Call,
    source: ListActor,
    ranking: Ranking,
    entries: list[ops.Entry],
    bucket: int | None,
    player: bytes,
) -> None:
    # A player with no record can gain or lose a seat in a bucket, while no rank changes.
    if ranking is source.ranking or player in source.ranking:
        show_ranks(call, source, entries, bucket, player or None)


def _within(
    board: Board,
    source: ListActor,
    call: Call,
    request: ops.Top | ops.Rank | ops.Around,
    player: bytes,
) -> tuple[Ranking, int | None]:
    if request.within == "global":
        return source.ranking, None
    # A caller who names the parent need not know whether their own board has buckets.
    names_parent = board.policy.parent is not None and contest_named(request) is not None
    if request.within and not (names_parent or isinstance(source, BucketedList)):
        raise RankwireError("bad_request", "this list has no buckets; leave out `within`")
    if isinstance(source, BucketedList) and not board.settings.public:
        check_own_bucket(call.caller, player.decode())  # the settings may have lost `buckets`
    return source.table_of(player)


def name_tables(contest: Contest, call: Call, request: ops.SearchPlayers) -> NameTables:
    is_league = contest.address[0] == "league"
    is_whole = is_league and not request.board
    boards = contest.boards(call) if is_whole else [contest.board_for(call, request)]
    lists = {each.name: each.list_to_read(call, request.season, request.scope) for each in boards}
    return {name if is_league else None: each.ranking for name, each in lists.items()}


def season_info(contest: Contest, call: Call, request: ops.Season) -> ops.SeasonInfo:
    board = contest.board_for(call, request)
    named = board.named_season(request.season)
    if not contest.has_calendar:
        return ops.SeasonInfo(named or "", 0, 0)
    season: Season | None = contest.current_season(call)
    ended = contest.calendar(call).state.ended(call.now_ms)
    closing = [each.key for each in sorted(ended, key=lambda each: each.times)[::-1]]
    if named == "":
        return ops.SeasonInfo("", 0, 0, closing=closing)
    if season and named is not None and named != season.key:
        closed = contest.closed_season(call, named)
        season = contest.calendar(call).find(named) if closed is None else closed[1]
    if season is None and contest.has_seasons:
        remedy = "`history` lists the closed ones"
        raise RankwireError("not_found", f"{contest.name} knows no season {quote(named)}; {remedy}")
    if season is None or not season.key:
        return ops.SeasonInfo(named or "", 0, 0, closing=closing)
    rules = board.season_rules(call, season.key)
    bucket_size = rules.buckets.size if rules.buckets else None
    return ops.SeasonInfo(season.key, *season.times, bucket_size, rules.rewards, closing)


# Reads of stored rows or of several contests. They are coroutines.


async def boards(directory: Directory, call: Call, request: ops.Boards) -> ops.Catalog:
    caller, host, registry = call.caller, directory.host, directory.registry
    if call.view is not None:
        call.view.depend_on(DEFINITIONS)
    if request.board is not None:
        policy = registry.readable_policy(caller, request.board)
        return ops.Catalog([policy.settings.describe(request.board, policy.parent, caller.role)])

    def shows(name: str, stored: bytes | None) -> bool:
        header = read_board_header(stored)
        return not (header and header.deleted) and registry.is_visible(caller, name)

    known = registry.known(caller.tenant)
    names, cursor = await list_names(host, call, request, BOARD_CATALOG, known, shows)
    policies = ((name, registry.policy_for(caller.tenant, name)) for name in names)
    described = [
        each.settings.describe(name, each.parent, caller.role) for name, each in policies if each
    ]
    return ops.Catalog(described, cursor)


async def scopes(directory: Directory, call: Call, request: ops.ListScopes) -> ops.Scopes:
    if request.league is not None and not request.board:
        raise RankwireError("bad_request", "each division has its own scopes; give one as `board`")
    board, main = await directory.find_list(call, request.season, None)
    lists, season = join("lists", board.tenant, board.name), join(split(main)[-2], "")
    return await list_scopes(directory.host, call, lists, season)


async def player_records(
    directory: Directory, call: Call, request: ops.PlayerRecords
) -> ops.Placements:
    caller, host, limits = call.caller, directory.host, directory.host.limits
    player = caller.player(request.player)
    if request.banned:
        _check_may_see_banned(call)
    check_name("player", player, limits.player_length)
    check_name("prefix", request.prefix, limits.board_length, may_be_empty=True)
    limit = page_size(request.limit, limits.top_max)
    space = player_index_space(caller.tenant.encode(), player.encode())
    prefix = join(player, request.prefix)
    start = max(prefix, from_cursor(space, request.cursor)) if request.cursor else prefix

    keys: list[bytes] = []
    if call.view is not None:
        call.view.depend_on(space)
    reader = await host.reader.across_nodes(space, start, past(prefix))
    async for rows in host.read_scheduler.search(call, reader.pages(space, start, past(prefix))):
        keys += [key for key in rows if directory.registry.is_visible(caller, split(key)[1])]
        if len(keys) > limit:
            break

    session = Session(caller)  # a new one, so the caller's writes do not wait for its loads
    with_banned = request.banned
    is_another = caller.role == "player" and caller.id != player

    async def placement(key: bytes) -> ops.Placement | None:
        _, board, season, scope = split(key)
        request = ops.Rank(board, player, season, scope, banned=with_banned)
        if is_another and not directory.is_public(caller.tenant, request):
            request.within = "global"  # they may not see that player's bucket
        standing = await host.dispatcher.ask(session, request, call)
        if standing.entry is None:
            return None
        return ops.Placement(board, season, scope, standing.entry, standing.total, standing.banned)

    records: list[ops.Placement] = []
    asked = size_bytes = 0
    try:
        while asked < min(limit, len(keys)) and size_bytes < limits.page_bytes:
            some = keys[asked : min(asked + _ASKED_AT_ONCE, limit)]
            found = list(filter(None, await asyncio.gather(*map(placement, some))))
            records += found
            asked += len(some)
            size_bytes += len(msgspec.msgpack.encode(found))
    finally:
        host.dispatcher.waiting_reads.abandon(session)
    resume = after(keys[asked - 1]) if asked < len(keys) else None
    return ops.Placements(records, to_cursor(space, resume))


async def player_refs(directory: Directory, call: Call, request: ops.PlayerRefs) -> ops.Trail:
    board, space = await directory.find_list(call, request.season, request.scope)
    reader, player = directory.host.reader, player_key(call, request.player, board.host.limits)
    if call.view is not None:
        call.view.depend_on(space)
    [packed] = await reader.get(space, [player])
    slots = await reader.get(refs_space(space), [ref_key(player, n) for n in range(REF_SLOTS)])
    refs = [msgspec.msgpack.decode(slot, type=StoredRef) for slot in slots if slot is not None]
    as_text = board.settings.score == "int64"
    recent = [
        ops.Referenced(ref.ref, str(ref.score) if as_text else ref.score, ref.subscore, ref.at)
        for ref in sorted(refs, key=lambda ref: -ref.submits)
    ]
    return ops.Trail(split(space)[-2], StoredRecord(packed).record.ref if packed else None, recent)


async def export(directory: Directory, call: Call, request: ops.Export) -> ops.Exported:
    host = directory.host
    board, space = await directory.find_list(call, request.season, request.scope)
    start = from_cursor(space, request.cursor) if request.cursor else b""
    reader = await host.reader.of_checkpoint(space, is_new=not start)
    page: dict[bytes, bytes] = await anext(reader.pages(space, start, None, _EXPORT_ROWS + 1), {})
    resume = page.popitem()[0] if len(page) > _EXPORT_ROWS else None
    page.pop(b"", None)
    pacer = host.traffic.pacer()
    await pacer.rest()
    rows: list[ops.ExportRow] = []
    size_bytes = 0
    for player, packed in page.items():
        if size_bytes >= host.limits.page_bytes:
            resume = player
            break
        if pacer.due:
            await pacer.rest()
        if board.group.moderation.is_banned(player, board.rules_of):
            continue
        size_bytes += len(packed)
        rows.append(export_row(board, packed))
    await pacer.rest()  # encoding the page takes a time slice too
    return ops.Exported(split(space)[-2], rows, to_cursor(space, resume))


async def history(
    runtime: Runtime, directory: Directory, call: Call, request: ops.History
) -> ops.Summaries:
    limits = runtime.limits

    def bounds(contest: Contest, call: Call) -> tuple[Board, bytes, range, int]:
        """Return the board, the space, the seasons' numbers, and the last archived number."""
        board = contest.board_for(call, request)
        board.space("", request.scope)
        space = history_space(board.tenant, board.name, request.scope or "")
        if call.view is not None:
            call.view.depend_on(space)
        state, keep = contest.calendar(call).state, contest.season.keep
        archived = 0 if keep is None else state.sealed - keep
        if request.season is None:
            first = 1 if request.archived else archived + 1
            return board, space, range(first, state.sealed + 1), archived
        closed = contest.closed_season(call, board.season_to_read(call, request.season))
        return board, space, range(closed[0], closed[0] + 1) if closed else range(0), archived

    look = partial(runtime.dispatcher.look, call, directory.to_contest, bounds)
    if call.view is None:
        await look()  # this waits for a roll that the caller has sent just before
        await runtime.catch_up(call.caller.tenant)
    board, space, numbers, archived = await look()
    start, end = int_key(1 - numbers.stop), int_key(1 - numbers.start)
    if request.cursor:
        start = max(start, from_cursor(space, request.cursor))

    def summary(key: bytes, stored: bytes) -> list[ops.Summary]:
        return [replace(read_summary(board, stored), archived=-int_of(key) <= archived)]

    rows = runtime.reader.pages(space, start, end, _SUMMARIES_A_READ)
    size = page_size(request.limit, limits.top_max, ops.HISTORY_DEFAULT)
    return ops.Summaries(*await fill_page(space, rows, summary, size, limits.page_bytes))
