"""What export writes, and that import reads it back."""

import io
import sys
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from rankwire.cli._files import Field, Format, Kind, _xlsx, format_for, write_table
from rankwire.cli._files._spreadsheet import guard, unguard
from rankwire.cli._terminal import CliError
from tests.support.files import SCORES, read_all

quick = settings(max_examples=100, derandomize=True, database=None, deadline=None)

awkward = [
    *"'\"=+-@ \t\r\n,;01e/.#\xa0\0\x1b&_",
    "_x0041",
    "_x000D_",
    "<r>",
    "</r>",
    "#N/A",
    "Total",
]
texts = st.text(min_size=1) | st.lists(st.sampled_from(awkward), min_size=1, max_size=6).map(
    "".join
)
int64s = st.integers(-(2**63), 2**63 - 1)
floats = st.floats(allow_nan=False, allow_infinity=False)
json_values = st.recursive(
    st.none() | st.booleans() | int64s | floats | st.just("") | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
VALUES = {
    Field("player", required=True): texts,
    Field("name"): st.none() | texts,
    Field("score", Kind.SCORE): floats | int64s.map(str),
    Field("subscore", Kind.INTEGER): int64s,
    Field("at", Kind.TIME): st.integers(-62_135_596_800_000, 253_402_300_799_999),
    Field("metadata", Kind.JSON): json_values,
    Field("banned", Kind.FLAG): st.none() | st.booleans(),
}


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+49", "-5", "@ada", "\tx", "\rx", "  =cmd()", "＝1", "'=1+1"),
        *("007", "1e5", "1/2", "1.50", "1,000", "5%", "$5", "(5)", "12:30", "3 pm", " 7"),
        *("1234567890123456", "TRUE", "false", "#N/A", "MARCH1", "1-Mar", "2024-01-31"),
    ],
)
def test_guarded(text):
    assert guard(text) == f"'{text}"
    assert unguard(f"'{text}") == text


@pytest.mark.parametrize(
    "text",
    ["ada", "'t Hooft", "'", "NA", "0", "42", "123456789012345", "a=b", "May", "50 Cent", "'42"],
)
def test_untouched_both_ways(text):
    assert guard(text) == unguard(text) == text


@quick
@given(texts)
@example("''=x")
def test_unguard_undoes_guard_and_no_formula_gets_through(text):
    assert unguard(guard(text)) == text
    assert not guard(text).lstrip(" ").startswith(tuple("=+-@\t\r"))


@pytest.mark.parametrize("form", Format)
@quick
@given(rows=st.lists(st.tuples(*VALUES.values()), max_size=3))
@example(rows=[("_x0041_x0042_", "<r>a</r>", 0.1 + 0.2, 10**15, 0, {"a": [{"player": 1}]}, None)])
def test_what_is_written_reads_back(tmp_path_factory, form, rows):
    path = tmp_path_factory.getbasetemp() / f"ranking.{form}"
    try:
        write_table(path, None, list(VALUES), rows)
    except CliError as error:
        assume("a workbook cannot hold the text" not in str(error))
        raise
    assert read_all(path, list(VALUES), exact=True) == [
        (player, name, int(score) if isinstance(score, str) else score, *rest)
        for player, name, score, *rest in rows
    ]


ROW = "007", "a;b", "9007199254740993", 0, 1500, {"a": 1}, True


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "a.csv",
            "\ufeffplayer,name,score,subscore,at,metadata,banned\n"
            '\'007,"a;b",9007199254740993,0,1970-01-01T00:00:01.500Z,"{""a"":1}",true\n',
        ),
        (
            "a.ndjson",
            '{"player":"007","name":"a;b","score":"9007199254740993","subscore":0,"at":1500,'
            '"metadata":{"a":1},"banned":true}\n',
        ),
    ],
)
def test_the_bytes_of_a_file(tmp_path, name, expected):
    write_table(tmp_path / name, None, list(VALUES), [ROW])
    assert (tmp_path / name).read_bytes() == expected.encode()


def test_a_misleading_suffix_needs_the_format():
    with pytest.raises(CliError, match=r"does not write \.xls files"):
        format_for(Path("a.XLS"), None)
    assert format_for(Path("a.xls"), Format.CSV) is Format.CSV


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("form", [Format.CSV, Format.JSONL])
def test_nothing_steers_a_terminal(monkeypatch, form):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := Terminal()))
    nasty = "a\x1b[2J\x9b\u202e\r\n\x07"
    write_table(None, form, list(VALUES), [(nasty, nasty, 1.0, 0, 0, {nasty: nasty}, None)])
    assert all(line.isprintable() for line in screen.getvalue().decode().split("\n"))


def test_a_workbook_is_not_written_to_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(Terminal()))
    with pytest.raises(CliError, match="name a file with -o"):
        write_table(None, Format.XLSX, SCORES, [])


@pytest.mark.parametrize(
    ("rows", "limit"),
    [
        ([("a", 1)] * 3, "2 rows"),
        ([("😀" * 16_384, 1)], "32,767 characters"),
        ([("_x0041\0", 1)], "_x0041"),
    ],
)
def test_a_workbook_cuts_nothing(tmp_path, monkeypatch, rows, limit):
    monkeypatch.setattr(_xlsx, "_ROWS_MAX", 2)
    with pytest.raises(CliError, match=f"cannot hold .*{limit}.*export to .csv"):
        write_table(tmp_path / "a.xlsx", None, SCORES, rows)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")

    def fail_halfway():
        yield "ada", 1
        raise OSError(28, "No space left on device")

    with pytest.raises(CliError, match=r"cannot write .*No space left"):
        write_table(path, None, SCORES, fail_halfway())
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]
