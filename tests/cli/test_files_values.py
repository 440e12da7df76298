"""Numbers and times, a column at a time."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankwire.cli._files import DateOrder, DecimalMark, TimeUnit, read_number
from rankwire.cli._files._dates import find_date_order, find_time_unit, read_time
from rankwire.cli._files._numbers import find_decimal_mark
from rankwire.cli._files._options import AmbiguousError
from rankwire.protocol import to_ms

quick = settings(max_examples=200, derandomize=True, database=None, deadline=None)


def numbers(*cells, point_is_usual=False):
    mark = find_decimal_mark(cells, point_is_usual=point_is_usual)
    return [read_number(cell, mark) for cell in cells]


def times(*cells):
    order, unit = find_date_order(cells), find_time_unit(cells)
    return [read_time(cell, order, unit) for cell in cells]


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
def test_a_number(cell, expected):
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
def test_not_a_number(cell):
    with pytest.raises(ValueError, match=r"not a number|not a finite|64-bit"):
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
def test_the_column_settles_the_decimal_mark(cells, point_is_usual, expected):
    assert numbers(*cells, point_is_usual=point_is_usual) == expected


@pytest.mark.parametrize(
    ("cells", "point_is_usual"),
    [(["1.234", "5"], False), (["1,234", "-5"], True), (["1,234", "1.234"], True)],
)
def test_ambiguous_numbers(cells, point_is_usual):
    with pytest.raises(AmbiguousError):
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
def test_a_time(cell, expected):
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
def test_not_a_time(cell):
    with pytest.raises(ValueError, match="is not a time"):
        times(cell)


def test_the_column_settles_the_date_order():
    assert times("01/02/2024", "13/02/2024")[0] == to_ms("2024-02-01T00:00Z")
    assert times("01/02/2024", "02/13/2024")[0] == to_ms("2024-01-02T00:00Z")


@pytest.mark.parametrize("cells", [["01/02/2024", "2024-02-13"], ["31/01/24"]])
def test_ambiguous_dates(cells):
    with pytest.raises(AmbiguousError):
        times(*cells)


@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        (["13/02/2024", "14/02/2024", "02/15/2024"], "--date-order"),
        (["1706725800000", "1706725801000", "1706725802"], "--time-unit"),
    ],
)
def test_a_column_keeps_to_one_convention(cells, flag):
    with pytest.raises(ValueError, match=f"{cells[-1]}.*{flag}"):
        times(*cells)


def test_a_stated_unit_reads_any_size():
    assert read_time("44", None, TimeUnit.S, unit_is_certain=True) == 44_000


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
def test_times_survive(moment, spelling):
    pattern, order = spelling
    expected = to_ms(f"{moment.isoformat(timespec='seconds')}Z")
    assert read_time(moment.strftime(pattern), order, None) == expected
