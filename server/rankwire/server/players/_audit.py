"""A tenant's audit log. Entries reach it by the outbox, from the commits of the actions themselves.

| Space | Key | Value |
|---|---|---|
| audit logs | tenant | `Extent` |
| audit, tenant | id, negated | `AuditEntry` |
| audit about, tenant | player, id, negated | nothing: the entry names them |
"""

import re
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from msgspec import Struct, msgpack, to_builtins

from rankwire.protocol import _players as ops
from rankwire.protocol._people import named_in, redacted
from rankwire.protocol._requests import page_size

from ..runtime import (
    Call,
    Caller,
    Cell,
    Editor,
    Emitted,
    Finding,
    Group,
    Row,
    Runtime,
    StateCell,
    Stepper,
    Trace,
    fill_page,
    from_cursor,
    int_key,
    join,
    partition_of,
    player_key,
    under,
)

_ENVELOPE = ("id", "key", "seq", "ack", "cursor")
_ROWS_A_READ = 64

_read_entry = msgpack.Decoder(ops.AuditEntry).decode


class Extent(Struct):
    last: int = 0
    taken: dict[int, bytes] = {}  # by partition, the key of the last entry from its outbox


class _ExtentCell(StateCell[Extent]):
    shape = Extent


class Audit:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        runtime.outbox.auditor = runtime.procedures.at_owner(
            "audit", self._receive, lambda tenant, *_: partition_of(("audit", tenant, ""))
        )

    def log(self, caller: Caller, request: object = None) -> Group:
        address = "audit", caller.tenant, ""
        return self._runtime.groups.get(address) or Group(self._runtime, address)

    async def _receive(self, tenant: str, partition: int, emitted: dict[bytes, Emitted]) -> None:
        await Stepper(self._runtime, tenant, self.log)(partial(_append, partition, emitted))

    async def page(self, call: Call, request: ops.ListAudit) -> ops.AuditPage:
        runtime, tenant = self._runtime, call.caller.tenant
        space, limits = join("audit", tenant), runtime.limits
        if call.view is None:
            await runtime.catch_up(tenant)
        else:
            call.view.depend_on(space)
        player = None if request.player is None else player_key(call, request.player, limits)
        start = from_cursor(space, request.cursor) if request.cursor else b""

        async def batches() -> AsyncIterator[dict[bytes, bytes]]:
            async for rows, _ in self._rows(tenant, player, start):
                found = zip(rows, await runtime.reader.get_each(rows), strict=True)
                yield {key: stored or b"" for (_, key), stored in found}

        size = page_size(request.limit, limits.top_max)
        entries, cursor = await fill_page(
            space, batches(), lambda _, stored: [_read_entry(stored)], size, limits.page_bytes
        )
        return ops.AuditPage(entries, cursor)

    async def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding | bytes]:
        async for rows, _ in self._rows(trace.tenant, trace.key, start):
            yield rows[0][1]
            for stored in filter(None, await self._runtime.reader.get_each(rows)):
                entry = to_builtins(_read_entry(stored))
                own = redacted(entry.get("details", {}), lambda other: other != trace.player)
                yield "audit", entry | {"details": own}

    async def rename(self, trace: Trace, name: str) -> None:
        """The log says what was done at the time."""

    async def erase(self, trace: Trace) -> None:
        editor = Editor(self._runtime, trace.address, self.log)
        async for rows, pointers in self._rows(trace.tenant, trace.key):
            await editor.edit(rows, partial(_emptied, trace.player))
            await editor.delete(pointers)

    async def _rows(
        self, tenant: str, player: bytes | None, start: bytes = b""
    ) -> AsyncIterator[tuple[list[Row], list[Row]]]:
        """Pages of the rows of entries, with the rows that they were found by."""
        space = join("audit", tenant)
        index, end = space, None
        if player is not None:
            prefix, end = under(player)
            index, start = join("audit about", tenant), prefix + start
        async for keys in self._runtime.reader.rows(index, start, end, _ROWS_A_READ):
            yield [(space, key[-8:]) for key in keys], [(index, key) for key in keys]


def _append(partition: int, emitted: dict[bytes, Emitted], log: Group, call: Call) -> None:
    cell = log.need(call, _ExtentCell, Cell.key_of(b"audit logs", log.tenant.encode()))
    extent = cell.state
    for key, each in emitted.items():
        if key > extent.taken.get(partition, b""):
            extent.taken[partition], extent.last = key, extent.last + 1
            action, row = msgpack.decode(each.data), int_key(-extent.last)
            for player in named_in(action["request"]):
                cell.put(join("audit about", log.tenant), join(player, "") + row, b"")
            cell.put(
                join("audit", log.tenant),
                row,
                msgpack.encode(_entry(extent.last, each.at, **action)),
            )
    cell.save()


def _entry(number: int, at: int, by: str, request: dict[str, Any]) -> ops.AuditEntry:
    details = {field: value for field, value in request.items() if field not in _ENVELOPE}
    op, player, board, reason = (
        details.pop(field, None) for field in ("op", "player", "board", "reason")
    )
    who = None if player is None else str(player)
    return ops.AuditEntry(number, at, by, op, who, board or None, reason, _exact(details))


def _exact(value: Any) -> Any:
    """Integers that JavaScript would round, such as int64 scores, become decimal strings."""
    if isinstance(value, dict):
        return {field: _exact(item) for field, item in value.items()}
    if isinstance(value, list):
        return list(map(_exact, value))
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value


def _emptied(player: str, stored: bytes) -> bytes:
    """Who did what and when is kept, and so is why an erasure was made."""
    entry, reason = _read_entry(stored), None
    if entry.op == "player.erase" and entry.reason:
        reason = re.sub(rf"(?<![^\W_]){re.escape(player)}(?![^\W_])", "...", entry.reason)
    return msgpack.encode(
        ops.AuditEntry(
            entry.id, entry.at, entry.by, entry.op, None, entry.board, reason, redacted=True
        )
    )
