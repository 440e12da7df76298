"""Sums of decimals in live windows, computed windows and rollups."""

from datetime import timedelta
from decimal import Decimal

import pytest

from rankwire.server.metrics import _rules, _spaces
from tests.metrics.test_windows import ALWAYS, metrics
from tests.support import standings

TIED = [(1, "ada", 0.8), (1, "bo", 0.8)]


async def record(engine, *events):
    for player, value in events:
        await engine.metric_record("m", player, value)


@pytest.fixture
def in_binary(monkeypatch):
    """Until `undo`, metrics add and store as 0.1.0 did."""

    def rounded(total):
        over, under = total.as_integer_ratio()
        return float(total), (over.to_bytes(32, signed=True), under.bit_length() - 1)

    def save(header):
        header.state.adds_decimals = False
        _spaces.StateCell.save(header)

    monkeypatch.setattr(_rules, "as_written", Decimal)
    monkeypatch.setattr(_rules, "rounded", rounded)
    monkeypatch.setattr(_spaces.MetricHeaderCell, "save", save)
    return monkeypatch


async def test_equal_sums_are_tied_in_every_kind_of_window(start):
    engine = await start(**metrics())
    await record(engine, ("ada", 0.1), ("bo", 1e15), ("bo", 0.8), ("ada", 0.7))
    engine = await start(**metrics())
    await record(engine, ("bo", -1e15))
    await engine.metric_rollup("m")
    assert standings(await engine.metric_top("m", "daily")) == TIED
    assert standings(await engine.metric_top("m", ALWAYS)) == TIED
    assert standings(await engine.metric_get_rollup("m")) == TIED


async def test_live_sums_that_were_added_in_binary_are_worked_out_again_once(
    start, in_binary, caplog
):
    engine = await start(**metrics())
    await record(engine, ("ada", 0.1), ("bo", 0.8), ("ada", 0.7))
    assert standings(await engine.metric_top("m"))[1] == (2, "ada", 0.7999999999999999)
    await engine.close()
    in_binary.undo()
    for _ in range(2):
        engine = await start(**metrics())
        assert standings(await engine.metric_top("m", "weekly")) == TIED
    assert caplog.text.count("working out the windows") == 1


@pytest.mark.parametrize("order", ["desc", "asc"])
@pytest.mark.parametrize("window", ["all-time", "daily"])
async def test_a_rollup_that_was_added_in_binary_is_put_right_as_of_its_time(
    start, clock, in_binary, window, order
):
    engine = await start(**metrics(windows=[]))
    await record(engine, ("bo", 0.1))
    clock.advance(timedelta(seconds=1))
    await record(engine, ("ada", 0.8), ("bo", 0.7), ("cy", 2))
    await engine.metric_rollup("m", window, ties="first_event")
    await engine.metric_rollup("m", window, "max")
    await record(engine, ("ada", 5), ("di", 1))
    await engine.close()
    in_binary.undo()
    engine = await start(**metrics(windows=[], order=order))
    summed, most = [await engine.metric_get_rollup("m", window, each) for each in ("sum", "max")]
    assert standings(summed) == [(1, "cy", 2), (2, "bo", 0.8), (2, "ada", 0.8)]
    assert standings(most) == [(1, "cy", 2), (2, "ada", 0.8), (3, "bo", 0.7)]
