"""Three real nodes, with their links and leases, under delays, drops, pauses and kills."""

import asyncio
import logging
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

from rankwire.protocol import RankwireError
from rankwire.server import ManualClock, StoreError
from rankwire.server.assembly import Assembly
from rankwire.server.cluster import NodeEndpoint, _inbound, _lease, _node
from rankwire.server.config import load_config
from rankwire.server.runtime import Call, Caller, Session
from rankwire.server.runtime.groups import Replicas

from .backing import at_once
from .database import Connection, Database
from .machine import Answer, Service, all_bytes
from .network import Network
from .processes import Process

log = logging.getLogger("rankwire")

LEASE_S = 1
LIMITS = {"lease": f"{1000 * LEASE_S:.0f}ms", "standby_entries": 4, "resident_actors": 400}
_SKEW_MS = 20_000
_DRIFT = 0.03  # two clocks may differ by 7% before a lease is unsafe


class SkewedClock:
    def __init__(self, true, ahead_ms):
        self._true, self._ahead_ms = true, ahead_ms

    def now_ms(self):
        return self._true.now_ms() + self._ahead_ms

    async def sleep_until(self, when_ms):
        await self._true.sleep_until(when_ms - self._ahead_ms)


class Node:
    """One life of the process on one host."""

    def __init__(self, cluster, host):
        rng, network = cluster.rng, cluster.network
        self.host, self.asked = host, {}
        self.process = Process(host, 1 + rng.uniform(-_DRIFT, _DRIFT), rng.uniform(1, 1000))
        self.store = Connection(cluster.database, network, self.process)
        clock = SkewedClock(cluster.clock, rng.randint(-_SKEW_MS, _SKEW_MS))
        self._assembly = self.process.context.run(Assembly, cluster.config, self.store, clock)
        self.runtime, self.session = self._assembly.runtime, Session(Caller("admin", id="root"))
        self.is_ending = False
        network.hosts[self.process] = host
        network.listeners[host] = self.process, lambda: self.runtime.node.cluster

    @property
    def serves(self):
        return not self.is_ending and self.runtime.node.out_of_service is None

    async def start(self):
        await self._assembly.start(NodeEndpoint(f"{self.host}:7400", False, b""))

    async def stop(self):
        await self.runtime.node.cluster.hand_everything_over()
        await self.runtime.close()

    def take(self, requests, session, answer):
        """Does what the gateway does with a frame."""
        results, left = [None] * len(requests), len(requests)

        def done(index, call, result):
            nonlocal left
            assert results[index] is None, ("answered twice", call.request)
            results[index], left = result, left - 1
            if not left and not answer.done():
                answer.set_result(results)

        dispatcher = self.runtime.dispatcher
        route, caller = dispatcher.routes[type(requests[0])], session.caller
        calls = [Call(session, caller, r, route, partial(done, n)) for n, r in enumerate(requests)]
        if not self.process.is_dead:
            dispatcher.dispatch_run(calls) if route.run_key else dispatcher.dispatch(*calls)


class Cluster(Service):
    # The true time stays in the middle of a minute, so the nodes agree on the hour.
    jump_step_ms = 60_000

    def __init__(self, config, rng, counts):
        self.rng, self.counts = rng, counts
        self.clock = ManualClock("2027-01-04T00:00:30Z")
        self.config = load_config(config | {"limits": config["limits"] | LIMITS})
        self.database, self.nodes = Database(), {}
        self._homes, self._watcher = {}, None
        self._background, self._faults = [], []

    async def boot(self):
        self.network = Network(self.rng, self.counts)
        for host in "abc":
            self._start(host)
        await self.calm()

    def stir(self):
        rng = self.rng
        self.network.stall_rate = rng.choice([0, 0, 0.002, 0.02])
        for node in self.nodes.values():
            node.store.fault_rate = rng.choice([0, 0, 0.02, 0.1])
        self._faults = [
            asyncio.create_task(self._strike()) for _ in range(rng.choice([0, 1, 1, 3]))
        ]
        self._faults.append(asyncio.create_task(self._end_storm_after(rng.uniform(0, 4 * LEASE_S))))

    def crash(self):
        """The faults of a cluster begin in `stir`."""

    async def calm(self):
        await asyncio.gather(*self._faults)
        for _ in range(1000):
            await asyncio.sleep(LEASE_S / 10)
            for task in [task for task in self._background if task.done()]:
                self._background.remove(task)
                task.result()
            if self._is_settled():
                break
        else:
            raise AssertionError("the nodes do not settle")
        await asyncio.sleep(0.5)  # longer than any job waits to be tried again
        for _ in range(3):  # a job on one node may start a job on another
            for node in list(self.nodes.values()):
                await node.process.spawn(node.runtime.catch_up_here(None, 60))
        if not self._is_settled():  # a late call has arrived
            await self.calm()

    def watch(self, request):
        if self._watcher is None or self._watcher.is_ending:
            self._watcher = node = self.rng.choice([*self.nodes.values()])
            node.process.soon(self._subscribe, node.runtime, node.session, request)

    async def halt(self):
        for task in self._background:
            task.cancel()
        for node in self.nodes.values():
            await node.process.kill()

    async def up(self):
        pass

    def contents(self):
        return at_once(all_bytes(self.database))

    def send_all(self, requests, session=None):
        """A session stays with one node, as a connection does."""
        node = self.rng.choice([*self.nodes.values()])
        node = node if session is None else self._homes.setdefault(session, node)
        self.counts["requests"] += len(requests)
        node.asked[answer := Answer()] = len(requests)
        answer.add_done_callback(node.asked.pop)
        if node.process.is_dead:
            answer.set_result([RankwireError("unavailable", "no connection")] * len(requests))
        else:
            node.process.soon(node.take, requests, session or node.session, answer)
        return answer

    def _is_settled(self):
        nodes = self.nodes.values()
        if not all(node.serves and not node.runtime.journal.read_only for node in nodes):
            return False
        reach_all = all(each.reachable for n in nodes for each in n.runtime.node.cluster.describe())
        return reach_all and sum(len(node.runtime.node.partitions) for node in nodes) == 64

    def _start(self, host):
        self.nodes[host] = node = Node(self, host)

        async def supervise():
            starting = node.process.spawn(node.start())
            await asyncio.wait([starting])
            with suppress(asyncio.CancelledError):
                if isinstance(
                    starting.exception(), StoreError
                ):  # the process exits, and is restarted
                    await self._replace(node, closes_sockets=True)
                else:
                    starting.result()

        self._background.append(asyncio.create_task(supervise()))

    async def _replace(self, node, closes_sockets):
        if node.process.is_dead:
            return
        node.is_ending = True
        for answer, size in list(node.asked.items()):
            if not answer.done():
                lost = RankwireError("unavailable", "the connection was lost", unsure=True)
                answer.set_result([lost] * size)
        for end in list(self.network.ends) if closes_sockets else ():
            if end.process is node.process:
                end.close()
        await node.process.kill()
        await asyncio.sleep(self.rng.uniform(0, 2 * LEASE_S))
        self._start(node.host)

    async def _end_storm_after(self, wait_s):
        await asyncio.sleep(wait_s)
        self.network.stall_rate = 0
        for node in self.nodes.values():
            node.store.fault_rate = 0

    async def _strike(self):
        rng, network = self.rng, self.network
        await asyncio.sleep(rng.choice([0.01, 0.05, LEASE_S]) * rng.random())
        node, lasts_s = rng.choice([*self.nodes.values()]), rng.uniform(0, 3 * LEASE_S)
        others = [host for host in self.nodes if host != node.host]
        fault = rng.choice(_FAULTS)
        self.counts[fault] += 1
        log.info("%s: %s, for %.3f s", fault, node.host, lasts_s)
        match fault:
            case "kills" | "power cuts":
                await self._replace(node, closes_sockets=fault == "kills")
            case "stops" if node.serves:
                node.is_ending = True
                await asyncio.wait([node.process.spawn(node.stop())])
                await self._replace(node, closes_sockets=True)
            case "pauses":
                node.process.is_paused = not node.process.is_dead
                await asyncio.sleep(lasts_s)
                node.process.resume()
            case "cuts from the database":
                node.store.is_cut = True
                await asyncio.sleep(lasts_s)
                node.store.is_cut = False
            case "cuts from peers" | "cuts in one direction":
                cuts = [pair for host in others for pair in ((node.host, host), (host, node.host))]
                network.cuts.update(cuts if fault == "cuts from peers" else [rng.choice(cuts)])
                await asyncio.sleep(lasts_s)
                network.heal()
            case "resets":
                for _ in range(3):
                    if network.ends:
                        network.reset(rng.choice([*network.ends]))
                    await asyncio.sleep(rng.uniform(0, 0.02))


_FAULTS = [
    *("kills", "power cuts", "stops", "pauses", "pauses", "resets"),
    *("cuts from the database", "cuts from peers", "cuts in one direction"),
]


@contextmanager
def repeatable_nodes(counts):
    """Nodes get their ids from a counter, and need no certificates."""
    ids = count(1)
    credentials = SimpleNamespace(certificate=b"", context=lambda *_, **__: None)

    def counted_take(replicas, *args, take=Replicas.take):
        counts["replicas adopted"] += (replica := take(replicas, *args)) is not None
        return replica

    with ExitStack() as stack:
        for each in (
            patch.object(_lease, "new_node_id", lambda: next(ids)),
            patch.object(_node, "NodeCredentials", lambda: credentials),
            patch.object(_inbound.InboundLink, "__hash__", lambda link: link.node),
            patch.object(Replicas, "take", counted_take),
        ):
            stack.enter_context(each)
        yield
