"""The reads that go to stored rows or to several contests, and so run as coroutines."""

import asyncio

import msgspec
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import (
    Boards,
    Catalog,
    Export,
    Exported,
    ExportRow,
    Placement,
    Placements,
    PlayerRecords,
    PlayerRefs,
    Rank,
    Referenced,
    Trail,
    page_size,
)

from ..contests import (
    BOARD_CATALOG,
    DEFINITIONS,
    REF_SLOTS,
    Board,
    Contest,
    StoredRef,
    history_space,
    read_board_header,
    read_summary,
    ref_key,
    refs_space,
)
from ..ranking import StoredRecord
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
    past,
    player_index_space,
    player_key,
    split,
    to_cursor,
)
from ._directory import Directory

_ASKED_AT_ONCE = 16
_EXPORT_ROWS = 256


async def boards(directory: Directory, call: Call, request: Boards) -> Catalog:
    caller = call.caller
    if call.view is not None:
        call.view.depend_on(DEFINITIONS)
    if request.board is not None:
        policy = directory.registry.readable_policy(caller, request.board)
        return Catalog([policy.settings.describe(request.board, policy.parent)])

    def shows(name: str, stored: bytes | None) -> bool:
        header = read_board_header(stored)
        return not (header and header.deleted) and directory.registry.is_visible(caller, name)

    host = directory.host
    names, cursor = await list_names(
        host, call, request, BOARD_CATALOG, directory.registry.known(caller.tenant), shows
    )
    policies = ((name, directory.registry.policy_for(caller.tenant, name)) for name in names)
    return Catalog(
        [each.settings.describe(name, each.parent) for name, each in policies if each], cursor
    )


async def player_records(directory: Directory, call: Call, request: PlayerRecords) -> Placements:
    caller, host, limits = call.caller, directory.host, directory.host.limits
    player = caller.player(request.player)
    check_name("player", player, limits.player_length)
    check_name("prefix", request.prefix, limits.board_length, may_be_empty=True)
    limit = page_size(request.limit, limits.top_max)
    space, prefix = (
        player_index_space(caller.tenant.encode(), player.encode()),
        join(player, request.prefix),
    )
    start = max(prefix, from_cursor(space, request.cursor)) if request.cursor else prefix

    keys: list[bytes] = []
    if call.view is not None:
        call.view.depend_on(space)
    reader = await host.reader.across_nodes(space, start, past(prefix))
    async for rows in host.read_scheduler.search(call, reader.pages(space, start, past(prefix))):
        keys += [key for key in rows if directory.registry.is_visible(caller, split(key)[1])]
        if len(keys) > limit:
            break

    session = Session(caller)  # of its own, so that the caller's writes do not wait for its loads

    is_another = caller.role == "player" and caller.id != player

    async def placement(key: bytes) -> Placement | None:
        _, board, season, scope = split(key)
        request = Rank(board, player, season, scope)
        if is_another and not directory.is_public(caller.tenant, request):
            request.within = "global"  # they may not see that player's bucket
        standing = await host.dispatcher.ask(session, request, call)
        if standing.entry is None:
            return None
        return Placement(board, season, scope, standing.entry, standing.total)

    records: list[Placement] = []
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
    return Placements(
        records, to_cursor(space, after(keys[asked - 1]) if asked < len(keys) else None)
    )


async def player_refs(directory: Directory, call: Call, request: PlayerRefs) -> Trail:
    board, space = await directory.find_list(call, request.season, request.scope)
    reader, player = (
        directory.host.reader,
        player_key(call, request.player, board.host.limits),
    )
    if call.view is not None:
        call.view.depend_on(space)
    [packed] = await reader.get(space, [player])
    slots = await reader.get(refs_space(space), [ref_key(player, n) for n in range(REF_SLOTS)])
    refs = [msgspec.msgpack.decode(slot, type=StoredRef) for slot in slots if slot is not None]
    as_text = board.settings.score == "int64"
    recent = [
        Referenced(ref.ref, str(ref.score) if as_text else ref.score, ref.subscore, ref.at)
        for ref in sorted(refs, key=lambda ref: -ref.submits)
    ]
    return Trail(split(space)[-2], StoredRecord(packed).record.ref if packed else None, recent)


async def export(directory: Directory, call: Call, request: Export) -> Exported:
    host = directory.host
    board, space = await directory.find_list(call, request.season, request.scope)
    start = from_cursor(space, request.cursor) if request.cursor else b""
    reader = await host.reader.of_checkpoint(space, is_new=not start)
    page: dict[bytes, bytes] = await anext(reader.pages(space, start, None, _EXPORT_ROWS + 1), {})
    resume = page.popitem()[0] if len(page) > _EXPORT_ROWS else None
    page.pop(b"", None)
    pacer = host.traffic.pacer()
    await pacer.rest()
    rows: list[ExportRow] = []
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
        stored = StoredRecord(packed)
        record = stored.record
        rows.append(
            ExportRow(
                stored.cursor.hex(),
                record.player,
                str(record.score) if board.settings.score == "int64" else record.score,
                record.subscore,
                record.updated_at,
                record.submits,
                record.name,
                record.metadata,
            )
        )
    await pacer.rest()  # encoding the page is a slice too
    return Exported(split(space)[-2], rows, to_cursor(space, resume))


_SUMMARIES_A_READ = 8


async def history(
    runtime: Runtime, directory: Directory, call: Call, request: ops.History
) -> ops.Summaries:
    limits = runtime.limits

    def bounds(contest: Contest, call: Call) -> tuple[Board, bytes, range, int]:
        """The board, the space, and the numbers of those asked for and of the last archived."""
        board = contest.board_for(call, request)
        board.space("", request.scope)
        space = history_space(board.tenant, board.name, request.scope or "")
        if call.view is not None:
            call.view.depend_on(space)
        state, keep = contest.calendar(call).state, contest.season.keep
        archived = 0 if keep is None else state.sealed - keep
        if request.season is None:
            return (
                board,
                space,
                range(1 if request.archived else archived + 1, state.sealed + 1),
                archived,
            )
        closed = contest.closed_season(call, board.season_to_read(call, request.season))
        return board, space, range(closed[0], closed[0] + 1) if closed else range(0), archived

    if call.view is None:
        await runtime.dispatcher.look(
            call, directory.to_contest, bounds
        )  # a roll may be just ahead
        await runtime.catch_up(call.caller.tenant)
    board, space, numbers, archived = await runtime.dispatcher.look(
        call, directory.to_contest, bounds
    )
    start, end = int_key(1 - numbers.stop), int_key(1 - numbers.start)
    if request.cursor:
        start = max(start, from_cursor(space, request.cursor))

    def summary(key: bytes, stored: bytes) -> list[ops.Summary]:
        return [replace(read_summary(board, stored), archived=-int_of(key) <= archived)]

    rows = runtime.reader.pages(space, start, end, _SUMMARIES_A_READ)
    size = page_size(request.limit, limits.top_max, ops.HISTORY_DEFAULT)
    return ops.Summaries(*await fill_page(space, rows, summary, size, limits.page_bytes))
