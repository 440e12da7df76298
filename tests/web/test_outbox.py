"""The JavaScript client's outbox in a browser, where it is on by default and uses IndexedDB."""

import asyncio
from contextlib import suppress
from itertools import count

import psutil
import pytest
import pytest_asyncio

from tests.support import API_KEY, refusal_of, token, until
from tests.support.relay import Relay
from tests.web.conftest import launch_options

pytestmark = pytest.mark.asyncio(loop_scope="session")

OPEN = """async ([url, options]) => {
    const { Client } = await import("/js/rankwire.js");
    window.client = new Client(url, { timeout: 700, ...options });
}"""
SUBMIT = """(scores) => Promise.all(scores.map((score) =>
    client.call("submit", { board: "b", score }).catch((error) => ({ queued: error.queued }))))"""


@pytest_asyncio.fixture(loop_scope="session")
async def network(site):
    """The page comes straight from the server, and its client goes through this."""
    site.configure('boards.b = { submit = "player", operator = "set" }').start()
    async with Relay(lambda: site.port) as relay:
        relay.is_down = True
        yield relay


async def open_game(page, site, network, **options):
    page.tolerated = [*getattr(page, "tolerated", []), "favicon.ico"]
    await page.goto(f"{site.url}/healthz")  # any page of this origin will do
    await page.evaluate(
        OPEN, [f"http://127.0.0.1:{network.port}", {"token": token("ada")} | options]
    )


async def record_of_ada(site):
    async with site.client() as backend:
        entry = (await backend.rank("b", "ada")).entry
    return entry.score, entry.submits


async def test_two_tabs_send_each_write_once_and_in_order(site, network, page):
    other = await page.context.new_page()
    for tab in (page, other):
        await open_game(tab, site, network)
    for tab, scores in [(page, [1, 2]), (other, [3, 4]), (page, [5])]:
        assert await tab.evaluate(SUBMIT, scores) == [{"queued": True}] * len(scores)
    await asyncio.gather(*(tab.evaluate(SUBMIT, [6] * 20) for tab in (page, other)))
    await other.evaluate(SUBMIT, [7])
    await other.wait_for_function("client.pending.length === 46")
    network.is_down = False
    for tab in (page, other):
        await tab.wait_for_function("client.pending.length === 0")
    assert await record_of_ada(site) == (7, 46)


async def test_a_page_may_reload_right_after_its_call(site, network, page):
    leave = """(score) => {
        addEventListener("pagehide", () => client.call("submit", { board: "b", score: score + 1 }));
        client.call("submit", { board: "b", score });
        location.reload();
    }"""
    for score in (1, 3, 5):
        await open_game(page, site, network)
        async with page.expect_navigation():
            await page.evaluate(leave, score)
    network.is_down = False
    await open_game(page, site, network, timeout=20_000)
    await page.evaluate("client.call('top', { board: 'b' })")
    assert await record_of_ada(site) == (6, 6)
    assert await page.evaluate("localStorage.length") == 0


async def test_a_note_that_a_crash_brings_back_is_not_applied_again(site, network, page):
    await open_game(page, site, network)
    submit = "client.call('submit', { board: 'b', score: 1 }).catch(() => {})"
    notes = await page.evaluate(f"({submit}, Object.entries(localStorage))")
    network.is_down = False
    await page.wait_for_function("client.status === 'connected' && !client.pending.length")
    assert await record_of_ada(site) == (1, 1)

    site.stop()
    site.configure('limits.receipt_ttl = "1s"\nboards.b = { submit = "player", operator = "set" }')
    site.start()
    keys = map(str, count())
    async with site.client() as backend:
        await until(
            lambda: refusal_of(backend.submit("b", 0, "bo", key=next(keys), sent_at=0), "gone")
        )
    page.tolerated.append("receipt may be gone")
    await page.evaluate("(notes) => notes.forEach((note) => localStorage.setItem(...note))", notes)
    await open_game(page, site, network, timeout=20_000)
    await page.evaluate("client.call('top', { board: 'b' })")
    assert await record_of_ada(site) == (1, 1)
    assert await page.evaluate("localStorage.length") == 0


async def test_a_saved_write_outlasts_a_killed_browser(site, network, browser, tmp_path):
    profile, launch = tmp_path / "profile", browser.browser_type.launch_persistent_context
    context = await launch(profile, **launch_options())
    try:
        await open_game(page := context.pages[0], site, network)
        await page.evaluate(SUBMIT, [1, 2])
        await page.wait_for_function("client.pending.length === 2")
        ours = psutil.Process().children(recursive=True)
        for process in ours:
            with suppress(psutil.Error):
                if str(profile) in " ".join(process.cmdline()):
                    process.kill()
        await context.wait_for_event("close")

        network.is_down = False
        context = await launch(profile, **launch_options())
        await open_game(page := context.pages[0], site, network)
        await page.wait_for_function("client.status === 'connected' && !client.pending.length")
    finally:
        await context.close()
    assert await record_of_ada(site) == (2, 2)


@pytest.mark.parametrize(
    "options",
    [{"token": API_KEY}, {"outbox": False}, {"token": token("ada", spectate=["b"])}],
    ids=["key", "off", "spectator"],
)
async def test_only_players_have_one_by_default(site, network, page, options):
    await open_game(page, site, network, **options)
    assert await page.evaluate(SUBMIT, [1]) == [{"queued": False}]
    assert await page.evaluate("indexedDB.databases()") == []


async def test_a_page_that_is_denied_storage_still_sends_its_scores(site, network, page):
    network.is_down = False
    await page.add_init_script("indexedDB.open = () => { throw new DOMException('denied') }")
    await open_game(page, site, network, timeout=20_000)
    assert [answer["score"] for answer in await page.evaluate(SUBMIT, [1, 2])] == [1, 2]
