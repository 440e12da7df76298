"""Reads that no one actor can answer: `boards`, `player.records` and `player.refs`."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from rankwire.protocol._boards import (
    Boards,
    Catalog,
    Placement,
    Placements,
    PlayerRecords,
    PlayerRefs,
    Rank,
    Referenced,
    Trail,
)

from ..runtime import Call, Session, after, check_name, past
from ._directory import Directory
from ._packing import unpack
from ._spaces import (
    CATALOG,
    REF_SLOTS,
    StoredRef,
    from_cursor,
    index_space,
    join,
    read_header,
    ref_key,
    refs_space,
    split,
    to_cursor,
)

_RECORDS_DEFAULT = 100
_ASKED_AT_ONCE = 16


async def boards(directory: Directory, call: Call, request: Boards) -> Catalog:
    caller, limits = call.caller, directory.runtime.limits
    if request.board is not None:
        return Catalog([directory.to_read(caller, request).settings.describe(request.board)])
    check_name("prefix", request.prefix, limits.board_length, may_be_empty=True)
    limit = min(request.limit, limits.top_max) if request.limit > 0 else limits.top_max
    prefix = join(caller.tenant, request.prefix)
    start = max(prefix, from_cursor(CATALOG, request.cursor)) if request.cursor else prefix

    names: set[str] = set()
    async for key, stored in _rows(directory, call, CATALOG, start, past(prefix)):
        name, header = split(key)[1], read_header(stored)
        if header and not header.deleted and directory.is_visible(caller, name):
            names.add(name)
            if len(names) > limit:
                break
    names.update(
        name
        for name in directory.declared
        if start <= join(caller.tenant, name) < past(prefix) and directory.is_visible(caller, name)
    )
    page = sorted(names)[:limit]
    resume = after(join(caller.tenant, page[-1])) if len(names) > limit else None
    described = [
        policy.settings.describe(n)
        for n in page
        if (policy := directory.policy_for(caller.tenant, n))
    ]
    return Catalog(described, to_cursor(CATALOG, resume))


async def player_records(directory: Directory, call: Call, request: PlayerRecords) -> Placements:
    caller, runtime, limits = call.caller, directory.runtime, directory.runtime.limits
    player = caller.player(request.player)
    check_name("player", player, limits.player_length)
    check_name("prefix", request.prefix, limits.board_length, may_be_empty=True)
    limit = min(request.limit if request.limit > 0 else _RECORDS_DEFAULT, limits.top_max)
    space, prefix = index_space(caller.tenant, player.encode()), join(player, request.prefix)
    start = max(prefix, from_cursor(space, request.cursor)) if request.cursor else prefix

    keys: list[bytes] = []
    async for key, _ in _rows(directory, call, space, start, past(prefix)):
        if directory.is_visible(caller, split(key)[1]):
            keys.append(key)
            if len(keys) > limit:
                break

    session = Session(caller)  # of its own, so that the caller's writes do not wait for its loads

    async def placement(key: bytes) -> Placement | None:
        _, board, season, scope = split(key)
        standing = await runtime.ask(session, Rank(board, player, season, scope), call)
        if standing.entry is None:
            return None
        return Placement(board, season, scope, standing.entry, standing.total)

    records: list[Placement] = []
    asked = size_bytes = 0
    while asked < min(limit, len(keys)) and size_bytes < limits.page_bytes:
        some = keys[asked : min(asked + _ASKED_AT_ONCE, limit)]
        found = list(filter(None, await asyncio.gather(*map(placement, some))))
        records += found
        asked += len(some)
        size_bytes += len(msgspec.msgpack.encode(found))
    return Placements(
        records, to_cursor(space, after(keys[asked - 1]) if asked < len(keys) else None)
    )


async def player_refs(directory: Directory, call: Call, request: PlayerRefs) -> Trail:
    board, reader = await directory.catch_up(call), directory.runtime.reader
    check_name("player", str(request.player), directory.runtime.limits.player_length)
    space, player = board.space(request.season, request.scope), str(request.player).encode()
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
    return Trail(split(space)[-2], unpack(packed).ref if packed else None, recent)


async def _rows(
    directory: Directory, call: Call, space: bytes, start: bytes | None, end: bytes
) -> AsyncIterator[tuple[bytes, bytes]]:
    if call.view is not None:
        call.view.depend_on(space)
    while start is not None:
        page, start = await directory.runtime.reader.range(space, start, end, 256)
        for row in page.items():
            yield row
        await asyncio.sleep(0)
