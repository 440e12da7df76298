"""`player.export`, `player.submissions` and `player.bans`."""

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

from msgspec import DecodeError, json, msgpack, to_builtins

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size

from ..runtime import (
    Call,
    DataRef,
    ExportItem,
    Host,
    Limits,
    Reader,
    Runtime,
    fill_page,
    from_cursor,
    join,
    player_key,
    to_cursor,
    under,
)
from ._index import ExportPosition, PlayerIndex
from ._job import ModerationJob
from ._moderation import STATUSES, is_known, read_status, status_key

_LAST = b"\xff"  # sorts after any ref

_Position = tuple[
    bytes, ExportPosition
]  # a ref, or nothing for the player's status, and a place in it


async def export(
    runtime: Runtime, job: ModerationJob, index: PlayerIndex, call: Call, request: ops.ExportPlayer
) -> ops.PlayerData:
    tenant, player = call.caller.tenant, player_key(call, request.player, runtime.limits)
    known = await is_known(runtime.host, tenant, player)
    if runtime.dispatcher.moderation.of(tenant).is_erased(player):
        return ops.PlayerData(player.decode(), True, {}, None, known)
    if not request.cursor:
        await runtime.catch_up(tenant)

    about = status_key(tenant, player)
    start = (
        _position(from_cursor(about, request.cursor)) if request.cursor else (b"", ExportPosition())
    )
    data: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    size_bytes, resume = 0, None
    async for position, (kind, item) in _items(runtime.reader, index, tenant, player, start):
        if size_bytes >= runtime.limits.page_bytes:
            resume = msgpack.encode(position)
            break
        data[kind].append(item)
        size_bytes += len(json.encode(item))

    def audit(group: Any, _: Call) -> None:
        group.moderation.check_exists(player)
        group.audit(call)

    if not request.cursor and not runtime.journal.read_only:
        await job.step(tenant)(audit)
    return ops.PlayerData(player.decode(), False, dict(data), to_cursor(about, resume), known)


def _position(key: bytes) -> _Position:
    try:
        position: _Position = msgpack.decode(key, type=_Position)
    except DecodeError:
        raise RankwireError("bad_request", "this is not a cursor of player.export") from None
    return position


async def _items(
    reader: Reader, index: PlayerIndex, tenant: str, player: bytes, start: _Position
) -> AsyncIterator[tuple[_Position, ExportItem]]:
    first, within = start
    if not first:
        own = [item async for item in _status(reader, DataRef(tenant, player.decode()))]
        for count, item in list(enumerate(own))[within.behind :]:
            yield (b"", ExportPosition(behind=count)), item
    async for source, ref in _sources(index, tenant, player, first):
        async for place, item in index.export_from(
            ref, within if source == first else ExportPosition()
        ):
            yield (source, place), item


async def _sources(
    index: PlayerIndex, tenant: str, player: bytes, first: bytes
) -> AsyncIterator[tuple[bytes, DataRef]]:
    async for ref in index.refs(tenant, player, first):
        yield join(*ref[2:]), ref
    for number, ref in enumerate(index.implied_refs(tenant, player)):
        if (source := _LAST + bytes([number])) >= first:
            yield source, ref


async def _status(reader: Reader, ref: DataRef) -> AsyncIterator[ExportItem]:
    [stored] = await reader.get(STATUSES, [status_key(ref.tenant, ref.key)])
    if stored is not None:
        status = read_status(stored)
        for ban in status.bans.values():
            yield "bans", to_builtins(ban)
        if status.name is not None:
            yield "names", {"name": status.name}


async def submissions(
    limits: Limits, index: PlayerIndex, call: Call, request: ops.ListSubmissions
) -> ops.Submissions:
    player, found = player_key(call, request.player, limits), list[dict[str, Any]]()
    async for ref in index.refs(call.caller.tenant, player):
        if ref.kind == "tournament" or (ref.kind == "board" and request.board in (None, ref.name)):
            found += [each async for kind, each in index.export(ref) if kind == "submissions"]
    found = [each for each in found if request.board in (None, each["board"])]
    found.sort(key=lambda each: (each["at"], each.pop("submits")), reverse=True)
    size = page_size(request.limit, limits.top_max)
    return ops.Submissions([ops.Submitting(**each) for each in found[:size]])


async def bans(host: Host, call: Call, request: ops.ListBans) -> ops.Bans:
    tenant, limits = call.caller.tenant, host.limits
    start, end = under(tenant.encode())
    if request.player is not None:
        start = status_key(tenant, player_key(call, request.player, limits))
        end = start + b"\0"
    if request.cursor:
        start = max(start, from_cursor(STATUSES, request.cursor))
    if call.view is not None:
        call.view.depend_on(STATUSES)

    def in_force(_: bytes, stored: bytes) -> list[ops.Ban]:
        bans = read_status(stored).bans.values()
        return [ban for ban in bans if ban.until is None or ban.until > call.now_ms]

    rows, size = host.reader.pages(STATUSES, start, end), page_size(request.limit, limits.top_max)
    return ops.Bans(*await fill_page(STATUSES, rows, in_force, size, limits.page_bytes))
