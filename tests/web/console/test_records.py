"""A board's ranking in the console, and corrections to it."""

import re
from functools import partial

import pytest
from playwright.async_api import expect

from tests.support.console import WHY

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_correction_names_the_lists_that_it_changed_or_keeps_to_one(console):
    async def everywhere():
        lists = [(season, scope) for season in ("s1", "") for scope in ("", "<b>DE")]
        found = [await console.scores("track-1", season=key, scope=scope) for key, scope in lists]
        return [scores.get("ada") for scores in found]

    changed = console.page.get_by_role("status").get_by_role("listitem")
    await console.call("submit", board="track-1", player="ada", score=11, scopes=["", "<b>DE"])
    await console.open("boards/track-1")
    assert await console.act("Edit: ada", "will change", {"Score": "50"}, everywhere) == [50] * 4
    await expect(changed).to_have_text(["s1", "s1 · <b>DE", "All time", "All time · <b>DE"])

    only = {"Only this list": True}
    assert await console.act("Delete: ada", "will change", only, everywhere) == [None, 50, 50, 50]
    await expect(changed).to_have_text(["s1"])
    fields = {"Player": ("ada", "ada"), "Score": "20"} | only
    assert await console.act("Set a record", "Track", fields, everywhere) == [20, 50, 50, 50]


async def test_records_are_set_exactly_and_deleted(console):
    scores, huge = partial(console.scores, "exact"), str(2**63 - 1)
    await console.open("boards/exact")
    await console.button("Set a record").click()
    await console.fill({"Player": "ada", "Score": huge})
    await console.submit()
    await expect(console.problem).to_contain_text("Choose a player")
    await console.button("Use as a new ID").click()
    await console.confirm()
    assert await scores() == {"ada": huge}
    await expect(console.page.get_by_role("cell", name="9,223,372,036,854,775,807")).to_be_visible()
    assert await console.act("Edit: ada", "ada", {"Score": "-3"}, scores) == {"ada": "-3"}
    assert await console.act("Delete: ada", "ada", WHY, scores) == {}
    assert await console.last_logged() == ("record.delete", "ticket 7")


async def test_live_updates_leave_the_focus_and_what_is_typed_alone(console):
    page, submit = console.page, partial(console.call, "submit", board="arcade")
    first = page.locator("tbody tr").first
    await submit(player="ada", score=1)
    await submit(player="bo", score=2)
    await console.open("boards/arcade")

    await console.button("Edit: ada").focus()
    await submit(player="ada", score=3)
    await expect(first).to_contain_text("ada")
    await expect(console.button("Edit: ada")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(console.dialog.get_by_label("Score", exact=True)).to_have_value("3")

    for leader, field in [
        ("cy", console.dialog.get_by_label("Reason")),
        ("di", page.get_by_label("Scope")),
    ]:
        await field.press_sequentially("half a th")
        await submit(player=leader, score=ord(leader[0]))
        await expect(first).to_contain_text(leader)
        await page.keyboard.type("ought")
        await expect(field).to_have_value("half a thought")
        await page.keyboard.press("Escape")


async def test_a_correction_shows_every_list_that_it_will_change(console):
    lists = console.dialog.locator("tbody tr")
    await console.call("submit", board="track-1", player="ada", score=11, scopes=["", "DE"])
    await console.open("boards/track-1")
    await console.button("Edit: ada").click()
    await console.fill({"Score": "50"})
    names = ["s1", "s1 · DE", "All time", "All time · DE"]
    await expect(lists).to_have_text([f"{name}1150" for name in names])
    await console.fill({"Only this list": True})
    await expect(lists).to_have_text(["s11150"])
    await console.button("Cancel").click()
    await console.button("Delete: ada").click()
    await expect(lists).to_have_text([f"{name}11No record" for name in names])


async def test_a_ranking_offers_its_scopes_and_finds_a_name_on_any_page(console):
    page = console.page
    for n in range(40):
        await console.call("submit", board="arcade", player=f"u{n}", name=f"N{n}x", score=n)
    await console.call("submit", board="arcade", player="de", score=1, scope="DE")
    await console.open("boards/arcade")
    await page.get_by_role("link", name="Next").click()
    await expect(page.get_by_role("link", name="N19x")).to_be_in_viewport()
    await console.find("n39x", "u39")
    await expect(page.locator("tbody tr")).to_have_text([re.compile("^1N39x")])
    await expect(page.locator("datalist option")).to_have_attribute("value", "DE")


async def test_a_dialog_outlasts_the_row_that_opened_it(console):
    await console.call("submit", board="arcade", player="ada", score=5)
    await console.open("boards/arcade")
    await console.button("Edit: ada").click()
    await console.fill({"Score": "6"})
    await console.call("record.delete", board="arcade", player="ada")
    await expect(console.page.get_by_text("No scores here yet")).to_be_visible()
    await console.confirm()
    assert await console.scores("arcade") == {"ada": 6}
