from datetime import timedelta

import pytest

from rankwire.protocol import MyBracket, TablePoints
from tests.support import refused, token


def at(hour):
    return f"2027-01-04T{hour:02}:00Z"


WINDOWS = {
    "entrants": None,
    "registration_opens_at": at(1),
    "registration_closes_at": at(4),
    "check_in_opens_at": at(3),
    "check_in_closes_at": at(5),
    "starts_at": at(6),
}


async def enter(engine, players, op="bracket_register"):
    for player in players:
        await getattr(engine, op)("c", player)


async def test_from_registration_to_the_start(driver, clock):
    engine = await driver.open(capacity=4, **WINDOWS)
    live = engine.watch(MyBracket("c", "x"))

    async def phase_at(hour):
        clock.set(at(hour))
        return (await anext(live)).phase

    assert await phase_at(0) == "upcoming"
    with refused("not_open", "opens at 2027-01-04T01:00:00Z"):
        await enter(engine, "a")
    assert await phase_at(1) == "registration"
    await enter(engine, "dzcbb")
    with refused("full", "all 4 places"):
        await enter(engine, "a")
    await enter(engine, "zz", "bracket_withdraw")
    await enter(engine, "a")
    with refused("not_open"):
        await enter(engine, "a", "bracket_check_in")

    assert await phase_at(3) == "check_in"
    with refused("not_joined"):
        await enter(engine, "z", "bracket_check_in")
    clock.set(at(4))
    await enter(engine, "abda", "bracket_check_in")
    with refused("closed"):
        await enter(engine, "z")

    assert await phase_at(5) == "sealed"
    for op in ("bracket_check_in", "bracket_withdraw"):
        with refused("closed"):
            await enter(engine, "c", op)
    assert await phase_at(6) == "running"
    assert await driver.events("started") == [
        {"bracket": "c", "players": [*"dba"], "no_shows": ["c"]}
    ]
    assert (await engine.bracket_mine("c", "c")).no_show
    assert await driver.ready() == {"W1-2": "ba"}


async def test_a_deadline_binds_before_its_timer_has_run(driver, clock):
    engine = await driver.open(entrants=None, starts_at=at(1))
    await enter(engine, "ab")
    clock.set(at(1))
    with refused("closed"):
        await enter(engine, "z")
    clock.set(at(0))
    assert await driver.ready() == {"W1-1": "ab"}


@pytest.mark.parametrize(
    ("players", "kind"), [("", "cancelled"), ("a", "cancelled"), ("ab", "started")]
)
async def test_the_timer_starts_or_cancels_it_after_the_server_was_down(
    driver, clock, players, kind
):
    engine = await driver.open(entrants=None, starts_at=at(1), reminders=["10m"])
    await enter(engine, players)
    await engine.close()
    clock.set(at(9))
    await driver.crash()
    assert (len(await driver.events(kind)), await driver.events("reminder")) == (1, [])


async def test_stale_reminders_are_skipped(driver, clock):
    engine = await driver.open(reminders=["1d", "5h", "4h", "3h", "2h"], **WINDOWS)
    clock.set(at(1))
    await enter(engine, "ab")
    clock.set(at(3))
    await enter(engine, "a", "bracket_check_in")
    await driver.crash()
    clock.set(at(4))
    sent = [
        (each["before_ms"] / 3.6e6, each["not_checked_in"])
        for each in await driver.events("reminder")
    ]
    assert sent == [(5, []), (3, ["a", "b"]), (2, ["b"])]


async def test_a_server_seals_it_and_an_admin_cancels_it(driver):
    engine = await driver.open("swiss", None, rounds=9, check_in_opens_at=at(9))
    await enter(engine, "abcd")
    with refused("not_open", "has not started"):
        await engine.bracket_report("c", "R1-1", "a")
    assert (await engine.bracket_seal("c")).phase == "running"
    assert (await driver.get()).rounds == 3
    for _ in range(2):
        assert (await engine.bracket_cancel("c")).phase == "cancelled"
    with refused("closed", "cancelled"):
        await driver.win("a")
    assert await driver.ready() == {}
    assert [each["reason"] for each in await driver.events("cancelled")] == ["admin"]


@pytest.mark.parametrize(
    ("seeding", "hook", "order"),
    [
        ("registration", None, "abc"),
        ("rating", None, "cba"),
        (
            "hook",
            lambda name, entrants: sorted(entrants, key=lambda e: abs(e.rating - 1501)),
            "bca",
        ),
        ("hook", lambda name, entrants: ["c", "c", "a"], "abc"),
        ("hook", lambda name, entrants: 1 / 0, "abc"),
    ],
)
async def test_seeding(driver, seeding, hook, order):
    engine = await driver.open(
        entrants=None, hooks={"seed_bracket": hook}, seeding=seeding, pool="p"
    )
    await engine.rating_match("p", 1, [["c"], ["a"]], [1, 2])
    await enter(engine, "abc")
    await engine.bracket_seal("c")
    assert "".join(place.player for place in (await driver.get()).standings) == order


async def test_a_player_registers_as_themselves_under_their_tokens_name(host):
    server = await host()
    backend, ada = await server.client(), await server.client(token("ada", name="Ada"))
    await backend.bracket_create("c")
    assert (await ada.bracket_register("c", name="Someone else")).registered
    with refused("forbidden"):
        await ada.bracket_register("c", "bo")
    assert [(p.player, p.name) for p in (await ada.bracket_get("c")).standings] == [("ada", "Ada")]
    with refused("not_found"):
        await (await server.client(tenant="other")).bracket_get("c")


async def test_creating_it_again_is_harmless_only_with_the_same_terms(driver, clock):
    engine = await driver.open()
    await driver.win("a")
    clock.advance(timedelta(days=1))
    await engine.bracket_create("c", "single", [*"abcd"])
    assert await driver.ready() == {"W1-2": "bc"}
    for format, entrants in [("double", [*"abcd"]), ("single", [*"abdc"]), ("single", None)]:
        with refused("conflict", "other terms"):
            await engine.bracket_create("c", format, entrants)


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ({"entrants": ["a"]}, "2 to 1024"),
        ({"entrants": range(1025)}, "1024"),
        ({"entrants": [1, "1"]}, "twice"),
        ({"format": "swis"}, "did you mean 'swiss'"),
        ({"format": "swiss", "rounds": 4}, "at most 3 `rounds`"),
        ({"format": "double", "third_place": True}, "has no `third_place`"),
        ({"format": "swiss", "points": TablePoints(1e300)}, "`points`"),
        ({"seeding": "rating"}, "needs a `pool`"),
        ({"seeding": "hook"}, "seed_bracket"),
        ({"check_in_opens_at": at(1)}, "not both"),
        ({"reminders": ["1h"]}, "give `starts_at`"),
        ({"reminders": ["soon"], "starts_at": at(1)}, "not a duration"),
        (WINDOWS | {"starts_at": at(4)}, "`check_in_closes_at` must come before `starts_at`"),
        ({"entrants": None, "starts_at": at(0)}, "would have closed"),
    ],
)
async def test_bad_terms_are_explained(driver, terms, complaint):
    with refused("bad_request", complaint):
        await driver.open(**terms)
    assert (await driver.engine.bracket_list()).brackets == []
