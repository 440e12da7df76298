"""Requests made from the op table, and a config with one of everything for them to act on."""

import tomllib
from functools import cache

from msgspec.inspect import type_info

from rankwire.protocol import OPS

from .fuzz import Values

CONFIG = tomllib.loads("""
[boards]
plain = { submit = "player", public = true, ranks = "dense", metadata = { type = "object" } }
exact = { score = "int64", operator = "increment", order = "asc", ties = "earliest", max_score = 9 }
manual = { season = { manual = true }, rewards = [{ ranks = [1, 3], payload = 1 }] }
daily = { season = { calendar = "daily", keep = 2 }, all_time = true, operator = "decrement" }
seated = { season = { every = "36h" }, buckets = { size = 2, assign = "skill" } }
"tier-*" = { operator = "increment" }

[tournaments]
friday = { board = "plain", cron = "0 0 * * *", timezone = "Europe/Berlin", duration = "23h" }

[leagues]
ladder = { divisions = ["tier-1", "tier-2"], promote = 1, relegate = 1 }

[metrics]
xp = { aggregates = ["sum", "max", "min", "count", "latest"], timezone = "America/New_York" }

[ratings]
elo = { algorithm = "elo", board = "skill", decay = { after = "1d", amount = 25 } }
glicko = { algorithm = "glicko2" }
teams = { algorithm = "openskill" }
""")

_PLAYERS = ["1", "2", "3", "4"]
_NOW = 1_799_020_800_000  # as the `clock` fixture starts
_TIMES = [_NOW + hours * 3_600_000 for hours in (-30, 0, 1, 30, 200)]
USUAL = {
    "board": ["plain", "plain", "exact", "manual", "daily", "seated", "tier-1", "skill"],
    "tournament": ["friday", "cup"],
    "league": ["ladder"],
    "division": ["tier-1", "tier-2"],
    "metric": ["xp"],
    "pool": ["elo", "glicko", "teams"],
    "bracket": ["a", "a", "b", "b", "c", "d"],
    "match": ["1", "2", "W1-1", "W1-1", "W1-1", "W1-2", "R1-1"],
    "teams": [[["1"], ["2"]], [["3"], ["1"]], [["1", "2"], ["3", "4"]]],
    "ranks": [[1, 2], [1, 1]],
    "scores": [[2, 1], [0, 0]],
    "entrants": [_PLAYERS, _PLAYERS[:2], _PLAYERS[:3], None],
    "season": ["", "current", "s1", "2027-01-04"],
    "expected": ["s0", "s1", "s2"],
    "settings": [{}, {"order": "asc"}, {"ranks": "dense"}, {"season": {"manual": True}}],
    "text": ["1", "a"],
    "view": ["v1", "v2"],
    "cron": ["0 * * * *"],
    "timezone": ["Asia/Kolkata"],
    **{name: ["1h"] for name in ("duration", "dispute_window", "reminders[]")},
    **dict.fromkeys(("player", "players[]", "winner"), _PLAYERS),
    **dict.fromkeys(("at", "now", "start", "end", "starts_at", "ends_at", "until"), _TIMES),
    **{name: [0] for name in ("seq", "ack")},
}

# So that there is something for later requests to find.
OPENING = [
    {"op": "bracket.create", "bracket": "a", "entrants": _PLAYERS, "dispute_window": "1h"},
    {"op": "bracket.create", "bracket": "b", "entrants": _PLAYERS[:2], "format": "double"},
    {"op": "bracket.create", "bracket": "c", "capacity": 4},
    {"op": "tournament.create", "tournament": "cup", "board": "plain", "ends_at": _TIMES[-1]},
    {"op": "rating.prepare", "pool": "elo", "match": "1", "teams": [["1"], ["2"]]},
]

_EXPECTED = {
    "board",
    "player",
    "players",
    "score",
    "delta",
    "entrants",
    "winner",
    "ends_at",
    "format",
}

_shape = cache(type_info)


def odd_request(rng, op):
    values = Values(rng, USUAL, oddness=rng.choice([0, 0.1, 0.3]))
    if op.name == "subscribe":
        watched = rng.choice([each for each in OPS.values() if each.reads])
        fields = odd_request(rng, watched) | {"to": watched.name, "diff": rng.random() < 0.5}
    else:
        fields = values.fields_of(_shape(op.request), _EXPECTED | {op.name.partition(".")[0]})
    fields.pop("id", None)
    return fields | {"op": op.name}
