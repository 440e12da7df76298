"""Finding and moderating players in the console."""

import json
import re
from functools import partial
from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.support.console import SURE, WHY

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_player_is_found_banned_unbanned_and_renamed(console):
    page, scores = console.page, partial(console.scores, "arcade")
    await console.call("submit", board="arcade", player="ada", name="Ada", score=5, ref="run-81")
    await console.open("boards/arcade")
    await page.get_by_role("link", name="Ada").click()
    await expect(page.get_by_role("cell", name="run-81")).to_be_visible()
    await expect(page.get_by_role("cell", name="1 of 1")).to_be_visible()

    fields = {"Banned from": "arcade", "Until": "2099-01-01T00:00", **WHY}
    assert await console.act("Ban", "Ada", fields, scores) == {}
    [ban] = (await console.call("player.bans"))["bans"]
    assert (ban["board"], ban["until"], ban["reason"]) == ("arcade", 4_070_908_800_000, "ticket 7")

    await page.get_by_role("navigation").get_by_role("link", name="Players").click()
    assert await console.act("Lift ban: ada", "ada", WHY, scores) == {"ada": 5}
    await page.get_by_role("search").get_by_role("combobox").fill("Ada")
    await page.keyboard.press("Enter")
    rank = partial(console.call, "rank", board="arcade", player="ada")
    assert (await console.act("Rename", "Ada", {"New name": "Bo"}, rank))["entry"]["name"] == "Bo"
    await expect(console.heading()).to_have_text("Bo")


async def test_a_player_is_exported_whole_and_then_erased(console):
    for level in range(12):
        record = {"player": "ada", "score": level, "metadata": {"replay": "x" * 8000}}
        await console.call("submit", board=f"level-{level}", **record)
    assert (await console.call("player.export", player="ada"))["next"]
    await console.open("players/ada")
    async with console.page.expect_download() as download:
        logged = await console.act("Export", "ada", WHY, console.last_logged)
    assert logged == ("player.export", "ticket 7")
    exported = json.loads((await (await download.value).path()).read_text())
    assert sorted(record["score"] for record in exported["data"]["records"]) == list(range(12))
    assert exported["known"] is True

    await console.button("Erase").click()
    await console.submit()  # with no tick
    await expect(console.dialog.locator(":invalid:focus")).to_have_count(1)
    await console.page.keyboard.press("Escape")
    assert await console.act("Erase", "ada", SURE, partial(console.scores, "level-3")) == {}
    assert (await console.call("player.export", player="ada"))["erased"]
    await expect(console.heading()).to_have_text("Players")
    await console.visit("players/ada")
    await expect(console.page.get_by_role("alert")).to_contain_text("has been erased")


async def test_a_player_is_found_by_name_and_told_from_a_namesake(console):
    page = console.page
    for player in ("u-17", "u-81"):
        await console.call("submit", board="arcade", player=player, name="Zoë Cheats", score=5)
    await console.open("players")
    await console.find("zoe", "u-81")
    await expect(console.heading()).to_have_text("Zoë Cheats")
    assert "players/u-81" in page.url

    await console.call("player.ban", player="u-17", reason="aimbot")
    await console.call("player.ban", player="u-81", reason="wallhack")
    await console.visit("audit")
    await console.find("cheats", "u-17")
    await expect(page.locator("tbody tr")).to_have_text([re.compile("Zoë Cheats.*u-17.*aimbot")])


@pytest.mark.parametrize("player", ["nobody", "ada "])
async def test_an_unknown_id_cannot_be_erased_exported_or_plainly_banned(console, player):
    await console.call("submit", board="arcade", player="ada", score=5)
    await console.open(f"players/{quote(player)}")
    await expect(console.page.get_by_text("Nobody has played under this ID")).to_be_visible()
    for action in ("Ban", "Erase", "Export", "Rename"):
        await expect(console.button(action)).to_have_count(0)
    await expect(console.button("Ban in advance")).to_have_count(int(player == "nobody"))


async def test_an_id_is_banned_before_its_first_score_only_by_choice(console):
    page = console.page
    await console.open("players")
    await page.get_by_role("search").get_by_role("combobox").fill("newcomer ")
    await page.get_by_role("button", name="Use as a new ID").click()
    bans = partial(console.call, "player.bans")
    [ban] = (await console.act("Ban in advance", "has not played", WHY, bans))["bans"]
    assert ban["player"] == "newcomer"

    await console.button("Export").click()
    async with page.expect_download() as download:
        await console.submit()
    assert json.loads((await (await download.value).path()).read_text())["known"] is False
    await expect(page.locator(".toasts")).to_contain_text("nobody with this ID has played")


async def test_a_banned_player_keeps_their_name_and_records(console):
    page = console.page
    await console.call("submit", board="arcade", player="u-1", name="Mallory", score=999)
    await console.call("player.ban", player="u-1")
    await console.open("players/u-1")
    await expect(console.heading()).to_have_text("Mallory")
    await expect(page.get_by_role("row", name="Hidden by a ban")).to_contain_text("1 of 1999")
    await console.visit("players")
    await expect(page.get_by_role("row", name="Lift ban")).to_contain_text("Mallory")
    await console.visit("boards/arcade")
    await console.find("mall", "u-1")
    await expect(page.get_by_role("row", name="Hidden by a ban")).to_contain_text("999")
