"""Getting into the console and out of it, and what it shows of the server."""

import json
import re
import signal
from contextlib import closing

import pytest
from playwright.async_api import expect

from rankwire.server.gateway import sign_link
from tests.support import API_KEY, JWT_SECRET, refused, token
from tests.support.console import Console
from tests.support.processes import Site
from tests.support.receiver import SECRET, Receiver

pytestmark = pytest.mark.asyncio(loop_scope="session")

ADMIN, SERVER = "admin-key-0123456789", "server-key-0123456789"
CONFIG = f"""
[boards.arcade]
[[keys]]
name = "moderator"
key = "{ADMIN}"
role = "admin"
tenant = "studio"
[[keys]]
key = "{SERVER}"
"""
STORED = "JSON.stringify([{ ...localStorage }, { ...sessionStorage }, location.href])"


@pytest.fixture
def console(site, page):
    page.tolerated.append("/console/session")  # the browser reports a refusal as an error
    return Console(page, site.configure(CONFIG).start().url)


async def test_only_an_admin_key_signs_in_and_it_is_not_kept(console):
    page = console.page
    await console.call("submit", board="arcade", player="of-another-tenant", score=1)
    await console.visit("boards/arcade")
    for wrong, why in [
        ("no-such-key-0123456789", "no such key"),
        (SERVER, "this is a server key"),
        ("schlüssel-鍵", "no such key"),
        (token(), "such as a player's"),
    ]:
        await console.sign_in(wrong)
        await expect(page.get_by_role("alert")).to_contain_text(why)

    await console.sign_in(ADMIN)
    await expect(page.get_by_text("No scores here yet")).to_be_visible()
    await expect(page.get_by_role("contentinfo")).to_contain_text(re.compile("moderator.*studio"))
    await expect(page.get_by_role("button", name="Tenant")).to_have_count(0)
    assert ADMIN not in await page.evaluate(STORED)

    await console.button("Sign out").click()
    await expect(console.heading()).to_have_text("Sign in to the console")
    assert json.loads(await page.evaluate(STORED))[:2] == [{}, {}]


async def test_signing_out_revokes_the_session_even_if_the_server_is_away_at_first(console, site):
    page = console.page
    page.tolerated.append("/ws")
    await console.open()
    [stored] = await page.evaluate("Object.values(sessionStorage)")
    site.kill()
    await console.button("Sign out").click()
    await expect(page.get_by_role("alert")).to_contain_text("has not ended your session yet")
    assert await page.evaluate("sessionStorage.length") == 0
    site.start()
    await expect(page.get_by_role("alert")).to_be_hidden()
    with refused("unauthenticated", "signed out"):
        async with site.client(json.loads(stored)["token"]):
            pass


async def test_a_link_signs_in_leaves_the_address_and_is_named_in_the_log(console, site):
    page = console.page
    link = site.run("token", "--console", "--name", "Ada").stdout.strip()
    await page.goto(link)
    await expect(console.heading()).to_have_text("Overview")
    assert link.split("=")[1] not in await page.evaluate(STORED)
    assert await page.evaluate("localStorage.length") == 0

    await console.visit("players/bo")
    await page.reload()
    await console.button("Tenant: default").click()
    await console.fill({"Tenant": "studio"})
    await console.submit()
    await expect(console.button("Tenant: studio")).to_be_visible()
    console.tenant = "studio"
    await console.visit("players/bo")
    await console.act("Ban in advance", "bo", {}, lambda: console.call("player.bans"))
    assert (await console.call("audit.list"))["entries"][0]["by"] == "Ada (console link)"


async def test_an_expired_link_says_how_to_get_another_which_works_in_the_open_page(console):
    page = console.page
    await page.goto(f"{console.url}/console#/?link={sign_link(API_KEY, -5)}")
    await expect(page.get_by_role("alert")).to_contain_text(re.compile("expired.*token --console"))
    await page.goto(f"{console.url}/console#/?link={sign_link(API_KEY)}")
    await expect(console.heading()).to_have_text("Overview")
    assert "link" not in page.url


async def test_a_used_link_says_so(console):
    page, link = console.page, f"{console.url}/console#/?link={sign_link(API_KEY)}"
    await page.goto(link)
    await console.button("Sign out").click()
    await page.goto(link)
    await expect(page.get_by_role("alert")).to_contain_text("used already")


async def test_a_session_ends_with_its_key_even_under_a_dialog(site, page):
    def keep(key):
        secrets = {"RANKWIRE_API_KEY": key, "RANKWIRE_JWT_SECRET": JWT_SECRET}
        (site.folder / "rankwire.secrets").write_text(json.dumps(secrets))

    del site.env["RANKWIRE_API_KEY"]
    keep(API_KEY)
    console = Console(page, site.start().url)
    await console.open("players/ada")
    await console.button("Ban in advance").click()
    keep(API_KEY[::-1])
    site.server.send_signal(signal.SIGHUP)
    await expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    await expect(console.dialog).to_have_count(0)
    await console.sign_in(API_KEY[::-1])
    await expect(console.heading()).to_have_text("ada")


async def test_the_plots_follow_the_load_and_the_page_outlasts_a_restart(console, site):
    page = console.page

    def peak(line):
        return page.get_by_role("row", name=line).get_by_role("cell").last

    await console.open()
    await expect(peak("Writes")).to_have_text("0")
    await expect(peak("Median")).to_have_text("–")
    for score in range(3):
        await console.call("submit", board="arcade", player="ada", score=score)
    for line in ("Requests", "Writes", "Median"):
        await expect(peak(line)).to_have_text(re.compile("[1-9]"))

    site.kill()
    await expect(page.get_by_text("Connection lost")).to_be_visible()
    site.start()
    await expect(page.get_by_text("Connection lost")).to_have_count(0)
    await console.visit("boards/arcade")
    await expect(page.get_by_role("link", name="ada")).to_be_visible()


async def test_a_change_waits_out_a_restart_and_is_made_once(console, site):
    console.page.tolerated.append("icon.svg")  # the tab's, which the browser asks for at each move
    await console.open("boards")
    await console.button("New board").click()
    await console.fill({"ID": "race"})
    site.kill()
    await console.submit()
    await expect(console.dialog.get_by_role("alert")).to_contain_text("Waiting for the server")
    await console.button("Close").click()
    await console.visit("players")
    site.start()
    await expect(console.page.locator(".toasts p.check")).to_be_visible()
    assert console.page.url.endswith("#/players")
    assert [entry["op"] for entry in (await console.call("audit.list"))["entries"]] == [
        "board.define"
    ]


async def test_a_tenants_admin_is_sent_to_the_spectators_of_that_tenant(console):
    studio = Console(console.page, console.url, "studio")
    for owner, title in [(console, "Theirs"), (studio, "Ours")]:
        await owner.call("bracket.create", bracket="cup", title=title, public=True)
    await console.visit("brackets/cup")
    await console.sign_in(ADMIN)
    await console.page.get_by_role("link", name="Spectator view").click()
    await expect(console.page.get_by_role("link", name="Admin console")).to_be_visible()
    await expect(console.heading()).to_have_text("Ours")


async def test_relaxed_durability_shows_on_the_overview(site, page):
    await Console(page, site.configure('[server]\ndurability = "relaxed"').start().url).open("")
    await expect(page.get_by_text("Relaxed durability")).to_be_visible()


async def test_a_page_opens_at_its_top(console):
    page = console.page
    await page.set_viewport_size({"width": 360, "height": 300})
    await console.open()
    await expect(console.heading()).to_be_focused()
    assert await page.evaluate("scrollY") == 0
    await expect(page.locator(".top")).to_have_css("flex-wrap", "wrap")
    await console.visit("boards/arcade")
    await expect(page.get_by_text("No scores here yet")).to_be_visible()
    assert await page.evaluate("scrollY") == 0


async def test_it_speaks_german_and_says_what_is_not_there(console):
    page = console.page
    await console.open("boards/nothing")
    await expect(page.get_by_role("alert")).to_contain_text("Not found")
    await page.get_by_label("Language").select_option("de")
    await console.visit("players/ada")
    await console.button("Vorab sperren").click()
    await expect(console.dialog).to_have_accessible_name(re.compile("^Eine ID sperren"))


async def test_nodes_are_listed_and_honour_each_others_sessions(site, page, databases):
    flags = "--store", databases.empty("redis").url
    (site.folder / "other").mkdir()
    with closing(Site(site.folder / "other")) as other:
        await page.goto(f"{other.start(*flags).url}/console#/?link={sign_link(API_KEY)}")
        await expect(page.get_by_role("heading", name="Nodes")).to_be_visible()
        [stored] = await page.evaluate("Object.values(sessionStorage)")
        site.start(*flags)
        for node in (other, site):
            row = page.get_by_role("row", name=f"127.0.0.1:{node.port}")
            await expect(row).to_contain_text(re.compile("Serving32"))
        await expect(page.get_by_role("row", name="This node")).to_contain_text(str(other.port))

        async with site.client(json.loads(stored)["token"]) as client:
            for board in "abcdefgh":  # some of which are the other node's
                await client.board_define(board)
            logged = (await client.audit_list()).entries
        assert {entry.by for entry in logged} == {"root (console link)"}


@pytest.mark.parametrize(("status", "notice"), [(410, "410 Gone"), (429, "asked for a pause")])
async def test_a_paused_webhook_says_so_and_is_resumed(site, page, status, notice):
    async with Receiver() as receiver:
        receiver.answer, receiver.retry_after = lambda event: status, "3600"
        hook = f'[[webhooks]]\nname = "w"\nurl = "{receiver.url}"\nsecret = "{SECRET}"'
        console = Console(page, site.configure(CONFIG + hook).start().url)
        await console.call("bracket.create", bracket="cup", entrants=["ada", "bo"])
        await console.open("webhooks")
        await expect(page.get_by_text(notice)).to_be_visible()
        receiver.answer = lambda event: 200
        await console.button("Retry all: w").click()
        await console.submit()
        await expect(page.get_by_text("No delivery is stuck")).to_be_visible()
        await expect(page.get_by_text(notice)).to_have_count(0)
