"""Finding a player on the spectator pages."""

import pytest
from playwright.async_api import expect

from tests.web.arena import FOLLOWED, NAMES, search

pytestmark = pytest.mark.asyncio(loop_scope="session")

SUGGESTED = ".suggestions [role=option] .user-text"


async def test_by_id_or_by_name(page, arena):
    await page.goto(f"{arena.url}/#/boards/crowd")
    await search(page, "p41")
    await expect(page.locator(FOLLOWED)).to_have_text("Player 41")
    await search(page, "ZOE")
    await expect(page.locator(FOLLOWED)).to_have_text("Zoë")
    await expect(page.get_by_text("is number 33 of 45")).to_be_visible()
    await search(page, "x" * 200)
    await expect(page.get_by_text("Nobody has that name or id")).to_be_visible()


async def test_a_name_far_down_the_ranking(page, stage):
    await stage.submit("crowd", [None] * 5050 + ["Straggler"])
    await stage.open("boards/crowd")
    await search(page, "straggler")
    await expect(page.get_by_text("is number 5,051 of 5,051")).to_be_visible()


async def test_enter_opens_nobody_whose_name_merely_contains_the_text(page, stage):
    await stage.submit("crowd", ["Hannah"])
    await stage.open("boards/crowd")
    await search(page, "Anna")
    await expect(page.get_by_text("has that name or id")).to_be_visible()
    await expect(page.locator(FOLLOWED)).to_have_count(0)


async def test_an_exact_name_is_found_behind_many_that_begin_like_it(page, stage):
    await stage.submit("crowd", [f"Max {n}" for n in range(12)] + [None] * 1000 + ["Max"])
    await stage.open("boards/crowd")
    await search(page, "max")
    await expect(page.locator(FOLLOWED)).to_have_text("Max")


async def test_someone_named_like_the_id_of_another_can_be_chosen(page, stage):
    await stage.submit("crowd", ["Ada", "p1"])
    await stage.open("boards/crowd")
    await search(page, "p1")
    await expect(page.locator(SUGGESTED)).to_have_text(["Ada", "p1"])
    for key in "ArrowDown", "ArrowDown", "Enter":
        await page.keyboard.press(key)
    await expect(page.get_by_text("is number 2 of 2")).to_be_visible()


async def test_a_long_list_of_suggestions_is_not_cut_off_by_a_short_page(page, stage):
    await stage.submit("crowd", [f"Max {n}" for n in range(9)])
    await stage.open("boards/crowd?page=2")
    await search(page, "max")
    await expect(page.locator(SUGGESTED).nth(8)).to_be_in_viewport(ratio=0.9)
    await page.locator(SUGGESTED).get_by_text("Max 8").click()
    await expect(page.locator(FOLLOWED)).to_have_text("Max 8")


async def test_a_metric_is_searched_in_the_window_that_is_shown(page, arena):
    await page.goto(f"{arena.url}/#/metrics/xp?window=daily")
    await search(page, "cy")
    await expect(page.get_by_text("has that name or id")).to_be_visible()
    await page.get_by_role("link", name="All time").click()
    await search(page, "cy")
    await expect(page.locator(FOLLOWED)).to_have_text("cy")


async def test_a_failed_search_recovers_with_the_server(page, site):
    async with site.configure("[boards.b]\npublic = true").start().client() as game:
        await game.submit("b", 1, "ada")
    await page.clock.install()
    await page.goto(f"{site.url}/#/boards/b")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    site.kill()
    await expect(page.locator(".connection")).to_have_text("Reconnecting")
    await search(page, "ada")
    notice = page.get_by_role("search").get_by_text("cannot be reached")
    await page.clock.run_for(11_000)
    await expect(notice).to_be_visible()
    site.start()
    await page.clock.fast_forward(30_000)
    await expect(page.locator(".connection")).to_have_text("Live")
    await expect(notice).to_have_count(0)
