"""The embedded board, the overlay, and the pages behind a proxy's prefix."""

import asyncio
import re

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.support import ROOT, token, until
from tests.web.arena import NAMES
from tests.web.conftest import check_accessibility

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest_asyncio.fixture(loop_scope="session")
async def blog(arena):
    """Another origin, with a `page` of its own, and the arena under /ranks/."""

    async def pipe(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(re.sub(rb"^GET /ranks/", b"GET /", data))
        except ConnectionError:
            pass
        finally:
            writer.close()

    async def serve(reader, writer):
        line = await reader.readline()
        if line.startswith(b"GET /ranks/"):
            answers, requests = await asyncio.open_connection("127.0.0.1", arena.port)
            requests.write(line.replace(b"/ranks", b"", 1))
            await asyncio.gather(pipe(reader, requests), pipe(answers, writer))
            return
        head = "HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n"
        writer.write(f"{head}<!doctype html>{server.page}".encode())
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    server.page, server.url = "", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield server
    server.close()


def as_page(content):
    return f'<html lang="en"><title>Blog</title><main><h1>Blog</h1>{content}</main>'


async def test_the_two_lines_that_a_page_offers_work_on_another_site(page, arena, game, blog):
    await game.submit("live-embed", 1, "ada")
    await page.goto(f"{arena.url}/#/boards/live-embed")
    await page.get_by_text("Embed or stream").click()
    blog.page = await page.locator(".share pre").inner_text()
    assert len(blog.page.splitlines()) == 2
    blog.page += "<style>th { display: none } * { --rankwire-background: rgb(1, 2, 3) }</style>"

    await page.goto(blog.url)
    await expect(page.get_by_role("rowheader", name="ada")).to_be_visible()
    await expect(page.locator(".frame")).to_have_css("background-color", "rgb(1, 2, 3)")
    await game.submit("live-embed", 2, "bo")
    await expect(page.locator(NAMES)).to_have_text(["bo", "ada"])


async def test_elements_share_a_socket_until_the_last_has_gone(page, arena, blog):
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    blog.page = f"""<html lang="de"><script type="module" src="{arena.url}/app/embed.js"></script>
        <rankwire-board id="a" board="crowd" limit="2"></rankwire-board>
        <rankwire-board id="b" tournament="trial"></rankwire-board>
        <rankwire-board id="c" metric="xp" aggregate="max" limit="1"></rankwire-board>
        <rankwire-board id="d" board="secret"></rankwire-board>"""
    await page.goto(blog.url)
    await expect(page.locator("tbody .score")).to_have_text(["999", "998", "1:01,001", "500"])
    await expect(page.locator("#d")).to_contain_text("Das ist nicht öffentlich")

    await page.evaluate("for (const each of [b, c, d]) each.remove()")
    await page.evaluate("a.setAttribute('board', 'laps')")
    await expect(page.locator(NAMES)).to_have_text(["ada", "bo"])
    [socket] = sockets
    await page.evaluate("a.remove()")
    await until(socket.is_closed)


async def test_the_overlay_is_transparent_and_may_be_framed(page, arena, blog):
    await page.goto(f"{arena.url}/#/leagues/ladder?division=silver")
    await page.get_by_text("Embed or stream").click()
    await page.get_by_role("link", name="Open the transparent overlay").click()
    await expect(page.get_by_role("heading")).to_have_text(["Rankwire", "Silver"])
    await expect(page.locator("h1")).not_to_be_in_viewport(ratio=0.01)
    await expect(page.locator(NAMES)).to_have_count(6)
    for layer in ("html", "body", ".frame"):
        await expect(page.locator(layer)).to_have_css("background-color", "rgba(0, 0, 0, 0)")

    private = f"{arena.url}/overlay#/boards/secret?token={token(spectate=['secret'])}"
    blog.page = f'<iframe src="{private}"></iframe>'
    await page.goto(blog.url)
    await expect(page.frame_locator("iframe").locator(NAMES)).to_have_text(["spy"])


async def test_the_manuals_two_lines_and_styles_are_readable_on_a_dark_page(
    page, game, arena, blog
):
    manual = (ROOT / "docs/pages.md").read_text("utf-8")
    samples = dict(re.findall(r"```(html|css)\n(.*?)```", manual, re.S))
    html = samples["html"].replace("https://ranks.example", arena.url)
    styles = f":root {{ color-scheme: dark }} {samples['css']}"
    blog.page = as_page(f"{html.replace('arcade', 'live-manual')}<style>{styles}</style>")
    await game.submit("live-manual", 1, "ada")
    await page.goto(blog.url)
    await expect(page.locator(NAMES)).to_have_text(["ada"])
    await expect(page.locator(".frame")).to_have_css("background-color", "rgb(255, 250, 240)")
    await expect(page.locator(".frame")).to_have_css("border-radius", "0px")
    await check_accessibility(page)


async def test_the_pages_work_under_a_prefix(page, blog):
    await page.goto(f"{blog.url}/ranks/")
    await page.get_by_role("link", name="Laps").click()
    await expect(page.locator(".panel").locator(NAMES)).to_have_text(["ada", "bo"])
    await expect(page.locator(".share pre")).to_contain_text(f"{blog.url}/ranks/app/embed.js")


async def test_the_all_time_list_is_shared_as_itself(page, site):
    site.configure("[boards.b]\npublic = true\nall_time = true\nseason = { manual = true }").start()
    async with site.client() as game:
        await game.submit("b", 2, "ada")
        await game.season_roll("b", "s1")
        await game.submit("b", 1, "bo")
    await page.goto(f"{site.url}/#/boards/b?season=*")
    await page.get_by_text("Embed or stream").click()
    await expect(page.locator(".share pre")).to_contain_text('season="*"')
    await page.get_by_role("link", name="Open the transparent overlay").click()
    await expect(page.locator("rankwire-board").locator(NAMES)).to_have_text(["ada", "bo"])


async def test_the_two_lines_say_when_they_hold_a_token(page, arena):
    await page.goto(f"{arena.url}/#/boards/secret?token={token(spectate=['secret'])}")
    await expect(page.locator(".share")).to_contain_text("They contain your token")


async def test_the_hidden_attribute_hides_it(page, arena, blog):
    blog.page = f"""<script type="module" src="{arena.url}/app/embed.js"></script>
        <rankwire-board id="a" board="laps"></rankwire-board>"""
    await page.goto(blog.url)
    await expect(page.locator(NAMES).first).to_be_visible()
    await page.evaluate("a.hidden = true")
    await expect(page.locator(".frame")).to_be_hidden()


async def test_every_kind_of_embed_is_accessible(page, arena, blog):
    subjects = ['board="crowd" player="p2"', 'tournament="trial"', 'metric="xp"', 'league="ladder"']
    subjects += ['bracket="double"', 'bracket="robin"', 'board="secret"']
    elements = (f'<rankwire-board {each} limit="4"></rankwire-board>' for each in subjects)
    blog.page = as_page(f"""<style>:root {{ color-scheme: light dark }}</style>
        <script type="module" src="{arena.url}/app/embed.js"></script>{"".join(elements)}""")
    await page.goto(blog.url)
    await expect(page.locator(":is(table, .fixtures, .failure):visible")).to_have_count(7)
    for scheme in "light", "dark":
        await page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        await check_accessibility(page)
