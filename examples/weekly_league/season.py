"""Plays three weeks of the league in rankwire.toml, and pays out its rewards. See README.md."""

import asyncio
import os
import sqlite3

from rankwire.client import Client

LEAGUE = "learners"
PLAYERS = [f"learner-{number}" for number in range(1, 91)]


async def play_a_week(client):
    """Learner 1 is the keenest."""
    lessons = enumerate(reversed(PLAYERS), 1)
    await asyncio.gather(
        *(client.submit(league=LEAGUE, player=p, score=10 * n) for n, p in lessons)
    )


async def pay(client, db):
    """Gems and the place in the log are saved together, so a crash pays nobody twice."""
    while True:
        [after] = db.execute("SELECT after FROM progress").fetchone()
        page = await client.events_list(after)
        with db:
            for event in page.events:
                if event.type == "rewards.granted":
                    rows = [
                        (each["player"], each["payload"]["gems"]) for each in event.data["grants"]
                    ]
                    db.executemany("INSERT INTO gems VALUES (?, ?)", rows)
            db.execute("UPDATE progress SET after = ?", [page.next])
        if not page.more:
            return


async def main():
    db = sqlite3.connect(":memory:")  # stands for your game's own database
    db.executescript(
        "CREATE TABLE gems (player, amount); CREATE TABLE progress AS SELECT NULL AS after"
    )
    url = os.environ.get("RANKWIRE_URL", "http://127.0.0.1:7400")
    async with Client(url, token=os.environ["RANKWIRE_API_KEY"]) as client:
        for week in (1, 2, 3):
            await play_a_week(client)
            me = await client.league_me(LEAGUE, "learner-1")
            print(f"Week {week}: learner-1 is {me.rank} of {me.total} in {me.division}: {me.zone}")
            await client.clock_set(me.ends_at)  # a real week would pass by itself
            await pay(client, db)
    [gems] = db.execute("SELECT sum(amount) FROM gems WHERE player = 'learner-1'").fetchone()
    print(f"learner-1 has {gems} gems")


asyncio.run(main())
