"""A metric's snapshot is its events. Everything else can be worked out from them."""

from collections.abc import AsyncIterator, Iterator

from rankwire import protocol as ops

from ..contests import Exporter
from ..runtime import Call, int_of
from ._metric import Metric
from ._stored import decode_event


class MetricExporter(Exporter):
    def __init__(self, metric: Metric, call: Call) -> None:
        metric.header(call)
        self._reader = metric.host.reader
        self._spaces = metric.spaces

    def holds(self, space: bytes) -> bool:
        return space.startswith(self._spaces.root) and self._spaces.parts(space)[1] == "events"

    async def spaces(self) -> AsyncIterator[bytes]:
        async for page in self._reader.scan(self._spaces.registry):
            for space in filter(self.holds, page):
                yield space

    def items(self, space: bytes, key: bytes, value: bytes | None) -> Iterator[ops.Answer]:
        if value is None:
            raise ops.RankwireError("conflict", "events have been deleted meanwhile; start again")
        player, amount, name = decode_event(value)
        scope = self._spaces.parts(space)[0]
        yield ops.StoredEvent(key.hex(), scope, player, amount, int_of(key), name)
