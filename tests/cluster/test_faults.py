"""Clients write through three real nodes on a real database while something breaks."""

import asyncio
import random
import signal
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from time import monotonic

import httpx
import pytest

from rankwire.protocol import Import, ImportRow, RankwireError, Top
from tests.support import API_KEY, standings, until
from tests.support.receiver import SECRET
from tests.support.wire import Wire

LEASE_S = 2
TOML = f"""
[boards."best-*"]
[boards."tally-*"]
operator = "increment"
[boards."round-*"]
operator = "increment"
season = {{ every = "2s" }}
[boards.huge]
[limits]
lease = "{LEASE_S}s"
store_retry = "50ms"
checkpoint_bytes = 50000
[server]
log_level = "info"
[[webhooks]]
secret = "{SECRET}"
retries = ["100ms", "100ms", "1s", "1s", "1s"]
"""
BOARDS = [f"{kind}-{n}" for kind in ("best", "tally", "round") for n in range(8)]


class Crowd:
    """Watches on every node, and writes. A writer moves to another node when its own fails."""

    def __init__(self, nodes, receiver):
        self.nodes, self._receiver = nodes, receiver
        self.clients = [node.client(timeout=1.5) for node in nodes]
        self.acknowledged = defaultdict(Counter)  # by board and season
        self.shown = {}  # by node and board
        self.writes = Counter()  # by board
        self._rng, self._keys, self._is_writing = random.Random(1), count(), True
        self._writers = [asyncio.create_task(self._write(n % 3)) for n in range(12)]
        self._watchers = [
            asyncio.create_task(self._watch(n, board)) for n in range(3) for board in BOARDS[:16:2]
        ]

    async def _write(self, via):
        while self._is_writing:
            board, player = self._rng.choice(BOARDS), f"p{self._rng.randrange(20)}"
            number, key = self._rng.randrange(1, 10**6), str(next(self._keys))
            for attempt in count(via):
                client = self.clients[attempt % 3]
                try:
                    if board.startswith("best"):
                        answer = await client.submit(board, number, player)
                    else:
                        answer = await client.increment(board, number, player, key=key)
                    break
                except RankwireError as error:
                    assert error.retry, error  # noqa: PT017
            scores = self.acknowledged[board, answer.season]
            is_best = board.startswith("best")
            scores[player] = max(scores[player], number) if is_best else scores[player] + number
            self.writes[board] += 1
            await asyncio.sleep(0.05)

    async def _watch(self, via, board):
        async for page in self.clients[via].watch(Top(board, 20)):
            self.shown[via, board] = standings(page)

    async def makes_progress(self):
        """Wait until every board has taken another write."""
        before = self.writes.copy()
        await until(lambda: self._is_well() and len(self.writes - before) == len(BOARDS), 40)

    def _is_well(self):
        for task in self._writers + self._watchers:
            assert not task.done() or task.result()
        return True

    async def check(self):
        await self.nodes.settled()
        await self.makes_progress()
        self._is_writing = False
        await asyncio.wait_for(asyncio.gather(*self._writers), 30)
        clients, final = [node.client() for node in self.nodes], {}
        for n, ((board, season), scores) in enumerate(self.acknowledged.items()):
            page = await clients[n % 3].top(board, 20, season=season)
            assert {entry.player: entry.score for entry in page.entries} == scores, (board, season)
            final[board] = standings(page)
        await until(lambda: all(rows == final[board] for (_, board), rows in self.shown.items()))
        assert len(self.shown) == len(self._watchers)

        played = {key for key in self.acknowledged if key[1]}
        await until(lambda: played <= self._closes().keys(), 20)
        for key, events in self._closes().items():
            assert len({event["id"] for event in events}) == 1, key
            assert events[0]["data"]["total"] == len(self.acknowledged[key])
        for client in clients:
            await client.close()
        for node in self.nodes:
            assert "Traceback" not in node.log, node.log

    def _closes(self):
        closes = defaultdict(list)
        for event in self._receiver.events:
            closes[event["data"]["board"], event["data"]["season"]].append(event)
        return closes

    async def close(self):
        for task in self._writers + self._watchers:
            task.cancel()
        await asyncio.gather(*self._writers, *self._watchers, return_exceptions=True)
        for client in self.clients:
            await client.close()


@pytest.fixture
async def crowd(cluster, receiver, cleanup):
    crowd = Crowd(await cluster(f'{TOML}url = "{receiver.url}"'), receiver)
    cleanup.push_async_callback(crowd.close)
    await crowd.makes_progress()
    return crowd


async def test_each_node_is_killed_in_turn_while_seasons_end(crowd):
    """Seasons are as long as a takeover, so one ends during each."""
    for node in crowd.nodes:
        node.kill()
        await crowd.nodes.settled([each for each in crowd.nodes if each is not node])
        await node.up()
        await crowd.nodes.settled()
    await crowd.check()


@pytest.mark.parametrize("in_transaction", [False, True], ids=["anywhere", "in a transaction"])
async def test_an_owner_is_frozen_past_its_lease(crowd, in_transaction):
    frozen, *others = crowd.nodes
    stale, fresh = await frozen.client().__aenter__(), others[0].client()
    boards = [f"best-late-{n}" for n in range(12)]
    for board in boards:
        await stale.submit(board, 1, "ada")
    views = [stale.watch(Top(board)) for board in boards]
    for view in views:
        await anext(view)
    if in_transaction:
        frozen.to_database.stall_within = b"tally-"
        await frozen.to_database.stalled.wait()
    frozen.server.send_signal(signal.SIGSTOP)
    await crowd.nodes.settled(others)
    for board in boards:
        await fresh.submit(board, 2, "ada")

    # These are in its socket when it wakes, ahead of any sign that it has been replaced.
    reads = [asyncio.create_task(stale.top(board)) for board in boards]
    await crowd.makes_progress()
    frozen.to_database.go_on.set()
    frozen.server.send_signal(signal.SIGCONT)
    for read in reads:
        with suppress(RankwireError):
            assert standings(await read) == [(1, "ada", 2)]
    for view in views:
        assert standings(await anext(view)) == [(1, "ada", 2)]
    await crowd.check()
    for client in (stale, fresh):
        await client.close()


async def refusal_of_a_write(node):
    """This uses HTTP, because a node that is out of service closes its websockets now and then."""
    write = {"board": "best-other", "score": 1, "player": "ada"}
    headers = {"authorization": f"Bearer {API_KEY}"}
    async with httpx.AsyncClient(headers=headers, trust_env=False, timeout=30) as http:
        error = (await http.post(f"{node.url}/v1/submit", json=write)).json()["error"]
    assert (error["code"], error["retry"]) == ("unavailable", True)
    return error["message"]


async def test_the_database_crashes_and_stays_away_past_the_lease(crowd, database):
    await asyncio.to_thread(database.kill)

    async def is_out_of_service():
        return "lost touch with its database" in await refusal_of_a_write(crowd.nodes[0])

    await until(is_out_of_service)
    await asyncio.to_thread(database.start)
    await crowd.check()


async def test_the_database_restarts_at_once(crowd, database):
    await asyncio.to_thread(database.kill)
    await asyncio.to_thread(database.start)
    await crowd.check()


async def test_replies_to_commits_are_lost(crowd):
    for relay in [node.to_database for node in crowd.nodes] * 2:
        lost, relay.lose_reply_to = relay.replies_lost, b"receipts"
        await until(lambda relay=relay, lost=lost: relay.replies_lost > lost)
    await crowd.check()


async def test_a_node_is_cut_off_from_the_database_only(crowd):
    cut, *others = crowd.nodes
    await (wire := await Wire.open(cut.url)).ok("hello")
    cut.to_database.is_cut = lambda _: True
    await crowd.nodes.settled(others)
    await crowd.makes_progress()
    assert "lost touch with its database" in await refusal_of_a_write(cut)
    assert await wire.close_code() == 1001  # so that a load balancer can send it elsewhere
    cut.to_database.is_cut = lambda _: False
    await crowd.check()


async def test_a_node_that_is_cut_off_from_its_peers_only_gives_its_partitions_up(crowd):
    cut, *others = crowd.nodes
    crowd.nodes.isolated = cut
    await crowd.nodes.settled(others)
    await crowd.makes_progress()
    async with others[0].client() as client:
        await client.player_ban("ada")  # which waits for every node that serves
    assert "cannot work with the other nodes" in await refusal_of_a_write(cut)
    assert "it cannot reach the other nodes" in cut.log
    assert not any("out of service" in node.log for node in others)
    crowd.nodes.isolated = None
    await crowd.check()


async def test_a_load_outlasts_the_lease(crowd):
    first, second, _ = crowd.nodes
    async with second.client(timeout=40) as client:
        for start in range(0, 7680, 256):
            rows = [ImportRow(start + n, start + n, metadata="x" * 400) for n in range(256)]
            await client.call(Import("huge", "seed", start, rows))
        for node in (first, crowd.nodes[2], second):  # so that it is in no node's memory
            await node.down()
            await node.up()
        await crowd.nodes.settled()
        for node in crowd.nodes:
            node.to_database.slow_down = b"huge"
        started = monotonic()
        assert (await client.submit("huge", 7000.5, "ada")).rank == 680
        assert monotonic() - started > LEASE_S
        for node in crowd.nodes:
            node.to_database.slow_down = None
    await crowd.check()


async def test_a_rolling_restart_hands_over_with_no_lease_running_out(crowd):
    for node in crowd.nodes:
        await node.down()
        assert "handed over" in node.log.rpartition("shutting down")[2]
        await node.up()
        await crowd.nodes.settled()
    await crowd.check()
