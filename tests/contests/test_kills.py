"""A real server is killed after each commit of a close."""

import asyncio
import shutil
from itertools import count

import httpx

from rankwire.server import Engine, ManualClock
from tests.support import API_KEY, until
from tests.support.receiver import SECRET

SCOPES = ["", *(f"scope-{n:02}" for n in range(17))]  # more than one commit closes
CONFIG = """
[boards.b]
season = {{ calendar = "weekly" }}

[[webhooks]]
url = "{url}"
secret = "{secret}"
parallel = 16
"""


async def test_a_receiver_sees_one_id_for_each_close_wherever_the_server_dies(site, receiver):
    site.configure(CONFIG.format(url=receiver.url, secret=SECRET))
    async with site.start("--clock", "2027-01-04T00:00Z").client() as client:
        for scope in SCOPES:
            await client.submit("b", 7, "ada", scope=scope)
    site.stop()
    shutil.copy(database := site.folder / "rankwire.db", played := site.folder / "played")

    async def delivered(client):
        [webhook] = (await client.webhook_list()).webhooks
        return webhook.delivered == len(SCOPES)

    for commits in count():
        for leftover in site.folder.glob("rankwire.db-*"):
            leftover.unlink()
        shutil.copy(played, database)
        receiver.events.clear()
        site.start_mortal("--clock", "2027-01-04T00:00Z").die_after(commits)
        died = await dies_in_the_close(site)
        site.kill()
        (site.folder / "fuse").unlink(missing_ok=True)

        config, clock = site.folder / "rankwire.toml", ManualClock("2027-01-11T00:00Z")
        async with Engine(config, store=f"sqlite:///{database}", clock=clock) as client:
            await until(lambda: delivered(client))
            logged = (await client.events_list()).events
            histories = await asyncio.gather(*(client.history("b", scope=s) for s in SCOPES))
        seen = {(event["data"]["scope"], event["id"]) for event in receiver.events}
        assert sorted(seen) == [(event.data["scope"], event.id) for event in logged], commits
        assert [event.data["scope"] for event in logged] == SCOPES
        assert [[s.total for s in history.seasons] for history in histories] == [[1]] * len(SCOPES)
        if not died:
            break
    assert commits >= 6


async def dies_in_the_close(site):
    headers = {"authorization": f"Bearer {API_KEY}"}
    async with httpx.AsyncClient(base_url=site.url, headers=headers, trust_env=False) as http:

        async def delivered():
            [webhook] = (await http.post("/v1/webhook.list", json={})).json()["ok"]["webhooks"]
            return webhook["delivered"] == len(SCOPES)

        try:
            await http.post("/v1/clock.set", json={"now": "2027-01-11T00:00Z"})
            await until(delivered)
        except httpx.TransportError:
            return True
    return False
