"""The steps of a reload on one node, in their order. Nothing changes before `apply`."""

import logging
from contextlib import suppress

from rankwire.protocol import RankwireError

from ..assembly import Assembly
from ..config import SHARED_TABLES, Config
from ..gateway import Gateway
from ..runtime import Address, Pause
from ..store import StoreError
from ._changes import Loaded


class NodeReload:
    def __init__(
        self, assembly: Assembly, gateway: Gateway, old: Loaded, new: Loaded, stale: list[str]
    ) -> None:
        self.old = old
        self.new = new
        self.changes = old.changes_to(new)
        self.needs_restart = stale
        self.is_applied = False
        self._assembly = assembly
        self._runtime = assembly.runtime
        self._gateway = gateway
        self._former = assembly.successor(old.config)
        self._successor = assembly.successor(new.config)
        self.terms = self._successor.terms
        self.pause = Pause(self._runtime, self._concerns)
        before, after = old.digests(), new.digests()
        self._changed_kinds = {kind for kind in before if before[kind] != after[kind]}
        self._moves_boards = _league_of(old.config) != _league_of(new.config)

    @property
    def is_shared(self) -> bool:
        """Whether all nodes must apply it together."""
        return not self._changed_kinds.isdisjoint(SHARED_TABLES)

    async def prepare(self) -> None:
        """Check while all is served, so that a wrong config pauses nothing."""
        await self.check()
        if "webhooks" in self._changed_kinds:
            await self._assembly.successor(self.new.config).try_endpoints()
        await self._checkpoint()  # which keeps the one in the pause short

    async def begin_pause(self) -> None:
        await self.pause.begin()

    async def complete_pause(self) -> None:
        if self.is_shared or "webhooks" in self._changed_kinds:
            await self.pause.complete()
            await self._checkpoint()

    async def check(self) -> None:
        """Keys and secrets need no check, so they can be replaced while the store is away."""
        if self.is_shared or "limits" in self._changed_kinds:
            self._successor = self._assembly.successor(self.new.config)
            await self._successor.check_as_successor()

    async def apply(self) -> None:
        if self.is_applied:
            return
        self.is_applied, runtime = True, self._runtime
        await self._assembly.adopt(self._successor)
        if self._moves_boards:
            runtime.host.replicas.distrust_all()
        self._gateway.configure(self.new.access)
        level = self.new.config.settings.server.log_level
        if level != self.old.config.settings.server.log_level:
            logging.getLogger("rankwire").setLevel(level.upper())
        groups = self.pause.groups()
        has_staged = any(group.stage is not None for group in groups)
        for group in groups:
            if not any(feature.update(group) for feature in runtime.features):
                self.pause.unload(group)
        if has_staged:  # a load must see those changes
            with suppress(RankwireError):
                await runtime.journal.flush()

    async def resume(self) -> None:
        """End the reload, whether or not it was applied."""
        runtime, has_changed = self._runtime, self.is_applied and self._changed_kinds - {"auth"}
        try:
            if has_changed:  # watchers lose their rights before any paused view is answered
                await runtime.views.refresh(None, review=True)
        finally:
            self.pause.end()
        if has_changed:
            runtime.jobs.kick(("find new work", ""), runtime.find_new_work)

    def _concerns(self, address: Address) -> bool:
        """The runtime has the former settings before `apply`, and the successor's after it."""
        return any(
            self._runtime.differs(e.runtime, address) for e in (self._successor, self._former)
        )

    async def _checkpoint(self) -> None:
        """A board that changes its partition must leave no rows in the journal of the old one."""
        tail = self._runtime.journal.tail
        if self._moves_boards and not await tail.checkpoint():
            raise StoreError(f"the journal cannot be folded: {tail.failure}")


def _league_of(config: Config) -> dict[str, object]:
    return {board: policy.parent for board, policy in config.policies.items() if policy.parent}
