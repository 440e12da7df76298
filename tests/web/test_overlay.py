"""The overlay for streams."""

import re
from datetime import timedelta

import pytest
from playwright.async_api import expect

from tests.web.arena import IS_WHOLE, NAMES, NOW

pytestmark = pytest.mark.asyncio(loop_scope="session")

TERMS = {"duration": "1h", "join_required": False, "public": True}


async def open_overlay(stage, route, width=800, height=600):
    await stage.page.set_viewport_size({"width": width, "height": height})
    await stage.open(route, "/overlay")


async def test_it_stays_blank_until_its_tournament_exists(page, stage):
    await page.clock.install()
    async with page.expect_console_message(lambda message: "later" in message.text):
        await open_overlay(stage, "tournaments/later")
    await expect(page.locator(".frame")).to_be_hidden()
    await stage.game.tournament_create("later", "live-later", **TERMS)
    await stage.game.submit(score=1, player="ada", tournament="later")
    await page.clock.fast_forward(3000)
    await expect(page.locator(NAMES)).to_have_text(["ada"])


async def test_an_error_goes_to_the_log_and_not_to_the_audience(page, stage):
    for route in "boards/secret?theme=dark", "boards/crowd?token=wrong", "what":
        async with page.expect_console_message(lambda message: "rankwire-board" in message.text):
            await open_overlay(stage, route)
        await expect(page.locator(".frame")).to_be_hidden()


async def test_it_says_whether_play_is_upcoming_open_or_over(page, site):
    site.configure("[boards.b]").start("--store", "memory://", "--clock", NOW.isoformat())
    header, start = page.locator("header"), NOW + timedelta(minutes=5)
    async with site.client() as game:
        await game.tournament_create("cup", "b", starts_at=start.isoformat(), **TERMS)
        await page.clock.set_fixed_time(NOW)
        await page.goto(f"{site.url}/overlay#/tournaments/cup")
        await expect(header).to_contain_text(re.compile(r"Upcoming\s*Starts in 5:00"))
        await game.clock_set(start.isoformat())
        await page.clock.set_fixed_time(start)
        await expect(header).to_contain_text(re.compile(r"Open\s*Ends in 1:00:00"))
        await game.submit(score=1, player="ada", tournament="cup")
        await game.clock_set((start + timedelta(hours=1)).isoformat())
        await expect(header).to_contain_text("Closed")

    site.kill()
    await expect(page.locator(".stale")).to_be_visible()
    await expect(page.get_by_text("connect")).to_have_count(0)
    await expect(page.locator(NAMES)).to_have_text(["ada"])


async def test_a_bracket_has_round_names_results_and_a_count_of_the_rest(page, stage):
    await stage.game.bracket_create("cup", entrants=[*"abcdefgh"], public=True)
    await open_overlay(stage, "brackets/cup?limit=3")
    await expect(page.get_by_text("Quarterfinals")).to_have_count(3)
    await expect(page.get_by_text("and 1 more")).to_be_visible()
    for match in "W1-1", "W1-2":
        await stage.game.bracket_report("cup", match, scores=[3, 1])
    await expect(page.locator("[data-status=done] .tally")).to_have_text(["3", "1"])
    await expect(page.get_by_text("and 1 more")).to_be_visible()


async def test_a_table_keeps_the_results_of_the_round_before(page, arena):
    await page.goto(f"{arena.url}/overlay#/brackets/swiss")
    for status, round in ("ready", "Round 2"), ("done", "Round 1"):
        await expect(page.locator(f"[data-status={status}]")).to_contain_text([round, round])


@pytest.mark.parametrize("route", ["brackets/cup", "tournaments/cup"])
async def test_nothing_is_cut_off_at_any_size(page, stage, route):
    title, players = "The Grand Winter Championship " * 4, [f"p{n}" for n in range(32)]
    await stage.game.bracket_create("cup", entrants=players, title=title, public=True)
    await stage.game.tournament_create("cup", "live-cup", title=title, **TERMS)
    for player in players:
        await stage.game.submit(score=1, player=player, tournament="cup")
    for size in (800, 600), (400, 300), (1920, 1080):
        await open_overlay(stage, route, *size)
        await expect(page.locator(".match, tbody tr").nth(3)).to_be_visible()
        await expect(page.locator(".frame")).to_be_in_viewport(ratio=1)


async def test_text_grows_with_the_source(page, stage):
    await stage.submit("crowd", ["Ada"])
    for width in 460, 1840:
        await open_overlay(stage, "boards/crowd?limit=1", width, 1080)
        await expect(page.locator(NAMES)).to_have_css("font-size", f"{width // 23}px")


async def test_a_long_title_is_shown_in_full(page, stage):
    title = "Winter Championship of the Northern Isles"
    await stage.game.tournament_create("cup", "live-cup", title=title, **TERMS)
    await open_overlay(stage, "tournaments/cup", 400, 600)
    heading = page.get_by_role("heading", name=title).get_by_text(title)
    await expect(page.get_by_role("timer")).to_be_visible()
    assert await heading.evaluate(IS_WHOLE)


async def test_a_named_season_says_when_it_is_over(page, stage):
    await stage.submit("odd", ["Ada"])
    await open_overlay(stage, "boards/odd?season=s1")
    await expect(page.locator(NAMES)).to_have_text(["Ada"])
    await expect(page.get_by_text("Closed")).to_have_count(0)
    await stage.game.season_roll("odd", "s1")
    await expect(page.get_by_text("Closed")).to_be_visible()
