"""The outbox of each client, under kills, a moved clock and a failing storage."""

import json
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest

from rankwire.client import Client, Outbox
from tests.support import API_KEY, refused, until
from tests.support.relay import Relay
from tests.support.runners import LANGUAGES, Died, Runner

COINS = {"operator": "increment", "score": "int64"}


class Device:
    """One client's folder and network. Each start of the game is a new process."""

    def __init__(self, language, relay, folder, cleanup):
        self.language, self.relay, self.folder, self.cleanup = language, relay, folder, cleanup
        self.heard = []

    async def start(self, **outbox):
        self.game = await self.cleanup.enter_async_context(Runner(self.language))
        url, outbox = f"http://127.0.0.1:{self.relay.port}", {"folder": str(self.folder), **outbox}
        self.game.open("ada", url, API_KEY, outbox=outbox, on_outcome=self.heard.append)

    def submit(self, *scores, board="b"):
        each = [{"board": board, "player": "ada", "score": score} for score in scores]
        return self.game.call("ada", "submit", each)

    async def pending(self):
        return [int(fields["score"]) for fields in await self.game.pending("ada")]

    def stored(self):
        texts = filter(None, (file.read_text() for file in self.folder.glob("*.json")))
        writes = [write for text in texts for write in json.loads(text)["writes"]]
        return [json.loads(write["request"])["score"] for write in writes]

    async def has_pending(self, *scores):
        async def has():
            return await self.pending() == list(scores)

        await until(has, 30)

    async def set_online(self, is_online):
        self.relay.is_down = not is_online
        await self.relay.drop_connections()


@pytest.fixture(params=LANGUAGES)
def device_of(request, tmp_path, cleanup):
    async def device_of(server):
        relay = await cleanup.enter_async_context(Relay(lambda: int(server.url.split(":")[-1])))
        return Device(request.param, relay, tmp_path / "outbox", cleanup)

    return device_of


def has_dropped_receipts(server):
    logs = server.runtime.host.receipt_logs
    return any(logs.of(partition).index.horizon_ms for partition in range(64))


async def coins_of(server):
    return int((await (await server.client()).rank("b", "ada")).entry.score)


async def test_the_game_is_killed_at_each_step(device_of, host):
    """Run n scores 4 ** n, so the total shows how often each was applied."""
    device, saved, calls = await device_of(server := await host(COINS)), set(), []
    for run in count(1):
        await device.set_online(False)
        await device.start(die_at=run)
        calls += [device.submit(4**run), device.submit(-run, board="nope")]
        await until(lambda run=run: device.game.has_died or -run in device.stored(), 30)
        await device.set_online(True)
        await until(lambda: device.game.has_died or not device.stored(), 30)
        with suppress(Died):
            await device.game.close("ada")
            break
        saved.update(device.stored())
    assert run > 8

    total = await coins_of(server)
    applied = {4**n: total // 4**n % 4 for n in range(run + 1)}
    assert set(applied.values()) == {0, 1}
    assert all(applied[score] for score in saved if score > 0)
    told = {each["fields"]["score"]: each for each in reversed(device.heard)}
    scores = [score for n in range(1, run + 1) for score in (4**n, -n)]
    for score, call in zip(scores, calls, strict=True):
        if not call.exception():
            told[score] = call.result()[0]
    for score, outcome in told.items():
        if score > 0:  # so all earlier scores came before it, and no later one
            assert int(outcome["ok"]["score"]) == total % (4 * score)
    assert all(told[score]["error"]["code"] == "not_found" for score in saved if score < 0)


async def test_the_server_is_killed_at_each_step(device_of, site):
    site.configure('boards.b = { operator = "increment" }').start_mortal()
    await (device := await device_of(site)).start()
    await device.submit(0)
    for commits, score in [(0, 1), (1, 10)]:  # before its commit, and before its answer
        site.die_after(commits)
        device.submit(score)
        await until(lambda: site.server.poll() is not None, 30)
        await device.has_pending(score)
        await device.game.kill()
        site.start_mortal()
        await device.start()
        await until(
            lambda score=score: device.heard and device.heard[-1]["fields"]["score"] == score
        )
        await device.has_pending()
    assert [each["ok"]["score"] for each in device.heard][-1] == 11
    async with site.client() as backend:
        assert (await backend.rank("b", "ada")).entry.submits == 3


async def test_after_a_month_only_a_write_that_was_never_sent_is_applied(device_of, host, clock):
    await (device := await device_of(server := await host(COINS))).start()
    await device.submit(1)
    device.relay.is_down, device.relay.lose_reply_to = True, b""
    device.submit(10)
    await until(lambda: device.relay.connections_refused)  # so it knows that it is offline
    device.submit(100)
    await device.has_pending(10, 100)
    await device.game.kill()

    await server.runtime.journal.tail.checkpoint()
    clock.advance(timedelta(days=30))
    await until(lambda: has_dropped_receipts(server))
    await device.set_online(True)
    await device.start()
    await until(lambda: len(device.heard) == 2, 30)
    told = {each["fields"]["score"]: each for each in device.heard}
    assert (told[10]["error"]["code"], told[10]["error"]["unsure"]) == ("expired", True)
    assert int(told[100]["ok"]["score"]) == await coins_of(server) == 111


async def test_a_brief_connection_marks_only_the_start_of_a_backlog_as_sent(device_of, host, store):
    device = await device_of(await host(COINS))
    await device.set_online(False)
    await device.start()
    submitting = device.submit(*[1] * 200)
    await device.has_pending(*[1] * 200)
    store.faults = ["refused"] * 10**6
    await device.set_online(True)
    [file] = device.folder.glob("*.json")
    assert await until(lambda: file.read_text().count("sent_at"), 30) == 32
    [read] = await device.game.call("ada", "top", [{"board": "another"}])
    assert read["error"]["code"] == "not_found"  # it has not waited for the backlog
    store.faults = []
    assert [int(each["ok"]["score"]) for each in await submitting] == list(range(1, 201))


async def test_a_refusal_that_another_process_got_first_is_still_definite(device_of, host, clock):
    device = await device_of(server := await host(COINS | {"max_score": 5}))
    await (await server.client()).submit("b", 1, "ada", key="to be dropped")
    await server.runtime.journal.tail.checkpoint()
    clock.advance(timedelta(days=30))
    await until(lambda: has_dropped_receipts(server))

    await device.set_online(False)
    await device.start()
    submitting = device.submit(10)
    await until(device.stored, 30)
    [file] = device.folder.glob("*.json")
    file.unlink()  # as the other process does
    await device.set_online(True)
    [outcome] = await submitting
    assert (outcome["error"]["code"], outcome["error"]["unsure"]) == ("rejected", False)


@pytest.mark.parametrize("text", ['{"format": 2, "writes": {}}', '{"format": 1, "wri'])
async def test_an_outbox_that_cannot_be_read_is_left_alone(device_of, host, text):
    device = await device_of(await host(COINS))
    await device.set_online(False)
    await device.start()
    device.submit(1)
    await device.has_pending(1)
    [file] = device.folder.glob("*.json")
    assert json.loads(file.read_text())["format"] == 1
    await device.game.close("ada")

    file.write_text(text)
    await device.start()
    submitting = device.submit(10)
    await device.game.close("ada")
    [outcome] = await submitting
    assert not outcome["error"]["queued"]
    assert "the outbox could not save it" in outcome["error"]["message"]

    await device.set_online(True)
    await device.start()
    assert int((await device.submit(100))[0]["ok"]["score"]) == 100
    assert file.read_text() == text


async def test_a_queued_write_whose_slow_save_fails_is_saved_later(cleanup):
    relay = await cleanup.enter_async_context(Relay(lambda: None))
    relay.is_down, texts, has_timed_out = True, {}, threading.Event()

    class SlowToFail:
        def update(self, name, change):
            if (text := change(texts.get(name, ""))) and not has_timed_out.is_set():
                has_timed_out.wait(30)
                raise OSError("the disk was busy")
            texts[name] = text

    url = f"http://127.0.0.1:{relay.port}"
    client = Client(url, token=API_KEY, timeout=0.1, outbox=Outbox(SlowToFail()))
    cleanup.push_async_callback(client.close)
    with refused("unavailable") as caught:
        await client.submit("b", 7, "ada")
    assert caught.value.queued
    has_timed_out.set()
    assert [write.fields["score"] for write in await until(client.pending)] == [7]
