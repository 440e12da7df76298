"""The page of a bracket."""

import pytest
from playwright.async_api import expect

from tests.web.arena import NAMES

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_elimination_is_drawn_and_advances(page, arena, game):
    def match(name):
        return page.locator(f"[data-match={name}]")

    entrants = ["a", "b", "c", "d", "e"]
    await game.bracket_create("x-cup", entrants=entrants, third_place=True, public=True)
    await page.goto(f"{arena.url}/#/brackets/x-cup")
    await expect(page.locator(".round h3")).to_have_text(["Quarterfinals", "Semifinals", "Final"])
    await expect(page.locator(".tree path")).to_have_count(6)
    await expect(match("W1-1")).to_contain_text("Bye")
    await expect(match("P3")).to_contain_text("Third place")
    one, other, met = [await match(name).bounding_box() for name in ("W1-1", "W1-2", "W2-1")]
    assert met["y"] == pytest.approx((one["y"] + other["y"]) / 2, abs=1)
    assert met["x"] > one["x"] + one["width"]

    while ready := (await game.bracket_get("x-cup", ready=True)).matches:
        await game.bracket_report("x-cup", ready[0].match, scores=[3, 1])
    await expect(match("W3-1").locator(".won .user-text")).to_have_text("a")
    await expect(page.locator(".champion .user-text")).to_have_text("a")


async def test_double_elimination_tables_and_a_roster(page, arena, game):
    await page.goto(f"{arena.url}/#/brackets/double")
    await expect(page.get_by_role("region", name="Lower bracket").locator("li")).to_have_count(6)
    await expect(page.get_by_role("region", name="Upper bracket").locator("li")).to_have_count(9)
    await page.goto(f"{arena.url}/#/brackets/swiss")
    table = (await game.bracket_get("swiss")).standings
    await expect(page.locator(NAMES)).to_have_text([place.player for place in table])
    await expect(page.locator("tbody .points")).to_have_text([f"{place.points}" for place in table])
    await expect(page.locator(".fixtures h3")).to_have_text("Round 2")
    await page.get_by_role("navigation", name="Rounds").get_by_text("1").click()
    await expect(page.locator(".match .won")).to_have_count(2)
    await page.goto(f"{arena.url}/#/brackets/robin")
    await expect(page.locator("tbody .difference")).to_have_count(4)
    await page.goto(f"{arena.url}/#/brackets/soon")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    await expect(page.get_by_role("timer")).to_be_visible()


async def test_a_bracket_of_several_pages_is_whole_and_scrolls(page, site):
    site.configure("[limits]\npage_bytes = 32768").start("--store", "memory://")
    async with site.client() as game:
        entrants = [f"{n:0128}" for n in range(128)]
        await game.bracket_create("big", "double", entrants=entrants, public=True)
        assert (await game.bracket_get("big")).next
        await page.goto(f"{site.url}/#/brackets/big")
        await expect(page.locator(".match")).to_have_count(255)
        await game.bracket_report("big", "W1-64", scores=[2, 0])
    await expect(page.locator("[data-match=L1-32] [data-player]")).to_have_count(1)
    lower = page.get_by_role("region", name="Lower bracket")
    assert await lower.evaluate("side => side.scrollWidth > side.clientWidth")


async def test_a_paused_swiss_shows_the_round_that_is_on_hold(page, site):
    site.configure("").start("--store", "memory://")
    async with site.client() as game:
        await game.bracket_create("open", "swiss", entrants=[*"abcdefgh"], public=True)
        for match in (await game.bracket_get("open", ready=True)).matches:
            await game.bracket_report("open", match.match, match.players[0])
        await game.bracket_dispute("open", "R1-1", player="e")
        await page.goto(f"{site.url}/#/brackets/open")
        await expect(page.locator(".fixtures h3")).to_have_text("Round 2")
        await expect(page.get_by_text("On hold")).to_have_count(4)
        await game.bracket_resolve("open", "R1-1")
    await expect(page.get_by_text("On now")).to_have_count(4)


async def test_a_table_counts_byes(page, stage):
    for format in "round_robin", "swiss":
        await stage.game.bracket_create(format, format, entrants=[*"abc"], public=True)
        table = (await stage.game.bracket_get(format)).standings
        assert any(place.byes for place in table)
        await stage.open(f"brackets/{format}")
        await expect(page.locator("tbody .byes")).to_have_text([f"{place.byes}" for place in table])
