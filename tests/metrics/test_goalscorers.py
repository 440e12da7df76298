"""Real data, through the real command."""

from tests.support import shared_data, standings


async def test_every_goal_since_1916(site):
    site.configure("[metrics.goals]").start()
    command = "import", shared_data("goalscorers.csv"), "--metric", "goals", "--player", "scorer"
    command += "--value", 1, "--at", "date"
    assert "Imported 47,914 rows into goals" in site.run(*command).stdout
    assert "Nothing changed" in site.run(*command).stdout
    site.run(*command, "--scope", "team")
    site.kill()

    async with site.start().client() as client:
        ever = await client.metric_top("goals", limit=3)
        span = {"start": "2022-11-20T00:00Z", "end": "2022-12-19T00:00Z"}
        world_cup = await client.metric_top("goals", span, limit=12)
        june = await client.metric_top("goals", "monthly", now="1958-06-15T00:00Z", limit=4)
        brazil = await client.metric_top("goals", scope="Brazil", limit=4)

    assert ever.total == 15_350
    assert standings(ever) == [
        (1, "Cristiano Ronaldo", 124),
        (2, "Harry Kane", 75),
        (3, "Lionel Messi", 71),
    ]
    assert world_cup.total == 118
    assert standings(world_cup)[:4] == [
        (1, "Kylian Mbappé", 8),
        (2, "Lionel Messi", 7),
        (3, "Julián Álvarez", 4),
        (3, "Olivier Giroud", 4),
    ]
    assert [(e.rank, e.score, e.tied) for e in world_cup.entries[4:11]] == [(5, 3, True)] * 7
    assert world_cup.entries[11].rank == 12
    assert standings(june) == [
        (1, "Just Fontaine", 13),
        (2, "Helmut Rahn", 6),
        (2, "Pelé", 6),
        (4, "Peter McParland", 5),
    ]
    assert brazil.total == 280
    assert standings(brazil) == [
        (1, "Ronaldo", 39),
        (2, "Neymar", 34),
        (3, "Romário", 33),
        (4, "Pelé", 26),
    ]


def test_an_import_needs_one_target_and_flags_that_fit_it(site):
    assert "exactly one of --board" in site.run("import", "x.csv", status=1).stderr
    wrong = site.run("import", "x.csv", "--metric", "m", "--season", "s1", status=1)
    assert "--season does not go with --metric" in wrong.stderr
