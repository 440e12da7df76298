"""One table of many boards, race times, matches, and `--dry-run`."""

import pytest

from tests.support import shared_data

CONFIG = """
[boards]
"track-*" = { order = "asc", format = "time_ms" }
coins = { operator = "increment" }
gold = { operator = "increment" }
iron = { operator = "increment" }
[leagues.ladder]
divisions = ["gold", "iron"]
cron = "0 0 1 1 *"
promote = 1
relegate = 1
[metrics.xp]
[ratings.world]
board = "elo"
"""
RACES = """track,year,driver,result,class
track-monza,2023,ada,1:23.456,GT
track-monza,2024,ada,1.22.456,GT
track-monza,2024,bo,DNF,GT
track-spa,2024,bo,104.5s,GT
track-spa,2024,cy,1:40.000,F1
coins,2024,cy,"1,250.5",GT
"""
COLUMNS = "--player", "driver", "--score", "result"
MATCHES = "--player", "home_team", "--opponent", "away_team", "--score", "home_score"
MATCHES += "--opponent-score", "away_score"


def test_each_row_goes_to_its_board_and_season(desk):
    flags = *COLUMNS, "--board-column", "track", "--season-column", "year", "--where", "class=GT"
    said = desk.load(RACES, *flags)
    assert "Skipping 1 row with no result: 1 DNF" in said
    assert "Imported 4 rows into 3 boards" in said
    assert desk.scores("track-monza", season="2023") == {"ada": 83_456}
    assert desk.scores("track-monza", season="2024") == {"ada": 82_456}
    assert desk.scores("track-spa", season="2024") == {"bo": 104_500}

    assert "Imported 1 row" in desk.load(RACES + "coins,2024,cy,1,GT\n", *flags)
    assert desk.scores("coins", season="2024") == {"cy": 1251.5}


@pytest.mark.parametrize(
    ("row", "complaint"),
    [("nowhere,2024,ada,1,GT", "no board 'nowhere'"), (",2024,ada,1,GT", "line 8")],
)
def test_one_wrong_board_stops_them_all(desk, row, complaint):
    assert complaint in desk.load(RACES + row, *COLUMNS, "--board-column", "track", fails=True)
    assert desk.scores("coins") == {}


def test_a_century_of_football_gives_the_known_ratings(desk):
    path = shared_data("results.csv")
    assert "49,520 rows" in desk.run("import", path, "--pool", "world", *MATCHES)
    desk.api.events_list()
    top = [(team, round(rating, 3)) for team, rating in desk.scores("elo").items()][:3]
    assert top == [("Spain", 2112.065), ("Argentina", 2083.312), ("France", 2011.188)]


def test_matches_are_rated_once_in_the_order_of_their_times(desk):
    content = (
        "home_team,away_team,home_score,away_score,date\nA,B,0,0,2020-02-01\nA,B,2,1,2020-01-01\n"
    )
    flags = "--pool", "world", *MATCHES, "--at", "date"
    desk.load(content + "C,D,NA,NA,2030-01-01\n", *flags)
    assert "Imported 1 row" in desk.load(content + "C,D,0,1,2021-01-01\n", *flags)
    draw, win = desk.api.rating_history("world", "A").history
    assert (win.after.rating, win.at, draw.rank) == (1516, 1_577_836_800_000, 1)
    assert "new pool" in desk.load(content.replace("2,1", "1,2"), *flags, fails=True)
    assert "twice" in desk.load(content.replace("B", "A"), *flags, name="odd.csv", fails=True)


def test_ratings_from_elsewhere_are_set(desk):
    flags = "--pool", "world", "--player", "id", "--score", "mmr"
    desk.load("id,mmr\nada,1800\nbo,n/a\n", *flags)
    assert "already has 1 rating" in desk.load("id,mmr\nada,1700\n", *flags, fails=True)
    desk.load("id,mmr\ncy,1700\n", *flags)
    assert [desk.api.rating_get("world", each).rating for each in ("ada", "cy")] == [1800, 1700]


@pytest.mark.parametrize("target", [("--board", "coins"), ("--metric", "xp")], ids=str)
@pytest.mark.parametrize("replaces", [False, True])
def test_a_dry_run_shows_what_the_import_then_gives(desk, target, replaces):
    flags = *target, "--player", "p", "--score", "n", *["--replace"] * replaces
    where = {target[0][2:]: target[1]}
    desk.load("p,n\nada,900\nbo,50\n", *flags[:6])
    desk.load("p,n\ncy,70\n", *flags[:6], name="other.csv")
    before, content = (
        desk.scores(**where),
        "p,n\nada,90\nbo,50\n" if replaces else "p,n\nbo,7\nbo,20\n",
    )
    said = desk.load(content, *flags, "--dry-run")
    assert desk.scores(**where) == before
    desk.load(content, *flags)
    said = said[said.index("The first rows") :]
    first_rows, top = (part.splitlines()[2:] for part in said.split("\n\n")[:2])
    assert first_rows[0].split() == ["line", "2", *content.split()[1].split(",")]
    assert [line.split()[1:] for line in top] == [
        [p, str(n)] for p, n in desk.scores(**where).items()
    ]


def test_a_dry_run_for_a_league_starts_from_every_division(desk):
    flags = "--league", "ladder", "--player", "p", "--score", "n"
    desk.load("p,n\nada,900\n", *flags)
    assert "901" in desk.load("p,n\nada,1\n", *flags, "--dry-run").split()


def test_a_wrong_board_or_filter_is_explained(desk):
    flags = "--board-column", "track", *COLUMNS
    assert "--where" in desk.load(RACES + "spa,2024,cy,1,GT\n", *flags, fails=True)
    assert "No row has exactly" in desk.load(RACES, *flags, "--where", "class=gt")


def test_a_dry_run_of_matches_starts_from_the_pools_ratings(desk):
    desk.api.rating_set("world", "A", 1500)
    desk.api.rating_set("world", "Z", 1510)
    content = "home_team,away_team,home_score,away_score\nA,B,2,1\n"
    said = desk.load(content, "--pool", "world", *MATCHES, "--dry-run")
    top = [line.split()[1:] for line in said.split("\n\n")[1].splitlines()[2:]]
    assert top == [["A", "1516"], ["Z", "1510"], ["B", "1484"]]
    assert desk.api.rating_get("world", "B").games == 0


def test_a_row_that_two_filters_choose_counts_once(desk):
    laps = "player,score,car,track\nada,1,GT,spa\nbo,2,GT,monza\ncy,3,F1,spa\ndi,4,F1,monza\n"
    flags = "--board", "coins", "--player", "player", "--score", "score"
    assert "Imported 2 rows" in desk.load(laps, *flags, "--where", "car=GT")
    for overlapping in (("--where", "track=spa"), ()):
        assert "a different --where" in desk.load(laps, *flags, *overlapping, fails=True)
    assert "Imported 2 rows" in desk.load(laps, *flags, "--where", "car=F1")
    assert "Nothing changed" in desk.load(laps, *flags, "--where", "car=GT")
    assert desk.scores("coins") == {"ada": 1, "bo": 2, "cy": 3, "di": 4}

    flags = "--metric", "xp", *flags[2:]
    assert "Imported 4 rows" in desk.load(laps, *flags)
    assert "a different --where" in desk.load(laps, *flags, "--where", "car=GT", fails=True)
