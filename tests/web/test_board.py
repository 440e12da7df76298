"""The page of a board."""

import re

import pytest
from playwright.async_api import expect

from tests.support import token
from tests.web.arena import NAMES, PHONE, SCORES

pytestmark = pytest.mark.asyncio(loop_scope="session")

NOTE_GLIDES = """window.glides = [];
const animate = Element.prototype.animate;
Element.prototype.animate = function (frames, options) {
    if (frames.transform) glides.push(this.dataset.player);
    return animate.call(this, frames, options);
};"""


@pytest.mark.parametrize(("motion", "gliders"), [("no-preference", "ada bo cy"), ("reduce", "")])
async def test_an_overtaking_shows_at_once(new_page, arena, game, motion, gliders):
    board, page = f"live-{motion}", await new_page(reduced_motion=motion)
    for player, score in [("ada", 30), ("bo", 20), ("cy", 10)]:
        await game.submit(board, score, player)
    await page.add_init_script(NOTE_GLIDES)
    await page.goto(f"{arena.url}/#/boards/{board}")
    await expect(page.locator(NAMES)).to_have_text(["ada", "bo", "cy"])
    await page.get_by_role("link", name="cy", exact=True).focus()

    await game.submit(board, 1040, "cy")
    await expect(page.locator("tbody .change")).to_have_text(["up 2", "down 1", "down 1"])
    await expect(page.locator(NAMES)).to_have_text(["cy", "ada", "bo"])
    await expect(page.locator(SCORES)).to_have_text(["1,040", "30", "20"])
    await expect(page.get_by_role("link", name="cy", exact=True)).to_be_focused()
    assert sorted(await page.evaluate("glides")) == gliders.split()
    await expect(page.get_by_role("status").filter(has_text=re.compile(r"\S"))).to_have_count(0)


async def test_the_page_follows_a_roll_and_keeps_the_old_season(page, site):
    site.configure(
        '[boards.b]\npublic = true\nall_time = true\nseason = { calendar = "daily", grace = "1h" }'
    ).start("--store", "memory://", "--clock", "2027-01-04T23:00:00Z")
    await page.clock.set_fixed_time("2027-01-04T23:00:00Z")
    picker = page.get_by_role("combobox", name="Season")
    async with site.client() as game:
        await game.submit("b", 9, "ada")
        await page.goto(f"{site.url}/#/boards/b")
        await expect(page.locator(NAMES)).to_have_text(["ada"])
        await expect(page.get_by_role("timer")).to_have_text("1:00:00")
        await page.clock.set_fixed_time("2027-01-04T23:58:30Z")
        await expect(page.get_by_role("timer")).to_have_text("1:30")

        await game.clock_set("2027-01-05T00:00:00Z")
        await expect(page.get_by_text("No scores yet")).to_be_visible()
        await expect(page.locator(".facts")).to_contain_text("2027-01-05")
        await expect(picker.get_by_role("option").last).to_have_text("2027-01-04")  # in its grace
        await game.clock_set("2027-01-05T01:00:00Z")
        await expect(page.locator(".winners")).to_contain_text("ada")
        await game.submit("b", 3, "bo")
        await expect(page.locator(NAMES)).to_have_text(["bo"])

    await picker.focus()
    await picker.select_option("2027-01-04")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    await expect(picker).to_be_focused()
    await page.reload()
    await expect(picker).to_have_value("2027-01-04")
    await picker.select_option(label="All time")
    await expect(page.locator(NAMES)).to_have_text(["ada", "bo"])


async def test_an_open_page_is_marked_stale_and_outlives_a_restart(page, site):
    site.configure("[boards.b]\npublic = true").start()
    async with site.client() as game:
        await game.submit("b", 1, "ada")
    await page.goto(f"{site.url}/#/boards/b")
    await expect(page.locator(NAMES)).to_have_text(["ada"])

    site.kill()
    await expect(page.locator(".connection")).to_have_text("Reconnecting")
    await expect(page.get_by_text("This is how things stood at")).to_be_visible()
    await expect(page.locator(".panel .live")).to_have_css("filter", "grayscale(1)")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    logo = await page.locator(".brand img").element_handle()
    await page.locator("#theme").click()  # which draws the header anew
    assert await logo.evaluate("logo => logo.isConnected")  # a new one might not load now

    async with site.start().client() as game:
        await game.submit("b", 2, "bo")
    await expect(page.locator(NAMES)).to_have_text(["bo", "ada"])
    await expect(page.locator(".connection")).to_have_text("Live")
    await expect(page.locator(".panel .live")).to_have_css("filter", "none")


async def test_paging_by_keyboard(page, arena):
    await page.goto(f"{arena.url}/#/boards/crowd")
    await expect(page.get_by_text("1–20 of 45")).to_be_visible()
    await page.get_by_role("link", name="Next page").focus()
    for span in ("21–40 of 45", "41–45 of 45"):
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(span)).to_be_visible()
    await expect(page.get_by_role("link", name="Next page")).to_be_disabled()
    await page.go_back()
    await expect(page.locator(NAMES).first).to_have_text("Player 21")
    await page.goto(f"{arena.url}/#/boards/crowd?page=9")
    await expect(page.get_by_text("The ranking ends before this page")).to_be_visible()


async def test_scores_are_shown_as_the_board_says(page, arena):
    await page.goto(f"{arena.url}/#/boards/laps")
    await expect(page.locator(SCORES)).to_have_text(["1:23.456", "1:02:03.004"])
    await page.goto(f"{arena.url}/#/boards/crowd?scope=DE")
    await expect(page.locator(SCORES)).to_have_text(["7.5"])
    await page.goto(f"{arena.url}/#/boards/exact")
    exact = ["9,223,372,036,854,775,807", "9,007,199,254,740,993", "9,007,199,254,740,993"]
    await expect(page.locator(SCORES)).to_have_text(exact)
    await expect(page.locator("tbody .rank")).to_have_text(["1", "2 tied", "2 tied"])
    await expect(page.get_by_role("cell", name="7", exact=True)).to_be_visible()


async def test_german_comes_from_the_browser_and_the_switch_is_remembered(new_page, arena):
    page = await new_page(locale="de-DE")
    await page.goto(f"{arena.url}/#/boards/laps")
    await expect(page.locator(SCORES).first).to_have_text("1:23,456")
    await expect(page.get_by_role("columnheader", name="Platz")).to_be_visible()
    await expect(page.locator("html")).to_have_attribute("lang", "de")
    await page.get_by_label("Sprache").select_option("English")
    await expect(page.locator(SCORES).first).to_have_text("1:23.456")
    await page.get_by_label("Switch to the dark theme").click()
    await page.reload()
    await expect(page.get_by_role("columnheader", name="Rank")).to_be_visible()
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")


async def test_a_token_opens_a_private_board_and_is_in_no_request(page, arena):
    urls, secret = [], token(spectate=["secret"])
    page.on("request", lambda request: urls.append(request.url.partition("#")[0]))
    page.on("websocket", lambda socket: urls.append(socket.url))
    for route, title in [
        ("boards/secret", "This is not public"),
        ("boards/nothing", "there is no board"),
        ("boards/secret?token=wrong", "The token is not valid"),
        ("no/such/page", "Not found"),
    ]:
        await page.goto(f"{arena.url}/#/{route}")
        await expect(page.get_by_role("alert")).to_contain_text(title)
    await page.goto(f"{arena.url}/#/?token={secret}")
    await page.get_by_role("link", name="secret").click()
    await expect(page.locator(".panel").locator(NAMES)).to_have_text(["spy"])
    assert not any(secret in url for url in urls)


async def test_the_url_names_the_tenant(page, arena):
    async with arena.client(tenant="acme") as game:
        await game.submit("crowd", 1, "wile")
    await page.goto(f"{arena.url}/#/boards/crowd?tenant=acme")
    await expect(page.locator(NAMES)).to_have_text(["wile"])


async def test_paging_brings_the_reader_to_the_first_row(page, arena):
    await page.set_viewport_size(PHONE)
    await page.goto(f"{arena.url}/#/boards/crowd")
    await page.get_by_role("link", name="Next page").click()
    await expect(page.get_by_text("Player 21")).to_be_in_viewport()


async def test_arriving_scores_leave_the_reader_undisturbed(page, stage):
    await stage.submit("crowd", [f"Player {n}" for n in range(1, 21)])
    await page.set_viewport_size(PHONE)
    await stage.open("boards/crowd")
    await page.get_by_text("Embed or stream").click()
    await page.get_by_placeholder("Find a player").fill("half a na")
    link = page.get_by_role("link", name="Player 9")
    await link.focus()
    await link.locator(".user-text").select_text()
    await link.evaluate("link => link.scrollIntoView()")
    scrolled = await page.evaluate("scrollY")

    await stage.game.submit("crowd", 20_000, "p9")
    await expect(page.locator(NAMES).first).to_have_text("Player 9")
    await stage.game.board_define("live-new", {"public": True})
    await page.wait_for_function("() => !document.getAnimations().length")
    await expect(link).to_be_focused()
    assert await page.evaluate("[scrollY, `${getSelection()}`]") == [scrolled, "Player 9"]
    await expect(page.get_by_placeholder("Find a player")).to_have_value("half a na")
    await expect(page.locator(".share pre")).to_be_visible()


async def test_a_scope_can_be_picked_as_soon_as_it_has_a_score(page, stage):
    await stage.game.submit("crowd", 1, "ada")
    await stage.open("boards/crowd")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    await stage.game.submit("crowd", 2, "bo", scope="DE")
    picker = page.get_by_role("combobox", name="Scope")
    await picker.select_option("DE")
    await expect(page.locator(NAMES)).to_have_text(["bo"])
    await picker.select_option(label="Overall")
    await expect(page.locator(NAMES)).to_have_text(["ada"])


async def test_one_of_very_many_scopes_is_typed(page, stage):
    for number in range(120):
        await stage.game.submit("crowd", 1, f"p{number}", scope=f"club-{number:03}")
    await stage.open("boards/crowd")
    await page.get_by_placeholder("Scope").fill("club-11")
    await expect(page.locator("datalist option")).to_have_count(10)
    await page.keyboard.type("9\n")
    await expect(page.locator(NAMES)).to_have_text(["p119"])


async def test_an_error_goes_when_its_cause_has_gone(page, stage):
    await stage.game.board_define("shy", {"public": True})
    await stage.game.submit("shy", 1, "ada")
    await page.clock.install()
    await stage.open("boards/shy")
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    await stage.game.board_define("shy", {"public": False})
    await expect(page.get_by_role("alert")).to_contain_text("This is not public")
    await stage.game.board_define("shy", {"public": True})
    await page.clock.fast_forward(3000)
    await expect(page.locator(NAMES)).to_have_text(["ada"])


async def test_a_newcomer_is_marked_until_they_move_or_some_time_has_passed(page, stage):
    changes = page.locator("tbody .change")
    await stage.game.submit("crowd", 2, "ada")
    await page.clock.install()
    await stage.open("boards/crowd")
    await expect(changes).to_have_text([""])
    await stage.game.submit("crowd", 1, "bo")
    await expect(changes).to_have_text(["", "new"])
    await stage.game.submit("crowd", 3, "bo")
    await expect(changes).to_have_text(["up 1", "down 1"])
    await page.clock.run_for(7000)
    await expect(changes).to_have_text(["", ""])
