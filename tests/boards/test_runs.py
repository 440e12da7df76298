"""Consecutive submits share their lookups, and give what the same submits give one by one."""

import random
from datetime import timedelta
from itertools import product

import pytest

from rankwire.protocol import RankwireError
from rankwire.server import Engine, MemoryStore
from tests.support import token

BOARDS = [
    {"operator": operator, "order": order, "ties": ties, "ranks": ranks} | more
    for operator, order, (ties, ranks, more) in product(
        ["best", "set"],
        ["desc", "asc"],
        [
            ("player", "ordinal", {}),
            ("earliest", "dense", {"min_score": -2, "max_score": 3}),
            ("latest", "competition", {"season": {"every": "1m"}, "all_time": True}),
        ],
    )
]
ODD = [
    {"score": 1.5},
    {"score": 2**53},
    {"name": "Other"},
    {"name": ""},
    {"subscore": 1},
    {"metadata": {"a": 1}},
    {"ref": "match"},
    {"scope": "DE"},
    {"scopes": ["DE", ""]},
    {"at": 0},
    {"season": ""},
    {"skill": 1},
    {"player": ""},
]


async def play(board, clock, one_by_one):
    rng, store, answers = random.Random(1), MemoryStore(), []
    clock.set(0)
    async with Engine({"boards": {"b": board}}, store=store, clock=clock) as engine:
        for step in range(400):
            if rng.random() < 0.1:
                clock.advance(timedelta(seconds=4))
            player = rng.choice(["ada", "bo", 7, "-1"])
            fields = {"score": rng.randint(-3, 4), "player": player, "name": f"N{player}"}
            try:
                answer = await engine.submit("b", **fields | rng.choice(ODD + [{}] * 50))
            except RankwireError as error:
                answer = str(error)
            answers.append(answer)
            if one_by_one:
                await engine.record_delete("b", "nobody")  # any other write ends a run
            if step % 40 == 39:
                await engine.player_ban(player, until=clock.now_ms() + 4000)
            elif step == 250:
                await engine.player_rename("bo", "Renamed")
            elif step % 25 == 24:
                await engine.record_delete("b", player)
    return answers, {s: dict(rows) for s, rows in store._spaces.items() if s.startswith(b"list")}


@pytest.mark.parametrize("board", BOARDS, ids=str)
async def test_a_run_answers_and_stores_the_same(board, clock):
    assert await play(board, clock, one_by_one=False) == await play(board, clock, one_by_one=True)


async def test_a_frame_of_submits_is_answered_as_they_would_be_one_by_one(host):
    rng = random.Random(2)
    requests = [
        {"op": "submit", "board": board, "player": rng.randrange(9), "score": rng.randint(-1, 9)}
        for board in rng.choices(["a", "b", "missing"], [6, 3, 1], k=25)
        for _ in range(rng.choice([1, 2, 70]))
    ]
    server = await host(boards={"a": {"min_score": 0}, "b": {"operator": "set"}})
    wire = await server.wire()

    def outcome(reply):
        return reply["ok"] if "ok" in reply else reply["error"]["code"]

    one_by_one = [outcome(await wire.request(**each)) for each in requests]
    for board in "ab":
        await wire.ok("board.reset", board=board)
    await wire.send([each | {"id": n} for n, each in enumerate(requests)])
    replies = sorted([await wire.receive() for _ in requests], key=lambda reply: reply["id"])
    assert list(map(outcome, replies)) == one_by_one
    assert {"rejected", "not_found"} < {
        each if isinstance(each, str) else "" for each in one_by_one
    }


async def test_a_run_across_sockets_keeps_each_callers_rights_tenant_and_order(host, monkeypatch):
    server, runs = await host({"submit": "player"}), []
    dispatch_run = server.runtime.dispatcher.dispatch_run
    monkeypatch.setattr(
        server.runtime.dispatcher, "dispatch_run", lambda run: dispatch_run(runs.append(run) or run)
    )
    cases = [
        (token("ada"), {}, 1),
        (token("bo"), {"player": "ada"}, "forbidden"),
        (token("cy"), {"scope": "DE"}, "forbidden"),
        (token("di"), {}, 2),
        (None, {}, "forbidden"),
        (token("ed"), {}, 3),
        (token("fy", tenant="other"), {}, 1),
        (token("gus"), {"board": "missing"}, "not_found"),
        (token("hal"), {}, 4),
    ]
    wires = [await server.wire(credential) for credential, _, _ in cases]
    await wires[0].ok("top", board="b")
    for round_number in range(2):  # the lists are blank at first, and then loaded
        for wire, (_, fields, _) in zip(wires, cases, strict=True):
            await wire.send({"id": 1, "op": "submit", "board": "b", "score": round_number} | fields)
        replies = [await wire.receive() for wire in wires]
    outcomes = [each["ok"]["rank"] if "ok" in each else each["error"]["code"] for each in replies]
    assert outcomes == [expected for _, _, expected in cases]
    assert max(len({call.session for call in run}) for run in runs) > 1

    await wires[3].send(
        [{"id": 2, "op": "submit", "board": "b", "score": 9}, {"id": 3, "op": "rank", "board": "b"}]
    )
    assert (await wires[3].receive(lambda reply: reply["id"] == 3))["ok"]["entry"]["score"] == 9


async def test_a_caller_may_change_its_list_of_scopes_between_two_submits(start):
    engine, scopes = await start(boards={"b": {}}), ["DE"]
    await engine.submit("b", 1, "ada", scopes=scopes)
    scopes[0] = "FR"
    await engine.submit("b", 2, "bo", scopes=scopes)
    for scope, player in ("DE", "ada"), ("FR", "bo"):
        assert [entry.player for entry in (await engine.top("b", scope=scope)).entries] == [player]
