"""`rankwire import --from`, against a real Redis and a real PostgreSQL."""

import tomllib
from uuid import UUID

import pytest

from tests.support import standings

CLOCK = "2027-01-06T00:00:00Z"
CONFIG = """
[boards]
laps = { order = "asc" }
"""
NAKAMA_TABLES = """
DROP TABLE IF EXISTS leaderboard, leaderboard_record;
CREATE TABLE leaderboard (id varchar(128), authoritative boolean, sort_order smallint,
    operator smallint, reset_schedule varchar(64), title varchar(255) DEFAULT '');
CREATE TABLE leaderboard_record (leaderboard_id varchar(128), owner_id uuid, username varchar(128),
    score bigint, subscore bigint, num_score int, metadata jsonb, update_time timestamptz,
    expiry_time timestamptz)
"""
ADA, BO, CY = (str(UUID(int=n)) for n in (1, 2, 3))


@pytest.fixture
def redis(databases):
    return databases.empty("redis")


@pytest.fixture
def nakama(databases):
    (database := databases.empty("postgresql")).sql(NAKAMA_TABLES)
    yield database
    database.sql("DROP TABLE IF EXISTS leaderboard, leaderboard_record")


def tables_in(said):
    text = said[said.index("[boards") :].rpartition("\n\n")[0]
    return tomllib.loads(text)["boards"]


def test_sorted_sets_are_copied_and_caught_up_with(desk, redis):
    redis.command("ZADD", "lb:a", *(part for n in range(1500) for part in (n // 3, f"p{n}")))
    redis.command("ZADD", 'lb:"b"', 1.5, "Zoë")
    redis.command("ZADD", "other", 1, "ada")
    redis.command("SET", "lb:text", 1)
    reads = "+scan +zscan +zcard +zrange +zrevrange"
    redis.command(*f"ACL SETUSER reader on >secret ~* {reads}".split())
    flags = "--from", redis.url.replace("//", "//reader:secret@"), "--key", "lb:*"

    assert list(tables_in(desk.run("import", *flags, "--dry-run"))) == ['lb:"b"', "lb:a"]
    assert [each.board for each in desk.api.boards().boards] == ["laps"]
    assert "lb:a: 1,500 in the source, 1,500 here; the top agrees" in desk.run("import", *flags)
    assert desk.scores('lb:"b"') == {"Zoë": 1.5}

    redis.command("ZADD", "lb:a", 900, "p1", 5, "new")
    assert "agrees with the source on 2 boards" in desk.run("import", *flags)
    desk.api.submit("lb:a", 1000, "p2")
    redis.command("ZREM", "lb:a", "p3")
    said = desk.run("import", *flags, fails=True)
    assert "1,500 in the source, 1,501 here; the top DIFFERS" in said
    assert standings(desk.api.top("lb:a", 2)) == [(1, "p2", 1000), (2, "p1", 900)]
    assert "agrees with the source" in desk.run("import", *flags, "--replace")
    redis.command("ACL", "DELUSER", "reader")
    assert "secret" not in desk.run("import", *flags, fails=True)


def test_one_set_goes_to_a_named_board_without_what_it_cannot_hold(desk, redis):
    redis.command("ZADD", "times", 3, "ada", 2, "bo", "inf", "never", 5, b"\xff", 6, "x" * 200)
    said = desk.run("import", "--from", redis.url, "--key", "times", "--board", "laps", fails=True)
    assert said.count("Left out") == 3
    assert list(desk.scores("laps")) == ["bo", "ada"]
    assert "no sorted set" in desk.run("import", "--from", redis.url, "--key", "no", fails=True)


def test_a_large_score_fits_an_int64_board_and_a_wrong_url_is_explained(desk, redis):
    redis.command("ZADD", "big", 2**60, "ada")
    desk.api.board_define("big", {"score": "int64"})
    desk.run("import", "--from", redis.url, "--key", "big")
    assert desk.scores("big") == {"ada": str(2**60)}
    said = desk.run("import", "--from", f"{redis.url}?colour=1", "--key", "big", fails=True)
    assert "unknown option" in said


def fill(nakama, schedule, *records):
    """Each record is an owner, a score, the day of its update, its expiry and its metadata."""
    nakama.sql(
        f"INSERT INTO leaderboard VALUES ('b', true, 1, 0, NULLIF('{schedule}', ''))",
        *(
            f"INSERT INTO leaderboard_record VALUES ('b', '{owner}', NULL, {score}, 0, 1, "
            f"'{metadata}', '2026-12-{day} 00:00Z', '{expiry} 00:00Z')"
            for owner, score, day, expiry, metadata in records
        ),
    )
    return "--from", nakama.url, "--nakama"


@pytest.mark.parametrize(
    ("ties", "order"), [("earliest", [BO, ADA, CY]), ("latest", [CY, ADA, BO])]
)
def test_equal_scores_are_in_the_order_of_their_times(desk, nakama, ties, order):
    days = {ADA: 12, BO: 11, CY: 13}
    flags = fill(nakama, "", *((owner, 5, day, "1970-01-01", "{}") for owner, day in days.items()))
    desk.api.board_define("b", {"ties": ties})
    desk.run("import", *flags)
    assert list(desk.scores("b")) == order


def test_a_board_must_change_seasons_when_the_leaderboard_resets(new_desk, nakama):
    days = "2027-01-05", "2027-01-07"
    flags = fill(nakama, "0 0 * * *", *((ADA, 5, 11, day, "{}") for day in days))
    weekly, daily = new_desk(), new_desk()
    for desk, calendar in ((weekly, "weekly"), (daily, "daily")):
        desk.api.board_define("b", {"season": {"calendar": calendar}})
        desk.api.submit("b", 1, "here")
    assert "b has another `season`" in weekly.run("import", *flags, fails=True)
    assert weekly.scores("b") == {"here": 1}
    daily.run("import", *flags, "--replace")
    assert daily.scores("b") == daily.scores("b", season="2027-01-04") == {ADA: 5}

    for schedule in ("0 0 15W * *", "30 0 0 * * * *"):
        nakama.sql(f"UPDATE leaderboard SET reset_schedule = '{schedule}'")
        assert "leave it out with --key" in daily.run("import", *flags, "--dry-run", fails=True)


def test_metadata_that_cannot_be_sent_stops_no_other_record(desk, nakama):
    records = (ADA, 5, 11, "1970-01-01", '{"n": 1e30}'), (BO, 4, 11, "1970-01-01", "{}")
    assert f"Left out {ADA}" in desk.run("import", *fill(nakama, "", *records), fails=True)
    assert desk.scores("b") == {BO: 4}


def test_nakamas_boards_arrive_with_their_rules_and_past_periods(desk, nakama):
    def record(board, owner, score, subscore=0, expiry="1970-01-01", submits=2):
        values = f"'{board}', '{owner}', 'N{owner[-1]}', {score}, {subscore}, {submits}"
        times = f"'2026-12-01 12:00Z', '{expiry} 00:00Z'"
        nakama.sql(f"""INSERT INTO leaderboard_record VALUES ({values}, '{{"car": 1}}', {times})""")

    nakama.sql(
        "INSERT INTO leaderboard VALUES ('weekly', false, 0, 0, '0 0 * * 1', 'Laps'),"
        " ('coins', false, 1, 2, NULL, '')"
    )
    for expiry in ("2027-01-04", "2027-01-11", "2026-12-21"):
        record("weekly", ADA, 60, 2, expiry)
        record("weekly", BO, 60, 1, expiry)
    record("coins", ADA, 2**62 + 1)
    record("coins", CY, 0, submits=0)
    flags = "--from", nakama.url, "--nakama"

    assert tables_in(desk.run("import", *flags, "--dry-run")) == {
        "coins": {"order": "desc", "subscore_order": "desc", "operator": "increment"}
        | {"score": "int64"},
        "weekly": {"title": "Laps", "order": "asc", "subscore_order": "asc", "operator": "best"}
        | {"submit": "player", "season": {"cron": "0 0 * * 1"}},
    }
    desk.run("import", *flags)
    record("weekly", CY, 99, 0, "2027-01-11")
    assert "agrees with the source on 2 boards" in desk.run("import", *flags)
    assert desk.scores("coins") == {ADA: str(2**62 + 1)}
    [entry, *_] = desk.api.top("weekly").entries
    assert (entry.player, entry.name, entry.metadata, entry.submits) == (BO, "N2", {"car": 1}, 2)
    history = desk.api.history("weekly").seasons
    assert [(each.season[:10], each.total) for each in history] == [
        ("2026-12-28", 2),
        ("2026-12-14", 2),
    ]
    assert (desk.api.top("weekly").total, desk.api.events_list().events) == (3, [])

    said = desk.run("import", *flags, "--key", "coins", "--board", "laps", fails=True)
    assert "laps has another `order`" in said
    nakama.sql("DROP TABLE leaderboard")
    assert "no tables of Nakama" in desk.run("import", *flags, fails=True)
