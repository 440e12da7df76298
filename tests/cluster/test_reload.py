import asyncio
import signal

import pytest

from rankwire.protocol import Boards
from rankwire.server.cluster import Terms
from tests.cluster.conftest import Node, on_one_database
from tests.support import refused, until

LIMITS = '[limits]\nlease = "2s"\nstore_retry = "50ms"\n'
OLD = (
    LIMITS + '[boards."b*"]\noperator = "increment"\n[boards."t*"]\n[boards.gold]\n[boards.iron]\n'
)
NEW = (
    OLD.replace('[boards."t*"]', '[boards."t*"]\norder = "asc"').replace(
        '"increment"', '"increment"\nranks = "dense"'
    )
    + '[leagues.ladder]\ndivisions = ["gold", "iron"]\n'
)
BOARDS = [f"b{n}" for n in range(12)]


async def has_new_config(node):
    async with node.client() as client:
        return "ladder" in (await client.status()).settings["leagues"]


async def reload(node):
    async with node.client(timeout=60) as client:
        return await client.config_reload()


async def check_serves(nodes, order):
    """Boards on every node have this order, whichever node is asked."""
    for number in range(12):
        async with nodes[number % len(nodes)].client(timeout=30) as client:
            await client.submit(f"t{number}", 1, "low")
            high = await client.submit(f"t{number}", 2, "high")
            assert high.rank == (2 if order == "asc" else 1)


async def test_all_nodes_reload_together_under_writes_or_none_does(cluster):
    a, b, c = nodes = await cluster(OLD)
    done = asyncio.Event()

    async def write(node, player):
        async with node.client(timeout=30) as client:
            rounds = 0
            while not done.is_set():
                rounds += 1
                added = await asyncio.gather(*(client.increment(x, 1, player) for x in BOARDS))
                assert {each.score for each in added} == {rounds}
            return rounds

    writers = asyncio.gather(*(write(node, node.address) for node in nodes))
    async with a.client() as client:
        await client.submit("gold", 5, "ada")  # the league will move it to another partition
        watched = client.watch(Boards())
        await anext(watched)
        for node in (a, b):
            node.configure(NEW)
        with refused("conflict", f"the file of {c.address} differs in .boards."):
            await reload(a)
        c.configure(NEW + "[boards")
        with refused("conflict", f"on the node at {c.address}: .* not valid TOML"):
            await reload(a)
        assert [await has_new_config(node) for node in nodes] == [False] * 3

        c.configure(NEW)
        printed = (await asyncio.to_thread(b.run, "reload")).stdout
        assert "on 3 nodes" in printed
        assert "added    leagues.ladder" in printed
        assert [await has_new_config(node) for node in nodes] == [True] * 3
        async for catalog in watched:
            if any(each.league for each in catalog.boards):
                break
        done.set()
        assert all(await writers)
        assert (await client.top("gold", season="")).total == 1
        await client.submit(score=1, player="ada", league="ladder")
        assert [each.op for each in (await client.audit_list()).entries] == ["config.reload"]
    await check_serves(nodes, "asc")
    for node in nodes:
        node.configure(OLD.replace("[boards.gold]\n[boards.iron]", ""))
    with refused("conflict", 'stored with order = "asc"'):
        await reload(c)


@on_one_database
async def test_the_signal_to_the_last_node_that_gets_the_file_reloads_all(cluster):
    a, b, c = nodes = await cluster(OLD)
    a.configure(OLD + '[[keys]]\nkey = "a-key-of-this-node-alone"').server.send_signal(
        signal.SIGHUP
    )
    await until(lambda: "added keys[1]" in a.log)
    assert "reloaded" not in b.log
    for node in (a, b):
        node.configure(NEW).server.send_signal(signal.SIGHUP)
        await until(lambda node=node: "nothing was reloaded: the file of" in node.log)
    assert [await has_new_config(node) for node in nodes] == [False] * 3
    c.configure(NEW).server.send_signal(signal.SIGHUP)
    await until(lambda: all("added leagues.ladder" in node.log for node in nodes))

    for node in nodes:  # as a supervisor would
        node.configure(NEW + "[metrics.xp]")
    for node in nodes:
        node.server.send_signal(signal.SIGHUP)
    await until(lambda: sum(node.log.count("nothing has changed") for node in nodes) == 2)
    assert [node.log.count("added metrics.xp") for node in nodes] == [1] * 3

    await c.down()
    assert "a config that a reload has replaced" in await refusal_to_start(c.configure(NEW))
    await c.configure(NEW + "[metrics.xp]\n[metrics.newer]").up()


# A node that reloads on SIGHUP only if it coordinates, and stops just before or after its commit.
STALLING = """
import asyncio, pathlib
from rankwire.cli import main
from rankwire.server.reloading import Reloader, _ledger

commit, signal, stalled = _ledger.Ledger.commit, Reloader.signal, pathlib.Path("stalled")

async def stall(*args):
    if pathlib.Path("../commits").exists():
        await commit(*args)
    stalled.touch()
    while stalled.exists():
        await asyncio.sleep(0.01)
    return await commit(*args)

_ledger.Ledger.commit = stall
Reloader.signal = lambda r: _ledger.ledger_partition() in r._runtime.node.partitions and signal(r)
main()
"""


@pytest.fixture
def stall(tmp_path, monkeypatch):
    """Begins a reload of `NEW`, and returns its coordinator when that has stalled."""
    start = Node.start

    def start_stalling(node, *flags):
        node.command = [node.command[0], "-c", STALLING]
        return start(node, *flags)

    async def stall(nodes, commits):
        if commits:
            (tmp_path / "commits").touch()
        for node in nodes:
            node.configure(NEW)
        for node in nodes:
            node.server.send_signal(signal.SIGHUP)
        return (await until(lambda: [n for n in nodes if (n.folder / "stalled").exists()], 40))[0]

    monkeypatch.setattr(Node, "start", start_stalling)
    return stall


async def refusal_to_start(node):
    flags = "--port", node.port, *node._flags
    return (await asyncio.to_thread(node.run, "serve", *flags, status=1)).stderr


@on_one_database
@pytest.mark.parametrize("commits", [False, True])
async def test_the_others_agree_when_the_coordinator_dies(cluster, stall, commits):
    nodes = await cluster(OLD)
    (coordinator := await stall(nodes, commits)).kill()
    living = [node for node in nodes if node is not coordinator]
    await check_serves(living, "asc" if commits else "desc")
    assert [await has_new_config(node) for node in living] == [commits] * 2


@on_one_database
@pytest.mark.parametrize("commits", [False, True])
async def test_a_node_with_the_old_file_joins_only_if_the_reload_has_not_happened(
    cluster, stall, commits
):
    a, b, c = nodes = await cluster(OLD)
    await c.down()
    await nodes.settled([a, b])
    coordinator = await stall([a, b], commits)
    if commits:
        assert "in its leagues or their divisions" in await refusal_to_start(c)
        c.configure(NEW)
    await c.up()
    (coordinator.folder / "stalled").unlink()
    await check_serves(nodes, "asc" if commits else "desc")
    assert [await has_new_config(node) for node in nodes] == [commits] * 3


@on_one_database
async def test_a_node_that_was_cut_off_reads_its_file_before_it_serves_again(cluster):
    a, b, c = nodes = await cluster(OLD)
    for change, shown in [(NEW, "added leagues.ladder"), (NEW + "[auth]\nguests = true", "guests")]:
        c.server.send_signal(signal.SIGSTOP)
        await nodes.settled([a, b])
        for node in nodes:
            node.configure(change)
        assert (await reload(a)).nodes == sorted([a.address, b.address])
        c.server.send_signal(signal.SIGCONT)
        await nodes.settled()
        assert shown in c.log
    await check_serves(nodes, "asc")


@pytest.mark.parametrize(
    ("ours", "theirs", "conflicts"),
    [
        ({"a": 1}, {"a": 2}, True),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        ({"l-*": 1, "l-9": 2}, {"l-*": 1}, True),
        ({"l-*": 1, "l-9": 1}, {"l-*": 1}, False),
        ({"l-*": 1, "l-9*": 2}, {"l-*": 1}, True),
        ({"l-*": 1, "*": 2}, {"l-*": 1}, False),
        ({"l-*": 1}, {"*-x": 2}, True),
        ({"l-*": 1}, {"m-*": 2}, False),
    ],
)
def test_nodes_conflict_if_any_name_has_other_rules(ours, theirs, conflicts):
    one, other = (Terms({}, {"boards": each}, each) for each in (ours, theirs))
    assert bool(one.conflict_with("there", other.digests)) == conflicts
    assert bool(other.conflict_with("here", one.digests)) == conflicts
