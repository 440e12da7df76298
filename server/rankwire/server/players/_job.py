"""Carries out bans, renames and erasures. Each step is safe to repeat, as a message may repeat.

1. Load the change on every node. From then on, no group accepts a write that goes against it.
2. Wait for the writes that were already accepted. Then visit every ref in the player index. The
   logs and the receipts come last, because the earlier steps can add to them.
3. After an erasure, take a checkpoint and scrub the store, because even deletions name the player.
"""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import islice
from time import monotonic

from rankwire.protocol import RankwireError

from ..contests import BoardDeleted
from ..runtime import (
    FOR_GOOD,
    Call,
    Caller,
    Message,
    MessageBatch,
    RowEditor,
    Runtime,
    StepRunner,
    join,
    moderation_address,
    player_index_space,
)
from ..schedules import ENDLESS
from ..store import StoreError
from ._directory import PlayerDirectory
from ._index import PlayerIndex
from ._moderation import Enforce, ModerationGroup, ModerationMirror

_LAPSED_AT_ONCE = 64
_RECHECK_S = 0.2
_WAIT_MAX_S = 60


class Scrub(Message):
    """A player has been erased, and the store may still hold their bytes."""

    kind = "scrub"


class ModerationJob:
    def __init__(
        self,
        runtime: Runtime,
        mirror: ModerationMirror,
        index: PlayerIndex,
        directory: PlayerDirectory,
    ) -> None:
        self._directory = directory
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
                await self._rename(tenant, player, name)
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

    async def _rename(self, tenant: str, player: bytes, name: str) -> None:
        """The directory comes first, so that it keeps any name that is sent after an unlock."""
        refs = [ref async for ref in self._index.refs(tenant, player)]
        await self._directory.catch_up(tenant)
        await self._directory.rename_everywhere(tenant, player.decode(), name, len(refs))
        for ref in refs:
            await self._index.rename(ref, name)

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
