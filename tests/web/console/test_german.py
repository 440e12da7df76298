"""The console in a reader's own language, time zone and number format."""

import re

import pytest
from playwright.async_api import expect

from tests.web.conftest import check_accessibility

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_refusal_is_explained_in_german(german):
    await german.open("boards/weekly")
    await german.button("Saison wechseln: weekly").click()
    await german.call("season.roll", board="weekly", expected="s1")
    await german.submit()
    english = german.problem.get_by_text("nothing was rolled")
    await expect(english).to_be_attached()
    await expect(english).to_be_hidden()
    await expect(german.problem).to_contain_text("Saison ist schon beendet")
    await german.problem.get_by_text("Technische Details").click()
    await expect(english).to_be_visible()


async def test_times_are_in_the_readers_zone(german):
    main = german.page.get_by_role("main")
    await german.call("player.ban", player="bo", until=4_070_908_800_000)
    await german.call("record.set", board="laps", player="ada", score=83_456)
    week = (await german.call("season", board="fridays"))["season"]
    await german.call("season.roll", board="fridays", expected=week)
    await german.open("audit")
    await expect(main).to_contain_text("01.01.2099, 01:00")
    await expect(main).to_contain_text("1:23,456")
    await expect(main).to_contain_text(re.compile(r"\d{4}, (19|20):00"))
    await expect(main).not_to_contain_text(":00Z")
    await german.visit("boards/fridays")
    await expect(main).to_contain_text(re.compile(r", (19|20):00 \(Teil 2\)"))
    await expect(main).not_to_contain_text(":00Z")


async def test_a_time_is_entered_as_it_is_shown(german):
    await german.call("submit", board="laps", player="ada", score=83_456)
    await german.open("boards/laps")
    await german.button("Ändern: ada").click()
    await expect(german.dialog.get_by_label("Zeit").first).to_have_value("1:23,456")
    await german.fill({"Zeit": "1:02,5"})
    await german.confirm()
    assert await german.scores("laps") == {"ada": 62_500}


async def test_a_number_that_could_mean_two_things_is_asked_about(german):
    await german.call("submit", board="arcade", player="ada", score=7)
    await german.open("boards/arcade")
    await german.button("Ändern: ada").click()
    await german.fill({"Ergebnis": "1.500"})
    await german.submit()
    await expect(german.page.locator("dialog :invalid, .toasts *").first).to_be_visible()
    assert await german.scores("arcade") == {"ada": 7}
    await check_accessibility(german.page)
    await german.dialog.get_by_role("radio", name="1500").check()
    await german.confirm()
    assert await german.scores("arcade") == {"ada": 1500}


async def test_a_new_boards_days_are_those_of_the_readers_zone(german):
    await german.open("boards")
    await german.button("Neue Rangliste").click()
    await german.fill({"ID": "days", "Saisons": "daily"})
    await expect(german.dialog.get_by_label("Zeitzone")).to_have_value("Europe/Berlin")
    await german.confirm()
    await expect(german.page.locator("time")).to_have_attribute("title", re.compile(" 00:00:00"))


READINGS = {
    "readDecimal": {
        "1.500": ["1500", "1.5"],
        "1,500": ["1.5", "1500"],
        "1,5": ["1.5"],
        "1.5": ["1.5"],
        "0,500": ["0.5"],
        "1234,567": ["1234.567"],
        "-1.234.567,25": ["-1234567.25"],
        "1,234.5": ["1234.5"],
        " 12 000 ": ["12000"],
        "1.2.3": [],
        "1e999": [],
        "-": [],
    },
    "readWhole": {"9.223.372.036.854.775.807": [str(2**63 - 1)], "1,500": [], "1.5": []},
    "readTime": {
        "1:02:03,004": ["3723004"],
        "83,4": ["83400"],
        "83": ["83000", "83"],
        "1:75": [],
    },
}
READ_ALL = """async (examples) => {
    const readers = await import("./app/console/parts/numbers.js");
    for (const [name, texts] of Object.entries(examples)) {
        for (const text in texts) texts[text] = readers[name](text);
    }
    return examples;
}"""


async def test_numbers_are_read_in_every_way_that_they_can_be_meant(german):
    await german.visit()
    assert await german.page.evaluate(READ_ALL, READINGS) == READINGS
