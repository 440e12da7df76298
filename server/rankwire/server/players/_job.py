"""Carrying out bans, renames and erasures.

1. Put the change in force on every node. From then on, no group takes a write that goes against it.
2. Wait for the writes that were already accepted. Then visit every place in the player index. The
   logs and the receipts come last, because the earlier steps can add to them.
3. After an erasure, take a checkpoint and scrub the store, because even deletions name the player.

Each step can be repeated, as its message may be.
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
from ._index import PlayerIndex
from ._mirror import ModerationMirror
from ._moderation import Enforce, ModerationGroup

_LAPSED_AT_ONCE = 64
_RECHECK_S = 0.2
_PATIENCE_S = 60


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
        group: ModerationGroup | None = self._host.groups.get(moderation_address(caller.tenant))
        return group or ModerationGroup(self._host, caller.tenant)

    def step(self, tenant: str) -> StepRunner[ModerationGroup]:
        return StepRunner(self._host, tenant, self.group)

    async def wait(self, tenant: str, until_scrubbed: bool) -> None:
        """Wait until the changes made so far have been carried out."""
        outbox, deadline = self._host.outbox, monotonic() + _PATIENCE_S
        while (left_s := deadline - monotonic()) > 0:
            with suppress(RankwireError, StoreError, TimeoutError):  # the job tries again
                async with asyncio.timeout(left_s):
                    await outbox.flush(tenant, Enforce.kind)
                    if until_scrubbed:
                        await outbox.flush(tenant, Scrub.kind)
                    return
            await asyncio.sleep(_RECHECK_S)
        raise RankwireError("unavailable", "the change is taking long to carry out")

    async def enforce(self, batch: MessageBatch[Enforce]) -> None:
        tenant, messages, index = batch.to[1], batch.messages.values(), self._index
        players = list({each.player: None for each in messages})
        # Read first. A later change may not be in force in time, and it has a message of its own.
        statuses, _ = await self._mirror.look_up(tenant, players)
        await self._mirror.post(tenant, players)
        await self._flush_journals()
        await asyncio.gather(*(index.note_moderation(tenant, player) for player in players))
        for player in {each.player: None for each in messages if each.renames}:
            if (name := statuses[player].name) is not None:
                async for ref in index.refs(tenant, player):
                    await index.rename(ref, name)
        if erasing := list({each.player: None for each in messages if each.erases}):
            await self._erase(tenant, erasing)
            await self.step(tenant)(partial(_end_erasures, erasing))
            await self._mirror.post(tenant, erasing)  # so that memory forgets their ids too
        await self.step(tenant)(_set_timer)

    async def scrub(self, batch: MessageBatch[Scrub]) -> None:
        await self._host.outbox.flush(batch.to[1], Enforce.kind)  # those messages name the player
        await self._checkpoint_all()
        if not await self._store.scrub():
            raise StoreError("the store cannot be scrubbed while it is being read")

    async def drop_lapsed_bans(self, tenant: str, _: str) -> None:
        """The timer's job. It takes one batch, and the timer stays due while there are more."""
        lapsed = await self.step(tenant)(_drop_lapsed_bans)
        self._mirror.held(tenant).lapsed -= lapsed  # only now that their rows are stored
        await self.step(tenant)(_set_timer)

    async def lift_bans(self, batch: MessageBatch[BoardDeleted]) -> None:
        tenant, bans = batch.to[1], self._host.dispatcher.moderation.of(batch.to[1]).bans
        for board in {each.board for each in batch.messages.values()}:
            for player in [player for player in bans if board in bans[player]]:
                if not await self._has_scores_under_rules_of(tenant, board, player):
                    await self.step(tenant)(partial(_lift_ban, player, board))
                    await self._mirror.post(tenant, [player])

    async def _has_scores_under_rules_of(self, tenant: str, board: str, player: bytes) -> bool:
        """A tournament outlives the board that it has its rules from, and so must the ban."""
        async for ref in self._index.refs(tenant, player):
            if ref.kind == "tournament":
                async for _, item in self._index.export(ref):
                    if item["board"] == board:
                        return True
        return False

    async def _erase(self, tenant: str, players: list[bytes]) -> None:
        index, found = self._index, []
        await (
            self._checkpoint_all()
        )  # or another partition's journal could replay over our deletions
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
    for cell in [group.status(call, player) for player in players]:
        cell.state.is_erasing = False
        cell.save()
    group.send(group.address, Scrub())


def _lift_ban(player: bytes, board: str, group: ModerationGroup, call: Call) -> None:
    if (status := group.open(call, player)).bans.pop(board, None):
        group.rule(call, player, status)


def _drop_lapsed_bans(group: ModerationGroup, call: Call) -> set[bytes]:
    lapsed = set(islice(group.moderation.lapsed, _LAPSED_AT_ONCE))
    for player, status in [(player, group.open(call, player)) for player in lapsed]:
        group.rule(call, player, status)
    return lapsed


def _set_timer(group: ModerationGroup, call: Call) -> None:
    due_ms = -ENDLESS if group.moderation.lapsed else group.moderation.lapses_at
    group.set_timer(None if due_ms == FOR_GOOD else due_ms)
