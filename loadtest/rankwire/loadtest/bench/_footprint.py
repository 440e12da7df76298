"""Memory, and what large boards do to start-up and to their neighbours."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from statistics import median
from time import monotonic

from rankwire.protocol import Export, Rank

from .._drive import Run, workers
from .._plan import Layout, Plan, ReconnectStorm, Watchers
from ._background import BackgroundPlayers, p99_row
from ._table import IN_PURE_PYTHON, PLAYERS, SERVERS, Row, Scale, cap, compare, figure
from ._testbeds import PLAIN, Rankwire, rankwire, redis

_SOAK_S = 600


async def _bytes_an_entry(ours: Rankwire, layout: Layout) -> float:
    """Measure a board that was filled by writes, so the memory that writing leaves counts too."""
    empty = await ours.usage()
    await ours.seed(layout)
    await ours.checkpoint()
    return ((await ours.usage()).memory_bytes - empty.memory_bytes) / layout.entries


async def memory(scale: Scale) -> AsyncIterator[Row]:
    for entries, speedups, most in [
        (scale.of(400_000), True, 250),
        (scale.of(1_000_000), True, 150),
        (scale.of(1_000_000), False, 210),
    ]:
        async with rankwire(tables=PLAIN, speedups=speedups) as ours:
            each = await _bytes_an_entry(ours, Layout("board", entries))
        yield cap(
            f"Memory an entry, at {entries:,}" if speedups else IN_PURE_PYTHON, " B", each, most
        )
    workload = ReconnectStorm("idle", scale.of(5000))
    async with rankwire(Layout("board", workload.connections)) as ours:
        before = await ours.usage()
        async with workers(
            ours.target, Plan(Layout("board", workload.connections), (workload,)), 1
        ):
            each = ((await ours.usage()).memory_bytes - before.memory_bytes) / workload.connections
    yield cap("Memory an idle connection, with a token and a view", " KiB", each / 1024, 20)


async def soak(scale: Scale) -> AsyncIterator[Row]:
    seconds = max(2, scale.of(_SOAK_S))
    workloads = (
        replace(SERVERS, connections=2, keys="numbered"),
        replace(SERVERS, name="keyed", connections=1, rate=1000, keys="arbitrary"),
        replace(
            PLAYERS,
            name="players",
            rate=2000,
            mix=("top", "rank", "around", "submit"),
            keys="numbered",
        ),
        Watchers("pushes", "rank", scale.of(500)),
        ReconnectStorm("reconnections", 2),
    )
    # Until receipts expire, their index grows by design, and that would hide a leak.
    limits = f'receipt_ttl = "{max(10, seconds // 10)}s"\n'
    async with rankwire(scale.board, tables=limits + PLAIN) as ours:
        run = await ours.run(scale.board, seconds, *workloads)
    fifth = max(1, len(run.ticks) // 5)
    early, late = (
        median(tick.usage.memory_bytes for tick in ticks) / 2**20
        for ticks in (run.ticks[fifth : 2 * fifth], run.ticks[-fifth:])
    )
    measure = f"Memory in the last fifth of a {seconds} s soak"
    yield compare(measure, " MiB", late, "second fifth", early, "≤", 1.05)
    checkpoints = run.checkpoints
    journal_mib = max(tick.usage.journal_bytes for tick in run.ticks) / 2**20
    writes = f"{run.acked.submits.total():,} writes and {checkpoints} checkpoints"
    yield Row(f"Longest unfolded journal in its {writes}", figure(journal_mib, " MiB"))


async def _restart_s(ours: Rankwire, layout: Layout) -> float:
    await ours.stop()
    return await ours.start(layout)


async def restart(scale: Scale) -> AsyncIterator[Row]:
    large, stops_s = Layout("large", scale.of(1_000_000)), []
    async with rankwire(large) as ours, redis() as db:
        await db.seed(large, names=True)

        async def after_a_stop() -> float:
            await ours.scatter(large, 1)  # so that the stop has to write a new image
            began = monotonic()
            await ours.stop()
            stops_s.append(monotonic() - began)
            return await ours.start(large)

        async def after_a_crash() -> float:
            await ours.scatter(large, 1)
            await ours.crash()
            return await ours.start(large)

        took, crashed, theirs = await scale.medians(
            after_a_stop, after_a_crash, partial(db.restart_s, large)
        )
    measure = f"Restart to first rank at {large.entries:,}, after a clean stop"
    yield compare(measure, " s", took, "Redis", theirs, "≤", 1.3)
    yield Row("The stop before it", figure(median(stops_s), " s"))
    yield compare("The same restart, after a crash", " s", crashed, "Redis", theirs, "≤", 3)


async def neighbours(scale: Scale) -> AsyncIterator[Row]:
    board, large = scale.board, Layout("large", scale.of(1_000_000))
    async with rankwire(board, large) as ours:
        background = await BackgroundPlayers.at_half_load(ours, scale)
        during = background.during

        async def loading() -> Run:
            await ours.stop()
            await ours.start(board)
            return await during(lambda: ours.client.call(Rank(large.name, large.player(0))))

        async def checkpointing() -> Run:
            while True:  # again if the timer got there first, and left nothing to measure
                await ours.scatter(large, scale.of(115_000))  # just short of causing one
                run = await during(ours.checkpoint)
                if run.first_usage.journal_bytes > 50 * scale.of(115_000):
                    return run

        async def export() -> None:
            cursor = None
            while cursor := (await ours.client.call(Export(large.name, cursor))).next:
                pass

        calm, *disturbed = await scale.alternate(
            background.undisturbed, loading, checkpointing, partial(during, export)
        )

    for event, runs in zip(("loads", "checkpoints", "is exported"), disturbed, strict=True):
        yield p99_row(f"a board of {large.entries:,} {event}", runs, calm)
    stall_ms = max(tick.usage.stall_ms for runs in disturbed for run in runs for tick in run.ticks)
    calm_ms = max(tick.usage.stall_ms for run in calm for tick in run.ticks)
    yield Row(
        "Longest loop stall in those runs",
        figure(stall_ms, " ms"),
        f"undisturbed: {figure(calm_ms, ' ms')}",
    )


async def ten_million(scale: Scale) -> AsyncIterator[Row]:
    huge, large = Layout("huge", scale.of(10_000_000)), Layout("large", scale.of(1_000_000))
    async with rankwire(large) as ours:
        [tenth_s] = await scale.medians(partial(_restart_s, ours, large))
    async with rankwire() as ours:
        started = monotonic()
        each = await _bytes_an_entry(ours, huge)
        yield Row(f"Filling a board of {huge.entries:,}", figure(monotonic() - started, " s"))
        yield cap("Memory an entry", " B", each, 150)
        run = await ours.run(huge, 4 * scale.seconds, SERVERS)
        yield Row(
            "4 servers, 256 submits each in flight", figure(run.throughput(SERVERS.name), "/s")
        )
        yield Row(
            "Longest loop stall meanwhile",
            figure(max(tick.usage.stall_ms for tick in run.ticks), " ms"),
        )
        began = monotonic()
        await ours.stop()
        yield Row("A stop", figure(monotonic() - began, " s"))
        took_s, against = await ours.start(huge), f"ten times that of {large.entries:,}"
        yield compare("Restart to first rank", " s", took_s, against, 10 * tenth_s, "≤", 1.1)
