"""Sums of decimals in live windows, computed windows and rollups."""

from tests.metrics.test_windows import ALWAYS, metrics
from tests.support import standings

TIED = [(1, "ada", 0.8), (1, "bo", 0.8)]


async def record(engine, *events):
    for player, value in events:
        await engine.metric_record("m", player, value)


async def test_equal_sums_are_tied_in_every_kind_of_window(start):
    engine = await start(**metrics())
    await record(engine, ("ada", 0.1), ("bo", 1e15), ("bo", 0.8), ("ada", 0.7))
    engine = await start(**metrics())
    await record(engine, ("bo", -1e15))
    await engine.metric_rollup("m")
    assert standings(await engine.metric_top("m", "daily")) == TIED
    assert standings(await engine.metric_top("m", ALWAYS)) == TIED
    assert standings(await engine.metric_get_rollup("m")) == TIED
