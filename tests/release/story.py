"""What a frozen store has been through, what is asked of it, and how play goes on.

Only `freeze.py` and the guards run this. A frozen store is checked against its own recording.
"""

from rankwire.protocol import Entrant, Export, Import, ImportRow, Reward, Span
from tests.support import world

SUNDAY, MONDAY, LATER = "2027-01-31T23:00:00Z", "2027-02-01T00:30:00Z", "2027-02-09T12:00:00Z"
NAMES = {"ada-1815": "Ada Lovelace", "bo-2": "Bø", "cy-3": "Cy", "di-4": "Di", "gone-5": "Gone"}
ADA, BO, CY, DI, GONE = NAMES
STAYING = [ADA, BO, CY, DI]
POOLS = ["p", "glicko", "openskill"]
FORMATS = ["single", "double", "round_robin", "swiss"]

TOML = f"""{world.TOML}
decay = {{ after = "2d", every = "1d", amount = 25, floor = 1200 }}

[ratings.glicko]
algorithm = "glicko2"
placement_games = 2

[ratings.openskill]
algorithm = "openskill"

[boards.race]
order = "asc"
subscore_order = "asc"
ties = "earliest"
ranks = "competition"

[boards.coins]
operator = "increment"
score = "int64"
ties = "latest"
ranks = "dense"

[boards.debt]
operator = "decrement"
score = "int64"
order = "asc"

[boards."level-*"]

[boards.daily]
season = {{ calendar = "daily" }}
all_time = true
rewards = [{{ top_percent = 50, payload = {{ gems = 5 }} }}]

[boards.rolling]
season = {{ every = "12h", grace = "45m", keep = 1, delete_after = "5d" }}

[boards.nightly]
season = {{ cron = "0 1 * * *", timezone = "Europe/Berlin" }}
buckets = {{ size = 2, assign = "skill" }}

[boards.sprint]
season = {{ manual = true, keep = 1 }}

[boards.puzzle]
sort_key = "fewest_moves"
submit = "player"

[boards."guild-*"]
buckets = {{ size = 2, assign = "cohort" }}

[leagues.guilds]
divisions = ["guild-a", "guild-b"]
cron = "0 0 * * 1"
promote = 1
relegate = 1
rewards = [{{ ranks = [1, 1], payload = "crown" }}]

[tournaments.mondays]
board = "race"
cron = "0 0 * * 1"
duration = "3h"
join_required = false

[metrics.laps]
aggregates = ["sum", "max", "min", "count", "latest"]
order = "asc"
ties = "first_event"

# Each gets its URL and secret from the test's receiver.
[[webhooks]]
name = "reached"

[[webhooks]]
name = "failing"
types = ["league.rolled"]
retries = []

[[webhooks]]
name = "retrying"
types = ["bracket.settled"]
retries = ["36500d"]
"""
SEASONAL = ["daily", "rolling", "nightly"]
BOARDS = ["b", "race", "coins", "debt", "puzzle", "level-1", "level-2", "made", "skill", "weekly"]


async def sunday(api):
    """Fills the seasons and windows that end at midnight."""
    for n, player in enumerate(STAYING):
        for board in SEASONAL:
            await api.submit(board, n + 0.5, player, skill=60 * n if board == "nightly" else None)
        await api.submit(score=n, player=player, league="guilds", cohort=f"c{n % 2}")
        for value in (n, 2.5):
            await api.metric_record("laps", player, value)


async def monday(api):
    await world.live_in(api, NAMES)
    await api.player_erase(GONE, reason="asked")


async def monday_again(api):
    """Has no erasure, which would fold the journal."""
    await _scores(api)
    await _corrected(api)
    await _ratings(api)
    await _brackets(api)
    await api.tournament_create("prized", "race", duration="1d", rewards=[Reward(7, (1, 2))])
    await api.tournament_join("prized", BO)
    await api.submit(score=3, player=BO, tournament="prized")
    await api.tournament_create("unmade", "race", duration="1d")
    await api.tournament_delete("unmade")
    await api.metric_rollup("laps", Span(0, 2**42), "max")
    await api.metric_delete("xp", "DE")
    await api.webhook_redeliver("failing")
    await api.player_ban(CY, "race", until="2027-02-03T00:00:00Z", reason="too fast")
    await api.player_ban("cheat")
    await api.player_rename(DI, "Diana")


async def _scores(api):
    for n, player in enumerate(STAYING):
        await api.submit("race", -1.25 * (n // 2), player, subscore=n // 3, metadata=[n, None, "é"])
        await api.submit("coins", str(2**62 + n // 2), player)
        await api.submit("debt", str(2**53 + n), player)
        await api.submit("level-1", 1e21 * n, player, scopes=["", "DE"])
        await api.submit("daily", n, player)
        await api.submit(score=n, player=player, tournament="mondays")
        await api.submit("puzzle", 1, player, metadata={"moves": 20 - 2 * n})
    for season in ("s1", "s2"):
        await api.submit("sprint", 1, "runner")
        await api.season_roll("sprint", season)
    await api.submit("sprint", 1, "runner")
    await api.submit("level-2", 1, ADA)
    await api.board_reset("level-2")
    await api.board_define("made", {"title": "Made", "max_score": 1000})
    await api.board_define("unmade", {"order": "asc"})
    await api.board_delete("unmade")


async def _corrected(api):
    """Leaves a kept record beside an all-time list, and a board whose keys are used up."""
    await api.submit("daily", 0.25, "imported", season="")
    await api.submit("daily", 99, "imported")
    await api.submit("race", 5, "late", at=SUNDAY)
    await api.board_define("emptied", {"season": {"manual": True}})
    await api.season_roll("emptied", "s1")
    await api.board_reset("emptied")


async def _ratings(api):
    for pool in POOLS:
        await api.rating_match(pool, "duel", [[ADA], [BO]], [2, 1])
        await api.rating_prepare(pool, "next", [[ADA], [CY]])
    await api.rating_prepare("p", "off", [[BO], [DI]])
    await api.rating_cancel("p", "off")


async def _brackets(api):
    entrants = [Entrant(player, NAMES[player]) for player in STAYING]
    for format in FORMATS:
        await api.bracket_create(format, format, entrants, pool="openskill")
        played, playing = (await api.bracket_get(format, ready=True)).matches[:2]
        await api.bracket_report(format, played.match, scores=[2, 1])
        await api.bracket_score(format, playing.match, [0, 1])
        await api.bracket_dispute(format, played.match, "lag", played.players[1])
    await api.bracket_create("timed", starts_at="2027-02-02T00:00:00Z", reminders=["1h"])
    await api.bracket_create("sealed")
    for player in (BO, CY):
        await api.bracket_register("timed", player)
        await api.bracket_register("sealed", player)
    await api.bracket_seal("sealed")
    await api.bracket_cancel("sealed")
    await api.bracket_create("unmade", entrants=entrants)
    await api.bracket_delete("unmade")


async def as_a_player(api):
    await api.submit("puzzle", 2, metadata={"moves": 9})
    await api.submit("puzzle", 3, metadata={"moves": 9}, key="run")


def last_moment(api):
    """Writes that are committed, and whose further work is left to whoever opens the store."""
    return [
        api.season_roll("sprint", "s3"),
        api.rating_match("p", "late", [[BO], [CY]], [1, 1]),
        api.player_rename(BO, "Bodil"),
    ]


async def look_around(api):
    for catalog in ("tournament", "league", "metric", "rating", "bracket", "audit"):
        await getattr(api, f"{catalog}_list")()
    await api.boards()
    reached, *_ = (await api.webhook_list()).webhooks
    await api.events_list(limit=reached.delivered - 1)  # the last gets its random id on opening
    for webhook in ("failing", "retrying"):
        await api.webhook_deliveries(webhook)
    await api.player_bans()
    await api.player_records(ADA)
    await api.player_refs("b", ADA)
    await api.player_submissions(ADA)
    await api.player_get(ADA)
    await api.player_search("love")
    await api.top("b", cursor=(await api.top("b", limit=2)).next)
    await api.top("level-1", scope="DE")
    await api.top("weekly", season="s1", within="bucket", player=ADA)
    await api.rank("coins", BO)
    await api.around("race", BO)
    await api.subset("debt", [ADA, DI])
    await api.season("weekly")
    for window in ("daily", "weekly", "monthly"):
        await api.metric_top("laps", window, now=SUNDAY)
    for aggregate in ("max", "min", "count", "latest"):
        await api.metric_rank("laps", DI, aggregate=aggregate)
    await api.metric_around("xp", BO, window=Span(0, 2**42))
    await api.metric_get_rollup("xp")
    await api.metric_get_rollup("laps", Span(0, 2**42), "max")
    await api.bracket_mine("duel", ADA)
    await _standings(api)
    await api.call(Export("coins"))
    await api.player_export(ADA)


async def _standings(api):
    for board in BOARDS + SEASONAL:
        await api.top(board)
    for board in (*SEASONAL, "weekly", "sprint"):
        await api.history(board, limit=3, archived=True)
    for tournament in ("cup", "open", "prized", "mondays"):
        await api.tournament_status(tournament, BO)
        await api.history(tournament=tournament)
    for league in ("ladder", "guilds"):
        await api.league_me(league, BO)
        await api.league_preview(league)
    await api.metric_top("laps")
    for pool in POOLS:
        await api.rating_get(pool, ADA)
        await api.rating_history(pool, ADA)
        await api.rating_pending(pool)
    for bracket in (*FORMATS, "duel", "table", "entry", "timed", "sealed"):
        await api.bracket_get(bracket)


async def play_on(api):
    await api.submit("race", 0, "new")  # a tie, which the order of arrival decides
    await api.submit("puzzle", 1, "new", metadata={"moves": 17})
    await api.increment("coins", 1, ADA)
    await api.record_delete("daily", "imported")
    await api.top("daily", season="")
    await api.season("emptied")
    await api.submit("nightly", 9, "new", skill=0)
    await api.submit("b", 1, DI, "not Diana")
    await api.call(Import("b", "0", 0, [ImportRow(ADA, 1), ImportRow("new", 2)]))
    await api.metric_record("laps", ADA, 4)
    await api.league_roll("ladder", "s2")
    for pool in POOLS:
        await api.rating_apply(pool, "next", [1, 2])
    for format in FORMATS:
        [dispute] = (await api.bracket_get(format)).disputes
        await api.bracket_resolve(format, dispute.match, dispute.player)
        match = (await api.bracket_get(format, ready=True)).matches[0]
        await api.bracket_report(format, match.match, match.players[0])
    await api.clock_set(LATER)
    await api.player_bans()
    await _standings(api)
