"""A cup on a big screen and on a stream."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.examples import Example

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_screens_opened_before_the_example_cup_come_to_show_its_champion(new_page, site):
    cup = Example(site, "cup")
    screen, stream = await new_page(), await new_page()
    await screen.goto(f"{site.url}/#/brackets/cup")
    await expect(screen.get_by_role("alert")).to_be_visible()
    async with stream.expect_console_message(lambda message: "cup" in message.text):
        await stream.goto(f"{site.url}/overlay#/brackets/cup")

    podium = await asyncio.to_thread(cup.run, "cup.py", "--pause", "0")

    assert podium.startswith("1. Max,")
    for page in screen, stream:
        await expect(page.get_by_role("heading", name="Spring Cup")).to_be_visible()
        await expect(page.locator(".champion .user-text")).to_have_text("Max")
    await expect(screen.locator(".match[data-status=done]")).to_have_count(16)


async def test_the_overlay_shows_the_matches_on_now_with_their_scores(page, arena, game):
    await game.bracket_create("streamed", public=True)
    await page.goto(f"{arena.url}/#/brackets/streamed")
    await page.get_by_text("Embed or stream").click()
    await expect(page.locator(".share pre")).to_contain_text('bracket="streamed"')
    await page.get_by_role("link", name="Open the transparent overlay").click()
    await expect(page.get_by_text("No match is on")).to_be_visible()

    for player in "ada", "bo", "cy", "di":
        await game.bracket_register("streamed", player=player, name=f"<b>{player}")
    await game.bracket_seal("streamed")
    await game.bracket_report("streamed", "W1-1", winner="ada")
    await game.bracket_score("streamed", "W1-2", scores={"bo": 3, "cy": 5})
    await expect(page.locator("[data-status=ready] .user-text")).to_have_text(["<b>bo", "<b>cy"])
    await expect(page.locator("[data-status=ready] .tally")).to_have_text(["3", "5"])
