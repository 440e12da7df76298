"""axe-core on every spectator screen and overlay. test_embed.py has the embedded ones."""

import pytest
from playwright.async_api import expect

from tests.web.arena import NOW, PHONE, search
from tests.web.conftest import check_accessibility

pytestmark = pytest.mark.asyncio(loop_scope="session")

# Each route, with something that shows only once all of it has arrived.
SCREENS = {
    "#/": ".teaser table",
    "#/brackets": ".teaser",
    "#/boards/odd": ".winners",
    "#/boards/nothing": ".failure",
    "#/tournaments/trial?player=ada": "tr[aria-current]",
    "#/leagues/ladder?division=silver&player=nobody": "tr[data-zone=relegation]",
    f"#/metrics/xp?start={NOW.date()}": "tbody",
    "#/ratings/unlisted?player=ada": ".own-rating",
    "#/brackets/double": ".tree",
    "#/brackets/swiss": ".fixtures",
    "#/brackets/soon": ".standings",
    "overlay#/tournaments/trial": "tbody",
    "overlay#/brackets/double": ".fixtures",
    "overlay#/brackets/robin?theme=light": ".champion",
}


@pytest.mark.parametrize(
    "reader",
    [{"color_scheme": "light"}, {"color_scheme": "dark", "locale": "de-DE", "viewport": PHONE}],
    ids=["light desktop", "dark German phone"],
)
async def test_every_screen(new_page, arena, reader):
    page = await new_page(reduced_motion="reduce", **reader)
    for route, last in SCREENS.items():
        await page.goto(f"{arena.url}/{route}")
        await expect(page.locator(last).first).to_be_visible()
        await expect(page.locator(".loading")).to_have_count(0)
        await check_accessibility(page)


async def test_open_suggestions_and_the_share_card(page, stage):
    await stage.submit("crowd", ["Max 1", "Max 2"])
    await stage.open("boards/crowd")
    await page.get_by_text("Embed or stream").click()
    await search(page, "max")
    await expect(page.get_by_text("2 players found")).to_be_visible()
    await page.keyboard.press("ArrowDown")
    await check_accessibility(page)
