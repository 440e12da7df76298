"""Stores a tenant's audit log. Each entry is sent in the commit of the action that it records."""

import re
from functools import partial
from typing import Any

from msgspec import msgpack, to_builtins

from rankwire import protocol as ops
from rankwire.protocol import named_in, page_size, redacted

from ..runtime import (
    Call,
    Caller,
    Cell,
    Group,
    LogExtent,
    NewAuditEntry,
    NumberedLog,
    Receiver,
    Runtime,
    StateCell,
    applied_once,
    fill_page,
    from_cursor,
    player_key,
)

_NOT_DETAILS = {*ops.ENVELOPE, "key", "cursor"}
_ROWS_A_READ = 64

_read_entry = msgpack.Decoder(ops.AuditEntry).decode


class _AuditLogCell(StateCell[LogExtent]):
    shape = LogExtent


class AuditLog(NumberedLog):
    name = "audit"
    catalog = b"audit logs"
    newest_first = True

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime.host, self.group)
        self.receiver = Receiver(NewAuditEntry, applied_once(runtime.host, self.group, _append))
        self._catch_up = runtime.catch_up

    def group(self, caller: Caller, _: object = None) -> Group:
        address = "audit", caller.tenant, ""
        return self._host.groups.get(address) or Group(self._host, address)

    async def page(self, call: Call, request: ops.ListAudit) -> ops.AuditPage:
        tenant, limits = call.caller.tenant, self._host.limits
        space = self.space(tenant)
        if call.view is None:
            await self._catch_up(tenant)
        else:
            call.view.depend_on(space)
        start = from_cursor(space, request.cursor) if request.cursor else b""
        if request.player is None:
            pages = self._host.reader.pages(space, start, page_rows=_ROWS_A_READ)
        else:
            pages = self.entries_about(tenant, player_key(call, request.player, limits), start)
        size = page_size(request.limit, limits.top_max)
        entries, cursor = await fill_page(
            space, pages, lambda _, stored: [_read_entry(stored)], size, limits.page_bytes
        )
        return ops.AuditPage(entries, cursor)

    def exported(self, stored: bytes, player: str) -> dict[str, Any]:
        entry: dict[str, Any] = to_builtins(_read_entry(stored))
        details = redacted(entry.get("details", {}), lambda other: other != player)
        return entry | {"details": details}

    def without(self, player: str, stored: bytes) -> bytes:
        """Keep only who did what and when, and the reason for an erasure."""
        entry, reason = _read_entry(stored), None
        if entry.op == "player.erase" and entry.reason:
            reason = re.sub(rf"(?<![^\W_]){re.escape(player)}(?![^\W_])", "...", entry.reason)
        kept = entry.id, entry.at, entry.by, entry.op, None, entry.board, reason
        return msgpack.encode(ops.AuditEntry(*kept, redacted=True))


def _append(group: Group, call: Call, entries: list[NewAuditEntry]) -> None:
    extent = group.need(call, _AuditLogCell, Cell.key_of(AuditLog.catalog, group.tenant.encode()))
    for new in entries:
        AuditLog.append(extent, partial(_entry, new), named_in(new.request))
    extent.save()


def _entry(new: NewAuditEntry, number: int) -> ops.AuditEntry:
    details = {field: value for field, value in new.request.items() if field not in _NOT_DETAILS}
    op, player, board, reason = (
        details.pop(field, None) for field in ("op", "player", "board", "reason")
    )
    who = None if player is None else str(player)
    return ops.AuditEntry(number, new.at, new.by, op, who, board or None, reason, _exact(details))


def _exact(value: Any) -> Any:
    """Turn integers that JavaScript would round, such as int64 scores, into decimal strings."""
    if isinstance(value, dict):
        return {field: _exact(item) for field, item in value.items()}
    if isinstance(value, list):
        return list(map(_exact, value))
    return str(value) if isinstance(value, int) and abs(value) >= 2**53 else value
