"""Two servers live the same life. One reloads a new config, and the other restarts on it."""

import copy
import tomllib
from contextlib import AsyncExitStack

import pytest
from msgspec import to_builtins

from rankwire.protocol import RankwireError, parse
from rankwire.server import ManualClock
from rankwire.server.config import load_config
from rankwire.server.serving import serve
from rankwire.server.store import MemoryStore
from tests.conftest import SECRETS, Hosted
from tests.support import world

START = "2027-01-04T00:00:00Z"
BEFORE = tomllib.loads(
    world.TOML
    + """
[boards."level-*"]
[boards.bronze]
[boards.daily]
season = { calendar = "daily" }
[tournaments.fixed]
board = "b"
starts_at = 2027-01-04T00:00:00Z
duration = "2h"
"""
)
PRIZE = [{"ranks": [1, 1], "payload": "prize"}]
CUP = {"board": "b", "starts_at": START, "duration": "1h"}
EDITS = {
    "a new board": {"boards.new": {"order": "asc"}},
    "a board's looks": {"boards.b.title": "B", "boards.b.public": True, "boards.b.max_score": 5},
    "ranks": {"boards.b.ranks": "dense", "boards.level-*.ranks": "dense"},
    "a family": {"boards.level-*.max_score": 5, "boards.level-2*": {"order": "asc"}},
    "no family": {"boards.level-*": None},
    "a table for a defined board": {"boards.made": {"title": "Declared"}},
    "a schedule": {"boards.level-*.season": {"calendar": "daily"}},
    "no schedule": {"boards.daily.season": None},
    "rewards": {"boards.daily.rewards": PRIZE, "boards.weekly.rewards": PRIZE},
    "retention": {"boards.weekly.season": {"manual": True, "delete_after": "1h"}},
    "no board": {"boards.daily": None, "boards.weekly": None},
    "tournaments": {"tournaments.new": CUP | {"rewards": PRIZE}, "tournaments.fixed.attempts": 1},
    "no tournament": {"tournaments.fixed": None},
    "a division": {"leagues.ladder.divisions": ["gold", "silver", "bronze"]},
    "a new league": {"boards.new": {}, "leagues.new": {"divisions": ["new", "bronze"]}},
    "no league": {"leagues.ladder": None, "boards.gold": None, "boards.silver": None},
    "metrics": {
        "metrics.xp.aggregates": ["sum", "max"],
        "metrics.xp.order": "asc",
        "metrics.new": {},
    },
    "no metric or pool": {"metrics.xp": None, "ratings.p": None},
    "pools": {"ratings.brought.board": "new", "ratings.new": {"algorithm": "glicko2"}},
    "decay": {"ratings.p.decay": {"after": "1h", "amount": 10}},
    "limits": {"limits": {"top_default": 1, "name_length": 2, "events_kept": 3}},
}
BOARDS = ("b", "new", "made", "daily", "weekly", "level-1", "level-2", "level-own", "bronze")
WRITES = [
    *({"op": "submit", "board": each, "score": 7, "player": "cy"} for each in BOARDS),
    *({"op": "submit", "board": "b", "score": 2, "player": "dee", "name": n} for n in ("D", "Dee")),
    *(
        {"op": "submit", "board": "b", "score": 4, "player": "cy", "tournament": t}
        for t in ("fixed", "new")
    ),
    {"op": "submit", "board": "level-own", "score": 7, "player": "dee", "name": "Dee"},
    *({"op": "submit", "league": each, "score": 3, "player": "cy"} for each in ("ladder", "new")),
    *(
        {"op": "metric.record", "metric": each, "player": "cy", "value": 2}
        for each in ("xp", "new")
    ),
]
READS = [
    *({"op": op, "board": each} for each in (*BOARDS, "skill") for op in ("top", "history")),
    *({"op": "tournament.status", "tournament": each} for each in ("fixed", "new", "cup", "open")),
    *({"op": "league.me", "league": each, "player": "cy"} for each in ("ladder", "new")),
    *({"op": "metric.top", "metric": each, "aggregate": "max"} for each in ("xp", "new")),
    *({"op": "rating.get", "pool": each, "player": "ada"} for each in ("p", "new")),
    *({"op": f"{kind}.list"} for kind in ("tournament", "league", "metric", "rating")),
    {"op": "boards"},
]


def edited(edits):
    config = copy.deepcopy(BEFORE)
    for path, value in edits.items():
        *tables, key = path.split(".")
        table = config
        for name in tables:
            table = table[name]
        if value is None:
            del table[key]
        else:
            table[key] = value
    return config


async def answers(client, requests):
    found = []
    for request in map(parse, requests):
        try:
            found.append((request, to_builtins(await client.call(request))))
        except RankwireError as error:
            found.append((request, error.code, error.message))
    return found


async def life(configs, reloads):
    """Return all that a client sees after each change of the config."""
    store, clock, seen, file = MemoryStore(), ManualClock(START), [], [BEFORE]

    def read(hooks):
        return load_config(file[0]), SECRETS

    async def start(stack):
        serving = serve(*read(None), store, clock, "127.0.0.1", 0, read_again=read)
        return await Hosted(await stack.enter_async_context(serving), stack).client()

    async with AsyncExitStack() as stack:
        client = await start(stack)
        await world.live_in(client, {"ada": "Ada", "bob": "Bob"})
        await client.board_define("level-own", {"title": "Own"})
        for board in ("daily", "level-1", "level-own"):
            await client.submit(board, 7, "ada")
        await answers(client, READS)  # so that all is in memory
        for file[0] in configs:
            if reloads:
                await client.config_reload()
            else:
                await stack.aclose()
                client = await start(stack)
            for wait_ms in (0, 25 * 3_600_000):
                await client.clock_set(clock.now_ms() + wait_ms)
                seen += await answers(client, WRITES)
                events = (await client.events_list(limit=1000)).events
                seen += await answers(client, READS)
                seen.append(sorted(repr((each.type, each.data)) for each in events))
            status = await client.status()
            seen.append((status.settings, status.limits))
    return seen


@pytest.mark.parametrize("name", EDITS)
async def test_a_reload_does_what_a_restart_does(name):
    configs = [edited(EDITS[name])]
    if name.startswith("no ") and name != "no schedule":
        configs.append(BEFORE)  # the work that has waited is done now
    reloaded, restarted = await life(configs, reloads=True), await life(configs, reloads=False)
    for one, other in zip(reloaded, restarted, strict=True):
        assert one == other
