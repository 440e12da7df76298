"""Creating, changing and deleting boards in the console."""

import re
from functools import partial

import pytest
from playwright.async_api import expect

from tests.support.console import SURE, WHY

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def last_defined(console):
    [entry] = (await console.call("audit.list", limit=1))["entries"]
    return entry["details"].get("settings", {})


async def test_a_board_is_defined_changed_reset_and_deleted(console):
    async def settings():
        found = (await console.call("boards", prefix="race"))["boards"]
        return found and found[0]

    await console.open("boards")
    fields = {"ID": "race", "Title": "Race", "Order": "asc", "Score type": "int64", **WHY}
    made = await console.act("New board", "New board", fields | {"Seasons": "manual"}, settings)
    assert (made["title"], made["order"], made["schedule"]) == ("Race", "asc", "manual")
    await expect(console.heading()).to_have_text("Race")

    await console.call("submit", board="race", player="ada", score=5)
    fields = {"Title": "Derby", "Public": True, "Highest score": str(2**62 + 1)}
    changed = await console.act("Change", "race", fields, settings)
    assert changed.pop("version") != made.pop("version")
    assert changed == made | {"title": "Derby", "public": True, "max_score": str(2**62 + 1)}
    await expect(console.heading()).to_have_text("Derby")

    assert await console.act("Reset board", "Derby", SURE, partial(console.scores, "race")) == {}
    assert await console.last_logged() == ("board.reset", "ticket 7")
    assert not await console.act("Delete board", "Derby", SURE, settings)
    await expect(console.heading()).to_have_text("Boards")


async def test_a_refusal_stays_in_the_dialog_with_what_was_typed(console):
    await console.call("board.define", board="race", settings={"title": "Race"})
    await console.open("boards")
    await console.button("New board").click()
    await console.fill({"ID": "race", "Title": "Another"})
    await console.submit()
    await expect(console.dialog.get_by_role("alert")).to_contain_text("choose another")
    await expect(console.dialog.get_by_label("Title")).to_have_value("Another")
    assert (await console.call("boards", board="race"))["boards"][0]["title"] == "Race"


async def test_a_member_of_a_family_keeps_its_rules_when_it_is_changed(console):
    await console.call("submit", board="level-1", player="ada", score=5)
    await console.open("boards/level-1")
    described = partial(console.call, "boards", board="level-1")
    [info] = (await console.act("Change", "level-1", {"Title": "One"}, described))["boards"]
    assert (info["title"], info["order"]) == ("One", "asc")


async def test_a_change_sends_only_what_changed_and_lifts_a_familys_bound(console):
    described = partial(console.call, "boards", board="track-1")
    await console.open("boards/track-1")
    fields = {"Title": "", "Ranks": "dense", "Highest score": ""}
    [info] = (await console.act("Change", "track-1", fields, described))["boards"]
    assert await last_defined(console) == {"title": False, "ranks": "dense", "max_score": False}
    assert (info["title"], info["min_score"], info.get("max_score")) == ("track-1", 10, None)
    await console.call("submit", board="track-1", player="ada", score=100)


async def test_a_new_board_shows_and_follows_the_family_of_its_id(console):
    control = console.dialog.get_by_label
    await console.open("boards")
    await console.button("New board").click()
    await console.fill({"Ties": "latest"})
    for board, order, seasons, title in [
        ("track-1", "asc", "family", "Track"),
        ("t", "desc", "none", ""),
    ] * 2:
        await console.fill({"ID": board})
        await expect(control("Order")).to_have_value(order)
        await expect(control("Seasons")).to_have_value(seasons)
        await expect(control("Title")).to_have_value(title)
        await expect(control("Public")).to_be_checked(checked=board != "t")
    await console.fill({"ID": "track-1"})
    await expect(console.dialog).to_contain_text("belongs to a family")
    await console.submit()
    await expect(console.heading()).to_have_text("Track")
    assert await last_defined(console) == {"ties": "latest"}


async def test_a_new_board_can_do_without_what_its_family_has(console):
    await console.open("boards")
    await console.button("New board").click()
    await console.fill({"ID": "track-1"})
    await expect(console.dialog).to_contain_text("belongs to a family")
    await console.fill({"Title": "", "Order": "desc", "Seasons": "none"})
    await console.dialog.get_by_label("Public").uncheck()
    await console.submit()
    await expect(console.heading()).to_have_text("track-1")
    [info] = (await console.call("boards", board="track-1"))["boards"]
    assert (info["order"], info["public"], info["min_score"]) == ("desc", False, 10)
    assert not any(map(info.get, ["schedule", "all_time", "rewards"]))


async def test_an_edit_of_outdated_settings_is_refused_and_keeps_what_was_typed(console):
    await console.call("board.define", board="race", settings={"title": "Race", "public": True})
    await console.open("boards/race")
    await console.button("Change").click()
    await console.fill({"Title": "Derby"})
    await console.call("board.define", board="race", settings={"public": False, "title": "Secret"})
    await expect(console.heading()).to_have_text("Secret")
    await console.submit()
    await expect(console.problem).to_contain_text(re.compile("Someone else.*Secret.*Private"))
    await expect(console.dialog.get_by_label("Public")).not_to_be_checked()
    await expect(console.dialog.get_by_label("Title")).to_have_value("Derby")

    await console.confirm()
    [info] = (await console.call("boards", board="race"))["boards"]
    assert (info["title"], info["public"]) == ("Derby", False)
