"""The overview, and the pages of tournaments and ratings."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.web.arena import NAMES, SCORES, search
from tests.web.conftest import check_accessibility

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_home_leads_to_every_kind_of_page(page, arena):
    await page.goto(arena.url)
    await expect(page.get_by_role("table", name="Crowd").locator(NAMES)).to_have_count(3)
    await expect(page.get_by_role("link", name="secret")).to_have_count(0)
    for title in ("Crowd", "Time trial", "Ladder", "double", "Duels", "Experience"):
        await page.get_by_role("link", name=title, exact=True).click()
        await expect(page.get_by_role("heading", level=1, name=title)).to_be_focused()
        await expect(page).to_have_title(f"{title} · Rankwire")
        await page.go_back()


async def test_home_tells_a_newcomer_what_to_do_and_then_fills_up(page, site):
    site.configure("[boards.private]").start("--store", "memory://")
    await page.goto(site.url)
    await expect(page.get_by_text("public = true")).to_be_visible()
    await check_accessibility(page)
    async with site.client() as admin:
        names = [f"b{n:02}" for n in range(26)]
        await asyncio.gather(*(admin.board_define(name, {"public": True}) for name in names))
    await page.get_by_role("link", name="See all").click()
    await expect(page.get_by_role("article")).to_have_count(24)
    await page.get_by_role("link", name="Next page").click()
    await expect(page.get_by_role("heading", level=3)).to_have_text(["b24", "b25"])


async def test_a_tournament_has_the_format_of_its_private_board(page, arena):
    await page.goto(f"{arena.url}/#/tournaments/trial")
    await expect(page.locator(SCORES)).to_have_text(["1:01.001"])
    await expect(page.locator(".page-head .badge")).to_have_text("Open")
    await expect(page.locator(".facts")).to_contain_text("1 of 8")
    await expect(page.get_by_role("timer")).to_have_text(re.compile(r"^[12]:\d\d:\d\d$"))


async def test_ratings_with_and_without_a_board(page, arena):
    await page.goto(f"{arena.url}/#/ratings/duels")
    await expect(page.locator(SCORES)).to_have_text(["1,516", "1,484"])
    await page.goto(f"{arena.url}/#/ratings/unlisted")
    await search(page, "ada")
    await expect(page.locator(".own-rating")).to_contain_text("1,662 ± 290")
    await expect(page.get_by_text("Not placed yet")).to_be_visible()


async def test_a_rating_card_shows_the_name(page, stage):
    await stage.game.rating_match(
        "duels", "m1", teams=[[{"player": "p1", "name": "Ada"}], ["p2"]], ranks=[1, 2]
    )
    await stage.open("ratings/duels?player=p1")
    await expect(page.locator(".own-rating h2")).to_have_text("Ada")


async def test_a_page_without_scopes_claims_none(page, arena):
    for route in "leagues/ladder", "ratings/duels", "tournaments/trial":
        await page.goto(f"{arena.url}/#/{route}?scope=DE")
        await expect(page.locator(NAMES).first).to_be_visible()
        await expect(page.get_by_text("Scope")).to_have_count(0)
