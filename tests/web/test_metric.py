"""The page of a metric."""

from datetime import timedelta

import pytest
from playwright.async_api import expect

from tests.web.arena import NAMES, NOW, SCORES

pytestmark = pytest.mark.asyncio(loop_scope="session")

TODAY, YESTERDAY = (f"{NOW.date() - timedelta(days)}" for days in (0, 1))


async def test_metric_windows_and_aggregates(page, arena):
    await page.goto(f"{arena.url}/#/metrics/xp?window=daily")
    await expect(page.locator(SCORES)).to_have_text(["60", "50"])
    await page.get_by_role("link", name="Highest").click()
    await expect(page.locator(SCORES)).to_have_text(["50", "30"])
    await page.get_by_role("link", name="Earlier").click()
    await expect(page.locator(NAMES)).to_have_text(["cy"])
    await page.get_by_role("link", name="All time").click()
    await expect(page.locator(NAMES)).to_have_text(["cy", "bo", "ada"])
    await page.get_by_role("link", name="bo", exact=True).click()
    await expect(page.get_by_text("is number 2 of 3")).to_be_visible()


async def test_a_url_may_name_days_and_includes_both(page, arena):
    await page.goto(f"{arena.url}/#/metrics/xp?start={YESTERDAY}&end={TODAY}")
    await expect(page.locator(NAMES)).to_have_text(["cy", "ada", "bo"])
    await page.goto(f"{arena.url}/#/metrics/xp?start={TODAY}")
    await expect(page.locator(NAMES)).to_have_text(["ada", "bo"])


async def test_dates_can_be_picked(page, arena):
    await page.goto(f"{arena.url}/#/metrics/xp?window=daily")
    await expect(page.locator(NAMES)).to_have_text(["ada", "bo"])
    await page.get_by_role("link", name="Dates").click()
    for label in "From", "To":
        await expect(page.get_by_label(label, exact=True)).to_have_value(TODAY)
        await page.get_by_label(label, exact=True).fill(YESTERDAY)
    await page.get_by_role("button", name="Show").click()
    await expect(page.locator(NAMES)).to_have_text(["cy"])


async def test_a_scope_can_be_picked(page, stage):
    await stage.game.metric_record("xp", "ada", 1)
    await stage.game.metric_record("xp", "bo", 2, scope="DE")
    await stage.open("metrics/xp")
    await page.get_by_role("combobox", name="Scope").select_option("DE")
    await expect(page.locator(NAMES)).to_have_text(["bo"])
