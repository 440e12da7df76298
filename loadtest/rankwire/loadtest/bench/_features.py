"""What seasons, buckets and metrics cost, beside a plain board."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from itertools import count
from time import monotonic

from rankwire.protocol import METRIC_IMPORT_ROWS_MAX, ImportMetric, ImportRow, MetricTop, Span

from .._boards import each
from .._plan import Layout, LoadTestError
from .._tally import AckedWrites
from ._background import BackgroundPlayers, p99_row
from ._table import SERVERS, Row, Scale, compare
from ._testbeds import PLAIN, Rankwire, rankwire, redis

_TABLES = f"""{PLAIN}
[boards.seasonal]
operator = "set"
season = {{ every = "100000w" }}

[boards.bucketed]
operator = "set"
buckets = {{ size = 50 }}

[metrics.live]

[metrics.stored]
windows = []
"""


async def seasons(scale: Scale) -> AsyncIterator[Row]:
    seasonal = replace(scale.board, name="seasonal")
    async with rankwire(scale.board, seasonal, tables=_TABLES) as ours:
        plain, rate = await scale.medians(
            *(partial(batched, ours, scale, layout) for layout in (scale.board, seasonal))
        )
    yield compare("4 servers, on a board with seasons", "/s", rate, "plain", plain)


async def batched(testbed: Rankwire, scale: Scale, layout: Layout) -> float:
    return (await testbed.run(layout, 2 * scale.seconds, SERVERS)).throughput(SERVERS.name)


async def buckets(scale: Scale) -> AsyncIterator[Row]:
    layouts = [Layout(name, scale.of(1_000_000)) for name in ("large", "bucketed")]
    async with rankwire(*layouts, tables=_TABLES) as ours:
        plain, rate = await scale.medians(
            *(partial(batched, ours, scale, each) for each in layouts)
        )
    measure = f"4 servers, on a board of {layouts[0].entries:,} in buckets of 50"
    yield compare(measure, "/s", rate, "plain", plain, "≥", 0.5)


async def metrics(scale: Scale) -> AsyncIterator[Row]:
    live, acked = replace(scale.board, name="live"), AckedWrites()
    async with rankwire(tables=_TABLES) as ours, redis(scale.bare) as db:
        await _fill(ours, live, live.entries, dated=False)

        async def recording() -> float:
            await db.settle()
            run = await ours.run(live, 2 * scale.seconds, replace(SERVERS, mix=("metric.record",)))
            acked.add(run.acked)
            return run.throughput(SERVERS.name)

        bare = partial(db.bare_throughput, scale.bare, SERVERS, scale.seconds)
        b, rate = await scale.medians(bare, recording)
        for offset in range(0, live.entries, 1000):
            for entry in (
                await ours.client.call(MetricTop("live", limit=1000, offset=offset))
            ).entries:
                if entry.submits != 1 + acked.submits[live.slot(entry.player)]:
                    raise LoadTestError(f"{entry.player} has lost or gained an event")
    measure = "4 servers, `metric.record` with four live windows"
    yield compare(measure, "/s", rate, "B", b, "≥", 0.25)


async def windows(scale: Scale) -> AsyncIterator[Row]:
    events, fresh = scale.of(1_000_000), count(1)
    async with rankwire(scale.board, tables=_TABLES) as ours:
        await _fill(ours, Layout("stored", events // 100), events, dated=True)
        await ours.checkpoint()

        async def us_an_event(size: int) -> float:
            started, window = monotonic(), Span(-next(fresh), size)  # so that none is remembered
            await ours.client.call(MetricTop("stored", window))
            return 1e6 * (monotonic() - started) / size

        sizes = events, events // 10
        whole, tenth = await scale.medians(*(partial(us_an_event, size) for size in sizes))
        background = await BackgroundPlayers.at_half_load(ours, scale)
        calm, disturbed = [], []
        for _ in range(scale.rounds):
            disturbed.append(await background.during(partial(us_an_event, events)))
            calm.append(await background.undisturbed_as_long_as(disturbed[-1]))
    measure = f"Time an event, for a custom window over {events:,}"
    yield compare(measure, " µs", whole, "over a tenth of them", tenth, "≤", 1.5)
    yield p99_row("that window is computed", disturbed, calm)


async def _fill(testbed: Rankwire, players: Layout, events: int, dated: bool) -> None:
    """The players take turns. Dated events are a millisecond apart."""

    async def send(start: int) -> None:
        rows = [
            ImportRow(
                players.player(n % players.entries), players.first_score(n), at=n if dated else None
            )
            for n in range(start, min(start + METRIC_IMPORT_ROWS_MAX, events))
        ]
        await testbed.client.call(ImportMetric(players.name, "seed", start, rows))

    await each(send, range(0, events, METRIC_IMPORT_ROWS_MAX))
    await testbed.finish_jobs()
