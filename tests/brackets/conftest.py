import pytest


class BracketDriver:
    """The bracket "c" on an engine, which can be crashed and started again."""

    def __init__(self, start):
        self._start = start

    async def open(self, format="single", entrants="abcd", hooks=None, config=None, **terms):
        self._options = {"hooks": hooks, "ratings": {"p": {}}} | (config or {})
        await self.crash()
        await self.engine.bracket_create("c", format, entrants and list(entrants), **terms)
        return self.engine

    async def crash(self):
        self.engine = await self._start(**self._options)
        return self.engine

    async def get(self, **fields):
        return await self.engine.bracket_get("c", **fields)

    async def ready(self):
        return {m.match: "".join(m.players) for m in (await self.get(ready=True)).matches}

    async def win(self, *winners):
        for winner in winners:
            match = (await self.engine.bracket_mine("c", winner)).match
            await self.engine.bracket_report("c", match, winner)

    async def games(self, players="abcd"):
        await self.engine.events_list()  # which waits for the jobs that are due
        return [(await self.engine.rating_get("p", player)).games for player in players]

    async def events(self, kind):
        events = (await self.engine.events_list(limit=1000)).events
        return [event.data for event in events if event.type == f"bracket.{kind}"]


@pytest.fixture
def driver(start):
    return BracketDriver(start)
