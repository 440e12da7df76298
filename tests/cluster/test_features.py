"""Every feature, with its groups spread over nodes, behaves as on one server."""

import asyncio
import re
from itertools import cycle
from types import SimpleNamespace

import msgspec
import pytest

from rankwire.protocol import Boards, GetBracket, History, Methods, Rank, Status, Top
from rankwire.server import Engine, StoreError
from rankwire.server.cluster import Terms
from rankwire.server.store import store_at
from tests.cluster.conftest import board_on
from tests.support import refused, standings, token, until
from tests.support.relay import Relay
from tests.support.stores import contents
from tests.support.world import CONFIG, live_in

NAMES = {"victim-4711": "Wanda Vanished", "k1": "Kim", "k2": "Kai", "k3": "Kit"}
SEARCHED = [{}, {"board": "b"}, {"league": "ladder"}, {"metric": "xp"}, {"pool": "p"}]
OPEN = {"boards": {"*": {"operator": "set", "submit": "player"}}}


class Balancer(Methods):
    """Each request goes to the next node."""

    def __init__(self, clients):
        self._clients = cycle(clients)

    def call(self, request):
        return next(self._clients).call(request)


@pytest.fixture
def three(join):
    async def three(config, hooks=None):
        nodes = [await join(config, hooks) for _ in range(3)]
        return nodes, [await node.client() for node in nodes]

    return three


async def everything(api):
    """Remove the random ids, and ignore the order of unrelated events."""
    answers = [
        *[await api.top(board) for board in ("b", "made", "weekly", "gold", "silver", "skill")],
        *[await api.player_records(player) for player in ("k1", "k2")],
        await api.top("b", tournament="cup"),
        await api.history("weekly"),
        await api.player_refs("b", "k1"),
        await api.player_submissions("k1"),
        await api.league_me("ladder", "k1"),
        await api.metric_top("xp"),
        await api.metric_get_rollup("xp"),
        await api.rating_history("p", "k1"),
        await api.rating_pending("p"),
        await api.bracket_get("duel"),
        await api.boards(),
        await api.tournament_list(),
        await api.bracket_list(),
        await api.metric_list(),
        await api.rating_list(),
        await api.player_bans(),
        await api.player_get("k1"),
        *[await api.player_search("k", **where) for where in SEARCHED],
        await api.scope_list("b"),
        await api.scope_list(metric="xp"),
        await api.league_moves("ladder", "s1", ["k1"]),
        sorted(event.type for event in (await api.events_list()).events),
        sorted(entry.op for entry in (await api.audit_list()).entries),
        {k: len(v) for k, v in (await api.player_export("k1")).data.items() if k != "receipts"},
    ]
    return [re.sub(r"erased-\w+", "erased", msgspec.json.encode(a).decode()) for a in answers]


async def test_a_tenant_spread_over_nodes_reads_as_on_one_server(three, start, database):
    nodes, clients = await three(CONFIG)
    alone, spread = await start(**CONFIG), Balancer(clients)
    for api in (alone, spread):
        await live_in(api, NAMES)
        await api.player_ban("k3", "b")
    assert all(node.runtime.host.actor_cache for node in nodes)
    assert await everything(spread) == await everything(alone)

    for api in (alone, spread):
        await api.player_rename("k2", "Kay")
        await api.player_erase("victim-4711")
    assert await everything(spread) == await everything(alone)
    held = repr(await contents(store_at(database.url).dump()))
    assert ("victim" in held, "Wanda" in held, "Kim" in held) == (False, False, True)
    for client in clients:
        with refused("erased"):
            await client.submit("b", 1, "victim-4711")


async def test_bans_reach_every_node_and_one_that_joins_later(three, join, clock):
    nodes, clients = await three(OPEN)
    boards = [board_on(node) for node in nodes]
    for board in boards:
        await clients[0].submit(board, 1, "ada")
    views = [client.watch(Top(board)) for client in clients for board in boards]
    assert {(await anext(view)).total for view in views} == {1}

    await clients[1].player_ban("ada", until=clock.now_ms() + 1000)
    assert {(await anext(view)).total for view in views} == {0}
    late = await join(OPEN)
    for board in (*boards, board_on(late)):
        with refused("banned"):
            await clients[2].submit(board, 2, "ada")
    clock.set(clock.now_ms() + 1000)
    assert {(await asyncio.wait_for(anext(view), 10)).total for view in views} == {1}


async def test_a_definition_holds_on_every_node_once_it_is_answered(three):
    nodes, clients = await three({"boards": {"b": {}}})
    board, spectator = board_on(nodes[0], "made"), await nodes[2].client(None)
    catalog = spectator.watch(Boards())
    assert (await anext(catalog)).boards == []
    await clients[1].board_define(board, {"order": "asc", "public": True})
    for n, client in enumerate(clients):
        assert (await client.submit(board, n, f"p{n}")).rank == n + 1
    assert [each.board for each in (await anext(catalog)).boards] == [board]

    view = spectator.watch(Top(board))
    assert (await anext(view)).total == 3
    await clients[1].board_define(board, {"public": False})
    with refused("forbidden"):
        await anext(view)
    await nodes[0].stop()
    assert standings(await clients[2].top(board, 1)) == [(1, "p0", 0)]
    await clients[2].board_delete(board)
    with refused("not_found"):
        await clients[1].submit(board, 1, "ada")


async def test_a_deletion_ends_views_and_frees_the_name_on_every_node(three):
    nodes, (_, admin, edge) = await three({"boards": {"b": {}}, "ratings": {"p": {}}})
    cup, duel = (board_on(nodes[0], kind=kind) for kind in ("tournament", "bracket"))
    for life in (1, 2):
        await admin.tournament_create(cup, "b", duration="1h", join_required=False)
        await admin.submit(score=1, player="ada", tournament=cup)
        await admin.bracket_create(duel, entrants=["ada", "bo"], pool="p")
        await admin.bracket_report(duel, "W1-1", "ada")
        await admin.bracket_settle(duel)
        views = [edge.watch(read) for read in (Top(tournament=cup), GetBracket(duel))]
        for view in views:
            await anext(view)
        await asyncio.gather(admin.tournament_delete(cup), admin.bracket_delete(duel))
        for view in views:
            with refused("not_found"):
                await anext(view)
        assert (await edge.tournament_list()).tournaments == []
        assert (await edge.rating_get("p", "ada")).games == life


async def test_a_view_crosses_to_a_node_once(three):
    (owner, edge, _), (writer, *_) = await three(OPEN)
    board = board_on(owner)
    views = [(await edge.client(token(f"p{n}"))).watch(Top(board)) for n in range(30)]
    for view in views:
        await anext(view)
    calls = owner.runtime.host.traffic.calls
    await writer.submit(board, 5, "ada")
    assert {(await anext(view)).entries[0].score for view in views} == {5}
    assert owner.runtime.host.traffic.calls - calls <= 3
    assert (len(owner.runtime.views), len(edge.runtime.views)) == (0, 1)


async def test_views_follow_a_season_that_ends_on_another_node(three, clock):
    config = {"boards": {"*": {"season": {"every": "1h"}}}}
    (owner, *_), (writer, watcher, _) = await three(config)
    board = board_on(owner)
    first = (await writer.submit(board, 5, "ada")).season
    top, history = watcher.watch(Top(board)), watcher.watch(History(board))
    assert ((await anext(top)).total, (await anext(history)).seasons) == (1, [])
    clock.set(clock.now_ms() + 3_600_000)
    assert (await anext(top)).total == 0
    assert [each.season for each in (await anext(history)).seasons] == [first]


async def test_one_connections_writes_keep_their_order_while_their_board_moves(join):
    first = await join(OPEN)
    wire, player = await first.wire(), await first.client(token("ada", name="Ada"))
    boards, is_moving, sent = [f"b{n}" for n in range(20)], True, 0
    view = player.watch(Rank(boards[0]))

    async def write():
        nonlocal sent
        while is_moving:
            scores = range(sent, sent := sent + 10)
            requests = [
                {"id": 100 * n + place, "op": "submit", "board": board, "player": "ada", "score": n}
                for n in scores
                for place, board in enumerate(boards)
            ]
            await wire.send(requests)
            for _ in requests:
                assert (await wire.receive())["ok"]["improved"]

    writing = asyncio.create_task(write())
    second, third = await join(OPEN), await join(OPEN)
    await second.stop()
    await third.stop()
    is_moving = False
    await writing
    for board in boards:
        assert (await player.rank(board)).entry.submits == sent
    async for standing in view:
        if standing.entry and standing.entry.submits == sent:
            break


async def test_a_request_means_the_same_when_it_is_forwarded(three):
    (owner, edge, _), _ = await three(OPEN)
    board = board_on(owner)
    for codec, odd in [
        ("json", {"score": 2**70}),
        ("json", {"score": 1, "metadata": {"n": 2**70}}),
        ("msgpack", {"score": float("nan")}),
        ("msgpack", {"score": 1, "metadata": {"raw": b"x"}}),
        ("json", {"score": 1, "scope": "FR"}),
        ("json", {"score": 1, "scope": "DE", "key": "once"}),
    ]:
        wires = [await node.wire(token(scopes=["DE"]), codec) for node in (edge, owner)]
        answers = [await wire.request("submit", board=board, **odd, ref="r") for wire in wires]
        if "ok" in answers[0] and "key" not in odd:
            assert answers[0]["ok"]["score"] == answers[1]["ok"]["score"]
        else:
            assert answers[0] == answers[1]


async def test_a_brackets_hooks_run_on_one_node_and_reach_it_on_another(three):
    asked = []
    hooks = SimpleNamespace(
        assign_room=lambda event: asked.append(event.id) or "room",
        settle_bracket=lambda event: asked.append(event.id) or "paid",
    )
    _, (client, *_) = await three(CONFIG, hooks)
    for name in "abcdef":
        await client.rating_match("p", name, [[f"{name}2"], [f"{name}1"]], [1, 2])
        await client.bracket_create(name, pool="p", seeding="rating")
        for player in (f"{name}1", f"{name}2"):
            await client.bracket_register(name, player)
        await client.bracket_seal(name)

        async def state(wanted, name=name):
            return wanted(found := await client.bracket_get(name)) and found

        [match] = (await until(lambda: state(lambda s: s.matches and s.matches[0].room))).matches
        assert match.players == [f"{name}2", f"{name}1"]
        await client.bracket_report(name, match.match, f"{name}1")
        await until(lambda: state(lambda s: s.phase == "settled"))
    assert len(asked) == len(set(asked)) == 12


async def test_nodes_that_would_disagree_are_refused_or_warned_of(join, database, caplog):
    await join(CONFIG)
    brief, ascending = CONFIG | {"limits": {"lease": "1s"}}, {"b": {"order": "asc"}}
    attempts = {
        "leagues or their divisions.*rankwire reload": join(brief | {"leagues": {}}),
        r'seasons of \[boards."b"\]': join(brief | {"boards": CONFIG["boards"] | ascending}),
        r'\[ratings."p"\]': join(brief | {"ratings": {"p": {"algorithm": "glicko2"}}}),
        "an Engine works only alone": Engine(brief, store=database.url).start(),
    }
    errors = await asyncio.gather(*attempts.values(), return_exceptions=True)
    for reason, error in zip(attempts, errors, strict=True):
        assert isinstance(error, StoreError)
        assert re.search(reason, str(error))
    assert "RANKWIRE_JWT_SECRET" not in caplog.text
    await join(CONFIG, secret="another-secret-0123456789-0123456789")
    assert "has another RANKWIRE_API_KEY or RANKWIRE_JWT_SECRET" in caplog.text


async def test_what_one_node_made_is_not_misread_under_anothers_rules(join, monkeypatch):
    monkeypatch.setattr(Terms, "conflict_with", lambda *_: None)  # it would keep `new` out
    old = await join({"boards": {"*": {}}, "ratings": {"*": {}}})
    new = await join(
        {"boards": {"b*": {"order": "asc"}}, "ratings": {"p*": {"algorithm": "glicko2"}}}
    )
    client, board, pool = await old.client(), board_on(old), board_on(old, "p", "pool")
    await client.submit(board, 9, "ada")
    await client.rating_match(pool, 1, [["ada"], ["bo"]], [1, 2])
    await old.stop()
    wire = await new.wire()
    error = await wire.error("submit", board=board, score=3, player="ada")
    assert 'scores stored with order = "desc"' in error["message"]
    error = await wire.error("rating.get", pool=pool, player="ada")
    assert 'ratings made with algorithm = "elo"' in error["message"]


async def test_a_node_that_the_others_cannot_reach_does_not_serve(join, cleanup):
    client = await (await join(OPEN)).client()
    dead_end = await cleanup.enter_async_context(Relay(lambda: None))
    dead_end.is_cut = lambda _: True
    astray = {"server": {"advertise": f"127.0.0.1:{dead_end.port}"}, "limits": {"lease": "1s"}}
    joining = asyncio.create_task(join(OPEN | astray))

    async def is_listed():
        return len((await client.call(Status(brief=True))).nodes) == 2

    await until(is_listed)
    await client.player_ban("ada")
    assert await is_listed()  # so the ban did not wait for it
    with pytest.raises(StoreError, match=r"cannot reach this one at .*; check --advertise"):
        await joining


async def test_a_node_that_waits_to_join_says_so_and_can_be_stopped(join, database, site):
    await join(CONFIG)
    process = site.configure('[limits]\nlease = "4s"').spawn(
        "serve", "--port", 0, "--store", database.url
    )
    assert "waiting to join" in await asyncio.to_thread(process.stderr.readline)
    process.terminate()
    assert await asyncio.to_thread(process.communicate) == ("", "")
    assert process.returncode == 0


async def test_every_feature_comes_out_the_same_while_nodes_come_and_go(join, start):
    tenants = [f"t{n}" for n in range(2)]
    stays, alone = await join(CONFIG), await start(**CONFIG)

    async def live(api):
        await live_in(api, NAMES)
        await api.player_ban("k3", "b")
        await api.player_erase("victim-4711")

    clients = [await stays.client(tenant=tenant, timeout=60) for tenant in tenants]
    living, passing = asyncio.gather(live(alone), *map(live, clients)), await join(CONFIG)
    while not living.done():
        passing, leaving = await join(CONFIG), passing
        await leaving.stop()
    await living
    expected = await everything(alone)
    for client in clients:
        assert await everything(client) == expected


async def test_an_engine_has_a_shared_store_to_itself(database):
    for score in (1, 2):
        async with Engine(store=database.url) as engine:
            assert (await engine.increment("b", 1, "ada")).score == score
            assert [each.board for each in (await engine.boards()).boards] == ["b"]
