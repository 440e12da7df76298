"""What export writes, and that import reads it back."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rankwire.cli._files import Columns, Format, Options, Ranked, read_results, replacing, to_lines
from rankwire.cli._files._spreadsheet import guard, unguard

quick = settings(max_examples=200, derandomize=True, database=None, deadline=None)

texts = st.text(min_size=1) | st.text("'\"=+-@ \t\r\n,;01e/.#\xa0\0", min_size=1, max_size=6)
int64s = st.integers(-(2**63), 2**63 - 1)
floats = st.floats(allow_nan=False, allow_infinity=False)
json_values = st.recursive(
    st.none() | st.booleans() | int64s | floats | st.just("") | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
rankings = st.lists(
    st.builds(
        Ranked,
        rank=st.just(1),
        player=texts,
        name=st.none() | texts,
        score=floats | int64s.map(str),
        subscore=int64s,
        updated_at=st.integers(-62_135_596_800_000, 253_402_300_799_999),
        submits=st.just(1),
        metadata=json_values,
    ),
    min_size=1,
    max_size=3,
)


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
@given(ranking=rankings)
def test_a_written_ranking_reads_back(tmp_path_factory, form, ranking):
    path = tmp_path_factory.getbasetemp() / f"ranking.{form}"
    path.write_bytes(b"".join(to_lines(ranking, form)))
    read = read_results(path, Columns(), Options(), lambda note: None).rows
    for back, row in zip(read, ranking, strict=True):
        assert (back.player, back.name, back.metadata) == (row.player, row.name, row.metadata)
        assert (back.subscore, back.at) == (row.subscore, row.updated_at)
        assert back.score == (int(row.score) if isinstance(row.score, str) else row.score)


@pytest.mark.parametrize("form", Format)
def test_nothing_steers_a_terminal(form):
    nasty = "a\x1b[2J\x9b\u202e\r\n\x07"
    lines = to_lines([Ranked(1, nasty, nasty, 1.0, 0, 0, 1, {nasty: nasty})], form, terminal=True)
    assert all(line.decode().removesuffix("\n").isprintable() for line in lines)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")

    def fail_halfway():
        with replacing(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]
