"""The page of a league."""

import pytest
from playwright.async_api import expect

from tests.web.arena import FOLLOWED, NAMES, search

pytestmark = pytest.mark.asyncio(loop_scope="session")

UP, DOWN = (f"[data-zone={zone}] .player" for zone in ("promotion", "relegation"))
CONFIG = """
[boards]
gold = { ranks = "competition" }
silver = { buckets = { size = 10 } }
bronze = {}

[leagues.ladder]
divisions = ["gold", "silver", "bronze"]
promote = 3
relegate = 3
public = true
"""


@pytest.mark.parametrize(
    ("division", "scores", "moving"),
    [("silver", range(10, 0, -1), 6), ("gold", [5, 5, 4], 1)],
)
async def test_the_zones_follow_the_preview_as_a_table_fills(page, site, division, scores, moving):
    up, down = page.locator(UP), page.locator(DOWN)
    async with site.configure(CONFIG).start("--store", "memory://").client() as game:
        await page.goto(f"{site.url}/#/leagues/ladder?division={division}")
        for count, score in enumerate(scores, 1):
            await game.league_assign("ladder", f"p{count}", division)
            await game.submit(score=score, player=f"p{count}", league="ladder")
            moves = (await game.league_preview("ladder")).moves
            await expect(page.locator("tbody .player")).to_have_count(count)
            await expect(up).to_have_text([move.player for move in moves if move.to == "gold"])
            await expect(down).to_have_text([move.player for move in moves if move.to != "gold"])
    assert len(moves) == moving


async def test_a_leagues_zones_are_the_moves_that_the_server_would_make(page, arena, game):
    up, down = page.locator(UP), page.locator(DOWN)
    await page.goto(f"{arena.url}/#/leagues/ladder")
    await page.get_by_role("link", name="Silver").click()
    moves = (await game.league_preview("ladder", division="silver")).moves
    assert [move.player for move in moves] == ["s1", "s2", "s6", "idle"]
    await expect(up).to_have_text(["s1", "s2"])
    await expect(down).to_have_text(["s6"])
    await expect(page.get_by_text("1 member has no score yet")).to_be_visible()

    await page.get_by_role("link", name="Bronze").click()
    await expect(up).to_have_text(["b1", "b2"])
    await search(page, "b9")
    await expect(up).to_have_text(["b6", "b7"])
    await page.get_by_role("link", name="Everyone").click()
    await expect(page.locator(NAMES)).to_have_count(10)
    await expect(up).to_have_count(0)


async def test_a_player_is_found_in_another_division(page, arena):
    await page.goto(f"{arena.url}/#/leagues/ladder?division=silver")
    await search(page, "b9")
    await expect(page.locator(FOLLOWED)).to_have_text("b9")
    await expect(page.get_by_role("link", name="Bronze")).to_have_attribute("aria-current", "true")


async def test_the_player_found_is_scrolled_to(page, stage):
    await stage.play("silver", [f"s{n}" for n in range(1, 41)])
    await stage.open("leagues/ladder?division=silver")
    await search(page, "s40")
    await expect(page.locator(FOLLOWED)).to_be_in_viewport()


async def test_the_player_is_followed_up_the_table_and_into_the_next_division(page, stage):
    await stage.play("silver", [f"s{n}" for n in range(1, 111)])
    await stage.open("leagues/ladder?division=silver&player=s110")
    await expect(page.locator(DOWN)).to_have_text(["s109", "s110"])
    await stage.game.submit(score=2000, player="s110", league="ladder")
    await expect(page.locator(UP)).to_have_text(["s110", "s1"])
    await expect(page.locator(FOLLOWED)).to_be_in_viewport()
    await stage.game.league_assign("ladder", "s110", "gold")
    await expect(page.locator(NAMES)).to_have_text(["s110"])


async def test_a_player_without_a_bucket_hides_no_scores(page, arena):
    await page.goto(f"{arena.url}/#/leagues/ladder?division=bronze&player=nobody")
    await expect(page.locator(NAMES)).to_have_count(5)
    await expect(page.get_by_text("This player has no score here")).to_be_visible()


async def test_the_bucket_shown_is_that_of_whoever_leads_now(page, stage):
    await stage.play("bronze", ["ada", "bo"])
    await stage.open("leagues/ladder?division=bronze")
    await expect(page.locator(NAMES)).to_have_text(["ada", "bo"])
    await stage.game.league_assign("ladder", "ada", "gold")
    await expect(page.locator(NAMES)).to_have_text(["bo"])


async def test_a_league_opens_on_its_highest_division_with_scores(page, stage):
    await stage.play("bronze", ["ada"])
    await stage.open("leagues")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    await page.get_by_role("link", name="Ladder").click()
    await expect(page.locator(".panel").locator(NAMES)).to_have_text(["ada"])


async def test_a_past_season_shows_the_moves_that_were_made(page, stage):
    await stage.play("silver", [*"abcde"])
    await stage.game.league_assign("ladder", "idle", "silver")
    await stage.game.league_roll("ladder", "s1")
    await stage.open("leagues/ladder?division=silver&season=s1")
    await expect(page.locator(UP)).to_have_text(["a", "b"])
    await expect(page.locator(DOWN)).to_have_text(["e"])
    await expect(page.locator(".legend p")).to_have_text(["Went up to Gold", "Went down to Bronze"])


async def test_a_named_season_shows_its_zones_until_it_ends(page, stage):
    await stage.play("silver", [*"abcde"])
    await stage.open("leagues/ladder?division=silver&season=s1")
    await expect(page.locator(DOWN)).to_have_text(["d", "e"])
    await expect(page.locator(".legend")).to_contain_text("The top 2 go up")
    await stage.game.league_roll("ladder", "s1")
    await expect(page.locator(".legend")).to_contain_text("Went up")
