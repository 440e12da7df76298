"""A date in a metric's window means that whole day, in the metric's time zone."""

from rankwire.protocol import Span, to_ms
from tests.support import refused


async def test_dates_are_whole_days_in_the_metrics_zone(start):
    engine = await start(metrics={"xp": {"timezone": "Europe/Berlin"}})
    for value, at in enumerate(["27T22:59", "27T23:00", "28T21:59", "28T22:00"]):
        await engine.metric_record("xp", "ada", 10**value, at=f"2027-03-{at}:00Z")
    day = to_ms("2027-03-27T23:00:00Z"), to_ms("2027-03-28T22:00:00Z")  # it has 23 hours
    for page in (
        await engine.metric_top("xp", Span("2027-03-28", "2027-03-28")),
        await engine.metric_top("xp", "daily", now="2027-03-28"),
    ):
        assert ((page.start, page.end), page.entries[0].score) == (day, 110)
    with refused("bad_request", "ends before it starts"):
        await engine.metric_top("xp", Span("2027-03-28", "2027-03-27"))
    with refused("bad_request", "is not a time"):
        await engine.metric_top("xp", Span("2027-02-30", "2027-03-27"))
