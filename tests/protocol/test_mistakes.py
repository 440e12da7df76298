"""A request of the wrong shape gets an error that names the field and the remedy."""

import random

import msgspec
import pytest

from rankwire.protocol import OPS, RankwireError, explain_mistake, parse
from tests.support.odd_requests import odd_request

TOP, CREATE = {"op": "top"}, {"op": "bracket.create", "bracket": "b"}
METRIC = {"op": "metric.top", "metric": "m"}


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (TOP | {"limt": 1}, "top has no field 'limt'; did you mean 'limit'?"),
        (TOP | {"limit": "1"}, "`limit` must be an integer, not text"),
        (TOP | {"limit": True}, "`limit` must be an integer, not true or false"),
        (TOP | {"player": []}, "`player` must be text or an integer or null, not a list"),
        (TOP | {"offset": -1}, "`offset` must be at least 0"),
        (TOP | {"within": "buket"}, "`within` cannot be 'buket'; did you mean 'bucket'?"),
        ({"op": "league.me"}, "league.me needs the field `league`"),
        (CREATE | {"legs": 3}, "`legs` cannot be 3; choose from 1, 2"),
        (CREATE | {"rounds": 65}, "`rounds` must be at most 64"),
        (CREATE | {"title": "x" * 257}, "the length of `title` must be at most 256"),
        (CREATE | {"entrants": ["a", {}]}, "`entrants[1]` needs the field `player`"),
        (CREATE | {"points": {"wins": 1}}, "`points` has no field 'wins'; did you mean 'win'?"),
        (
            METRIC | {"window": {"start": 1.5, "end": 2}},
            "`window.start` must be an integer or text, not a number",
        ),
    ],
)
def test_the_mistake_is_named(message, said):
    with pytest.raises(RankwireError) as raised:
        parse(message)
    assert (raised.value.code, raised.value.message) == ("bad_request", said)


def test_a_mistake_far_into_a_request_is_still_located():
    with pytest.raises(RankwireError, match=r"players\[50000\]"):
        parse({"op": "subset", "players": [1] * 50_000 + [None]})


@pytest.mark.parametrize("op", [op for op in OPS.values() if op.http], ids=lambda op: op.name)
def test_a_request_that_msgspec_accepts_has_no_mistake(op):
    rng = random.Random(0)
    for fields in (odd_request(rng, op) for _ in range(30)):
        try:
            msgspec.convert(fields, op.request)
        except ValueError:
            continue
        assert explain_mistake(fields, op) is None
