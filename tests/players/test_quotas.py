"""The server limits how much one player can store, and how many things they can create."""

import asyncio
import random
from collections import defaultdict
from datetime import timedelta

import pytest

from tests.support import refused, token
from tests.support.stores import contents

KIB = 1024
OPEN = {"submit": "player", "operator": "set"}
FAMILIES = {
    "level-*": OPEN,
    "seated-*": OPEN | {"buckets": {"size": 5}},
    "hourly-*": OPEN | {"season": {"every": "1h"}, "all_time": True},
    "arcade": OPEN,
}
UNHURRIED = {"rate": 1e6, "rate_burst": 10**6}


async def stored_bytes(server, store):
    await server.runtime.journal.tail.checkpoint()
    return sum(len(k) + len(v) for rows in store._spaces.values() for k, v in rows.items())


def blob(n):
    return f"{n:08}" * 1000


async def flood(server, method):
    """Send one player's writes, each of which stores more, until one is refused."""
    wire = await server.wire(token())
    for n in range(20_000):
        fields = {"score": n, "metadata": blob(n)}
        if method == "keys":
            fields |= {"key": f"k{n}"}
        elif method == "bare keys":
            fields = {"score": n, "key": f"k{n}"}
        elif method == "clients":
            await wire.ok("hello", token=token(), client=f"client-{n:012}")
            fields |= {"seq": 1}
        elif method == "records":
            fields |= {"season": f"s{n}"}
        if "error" in (reply := await wire.request("submit", board="b", **fields)):
            return n, reply["error"]
    raise AssertionError("nothing was refused")


@pytest.mark.parametrize("method", ["keys", "bare keys", "clients", "records"])
async def test_the_bytes_that_a_player_stores_are_bounded(host, store, clock, method):
    server = await host(OPEN, limits={"player_bytes": 96 * KIB} | UNHURRIED)
    _, error = await flood(server, method)
    assert (error["code"], "limits.player_bytes" in error["message"]) == ("rate_limited", True)
    assert 30 * KIB < await stored_bytes(server, store) < 110 * KIB

    await (await server.client(token("bo"))).submit("b", 1, metadata=blob(1), key="k")
    await (await server.client()).submit("b", 1, "ada", metadata=blob(1), key="k")
    clock.advance(timedelta(milliseconds=error["retry_after_ms"] + 1))
    await (await server.wire(token())).ok("submit", board="b", score=1, key="later")


async def test_a_retry_stays_safe_past_the_quota(host):
    server = await host(OPEN, limits={"player_bytes": 256 * KIB} | UNHURRIED)
    accepted, _ = await flood(server, "keys")

    wire = await (await host(OPEN)).wire(token())
    for n in (1, accepted - 1):
        again = await wire.ok("submit", board="b", score=n, metadata=blob(n), key=f"k{n}")
        assert (again["score"], again["replaced_metadata"]) == (n, blob(n - 1))
    entry = (await wire.ok("rank", board="b"))["entry"]
    assert (entry["score"], entry["submits"]) == (accepted - 1, accepted)


async def test_writing_over_the_same_record_uses_up_nothing(host):
    server = await host(OPEN, limits={"player_bytes": 96 * KIB} | UNHURRIED)
    ada = await server.client(token(), timeout=2)
    for n in range(300):
        answer = await ada.submit("b", n, metadata=blob(n) if n % 2 else "small")
        assert answer.replaced_metadata == ((n and ("small" if n % 2 else blob(n - 1))) or None)


@pytest.mark.parametrize("family", ["level", "seated", "hourly"])
async def test_a_guest_who_founds_all_they_can_blocks_nobody_else(host, family):
    tables = {"boards": FAMILIES, "limits": {"player_boards": 2}}
    guest = await (await host(**tables)).client(token("guest"))
    for n in "12":
        await guest.submit(f"{family}-{n}", 1)

    server = await host(**tables)
    guest, bo, admin = [await server.client(each) for each in (token("guest"), token("bo"))] + [
        await server.client()
    ]
    with refused("full", "alone on 2 boards.*limits.player_boards"):
        await guest.submit(f"{family}-3", 1)
    await bo.submit(f"{family}-3", 1)
    await guest.submit(f"{family}-3", 1)
    await bo.submit(f"{family}-1", 1)
    await guest.submit(f"{family}-4", 1)
    with refused("full"):
        await guest.submit(f"{family}-5", 1)
    await admin.board_reset(f"{family}-4")
    await admin.top(f"{family}-4")
    await guest.submit(f"{family}-5", 1)


async def test_a_board_is_shared_also_by_a_score_in_another_season(host, clock):
    server = await host(boards=FAMILIES, limits={"player_boards": 1})
    ada, bo = await server.client(token()), await server.client(token("bo", scopes=["DE"]))
    await ada.submit("hourly-1", 1)
    clock.advance(timedelta(hours=1))
    await bo.submit("hourly-1", 1, scope="DE")
    await ada.submit("hourly-2", 1)


async def test_writes_sent_at_once_cannot_pass_the_cap(host):
    server = await host(boards=FAMILIES, limits={"player_boards": 5, "player_lists": 5})
    clients = [await server.client(token()) for _ in range(4)]
    writes = [
        clients[n % 4].submit(*(("arcade", 1) if n % 3 else (f"level-{n}", 1)), season=season)
        for n in range(60)
        for season in [f"s{n}" if n % 3 else None]
    ]
    results = await asyncio.gather(*writes, return_exceptions=True)
    assert sorted(getattr(each, "code", "ok") for each in results) == ["full"] * 55 + ["ok"] * 5


async def test_an_erasure_leaves_nothing_of_a_founder(host, store):
    server = await host(boards=FAMILIES)
    guest, admin = await server.client(token("wanderer")), await server.client()
    await guest.submit("level-1", 1)
    await guest.submit("level-2", 1, season="own")
    await guest.submit("hourly-1", 1)
    await admin.player_erase("wanderer")
    for board in ("level-1", "level-2", "hourly-1"):
        await admin.submit(board, 1, "bo")
    assert "wanderer" not in repr(await contents(store.dump()))


@pytest.mark.parametrize("seed", range(5))
async def test_the_caps_agree_with_a_naive_model(host, seed):
    chance, most = random.Random(seed), {"boards": 3, "lists": 4}
    server = await host(boards=FAMILIES, limits={f"player_{k}": n for k, n in most.items()})
    players = {name: await server.client(token(name)) for name in ("ada", "bo", "cy")}
    admin, founders, on = await server.client(), {}, defaultdict(set)
    for _ in range(150):
        name, season = chance.choice(list(players)), chance.choice(["", "", "a", "b", "c"])
        board = chance.choice(["arcade", *(f"level-{n}" for n in range(12))])
        places = {"boards": (board,)} if board != "arcade" else {}
        places |= {"lists": (board, season)} if season else {}
        new = {kind: place for kind, place in places.items() if place not in on}
        own = [place for place, founder in founders.items() if {founder} == on[place] == {name}]
        held = {"boards": sum(len(p) == 1 for p in own), "lists": sum(len(p) == 2 for p in own)}
        is_full = any(held[kind] >= most[kind] for kind in new) or (new and len(own) + len(new) > 4)
        if chance.random() < 0.1:
            await admin.submit(board, 1, name, season=season)
        elif is_full:
            with refused("full"):
                await players[name].submit(board, 1, season=season)
            continue
        else:
            await players[name].submit(board, 1, season=season)
            founders |= dict.fromkeys(new.values(), name)
        for place in places.values():
            on[place].add(name)
