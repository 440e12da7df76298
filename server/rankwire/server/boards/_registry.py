"""The registry knows which boards exist, and their settings from the config or `board.define`.

A definition holds only the settings that were given. All others come from the board's family. If
the config drops the family, the board keeps the few of them that its data depends on.

The node that owns a board changes the definition in memory when it stages the change. Other nodes
read the stored definitions when the owner tells them to, or when they may have missed that.
"""

import asyncio
from collections.abc import Callable, Mapping, Set
from functools import partial
from typing import Any

from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import LOAD_TEST_TENANTS, RankwireError, quote, suggest

from ..contests import DEFINITIONS, FIXED, BoardSettings, Policy
from ..ranking import is_canonical_integer
from ..runtime import (
    Caller,
    Families,
    Reader,
    Runtime,
    SettingError,
    catalog_rows,
    check_name,
    join,
    kind_and_name,
    partition_of,
)
from ..settings import ConfigError, parse, spelled


class BoardRegistry:
    def __init__(self, runtime: Runtime, policies: Mapping[str, Policy], hooks: object) -> None:
        self.definitions = Definitions(runtime, hooks, self._family_of)
        self._limits = runtime.limits
        self._policies = policies
        self._families = Families({table: each.settings.names for table, each in policies.items()})
        load_test = BoardSettings(operator="set", submit="player", public=True)
        self._load_test_policy = Policy("*", load_test, runtime.limits, None)

    def differs(self, successor: "BoardRegistry", tenant: str, name: str) -> bool:
        """Tell whether a new config has other settings for a board, or for its family."""
        old, new = self.configured(tenant, name), successor.configured(tenant, name)
        return (old and old.origin) != (new and new.origin)

    def differs_anywhere(self, successor: "BoardRegistry") -> bool:
        old, new = ([each.origin for each in one._policies.values()] for one in (self, successor))
        return old != new

    def adopt(self, successor: "BoardRegistry") -> None:
        """If the successor has not loaded its definitions, load this one's afterwards."""
        self.definitions.adopt(successor.definitions, partial(self.differs, successor))
        self._policies, self._families = successor._policies, successor._families
        for policy in self._policies.values():
            policy.use_limits(self._limits)

    def known(self, tenant: str) -> list[str]:
        return [*self._families.declared, *self.definitions.of(tenant)]

    def is_declared(self, name: str) -> bool:
        """Tell whether the board has its own table in the config. No definition overrides that."""
        return self._families.table_for(name) == name

    def policy_for(self, tenant: str, name: str) -> Policy | None:
        defined = self.definitions.of(tenant).get(name)
        is_configured = defined is None or self.is_declared(name)
        return self.configured(tenant, name) if is_configured else defined

    def configured(self, tenant: str, name: str) -> Policy | None:
        if tenant.startswith(LOAD_TEST_TENANTS):
            return self._load_test_policy
        table = self._families.table_for(name)
        return None if table is None else self._policies[table]

    def _family_of(self, tenant: str, name: str) -> Policy | None:
        return None if self.is_declared(name) else self.configured(tenant, name)

    def partition_of(self, tenant: str, board: str) -> int:
        policy = self.policy_for(tenant, board)
        kind, name = (policy and policy.parent) or ("board", board)
        return partition_of((kind, tenant, name))

    def is_visible(self, caller: Caller, name: str) -> bool:
        policy = self.policy_for(caller.tenant, name) if kind_and_name(name)[0] == "board" else None
        return policy is not None and caller.may_read(name, policy.settings.public)

    def readable_policy(self, caller: Caller, name: str) -> Policy:
        if not name:
            raise RankwireError("bad_request", "the request needs the field `board`")
        check_name("board", name, self._limits.board_length)
        if (policy := self.policy_for(caller.tenant, name)) is None:
            remedy = self._what_was_meant(caller, name)
            raise RankwireError("not_found", f"there is no board {quote(name)}{remedy}")
        caller.check_read(name, policy.settings.public)
        return policy

    def _what_was_meant(self, caller: Caller, name: str) -> str:
        known = [each for each in self.known(caller.tenant) if self.is_visible(caller, each)]
        for board in known:
            policy = self._policies.get(board)
            if policy and (parent := policy.parent) and parent.name == name:
                return f"; it is a {parent.kind}, so give it as `{parent.kind}`"
            if policy and (source := policy.source) and source.owner.name == name:
                return f"; it is a {source.owner.kind}, whose board is {quote(board)}"
        return f"; {suggest(name, known)}" if known else ""


FamilyOf = Callable[[str, str], Policy | None]  # by tenant and board

_NONE: Mapping[str, Policy] = {}
_OPTIONAL = {key for key, default in spelled(BoardSettings()).items() if default in (None, [])}


class Definitions:
    def __init__(self, runtime: Runtime, hooks: object, family_of: FamilyOf) -> None:
        self.runtime = runtime
        self.family_of = family_of
        self.config_errors: dict[tuple[str, str], str] = {}  # why the config cannot serve a board
        self._hooks = hooks
        self._by_tenant: dict[str, dict[str, Policy]] = {}
        self._uncertain: set[tuple[str, str]] = set()
        self._following = asyncio.Lock()
        self._tell_all = runtime.procedures.everywhere("follow definitions", self._follow)

    async def load(self) -> None:
        await self._read(await self.runtime.reader.across_nodes(DEFINITIONS), lambda _: True)

    def review(self) -> None:
        self.runtime.jobs.kick(("follow definitions", ""), self._follow, awaited=False)

    async def announce(self) -> None:
        """Make all nodes read the stored definitions. If this raises, they do so later."""
        if self.runtime.node.cluster is None:
            return
        try:
            await self._tell_all()
        except BaseException:  # cancellation too: the board may be moving to another node
            self.runtime.jobs.kick(("announce definitions", ""), self._tell_all, awaited=False)
            raise

    def of(self, tenant: str) -> Mapping[str, Policy]:
        return self._by_tenant.get(tenant, _NONE)

    def policy(self, name: str, definition: dict[str, Any], family: Policy | None) -> Policy:
        """In a definition, false removes a setting that the board would get from its family."""
        inherited = spelled(replace(family.settings, names=None)) if family else {}
        if definition.get("season") is False:
            inherited |= {"all_time": False, "rewards": False}
        merged = inherited | definition
        given = {k: v for k, v in merged.items() if v is not False or k not in _OPTIONAL}
        try:
            settings = parse(given | _int64_bounds(given), BoardSettings)
            policy = Policy(name, settings, self.runtime.limits, self._hooks)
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

    def adopt(self, successor: "Definitions", differs: Callable[[str, str], bool]) -> None:
        """Take the definitions whose families differ. Any other may have changed since."""
        known = [(tenant, name) for tenant, names in self._by_tenant.items() for name in names]
        known += [(t, name) for t, names in successor._by_tenant.items() for name in names]
        for tenant, name in known:
            if differs(tenant, name):
                self.set(tenant, name, policy := successor.of(tenant).get(name))
                if policy is not None:
                    policy.use_limits(self.runtime.limits)

    def mark_uncertain(self, tenant: str, name: str) -> None:
        """Call this when the commit of a change has failed. Only the store knows the result."""
        self._uncertain.add((tenant, name))
        work = partial(self._read_again, tenant, name)
        self.runtime.jobs.kick(("definition", tenant, name), work, _partition(tenant, name))

    def check_known(self, tenant: str, name: str) -> None:
        if self._uncertain and (tenant, name) in self._uncertain:
            cause = self.config_errors.get((tenant, name), "this board's settings are being read")
            raise RankwireError("unavailable", f"{cause}; try again")

    async def _read_again(self, tenant: str, name: str) -> None:
        if (tenant, name) in self._uncertain:
            [stored] = await self.runtime.reader.get(DEFINITIONS, [join(tenant, name)])
            self._accept(tenant, name, stored)
        await self.announce()

    async def take_over(self, partitions: Set[int]) -> None:
        await self._read(self.runtime.reader, partitions.__contains__)

    async def _follow(self) -> None:
        async with self._following:
            tail, reader = self.runtime.journal.tail, self.runtime.reader
            everywhere = await reader.across_nodes(DEFINITIONS)
            await self._read(everywhere, lambda partition: partition not in tail.epochs)

    async def _read(self, reader: Reader, is_wanted: Callable[[int], bool]) -> None:
        stored = {
            (tenant, name): row async for (tenant, name), row in catalog_rows(reader, DEFINITIONS)
        }
        known = {(tenant, name) for tenant, names in self._by_tenant.items() for name in names}
        changed = set[str]()
        for board in sorted({*stored, *known, *self._uncertain}):
            if is_wanted(_partition(*board)) and self._accept(*board, stored.get(board)):
                # A group for it on this node only routes calls, and has the old rights.
                self.runtime.host.groups.pop(("board", *board), None)
                changed.add(board[0])
        for tenant in changed:
            await self.runtime.views.refresh(tenant, review=True)

    def _accept(self, tenant: str, name: str, stored: bytes | None) -> bool:
        """Use a stored definition. Return False if that changes nothing."""
        self._uncertain.discard((tenant, name))
        self.config_errors.pop((tenant, name), None)
        before, family = self.of(tenant).get(name), self.family_of(tenant, name)
        if stored is None:
            self.set(tenant, name, None)
            return before is not None
        try:
            given, essentials = msgpack.decode(stored)
            given = given if family else essentials | given
            if before is not None and given == before.definition:
                return False
            self.set(tenant, name, self.policy(name, given, family))
        except RankwireError as error:
            whose = f"the board {name!r} (tenant {tenant!r}), made by board.define"
            self.config_errors[tenant, name] = f"{whose}, no longer fits: {error.message}"
            self._uncertain.add((tenant, name))
        return True


def _partition(tenant: str, name: str) -> int:
    return partition_of(("board", tenant, name))


def encode_definition(given: dict[str, Any], family: Policy | None) -> bytes:
    keys = (*FIXED, "season", "all_time") if given.get("season") is not False else FIXED
    essentials = {} if family is None else {k: spelled(getattr(family.settings, k)) for k in keys}
    return msgpack.encode((given, essentials))


def _int64_bounds(settings: dict[str, Any]) -> dict[str, int]:
    """Parse the bounds that are given as decimal strings, which is how `boards` shows them."""
    keys = ("min_score", "max_score") if settings.get("score") == "int64" else ()
    return {
        key: int(bound[:30])  # 30 characters are already out of range
        for key in keys
        if isinstance(bound := settings.get(key), str) and is_canonical_integer(bound)
    }
