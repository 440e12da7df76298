import asyncio
import threading

import pytest

from rankwire.protocol import ListDeliveries
from rankwire.server import ConfigError
from rankwire.server.config import load_config
from rankwire.server.events import _log
from tests.events.test_log import MANUAL, roll
from tests.support import refused, until
from tests.support.receiver import SECRET, Receiver


async def reaches(engine, **counts):
    """Wait for the first webhook to show these counts."""

    async def reached():
        info = (await engine.webhook_list()).webhooks[0]
        return all(getattr(info, name) == count for name, count in counts.items())

    await until(reached)


def seasons(receiver):
    return [event["data"]["season"] for event in receiver.events]


async def test_a_webhook_gets_the_logs_events_signed_and_in_order(start, receiver):
    engine = await start(MANUAL, webhooks=[receiver.settings(types=["season.*"])])
    await engine.submit("b", 7, "ada", name='Ada "Æ"\r\nX: y')
    await roll(engine, 20)
    await reaches(engine, delivered=20, waiting=0)
    logged = (await engine.events_list()).events
    assert receiver.ids == [event.id for event in logged]
    assert receiver.events[0] == {
        "id": logged[0].id,
        "type": "season.closed",
        "at": logged[0].at,
        "timestamp": "2027-01-04T00:00:00Z",
        "tenant": "default",
        "data": logged[0].data,
    }


@pytest.mark.parametrize(
    ("answer", "error"),
    [(500, "HTTP 500"), (302, "HTTP 302"), ("hang", "no answer within"), ("drop", "disconnected")],
)
async def test_failures_are_retried_then_shown_and_can_be_redelivered(
    start, receiver, answer, error
):
    receiver.answer = lambda event: answer
    webhook = receiver.settings(name="w", retries=["5ms", "10ms"], timeout="200ms")
    engine = await start(MANUAL, webhooks=[webhook])
    await roll(engine)
    async for page in engine.watch(ListDeliveries("w")):
        if [each.status for each in page.deliveries] == ["failed"]:
            break
    [failed] = page.deliveries
    assert (failed.attempts, failed.retry_at) == (3, None)
    assert error in failed.error
    assert receiver.ids == [failed.event] * 3

    await engine.close()
    receiver.answer = lambda event: 204
    engine = await start(MANUAL, webhooks=[webhook])
    await reaches(engine, failed=1)
    assert (await engine.webhook_redeliver("w")).count == 1
    await reaches(engine, failed=0, retrying=0, delivered=1)
    assert (await engine.webhook_redeliver("w", failed.event)).count == 1
    await reaches(engine, delivered=2)
    assert receiver.ids == [failed.event] * 5
    with refused("not_found", "did you mean 'w'"):
        await engine.webhook_redeliver("ww")


async def test_in_a_rotation_either_secret_verifies(start, receiver, monkeypatch):
    monkeypatch.setenv("OLD_SECRET", old := "whsec_" + "b2xk" * 8)
    engine = await start(MANUAL, webhooks=[receiver.settings(previous_secret_env="OLD_SECRET")])
    for count, receiver.secret in enumerate([old, SECRET], 1):
        await roll(engine)
        await reaches(engine, delivered=count, retrying=0)


async def test_one_bad_event_holds_up_no_other(start, receiver):
    receiver.answer = lambda event: 500 if event["data"]["season"] == "s1" else 200
    engine = await start(MANUAL, webhooks=[receiver.settings(retries=["1h"])])
    await roll(engine, 3)
    await reaches(engine, delivered=2, retrying=1)
    assert seasons(receiver) == ["s1", "s2", "s3"]


async def test_a_dead_endpoint_delays_neither_writes_nor_others(start, receiver):
    async with Receiver() as dead:
        dead.answer = lambda event: "hang"
        engine = await start(MANUAL, webhooks=[dead.settings(timeout="1h"), receiver.settings()])
        await roll(engine, 5)
        await until(lambda: len(receiver.events) == 5)
        assert seasons(dead) == ["s1"]
        await engine.close()


async def test_events_wait_in_the_log_while_an_endpoint_is_down(start, receiver, monkeypatch):
    monkeypatch.setattr(_log, "RETRYING_MAX", 3)
    receiver.answer = lambda event: 503
    engine = await start(MANUAL, webhooks=[receiver.settings(name="w", retries=["1h"])])
    await roll(engine, 10)
    await reaches(engine, retrying=3, waiting=7)
    first = await engine.webhook_deliveries("w", limit=2)
    rest = await engine.webhook_deliveries("w", cursor=first.next)
    assert len(first.deliveries + rest.deliveries) == 3
    receiver.answer = lambda event: 200
    await engine.webhook_redeliver("w")
    await reaches(engine, delivered=10, retrying=0, waiting=0)


async def test_what_the_log_drops_undelivered_is_counted(start, receiver):
    receiver.answer = lambda event: 500
    engine = await start(
        MANUAL, webhooks=[receiver.settings(retries=[])], limits={"events_kept": 2}
    )
    await roll(engine, 5)
    await reaches(engine, failed=2, expired=3, waiting=0)


async def test_a_name_keeps_a_webhooks_place_and_a_new_one_starts_afresh(start, receiver):
    async with Receiver() as old, Receiver() as added:
        old.answer = lambda event: "hang"
        engine = await start(MANUAL, webhooks=[old.settings(name="backend")])
        await roll(engine)
        await until(lambda: old.events)
        await engine.close()
        webhooks = [receiver.settings(name="backend"), added.settings()]
        engine = await start(MANUAL, webhooks=webhooks)
        await until(lambda: receiver.events)
        await roll(engine)
        await until(lambda: added.events and len(receiver.events) == 2)
        assert (seasons(receiver), seasons(added)) == (["s1", "s2"], ["s2"])
        assert receiver.ids[0] == old.ids[0]


async def test_a_webhook_can_be_for_one_tenant(start, receiver):
    engine = await start(MANUAL, webhooks=[receiver.settings(tenant="other")])
    await roll(engine)
    await roll(engine.tenant("other"))
    await reaches(engine.tenant("other"), delivered=1)
    assert [event["tenant"] for event in receiver.events] == ["other"]
    assert (await engine.webhook_list()).webhooks == []


async def test_an_async_handler_gets_the_same_events_and_is_retried(start):
    seen = []

    async def on_event(event):
        seen.append(event)
        if len(seen) == 1:
            raise OSError("the bank is away")

    engine = await start(MANUAL, hooks={"on_event": on_event})
    await roll(engine)
    await reaches(engine, retrying=1)
    await engine.webhook_redeliver("on_event")
    await reaches(engine, delivered=1)
    assert seen == (await engine.events_list()).events * 2


async def test_a_plain_handler_may_block(start):
    entered, release = threading.Event(), threading.Event()
    engine = await start(
        MANUAL, hooks={"on_event": lambda event: entered.set() or release.wait(20)}
    )
    await roll(engine)
    await asyncio.to_thread(entered.wait)
    await engine.submit("b", 1, "ada")
    release.set()
    await reaches(engine, delivered=1)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"url": None}, r"webhooks\[1\] needs the setting url"),
        ({"url": "example.com/hook"}, "url: give a whole URL"),
        ({"url": "http://127.0.0.1:99999"}, "url: give a whole URL"),
        ({"url": "file:///etc/passwd"}, "url: give a whole URL"),
        ({"secret": None}, "secret: give it, or secret_env"),
        ({"secret": "hunter2-hunter2-hunter2-hunter2"}, "secret: .*openssl rand"),
        ({"secret": "whsec_" + "A" * 31}, "secret: .*24 or more random bytes"),
        ({"secret": None, "secret_env": "NO_SUCH_VARIABLE"}, "the environment has no"),
        ({"previous_secret": "hunter2"}, "previous_secret: .*openssl rand"),
        ({"previous_secret_env": "NO_SUCH_VARIABLE"}, "previous_secret_env: the environment"),
        ({"types": ["season.close"]}, "did you mean 'season.closed'"),
        ({"types": []}, "would send nothing"),
        ({"retries": ["soon"]}, r"retries\[1\]: .* not a duration"),
    ],
)
def test_a_senseless_webhook_is_refused_without_showing_its_secret(changes, complaint):
    webhook = {"url": "http://127.0.0.1/hook", "secret": SECRET} | changes
    with pytest.raises(ConfigError, match=complaint) as caught:
        load_config({"webhooks": [{key: v for key, v in webhook.items() if v is not None}]})
    assert "hunter2" not in str(caught.value)


def test_webhooks_need_distinct_names_which_leave_out_credentials():
    webhook = {"url": "http://me:pw@127.0.0.1/hook?token=t", "secret": SECRET}
    assert load_config({"webhooks": [webhook]}).endpoints[0].name == "http://127.0.0.1/hook"
    with pytest.raises(ConfigError, match=r"webhooks\[2\].name: .* is taken"):
        load_config({"webhooks": [webhook, webhook]})


async def test_a_handler_that_awaits_something_cancelled_has_merely_failed(start):
    async def on_event(event):
        raise asyncio.CancelledError

    engine = await start(MANUAL, hooks={"on_event": on_event})
    await roll(engine, 3)
    await reaches(engine, retrying=3, waiting=0)
