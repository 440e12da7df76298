import asyncio
import signal
import sys

import pytest

from rankwire.protocol import ConfigChange
from rankwire.server.runtime import _pause
from tests.support import refused, standings, token, turns, until
from tests.support.receiver import SECRET

KEY = "a-key-that-must-not-be-shown"


def loaded(server, board):
    return list(server.runtime.host.groups["board", "default", board].actors.values())


async def test_a_change_that_does_not_fit_the_data_is_refused_whole(host):
    server = await host()
    client = await server.client()
    await client.submit("b", 1, "ada")
    before = loaded(server, "b")
    with refused("conflict", 'nothing was reloaded: .* stored with order = "desc"'):
        await server.reload(boards={"b": {"order": "asc"}, "new": {}}, limits={"top_max": 1})
    with refused("not_found"):
        await client.top("new")
    assert server.runtime.limits.top_max == 1000
    assert loaded(server, "b") == before


async def test_a_defined_board_that_no_longer_fits_its_family_refuses_the_reload(host):
    server = await host(boards={"*": {}})
    await (await server.client()).board_define("made", {"min_score": 10})
    with refused("conflict", "made by board.define, no longer fits"):
        await server.reload(boards={"*": {"max_score": 5}})


async def test_a_write_that_arrives_after_the_first_check_is_noticed(host, store):
    server = await host()
    client = await server.client()
    await client.top("b")
    store.may_commit.clear()
    write = asyncio.create_task(client.submit("b", 1, "ada"))
    await until(lambda: any(each.stage for each in server.runtime.host.groups.values()))
    reload = asyncio.create_task(server.reload({"order": "asc"}))
    await until(lambda: server.runtime.dispatcher.holds)
    later = asyncio.create_task(client.submit("b", 2, "bob"))
    store.may_commit.set()
    with refused("conflict", "stored with order"):
        await reload
    await asyncio.gather(write, later)
    assert standings(await client.top("b")) == [(1, "bob", 2), (2, "ada", 1)]


async def test_a_write_during_the_second_check_waits_and_gets_the_new_rules(host, store):
    server = await host(boards={"b": {}, "other": {}})
    client, other = await server.client(), await server.client()
    await other.submit("other", 1, "ada")
    store.slow_space = b"retired"
    reload = asyncio.create_task(server.reload(boards={"b": {"order": "asc"}, "other": {}}))
    while server.runtime.dispatcher.holds is None and not reload.done():
        await asyncio.sleep(0)
    store.may_read.clear()
    writes = asyncio.gather(client.submit("b", 2, "ada"), client.submit("b", 1, "bob"))
    await other.submit("other", 2, "ada")
    assert not writes.done()
    store.may_read.set()
    await asyncio.gather(reload, writes)
    assert standings(await client.top("b")) == [(1, "bob", 1), (2, "ada", 2)]


async def test_lists_stay_in_memory_unless_their_layout_changes(host):
    server = await host(boards={"same": {}, "retitled": {}, "reranked": {}})
    client, names = await server.client(), ("same", "retitled", "reranked")
    for name in names:
        await client.submit(name, 1, "ada")
    before = [loaded(server, name) for name in names]
    boards = {"same": {}, "retitled": {"title": "T"}, "reranked": {"ranks": "dense"}, "*": {}}
    await server.reload(boards=boards, limits={"rate": 5})
    for name in names:
        await client.top(name)
    kept = [set(was) <= set(loaded(server, n)) for was, n in zip(before, names, strict=True)]
    assert kept == [True, True, False]


async def test_writes_in_flight_count_once_and_in_order(host):
    server = await host({"operator": "increment"})
    wire, done = await server.wire(), asyncio.Event()

    async def write():
        sent = 0
        while not done.is_set():
            batch = range(sent + 1, (sent := sent + 20) + 1)
            add = {"op": "increment", "board": "b", "player": "ada", "delta": 1}
            await wire.send([add | {"id": n} for n in batch])
            for n in batch:
                answer = await wire.receive()
                assert (answer["id"], answer["ok"]["score"]) == (n, n)
        return sent

    writing = asyncio.create_task(write())
    for ranks in ("dense", "ordinal") * 5:
        await server.reload({"operator": "increment", "ranks": ranks})
    done.set()
    assert await writing == (await wire.ok("top", board="b"))["entries"][0]["score"] > 20


async def test_a_write_that_waits_for_a_slow_load_runs_under_the_new_rules(
    start, host, store, monkeypatch
):
    monkeypatch.setattr(_pause, "_GRACE_S", 0.01)
    async with await start() as engine:
        await engine.submit("b", 1, "ada")
    server = await host()
    wire = await server.wire()
    store.slow_space = b"list\0"
    store.may_read.clear()
    write = asyncio.create_task(wire.error("submit", board="b", score=9, player="ada"))
    await until(lambda: any(group.lanes for group in server.runtime.host.groups.values()))
    await server.reload({"max_score": 5})
    store.may_read.set()
    assert "max_score" in str(await write)


async def test_views_follow_and_watchers_lose_what_is_gone_or_private(host):
    boards = {name: {"public": True} for name in ("b", "private", "gone")}
    server = await host(boards=boards)
    client, wire = await server.client(), await server.wire(None)
    for player in ("ada", "bob"):
        await client.submit("b", 1, player)
    views = {name: (await wire.ok("subscribe", to="top", board=name))["view"] for name in boards}
    listing = (await wire.ok("subscribe", to="boards"))["view"]
    public = {"public": True}
    await server.reload(boards={"b": public | {"ranks": "dense"}, "private": {}, "new": public})
    for name, code in [("private", "forbidden"), ("gone", "not_found")]:
        assert (await wire.push(views[name]))["error"]["code"] == code
    assert [each["board"] for each in (await wire.push(listing))["data"]["boards"]] == ["b", "new"]
    assert [each["rank"] for each in (await wire.push(views["b"]))["data"]["entries"]] == [1, 1]
    await client.submit("b", 2, "cy")
    assert (await wire.push(views["b"]))["data"]["total"] == 3


async def test_webhooks_come_move_and_go(host, receiver):
    board = {"season": {"manual": True}}
    server = await host(board)
    client = await server.client()

    async def close(season):
        await client.submit("b", 1, "ada")
        await client.season_roll("b", season)

    await server.reload(board, webhooks=[receiver.settings(name="game")])
    await close("s1")
    await until(lambda: receiver.events)

    broken = receiver.settings(name="game", secret=f"whsec_{'A' * 32}", retries=["10ms"] * 1000)
    receiver.answer, receiver.secret = lambda _: 500, broken["secret"]
    await server.reload(board, webhooks=[broken])
    await close("s2")
    await until(lambda: len(receiver.events) > 2)
    await server.reload(board)
    assert (await client.webhook_list()).webhooks == []

    receiver.answer, receiver.secret = lambda _: 200, SECRET
    receiver.events.clear()
    await server.reload(board, webhooks=[receiver.settings(name="game")])
    assert (await until(lambda: receiver.events))[0]["data"]["season"] == "s2"


async def test_a_delivery_that_hangs_does_not_hold_a_reload_up(host, receiver, monkeypatch):
    monkeypatch.setattr(_pause, "_GRACE_S", 0.01)
    board, receiver.answer = {"season": {"manual": True}}, lambda _: "hang"
    server = await host(board, webhooks=[receiver.settings(timeout="1h")])
    client = await server.client()
    await client.submit("b", 1, "ada")
    await client.season_roll("b", "s1")
    await until(lambda: receiver.events)
    receiver.answer = lambda _: 200
    await server.reload(board, webhooks=[receiver.settings()])
    await until(lambda: len(receiver.events) == 2)


async def test_rates_apply_to_open_sockets_which_keep_the_sizes_that_they_were_told(host):
    server = await host({"submit": "player"})
    player, game = await server.wire(token()), await server.wire()
    limits = {"rate": 0.001, "rate_burst": 1, "frame_requests": 1, "metadata_bytes": 2}
    await server.reload({"submit": "player"}, limits=limits)
    await player.ok("top", board="b")
    assert "limits.rate" in str(await player.error("top", board="b"))
    await game.send([{"op": "top", "board": "b", "id": n} for n in (101, 102)])
    assert ["ok" in await game.receive() for _ in range(2)] == [True, True]
    await server.reload({"submit": "player"}, limits={"metadata_bytes": 5})
    assert "limit is 5" in str(await player.error("submit", board="b", score=1, metadata="long"))


async def test_a_shorter_idle_time_applies_at_once(host, clock):
    server = await host()
    await (await server.client()).submit("b", 1, "ada")
    await server.reload(limits={"idle_unload": "1s"})
    await turns()
    clock.set(clock.now_ms() + 2000)
    await until(lambda: ("board", "default", "b") not in server.runtime.host.groups)


async def test_keys_are_replaced_while_the_store_is_away(host, store):
    server = await host(keys=[{"key": KEY}])
    wire = await server.wire(KEY)
    store.away = True
    assert (await server.reload()).changes == [ConfigChange("keys[1]", "removed", [])]
    assert await wire.close_code() == 4401
    with refused("unavailable"):
        await server.reload({"title": "B"})
    store.away = False


async def test_only_the_root_key_of_a_server_reloads(host, start):
    server = await host(keys=[{"key": KEY, "role": "admin"}])
    with refused("forbidden", "RANKWIRE_API_KEY"):
        await (await server.client(KEY)).config_reload()
    with refused("forbidden", "an engine"):
        await (await start()).config_reload()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGHUP")
async def test_the_command_and_the_signal_say_what_changed_and_show_no_secret(site):
    hooks = site.folder / "rules.py"
    hooks.write_text("")
    site.configure('hooks = "rules"\n[boards.b]\n[boards.old]').start()
    assert site.run("reload").stdout == "Reloaded the config. Nothing has changed.\n"

    hooks.write_text("# edited")
    toml = f"""hooks = "rules"
        [boards.b]
        public = true
        [metrics.xp]
        [[keys]]
        name = "game"
        key = "{KEY}"
        [[webhooks]]
        url = "http://127.0.0.1:{site.port}/{KEY}"
        secret = "{SECRET}"
        [limits]
        rate = 5
        lease = "9s"
        [server]
        store = "sqlite:///{KEY}.db"
    """
    stale = "These need a restart: server.store, limits.lease, hooks"
    assert site.configure(toml).run("reload").stdout.splitlines() == [
        "Reloaded the config:",
        "  changed  boards.b (public)",
        "  removed  boards.old",
        "  added    metrics.xp",
        "  changed  limits.rate",
        "  added    webhooks[1]",
        "  added    keys.game",
        stale,
    ]
    refusal = site.configure(f"{toml}\nprot = 1").run("reload", status=1).stderr
    assert "nothing was reloaded: rankwire.toml: server.prot is not a setting" in refusal
    assert "still being written" in site.configure("").run("reload", status=1).stderr
    (site.folder / "rankwire.toml").unlink()
    assert "there is no such file" in site.run("reload", status=1).stderr

    site.configure(f"{toml}\n[boards.new]").server.send_signal(signal.SIGHUP)
    await until(lambda: f"reloaded the config: added boards.new. {stale}" in site.log)
    async with site.client() as client:
        await client.submit("new", 1, "ada")
        entries = (await client.audit_list()).entries
        assert (await client.status()).limits["lease"] == "5s"
    assert [(each.op, each.by) for each in entries] == [
        ("config.reload", by) for by in ("SIGHUP", "root")
    ]
    assert entries[0].details["changes"] == ["added boards.new"]
    assert not any(secret in f"{site.log}{entries}" for secret in (KEY, SECRET))
