"""One stored row decides whether a reload of all nodes has happened.

Each attempt has a number. Its coordinator may commit it, and any node may abandon it. Whichever is
stored first holds, so a node whose coordinator has died still learns what the others have done.
"""

from functools import partial

from msgspec import Struct, msgpack

from rankwire.protocol import Reloaded

from ..runtime import (
    DEFAULT_TENANT,
    Call,
    Caller,
    Cell,
    Group,
    NewAuditEntry,
    Runtime,
    StateCell,
    StepRunner,
    partition_of,
)
from ._changes import describe

SPACE = b"reloads"

_ADDRESS = "reloads", DEFAULT_TENANT, ""


class Reloads(Struct):
    open: int = 0  # only the attempt with this number can still be committed
    committed: int = 0  # the latest attempt that was
    config: int = 0  # the digest of that attempt's config


class _ReloadsCell(StateCell[Reloads]):
    shape = Reloads


def ledger_partition(*_: object) -> int:
    return partition_of(_ADDRESS)


class Ledger:
    """`begin` and `commit` must run on the owner of `ledger_partition`. The rest run anywhere."""

    def __init__(self, runtime: Runtime) -> None:
        self._host = runtime.host
        self._step = StepRunner(runtime.host, DEFAULT_TENANT, self._group)
        at_owner = partial(runtime.procedures.at_owner, partition_for=ledger_partition)
        self.settle = at_owner("settle a reload", self._settle)
        self.audit = at_owner("audit a reload", self._audit)

    async def read(self) -> Reloads:
        [stored] = await (await self._host.reader.across_nodes(SPACE)).get(SPACE, [b""])
        return Reloads() if stored is None else msgpack.decode(stored, type=Reloads)

    async def begin(self) -> int:
        def begin(group: Group, call: Call) -> int:
            cell = _cell(group, call)
            cell.state.open += 1
            cell.save()
            return cell.state.open

        return await self._step(begin)

    async def commit(self, number: int, config: int, by: str, reloaded: Reloaded) -> bool:
        """Return False if the attempt has been abandoned."""

        def commit(group: Group, call: Call) -> bool:
            if (cell := _cell(group, call)).state.open == number:
                cell.state = Reloads(number + 1, number, config)
                cell.save()
                _send_to_audit_log(by, reloaded, group, call)
            return cell.state.committed == number

        return await self._step(commit)

    async def _settle(self, number: int) -> bool:
        """Return whether an attempt was committed. If not, it never will be."""

        def settle(group: Group, call: Call) -> bool:
            if (cell := _cell(group, call)).state.open == number:
                cell.state.open += 1
                cell.save()
            return cell.state.committed == number

        return await self._step(settle)

    async def _audit(self, by: str, reloaded: Reloaded) -> None:
        await self._step(partial(_send_to_audit_log, by, reloaded))

    def _group(self, _: Caller) -> Group:
        return self._host.groups.get(_ADDRESS) or Group(self._host, _ADDRESS)


def _send_to_audit_log(by: str, reloaded: Reloaded, group: Group, call: Call) -> None:
    changes = [*map(describe, reloaded.changes)]
    request = {"op": "config.reload", "changes": changes, "nodes": reloaded.nodes}
    group.send(("audit", DEFAULT_TENANT, ""), NewAuditEntry(call.now_ms, by, request))


def _cell(group: Group, call: Call) -> _ReloadsCell:
    return group.need(call, _ReloadsCell, Cell.key_of(SPACE, b""))
