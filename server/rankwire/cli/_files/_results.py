"""A file as a list of results: who scored what, and when."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

from msgspec import Struct

from rankwire.protocol import quote

from .._terminal import CliError, printable
from ._delimited import read_delimited
from ._encodings import decode
from ._fields import Fields
from ._json import looks_like_json, read_json
from ._options import Columns, Options, Tell, Totals
from ._table import Place, Table, fold, is_export

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CODE_FENCE = re.compile(r"(\s*)```\w*([\r\n].*[\r\n])```\s*", re.DOTALL)
_TOTALS_LABEL = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计):?")


class Result(Struct, gc=False):
    place: Place
    player: str
    score: int | float
    name: str | None
    subscore: int | None
    at: int | None
    scope: str | None
    metadata: Any


@dataclass(frozen=True)
class Results:
    """`is_ranking` means that the rows are an exported ranking, with the best first."""

    rows: list[Result]
    is_ranking: bool


def read_results(path: Path, columns: Columns, options: Options, tell: Tell) -> Results:
    """Every row of the file, or CliError if any is bad."""
    table = _read_table(path, columns, options, tell)
    if not table.header:
        table.faults.stop_if_any()
        return Results([], is_ranking=False)
    if exported := is_export(table.header):
        tell("The file has the columns of `rankwire export`, so it is read as one.")
        columns = _with_export_defaults(columns)
    player = _require_columns(table, columns)
    if not exported:
        _settle_totals_row(table, player, options.totals, tell)

    def optional(read: Callable[[str], Iterable[Any]], column: str | None) -> Iterable[Any]:
        return repeat(None) if column is None else read(column)

    fields = Fields(table, options, tell)
    values: list[Iterable[Any]] = [
        fields.text(player, required=True),
        repeat(columns.value) if columns.score is None else fields.numbers(columns.score),
        optional(fields.text, columns.name),
        optional(fields.integers, columns.subscore),
        optional(fields.times, columns.at),
        optional(fields.text, columns.scope),
        optional(fields.json, columns.metadata),
    ]
    is_ranking = exported and fold(columns.score or "") == "score"
    ranks = fields.integers("rank") if is_ranking else []
    table.faults.stop_if_any()

    rows = list(map(Result, table.places, *values))
    if is_ranking:  # a spreadsheet may have sorted it some other way
        rows = [rows[i] for i in sorted(range(len(rows)), key=lambda i: ranks[i] or len(rows))]
    return Results(rows, is_ranking)


def _read_table(path: Path, columns: Columns, options: Options, tell: Tell) -> Table:
    try:
        text = decode(path.read_bytes(), options.encoding, tell)
    except OSError as error:
        raise CliError(f"cannot read {printable(str(path))}: {error.strerror}") from None
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1] + fenced[2]
    if not text.strip():
        raise CliError(f"{printable(str(path))} is empty")
    if looks_like_json(text) or (path.suffix.lower() in _JSON_SUFFIXES and not options.delimiter):
        return read_json(text, columns.named())
    return read_delimited(text, columns.named(), options, tell)


def _with_export_defaults(columns: Columns) -> Columns:
    return replace(
        columns,
        player=columns.player or "player",
        score=columns.score or ("score" if columns.value is None else None),
        name=columns.name or "name",
        subscore=columns.subscore or "subscore",
        at=columns.at or "updated_at",
        metadata=columns.metadata or "metadata",
    )


def _require_columns(table: Table, columns: Columns) -> str:
    """Check that the named columns exist, and return the name of the player column."""
    for column in columns.named():
        table.index(column)
    choices = f"the file has {', '.join(quote(name) for name in table.header[:30] if name)}"
    if columns.player is None:
        raise CliError(f"name the column of player ids with --player; {choices}")
    if columns.score is None and columns.value is None:
        raise CliError(
            f"name the column of scores with --score, or count rows with --value 1; {choices}"
        )
    return columns.player


def _settle_totals_row(table: Table, player: str, totals: Totals | None, tell: Tell) -> None:
    if len(table.rows) < 2 or totals is Totals.KEEP:
        return
    last, place = table.rows[-1], table.places[-1]
    for label in (last[0], last[table.index(player)]):
        if isinstance(label, str) and _TOTALS_LABEL.fullmatch(fold(label)):
            if totals is None:
                raise CliError(
                    f"{place} is labelled {quote(label)}, like a row of totals; "
                    "leave it out with --totals skip, or import it with --totals keep"
                )
            tell(f"Skipping the totals on {place}.")
            del table.rows[-1], table.places[-1]
            return
