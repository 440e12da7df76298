"""examples/browser_game, played in a browser. The page's clock is held, so aim is certain."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.async_api import expect

from tests.support import ROOT

pytestmark = pytest.mark.asyncio(loop_scope="session")

GAME = ROOT / "examples" / "browser_game"


@pytest.fixture
def game_url(site):
    """Served as its README says: from an origin of its own."""
    site.start("--config", GAME / "rankwire.toml", "--clock", "2027-01-04T12:00:00Z")
    index = shutil.copytree(GAME, site.folder / "game") / "index.html"
    index.write_text(index.read_text("utf-8").replace("http://127.0.0.1:7400", site.url), "utf-8")
    handler = partial(SimpleHTTPRequestHandler, directory=index.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever).start()
        yield f"http://127.0.0.1:{files.server_port}/"
        files.shutdown()


async def visit(page, url):
    await page.clock.install(time=0)
    await page.clock.pause_at(1000)
    await page.goto(url)
    await expect(page.locator("#hint")).to_contain_text("to start")


async def play(page, presses):
    """The first press starts a run, each other one scores, and then the comet flies past."""
    await presses[0]()
    for press in presses[1:]:
        await page.clock.run_for(500)
        while not await page.locator("#dial.aligned, #dial.over").count():
            await page.clock.run_for(200)
        await press()
    await page.clock.run_for(2500)
    await expect(page.locator("#hint")).to_contain_text(f"You scored {len(presses) - 1}.")


async def test_a_guest_plays_is_ranked_and_is_overtaken(site, game_url, new_page):
    page = await new_page(has_touch=True)
    await visit(page, game_url)
    await expect(page.locator("#rank")).to_have_text("Unranked")
    await page.get_by_label("Name").fill("<b>Ada</b>")
    box = await page.locator("#dial").bounding_box()
    centre = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    click, tap = partial(page.mouse.click, *centre), partial(page.touchscreen.tap, *centre)
    await play(page, [click, partial(page.keyboard.press, "Space"), tap, click])
    await expect(page.locator("#rank")).to_have_text("#1 of 1")
    await expect(page.get_by_role("button")).to_have_accessible_name("Play. Score: 3")

    async with site.client() as backend:
        await backend.submit("orbit", 9, "bo", name="Bo")
    await expect(page.locator("#rank")).to_have_text("#2 of 2")
    await page.reload()
    await expect(page.locator("#top bdi")).to_have_text(["Bo", "<b>Ada</b>"])
    await expect(page.locator("#top .mine b")).to_have_text("3")


async def test_friends_are_ranked_among_themselves_until_the_week_turns(site, game_url, new_page):
    ada, bo = await new_page(), await new_page()
    await visit(ada, game_url)
    await ada.get_by_label("Name").fill("Ada")
    await play(ada, [ada.locator("#dial").click] * 2)
    await expect(ada.locator("#friends li")).to_have_text(["1Ada1"])

    await visit(bo, game_url + await ada.get_by_role("link").get_attribute("href"))
    await expect(bo.locator("#friends li")).to_have_text(["1Ada1"])
    await ada.goto(game_url + await bo.get_by_role("link").get_attribute("href"))
    await bo.get_by_label("Name").fill("Bo")
    await play(bo, [bo.locator("#dial").click] * 3)
    async with site.client() as backend:
        await backend.submit("orbit", 9, "stranger", name="Cy")
        await bo.goto("about:blank")
        await bo.goto(f"{game_url}#friend=%00")  # friends are kept, and nonsense is not
        for page in (ada, bo):
            await expect(page.locator("#top li")).to_have_text(["1Cy9", "2Bo2", "3Ada1"])
            await expect(page.locator("#friends li")).to_have_text(["1Bo2", "2Ada1"])
        await expect(ada.locator("#week")).to_contain_text("Jan 11, 2027")
        await backend.clock_set("2027-01-11T00:00:00Z")

    await expect(ada.locator("#week")).to_contain_text("Jan 18, 2027")
    await expect(ada.locator("#champion")).to_have_text("Last champion: Cy, with 9")
    await expect(ada.locator("#rank")).to_have_text("Unranked")
    await expect(bo.locator("li")).to_have_count(0)
    await play(ada, [ada.locator("#dial").click] * 2)
    await expect(bo.locator("#friends li")).to_have_text(["1Ada1"])


async def test_scores_outlast_an_outage_a_reload_and_a_new_name(site, game_url, page):
    page.tolerated.append("ERR_CONNECTION_REFUSED")
    press = partial(page.keyboard.press, "Enter")
    site.kill()
    await visit(page, game_url)
    await expect(page.get_by_role("alert")).to_contain_text("rankwire serve")
    await play(page, [press] * 3)
    await page.clock.fast_forward("05:00")
    await page.reload()
    await expect(page.locator("#pending")).to_contain_text("sent: 2")
    await page.get_by_label("Name").fill("Ada")
    await play(page, [page.locator("#dial").click] * 2)
    await expect(page.locator("#pending")).to_contain_text("sent: 2, 1")

    site.start("--config", GAME / "rankwire.toml", "--clock", "2027-01-04T12:00:00Z")
    await page.clock.resume()
    await expect(page.locator("#top li")).to_have_text(["1Ada2"])
    await expect(page.locator("#pending")).to_be_empty()
    async with site.client() as backend:
        assert (await backend.top("orbit")).entries[0].submits == 2


async def test_the_player_is_told_of_a_score_that_came_too_late(site, game_url, page):
    page.tolerated.append("ERR_CONNECTION_REFUSED")
    await visit(page, game_url)
    await expect(page.locator("#rank")).to_have_text("Unranked")
    site.kill()
    await play(page, [partial(page.keyboard.press, "Enter")] * 2)
    await expect(page.locator("#pending")).to_contain_text("sent: 1")
    site.start("--config", GAME / "rankwire.toml", "--clock", "2027-01-12T00:00:00Z")
    await page.reload()
    await expect(page.locator("#refused")).to_contain_text("1 does not count: its week is over")
    await expect(page.locator("#rank")).to_have_text("Unranked")
