"""Sends rows to the server exactly once, after it has checked them all.

The server counts the rows that it has received from each *source*, in the same commit that applies
them. A second run continues from that count, however the first one ended. So the command stores no
state.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from rankwire import protocol as ops
from rankwire.client import Client
from rankwire.protocol import RankwireError

from .._consoles import err
from .._files import Faults, Place, count
from .._terminal import CliError
from ._target import Target

ROW_BYTES_MAX = 256 * 1024  # and a request's too. As JSON, it leaves room in a frame of 1 MiB
_IN_FLIGHT_MAX = 4
_NAMED_MAX = 100

# Servers store digests of rows in this encoding, so it must never change.
encode_row = msgspec.json.Encoder(order="sorted").encode

Request = ops.Import | ops.ImportMetric | ops.ImportMatches | ops.Restore | ops.RestoreRatings
Row = tuple[int, int, int, bytes]  # its line and item in the file, its mark, and its JSON


class _Shape(NamedTuple):
    row: type
    rows_max: int


_SHAPES = {
    ops.Import: _Shape(ops.ImportRow, ops.IMPORT_ROWS_MAX),
    ops.ImportMetric: _Shape(ops.ImportRow, ops.METRIC_IMPORT_ROWS_MAX),
    ops.ImportMatches: _Shape(ops.MatchRow, ops.MATCH_ROWS_MAX),
    ops.Restore: _Shape(ops.RestoreRow, ops.IMPORT_ROWS_MAX),
    ops.RestoreRatings: _Shape(ops.RatingRow, ops.IMPORT_ROWS_MAX),
}


@dataclass
class Shipment:
    """The rows of one source that the server does not have yet."""

    target: Target
    blank: Request  # with no rows, and the number of the first as its `start`
    size: int
    rows: Callable[[], Iterable[Row]]  # in the order to apply them
    known: int = 0  # how many more rows the server has had before
    refused_before: int = 0
    skips_erased: bool = False  # an erased player's row is then not a fault
    names_players: bool = False  # in a refusal, because the rows have no lines
    # These are sent before the rows and after them. Each may be repeated.
    before: list[ops.Request[Any]] = field(default_factory=list)
    after: list[ops.Request[Any]] = field(default_factory=list)

    def requests(self, *, check: bool = False) -> Iterator[tuple[Any, list[Row]]]:
        shape, start = _SHAPES[type(self.blank)], self.blank.start
        decode = msgspec.json.Decoder(list[shape.row]).decode  # type: ignore[name-defined]
        for rows in _batches(self.rows(), shape.rows_max):
            fields: dict[str, Any] = {"rows": decode(b"[%b]" % b",".join([row[3] for row in rows]))}
            if (file := getattr(self.blank, "file", None)) is not None:
                fields["file"] = None if check else replace(file, marks=[row[2] for row in rows])
            yield replace(self.blank, start=start, check=check, **fields), rows
            start += len(rows)


@dataclass
class Outcome:
    applied: int = 0
    kept: int = 0  # rows whose players have played since
    erased: int = 0
    refused: Faults = field(default_factory=Faults)
    refused_players: list[str] = field(default_factory=list)  # the first few


def _batches(rows: Iterable[Row], rows_max: int) -> Iterator[list[Row]]:
    batch, size_bytes = list[Row](), 0
    for row in rows:
        size_bytes += len(row[3])
        if batch and (len(batch) == rows_max or size_bytes > ROW_BYTES_MAX):
            yield batch
            batch, size_bytes = [], len(row[3])
        batch.append(row)
    if batch:
        yield batch


def too_large(encoded: bytes) -> str:
    return f"at {len(encoded) // 1024:,} KiB the row is too large to send; shorten it"


@contextmanager
def progress_bar(label: str, total: float = 1) -> Iterator[Callable[[float], None]]:
    """Give a function that takes how much of `total` is done."""
    columns = label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as progress:
        bar = progress.add_task(label, total=total)
        yield lambda done: progress.update(bar, completed=done)


async def check(client: Client, shipments: Sequence[Shipment]) -> None:
    """Stop if the server could never accept one of the rows."""
    await _send(client, shipments, outcome := Outcome(), check=True)
    outcome.refused.stop_if_any()


async def write(client: Client, shipments: Sequence[Shipment]) -> Outcome:
    outcome = Outcome()
    try:
        await _send(client, shipments, outcome, check=False)
    except (RankwireError, asyncio.CancelledError):
        if outcome.refused:  # the server keeps only their number, so a next run cannot name them
            err.print(_list_refusals(outcome.refused))
        err.print("The import stopped early. Run the same command again to finish it.")
        raise
    return outcome


def report(shipments: Sequence[Shipment], outcome: Outcome) -> str:
    """Return what to tell the user, or raise it if rows were refused."""
    targets = {each.target for each in shipments}
    where = str(min(targets)) if len(targets) == 1 else count(len(targets), "board")
    total = sum(each.size for each in shipments)  # more may be sent, only to leave their marks
    said = [f"Imported {count(min(outcome.applied, total), 'row')} into {where}."]
    if not total:
        known = count(sum(each.known for each in shipments), "row")
        again = "To apply them once more, add --again LABEL."
        said = [f"Nothing changed: these {known} were already imported into {where}. {again}"]
    if outcome.kept:
        said.append(f"Kept {count(outcome.kept, 'record')} of players who have played here since.")
    if outcome.erased:
        said.append(f"Left out {count(outcome.erased, 'row')} of players who have been erased.")

    faults = [_list_refusals(outcome.refused)] if outcome.refused else []
    if earlier := sum(each.refused_before for each in shipments if not each.skips_erased):
        faults.append(
            f"the server refused {count(earlier, 'row')} in an earlier run of this import"
        )
    if faults:
        remedy = "Import only the refused lines again, from a file of their own with another name."
        raise CliError("\n".join([*faults, remedy, *said]))
    return "\n".join(said)


def _list_refusals(refused: Faults) -> str:
    return f"the server refused {count(len(refused), 'row')}:\n{refused.listing()}"


async def _send(
    client: Client, shipments: Sequence[Shipment], outcome: Outcome, *, check: bool
) -> None:
    """Keeps a few requests in flight, so that the server never waits for the next."""
    in_flight: deque[tuple[list[Row], int, asyncio.Future[Any]]] = deque()
    done = 0

    async def receive(shipment: Shipment, leaving: int) -> None:
        nonlocal done
        while len(in_flight) > leaving:
            rows, start, answering = in_flight.popleft()
            answer: ops.Imported = await answering
            for refusal in answer.refusals:
                if refusal.code == "erased" and shipment.skips_erased:
                    outcome.erased += 1
                elif not shipment.names_players:
                    outcome.refused.add(Place(*rows[refusal.row - start][:2]), refusal.message)
                elif len(outcome.refused_players) < _NAMED_MAX:
                    player = msgspec.json.decode(rows[refusal.row - start][3])["player"]
                    outcome.refused_players.append(f"{player}: {refusal.message}")
            outcome.kept += (kept := getattr(answer, "kept", 0))
            outcome.applied += len(rows) - len(answer.refusals) - kept
            show(done := done + len(rows))

    total = sum(each.size for each in shipments)
    try:
        with progress_bar("Checking" if check else "Writing", total) as show:
            for shipment in shipments:
                await _send_each(client, [] if check else shipment.before)
                for request, rows in shipment.requests(check=check):
                    sending = asyncio.ensure_future(client.call(request))
                    in_flight.append((rows, request.start, sending))
                    await receive(shipment, _IN_FLIGHT_MAX - 1)
                await receive(shipment, 0)
                await _send_each(client, [] if check else shipment.after)
    finally:
        for *_, answering in in_flight:
            answering.cancel()
        await asyncio.gather(*(answering for *_, answering in in_flight), return_exceptions=True)


async def _send_each(client: Client, requests: Iterable[ops.Request[Any]]) -> None:
    for request in requests:
        try:
            await client.call(request)
        except RankwireError as error:
            if error.code != "erased":  # a ban of someone who is gone
                raise
