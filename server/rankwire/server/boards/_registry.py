"""Which boards exist, and with which settings: from the config, or from `board.define`."""

from collections.abc import Mapping

from rankwire.protocol import LOAD_TEST_TENANTS, RankwireError, quote, suggest

from ..contests import BoardSettings, Policy
from ..runtime import Caller, Families, Runtime, check_name, kind_and_name, partition_of
from ._definitions import Definitions


class BoardRegistry:
    def __init__(self, runtime: Runtime, policies: Mapping[str, Policy], hooks: object) -> None:
        self.definitions = Definitions(runtime, hooks, self._family_of)
        self._limits = runtime.limits
        self._policies = policies
        self._families = Families({table: each.settings.names for table, each in policies.items()})
        self._declared = self._families.declared
        load_test = BoardSettings(operator="set", submit="player", public=True)
        self._load_test_policy = Policy("*", load_test, runtime.limits, None)

    def known(self, tenant: str) -> list[str]:
        return [*self._declared, *self.definitions.of(tenant)]

    def is_declared(self, name: str) -> bool:
        """By a table of its own in the config, which no definition overrides."""
        return self._families.table_for(name) == name

    def policy_for(self, tenant: str, name: str) -> Policy | None:
        defined = self.definitions.of(tenant).get(name)
        return (
            self.configured(tenant, name) if defined is None or self.is_declared(name) else defined
        )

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
