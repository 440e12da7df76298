"""A learning app's backend, played through three weeks. See README.md."""

import asyncio
import os
import sqlite3
from datetime import date, timedelta

from rankwire.client import Client

URL = os.environ.get("RANKWIRE_URL", "http://127.0.0.1:7400")
FIRST_MONDAY = date(2027, 1, 4)
CLASSMATES = {f"learner-{number}": number for number in range(2, 60)}  # XP a day


async def finish_lesson(client, learner, lesson, xp):
    """The key makes both writes safe to repeat for a day: after a crash, call this again."""
    key = f"{learner}/{lesson}"
    await client.metric_record("xp", learner, xp, key=key)
    await client.submit(league="learners", player=learner, score=xp, key=key)


async def pay_rewards(client, db):
    """Gems and the place in the log are saved together, so a crash pays nobody twice."""
    while True:
        [after] = db.execute("SELECT after FROM progress").fetchone()
        page = await client.events_list(after)
        with db:
            for event in page.events:
                if event.type == "rewards.granted":
                    for grant in event.data["grants"]:
                        row = grant["player"], grant["payload"]["gems"]
                        db.execute("INSERT INTO gems VALUES (?, ?)", row)
            db.execute("UPDATE progress SET after = ?", [page.next])
        if not page.more:
            return


async def show_progress(client, learner):
    day, week, ever = [
        (await client.metric_rank("xp", learner, window)).entry
        for window in ("daily", "weekly", "all-time")
    ]
    me = await client.league_me("learners", learner)
    print(
        f"  {learner}: {day.score} XP today, {week.score} this week, {ever.score} in all"
        f" (#{ever.rank}); {me.rank} of {me.total} in {me.division}: {me.zone}"
    )


async def main():
    db = sqlite3.connect(":memory:")  # stands for your app's own database
    db.execute("CREATE TABLE gems (learner, amount)")
    db.execute("CREATE TABLE progress AS SELECT NULL AS after")

    async with Client(URL, token=os.environ["RANKWIRE_API_KEY"]) as client:
        for week in range(3):
            pace = {"ada": 100, "bo": 90 if week == 0 else 1} | CLASSMATES
            for weekday in range(7):
                today = FIRST_MONDAY + timedelta(weeks=week, days=weekday)
                await client.clock_set(f"{today}T12:00:00Z")  # real days pass by themselves
                await asyncio.gather(*(finish_lesson(client, p, today, pace[p]) for p in pace))
                await pay_rewards(client, db)
            print(f"Sunday of week {week + 1}")
            await show_progress(client, "ada")
            await show_progress(client, "bo")

        await client.clock_set((await client.season(league="learners")).ends_at)
        await pay_rewards(client, db)

    for learner in ("ada", "bo"):
        [gems] = db.execute("SELECT sum(amount) FROM gems WHERE learner = ?", [learner]).fetchone()
        print(f"{learner} has {gems} gems")


asyncio.run(main())
