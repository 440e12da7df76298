"""`player.export`, `player.submissions` and `player.bans`."""

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

from msgspec import json, to_builtins

from rankwire.protocol import _players as ops
from rankwire.protocol._requests import page_size

from ..runtime import (
    Call,
    Finding,
    Runtime,
    Trace,
    fill_page,
    from_cursor,
    int_key,
    int_of,
    join,
    player_key,
    to_cursor,
    under,
)
from ._bailiff import Bailiff
from ._desk import RULINGS, read_ruling, ruling_key

_LAST = b"\xff"  # sorts after any trace


async def export(
    runtime: Runtime, bailiff: Bailiff, call: Call, request: ops.ExportPlayer
) -> ops.PlayerData:
    tenant, player = call.caller.tenant, player_key(call, request.player, runtime.limits)
    if runtime.rulings(tenant).is_erased(player):
        return ops.PlayerData(player.decode(), True, {}, None)
    if not request.cursor:
        await runtime.catch_up(tenant)

    # A cursor is a count of the findings already given, and the source that it counts in.
    about = ruling_key(tenant, player)
    start = from_cursor(about, request.cursor) if request.cursor else int_key(0)
    data: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    size_bytes, resume = 0, None
    async for source, count, (kind, item) in _findings(runtime, bailiff, tenant, player, start):
        if size_bytes >= runtime.limits.page_bytes:
            resume = int_key(count) + source
            break
        data[kind].append(item)
        size_bytes += len(json.encode(item))

    def audit(desk: Any, _: Call) -> None:
        desk.rulings.check_exists(player)
        desk.audit(call)

    if not request.cursor and not runtime.journal.read_only:
        await bailiff.step(tenant)(audit)
    return ops.PlayerData(player.decode(), False, dict(data), to_cursor(about, resume))


async def _findings(
    runtime: Runtime, bailiff: Bailiff, tenant: str, player: bytes, start: bytes
) -> AsyncIterator[tuple[bytes, int, Finding]]:
    tracer = bailiff.tracer
    traces = {join(*trace[2:]): trace async for trace in tracer.traces(tenant, player)}
    for number, trace in enumerate(tracer.last_traces(tenant, player)):
        traces[_LAST + bytes([number])] = trace
    if not start[8:]:
        own = [finding async for finding in _ruling(runtime, Trace(tenant, player.decode()))]
        for count, finding in list(enumerate(own))[int_of(start) :]:
            yield b"", count, finding
    for source, trace in traces.items():
        if source >= start[8:]:
            count = int_of(start) if source == start[8:] else 0
            async for finding in tracer.export(trace, count):
                yield source, count, finding
                count += 1


async def _ruling(runtime: Runtime, trace: Trace) -> AsyncIterator[Finding]:
    [stored] = await runtime.reader.get(RULINGS, [ruling_key(trace.tenant, trace.key)])
    if stored is not None:
        ruling = read_ruling(stored)
        for ban in ruling.bans.values():
            yield "bans", to_builtins(ban)
        if ruling.name is not None:
            yield "names", {"name": ruling.name}


async def submissions(
    runtime: Runtime, bailiff: Bailiff, call: Call, request: ops.ListSubmissions
) -> ops.Submissions:
    player, found = player_key(call, request.player, runtime.limits), list[dict[str, Any]]()
    async for trace in bailiff.tracer.traces(call.caller.tenant, player):
        if trace.kind == "tournament" or (
            trace.kind == "board" and request.board in (None, trace.name)
        ):
            found += [
                each async for kind, each in bailiff.tracer.export(trace) if kind == "submissions"
            ]
    found = [each for each in found if request.board in (None, each["board"])]
    found.sort(key=lambda each: (each["at"], each.pop("submits")), reverse=True)
    size = page_size(request.limit, runtime.limits.top_max)
    return ops.Submissions([ops.Submitting(**each) for each in found[:size]])


async def bans(runtime: Runtime, call: Call, request: ops.ListBans) -> ops.Bans:
    tenant, limits = call.caller.tenant, runtime.limits
    start, end = under(tenant.encode())
    if request.player is not None:
        start = ruling_key(tenant, player_key(call, request.player, limits))
        end = start + b"\0"
    if request.cursor:
        start = max(start, from_cursor(RULINGS, request.cursor))
    if call.view is not None:
        call.view.depend_on(RULINGS)

    def in_force(_: bytes, stored: bytes) -> list[ops.Ban]:
        bans = read_ruling(stored).bans.values()
        return [ban for ban in bans if ban.until is None or ban.until > call.now_ms]

    rows, size = runtime.reader.rows(RULINGS, start, end), page_size(request.limit, limits.top_max)
    return ops.Bans(*await fill_page(RULINGS, rows, in_force, size, limits.page_bytes))
