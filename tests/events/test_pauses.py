"""A webhook can ask the server to slow down, or to stop."""

import asyncio
import time
from email.utils import formatdate

import pytest

from rankwire.protocol import ListWebhooks
from rankwire.server.events import _feature
from tests.events.test_log import MANUAL, roll
from tests.events.test_webhooks import reaches, seasons
from tests.support import turns, until
from tests.support.receiver import Receiver


@pytest.fixture
def real_time(monkeypatch):
    """Stops the clock that deliveries use, until a test changes `ms`."""

    class RealTime:
        ms = round(1000 * time.time())

    monkeypatch.setattr(_feature, "real_now_ms", lambda: RealTime.ms)
    return RealTime


async def info_of(engine):
    await engine.events_list()  # which waits until the log has every event
    await turns()
    return (await engine.webhook_list()).webhooks[0]


@pytest.mark.parametrize(
    ("header", "wait_s"),
    [
        ("7200", 7200),
        (lambda: formatdate(time.time() + 7200, usegmt=True), 7200),
        (lambda: time.asctime(time.gmtime(time.time() + 7200)), 7200),
        ("9" * 400, 86_400),
        *[(odd, 60) for odd in ("5", "-7200", "soon", "nan", "Sun, 06 Nov 99999 08:49:37 GMT")],
    ],
    ids=range(9),
)
async def test_retry_after_puts_off_a_retry(start, receiver, real_time, header, wait_s):
    receiver.answer = lambda event: 500
    receiver.retry_after = header() if callable(header) else header
    engine = await start(MANUAL, webhooks=[receiver.settings(name="w", retries=["1m"])])
    await roll(engine, 2)
    await reaches(engine, retrying=2, paused_until=None)
    first, _ = (await engine.webhook_deliveries("w")).deliveries
    assert (first.retry_at - real_time.ms) / 1000 == pytest.approx(wait_s, abs=20)


@pytest.mark.parametrize("status", [429, 502, 503, 504])
async def test_an_overloaded_endpoint_gets_nothing_until_it_said(
    start, receiver, real_time, status
):
    receiver.answer, receiver.retry_after = lambda event: status, "3600"
    engine = await start(MANUAL, webhooks=[receiver.settings()])
    await roll(engine, 3)
    await reaches(engine, paused_until=real_time.ms + 3_600_000, retrying=1, waiting=2)

    await engine.close()
    receiver.answer = lambda event: 200
    real_time.ms += 3_599_000
    engine = await start(MANUAL, webhooks=[receiver.settings()])
    await roll(engine)
    assert (await info_of(engine)).waiting == 3
    assert seasons(receiver) == ["s1"]
    real_time.ms += 1000  # its retry timer wakes it
    await reaches(engine, delivered=4, paused_until=None)
    assert seasons(receiver) == ["s1", "s1", "s2", "s3", "s4"]


async def test_with_no_header_pauses_double_until_a_success(start, receiver, real_time):
    statuses = iter([429, 429, 429, 200, 429])
    receiver.answer = lambda event: next(statuses)
    engine = await start(MANUAL, webhooks=[receiver.settings(retries=["1h"])])
    for pause_ms in (1000, 2000, 4000, None, 1000):
        await roll(engine)
        if pause_ms is None:
            await reaches(engine, delivered=1)
        else:
            await reaches(engine, paused_until=real_time.ms + pause_ms)
            real_time.ms += pause_ms


async def test_an_endpoint_that_is_gone_keeps_its_events_until_it_is_resumed(
    start, receiver, clock, caplog
):
    receiver.answer = lambda event: 410
    webhook = receiver.settings(name="w", retries=[])
    engine = await start(MANUAL, webhooks=[webhook])
    await roll(engine, 3)
    await reaches(engine, gone=True, retrying=1, waiting=2, failed=0)
    assert "resume it with webhook.redeliver" in caplog.text

    await engine.close()
    receiver.answer = lambda event: 200
    clock.set(clock.now_ms() + 365 * 86_400_000)
    engine = await start(MANUAL, webhooks=[webhook | {"name": "renamed"}])
    await roll(engine)
    assert len((await engine.events_list()).events) == 4
    await reaches(engine, gone=True, waiting=3, expired=0)
    assert seasons(receiver) == ["s1"]
    await engine.webhook_redeliver("renamed")
    await reaches(engine, gone=False, delivered=4)
    assert seasons(receiver) == ["s1", "s1", "s2", "s3", "s4"]


async def test_a_new_url_gets_what_a_gone_one_left(start, receiver):
    async with Receiver() as gone:
        gone.answer = lambda event: 410
        engine = await start(MANUAL, webhooks=[gone.settings(name="w")])
        await roll(engine, 2)
        await reaches(engine, gone=True, waiting=1)
        await engine.close()
    await start(MANUAL, webhooks=[receiver.settings(name="w")])
    await until(lambda: seasons(receiver) == ["s1", "s2"])


async def test_a_view_sees_a_pause_end_with_no_retry_due(start, receiver, real_time):
    receiver.answer = lambda event: 429
    engine = await start(MANUAL, webhooks=[receiver.settings(retries=["1h"])])
    await roll(engine)
    await reaches(engine, paused_until=real_time.ms + 1000)
    async with asyncio.timeout(10):
        async for page in engine.watch(ListWebhooks()):
            if page.webhooks[0].paused_until is None:
                break
            real_time.ms += 1000
    assert seasons(receiver) == ["s1"]
