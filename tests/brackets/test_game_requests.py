"""Rooms and settlements: asked for with a stable id, until they are confirmed."""

import asyncio
from collections import Counter
from itertools import count

import httpx
import pytest

from rankwire.server.brackets import _game_requests
from rankwire.server.events import _log
from rankwire.server.runtime import Duration
from tests.support import API_KEY, refused, until
from tests.support.receiver import SECRET


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(_game_requests, "RETRIES", [Duration(0.002)])


async def test_hooks_are_asked_until_they_answer(driver):
    asked, may_pay = [], asyncio.Event()

    def assign_room(event):
        asked.append((event.id, event.data["request"]))
        if len(asked) == 1:
            raise ConnectionError
        return {2: None, 3: [17]}.get(len(asked), "room-1")

    async def settle_bracket(event):
        asked.append(event.data["champion"])
        await may_pay.wait()
        return "payment-1"

    engine = await driver.open(
        "single", "ab", {"assign_room": assign_room, "settle_bracket": settle_bracket}
    )

    async def field(name):
        return getattr(await engine.bracket_mine("c", "a"), name)

    assert await until(lambda: field("room")) == "room-1"
    assert (len(asked), len(set(asked))) == (4, 1)
    await driver.win("b")
    await until(lambda: asked[-1] == "b")
    with refused("closed"):  # the prize may be on its way
        await engine.bracket_dispute("c", "W1-1", player="a")
    may_pay.set()
    [settled] = await until(lambda: driver.events("settled"))
    assert (settled["ref"], await field("phase"), await field("rank")) == (
        "payment-1",
        "settled",
        2,
    )


async def test_a_webhook_with_confirm_is_sent_an_event_until_the_op_arrives(driver, receiver):
    webhook = receiver.settings(types=["bracket.match_ready"], retries=["2ms"], confirm=True)
    engine = await driver.open(entrants="ab", config={"webhooks": [webhook]})
    await until(lambda: len(receiver.events) > 3)
    await engine.bracket_room("c", "W1-1", "r", receiver.events[0]["data"]["request"])

    async def delivered():
        return (await engine.webhook_list()).webhooks[0].delivered

    await until(delivered)
    assert len(set(receiver.ids)) == 1


async def test_rooms_that_are_not_ready_hold_up_no_other_bracket(driver, monkeypatch):
    monkeypatch.setattr(_log, "RETRYING_MAX", 3)
    hooks = {"assign_room": lambda event: "r" if event.data["bracket"] == "other" else None}
    engine = await driver.open(entrants=range(16), hooks=hooks)
    await driver.get()
    await engine.bracket_create("other", "single", ["a", "b"])

    async def room():
        return (await engine.bracket_mine("other", "a")).room

    assert await until(room) == "r"


CONFIG = """
[ratings.p]

[[webhooks]]
url = "{url}"
secret = "{secret}"
retries = ["10ms"]
confirm = true
types = ["bracket.match_ready", "bracket.finished"]
"""
START = "2027-01-04T01:00Z"


async def test_from_registration_to_settlement_through_kills_and_lost_replies(site, receiver):
    site.configure(CONFIG.format(url=receiver.url, secret=SECRET))
    receiver.answer = lambda event: "drop" if receiver.ids.count(event["id"]) == 1 else 200
    headers = {"authorization": f"Bearer {API_KEY}"}
    now, kills, lifetimes = "2027-01-04T00:00Z", 0, count(3)

    def revive():
        site.start_mortal("--clock", now).die_after(next(lifetimes))

    async def call(op, **fields):
        nonlocal kills
        while True:
            try:
                reply = (await http.post(f"{site.url}/v1/{op}", json=fields)).json()
                assert "ok" in reply, reply
                return reply["ok"]
            except httpx.TransportError:
                site.server.wait(10)
                kills += 1
                revive()

    revive()
    async with httpx.AsyncClient(headers=headers, trust_env=False) as http, asyncio.timeout(90):
        times = {"check_in_opens_at": now, "starts_at": START}
        await call("bracket.create", bracket="c", format="double", pool="p", **times)
        for player in "abcde":
            await call("bracket.register", bracket="c", player=player)
        for player in "abcd":
            await call("bracket.check_in", bracket="c", player=player)
        await call("clock.set", now=(now := START))

        answered = set()
        while (state := await call("bracket.get", bracket="c"))["phase"] != "settled":
            for event in list(receiver.events):
                # The reply to its first delivery was lost, so the game acts on the second.
                if event["id"] in answered or receiver.ids.count(event["id"]) < 2:
                    continue
                answered.add(event["id"])
                data = event["data"]
                request = {"bracket": "c", "request": data["request"]}
                if event["type"] == "bracket.finished":
                    await call("bracket.settle", **request)
                else:
                    request["match"] = data["match"]
                    await call("bracket.room", room=event["id"], **request)
                    await call("bracket.report", winner=min(data["players"]), **request)
        while (await call("rating.get", pool="p", player="a"))["games"] < 3:
            await call("events.list")
        games = [(await call("rating.get", pool="p", player=each))["games"] for each in "abcde"]

    assert (state["champion"], state["no_shows"], games) == ("a", ["e"], [3, 4, 3, 2, 0])
    asked = Counter((event["data"]["request"], event["id"]) for event in receiver.events)
    assert len(asked) == len({request for request, _ in asked}) == 7
    assert min(asked.values()) >= 2
    assert kills >= 4  # the first four lives have 18 commits, and the test waits for 26 writes
