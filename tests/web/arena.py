"""A server with one of everything that a spectator can see."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from playwright.async_api import Page

from rankwire.client import BlockingClient, Client
from tests.support import API_KEY

MARKUP = '<img src=x onerror="document.title=1">'
RIGHT_TO_LEFT = "\u202eمرحبا بالعالم שלום"
LONG = "W" * 128
HOSTILE = [MARKUP, RIGHT_TO_LEFT, LONG]
TITLE = "<img src=x onerror=alert(1)>\u202e" + "W" * 100

NAMES, SCORES = "tbody .player", "tbody .score"
FOLLOWED = "tr[aria-current] .player"
IS_WHOLE = "name => name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight"
PHONE = {"width": 320, "height": 640}

# The server's clock stands still, and the browser's does not, so they start together.
NOW = datetime.now(UTC)

CONFIG = f"""
[boards]
secret = {{}}
crowd = {{ public = true, title = "Crowd" }}
laps = {{ public = true, title = "Laps", order = "asc", format = "time_ms" }}
exact = {{ public = true, score = "int64", ranks = "competition" }}
skill = {{ title = "Skill" }}
"live-*" = {{ public = true, operator = "set" }}
odd = {{ public = true, title = "{TITLE}", season = {{ manual = true }} }}
gold = {{ title = "Gold" }}
silver = {{ title = "Silver" }}
bronze = {{ title = "Bronze", buckets = {{ size = 5 }} }}
odd-1 = {{ title = "{TITLE}" }}
odd-2 = {{ title = "{TITLE}" }}
hidden-laps = {{ order = "asc", format = "time_ms" }}

[leagues.ladder]
title = "Ladder"
divisions = ["gold", "silver", "bronze"]
promote = 2
relegate = 2
public = true

[leagues.odd]
title = "{TITLE}"
divisions = ["odd-1", "odd-2"]
promote = 1
relegate = 1
public = true

[metrics]
xp = {{ public = true, title = "Experience", aggregates = ["sum", "max"] }}
odd = {{ public = true, title = "{TITLE}" }}

[ratings]
duels = {{ public = true, title = "Duels", board = "skill" }}
unlisted = {{ public = true, algorithm = "glicko2", placement_games = 5 }}
odd = {{ public = true, title = "{TITLE}", board = "odd-skill" }}
"""


@dataclass
class Stage:
    """One tenant of the arena, with a game server's client and a spectator's page."""

    url: str
    tenant: str
    game: Client
    page: Page

    async def open(self, route, path="/"):
        joint = "&" if "?" in route else "?"
        await self.page.goto(f"{self.url}{path}#/{route}{joint}tenant={self.tenant}")

    async def submit(self, board, names):
        """Ranks the names in their order, with the ids p1, p2 and so on."""
        submits = (
            self.game.submit(board, 10_000 - number, f"p{number}", name=name)
            for number, name in enumerate(names, 1)
        )
        await asyncio.gather(*submits)

    async def play(self, division, players):
        """Ranks the players in their order, in a division of the ladder."""
        for number, player in enumerate(players):
            await self.game.league_assign("ladder", player, division)
            await self.game.submit(score=1000 - number, player=player, league="ladder")


async def search(page, text):
    await page.get_by_placeholder("Find a player").fill(text)
    await page.keyboard.press("Enter")


def open_arena(site):
    site.configure(CONFIG).start("--store", "memory://", "--clock", NOW.isoformat())
    with BlockingClient(site.url, token=API_KEY) as client:
        for fill in (_boards, _league, _others, _brackets, _hostile):
            fill(client)
    return site


def _boards(client):
    for n in range(1, 46):
        client.submit("crowd", 1000 - n, f"p{n}", name={33: "Zoë"}.get(n, f"Player {n}"))
    client.submit("crowd", 7.5, "de1", scope="DE")
    client.submit("secret", 5, "spy")
    client.submit("laps", 83_456, "ada")
    client.submit("laps", 3_723_004, "bo")
    client.submit("exact", 2**63 - 1, "ada", subscore=7)
    client.submit("exact", 2**53 + 1, "bo")
    client.submit("exact", 2**53 + 1, "cy")


def _league(client):
    for n in range(1, 7):
        client.league_assign("ladder", f"s{n}", "silver")
        client.submit(score=100 - n, player=f"s{n}", league="ladder")
    client.league_assign("ladder", "idle", "silver")
    for n in range(1, 11):
        client.submit(score=100 - n, player=f"b{n}", league="ladder")


def _others(client):
    for player, value in [("ada", 30), ("ada", 30), ("bo", 50)]:
        client.metric_record("xp", player, value)
    client.metric_record("xp", "cy", 500, at=(NOW - timedelta(days=1)).isoformat())
    for pool in ("duels", "unlisted"):
        client.rating_match(pool, "m1", teams=[["ada"], ["bo"]], ranks=[1, 2])
    terms = {"duration": "2h", "max_entries": 8, "join_required": False, "public": True}
    client.tournament_create("trial", "hidden-laps", title="Time trial", **terms)
    client.submit(score=61_001, player="ada", tournament="trial")


def _brackets(client):
    create_bracket(client, "double", "double", 6, rounds_played=2)
    create_bracket(client, "swiss", "swiss", 5, rounds_played=1)
    create_bracket(client, "robin", "round_robin", 4, rounds_played=3)
    starts_at = (NOW + timedelta(hours=3)).isoformat()
    client.bracket_create("soon", starts_at=starts_at, public=True)
    client.bracket_register("soon", "ada")


def _hostile(client):
    client.tournament_create("odd", "odd", duration="1h", join_required=False, title=TITLE)
    for name in HOSTILE:
        client.submit("odd", 1, name, name=name)
    client.season_roll("odd", "s1")
    for score, name in enumerate(HOSTILE):
        client.submit("odd", score, name, name=name, scopes=["", MARKUP])
        client.submit(score=score, player=name, name=name, tournament="odd")
        client.submit(score=score, player=name, name=name, league="odd")
        client.metric_record("odd", name, score, name=name)
    client.rating_match("odd", "m1", teams=[[name] for name in HOSTILE], ranks=[1, 2, 3])
    for format in ("single", "swiss"):
        create_bracket(client, f"odd/{format}", format, HOSTILE, rounds_played=2, title=TITLE)


def create_bracket(client, name, format, entrants, rounds_played=0, **terms):
    """The first player of each match wins it 2:1."""
    if isinstance(entrants, int):
        entrants = [f"e{n}" for n in range(1, entrants + 1)]
    client.bracket_create(name, format, entrants=entrants, public=True, **terms)
    for _ in range(rounds_played):
        for match in client.bracket_get(name, ready=True).matches:
            client.bracket_report(name, match.match, scores=[2, 1])
