"""A tenant in which some players have been through every feature."""

import tomllib

from rankwire.protocol import (
    Entrant,
    Import,
    ImportFile,
    ImportMetric,
    ImportRow,
    MatchRow,
    RatingRow,
    RestoreRow,
    Teammate,
)

TOML = """
[boards.b]
operator = "set"
keep_submissions = true

[boards.weekly]
season = { manual = true }
all_time = true
buckets = { size = 10 }
rewards = [{ ranks = [1, 3], payload = 1 }]

[boards.gold]
[boards.silver]

[leagues.ladder]
divisions = ["gold", "silver"]
promote = 2
relegate = 1

[metrics.xp]
[ratings.brought]
[ratings.p]
board = "skill"
"""
CONFIG = tomllib.loads(TOML)


async def live_in(api, names):
    """`names` is by player. The first of them does best."""
    players = first, second, *_ = list(names)
    await api.board_define("made")
    await api.tournament_create("cup", "b", duration="1h")
    await api.tournament_create("open", "made", duration="1h")
    await api.bracket_create("entry", check_in_opens_at=0)
    for index, (player, name) in enumerate(names.items()):
        score, secret = 100 - index, {"note": f"{name} was here"}
        for n in range(2):
            await api.submit("b", score, player, name, metadata=secret, key=f"{index}-{n}")
            await api.submit("b", score, player, name, metadata=secret, ref="match")
        await api.increment("made", score, player, name)
        await api.record_set("b", score, player, name, scope="set", reason=f"for {name}")
        await api.submit("b", score, player, name, scope="deleted")
        await api.record_delete("b", player, scope="deleted")
        await api.call(Import("b", f"{index}", 0, [ImportRow(player, 1, name, scope="imported")]))
        await api.call(Import("gold", f"{index}", 0, [ImportRow(player, 1, name)]))  # refused
        file = ImportFile("scores.csv", f"{index}", 1, [index])
        fresh = [ImportRow(player, 2, name, scope="imported", fresh=True)]
        await api.call(Import("b", f"fresh-{index}", 0, fresh, file=file))
        await api.restore("b", f"restored-{index}", 0, [RestoreRow(player, 3, name, scope="back")])
        await api.submit("weekly", score, player, name, scopes=["", "DE"])
        await api.tournament_join("cup", player, key=f"{index}")
        await api.submit("b", score, player, name, tournament="cup")
        await api.tournament_join("open", player)
        await api.league_assign("ladder", player, "gold")
        await api.league_remove("ladder", player, reason=f"{name} asked")
        await api.submit(score=score, player=player, name=name, league="ladder")
        await api.metric_record("xp", player, score, name, scopes=["", "DE"])
        await api.call(ImportMetric("xp", f"{index}", 0, [ImportRow(player, 1, name, at=0)]))
        await api.metric_import("xp", f"file-{index}", 0, [ImportRow(player, 1, name)], file=file)
        await api.rating_restore("brought", f"{index}", 0, [RatingRow(player, 1400, name=name)])
        await api.rating_set("brought", player, 1600, name=name)
        await api.bracket_register("entry", player, name)
        await api.bracket_withdraw("entry", player)
        await api.bracket_register("entry", player, name)
        await api.bracket_check_in("entry", player)
        await api.player_ban(player, "gold", reason=f"{name} cheats")
        await api.player_unban(player)
        await api.player_rename(player, name)
    await api.season_roll("weekly", "s1")
    await api.bucket_seed("weekly", players)
    await api.tournament_close("cup", force=True, key="close")
    await api.league_roll("ladder", "s1", key="roll")
    await api.league_assign("ladder", first, "silver")
    await api.metric_rollup("xp")

    teams = [[Teammate(player, name=name)] for player, name in names.items()]
    await api.rating_match("p", "one", teams, list(range(1, len(teams) + 1)), key="one")
    for match in ("two", "pending"):
        await api.rating_prepare("p", match, teams[:2])
    await api.rating_apply("p", "two", [1, 2])
    await api.rating_import("brought", "matches", 0, [MatchRow(first, second, 2, 1)])

    entrants = [Entrant(*each) for each in names.items()]
    await api.bracket_create("table", "round_robin", entrants, pool="p")
    await api.bracket_create("duel", "single", entrants[:2], pool="p")
    await api.bracket_room("duel", "W1-1", f"room of {first}")
    await api.bracket_score("duel", "W1-1", {first: 1, second: 0})
    await api.bracket_report("duel", "W1-1", second)
    await api.bracket_dispute("duel", "W1-1", player=first)
    await api.bracket_resolve("duel", "W1-1", scores={first: 1, second: 0})
    await api.bracket_settle("duel")
    await api.events_list()  # which waits for the jobs that are due
