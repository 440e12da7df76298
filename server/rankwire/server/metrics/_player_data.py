"""What one scope of a metric holds of a player: events, and tallies in windows and rollups."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from msgspec.structs import replace

from ..ranking import StoredRecord
from ..runtime import (
    Caller,
    DataRef,
    ExportItem,
    Host,
    PlayerData,
    Row,
    RowEditor,
    int_of,
    past,
    under,
)
from ._metric import Metric
from ._rules import read_tally
from ._stored import MetricSpaces, decode_event, encode_event


class MetricPlayerData(PlayerData):
    def __init__(self, host: Host, find: Callable[[Caller, str], Metric]) -> None:
        self._host = host
        self._find = find

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        reader, where = self._host.reader, {"metric": ref.name, "scope": ref.scope}
        if not start:
            async for tally in self._export_tallies(ref):
                yield "metric_tallies", where | tally
        async for events, pointers in self._events(ref, start):
            found = zip(events, pointers, await reader.get_each(events), strict=True)
            for (_, key), (_, bookmark), stored in found:
                if stored is not None:
                    _, value, name = decode_event(stored)
                    yield bookmark
                    yield "metric_events", where | {"at": int_of(key), "value": value, "name": name}

    async def _export_tallies(self, ref: DataRef) -> AsyncIterator[dict[str, Any]]:
        reader = self._host.reader
        async for rows in self._tallies(ref):
            for (space, _), packed in zip(rows, await reader.get_each(rows), strict=True):
                if packed is not None:
                    _, kind, *rest = MetricSpaces(ref.tenant, ref.name).parts(space)
                    tally, window = read_tally(packed), " ".join(rest if kind == "live" else [kind])
                    fields = {"window": window.removesuffix(" None"), "score": tally.score}
                    yield fields | {"events": tally.submits, "name": tally.name}

    async def rename(self, ref: DataRef, name: str) -> None:
        editor = self._editor(ref)
        async for events, _ in self._events(ref):
            await editor.edit(events, lambda old: encode_event((*decode_event(old)[:2], name)))
        await editor.wait()  # for any rollup that has read the events as they were
        async for rows in self._tallies(ref):
            await editor.edit(
                rows, lambda old: StoredRecord(old).with_record(replace(read_tally(old), name=name))
            )

    async def erase(self, ref: DataRef) -> None:
        editor = self._editor(ref)
        async for events, pointers in self._events(ref):
            await editor.delete(events + pointers)
        await editor.wait()
        async for rows in self._tallies(ref):
            await editor.delete(rows)

    def _editor(self, ref: DataRef) -> RowEditor:
        return RowEditor(self._host, ref.address, self._find)

    async def _events(
        self, ref: DataRef, start: bytes = b""
    ) -> AsyncIterator[tuple[list[Row], list[Row]]]:
        """Pages of their rows, with the rows that point to those."""
        spaces, (prefix, end) = MetricSpaces(ref.tenant, ref.name), under(ref.key)
        events, by_player = spaces.of_events(ref.scope)
        async for keys in self._host.reader.pages(by_player, max(prefix, start), end):
            yield [(events, key[len(prefix) :]) for key in keys], [(by_player, key) for key in keys]

    async def _tallies(self, ref: DataRef) -> AsyncIterator[list[Row]]:
        """Pages of the rows where one could be."""
        spaces = MetricSpaces(ref.tenant, ref.name)
        prefix = spaces.under(ref.scope)
        for registry in (spaces.drafts, spaces.registry):  # a draft moves from one to the other
            async for page in self._host.reader.pages(registry, prefix, past(prefix)):
                yield [
                    (each, ref.key) for each in page if spaces.parts(each)[1] in ("live", "rollup")
                ]
