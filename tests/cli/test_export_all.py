"""Everything goes out of one tenant, and into another."""

import csv
import random

import pytest
from msgspec import to_builtins

CLOCK = "2027-01-04T00:00:00Z"
CONFIG = """
[boards.total]
operator = "increment"
season = { manual = true }
all_time = true
ties = "earliest"
buckets = { size = 4 }
rewards = [{ ranks = [1, 1], payload = 1 }]

[boards.daily]
season = { calendar = "daily" }
all_time = true
ranks = "competition"
rewards = [{ ranks = [1, 1], payload = 1 }]

[boards.plain]
[boards.gold]
[boards.silver]
[boards.upper]
[boards.lower]

[leagues.ladder]
divisions = ["gold", "silver"]
promote = 2
relegate = 1
rewards = [{ ranks = [1, 1], payload = 1 }]

[leagues.nightly]
divisions = ["upper", "lower"]
cron = "0 0 * * *"
promote = 1
relegate = 1

[metrics.xp]
[metrics.clock]
[ratings.duels]
algorithm = "glicko2"
board = "skill"
"""
PLAYERS = [f"p{n}" for n in range(9)]
DAY = 86_400_000


def play(api, **where):
    rng = random.Random(str(where))
    for player in rng.choices(PLAYERS, k=20):
        scopes = {} if "tournament" in where else {"scopes": ["", rng.choice(["DE", "=FR"])]}
        api.submit(score=rng.randint(1, 3), player=player, name=player.upper(), **scopes, **where)


def advance(desk, ms):
    desk.api.clock_set(desk.api.metric_record("clock", "now", 0).at + ms)


def lists(api, board, seasons, **where):
    tops = [
        api.top(board, 99, season=s, scope=c, **where) for s in seasons for c in ("", "DE", "=FR")
    ]
    return to_builtins(
        [*tops, api.history(board, **where), api.history(board, scope="DE", **where)]
    )


def move(source, target, *flags, to, suffix="csv", more=()):
    source.run("export", *flags, "-o", file := source.folder / f"export.{suffix}")
    return target.run("import", file, *to, *more)


def events(desk):
    return [each.type for each in desk.api.events_list().events]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_a_board_arrives_with_its_seasons_scopes_buckets_and_bans(new_desk, suffix):
    old, new = new_desk(), new_desk()
    for season in ("s1", "s2", "s3"):
        play(old.api, board="total")
        advance(old, 1000)
        if season != "s3":
            old.api.season_roll("total", season)
    old.api.bucket_seed("total", ["seated"])
    seasons = "s1", "s2", "s3", ""
    unbanned = lists(old.api, "total", seasons)[:-2]
    old.api.player_ban("p1", "total", until="2099-01-01T00:00:00Z")

    said = move(old, new, "total", "--all", to=("--board", "total"), suffix=suffix)
    assert "1 ban" in said
    assert lists(new.api, "total", seasons)[:-2] == lists(old.api, "total", seasons)[:-2]
    assert [(b.player, b.board, b.until) for b in new.api.player_bans().bans] == [
        (b.player, b.board, b.until) for b in old.api.player_bans().bans
    ]
    assert new.api.season("total") == old.api.season("total")
    for player in (*PLAYERS[2:], "seated"):
        assert new.api.rank("total", player).bucket == old.api.rank("total", player).bucket
    new.api.player_unban("p1")
    assert lists(new.api, "total", seasons)[:-2] == unbanned
    assert [each.season for each in new.api.history("total").seasons] == ["s2", "s1"]
    assert events(new) == []
    assert "Nothing changed" in new.run(
        "import", old.folder / f"export.{suffix}", "--board", "total"
    )

    new.api.season_roll("total", "s3")
    assert events(new).count("rewards.granted") == 1


def test_single_lists_go_back_where_they_were_and_feed_no_other(new_desk):
    old, new = new_desk(), new_desk()
    first = old.api.season("daily").season
    play(old.api, board="daily")
    advance(old, DAY)
    play(old.api, board="daily")
    seasons = first, old.api.season("daily").season, ""
    for season in seasons:
        for scope in ("", "DE", "=FR"):
            move(old, new, "daily", "--season", season, "--scope", scope, to=("--board", "daily"))
    assert lists(new.api, "daily", seasons) == lists(old.api, "daily", seasons)
    assert events(new) == []

    old.api.player_ban(min(old.scores("daily")))
    said = old.run("export", "daily")
    assert "daily also holds 8 other lists and 1 banned player. --all exports everything" in said


def test_a_list_that_has_records_is_replaced_or_added_to_only_when_told(desk):
    play(desk.api, board="total")
    before = lists(desk.api, "total", ["s1", ""])
    desk.run("export", "total", "--all", "-o", file := desk.folder / "all.csv")
    desk.run("export", "total", "-o", one := desk.folder / "one.csv")
    desk.api.submit("total", 50, "p1")
    desk.api.submit("total", 50, "later")
    desk.api.bucket_seed("total", ["seated"])
    assert "--replace" in desk.run("import", file, "--board", "total", fails=True)
    desk.run("import", file, "--board", "total", "--replace")
    assert lists(desk.api, "total", ["s1", ""]) == before
    assert desk.api.rank("total", "seated").bucket is None

    scores = desk.scores("total")
    desk.run("import", one, "--board", "total", "--again", "twice")
    assert desk.scores("total") == {player: 2 * score for player, score in scores.items()}


def test_a_board_that_was_reset_gets_its_history_back_without_the_erased(desk):
    play(desk.api, board="total")
    desk.api.season_roll("total", "s1")
    desk.run("export", "total", "--all", "-o", file := desk.folder / "all.csv")
    expected = desk.scores("total", season="s1")
    desk.api.board_reset("total")
    desk.api.player_erase("p1")
    del expected["p1"]
    assert "of players who have been erased" in desk.run("import", file, "--board", "total")
    assert desk.scores("total", season="s1") == expected
    assert [each.total for each in desk.api.history("total").seasons] == [len(expected)]
    assert desk.api.season("total").season == "s2"


def test_a_league_arrives_with_its_members_and_rolls_as_it_would_have(new_desk):
    old, new = new_desk(), new_desk()
    for season in ("s1", "s2"):
        play(old.api, league="ladder")
        old.api.league_roll("ladder", season)
    old.api.league_assign("ladder", "idle", "gold")
    for player in PLAYERS[:4]:
        old.api.submit(score=1, player=player, league="ladder")

    move(old, new, "--league", "ladder", to=("--league", "ladder"))
    for division in ("gold", "silver"):
        before, after = (lists(d.api, division, ["s1", "s2", "s3"])[:-2] for d in (old, new))
        assert after == before
    assert events(new) == []
    assert new.api.league_roll("ladder", "s3").moves == old.api.league_roll("ladder", "s3").moves
    assert new.api.league_roll("ladder", "s1").moves == []


@pytest.mark.parametrize("more", [(), ("--replace",)])
def test_nobody_ends_up_in_two_divisions(new_desk, more):
    old, new = new_desk(), new_desk()
    old.api.league_assign("ladder", "ada", "gold")
    old.api.submit(score=5, player="ada", league="ladder", scopes=["", "DE"])
    new.api.submit(score=3, player="ada", league="ladder", scopes=["", "DE"])
    said = move(old, new, "--league", "ladder", to=("--league", "ladder"), more=more)
    assert ("Kept 2 records" in said) == (not more)
    for scope in ("", "DE"):
        scores = [new.scores(division, scope=scope) for division in ("gold", "silver")]
        assert scores == ([{"ada": 5}, {}] if more else [{}, {"ada": 3}])
    new.api.league_roll("ladder", "s1")
    assert events(new).count("rewards.granted") == 1


def test_replacing_a_leagues_past_season_keeps_the_scores_of_its_current_one(desk):
    desk.api.league_assign("nightly", "ada", "upper")
    desk.api.submit(score=5, player="ada", league="nightly")
    desk.run("export", "--league", "nightly", "-o", file := desk.folder / "all.csv")
    advance(desk, DAY)
    desk.api.league_assign("nightly", "bo", "upper")
    for player in ("ada", "bo"):
        desk.api.submit(score=1, player=player, league="nightly")
    before = desk.scores("upper"), desk.scores("lower")
    desk.run("import", file, "--league", "nightly", "--replace")
    assert (desk.scores("upper"), desk.scores("lower")) == before


def test_a_run_that_has_ended_since_its_export_is_not_rewarded_again(new_desk):
    old, new = new_desk(), new_desk()
    terms = {"join_required": False, "rewards": [{"ranks": [1, 1], "payload": 1}]}
    old.api.tournament_create("cup", "plain", duration="1h", **terms)
    old.api.submit(score=5, player="ada", tournament="cup")
    run = old.api.tournament_status("cup").season
    old.run("export", "--tournament", "cup", "-o", file := old.folder / "cup.csv")
    advance(old, 1000)
    new.api.tournament_create("cup", "plain", duration="3h", **terms)
    advance(old, DAY // 12)
    new.run("import", file, "--tournament", "cup")
    advance(old, DAY)
    assert new.scores(tournament="cup", season=run) == {"ada": 5}
    assert "rewards.granted" not in events(new)


@pytest.mark.parametrize("is_over", [False, True])
def test_a_tournament_arrives_with_its_entrants_and_attempts(new_desk, is_over):
    old, new = new_desk(), new_desk()
    terms = {"duration": "1h", "attempts": 9, "rewards": [{"ranks": [1, 1], "payload": 1}]}
    old.api.tournament_create("cup", "plain", **terms)
    for player in (*PLAYERS, "idle"):
        old.api.tournament_join("cup", player)
    play(old.api, tournament="cup")
    advance(old, DAY if is_over else 1000)
    run = old.api.tournament_status("cup").season if is_over else None
    new.api.tournament_create("cup", "plain", **terms)

    move(old, new, "--tournament", "cup", to=("--tournament", "cup"))
    before, after = (desk.api.top(tournament="cup", season=run) for desk in (old, new))
    assert (after.entries, events(new)) == (before.entries, [])
    if is_over:
        assert new.api.history(tournament="cup") == old.api.history(tournament="cup")
    else:
        for player in ("p1", "idle"):
            states = [desk.api.tournament_status("cup", player) for desk in (old, new)]
            assert len({(each.joined, each.attempts_left, each.entrants) for each in states}) == 1


def test_a_metrics_events_arrive_once(new_desk):
    old, new = new_desk(), new_desk()
    for n, player in enumerate(PLAYERS * 2):
        old.api.metric_record("xp", player, n / 10, player.upper(), at=n * DAY, scopes=["", "DE"])
    old.api.player_ban("p1")
    for more in range(2):
        old.api.metric_record("xp", "p2", 1)
        move(old, new, "--metric", "xp", to=("--metric", "xp"))
        for where in ({}, {"scope": "DE"}, {"window": "monthly", "now": 0}):
            assert new.api.metric_top("xp", **where) == old.api.metric_top("xp", **where), more
    assert "already has 38 events" in old.run(
        "import", old.folder / "export.csv", "--metric", "xp", fails=True
    )
    new.api.metric_record("xp", "later", 99)
    new.run("import", old.folder / "export.csv", "--metric", "xp", "--replace")
    for desk in (old, new):
        desk.api.player_unban("p1")
    assert new.api.metric_top("xp") == old.api.metric_top("xp")


def test_a_pools_ratings_arrive_exactly(new_desk):
    old, new, rng = new_desk(), new_desk(), random.Random(1)
    for match in range(20):
        old.api.rating_match("duels", match, [[each] for each in rng.sample(PLAYERS, 2)], [1, 2])
    move(old, new, "--pool", "duels", to=("--pool", "duels"))
    for player in PLAYERS:
        assert new.api.rating_get("duels", player) == old.api.rating_get("duels", player)
    assert events(new) == events(old)
    assert new.scores("skill") == old.scores("skill")
    rows = list(csv.DictReader((old.folder / "export.csv").open(encoding="utf-8-sig")))
    assert [row["player"] for row in rows] == list(old.scores("skill"))
