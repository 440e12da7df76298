"""`rankwire export` writes one list of a board to a file that `rankwire import` can read.

The server returns pages in the order of player ids, so each player appears once even if ranks
change. This command sorts the rows in a temporary database on disk, so a larger board needs no more
memory.
"""

import asyncio
import codecs
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from rankwire.client import Client
from rankwire.protocol import Export, ExportRow, Ranks

from ._consoles import err
from ._files import Format, Ranked, count, replacing, to_lines
from ._remote import DEFAULT_URL, Season, Tenant, Tournament, Url, connect, describe
from ._terminal import CliError, printable

_FORMATS = {".jsonl": Format.JSONL, ".ndjson": Format.JSONL}
_MISLEADING_SUFFIXES = (".json", ".tsv", ".xlsx", ".xls", ".ods", ".gz", ".zip")

_decode_row = msgspec.msgpack.Decoder(ExportRow).decode


def export(
    board: Annotated[str, typer.Argument(help="The board to read.")],
    season: Season = None,
    scope: Annotated[str | None, typer.Option(help="A scope; the global list if left out.")] = None,
    tournament: Tournament = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="By default, what the output's name says.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file; standard output if left out.")
    ] = None,
    url: Url = DEFAULT_URL,
    tenant: Tenant = None,
) -> None:
    """Write a board's ranking as CSV or JSON Lines."""
    form = form or _infer_format(output)

    async def download(spill: sqlite3.Connection) -> tuple[Ranks, int]:
        async with connect(url, tenant) as client:
            info = await describe(client, board, tournament)
            request = Export(board, None, season, scope, tournament)
            return info.ranks, await _spill(client, request, spill)

    try:
        with closing(sqlite3.connect("")) as spill:  # no name: a file that vanishes with us
            ranks, total = asyncio.run(download(spill))
            rows = spill.execute("SELECT row FROM rows ORDER BY position")
            ranking = number((_decode_row(row) for (row,) in rows), ranks)
            if output is None or output == Path("-"):
                sys.stdout.buffer.writelines(to_lines(ranking, form, terminal=sys.stdout.isatty()))
                sys.stdout.buffer.flush()
            else:
                _save(ranking, form, output)
                err.print(f"Exported {count(total, 'player')} to {printable(str(output))}.")
    except sqlite3.OperationalError as error:
        raise CliError(f"cannot sort the rows: {error}; set TMPDIR to a disk with room") from None


def number(rows: Iterable[ExportRow], ranks: Ranks) -> Iterator[Ranked]:
    """Gives ranks to rows that are in the board's order."""
    rank, previous = 0, None
    for position, row in enumerate(rows, 1):
        if ranks == "ordinal" or (row.score, row.subscore) != previous:
            rank = rank + 1 if ranks == "dense" else position
        previous = row.score, row.subscore
        yield Ranked(
            rank=rank,
            player=row.player,
            name=row.name,
            score=row.score,
            subscore=row.subscore,
            updated_at=row.updated_at,
            submits=row.submits,
            metadata=row.metadata,
        )


def _infer_format(output: Path | None) -> Format:
    suffix = output.suffix.lower() if output else ""
    if suffix in _MISLEADING_SUFFIXES:
        raise CliError(
            f"export does not write {suffix} files; name the output .csv or .jsonl, "
            "or keep the name and choose with --format"
        )
    return _FORMATS.get(suffix, Format.CSV)


async def _spill(client: Client, request: Export, spill: sqlite3.Connection) -> int:
    spill.execute("CREATE TABLE rows (position TEXT, row BLOB)")
    total = 0
    with err.status("Reading") as status:
        while True:
            page = await client.call(request)
            rows = ((row.order, msgspec.msgpack.encode(row)) for row in page.rows)
            spill.executemany("INSERT INTO rows VALUES (?, ?)", rows)
            total += len(page.rows)
            status.update(f"Read {count(total, 'player')}")
            if page.next is None:
                return total
            # Naming the season keeps to one list if the next season starts meanwhile.
            request = msgspec.structs.replace(request, cursor=page.next, season=page.season)


def _save(ranking: Iterable[Ranked], form: Format, path: Path) -> None:
    try:
        with replacing(path) as file:
            terminal = file.isatty()
            if form is Format.CSV and not terminal:
                file.write(codecs.BOM_UTF8)  # without it, Excel assumes a legacy code page
            file.writelines(to_lines(ranking, form, terminal=terminal))
    except OSError as error:
        raise CliError(f"cannot write {printable(str(path))}: {error.strerror}") from None
