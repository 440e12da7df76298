"""Declares the transfer feature, and reads the ledgers of imports."""

from collections.abc import Mapping
from typing import Any

from msgspec import msgpack

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, contest_named

from ..contests import (
    SOURCES_END,
    LedgerPage,
    Progress,
    Transferable,
    ledger_range,
    name_key,
    version_key,
)
from ..runtime import Call, Caller, Feature, Group, Route, Runtime, fill_page, from_cursor
from ._snapshots import Snapshots

_UNNAMED_MAX = 1000
_LEDGER_PAGES = 16  # in one answer


class Transfer(Feature):
    def __init__(self, runtime: Runtime, kinds: Mapping[str, Transferable]) -> None:
        """`kinds` has the keys "board", "league", "metric" and "pool"."""
        self._host = runtime.host
        self._kinds = kinds
        self._snapshots = Snapshots(runtime)
        self.routes = [
            Route(ops.ImportHistory, self._history, home=self._locate, only_reads=True),
            Route(ops.ImportMarks, self._marks, home=self._locate, only_reads=True),
            Route(ops.Snapshot, self._snapshot, home=self._locate, only_reads=True),
        ]

    def _kind_of(self, request: Any) -> Transferable:
        board = request.board or contest_named(request)
        given = {"board": board, "metric": request.metric, "pool": request.pool}
        named = [kind for kind, name in given.items() if name] or ["board"]
        if len(named) > 1:
            raise RankwireError("bad_request", f"give `{named[0]}` or `{named[1]}`, not both")
        return self._kinds["league" if request.league is not None else named[0]]

    def _locate(self, caller: Caller, request: Any) -> Group:
        return self._kind_of(request).locate(caller, request)

    async def _snapshot(self, call: Call, request: ops.Snapshot) -> ops.SnapshotPage:
        return await self._snapshots.page(call, self._kind_of(request))

    async def _imports_space(self, call: Call) -> bytes:
        kind = self._kind_of(call.request)
        return await self._host.dispatcher.look(call, kind.locate, kind.imports_space)

    async def _history(self, call: Call, request: ops.ImportHistory) -> ops.PastImports:
        space, reader = await self._imports_space(call), self._host.reader
        keys = [version_key(request.version), name_key(request.name)]
        aliased, named = await reader.get(space, keys)
        same = request.version if aliased is None else aliased.decode()
        sources = list(dict.fromkeys([same, *(msgpack.decode(named) if named else ())]))
        rows = await reader.get(space, [source.encode() for source in sources])
        found = zip(sources, rows, strict=True)
        if imports := [_past_import(source, row, same) for source, row in found if row]:
            return ops.PastImports(imports, [])
        unnamed: list[ops.PastImport] = []
        async for page in reader.pages(space, b"", SOURCES_END, _UNNAMED_MAX):
            past = (_past_import(source.decode(), row, same) for source, row in page.items())
            unnamed += (each for each in past if not each.marked)
            if len(unnamed) >= _UNNAMED_MAX:
                break
        return ops.PastImports([], unnamed[:_UNNAMED_MAX])

    async def _marks(self, call: Call, request: ops.ImportMarks) -> ops.MarkedRows:
        space, (start, end) = await self._imports_space(call), ledger_range(request.source)
        if request.cursor:
            start = max(start, from_cursor(space, request.cursor))
        rows = self._host.reader.pages(space, start, end, _LEDGER_PAGES + 1)
        pages, cursor = await fill_page(
            space,
            rows,
            lambda _, stored: [msgpack.decode(stored, type=LedgerPage)],
            _LEDGER_PAGES,
            self._host.limits.page_bytes // 4,  # as JSON, the numbers take more room
        )
        return ops.MarkedRows(
            [mark for page in pages for mark in page.marks],
            [score for page in pages for score in page.scores],
            [key.hex() for page in pages for _, key in page.traces],
            cursor,
        )


def _past_import(source: str, stored: bytes, same: str) -> ops.PastImport:
    it = msgpack.decode(stored, type=Progress)
    counts = it.done, it.refused, it.rows, it.marked
    return ops.PastImport(source, *counts, source == same, it.traced == it.done, it.reading)
