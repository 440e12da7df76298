"""The boards that `board.define` has made, held in memory so that requests can be routed.

A board's owner changes its definition in memory as it stages the change. Other nodes follow what is
stored: when the owner says so, and whenever they may have missed that.
"""

import asyncio
from collections.abc import Callable, Mapping, Set
from functools import partial
from typing import Any

from msgspec import msgpack

from rankwire.protocol._errors import RankwireError

from .._config_shape import ConfigError, parse
from ..runtime import Chore, Reader, Runtime, SettingError, join, partition_of
from ._policy import Policy
from ._settings import BoardSettings
from ._spaces import DEFINITIONS

_NONE: Mapping[str, Policy] = {}


class Definitions:
    def __init__(self, runtime: Runtime, hooks: object) -> None:
        self.runtime = runtime
        self.misfits: dict[tuple[str, str], str] = {}  # why this config cannot serve them
        self._hooks = hooks
        self._by_tenant: dict[str, dict[str, Policy]] = {}
        self._in_doubt: set[tuple[str, str]] = set()
        self._following = asyncio.Lock()
        self._tell_all = runtime.procedures.everywhere("follow definitions", self._follow)
        runtime.mirrors.append(self)
        runtime.holdings.finders.append(self._take_over)

    async def load(self) -> None:
        await self._read(await self.runtime.wide(DEFINITIONS), lambda _: True)

    def review(self) -> None:
        self.runtime.jobs.kick(("follow definitions", ""), self._follow, awaited=False)

    async def announce(self) -> None:
        """Have all nodes follow what is stored. If this raises, they will later."""
        if self.runtime.nodes is None:
            return
        try:
            await self._tell_all()
        except BaseException:  # cancellation too: the board may be moving to another node
            self.runtime.jobs.kick(("announce definitions", ""), self._tell_all, awaited=False)
            raise

    def of(self, tenant: str) -> Mapping[str, Policy]:
        return self._by_tenant.get(tenant, _NONE)

    def policy(self, name: str, definition: dict[str, Any]) -> Policy:
        try:
            policy = Policy(
                name, parse(definition, BoardSettings), self.runtime.limits, self._hooks
            )
        except (ConfigError, ValueError) as error:
            key = f"{error.key}: " if isinstance(error, SettingError) and error.key else ""
            raise RankwireError("bad_request", f"`settings`: {key}{error}") from None
        policy.definition = definition
        return policy

    def set(self, tenant: str, name: str, policy: Policy | None) -> None:
        defined = self._by_tenant.setdefault(tenant, {})
        defined.pop(name, None)
        if policy is not None:
            defined[name] = policy

    def doubt(self, tenant: str, name: str) -> None:
        """The commit of a change has failed, so only the store can say what holds."""
        self._in_doubt.add((tenant, name))
        work = partial(self._read_again, tenant, name)
        self.runtime.jobs.kick(("definition", tenant, name), work, _partition(tenant, name))

    def check_known(self, tenant: str, name: str) -> None:
        if self._in_doubt and (tenant, name) in self._in_doubt:
            cause = self.misfits.get((tenant, name), "this board's settings are being read")
            raise RankwireError("unavailable", f"{cause}; try again")

    async def _read_again(self, tenant: str, name: str) -> None:
        if (tenant, name) in self._in_doubt:
            [stored] = await self.runtime.reader.get(DEFINITIONS, [join(tenant, name)])
            self._accept(tenant, name, stored)
        await self.announce()

    async def _take_over(self, partitions: Set[int]) -> list[Chore]:
        await self._read(self.runtime.reader, partitions.__contains__)
        return []

    async def _follow(self) -> None:
        async with self._following:
            reader, tail = await self.runtime.wide(DEFINITIONS), self.runtime.journal.tail
            await self._read(reader, lambda partition: partition not in tail.epochs)

    async def _read(self, reader: Reader, is_wanted: Callable[[int], bool]) -> None:
        stored = {(tenant, name): row async for (tenant, name), row in reader.catalog(DEFINITIONS)}
        known = {(tenant, name) for tenant, names in self._by_tenant.items() for name in names}
        changed = set[str]()
        for board in sorted({*stored, *known, *self._in_doubt}):
            if is_wanted(_partition(*board)) and self._accept(*board, stored.get(board)):
                # Any group for it here is a stand-in, which would check rights by the old settings.
                self.runtime.groups.pop(("board", *board), None)
                changed.add(board[0])
        for tenant in changed:
            await self.runtime.views.refresh(tenant, review=True)

    def _accept(self, tenant: str, name: str, stored: bytes | None) -> bool:
        """False if that changes nothing."""
        self._in_doubt.discard((tenant, name))
        self.misfits.pop((tenant, name), None)
        definition = None if stored is None else msgpack.decode(stored)
        before = self.of(tenant).get(name)
        if definition == (before and before.definition):
            return False
        try:
            self.set(tenant, name, None if definition is None else self.policy(name, definition))
        except RankwireError as error:
            whose = f"the board {name!r} (tenant {tenant!r}), made by board.define"
            self.misfits[tenant, name] = f"{whose}, no longer fits: {error.message}"
            self._in_doubt.add((tenant, name))
        return True


def _partition(tenant: str, name: str) -> int:
    return partition_of(("board", tenant, name))
