"""What one scope of a metric holds of a player: events, and tallies in windows and rollups."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from msgspec.structs import replace

from ..boards._packing import repack
from ..runtime import Caller, Editor, Finding, Row, Runtime, Trace, int_of, past, under
from ._metric import Metric
from ._rules import read_tally
from ._spaces import Spaces
from ._tallying import decode_event, encode_event


class MetricKeeper:
    def __init__(self, runtime: Runtime, find: Callable[[Caller, str], Metric]) -> None:
        self._runtime = runtime
        self._find = find

    async def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding | bytes]:
        reader, where = self._runtime.reader, {"metric": trace.name, "scope": trace.scope}
        if not start:
            async for tally in self._export_tallies(trace):
                yield "metric_tallies", where | tally
        async for events, pointers in self._events(trace, start):
            found = zip(events, pointers, await reader.get_each(events), strict=True)
            for (_, key), (_, bookmark), stored in found:
                if stored is not None:
                    _, value, name = decode_event(stored)
                    yield bookmark
                    yield "metric_events", where | {"at": int_of(key), "value": value, "name": name}

    async def _export_tallies(self, trace: Trace) -> AsyncIterator[dict[str, Any]]:
        reader = self._runtime.reader
        async for rows in self._tallies(trace):
            for (space, _), packed in zip(rows, await reader.get_each(rows), strict=True):
                if packed is not None:
                    _, kind, *rest = Spaces(trace.tenant, trace.name).parts(space)
                    tally, window = read_tally(packed), " ".join(rest if kind == "live" else [kind])
                    fields = {"window": window.removesuffix(" None"), "score": tally.score}
                    yield fields | {"events": tally.submits, "name": tally.name}

    async def rename(self, trace: Trace, name: str) -> None:
        editor = self._editor(trace)
        async for events, _ in self._events(trace):
            await editor.edit(events, lambda old: encode_event((*decode_event(old)[:2], name)))
        await editor.wait()  # for any rollup that has read the events as they were
        async for rows in self._tallies(trace):
            await editor.edit(rows, lambda old: repack(old, replace(read_tally(old), name=name)))

    async def erase(self, trace: Trace) -> None:
        editor = self._editor(trace)
        async for events, pointers in self._events(trace):
            await editor.delete(events + pointers)
        await editor.wait()
        async for rows in self._tallies(trace):
            await editor.delete(rows)

    def _editor(self, trace: Trace) -> Editor:
        return Editor(self._runtime, trace.address, lambda caller: self._find(caller, trace.name))

    async def _events(
        self, trace: Trace, start: bytes = b""
    ) -> AsyncIterator[tuple[list[Row], list[Row]]]:
        """Pages of their rows, with the rows that point to those."""
        spaces, (prefix, end) = Spaces(trace.tenant, trace.name), under(trace.key)
        events, by_player = spaces.of_events(trace.scope)
        async for keys in self._runtime.reader.rows(by_player, max(prefix, start), end):
            yield [(events, key[len(prefix) :]) for key in keys], [(by_player, key) for key in keys]

    async def _tallies(self, trace: Trace) -> AsyncIterator[list[Row]]:
        """Pages of the rows where one could be."""
        spaces = Spaces(trace.tenant, trace.name)
        prefix = spaces.under(trace.scope)
        for register in (spaces.drafts, spaces.register):  # a draft moves from one to the other
            async for page in self._runtime.reader.rows(register, prefix, past(prefix)):
                yield [
                    (each, trace.key)
                    for each in page
                    if spaces.parts(each)[1] in ("live", "rollup")
                ]
