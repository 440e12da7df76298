"""Numbers and times, a column at a time."""

import csv
import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankwire.cli._files import (
    DateOrder,
    DecimalMark,
    Field,
    Kind,
    ScoreUnit,
    TimeUnit,
    read_number,
)
from rankwire.cli._terminal import CliError
from rankwire.protocol import to_ms
from tests.support.files import read_all

quick = settings(max_examples=200, derandomize=True, database=None, deadline=None)


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    """Reads cells from a CSV file, or from JSON Lines if some are not text."""
    folder = tmp_path_factory.mktemp("columns")

    def column(kind, cells, point_is_usual=False, **options):
        is_text = all(isinstance(cell, str) for cell in cells)
        path = folder / ("cells.csv" if is_text else "cells.jsonl")
        with path.open("w", encoding="utf-8", newline="") as file:
            if is_text:
                writer = csv.writer(file, delimiter="," if point_is_usual else ";")
                writer.writerows(("player", cell) for cell in ["x", *cells])
            else:
                file.writelines(f"{json.dumps({'x': cell})}\n" for cell in cells)
        return [value for (value,) in read_all(path, [Field("x", kind)], **options)]

    return column


@pytest.fixture
def numbers(column):
    return lambda *cells, **options: column(Kind.NUMBER, cells, **options)


@pytest.fixture
def times(column):
    return lambda *cells, **options: column(Kind.TIME, cells, **options)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("12.0", 12),
        (12.0, 12),
        ("1.2E+01", 12),
        ("+12", 12),
        ("１２", 12),
        ("-0.0", 0),
        (".5", 0.5),
        ("0,125", 0.125),
        ("1234.567", 1234.567),
        ("1.234E+02", 123.4),
        ("1,234,567", 1_234_567),
        ("1.234.567", 1_234_567),
        ("12,34,567", 1_234_567),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("\u22127.5", -7.5),
        ("(7.5)", -7.5),
        ("7.5-", -7.5),
        ("9007199254740993.0", 2**53 + 1),
        ("9223372036854775807", 2**63 - 1),
        ("-9223372036854775808", -(2**63)),
        ("9.0072E+15", 9.0072e15),
        ("1e300", 1e300),
    ],
)
def test_a_number(numbers, cell, expected):
    (number,) = numbers(cell)
    assert (number, type(number)) == (expected, type(expected))


@pytest.mark.parametrize(
    "cell",
    [
        *("NaN", "inf", "1e999", "n/a", "#DIV/0!", "12 pts", "5%", "1:23.4", "2-1", "-", "."),
        *("1_000", "10²", "1,23,4", "1 2", "(-5)", "9223372036854775808", "9" * 5000),
        *(True, [1], 2**63, float("nan")),
    ],
    ids=lambda cell: repr(cell)[:24],
)
def test_not_a_number(numbers, cell):
    with pytest.raises(CliError, match=r"not a number|not a finite|64-bit"):
        numbers(cell)


@pytest.mark.parametrize(
    ("cells", "point_is_usual", "expected"),
    [
        (["1.234", "5"], True, [1.234, 5]),
        (["1.234", "2.5"], False, [1.234, 2.5]),
        (["1.234", "2,5"], True, [1234, 2.5]),
        (["1.234", "1.234.567"], True, [1234, 1_234_567]),
        (["1,234", "2.5"], False, [1234, 2.5]),
        (["1,234", "0,125"], False, [1.234, 0.125]),
    ],
)
def test_the_column_settles_the_decimal_mark(numbers, cells, point_is_usual, expected):
    assert numbers(*cells, point_is_usual=point_is_usual) == expected


@pytest.mark.parametrize(
    ("cells", "point_is_usual"),
    [(["1.234", "5"], False), (["1,234", "-5"], True), (["1,234", "1.234"], True)],
)
def test_ambiguous_numbers(numbers, cells, point_is_usual):
    with pytest.raises(CliError, match="is ambiguous"):
        numbers(*cells, point_is_usual=point_is_usual)


@quick
@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from([",", ".", " ", "'", ""]))
def test_integers_are_exact_however_they_are_grouped(number, separator):
    mark = DecimalMark.COMMA if separator == "." else DecimalMark.POINT
    assert read_number(f"{number:,}".replace(",", separator), mark) == number


@quick
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_floats_survive(number):
    assert read_number(repr(number)) == number


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31", "2024-01-31T00:00Z"),
        ("1916-07-02", "1916-07-02T00:00Z"),
        ("20240131", "2024-01-31T00:00Z"),
        ("2024/1/2", "2024-01-02T00:00Z"),
        ("31.01.2024", "2024-01-31T00:00Z"),
        ("02/02/2024", "2024-02-02T00:00Z"),
        ("1/31/24", "2024-01-31T00:00Z"),
        ("1/31/2024 6:30 PM", "2024-01-31T18:30Z"),
        ("31/01/2024, 18:30:05", "2024-01-31T18:30:05Z"),
        ("31-Jan-99", "1999-01-31T00:00Z"),
        ("January 31st, 2024", "2024-01-31T00:00Z"),
        ("Fri Aug 10 2018", "2018-08-10T00:00Z"),
        ("2024-01-31 18:30:05.250", "2024-01-31T18:30:05.250Z"),
        ("2024-01-31T18:30+0530", "2024-01-31T13:00Z"),
        ("2024-01-31 18:30:00 UTC", "2024-01-31T18:30Z"),
        ("2024-01-31 18:30 GMT+3", "2024-01-31T15:30Z"),
        ("Wed, 31 Jan 2024 18:30:00 -0500", "2024-01-31T23:30Z"),
        ("Wed Jan 31 2024 18:30:00 GMT+0100 (Central European Time)", "2024-01-31T17:30Z"),
        ("1706725800", "2024-01-31T18:30Z"),
        (1706725800.25, "2024-01-31T18:30:00.250Z"),
        (1706725800250, "2024-01-31T18:30:00.250Z"),
        ("1706725800250000000", "2024-01-31T18:30:00.250Z"),
        ("45322,75", "2024-01-31T18:00Z"),
    ],
)
def test_a_time(times, cell, expected):
    assert times(cell) == [to_ms(expected)]


@pytest.mark.parametrize(
    "cell",
    [
        *("yesterday", "18:30", "Jan 2024", "31 Jan", "2024", "44", "1/2", "2024-02-30"),
        *("2024-13-01", "2024-13-01 6:30 PM", "31/31/2024", "2024-01-31 18:30 CST", "1e99"),
        *("0001-01-01T00:00+05:00", True, [2024]),
    ],
    ids=repr,
)
def test_not_a_time(times, cell):
    with pytest.raises(CliError, match="is not a time"):
        times(cell)


def test_the_column_settles_the_date_order(times):
    assert times("01/02/2024", "13/02/2024")[0] == to_ms("2024-02-01T00:00Z")
    assert times("01/02/2024", "02/13/2024")[0] == to_ms("2024-01-02T00:00Z")


@pytest.mark.parametrize("cells", [["01/02/2024", "2024-02-13"], ["31/01/24"]])
def test_ambiguous_dates(times, cells):
    with pytest.raises(CliError, match="is ambiguous"):
        times(*cells)


@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        (["13/02/2024", "14/02/2024", "02/15/2024"], "--date-order"),
        (["1706725800000", "1706725801000", "1706725802"], "--time-unit"),
    ],
)
def test_a_column_keeps_to_one_convention(times, cells, flag):
    with pytest.raises(CliError, match=f"{cells[-1]}.*{flag}"):
        times(*cells)


def test_a_stated_unit_reads_any_size(times):
    assert times("44", time_unit=TimeUnit.S) == [44_000]


@quick
@given(
    st.datetimes(datetime.fromisoformat("1900-01-01"), datetime.fromisoformat("2200-01-01")),
    st.sampled_from(
        [
            ("%d/%m/%Y %H:%M:%S", DateOrder.DMY),
            ("%m-%d-%Y %I:%M:%S %p", DateOrder.MDY),
            ("%Y.%m.%d %H:%M:%S", None),
            ("%d %b %Y %H:%M:%S", None),
        ]
    ),
)
def test_times_survive(column, moment, spelling):
    pattern, order = spelling
    expected = to_ms(f"{moment.isoformat(timespec='seconds')}Z")
    assert column(Kind.TIME, [moment.strftime(pattern)], date_order=order) == [expected]


@pytest.mark.parametrize("unit", [None, *ScoreUnit])
@pytest.mark.parametrize(
    ("cell", "ms"),
    [
        *((cell, 83_456) for cell in ("1:23.456", "1:23,456", "1.23.456", "1:23:456", "83.456s")),
        *((cell, 83_456) for cell in ("1'23\"456", "1m 23.456s", "83,456 s", "83456 ms")),
        ("00:01:23.4564", 83_456),
        ("1:23", 83_000),
        ("75:00", 4_500_000),
        ("1:02:03.4", 3_723_400),
        ("1.02.03.400", 3_723_400),
        ("2h 5min", 7_500_000),
    ],
)
def test_a_duration_that_shows_its_units(column, cell, ms, unit):
    assert column(Kind.DURATION, [cell], score_unit=unit) == [ms]


@pytest.mark.parametrize(
    ("cells", "unit", "expected"),
    [
        (["83456", "83456.0", "1,234,567"], None, [83_456, 83_456, 1_234_567]),
        (["1.234.567"], None, [1_234_567]),
        (["1:23.456", "59123"], None, [83_456, 59_123]),
        (["83.456", "59", "1:02.5"], ScoreUnit.S, [83_456, 59_000, 62_500]),
        (["83,456", "59,5"], ScoreUnit.S, [83_456, 59_500]),
        (["83,456", "1,234,567"], ScoreUnit.MS, [83_456, 1_234_567]),
        ([83.456, 1.001, 7], ScoreUnit.S, [83_456, 1001, 7000]),
    ],
)
def test_bare_durations(column, cells, unit, expected):
    assert column(Kind.DURATION, cells, score_unit=unit) == expected


@pytest.mark.parametrize(
    "cells", [["83.456"], ["83,456"], ["83.000"], [83.456], ["1:02", "59"], ["59", "1:02"]], ids=str
)
def test_durations_that_need_a_unit(column, cells):
    with pytest.raises(CliError, match=r"line \d: x: .*--score-unit s or"):
        column(Kind.DURATION, cells, point_is_usual=True)


@pytest.mark.parametrize(
    "cell",
    [
        *("1.23.45", "1,23,456", "1:75", "1:75:00", "1:2", "+5.123", "+1:02.3", "+1 Lap", "ms"),
        *("1e99", "9" * 5000, True, float("nan")),
    ],
    ids=lambda cell: repr(cell)[:24],
)
def test_not_a_duration(column, cell):
    with pytest.raises(CliError, match="is not a duration"):
        column(Kind.DURATION, [cell], score_unit=ScoreUnit.S)
