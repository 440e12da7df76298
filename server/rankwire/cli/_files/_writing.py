"""Writes a table as CSV, JSON Lines or a workbook, so that it reads back exactly."""

import codecs
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from rankwire.protocol import to_datetime

from .._terminal import CliError, printable
from ._options import Field, Kind
from ._spreadsheet import guard

Rows = Iterable[Sequence[Any]]


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    XLSX = "xlsx"


_FORMATS = {".jsonl": Format.JSONL, ".ndjson": Format.JSONL, ".xlsx": Format.XLSX}
_MISLEADING_SUFFIXES = (".json", ".tsv", ".xls", ".ods", ".gz", ".zip")
# Beyond what the csv module quotes: edge spaces, and what other locales' spreadsheets split at.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^\s|\s$')


def format_for(path: Path | None, form: Format | None) -> Format:
    suffix = path.suffix.lower() if path else ""
    if form is None and suffix in _MISLEADING_SUFFIXES:
        raise CliError(
            f"export does not write {suffix} files; name the output .csv, .jsonl or .xlsx, "
            "or keep the name and choose with --format"
        )
    return form or _FORMATS.get(suffix, Format.CSV)


def write_table(
    path: Path | None, form: Format | None, fields: Sequence[Field], rows: Rows
) -> None:
    """Write to a file that appears only when it is complete, or for None or `-` to stdout."""
    form = format_for(path, form)
    if path is None or path == Path("-"):
        _write(sys.stdout.buffer, form, fields, rows)
        sys.stdout.buffer.flush()
        return
    try:
        with replacing(path) as file:
            if form is Format.CSV and not file.isatty():
                file.write(codecs.BOM_UTF8)  # without it, Excel assumes a legacy code page
            _write(file, form, fields, rows)
    except OSError as error:
        raise CliError(f"cannot write {printable(str(path))}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a pipe or /dev/null must stay what it is
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write(file: BinaryIO, form: Format, fields: Sequence[Field], rows: Rows) -> None:
    names, kinds = [field.column for field in fields], [field.kind for field in fields]
    lines: Iterable[str]
    if form is Format.XLSX:
        if file.isatty():
            raise CliError("a workbook cannot be shown in a terminal; name a file with -o")
        from ._xlsx import write_xlsx

        return write_xlsx(file, fields, rows)
    if form is Format.CSV:
        header = ",".join(map(_csv_text, names))
        lines = chain([header], (",".join(map(_csv_cell, kinds, row)) for row in rows))
    else:
        lines = (orjson.dumps(dict(zip(names, row, strict=True))).decode() for row in rows)
    if file.isatty():
        lines = map(printable, lines)
    return file.writelines(f"{line}\n".encode() for line in lines)


def _csv_cell(kind: Kind, value: Any) -> str:
    if value is None:
        return ""
    if kind is Kind.TEXT:
        return _csv_text(value)
    if kind is Kind.JSON:
        return _csv_text(orjson.dumps(value).decode())
    if kind is Kind.TIME:
        return to_datetime(value).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return str(value).lower().removesuffix(".0")  # a number or a flag


def _csv_text(text: str) -> str:
    cell = guard(text)
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
