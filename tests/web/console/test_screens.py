"""What holds for every screen and dialog of the console."""

from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.web.conftest import check_accessibility

pytestmark = pytest.mark.asyncio(loop_scope="session")

TEXT = "<img src=x>#?/%\u202eمرحبا" + "W" * 40
PHONE = {"width": 360, "height": 700}
# Each screen, with the buttons that open its dialogs.
SCREENS = {
    "": ["Tenant: {tenant}"],
    "boards": ["New board"],
    "boards/b": [
        *(f"Edit: {TEXT}", f"Delete: {TEXT}", "Set a record"),
        *("Change", "Reset board", "Delete board"),
    ],
    "players": [f"Lift ban: {TEXT}"],
    f"players/{quote(TEXT, safe='')}": ["Rename", "Export", "Ban", "Erase"],
    f"players/{quote(TEXT[:-1], safe='')}": ["Ban in advance"],
    "seasons": ["Roll season: b", "Roll league: ladder"],
    "brackets": ["New bracket"],
    "brackets/open": ["Add entrant", f"Remove: {TEXT}", "Seal and start"],
    "brackets/cup": ["Resolve: W1-1", "Report: W1-2", "Call off"],
    "brackets/won": ["Amend: W1-1", "Settle"],
    "brackets/off": ["Delete bracket"],
    "audit": [],
}


async def fill_with(text, call):
    await call("board.define", board="b", settings={"title": text, "season": {"manual": True}})
    await call("submit", board="b", player=text, name=text, score=1, ref=text)
    await call("player.ban", player=text, board="arcade", reason=text * 15)
    await call("bracket.create", bracket="open", title=text)
    await call("bracket.register", bracket="open", player=text)
    await call("bracket.create", bracket="cup", title=text, entrants=[text, "bo", "cy", "di"])
    await call("bracket.dispute", bracket="cup", match="W1-1", player=text, reason=text)
    for bracket in ("won", "off"):
        await call("bracket.create", bracket=bracket, title=text, entrants=[text, "bo"])
    await call("bracket.report", bracket="won", match="W1-1", scores=[2, 1])
    await call("bracket.cancel", bracket="off")


async def test_every_screen_is_accessible_keeps_text_as_text_and_fits_a_phone(console):
    page = console.page

    async def check(frame):
        await expect(page.locator(".loading, [aria-busy=true]")).to_have_count(0)
        await check_accessibility(page)
        assert await page.locator("main img, dialog img").count() == 0
        assert await frame.evaluate("it => it.scrollWidth <= it.clientWidth"), page.url

    await page.set_viewport_size(PHONE)
    await fill_with(TEXT, console.call)
    await console.visit()
    await expect(console.heading()).to_have_text("Sign in to the console")
    await check(page.locator("html"))
    await console.open("webhooks")
    for route, buttons in SCREENS.items():
        await console.visit(route)
        await expect(page.locator("main")).to_contain_text(TEXT[:-1])
        await check(page.locator("html"))
        for button in buttons:
            await console.button(button.format(tenant=console.tenant)).click()
            await check(console.dialog)
            await page.keyboard.press("Escape")
