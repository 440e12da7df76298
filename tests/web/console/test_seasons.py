"""Ending seasons in the console, and looking at past ones."""

from functools import partial

import pytest
from playwright.async_api import expect

from tests.support.console import WHY

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_roll_ends_only_the_season_that_its_dialog_showed(console):
    season = partial(console.call, "season", board="weekly")
    await console.open("seasons")
    assert (await console.act("Roll season: weekly", "s1", WHY, season))["season"] == "s2"
    assert await console.last_logged() == ("season.roll", "ticket 7")

    await expect(console.page.get_by_text("s2", exact=True)).to_be_visible()
    await console.button("Roll season: weekly").click()
    await console.call("season.roll", board="weekly", expected="s2")
    await expect(console.page.get_by_text("s3", exact=True)).to_be_visible()
    await console.submit()
    await expect(console.dialog.get_by_role("alert")).to_contain_text("nothing was rolled")
    assert (await season())["season"] == "s3"


async def test_a_league_is_rolled(console):
    await console.call("submit", league="ladder", player="ada", score=5)
    await console.open("seasons")
    me = partial(console.call, "league.me", league="ladder", player="ada")
    rolled = await console.act("Roll league: ladder", "1 player would move", WHY, me)
    assert (rolled["season"], rolled["division"]) == ("s2", "gold")
    assert await console.last_logged() == ("league.roll", "ticket 7")


async def test_a_weekly_season_is_ended_early(console):
    season = partial(console.call, "season", board="calendar")
    week = (await season())["season"]
    await console.open("boards/calendar")
    assert (await console.act("Roll season: calendar", week, WHY, season))["season"] == f"{week}.2"


@pytest.mark.parametrize("board", ["weekly", "calendar"], ids=["closed", "in its grace"])
async def test_a_season_is_in_the_picker_as_soon_as_it_has_ended(console, board):
    page = console.page
    season = (await console.call("submit", board=board, player="ada", score=5))["season"]
    await console.open(f"boards/{board}")
    await console.button(f"Roll season: {board}").click()
    await console.confirm()
    await expect(page.get_by_text("No scores here yet")).to_be_visible()
    picker = page.get_by_role("combobox", name="Season")
    await expect(picker.get_by_role("option").last).to_have_text(season)
    await page.reload()
    await picker.select_option(season)
    await expect(page.get_by_role("link", name="ada")).to_be_visible()
