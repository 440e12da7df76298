"""Following a player's traces, each on the node that owns what it points to."""

from collections.abc import AsyncIterator

from msgspec import msgpack

from ..boards._directory import Directory
from ..runtime import (
    ALL_PARTITIONS,
    Finding,
    ReceiptKeeper,
    Trace,
    partition_of,
    split,
    stored_name,
    traces_space,
    under,
)


class Tracer:
    def __init__(self, boards: Directory) -> None:
        self._boards = boards
        self._runtime = runtime = boards.runtime
        runtime.keepers["receipts"] = ReceiptKeeper(runtime)
        at_owner = runtime.procedures.at_owner
        self.rename = at_owner("rename by trace", self._rename, self._partition)
        self.erase = at_owner("erase by trace", self._erase, self._partition)
        self._export_page = at_owner("export by trace", self._page, self._partition)

    async def traces(self, tenant: str, player: bytes) -> AsyncIterator[Trace]:
        bounds = traces_space(tenant.encode(), player), *under(player)
        async for page in (await self._runtime.wide(*bounds)).rows(*bounds):
            for key in page:
                yield Trace(tenant, *split(key))

    def last_traces(self, tenant: str, player: bytes) -> list[Trace]:
        """Those that everyone has, and that are not stored: of the logs and the receipts."""
        places = [("events", ""), ("audit", ""), *(("receipts", str(p)) for p in ALL_PARTITIONS)]
        return [Trace(tenant, player.decode(), stored_name(*place)) for place in places]

    async def export(self, trace: Trace, skipped: int = 0) -> AsyncIterator[Finding]:
        has_more = True
        while has_more:
            findings, has_more = await self._export_page(trace, skipped)
            skipped += len(findings)
            for finding in findings:
                yield finding

    async def _page(self, trace: Trace, skipped: int) -> tuple[list[Finding], bool]:
        findings: list[Finding] = []
        room_bytes = self._runtime.limits.page_bytes
        async for finding in self._runtime.keepers[trace.kind].export(trace):
            if skipped > 0:
                skipped -= 1
            elif room_bytes <= 0:
                return findings, True
            else:
                findings.append(finding)
                room_bytes -= len(msgpack.encode(finding))
        return findings, False

    async def _rename(self, trace: Trace, name: str) -> None:
        await self._runtime.keepers[trace.kind].rename(trace, name)

    async def _erase(self, trace: Trace) -> None:
        await self._runtime.keepers[trace.kind].erase(trace)

    def _partition(self, trace: Trace, *_: object) -> int:
        if trace.kind == "board":
            return self._boards.partition_of(trace.tenant, trace.name)
        return int(trace.name) if trace.kind == "receipts" else partition_of(trace.address)
