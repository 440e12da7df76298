"""The figures of a run, and whether it passed. This is also the format of `--json`."""

from dataclasses import dataclass

from msgspec import Struct

from ._drive import Run
from ._plan import Plan, Senders

_RATE_KEPT = 0.95


@dataclass(frozen=True)
class Thresholds:
    min_throughput: float | None = None
    max_p99_ms: float | None = None
    max_errors: int = 0


class Check(Struct):
    passed: bool
    text: str


class Series(Struct):
    name: str
    connections: int
    count: int
    per_second: float
    p50_ms: float | None
    p99_ms: float | None
    p999_ms: float | None
    errors: dict[str, int]


class ServerCost(Struct):
    """`cpu_us_per_request` is all of the server's CPU time over the first series' count."""

    cpu_us_per_request: float
    cpu_cores: float
    memory_bytes: int
    stall_ms: float
    checkpoints: int


class Moment(Struct):
    at_s: float
    per_second: float
    p50_ms: float | None
    p99_ms: float | None
    cpu_cores: float
    memory_bytes: int


class Result(Struct):
    scenario: str
    passed: bool
    checks: list[Check]
    generator_bottleneck: str | None
    seconds: float
    entries: int
    boards: int
    series: list[Series]
    server: ServerCost
    timeline: list[Moment]


def conclude(scenario: str, plan: Plan, run: Run, faults: list[str], limits: Thresholds) -> Result:
    series = []
    for workload in plan.workloads:
        tally = run.tally(workload.name)
        p50, p99, p999 = map(tally.percentile_ms, (50, 99, 99.9))
        rate = run.throughput(workload.name)
        series.append(
            Series(
                workload.name,
                workload.connections,
                tally.count,
                rate,
                p50,
                p99,
                p999,
                dict(tally.errors),
            )
        )
    timeline: list[Moment] = []
    at_s = 0.0
    for tick in run.ticks:
        at_s += tick.seconds
        tally = tick.tallies[series[0].name]
        if tick.seconds > 0.1 or not timeline:  # the last may be a sliver
            p50, p99, cores = (
                tally.percentile_ms(50),
                tally.percentile_ms(99),
                tick.server_cpu_s / tick.seconds,
            )
            timeline.append(
                Moment(at_s, tally.count / tick.seconds, p50, p99, cores, tick.usage.memory_bytes)
            )
    usages = [tick.usage for tick in run.ticks]
    cost = ServerCost(
        run.cpu_us_each(series[0].name),
        run.server_cpu_s / run.seconds,
        max(usage.memory_bytes for usage in usages),
        max(usage.stall_ms for usage in usages),
        run.checkpoints,
    )
    checks = [_board_check(run, faults), *_threshold_checks(plan, series, limits)]
    passed, layout = all(check.passed for check in checks), plan.layout
    return Result(
        scenario,
        passed,
        checks,
        run.generator_limit,
        run.seconds,
        layout.entries,
        layout.boards,
        series,
        cost,
        timeline,
    )


def _board_check(run: Run, faults: list[str]) -> Check:
    if run.broken_off:
        return Check(
            False,
            f"the server stopped answering after {run.seconds:.0f} s, so nothing was checked",
        )
    if faults:
        return Check(False, f"the boards differ from what was acknowledged: {'; '.join(faults)}")
    text = f"the boards hold exactly the {run.acked.submits.total():,} acknowledged writes"
    if unsure := run.acked.unsure.total():
        text += f", and at most once each the {unsure:,} whose fate the test never learned"
    return Check(True, text)


def _threshold_checks(plan: Plan, series: list[Series], limits: Thresholds) -> list[Check]:
    first = series[0]
    errors = [(code, count) for each in series for code, count in each.errors.items()]
    count = sum(count for _, count in errors)
    text = f"{count:,} errors, of {limits.max_errors:,} allowed"
    if errors:
        text += f": {', '.join(f'{count:,} {code}' for code, count in errors)}"
    if any(code == "rate_limited" for code, _ in errors):
        text += " (use more --clients or a lower --rate, or raise the server's limits.rate)"
    checks = [Check(count <= limits.max_errors, text)]
    if not first.count:
        checks.append(Check(False, f"no {first.name} were completed; try a longer --duration"))
    for workload, each in zip(plan.workloads, series, strict=True):
        if isinstance(workload, Senders) and workload.rate is not None:
            text = f"{each.per_second:,.0f} {each.name} a second, of {workload.rate:,.0f} offered"
            checks.append(Check(each.per_second >= _RATE_KEPT * workload.rate, text))
    if (least := limits.min_throughput) is not None:
        text = f"{first.per_second:,.0f} {first.name} a second, of at least {least:,.0f}"
        checks.append(Check(first.per_second >= least, text))
    if (most := limits.max_p99_ms) is not None:
        text = f"p99 is {ms(first.p99_ms)}, of at most {ms(most)}"
        checks.append(Check(first.p99_ms is not None and first.p99_ms <= most, text))
    return checks


def ms(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"
