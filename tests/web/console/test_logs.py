"""The console's audit log and webhook deliveries."""

import re

import pytest
from playwright.async_api import expect

from tests.support import until
from tests.support.console import WHY
from tests.web.conftest import check_accessibility

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_failed_deliveries_are_retried(console):
    async def logged():
        return (await console.call("audit.list"))["entries"]

    async def failed():
        stuck = (await console.call("webhook.deliveries", webhook="down"))["deliveries"]
        return [each["event"] for each in stuck if each["status"] == "failed"]

    console.tenant = "hooked"
    await console.call("bracket.create", bracket="cup", entrants=["ada", "bo"])
    event, *_ = await until(failed)
    await console.open()
    await console.page.get_by_role("link", name="2 deliveries have not got through").click()
    await console.button("Retry all: down").wait_for()
    await check_accessibility(console.page)
    await console.button("Retry all: down").click()
    await check_accessibility(console.page)
    await console.button("Cancel").click()
    [one] = await console.act(f"Retry: {event}", event, WHY, logged)
    assert (one["op"], one["details"]["event"]) == ("webhook.redeliver", event)
    every, _ = await console.act("Retry all: down", "down", WHY, logged)
    assert (every["details"]["webhook"], every["details"].get("event")) == ("down", None)


async def test_the_audit_log_is_paged_and_filtered(console):
    page = console.page
    for number in range(27):
        await console.call("player.ban", player=f"p{number}", reason=f"case {number}")
    await console.open("audit")
    rows = page.locator("tbody tr")
    await expect(rows).to_have_count(25)
    await page.get_by_role("link", name="Next").click()
    await page.reload()
    await expect(rows).to_contain_text(["case 1", "case 0"])
    await expect(rows).to_have_count(2)
    await page.get_by_role("combobox", name="Filter by player").fill("p20")
    await page.keyboard.press("Enter")
    await expect(rows).to_have_text([re.compile("player.ban.*root.*p20.*case 20")])
