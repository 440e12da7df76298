"""`rankwire import` loads a file of results into a board or a metric, exactly once.

The *source* is a hash of the rows to send, in their order. The server counts the rows that it has
received from each source, in the same commit that applies them. A second run continues from that
count, however the first one ended. So this command stores no state.
"""

import asyncio
import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from msgspec.structs import replace
from rich.progress import MofNCompleteColumn, Progress

from rankwire.client import Client
from rankwire.protocol import (
    IMPORT_ROWS_MAX,
    METRIC_IMPORT_ROWS_MAX,
    BoardInfo,
    Boards,
    Import,
    Imported,
    ImportMetric,
    ImportRow,
    RankwireError,
)

from ._consoles import err, out
from ._files import (
    Columns,
    DateOrder,
    DecimalMark,
    Faults,
    Options,
    Place,
    Result,
    Results,
    TimeUnit,
    Totals,
    count,
    read_number,
    read_results,
)
from ._remote import DEFAULT_URL, Season, Tenant, Url, connect
from ._terminal import CliError, printable

_REQUEST_BYTES_MAX = 256 * 1024  # as JSON, which leaves room in a 1 MiB frame under either codec
_IN_FLIGHT_MAX = 4

_canonical = msgspec.json.Encoder(order="sorted").encode


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COL", help=meaning, rich_help_panel="Columns")


def _override(meaning: str, **settings: Any) -> Any:
    return typer.Option(help=meaning, rich_help_panel="If the file leaves it open", **settings)


def import_file(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON or JSON Lines.")],
    board: Annotated[str | None, typer.Option(help="The board to write to.")] = None,
    metric: Annotated[str | None, typer.Option(help="Or a metric: each row is an event.")] = None,
    player: Annotated[str | None, _column("Player ids.")] = None,
    score: Annotated[str | None, _column("Scores, or the values of events.")] = None,
    value: Annotated[
        str | None, typer.Option(metavar="N", help="Every row's score, in place of --score.")
    ] = None,
    name: Annotated[str | None, _column("Display names.")] = None,
    subscore: Annotated[str | None, _column("Integers that decide between equal scores.")] = None,
    at: Annotated[str | None, _column("Times; rows are applied in their order.")] = None,
    scope: Annotated[str | None, _column("Scopes; an empty cell is the global list.")] = None,
    metadata: Annotated[str | None, _column("JSON to keep with the score.")] = None,
    season: Season = None,
    again: Annotated[
        str, typer.Option(metavar="LABEL", help="Apply the same rows once more for each new label.")
    ] = "",
    encoding: Annotated[str | None, _override("Such as cp1251 or shift_jis.")] = None,
    delimiter: Annotated[str | None, _override("One character, or `tab`.")] = None,
    header_line: Annotated[int | None, _override("The line that names the columns.", min=1)] = None,
    decimal: Annotated[DecimalMark | None, _override("The decimal mark.")] = None,
    date_order: Annotated[DateOrder | None, _override("For dates like 01/02/2024.")] = None,
    time_unit: Annotated[TimeUnit | None, _override("For times that are numbers.")] = None,
    totals: Annotated[Totals | None, _override("For a last row labelled Total.")] = None,
    url: Url = DEFAULT_URL,
    tenant: Tenant = None,
) -> None:
    """Load a file of results onto a board or a metric. No row counts twice if run again."""
    if (board is None) == (metric is None):
        raise CliError("give either --board or --metric, to say where the rows go")
    for flag, given in (("--subscore", subscore), ("--metadata", metadata), ("--season", season)):
        if metric is not None and given is not None:
            raise CliError(f"{flag} is for boards; leave it out with --metric")
    if score is not None and value is not None:
        raise CliError("give --score for a column or --value for a constant, not both")
    try:
        constant = None if value is None else read_number(value)
    except ValueError as error:
        raise CliError(f"--value: {error}") from None
    columns = Columns(
        player=player,
        score=score,
        value=constant,
        name=name,
        subscore=subscore,
        at=at,
        scope=scope,
        metadata=metadata,
    )
    options = Options(
        encoding=encoding,
        delimiter=delimiter,
        header_line=header_line,
        decimal=decimal,
        date_order=date_order,
        time_unit=time_unit,
        totals=totals,
    )
    with err.status("Reading"):
        results = read_results(file, columns, options, err.print)

    async def run() -> str:
        async with connect(url, tenant) as client:
            if metric is not None:
                return await _load(client, Plan.for_metric(results, metric, again))
            (info,) = (await client.call(Boards(board=board))).boards
            return await _load(client, Plan.for_board(results, info, season, again))

    out.print(asyncio.run(run()))


@dataclass(frozen=True)
class Plan:
    """The rows in the order to apply them, each with its size and place in the file."""

    blank: Import | ImportMetric  # a request with no rows
    rows: Sequence[ImportRow]
    sizes: Sequence[int]
    places: Sequence[Place]

    @classmethod
    def for_board(
        cls, results: Results, board: BoardInfo, season: str | None, label: str
    ) -> "Plan":
        ordered = _recreating(results.rows, board) if results.is_ranking else _by_time(results)
        # Spellings that can mean the same list must not make two sources of one file.
        current = "" if board.schedule is None else "current"
        season_key = current if season in (None, "current") else season
        plan = cls._of(ordered, Import(board.board, "", season=season), [season_key, label])
        if results.is_ranking and board.ties != "player":
            times = _times_that_keep_ties(results.rows, board)
            for row in plan.rows:  # they follow from the file, so its digest needs none of them
                row.reached_at = times.get((str(row.player), row.scope))
        return plan

    @classmethod
    def for_metric(cls, results: Results, metric: str, label: str) -> "Plan":
        return cls._of(_by_time(results), ImportMetric(metric, ""), [label])

    @classmethod
    def _of(cls, ordered: list[Result], blank: Import | ImportMetric, salt: list[Any]) -> "Plan":
        rows = [
            ImportRow(
                player=result.player,
                score=result.score,
                name=result.name,
                subscore=result.subscore or 0,
                metadata=result.metadata,
                at=result.at,
                scope=result.scope or "",
            )
            for result in ordered
        ]
        # Servers store this digest, so the encoding of its input must never change.
        digest, sizes = hashlib.sha256(json.dumps(salt).encode()), []
        for encoded in map(_canonical, rows):
            digest.update(encoded)
            sizes.append(len(encoded))
        places = [result.place for result in ordered]
        return cls(replace(blank, source=digest.hexdigest()), rows, sizes, places)

    @property
    def target(self) -> str:
        return self.blank.board if isinstance(self.blank, Import) else self.blank.metric

    def request(self, start: int, stop: int, *, check: bool = False) -> Import | ImportMetric:
        return replace(self.blank, start=start, rows=list(self.rows[start:stop]), check=check)

    def requests(self, start: int, *, check: bool = False) -> Iterator[Import | ImportMetric]:
        size, most = (
            0,
            IMPORT_ROWS_MAX if isinstance(self.blank, Import) else METRIC_IMPORT_ROWS_MAX,
        )
        for index in range(start, len(self.rows)):
            if index - start == most or size + self.sizes[index] > _REQUEST_BYTES_MAX:
                yield self.request(start, index, check=check)
                start, size = index, 0
            size += self.sizes[index]
        yield self.request(start, len(self.rows), check=check)


def _by_time(results: Results) -> list[Result]:
    return sorted(results.rows, key=lambda result: result.at or 0)


def _recreating(ranking: list[Result], board: BoardInfo) -> list[Result]:
    """Return the submits that give this ranking to an empty board."""
    if board.ties == "latest":  # equals of one time are ordered by arrival
        ranking = ranking[::-1]
    if board.operator != "decrement":
        return ranking
    submits = []
    for result in ranking:
        amount = -result.score
        if amount == 2**63 and board.score == "int64":  # the lowest score takes two steps
            submits.append(replace(result, score=1, subscore=0))
            amount -= 1
        submits.append(replace(result, score=amount, subscore=-(result.subscore or 0)))
    return submits


def _times_that_keep_ties(ranking: list[Result], board: BoardInfo) -> dict[tuple[str, str], int]:
    """Return earlier times for the players whose place among equal scores shows that they reached
    their score before their `updated_at`.
    """
    newest_first, times = ranking if board.ties == "latest" else ranking[::-1], {}
    for _, equals in groupby(newest_first, lambda result: (result.score, result.subscore)):
        reached_ms = None
        for result in equals:
            if reached_ms is not None and result.at is not None and result.at > reached_ms:
                times[result.player, result.scope or ""] = reached_ms
            else:
                reached_ms = result.at
    return times


async def _load(client: Client, plan: Plan) -> str:
    """Returns what to tell the user."""
    total, target = len(plan.rows), printable(plan.target)
    if not total:
        return "The file has no rows, so nothing was imported."
    earlier = await client.call(plan.request(0, 0))
    refused = Faults()
    if earlier.done == total:
        outcome = (
            f"Nothing changed: these {count(total, 'row')} were already imported into {target}. "
            "To apply them once more, add --again LABEL."
        )
    else:
        if earlier.done:
            err.print(f"Resuming: {target} already has {earlier.done:,} of the {total:,} rows.")
        await _check(client, plan, earlier.done)
        await _write(client, plan, earlier.done, refused)
        applied = total - earlier.done - len(refused)
        outcome = f"Imported {count(applied, 'row')} into {target}."
    if refused or earlier.refused:
        raise CliError(f"{_explain_refusals(refused, earlier.refused)}\n{outcome}")
    return outcome


async def _check(client: Client, plan: Plan, start: int) -> None:
    faults = Faults()
    for place, size in zip(plan.places, plan.sizes, strict=True):
        if size > _REQUEST_BYTES_MAX:
            faults.add(place, f"at {size // 1024:,} KiB the row is too large to send; shorten it")
    faults.stop_if_any()
    await _send(client, plan, start, faults, check=True)
    faults.stop_if_any()


async def _write(client: Client, plan: Plan, start: int, refused: Faults) -> None:
    try:
        await _send(client, plan, start, refused, check=False)
    except (RankwireError, asyncio.CancelledError):
        if refused:  # the server keeps only their number, so the next run could not name them
            err.print(_explain_refusals(refused, earlier=0))
        err.print("The import stopped early. Run the same command again to finish it.")
        raise


async def _send(client: Client, plan: Plan, start: int, refused: Faults, *, check: bool) -> None:
    """Keeps a few requests in flight, so that the server never waits for the next."""
    in_flight: deque[tuple[int, asyncio.Future[Imported]]] = deque()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    progress = Progress(*columns, console=err, transient=True, disable=not err.is_terminal)
    bar = progress.add_task(
        "Checking" if check else "Writing", completed=start, total=len(plan.rows)
    )

    async def receive() -> None:
        row_count, answer = in_flight.popleft()
        for refusal in (await answer).refusals:
            refused.add(plan.places[refusal.row], refusal.message)
        progress.advance(bar, row_count)

    try:
        with progress:
            for request in plan.requests(start, check=check):
                in_flight.append((len(request.rows), asyncio.ensure_future(client.call(request))))
                if len(in_flight) == _IN_FLIGHT_MAX:
                    await receive()
            while in_flight:
                await receive()
    finally:
        for _, answer in in_flight:
            answer.cancel()
        await asyncio.gather(*(answer for _, answer in in_flight), return_exceptions=True)


def _explain_refusals(refused: Faults, earlier: int) -> str:
    parts = []
    if refused:
        parts.append(f"the server refused {count(len(refused), 'row')}:\n{refused.listing()}")
    if earlier:
        parts.append(f"the server refused {count(earlier, 'row')} in an earlier run of this import")
    parts.append(
        "Import only the refused lines again, from a file of their own: "
        "the whole file, once edited, would count every other row twice."
    )
    return "\n".join(parts)
