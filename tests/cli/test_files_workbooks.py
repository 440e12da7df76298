"""Workbooks, written by other libraries than the one that reads them."""

import gzip
import zipfile
from datetime import date, time, timedelta

import pytest
import xlsxwriter
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

from rankwire.cli._files import Field, Kind, _workbook
from rankwire.cli._terminal import CliError
from rankwire.protocol import to_ms
from tests.support.files import read_all

HEADER = ["player", "score"]
NUMBER_FORMATS = {date: "yyyy-mm-dd", time: "mm:ss.000", timedelta: "[h]:mm:ss.000"}


def cells_of(rows):
    return ((y, x, cell) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell != "")


def save_xlsx(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, x, cell in cells_of(rows):
                style = book.add_format({"num_format": NUMBER_FORMATS.get(type(cell), "General")})
                if cell == "#DIV/0!":
                    sheet.write_formula(y, x, "=1/0", style, cell)
                else:
                    sheet.write(y, x, cell, style)
    return path


def save_xls(path, **sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for y, x, cell in cells_of(rows):
            style = xlwt.easyxf(num_format_str=NUMBER_FORMATS.get(type(cell), "General"))
            sheet.write(y, x, cell / timedelta(1) if type(cell) is timedelta else cell, style)
    book.save(path)
    return path


def save_ods(path, **sheets):
    def to_cell(value):
        if isinstance(value, timedelta):
            minutes, seconds = divmod(value.total_seconds(), 60)
            hours, minutes = divmod(int(minutes), 60)
            return TableCell(
                valuetype="time", timevalue=f"PT{hours:02}H{minutes:02}M{seconds:06.3f}S"
            )
        if isinstance(value, date):
            return TableCell(valuetype="date", datevalue=value.isoformat())
        if not isinstance(value, str):
            return TableCell(valuetype="float", value=value)
        cell = TableCell(valuetype="string") if value else TableCell()
        cell.addElement(P(text=value))
        return cell

    book = OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        book.spreadsheet.addElement(table := Table(name=name))
        for row in rows:
            table.addElement(table_row := TableRow())
            for value in row or [""]:
                table_row.addElement(to_cell(value))
    book.save(path)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results"


@pytest.mark.parametrize("save", [save_xlsx, save_xls, save_ods])
def test_cells_keep_their_types(path, save):
    rows = [
        [],
        ["", "Spring cup"],
        ["", "player", "score", "lap", "day", "year"],
        ["", "José", 1.234, timedelta(seconds=83.456), date(2024, 2, 1), 2024],
        ["", 7, 12, timedelta(hours=25), date(1999, 1, 2), 2024],
        ["", "007", "DNF", "", "", 2024],
        ["", "old", 1, 1, "soon", 2023],
    ]
    kinds = Kind.TEXT, Kind.SCORE, Kind.DURATION, Kind.TIME
    fields = list(map(Field, ("player", "3", "lap", "day"), kinds))
    save(path, Notes=[["Read me"]], Empty=[], Results=rows)
    assert read_all(path, fields, where=[("year", ["2024"])]) == [
        ("José", 1.234, 83_456, to_ms("2024-02-01T00:00Z")),
        ("7", 12, 90_000_000, to_ms("1999-01-02T00:00Z")),
    ]


def test_a_time_of_day_is_a_duration(path):
    save_xlsx(path, Laps=[["ada", time(0, 1, 23, 456_000)]])
    assert read_all(path, [Field("1"), Field("2", Kind.DURATION)]) == [("ada", 83_456)]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        (["ada", "#DIV/0!"], "score: '#DIV/0!' is not a number"),
        ([76561198000000001, 1], "player: .* exact integer"),
        ([date(2024, 3, 1), 1], "player: '2024-03-01' is neither text"),
    ],
)
def test_what_a_spreadsheet_damaged_is_refused_with_its_row(path, row, complaint):
    with pytest.raises(CliError, match=f"line 3: {complaint}"):
        read_all(save_xlsx(path, Results=[[], HEADER, row]))


def test_sheets_that_fit_equally_need_the_flag(path):
    save_xlsx(path, Men=[HEADER, ["bob", 1]], Women=[[*HEADER, "club"], ["ada", 2]])
    with pytest.raises(CliError, match="'Men' or 'Women'; choose with --sheet"):
        read_all(path)
    with pytest.raises(CliError, match="no sheet 'Juniors'; choose from 'Men', 'Women'"):
        read_all(path, sheet="Juniors")
    assert read_all(path, sheet="women") == read_all(path, sheet="2") == [("ada", 2)]


def test_a_gzipped_workbook(path):
    path.write_bytes(gzip.compress(save_xlsx(path, Results=[HEADER, ["ada", 2]]).read_bytes()))
    assert read_all(path) == [("ada", 2)]


def test_a_workbook_that_unpacks_past_the_limit(path, monkeypatch):
    monkeypatch.setattr(_workbook, "_UNPACKED_BYTES_MAX", 1000)
    with pytest.raises(CliError, match="unpacks to more than"):
        read_all(save_xlsx(path, Results=[HEADER]))


def test_an_archive_is_not_a_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("scores.csv", "player,score\n")
    with pytest.raises(CliError, match="unzip it"):
        read_all(path)
