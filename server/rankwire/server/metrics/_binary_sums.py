"""Putting right the rollups whose sums were added in binary, where 0.1 + 0.7 was not 0.8.

A rollup knows how many events had come when it was made, so the same ones can be added again.
"""

from msgspec import msgpack
from msgspec.structs import replace

from ..ranking import StoredRecord
from ..runtime import split
from ._metric import Metric
from ._rules import Window, read_tally, rules_for
from ._spaces import Rollup
from ._tallying import tally


async def add_rollups_again(metric: Metric) -> None:
    """Only for maintenance, while nobody can read one. It can be repeated after a crash."""
    reader, spaces = metric.host.reader, metric.spaces
    async for registered in reader.pages(spaces.register):
        for space in registered:
            scope, kind, *_ = spaces.parts(space)
            if kind == "rollups":
                async for pointers in reader.pages(space):
                    for name, stored in pointers.items():
                        await _add_again(metric, scope, name, msgpack.decode(stored, type=Rollup))


async def _add_again(metric: Metric, scope: str, name: bytes, rollup: Rollup) -> None:
    *bounds, aggregate = split(name)
    if aggregate != "sum":
        return
    window = Window(*(None if bound == "None" else int(bound) for bound in bounds))
    host, spaces = metric.host, metric.spaces
    question, space = metric.question(scope, window, "sum"), spaces.rollup(scope, rollup.arrival)
    async for page in tally(host, spaces.events(scope), question, rollup.arrival, saturate=True):
        stored = await host.reader.get(space, list(page))
        corrected = {
            player: new
            for (player, right), old in zip(page.items(), stored, strict=True)
            if old is not None and (new := _with_sum_of(metric, old, right)) != old
        }
        if corrected:
            await metric.write_page(spaces.register, space, corrected)


def _with_sum_of(metric: Metric, packed: bytes, right: bytes) -> bytes:
    """A rollup keeps the order and ties that it was made with, though the metric's may change."""
    old, new, rules = read_tally(packed), read_tally(right), metric.rules
    if StoredRecord(packed).with_score(rules, old) != packed:
        rules = rules_for("asc" if rules.order == "desc" else "desc")
    return StoredRecord(packed).with_score(rules, replace(old, score=new.score, total=new.total))
