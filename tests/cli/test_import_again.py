"""Importing a file that has grown, or has been corrected."""

import hashlib
import random
from collections import Counter
from itertools import islice

import pytest

from rankwire.cli._terminal import CliError
from rankwire.cli._transfer import _shipment
from rankwire.cli._transfer._shipment import Shipment
from rankwire.protocol import Import, ImportRow

CONFIG = """
[boards]
sum = { operator = "increment" }
best = { season = { manual = true }, all_time = true, buckets = { size = 2 } }
total = { season = { manual = true }, all_time = true, operator = "increment" }
daily = { season = { calendar = "daily", grace = "2d" }, operator = "increment" }
[metrics.xp]
"""
CLOCK = "2027-01-06T12:00:00Z"
SCORES = ("--player", "player", "--score", "score")
HEAD = "player,score\n"
TARGETS = pytest.mark.parametrize("target", [{"board": "sum"}, {"metric": "xp"}], ids=str)


def flags(target):
    [(kind, name)] = target.items()
    return f"--{kind}", name, *SCORES


@TARGETS
def test_adding_a_flag_does_not_count_the_scores_again(desk, target):
    content = "player,score,nick,day\nada,1,Ada,2024-01-01\nbo,2,Bo,2024-01-01\n"
    desk.load(content, *flags(target))
    grown, dated = content + "cy,3,Cy,2024-01-01\n", ("--at", "day")
    for each, more in ((content, ("--name", "nick")), (grown, dated)):
        assert "with other flags" in desk.load(each, *flags(target), *more, fails=True)
    desk.load(grown, *flags(target), *dated, "--replace")
    assert desk.scores(**target) == {"cy": 3, "bo": 2, "ada": 1}
    desk.load(grown.replace("01-01", "01-02"), *flags(target), *dated)
    assert desk.scores(**target) == {"cy": 6, "bo": 4, "ada": 2}


@TARGETS
def test_a_log_that_drops_its_old_rows_counts_each_once(desk, target):
    def load(days, *more, **outcome):
        content = "player,score,day\n" + "".join(f"ada,1,2024-01-{day:02}\n" for day in days)
        return desk.load(content, *flags(target), "--at", "day", *more, **outcome)

    load(range(1, 6))
    assert "--only-new" in load(range(5, 10), fails=True)
    for days in (range(5, 10), range(5, 10), range(6, 11), range(11, 13), range(12, 15)):
        load(days, "--only-new")
        assert desk.scores(**target) == {"ada": days[-1]}


@pytest.mark.parametrize("rows_sent", [None, 256, 512])
def test_a_file_may_have_grown_since_an_import_that_kept_no_ledger(desk, monkeypatch, rows_sent):
    old = [(f"p{n % 7}", n, 1_700_000_000_000 + n) for n in range(300)]
    new = [(f"p{n % 5}", 1000 + n, 1_600_000_000_000) for n in range(300)]

    def load(rows):
        content = "player,score,at\n" + "".join("{},{},{}\n".format(*row) for row in rows)
        desk.load(content, "--board", "sum", *SCORES, "--at", "at")

    rows = [ImportRow(player, score, at=at) for player, score, at in old]
    source = hashlib.sha256(b'["", ""]' + b"".join(map(_shipment.encode_row, rows))).hexdigest()
    for start in (0, 256):
        desk.api.call(Import("sum", source, start, rows[start : start + 256]))
    if rows_sent:  # the first run is cut short
        with monkeypatch.context() as patch:
            whole, few = Shipment.requests, rows_sent // 256
            patch.setattr(Shipment, "requests", lambda *a, **k: islice(whole(*a, **k), few))
            load(old + new)
    load(old + new)
    assert desk.scores("sum") == sum((Counter({p: n}) for p, n, _ in old + new), Counter())


@TARGETS
def test_a_file_that_has_grown_adds_only_its_new_rows(desk, target):
    rng, rows = random.Random(1), []
    for more in (300, 1, 0, 70):
        rows += [(rng.choice("abc"), rng.randint(1, 2), rng.randint(1, 9)) for _ in range(more)]
        content = "player,score,day\n" + "".join(f"{p},{n},2024-01-0{day}\n" for p, n, day in rows)
        said = desk.load(content, *flags(target), "--at", "day")
        assert (f"Imported {more} row" if more else "Nothing changed") in said
        expected = sum((Counter({player: score}) for player, score, _ in rows), Counter())
        assert desk.scores(**target) == expected
    assert "Nothing changed" in desk.load(content, *flags(target), "--at", "day", name="copy.csv")
    desk.load(content + "d,1,2024-01-01\n", *flags(target), "--at", "day", name="copy.csv")
    assert desk.scores(**target) == expected | {"d": 1}


@TARGETS
def test_a_changed_file_stops_until_it_is_told_what_to_do(desk, target):
    desk.load(HEAD + "ada,9000\nbo,5\nada,1\ncy,2\n", *flags(target))
    desk.load(HEAD + "di,4\n", *flags(target), name="other.csv")
    corrected = HEAD + "ada,90\nbo,5\nada,1\ncy,2\n"
    said = desk.load(corrected, *flags(target), fails=True)
    assert "- row 1 of that import, with the score 9000" in said
    assert "+ line 2: ada, with the score 90" in said
    assert "--replace" in said
    assert "--again" in said
    assert desk.scores(**target)["ada"] == 9001

    for _ in range(2):
        desk.load(corrected, *flags(target), "--replace")
        assert desk.scores(**target) == {"ada": 91, "bo": 5, "cy": 2, "di": 4}
    assert "Nothing changed" in desk.load(corrected, *flags(target))
    desk.load(corrected + "cy,1\n", *flags(target))
    assert "Nothing changed" in desk.load(corrected, *flags(target))
    desk.load(HEAD + "ada,90\nbo,5\n", *flags(target), "--again", "bonus")
    assert desk.scores(**target) == {"ada": 181, "bo": 10, "cy": 3, "di": 4}


@TARGETS
def test_a_different_file_under_the_same_name_is_a_new_import(desk, target):
    desk.load(HEAD + "ada,1\nbo,2\ncy,3\n", *flags(target))
    said = desk.load(HEAD + "ada,4\nbo,2\ncy,5\n", *flags(target))
    assert "a new import of all its rows, with the 1 that the two share" in said
    assert desk.scores(**target) == {"ada": 5, "bo": 4, "cy": 8}


@pytest.mark.parametrize(("board", "all_time"), [("best", 500), ("total", 591)])
def test_replacing_a_record_corrects_the_all_time_list_and_keeps_the_seat(desk, board, all_time):
    desk.api.submit(board, 500, "ada")
    desk.api.season_roll(board, "s1")
    desk.load(HEAD + "ada,1\nada,9000\nbo,1\ncy,1\n", "--board", board, *SCORES)
    bucket = desk.api.rank(board, "ada").bucket
    desk.load(HEAD + "ada,1\nada,90\nbo,1\ncy,1\n", "--board", board, *SCORES, "--replace")
    standing = desk.api.rank(board, "ada")
    assert (standing.entry.score, standing.entry.submits) == (90 + (board == "total"), 2)
    assert (standing.bucket, desk.scores(board, season="")["ada"]) == (bucket, all_time)


@pytest.mark.parametrize("replaces", [False, True])
def test_an_import_that_was_cut_short_counts_every_row_once(desk, monkeypatch, replaces):
    rows = "".join(f"p{n % 500},1,2024-01-{28 - n % 28:02}\n" for n in range(1000))
    command = "--board", "sum", *SCORES, "--at", "day"
    desk.load(f"player,score,day\n{rows}" if replaces else "player,score,day\n", *command)
    whole = Shipment.requests

    def first_only(shipment, check):
        yield from islice(whole(shipment, check=check), None if check else 1)

    with monkeypatch.context() as patch:
        patch.setattr(Shipment, "requests", first_only)
        desk.load(f"player,score,day\n{rows}", *command, *["--replace"] * replaces)
    grown = f"player,score,day\n{rows}new,1,2020-01-01\n"
    if replaces:
        assert "again with --replace" in desk.load(grown, *command, fails=True)
    desk.load(grown, *command, *["--replace"] * replaces)
    assert desk.scores("sum") == {f"p{n}": 2 for n in range(500)} | {"new": 1}


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("corrected", ["ada,90\n", "ada,80\nada,10\n"])
def test_a_replacement_that_was_cut_short_spares_other_files(desk, monkeypatch, steps, corrected):
    command = "--metric", "xp", *SCORES
    desk.load(HEAD + "bo,1\n", *command)
    desk.load(HEAD + "ada,9000\n", *command)
    send_each = _shipment._send_each

    async def stop_early(client, requests):
        if requests:
            await send_each(client, requests[:steps])
            raise CliError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(_shipment, "_send_each", stop_early)
        for _ in range(2):
            desk.load(HEAD + corrected, *command, "--replace", fails=True)
    assert "1 other stay" in desk.load(HEAD + corrected, *command, "--replace")
    assert desk.scores(metric="xp") == {"ada": 90, "bo": 1}


def test_spellings_of_one_season_are_one_list(desk):
    content = "player,score,s\nada,1,s1\nada,2,\nada,4,current\n"
    command = "--board", "total", *SCORES, "--season-column", "s", "--replace"
    desk.api.submit("total", 100, "ada")
    assert desk.load(content, *command, "--dry-run").split().count("7") == 3
    desk.load(content, *command)
    assert desk.scores("total") == desk.scores("total", season="") == {"ada": 7}


def test_rows_of_two_seasons_in_their_grace_are_kept_apart(desk):
    content = "player,score,day\nada,10,2027-01-04\nada,20,2027-01-05\n"
    command = "--board", "daily", *SCORES, "--at", "day"
    desk.load(content, *command, name="other.csv")
    said = desk.load(content + "ada,1,2027-01-04\n", *command, "--dry-run")
    assert "season 2027-01-04: rank player score 1 ada 21" in " ".join(said.split())
    assert "2027-01-04 to 2027-01-05" in desk.load(content, *command, "--replace", fails=True)


def test_a_metric_replaces_only_a_file_that_it_knows(desk):
    said = desk.load(HEAD + "ada,1\n", "--metric", "xp", *SCORES, "--replace", fails=True)
    assert "nothing to replace" in said


@pytest.mark.parametrize("done", [1, 2])
def test_an_import_by_an_earlier_release_is_recognised_and_can_then_grow(desk, done):
    rows = b'{"player":"ada","score":1}{"player":"bo","score":2}'
    source = hashlib.sha256(b'["", ""]' + rows).hexdigest()
    desk.api.call(Import("sum", source, 0, [ImportRow("ada", 1), ImportRow("bo", 2)][:done]))
    desk.load(HEAD + "ada,1\nbo,2\n", "--board", "sum", *SCORES)
    assert desk.scores("sum") == {"ada": 1, "bo": 2}
    desk.load(HEAD + "ada,1\nbo,2\nada,1\n", "--board", "sum", *SCORES)
    assert desk.scores("sum") == {"ada": 2, "bo": 2}
