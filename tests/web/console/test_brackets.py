"""Running a bracket from the console."""

import re
from functools import partial

import pytest
from playwright.async_api import expect

from tests.support.console import SURE, WHY

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_bracket_is_run_from_entry_through_a_dispute_to_settlement(console):
    state = partial(console.call, "bracket.get", bracket="cup")
    await console.open("brackets")
    listed = partial(console.call, "bracket.list")
    made = await console.act("New bracket", "New", {"ID": "cup", "Title": "Cup"}, listed)
    assert [(each["title"], each["phase"]) for each in made["brackets"]] == [
        ("Cup", "registration")
    ]
    await console.call("bracket.register", bracket="cup", player="ada")
    await console.call("submit", board="arcade", player="bo", name="bo Diddley", score=1)
    added = await console.act("Add entrant", "Cup", {"Player": ("didd", "bo")}, state)
    assert [place.get("name") for place in added["standings"]] == [None, "bo Diddley"]
    assert (await console.act("Seal and start", "Cup", {}, state))["phase"] == "running"

    fields = {"Outcome": "0", re.compile("Score of .ada"): "2", re.compile("Score of .bo"): "1"}
    reported = await console.act("Report: W1-1", "ada", fields, state)
    assert (reported["champion"], reported["matches"][0]["scores"]) == ("ada", [2, 1])

    await console.call("bracket.dispute", bracket="cup", match="W1-1", player="bo", reason="lag")
    await expect(console.page.get_by_text("lag", exact=True)).to_be_visible()
    resolved = await console.act("Resolve: W1-1", "ada", WHY, state)
    assert (resolved["phase"], resolved["champion"]) == ("finished", "ada")
    assert await console.last_logged() == ("bracket.resolve", "ticket 7")
    fields = {"Outcome": "1", re.compile("Score of .bo"): "3"}
    assert (await console.act("Amend: W1-1", "ada", fields, state))["champion"] == "bo"
    await expect(console.page.locator(".champion")).to_have_text("bo Diddley")
    assert (await console.act("Settle", "bo", {}, state))["phase"] == "settled"


async def test_a_table_takes_draws_and_forfeits_and_is_called_off_and_deleted(console):
    state = partial(console.call, "bracket.get", bracket="group")
    await console.call("submit", board="arcade", player="d", name="Dee", score=1)
    await console.open("brackets")
    await console.button("New bracket").click()
    await console.fill({"ID": "group", "Format": "round_robin", "Entrants": "a\nb\n\n c \n"})
    await console.find("dee", "d")
    await console.submit()
    await expect(console.problem).to_contain_text(re.compile("Nobody has played.*a, b, c$"))
    await console.fill({"have not played": True})
    await console.confirm()
    await expect(console.page.get_by_role("link", name="Dee d")).to_be_visible()
    await console.act("Report: R1-1", "group", {"Outcome": "2"}, state)
    drawn, forfeited, *_ = (await console.act("Report: R1-2", "c", {"Outcome": "3"}, state))[
        "matches"
    ]
    assert (drawn["draw"], forfeited["forfeit"]) == (True, forfeited["players"][:1])
    assert (await console.act("Call off", "group", SURE, state))["phase"] == "cancelled"
    listed = partial(console.call, "bracket.list", prefix="group")
    assert (await console.act("Delete bracket", "group", SURE, listed))["brackets"] == []


async def test_play_goes_on_beside_a_dispute_and_ahead_of_the_schedule(console):
    page, state = console.page, partial(console.call, "bracket.get", bracket="laps")
    terms = {"format": "round_robin", "entrants": [*"abcd"], "order": "asc"}
    await console.call("bracket.create", bracket="laps", **terms)
    await console.call("bracket.dispute", bracket="laps", match="R1-1", player="a")
    await console.open("")
    await page.get_by_role("link", name="A dispute waits for a ruling").click()
    await expect(page.get_by_text("Running, with a dispute")).to_be_visible()
    await expect(page.locator('[data-match="R1-1"]')).to_have_attribute("data-status", "paused")
    await expect(page.get_by_role("button", name="Report: R1-1")).to_have_count(0)
    await console.act("Report: R1-2", "laps", {"Outcome": "0"}, state)
    matches = (await console.act("Report: R3-1", "laps", {"Outcome": "0"}, state))["matches"]
    assert [each["match"] for each in matches if each["status"] == "done"] == ["R1-2", "R3-1"]


async def test_a_used_id_makes_no_new_bracket(console):
    await console.call("bracket.create", bracket="cup")
    await console.open("brackets")
    await console.button("New bracket").click()
    await console.fill({"ID": "cup"})
    await console.submit()
    await expect(console.problem).to_contain_text("already")


async def test_an_amendment_starts_from_the_result_and_names_what_it_changes(console):
    await console.call("bracket.create", bracket="cup", entrants=["ada", "bo", "cy", "di"])
    await console.call("bracket.report", bracket="cup", match="W1-1", scores=[2, 1])
    await console.open("brackets/cup")
    await console.button("Amend: W1-1").click()
    home, away = (re.compile(f"Score of .{player}") for player in ("ada", "di"))
    await expect(console.dialog.get_by_label(home)).to_have_value("2")
    await expect(console.dialog.get_by_label(away)).to_have_value("1")
    await expect(console.dialog).not_to_contain_text("W2-1")

    await console.fill({"Outcome": "1"})
    await expect(console.dialog).to_contain_text(re.compile("get other players.*W2-1"))
    await console.submit()
    await expect(console.problem).to_contain_text("scores do not fit")
    await console.fill({away: "3"})
    await console.confirm()
    amended, _, final = (await console.call("bracket.get", bracket="cup"))["matches"]
    assert (amended["scores"], final["players"]) == ([2, 3], ["di", None])


async def test_namesakes_in_a_match_are_told_apart(console):
    entrants = [{"player": player, "name": "Anna"} for player in ("u1", "u2")]
    await console.call("bracket.create", bracket="cup", entrants=entrants)
    await console.open("brackets/cup")
    await console.button("Report: W1-1").click()
    wins = console.dialog.get_by_role("option", name="wins")
    await expect(wins).to_have_text([re.compile("Anna.*u1"), re.compile("Anna.*u2")])


async def test_an_entrant_is_removed_before_the_start(console):
    state = partial(console.call, "bracket.get", bracket="cup")
    await console.call("bracket.create", bracket="cup")
    for player in ("ada", "bo", "cy"):
        await console.call("bracket.register", bracket="cup", player=player)
    await console.open("brackets/cup")
    left = (await console.act("Remove: bo", "bo", {}, state))["standings"]
    assert [place["player"] for place in left] == ["ada", "cy"]
    await console.call("bracket.seal", bracket="cup")
    await expect(console.page.get_by_text("report their matches as forfeits")).to_be_visible()
    await expect(console.button("Remove: ada")).to_have_count(0)
