"""Carries out bans, renames and erasures. Each step is safe to repeat, as a message may repeat.

1. Load the change on every node. From then on, no group accepts a write that goes against it.
2. Wait for the writes that were already accepted. Then visit every ref in the player index. The
   logs and the receipts come last, because the earlier steps can add to them.
3. After an erasure, take a checkpoint and scrub the store, because even deletions name the player.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from time import monotonic
from typing import NamedTuple

from msgspec import msgpack

from rankwire.protocol import RankwireError

from ..contests import BoardDeleted
from ..runtime import (
    ALL_PARTITIONS,
    FOR_GOOD,
    Call,
    Caller,
    DataRef,
    ExportItem,
    Host,
    Message,
    MessageBatch,
    PlayerData,
    Procedures,
    RowEditor,
    Runtime,
    StepRunner,
    join,
    moderation_address,
    player_index_space,
    split,
    stored_name,
    under,
)
from ..schedules import ENDLESS
from ..store import StoreError
from ._moderation import Enforce, ModerationGroup, ModerationMirror

_LAPSED_AT_ONCE = 64
_RECHECK_S = 0.2
_WAIT_MAX_S = 60


class ExportPosition(NamedTuple):
    """Points to the item that is `offset` items after a bookmark of `PlayerData.export`."""

    bookmark: bytes = b""
    offset: int = 0


START = ExportPosition()
_Exported = tuple[ExportPosition, ExportItem]


class PlayerIndex:
    """Finds a player's data, and exports, renames or erases it on the node that owns it."""

    def __init__(self, host: Host, procedures: Procedures, kinds: Mapping[str, PlayerData]) -> None:
        self._host = host
        self._kinds = kinds
        at_owner = procedures.at_owner
        self.rename = at_owner("rename player data", self._rename, self._partition)
        self.erase = at_owner("erase player data", self._erase, self._partition)
        self._export_page = at_owner("export player data", self._page, self._partition)

    async def refs(self, tenant: str, player: bytes, start: bytes = b"") -> AsyncIterator[DataRef]:
        first, end = under(player)
        bounds = player_index_space(tenant.encode(), player), first + start, end
        async for page in (await self._host.reader.across_nodes(*bounds)).pages(*bounds):
            for key in page:
                yield DataRef(tenant, *split(key))

    def implied_refs(self, tenant: str, player: bytes) -> list[DataRef]:
        """Return the refs to the logs and receipts. Every player has them, so none is stored."""
        places = [("events", ""), ("audit", ""), *(("receipts", str(p)) for p in ALL_PARTITIONS)]
        return [DataRef(tenant, player.decode(), stored_name(*place)) for place in places]

    async def all_refs(
        self, tenant: str, player: bytes, start: bytes
    ) -> AsyncIterator[tuple[bytes, DataRef]]:
        """Yield the stored refs and then the implied ones, each with a key to resume from."""
        async for ref in self.refs(tenant, player, start):
            yield join(*ref[2:]), ref
        for number, ref in enumerate(self.implied_refs(tenant, player)):
            if (key := bytes([0xFF, number])) >= start:  # this sorts after any stored ref
                yield key, ref

    async def export(self, ref: DataRef, start: ExportPosition = START) -> AsyncIterator[_Exported]:
        resume: ExportPosition | None = start
        while resume is not None:
            page, resume = await self._export_page(ref, resume)
            for each in page:
                yield each

    async def _page(
        self, ref: DataRef, start: ExportPosition
    ) -> tuple[list[_Exported], ExportPosition | None]:
        page: list[_Exported] = []
        position, room_bytes = ExportPosition(start.bookmark), self._host.limits.page_bytes
        async for found in self._kinds[ref.kind].export(ref, start.bookmark):
            if isinstance(found, bytes):
                position = ExportPosition(found)
                continue
            if position >= start:
                if room_bytes <= 0:
                    return page, position
                page.append((position, found))
                room_bytes -= len(msgpack.encode(found))
            position = ExportPosition(position.bookmark, position.offset + 1)
        return page, None

    async def _rename(self, ref: DataRef, name: str) -> None:
        await self._kinds[ref.kind].rename(ref, name)

    async def _erase(self, ref: DataRef) -> None:
        await self._kinds[ref.kind].erase(ref)

    async def note_moderation(self, tenant: str, player: bytes) -> None:
        async for ref in self.refs(tenant, player):
            await self._kinds[ref.kind].note_moderation(ref)

    def _partition(self, ref: DataRef, *_: object) -> int:
        return self._kinds[ref.kind].partition(ref)


class Scrub(Message):
    """A player has been erased, and the store may still hold their bytes."""

    kind = "scrub"


class ModerationJob:
    def __init__(self, runtime: Runtime, mirror: ModerationMirror, index: PlayerIndex) -> None:
        self._host = runtime.host
        self._store = runtime.store
        self._mirror = mirror
        self._index = index
        at_each_owner = runtime.procedures.at_each_owner
        self._flush_journals = at_each_owner("flush the journal", runtime.journal.flush)
        self._flush_outboxes = at_each_owner("flush the outbox", self._flush_outbox)
        self._checkpoint_all = at_each_owner("take a checkpoint", self._checkpoint)

    def group(self, caller: Caller, _: object = None) -> ModerationGroup:
        address = moderation_address(caller.tenant)
        return self._host.groups.get(address) or ModerationGroup(self._host, address)

    def step(self, tenant: str) -> StepRunner[ModerationGroup]:
        return StepRunner(self._host, tenant, self.group)

    async def wait(self, tenant: str, until_scrubbed: bool) -> None:
        """Wait until the changes made so far have been carried out."""
        outbox, deadline = self._host.outbox, monotonic() + _WAIT_MAX_S
        while (left_s := deadline - monotonic()) > 0:
            with suppress(RankwireError, StoreError, TimeoutError):  # the job tries again
                async with asyncio.timeout(left_s):
                    await outbox.flush(tenant, Enforce.kind)
                    if until_scrubbed:
                        await outbox.flush(tenant, Scrub.kind)
                    return
            self._host.dispatcher.node.check_in_service()  # the job cannot finish without these
            self._host.journal.check_writable()
            await asyncio.sleep(_RECHECK_S)
        raise RankwireError("unavailable", "the change is taking long to carry out")

    async def enforce(self, batch: MessageBatch[Enforce]) -> None:
        tenant, messages, index = batch.to[1], batch.messages.values(), self._index
        players = list({each.player: None for each in messages})
        # Read before the broadcast. A later change may miss it, but has a message of its own.
        statuses, _ = await self._mirror.look_up(tenant, players)
        await self._mirror.broadcast(tenant, players)
        await self._flush_journals()
        await asyncio.gather(*(index.note_moderation(tenant, player) for player in players))
        for player in {each.player: None for each in messages if each.renames}:
            if (name := statuses[player].name) is not None:
                async for ref in index.refs(tenant, player):
                    await index.rename(ref, name)
        if erasing := list({each.player: None for each in messages if each.erases}):
            await self._erase(tenant, erasing)
            await self.step(tenant)(partial(_end_erasures, erasing))
            await self._mirror.broadcast(tenant, erasing)  # so that memory forgets their ids too
        await self.step(tenant)(_set_timer)

    async def scrub(self, batch: MessageBatch[Scrub]) -> None:
        await self._host.outbox.flush(batch.to[1], Enforce.kind)  # those messages name the player
        await self._checkpoint_all()
        if not await self._store.scrub():
            raise StoreError("the store cannot be scrubbed while it is being read")

    async def drop_lapsed_bans(self, tenant: str, _: str) -> None:
        """Delete one batch of expired bans. The timer stays due while there are more."""
        lapsed = await self.step(tenant)(_drop_lapsed_bans)
        self._mirror.state_of(tenant).lapsed -= lapsed  # only now is the change durable
        await self.step(tenant)(_set_timer)

    async def lift_bans(self, batch: MessageBatch[BoardDeleted]) -> None:
        tenant, bans = batch.to[1], self._host.dispatcher.moderation.of(batch.to[1]).bans
        for deleted in batch.messages.values():
            board = deleted.board
            for player in [player for player in bans if board in bans[player]]:
                if not await self._has_scores_under_rules_of(tenant, board, player):
                    await self.step(tenant)(partial(_lift_ban, player, deleted))
                    await self._mirror.broadcast(tenant, [player])

    async def _has_scores_under_rules_of(self, tenant: str, board: str, player: bytes) -> bool:
        """A tournament outlives the board whose rules it uses, so the ban must stay too."""
        async for ref in self._index.refs(tenant, player):
            if ref.kind == "tournament":
                async for _, (_, item) in self._index.export(ref):
                    if item["board"] == board:
                        return True
        return False

    async def _erase(self, tenant: str, players: list[bytes]) -> None:
        index, found = self._index, []
        await self._checkpoint_all()  # or a replay of another partition could undo our deletions
        for player in players:
            async for ref in index.refs(tenant, player):
                await index.erase(ref)
                found.append((player_index_space(tenant.encode(), player), join(*ref[1:])))
        await self._flush_outboxes(tenant)
        for player in players:
            for ref in index.implied_refs(tenant, player):
                await index.erase(ref)
        await RowEditor(self._host, moderation_address(tenant), self.group).delete(found)

    async def _flush_outbox(self, tenant: str) -> None:
        outbox = self._host.outbox
        await outbox.flush(tenant, *outbox.receivers.keys() - {Enforce.kind, Scrub.kind})

    async def _checkpoint(self) -> None:
        if not await self._host.journal.tail.checkpoint():
            raise StoreError("the journal cannot be folded")


def _end_erasures(players: list[bytes], group: ModerationGroup, call: Call) -> None:
    for cell in [group.status_cell(call, player) for player in players]:
        cell.state.is_erasing = False
        cell.save()
    group.send(group.address, Scrub())


def _lift_ban(player: bytes, deleted: BoardDeleted, group: ModerationGroup, call: Call) -> None:
    status = group.current_status(call, player)
    ban = status.bans.get(deleted.board)
    if ban is not None and ban.at <= deleted.at:  # a later ban is from a new board of that name
        del status.bans[deleted.board]
        group.save_status(call, player, status)


def _drop_lapsed_bans(group: ModerationGroup, call: Call) -> set[bytes]:
    lapsed = set(islice(group.moderation.lapsed, _LAPSED_AT_ONCE))
    for player, status in [(player, group.current_status(call, player)) for player in lapsed]:
        group.save_status(call, player, status)
    return lapsed


def _set_timer(group: ModerationGroup, call: Call) -> None:
    due_ms = -ENDLESS if group.moderation.lapsed else group.moderation.lapses_at
    group.set_timer(None if due_ms == FOR_GOOD else due_ms)
