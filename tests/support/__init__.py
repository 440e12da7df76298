"""What the tests share: secrets, tokens, the real data, and ways to wait."""

import asyncio
import inspect
import os
import time
from contextlib import contextmanager
from pathlib import Path

import jwt
import pytest
from msgspec import inspect as kinds

from rankwire.protocol import RankwireError

ROOT = Path(__file__).parents[2]
API_KEY = "test-root-key-0123456789"
JWT_SECRET = "test-secret-0123456789-0123456789-0123456789"


def token(player="ada", ttl=3600, secret=JWT_SECRET, **claims):
    return jwt.encode({"sub": player, "exp": time.time() + ttl, **claims}, secret, "HS256")


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is not beside this checkout")
    return path


def missing(what):
    """Skips on a user's machine, and fails in CI, which is meant to have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


@contextmanager
def refused(code, match=None):
    with pytest.raises(RankwireError, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


async def refusal_of(call, text):
    """The error of a call, if it has one that says `text`."""
    try:
        await call
    except RankwireError as error:
        return error if text in error.message else None
    return None


async def until(condition, timeout=10):
    """Let the loop and other processes run until `condition()` holds, and return its value."""
    async with asyncio.timeout(timeout):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.002)


async def turns(count=50):
    """Let everything that is ready run. With a memory store, that is all there is to do."""
    for _ in range(count):
        await asyncio.sleep(0)


def any_value(kind):
    """Return a valid value of a type from `msgspec.inspect`."""
    match kind:
        case kinds.Metadata():
            return any_value(kind.type)
        case kinds.UnionType():
            return any_value(kind.types[0])
        case kinds.LiteralType():
            return kind.values[0]
        case kinds.IntType() | kinds.FloatType():
            return kind.ge or 1
        case kinds.ListType():
            return [any_value(kind.item_type)] * (kind.min_length or 1)
        case kinds.StructType():
            return {each.encode_name: any_value(each.type) for each in kind.fields if each.required}
    return {kinds.BoolType: True, kinds.DictType: {}}.get(type(kind), "x")


def standings(answer):
    return [(entry.rank, entry.player, entry.score) for entry in answer.entries]


async def grants(engine):
    """The season, player and payload of each reward so far."""
    events = (await engine.events_list(limit=1000)).events
    pages = [event.data for event in events if event.type == "rewards.granted"]
    return [(page["season"], g["player"], g["payload"]) for page in pages for g in page["grants"]]
