"""A real browser. Playwright's async API is used, as the sync one would occupy the thread's loop.

The browser outlives the tests, so every module here shares one loop, and says so:

    pytestmark = pytest.mark.asyncio(loop_scope="session")

For the same reason servers are processes (`site`): the `host` fixture belongs to another loop.
"""

import shutil
from itertools import count
from urllib.parse import urlsplit

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.support import ROOT, missing
from tests.support.processes import Site
from tests.web.arena import Stage, open_arena

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MS = 20_000
AXE = ROOT / "node_modules/axe-core/axe.min.js"
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP: ${event.violatedDirective} ${event.blockedURI}`))"""

TENANTS = (f"stage-{number}" for number in count())

expect.set_options(timeout=TIMEOUT_MS)


def launch_options():
    found = map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])
    path = next(filter(None, found), None) or missing("chromium")  # the first needs the least CPU
    return {"executable_path": path, "args": FLAGS}


async def check_accessibility(page):
    """Fails on each violation that axe-core finds in the page as it is now."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(AXE.read_text() if AXE.exists() else missing("axe-core"))
    found = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")
    assert not [
        f"{rule['id']}: {node['html']} {node['failureSummary']}"
        for rule in found["violations"]
        for node in rule["nodes"]
    ]


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(**launch_options())
        yield browser
        await browser.close()


@pytest_asyncio.fixture(loop_scope="session")
async def new_page(browser):
    """Opens a page with Playwright's context options, such as `locale` or `viewport`.

    The test fails on a console error, a page error, a breach of the content security policy or a
    request to another host. `page.tolerated` lists parts of messages that the test expects.
    """
    contexts, faults = [], []

    async def new_page(**options):
        context = await browser.new_context(**{"locale": "en-US", "timezone_id": "UTC"} | options)
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        await context.add_init_script(REPORT_VIOLATIONS)
        page = await context.new_page()
        page.tolerated = ["WebSocket connection to"]  # as when a test stops its server

        def fault(text):
            if not any(part in text for part in page.tolerated):
                faults.append(text)

        def check_host(request):
            if urlsplit(request.url.removeprefix("blob:")).hostname != "127.0.0.1":
                fault(f"a request to {request.url}")

        page.on("console", lambda m: m.type == "error" and fault(f"{m.text} {m.location['url']}"))
        page.on("pageerror", lambda error: fault(error.stack or error.message))
        page.on("request", check_host)
        page.on("websocket", check_host)
        return page

    yield new_page
    for context in contexts:
        await context.close()
    assert not faults


@pytest_asyncio.fixture(loop_scope="session")
async def page(new_page):
    return await new_page()


@pytest.fixture(scope="session")
def arena(tmp_path_factory):
    """Shared, so a test writes only to boards and brackets of its own."""
    site = Site(tmp_path_factory.mktemp("arena"))
    try:
        yield open_arena(site)
    finally:
        site.close()


@pytest_asyncio.fixture(loop_scope="session")
async def game(arena):
    """A game server's client of the arena."""
    async with arena.client() as client:
        yield client


@pytest_asyncio.fixture(loop_scope="session")
async def stage(arena, page):
    """The arena's config with no data. A new tenant costs far less than a new server."""
    tenant = next(TENANTS)
    async with arena.client(tenant=tenant) as game:
        yield Stage(arena.url, tenant, game, page)
