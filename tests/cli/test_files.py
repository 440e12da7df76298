"""Whole files, read as people save them."""

import gzip
import io
import json
import random
import sys
import tracemalloc
from pathlib import Path

import pytest

from rankwire.cli._files import (
    DateOrder,
    DecimalMark,
    Faults,
    Field,
    Kind,
    Options,
    Place,
    Totals,
    open_table,
)
from rankwire.cli._terminal import CliError
from tests.support.files import SCORES, read_all

PLAIN = "player,score\nJosé,1250.5\nNA,7\n"
RECORDS = [{"player": "José", "score": 1250.5}, {"player": "NA", "score": 7}]
JSON_LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)
EXPECTED = [("José", 1250.5), ("NA", 7)]


@pytest.fixture
def notes():
    return []


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "scores.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save, notes):
    return lambda content, *fields, **options: read_all(
        save(content), fields or SCORES, tell=notes.append, **options
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"header_line": 2**64}, "no header"), ({"encoding": "hex"}, "no encoding 'hex'")],
)
def test_an_absurd_flag_is_explained(read, options, cause):
    with pytest.raises(CliError, match=cause):
        read(PLAIN, **options)


@pytest.mark.parametrize(
    ("metadata", "cause"), [("[" * 99 + "]" * 99, "is nested too deeply"), ("NaN", "holds nan")]
)
def test_metadata_that_cannot_be_sent_is_refused_with_its_line(read, metadata, cause):
    line = f'{{"player": "ada", "score": 1, "extra": {metadata}}}'
    with pytest.raises(CliError, match=f"line 3: extra: it {cause}"):
        read(JSON_LINES + line, Field("extra", Kind.JSON))


SPELLINGS = {
    "plain": PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last newline": PLAIN.rstrip(),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "decimal comma": "player;score\nJosé;1250,5\nNA;7\n",
    "thousands points": "player;score\nJosé;1.250,50\nNA;7,00\n",
    "thousands commas": 'player,score\nJosé,"1,250.5"\nNA,7\n',
    "sep line": "sep=^\n" + PLAIN.replace(",", "^"),
    "UTF-8 BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16 LE, no BOM": PLAIN.encode("utf-16-le"),
    "UTF-16 BE, no BOM": PLAIN.encode("utf-16-be"),
    "UTF-32": PLAIN.encode("utf-32"),
    "Windows-1252": PLAIN.encode("cp1252"),
    "decomposed accents": PLAIN.replace("é", "e\u0301"),
    "title rows": f'"Spring" cup; results, final, 2024\nPlayer\n\n{PLAIN}',
    "empty rows": "\nplayer,score\n,\nJosé,1250.5\n   \nNA,7\n,,,\n\n",
    "header case and spaces": " Player ,SCORE\nJosé,1250.5\nNA,7\n",
    "spaces after commas": 'player, score\n José , "1250.5"\nNA, 7\n',
    "trailing separators": "player,score,\nJosé,1250.5\nNA,7,,\n",
    "two files joined": "player,score\nJosé,1250.5\nplayer,score\nNA,7\n",
    "code fence": f"```csv\n{PLAIN}```\n",
    "gzip": gzip.compress(PLAIN.encode()),
    "gzip of UTF-16 JSON": gzip.compress(json.dumps(RECORDS).encode("utf-16")),
    "JSON with a BOM": json.dumps(RECORDS).encode("utf-8-sig"),
    "JSON deep in an object": json.dumps({"data": {"page": {"item": RECORDS}}}),
    "JSON with NaN": json.dumps([{**record, "rate": float("nan")} for record in RECORDS]),
    "JSON in rounds": json.dumps({"rounds": [{"rows": [record]} for record in RECORDS]}),
    "JSON Lines, CR": JSON_LINES.replace("\n", "\r"),
    "JSON": json.dumps(RECORDS),
    "JSON, indented": json.dumps(RECORDS, indent=2),
    "JSON in an object": json.dumps({"tags": ["a"], "rows": RECORDS, "errors": []}),
    "JSON numbers as text": '[{"Player":"José","score":"1250.5"},{"Player":"NA","score":"7"}]',
    "JSON Lines": JSON_LINES,
    "JSON Lines, UTF-16": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_same_data_however_it_is_saved(read, spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


REFUSALS = {
    "cut gzip": (gzip.compress(PLAIN.encode())[:-9], "damaged or cut short"),
    "workbook": (b"PK\x03\x04\x14\x00", "not a workbook, or it is damaged"),
    "binary": (bytes(range(256)), "not text"),
    "Cyrillic": ("player,score\nИван,1\n".encode("cp1251"), "line 2 .*--encoding"),
    "Polish": ("player,score\nMichał,1\n".encode("cp1250"), "--encoding"),
    "Mac Roman": ("player,score\nJosé,1\n".encode("mac_roman"), "--encoding"),
    "two encodings": (PLAIN.encode() + "Zoë,1\n".encode("cp1252"), "only part .* line 4"),
    "cut UTF-16": (PLAIN.encode("utf-16")[:-1], "damaged"),
    "misspelt column": ("Cup\nplayer;scores\nada;1\n", "no column 'score'; did you mean 'scores'"),
    "unknown delimiter": ("player^score\nada^1\n", "--delimiter"),
    "column twice": ("player,score,score\nada,1,2\n", "2 columns are named 'score'"),
    "unquoted comma": ("player,score\nada,12,5\n", "line 2: it has 3 cells"),
    "short row": ("player,score,laps\nada,3\n", "line 2: it has 2 cells"),
    "open quote": ('player,score\nada,1\n"bob,2\ncy,3\n', "line 3: a quote is unmatched"),
    "after a long cell": ('player,score\n"a\n\nb",1\n\ncy,x\n', "line 6: score: 'x' is not a"),
    "no player": ("player,score\n ,1\n", "line 2: player is empty"),
    "rounded id": ("player,score\n7.65612E+16,1\n", "line 2: .* a spreadsheet"),
    "ambiguous": ("player;score\nada;5\nbob;1.234\n", "(?s)line 3: .*--decimal comma .* 1234"),
    "mixed marks": ("player;score\na;1,5\nb;2.5\nc;3,5\n", "line 3: .*not fit --decimal comma"),
    "totals": (PLAIN + "Total,1257.5\n", "line 4 .*--totals skip"),
    "JSON item": ('[\n{"player":"a","score":1},\n\n{"score":2}\n]', "line 4: player is empty"),
    "JSON on a line": ('[{"player":"a","score":1},7]', "line 1, item 2: 7 is not an object"),
    "JSON in an object": ('{"n": 1,\n"rows": [\n{"player":"a","score":true}]}', "line 3: score"),
    "JSON syntax": ('[\n{"player":"a","score":1}\n{}]', "line 3: this is not valid JSON"),
    "JSON NaN": (JSON_LINES + '{"player":"a","score":NaN}', "line 3: .*not a finite number"),
    "JSON surrogate": (JSON_LINES + '{"player":"\\ud800","score":1}', "line 3: .*surrogate"),
    "JSON cut short": (json.dumps(RECORDS)[:-1], "line 1: this is not valid JSON"),
    "JSON, twice": (json.dumps(RECORDS) * 2, "Expecting the end"),
    "JSON digits": ('[{"a":' + "9" * 5000 + "}]", "too long"),
    "JSON depth": ('[{"a":' + "[" * 100_000, "too deeply nested"),
    "two arrays": (json.dumps({"men": RECORDS, "women": RECORDS}), "'men' or 'women'"),
    "JSON Lines": (JSON_LINES + '\n{"player":\n', "line 4: this is not valid JSON"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_the_place_and_the_cause(read, case):
    content, complaint = REFUSALS[case]
    with pytest.raises(CliError, match=complaint):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("player;score\nada;1.234\n", {"decimal": DecimalMark.COMMA}, [("ada", 1234)]),
        ("player;score\nada;1.234\n", {"decimal": DecimalMark.POINT}, [("ada", 1.234)]),
        ("player,score\nИван,1\n".encode("cp1251"), {"encoding": "cp1251"}, [("Иван", 1)]),
        ("player^score\nada^1\n", {"delimiter": "^"}, [("ada", 1)]),
        ("player\tscore\nada\t1\n", {"delimiter": "tab"}, [("ada", 1)]),
        ("player,score\nold,1\nscore,player\n2,new\n", {"header_line": 3}, [("new", 2)]),
        ("player,score\nada,1\nTotal,1\n", {"totals": Totals.SKIP}, [("ada", 1)]),
        ("player,score\nada,1\nTotal,1\n", {"totals": Totals.KEEP}, [("ada", 1), ("Total", 1)]),
    ],
)
def test_flags_settle_what_the_file_leaves_open(read, content, options, expected):
    assert read(content, **options) == expected


def test_ambiguous_dates_wait_for_the_flag(read):
    content, day = "player,day\nada,01/02/2024\n", Field("day", Kind.TIME)
    with pytest.raises(CliError, match="--date-order mdy reads it as 2024-01-02"):
        read(content, day)
    assert read(content, day, date_order=DateOrder.DMY) == [(1_706_745_600_000,)]


def test_each_decision_is_told_once(read, notes):
    content = ("player;score;day\nJosé;1,5;31.01.2024\n" * 3).encode("cp1252")
    read(content, *SCORES, Field("day", Kind.TIME))
    expected = ["José", "header", "--decimal comma", "--date-order dmy"]
    assert [sum(words in note for note in notes) for words in expected] == [1, 1, 1, 1]


def test_the_first_bad_rows_are_listed_and_the_rest_counted(read):
    with pytest.raises(CliError) as caught:
        read("player,score\n" + "ada,\x1b[2J\n" * 25)
    first, *listed, last = str(caught.value).splitlines()
    assert "25 bad rows" in first
    assert [line.split(":")[0] for line in listed] == [f"  line {n}" for n in range(2, 12)]
    assert last == "  and 15 more"
    assert "\x1b" not in str(caught.value)


def test_faults_keep_the_first_thousand_and_count_each_row_once():
    faults = Faults()
    for line in [*range(5000, 0, -1)] * 2:
        faults.add(Place(line), "bad")
    first, *_, last_kept, rest = faults.listing().splitlines()
    assert (first, last_kept, rest) == ("  line 1: bad", "  line 1000: bad", "  and 4,000 more")


def test_every_kind(read):
    kinds = Kind.TEXT, Kind.TEXT, Kind.INTEGER, Kind.NUMBER, Kind.TIME, Kind.JSON, Kind.FLAG
    assert read(
        'a,b,c,d,e,f,g\n\'007,\'t Hooft,-3.0,.5,1970-01-02,"{""car"": [1]}",Yes\n8,,,,,,\n',
        *map(Field, "abcdefg", kinds),
    ) == [("007", "'t Hooft", -3, 0.5, 86_400_000, {"car": [1]}, True), ("8", *[None] * 6)]


@pytest.mark.parametrize(
    ("kind", "cell", "complaint"),
    [
        (Kind.INTEGER, "1.5", "not a whole number"),
        (Kind.NUMBER, "DNF", "not a number"),
        (Kind.JSON, "red", "not JSON"),
        (Kind.JSON, f"[{2**64}]", "more than 64 bits"),
        (Kind.FLAG, "maybe", "neither true nor false"),
        (Kind.TIME, "", "extra is empty"),
    ],
)
def test_a_bad_cell(read, kind, cell, complaint):
    with pytest.raises(CliError, match=f"line 2: .*{complaint}"):
        read(f"player,extra\nada,{cell}\n", Field("extra", kind, required=True))


def test_rows_with_no_result_are_counted_and_their_other_cells_ignored(save):
    path = save("player,score,day\n,DNF,01/02/2024\nb,DNF,x\nc, n/a ,\nd,,\ne,0,1970-01-01\n")
    with open_table(path, [], Options(), print) as table:
        for _ in range(2):
            rows = list(table.read([*SCORES, None, Field("day", Kind.TIME)]))
            assert rows == [(Place(6), ["e", 0, None, 0])]
            assert table.no_result == {"DNF": 2, "n/a": 1, "empty": 1}
        assert not table.faults


def test_rows_left_out_have_no_say(read):
    content = 'player,score,year\na,1.234,2024\nb,x,2023\nc,"2,5",2023\nTotal,9,\n'
    assert read(content, where=[("year", ["2024"])]) == [("a", 1.234)]


@pytest.mark.parametrize(
    ("cell", "value"), [(2024, "2024"), (2024.0, "2024"), (True, "true"), (None, ""), (" a", "a")]
)
def test_where_compares_text(read, cell, value):
    content = json.dumps([{**RECORDS[0], "k": cell}, {**RECORDS[1], "k": "other"}])
    assert read(content, where=[("k", [value])]) == EXPECTED[:1]


def test_where_sees_through_the_guard_of_an_export(read):
    content = "player,score,season\na,1,'2024-01\nb,2,'2024-02\n"
    assert read(content, where=[("season", ["2024-02"])], exact=True) == [("b", 2)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1,José,1250.5\n2,NA,7\n", {}),
        ("1;José;1250,5\n2;NA;7,0\n", {}),
        ("rank,who,points\n1,José,1250.5\n2,NA,7\n", {"header_line": 1}),
    ],
)
def test_columns_by_number(read, content, options):
    assert read(content, Field("2"), Field("3", Kind.SCORE), **options) == EXPECTED


def test_the_first_column_alone_is_still_split_off(read):
    assert read("ada,x\nbob,y\n", Field("1")) == [("ada",), ("bob",)]


def test_a_name_wins_over_a_number(read):
    assert read("player,2,1\nada,5,6\n", SCORES[0], Field("1", Kind.SCORE)) == [("ada", 6)]


MATCHES = [{"team": "a", "score": {"ft": [2, 1]}}, {"team": "b", "score": {}}, {"team": "c"}]


@pytest.mark.parametrize(
    ("document", "columns", "rows", "expected"),
    [
        ({"name": "Cup", "matches": MATCHES}, ("team", "score.ft.0"), None, [("a", 2)]),
        ({"ada": {"xp": 1}, "b.c": {"xp": 2}}, ("@key", "xp"), None, [("ada", 1), ("b.c", 2)]),
        ({"v": 1, "users": {"7": {"a": {"xp": 3}}}}, ("@key", "a.xp"), None, [("7", 3)]),
        ({"ada": 1.5, "bob": None}, ("@key", "@value"), None, [("ada", 1.5)]),
        ({"n": 1, "top": {"ada": 5}}, ("@key", "@value"), "top", [("ada", 5)]),
        ({"a": {"m": [], "w": RECORDS}, "b": RECORDS}, ("player", "score"), "a.w", EXPECTED),
        ({"id": 7, "xp": 1, "laps": [{"ms": 3}]}, ("id", "xp"), None, [("7", 1)]),
        ([{"id": 2**70, "a.b": -(2**63)}], ("id", "a.b"), None, [(str(2**70), -(2**63))]),
        ([{"id": "a"}] * 1500 + [{"id": "z", "xp": 1}], ("id", "xp"), None, [("z", 1)]),
        ([{"round": 1, "results": RECORDS}], ("player", "score"), None, EXPECTED),
        ([{"p": "a", "s": [1]}, {"p": "b", "s": "DNF"}], ("p", "s.0"), None, [("a", 1)]),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_shapes_of_json(read, document, columns, rows, expected):
    fields = map(Field, columns, (Kind.TEXT, Kind.SCORE))
    assert read(json.dumps(document), *fields, rows=rows) == expected


@pytest.mark.parametrize("score", ["3-1", 0, [3, 1], {"ft": 3}])
def test_a_score_of_another_shape_is_not_taken_for_no_result(read, score):
    document = [{"team": "a", "score": {"ft": [1, 2]}}, {"team": "b", "score": score}]
    with pytest.raises(CliError, match=r"item 2: score\.ft\.0: the row has"):
        read(json.dumps(document), Field("team"), Field("score.ft.0", Kind.SCORE))


def test_an_object_among_the_values_is_not_taken_for_no_result(read):
    with pytest.raises(CliError, match=r"@value: .* is not a number"):
        read('{"version": 2, "top": {"ada": 5}}', Field("@key"), Field("@value", Kind.SCORE))


def test_columns_by_number_that_are_too_high_list_the_right_ones(read):
    with pytest.raises(CliError, match="choose from 1, 2"):
        read("ada,1\nbo,2\n", Field("1"), Field("3", Kind.SCORE))


def test_a_document_reads_the_same_across_chunks(save):
    rng = random.Random(1)
    scores = {"é" * rng.choice([1] * 999 + [200_000]) + str(n): rng.random() for n in range(9000)}
    path = save(json.dumps({"before": [[scores]], "top": scores}, indent=1, ensure_ascii=False))
    with open_table(path, ["@key"], Options(rows="top"), print) as table:
        places, rows = zip(*table.read([Field("@key"), Field("@value", Kind.SCORE)]), strict=True)
    assert dict(rows) == scores
    assert list(places) == [Place(9009 + n) for n in range(9000)]


def test_a_wrong_path_to_the_rows_lists_the_right_ones(read):
    with pytest.raises(CliError, match=r"no rows under 'top'; try --rows 'data\.best'"):
        read(json.dumps({"data": {"best": RECORDS}}), rows="top")


@pytest.mark.parametrize("content", ["", " \n", "[]", '{"count": 0, "rows": []}'])
def test_a_file_with_nothing_in_it(save, content):
    with open_table(save(content), [], Options(), print) as table:
        assert (list(table.header), list(table.read(SCORES))) == ([], [])


def test_with_no_columns_named_the_header_is_the_widest_row_of_words(save):
    with open_table(save("Spring cup\nwho;points\nada;1,5\n"), [], Options(), print) as table:
        assert table.header == ["who", "points"]
        assert table.has("Who", "2")
        assert not table.has("who", "3")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SPELLINGS["gzip"])))
    assert read_all(Path("-")) == EXPECTED


def test_a_missing_file(tmp_path):
    with pytest.raises(CliError, match=r"cannot read .*absent: No such file"):
        read_all(tmp_path / "absent")


def test_a_gzip_bomb_is_refused(read):
    with pytest.raises(CliError, match="more than 200 times its size"):
        read(gzip.compress(bytes(2**20)) * 10_000)


@pytest.mark.parametrize("form", ["csv", "jsonl", "json"])
def test_rows_are_streamed_with_their_progress(save, form):
    records = [json.dumps({"player": f"{n:03000}x", "score": n}) for n in range(10_000)]
    path = save(
        {
            "csv": "player,score\n" + "".join(f"{n:03000}x,{n}\n" for n in range(10_000)),
            "jsonl": "\n".join(records),
            "json": "[" + ",".join(records) + "]",
        }[form]
    )
    shares = []
    tracemalloc.start()
    try:
        with open_table(path, [], Options(), print) as table:
            total = sum(score for _, (_, score) in table.read(SCORES, advance=shares.append))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert total == sum(range(10_000))
    assert 0 < shares[0] < shares[-1] == 1
    assert peak < path.stat().st_size / 2
