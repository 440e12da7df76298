"""The main paths in Firefox. They are one test, because starting the browser costs the most."""

from rankwire.client import BlockingClient
from tests.support import API_KEY
from tests.web.arena import CONFIG, FOLLOWED, NAMES, create_bracket
from tests.web.firefox import open_firefox

SEARCH = "//*[@role='search']//input"


def test_the_main_paths(site, tmp_path):
    site.configure(CONFIG).start("--store", "memory://")
    with BlockingClient(site.url, token=API_KEY) as game, open_firefox(tmp_path) as firefox:
        for follow in (watch_a_board, find_in_a_league, watch_a_bracket, ban_a_player):
            follow(firefox, site.url, game)
        embed_a_board(firefox, site.url, game, tmp_path / "blog.html")


def watch_a_board(firefox, url, game):
    game.submit("crowd", 2, "u-1", name="Zoë")
    game.submit("crowd", 1, "u-2", name="Mallory")
    firefox.open(url)
    firefox.expect("[aria-label=Crowd] tbody .player", ["Zoë", "Mallory"])
    firefox.click("//a[.='Crowd']")
    firefox.expect(f".panel {NAMES}", ["Zoë", "Mallory"])
    game.submit("crowd", 3, "u-2")
    firefox.expect(NAMES, ["Mallory", "Zoë"])
    firefox.enter(SEARCH, "zoe")
    firefox.expect(FOLLOWED, ["Zoë"])


def find_in_a_league(firefox, url, game):
    for score, player in enumerate(["ada", "bo", "cy"]):
        game.submit(score=score, player=player, league="ladder")
    firefox.open(f"{url}/#/leagues/ladder?division=gold")
    firefox.expect("h1", ["Ladder"])
    firefox.enter(SEARCH, "ada")
    firefox.expect(FOLLOWED, ["ada"])
    firefox.expect("[data-zone=promotion] .player", ["cy", "bo"])


def watch_a_bracket(firefox, url, game):
    create_bracket(game, "cup", "single", 4, rounds_played=1)
    firefox.open(f"{url}/#/brackets/cup")
    firefox.expect(".round h3", ["Semifinals", "Final"])
    firefox.click("//summary")
    firefox.click("//a[contains(., 'overlay')]")
    firefox.expect("[data-status=ready] .user-text", ["e1", "e2"])
    game.bracket_report("cup", "W2-1", scores=[0, 1])
    firefox.expect(".champion .user-text", ["e2"])


def ban_a_player(firefox, url, game):
    firefox.open(f"{url}/console#/players")
    firefox.enter("//input[@type='password']", API_KEY)
    firefox.enter(SEARCH, "mall")
    firefox.expect("h1", ["Mallory"])
    firefox.click("//button[.='Ban']")
    firefox.enter("//dialog//label[contains(., 'Reason')]//input", "cheating")
    firefox.expect("dialog", [])
    assert [(ban.player, ban.reason) for ban in game.player_bans().bans] == [("u-2", "cheating")]


def embed_a_board(firefox, url, game, blog):
    blog.write_text(f"""<!doctype html><script type="module" src="{url}/app/embed.js"></script>
        <rankwire-board board="laps"></rankwire-board>""")
    firefox.open(blog.as_uri())
    firefox.expect(".state-title", ["No scores yet"])
    game.submit("laps", 83_456, "ada")
    firefox.expect("tbody .score", ["1:23.456"])
