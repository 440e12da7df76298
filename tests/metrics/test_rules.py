"""The pure functions, against a naive model."""

import random
from datetime import UTC, datetime
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankwire.protocol import to_ms
from rankwire.server.metrics import MetricEvent, Window, rank_events, resolve_window
from tests.support import refused

AGGREGATES = ["sum", "max", "min", "count", "latest"]


def model(events, window, aggregate, order, ties, scope):
    inside = [e for e in events if e.scope == scope and window.start <= e.at < window.end]
    rows = []
    for player in {event.player for event in inside}:
        own = sorted((e for e in inside if e.player == player), key=lambda e: e.at)
        values = [event.value for event in own]
        score = {
            "sum": float(sum(Fraction(str(value)) for value in values)),
            "max": max(values),
            "min": min(values),
            "count": len(values),
            "latest": values[-1],
        }[aggregate]
        name = [None, *(event.name for event in own if event.name)][-1]
        place = (
            -score if order == "desc" else score,
            own[0].at * (ties == "first_event"),
            int(player),
        )
        rows.append((place, player, score, name, len(own), own[-1].at))
    leads = [row[0][0] for row in sorted(rows)]
    return [(leads.index(p[0]) + 1, leads.count(p[0]) > 1, *rest) for p, *rest in sorted(rows)]


@given(
    st.lists(
        st.builds(
            MetricEvent,
            st.sampled_from(["1", "2", "10", "33"]),
            st.sampled_from([0, 1, 2, -1, 0.1, 0.2, 0.7, 1e16, -1e16, 5e-324]),
            st.integers(-5, 5),
            st.sampled_from([None, "A", "B"]),
            st.sampled_from(["", "", "DE"]),
        ),
        max_size=30,
    ),
    st.builds(Window, st.integers(-6, 0), st.integers(0, 6)),
    st.sampled_from(AGGREGATES),
    st.sampled_from(["desc", "asc"]),
    st.sampled_from(["none", "first_event", "player"]),
    st.sampled_from(["", "DE"]),
)
def test_a_ranking_agrees_with_the_model(events, window, aggregate, order, ties, scope):
    entries = rank_events(events, window, aggregate=aggregate, order=order, ties=ties, scope=scope)
    found = [(e.rank, e.tied, e.player, e.score, e.name, e.submits, e.updated_at) for e in entries]
    assert found == model(events, window, aggregate, order, ties, scope)


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([0.1] * 10, 1),
        ([0.1, 0.7], 0.8),
        ([1e15, 0.1, -1e15], 0.1),
        ([1e9, 0.0000001, -1e9], 0.0000001),
        ([1e100, 1, -1e100], 1),
        ([1e308, 1e308, -1e308], 1e308),
        ([2**53 - 1, 1, 1, 1], 2**53 + 2),
        ([-0.0, 0.5, -0.5], 0),
    ],
)
def test_a_sum_does_not_depend_on_the_order_of_events(values, total):
    for seed in range(10):
        shuffled = random.Random(seed).sample(values, len(values))
        [entry] = rank_events(MetricEvent("ada", value, 0) for value in shuffled)
        assert entry.score == total


def test_the_pure_function_has_no_page_limit():
    assert len(rank_events(MetricEvent(n, n, 0) for n in range(2500))) == 2500


def test_windows_are_half_open_and_follow_their_zone():
    week = resolve_window("weekly", datetime(2024, 12, 31, tzinfo=UTC))
    assert week == resolve_window({"start": "2024-12-30T00:00Z", "end": "2025-01-06T00:00Z"})
    edges = week.start - 1, week.start, week.end - 1, week.end
    assert list(map(week.contains, edges)) == [False, True, True, False]
    assert resolve_window("daily", "2027-01-04T20:00Z", "Asia/Tokyo").start == to_ms(
        "2027-01-04T15:00Z"
    )
    assert resolve_window("monthly", -1).end == 0
    assert resolve_window("all-time").contains("0001-01-01T00:00Z")


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: resolve_window("dayly", 0), "did you mean 'daily'"),
        (lambda: resolve_window("daily"), "needs `now`"),
        (lambda: resolve_window("daily", 0, "Mars"), "no time zone"),
        (lambda: resolve_window("monthly", "9999-12-31T00:00Z"), "too near"),
        (lambda: resolve_window({"start": 2, "end": 1}), "ends before"),
        (lambda: resolve_window({"start": 2}), "`start` and `end`"),
        (lambda: rank_events([], aggregate="mean"), "aggregate cannot be"),
        (lambda: rank_events([MetricEvent("", 1, 0)]), "player's id"),
        (lambda: rank_events([MetricEvent("a", float("nan"), 0)]), "finite"),
        (lambda: rank_events([MetricEvent("a", True, 0)]), "finite"),
        (lambda: rank_events([MetricEvent("a", 1, "yesterday")]), "not a time"),
    ],
)
def test_bad_input_is_named(call, complaint):
    with refused("bad_request", complaint):
        call()
