"""`rankwire loadtest`."""

import asyncio
import os
import signal
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich import box
from rich.progress import Progress
from rich.table import Table

from rankwire.loadtest import (
    COLUMNS,
    SCENARIOS,
    LoadTest,
    LoadTestError,
    Result,
    Target,
    Thresholds,
    headline,
    mark,
    new_tenant,
    remarks,
    rows,
    to_html,
)
from rankwire.protocol import suggest
from rankwire.server.process import new_event_loop, tune_process

from ._consoles import err, out
from ._secrets import API_KEY, JWT_SECRET, find_secret
from ._serve import settings_in
from ._terminal import CliError, print_json, printable, seconds_in

_SCENARIO_HELP = " ".join(f"{name}: {scenario.about}." for name, scenario in SCENARIOS.items())


def loadtest(
    scenario: Annotated[str, typer.Argument(help=_SCENARIO_HELP)] = "players",
    url: Annotated[
        str | None,
        typer.Option(help="The server to test. Without it, one is started for the test."),
    ] = None,
    duration: Annotated[str, typer.Option(help="How long to measure.")] = "10s",
    warm_up: Annotated[str, typer.Option(help="How long to run before measuring.")] = "1s",
    rate: Annotated[
        float | None,
        typer.Option(min=0.1, max=1e7, help="Hold this many requests a second, not the most."),
    ] = None,
    clients: Annotated[int | None, typer.Option(min=1, help="How many connections.")] = None,
    in_flight: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Requests that each keeps waiting, with no --rate."),
    ] = None,
    entries: Annotated[int, typer.Option(min=1, help="Records to fill the boards with.")] = 100_000,
    boards: Annotated[int | None, typer.Option(min=1, help="Boards to spread them over.")] = None,
    keys: Annotated[
        Literal["none", "numbered", "arbitrary"],
        typer.Option(help="How writes are made safe to retry; the clients number theirs."),
    ] = "numbered",
    processes: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="Generator processes; half the cores by default."),
    ] = None,
    min_throughput: Annotated[
        float | None, typer.Option(help="Fail below this many a second.")
    ] = None,
    max_p99: Annotated[
        str | None, typer.Option(help="Fail above this latency, such as 50ms.")
    ] = None,
    max_errors: Annotated[int, typer.Option(min=0, help="Fail above this many errors.")] = 0,
    config: Annotated[
        Path | None, typer.Option(help="With --url: the config, for its auth table.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report with plots here.")] = None,
) -> None:
    """Put a server under load, and check that it kept every write. Exits with 1 if it fails."""

    if scenario not in SCENARIOS:
        raise CliError(f"there is no scenario {scenario!r}; {suggest(scenario, SCENARIOS)}")
    if scenario == "actors" and url is not None:
        raise CliError("the actors scenario runs in this process; leave out --url")
    if html is not None and (html.is_dir() or not os.access(html.parent, os.W_OK)):
        raise CliError(f"--html: cannot write {html}; name a file in a folder that exists")
    if seconds_in("--duration", duration) < 0.5:
        raise CliError("--duration: give at least 0.5s, or there is nothing to measure")
    plan = SCENARIOS[scenario].plan(entries, boards, clients, in_flight, rate, keys)
    p99_ms = None if max_p99 is None else 1000 * seconds_in("--max-p99", max_p99)
    test = LoadTest(
        scenario,
        plan,
        Thresholds(min_throughput, p99_ms, max_errors),
        seconds_in("--duration", duration),
        seconds_in("--warm-up", warm_up),
        processes or max(1, (os.cpu_count() or 2) // 2),
        Progress(console=err),
    )
    try:
        plan.slots()
        tune_process()
        # SIGTERM must clean up as Ctrl-C does, which a shell's background job would ignore.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        with test.progress, asyncio.Runner(loop_factory=new_event_loop) as runner:
            result = runner.run(test.run(None if url is None else _target(url, config)))
    except LoadTestError as error:
        raise CliError(str(error)) from None
    (print_json if as_json else _print)(result)
    if html is not None:
        html.write_text(to_html(result), "utf-8")
    raise typer.Exit(0 if result.passed else 1)


def _target(url: str, config: Path | None) -> Target:

    api_key, jwt_secret = find_secret(API_KEY), find_secret(JWT_SECRET)
    if api_key is None or jwt_secret is None:
        raise CliError(f"testing a server takes its {API_KEY} and {JWT_SECRET}; set both")
    return Target(url, new_tenant(), api_key, jwt_secret, settings_in(config).auth)


def _print(result: Result) -> None:

    out.print(f"\n{headline(result)}", style="bold green" if result.passed else "bold red")
    for check in result.checks:
        out.print(
            f"  {mark(check)} {printable(check.text)}",
            style=None if check.passed else "red",
        )
    table = Table(box=box.SIMPLE_HEAD)
    for column in COLUMNS:
        table.add_column(column, justify="right" if column else "left")
    for row in rows(result):
        table.add_row(*row)
    out.print(table, soft_wrap=False)
    for remark in remarks(result):
        out.print(remark)
