"""What every page must withstand: a phone, and hostile text."""

from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.web.arena import HOSTILE, IS_WHOLE, LONG, MARKUP, PHONE, SCORES

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_hostile_text_stays_text_and_breaks_no_layout(new_page, arena):
    page = await new_page(viewport={"width": 360, "height": 700})
    for route in [
        "#/",
        "#/boards",
        "#/boards/odd",
        f"#/boards/odd?scope={quote(MARKUP)}&player={LONG}",
        "#/tournaments/odd",
        "#/leagues/odd?division=odd-2",
        "#/metrics/odd",
        f"#/ratings/odd?player={LONG}",
        "#/brackets/odd%2Fsingle",
        "#/brackets/odd%2Fswiss",
        "overlay#/boards/odd",
    ]:
        await page.goto("about:blank")
        await page.goto(f"{arena.url}/{route}")
        for name in HOSTILE:
            await expect(page.locator("tbody").get_by_text(name, exact=True).first).to_be_visible()
        await expect(page.locator("main img")).to_have_count(0)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, route
        for cell in await page.locator(SCORES).all():
            box = await cell.bounding_box()
            assert box["x"] + box["width"] <= 360, route


async def test_the_longest_score_fits_on_a_phone(new_page, arena):
    page = await new_page(viewport={"width": 360, "height": 700})
    await page.goto(f"{arena.url}/#/boards/exact")
    await expect(page.get_by_text("ada")).to_be_in_viewport(ratio=1)
    await expect(page.locator(SCORES).first).to_be_in_viewport(ratio=0.99)


async def test_a_phone_shows_a_name_of_usual_length_in_full(page, stage):
    name = "Maximiliane Oberhuber"
    await stage.game.submit("laps", 3_723_004, "max", name=name, subscore=1_234_567)
    entrants = [{"player": "max", "name": name}, "bo", "cy"]
    await stage.game.bracket_create("open", "swiss", entrants=entrants, public=True)
    await page.set_viewport_size(PHONE)
    for route, table in ("boards/laps", "Laps"), ("brackets/open", "Standings"):
        await stage.open(route)
        assert await page.get_by_role("table", name=table).get_by_text(name).evaluate(IS_WHOLE)
