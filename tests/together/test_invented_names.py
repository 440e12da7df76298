"""A read of something that does not exist leaves nothing in memory, in any feature."""

import asyncio
from contextlib import suppress

import pytest
from msgspec.inspect import type_info

from rankwire.protocol import OPS, RankwireError, parse
from tests.support import any_value, token, turns, until
from tests.support.world import CONFIG, live_in

FAMILIES = {
    "boards": CONFIG["boards"] | {"x*": {"season": {"manual": True}}, "y*": {}},
    "metrics": CONFIG["metrics"] | {"x*": {}},
    "ratings": CONFIG["ratings"] | {"x*": {}},
}
REAL = {
    "board": ["b", "weekly", "gold", "skill"],
    "tournament": ["cup"],
    "league": ["ladder"],
    "metric": ["xp"],
    "pool": ["p"],
    "bracket": ["entry"],
}


def reads(n):
    """Yield every read, for invented targets and for invented parts of each real target."""
    parts = {"season": f"s{n}", "scope": f"c{n}", "player": f"p{n}", "players": [f"p{n}"]}
    parts |= {"window": {"start": n, "end": n + 1}, "now": n * 10**9}
    for op in OPS.values():
        if op.writes or not (op.reads or op.name in ("export", "player.submissions")):
            continue
        fields = op.request.__struct_fields__
        required = {
            f.encode_name: any_value(f.type) for f in type_info(op.request).fields if f.required
        }
        for target, real in ((each, REAL[each]) for each in REAL if each in fields):
            for name in (f"x{n}", f"y{n}", *real):
                for left_out in ("window", "now", "season", "scope"):
                    given = {k: v for k, v in parts.items() if k in fields and k != left_out}
                    if op.name != "tournament.status" or target == "tournament":
                        yield parse({"op": op.name, **required, target: name, **given})


async def read_all(api, n):
    for request in reads(n):
        with suppress(RankwireError):
            await api.call(request)
    await turns()


def in_memory(runtime):
    return {(at, key) for at, group in runtime.host.groups.items() for key in ["", *group.actors]}


async def test_in_a_tenant_that_has_everything(start):
    engine = await start(**CONFIG | FAMILIES)
    await live_in(engine, {"ada": "Ada", "bo": "Bo", "cy": "Cy"})
    await read_all(engine, 100)  # which loads what does exist
    before = in_memory(engine._runtime)
    await read_all(engine, 101)
    assert in_memory(engine._runtime) - before == set()


async def test_behind_a_long_run_of_reads_of_the_same_name(start):
    engine = await start(boards={"*": {}})
    await asyncio.gather(*(engine.season("invented") for _ in range(5000)))
    await turns()
    assert not engine._runtime.host.groups


async def test_in_a_tenant_that_has_nothing(start):
    engine = await start(**CONFIG | FAMILIES)
    await turns()
    before = in_memory(engine._runtime)
    await read_all(engine.tenant("invented"), 100)
    assert in_memory(engine._runtime) - before == set()


async def test_refusals_that_are_kept_for_a_repeat_count_against_the_player(host):
    server = await host(boards={"*": {}}, limits={"player_bytes": 160 * 1024})
    wire = await server.wire(None)
    for n in range(1, 60):
        await wire.ok("hello", token=token(), client="client-0123456789")
        await wire.error("submit", board=f"b{n}", score=1, seq=n, ack=n - 1)
        await wire.socket.close()
        wire = await server.wire(None)
    await until(lambda: len(server.runtime.host.groups) == 11)


@pytest.mark.parametrize("ending", ["answered", "gone", "unsubscribed", "refused write"])
async def test_however_the_request_ends(host, store, ending):
    server = await host(boards={"*": {"public": True}})
    wire = await server.wire(token())
    if ending == "gone":
        store.may_read.clear()
    requests = {
        "unsubscribed": {"op": "subscribe", "to": "top"},
        "refused write": {"op": "submit", "score": 1},
    }
    request = requests.get(ending, {"op": "top"})
    await wire.send([{"id": n, "board": f"b{n % 20}", **request} for n in range(100)])
    if ending == "gone":
        await until(lambda: len(server.runtime.host.groups) == 20)
    else:
        await asyncio.wait_for(wire.receive(lambda message: message["id"] == 99), 10)
    await wire.socket.close()
    await until(lambda: not server.runtime.host.groups and not len(server.runtime.host.actor_cache))
