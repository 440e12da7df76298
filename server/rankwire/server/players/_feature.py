"""Declares the player feature, and handles its reads."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Set
from itertools import chain
from typing import Any

from msgspec import DecodeError, json, msgpack, to_builtins

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size, quote

from ..boards import BoardRegistry
from ..contests import BoardDeleted, Searchable
from ..runtime import (
    Call,
    Caller,
    ExportItem,
    Feature,
    Receiver,
    Route,
    Runtime,
    StartupAction,
    check_name,
    chunks,
    fill_page,
    from_cursor,
    player_key,
    to_cursor,
    under,
)
from . import _moderation
from ._audit import AuditLog
from ._directory import Listing, PlayerDirectory
from ._fill import DirectoryFill
from ._index import START, ExportPosition, PlayerIndex
from ._job import ModerationJob, Scrub
from ._moderation import (
    STATUSES,
    Enforce,
    ModerationGroup,
    ModerationMirror,
    PlayerStatus,
    has_played,
    is_known,
    read_status,
    status_key,
)
from ._search import PlayerSearch

_REFS_AT_ONCE = 64

_ExportCursor = tuple[bytes, ExportPosition]  # a ref's key, or b"" for the player's status


class Players(Feature):
    spaces = (
        *("rulings", "erased", "audit logs", "audit", "audit about"),
        *("directory", "directory fills", "names"),
    )

    def __init__(
        self,
        runtime: Runtime,
        boards: BoardRegistry,
        rankings: Mapping[str, Searchable],
        board_of_pool: Callable[[Caller, str], str | None],
    ) -> None:
        self._host = runtime.host
        self._catch_up = runtime.catch_up
        self._boards = boards
        self._index = PlayerIndex(runtime.host, runtime.procedures, runtime.player_data)
        self._mirror = ModerationMirror(runtime)
        self._directory = directory = PlayerDirectory(runtime)
        self._fill = DirectoryFill(runtime, directory, self._index)
        self._job = job = ModerationJob(runtime, self._mirror, self._index, directory)
        search = PlayerSearch(runtime.host, directory, rankings, board_of_pool)
        audit = AuditLog(runtime)
        self.routes = [
            Route(ops.SearchPlayers, search.search, home=search.home, only_reads=True),
            Route(ops.GetPlayer, self._get, home=job.group, only_reads=True),
            Route(ops.BanPlayer, _moderation.ban, self._to_ban, self._broadcast),
            Route(ops.UnbanPlayer, _moderation.unban, job.group, self._broadcast),
            Route(ops.RenamePlayer, _moderation.rename, job.group, self._await_job),
            Route(
                ops.ErasePlayer, _moderation.erase, job.group, self._await_job, takes_erased=True
            ),
            Route(ops.ExportPlayer, self._export, home=job.group, only_reads=True),
            Route(ops.ListSubmissions, self._list_submissions, only_reads=True),
            Route(ops.ListBans, self._list_bans, home=job.group),
            Route(ops.ListAudit, audit.page, home=audit.group),
        ]
        self.receivers = [
            audit.receiver,
            directory.receiver,
            Receiver(Enforce, job.enforce),
            Receiver(Scrub, job.scrub),
            Receiver(BoardDeleted, job.lift_bans),
        ]
        self.timers = {"desk": job.drop_lapsed_bans}
        self.player_data = {"audit": audit, "directory": directory}
        self.mirrors = [self._mirror]

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        return await self._fill.take_over(partitions)

    def _to_ban(self, caller: Caller, request: ops.BanPlayer) -> ModerationGroup:
        if request.board is not None:
            check_name("board", request.board, self._host.limits.board_length)
            self._boards.readable_policy(caller, request.board)
        return self._job.group(caller)

    async def _broadcast(self, call: Call) -> None:
        await self._mirror.broadcast(call.caller.tenant, [str(call.request.player).encode()])

    async def _await_job(self, call: Call) -> None:
        await self._broadcast(call)
        await self._job.wait(call.caller.tenant, isinstance(call.request, ops.ErasePlayer))

    async def _get(self, call: Call, request: ops.GetPlayer) -> ops.Profile:
        host, tenant = self._host, call.caller.tenant
        player = player_key(call, request.player, host.limits)
        await self._directory.catch_up(tenant)
        [stored] = await host.reader.get(STATUSES, [status_key(tenant, player)])
        host.dispatcher.moderation.of(tenant).check_exists(player)
        status = PlayerStatus() if stored is None else read_status(stored)
        bans = list(status.bans_at(host.clock.now_ms()).values())
        if not (bans or status.name or await has_played(host, tenant, player)):
            cause = f"nobody with the id {quote(player.decode())} has played"
            raise RankwireError("not_found", f"{cause}; player.search finds an id by name")

        # Most scores do not reach the directory, so the records know the latest time.
        [listed] = await self._directory.look_up(tenant, [player])
        listing, refs = listed or Listing(), [ref async for ref in self._index.refs(tenant, player)]
        for some in chunks(refs, _REFS_AT_ONCE):
            for each in chain(*await asyncio.gather(*map(self._index.sightings, some))):
                listing.note_time(each.at)
                if listed is None and each.name:
                    listing.add_name(each.name, each.at)
        name, times = status.name or listing.name, (listing.first_seen, listing.last_seen)
        aliases = [each for each in reversed(listing.names) if each != name]
        return ops.Profile(player.decode(), name, bans, *times, aliases, status.name is not None)

    async def _export(self, call: Call, request: ops.ExportPlayer) -> ops.PlayerData:
        host, tenant = self._host, call.caller.tenant
        player = player_key(call, request.player, host.limits)
        known = await is_known(host, tenant, player)
        if host.dispatcher.moderation.of(tenant).is_erased(player):
            return ops.PlayerData(player.decode(), True, {}, None, known)
        if not request.cursor:
            await self._catch_up(tenant)
            await self._directory.catch_up(tenant)

        about = status_key(tenant, player)
        start = _read_cursor(from_cursor(about, request.cursor)) if request.cursor else (b"", START)
        data: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        size_bytes, resume = 0, None
        async for position, (kind, item) in self._export_items(tenant, player, start):
            if size_bytes >= host.limits.page_bytes:
                resume = msgpack.encode(position)
                break
            data[kind].append(item)
            size_bytes += len(json.encode(item))

        def audit(group: ModerationGroup, _: Call) -> None:
            group.moderation.check_exists(player)
            group.audit(call)

        if not request.cursor and not host.journal.read_only:
            await self._job.step(tenant)(audit)
        return ops.PlayerData(player.decode(), False, dict(data), to_cursor(about, resume), known)

    async def _export_items(
        self, tenant: str, player: bytes, start: _ExportCursor
    ) -> AsyncIterator[tuple[_ExportCursor, ExportItem]]:
        first, within = start
        if not first:
            [stored] = await self._host.reader.get(STATUSES, [status_key(tenant, player)])
            status = PlayerStatus() if stored is None else read_status(stored)
            own: list[ExportItem] = [("bans", to_builtins(ban)) for ban in status.bans.values()]
            own += [] if status.name is None else [("names", {"name": status.name})]
            for count, item in list(enumerate(own))[within.offset :]:
                yield (b"", ExportPosition(offset=count)), item
        async for key, ref in self._index.all_refs(tenant, player, first):
            async for position, item in self._index.export(ref, within if key == first else START):
                yield (key, position), item

    async def _list_submissions(self, call: Call, request: ops.ListSubmissions) -> ops.Submissions:
        limits, index, board = self._host.limits, self._index, request.board
        player, found = player_key(call, request.player, limits), list[dict[str, Any]]()
        async for ref in index.refs(call.caller.tenant, player):
            if ref.kind == "tournament" or (ref.kind == "board" and board in (None, ref.name)):
                items = index.export(ref)
                found += [each async for _, (kind, each) in items if kind == "submissions"]
        found = [each for each in found if board in (None, each["board"])]
        found.sort(key=lambda each: (each["at"], each.pop("submits")), reverse=True)
        size = page_size(request.limit, limits.top_max)
        return ops.Submissions([ops.Submitting(**each) for each in found[:size]])

    async def _list_bans(self, call: Call, request: ops.ListBans) -> ops.Bans:
        tenant, limits = call.caller.tenant, self._host.limits
        start, end = under(tenant.encode())
        if request.player is not None:
            start = status_key(tenant, player_key(call, request.player, limits))
            end = start + b"\0"
        if request.cursor:
            start = max(start, from_cursor(STATUSES, request.cursor))
        if call.view is not None:
            call.view.depend_on(STATUSES)

        def in_force(_: bytes, stored: bytes) -> list[ops.Ban]:
            return list(read_status(stored).bans_at(call.now_ms).values())

        rows = self._host.reader.pages(STATUSES, start, end)
        size = page_size(request.limit, limits.top_max)
        return ops.Bans(*await fill_page(STATUSES, rows, in_force, size, limits.page_bytes))


def _read_cursor(key: bytes) -> _ExportCursor:
    try:
        return msgpack.Decoder(_ExportCursor).decode(key)
    except DecodeError:
        raise RankwireError("bad_request", "this is not a cursor of player.export") from None
