"""A shared database, and each node's connection to it."""

import asyncio
import contextvars
from functools import partial

from rankwire.server.store import (
    Fenced,
    JournalPage,
    Membership,
    MemoryStore,
    NotWritten,
    SharedStore,
    StoreError,
)

from .backing import at_once

_LATE_S = 2


class Database(MemoryStore):
    """Adds leases to the store in memory. They run by the true time."""

    def __init__(self):
        super().__init__()
        self.leases, self.owners = {}, {}

    def _members(self):
        now = asyncio.get_running_loop().time()
        self.leases = {node: lease for node, lease in self.leases.items() if lease[1] > now}
        self.owners = {p: node for p, node in self.owners.items() if node in self.leases}
        return {node: about for node, (about, _) in self.leases.items()}

    async def join(self, node, about, ttl_ms):
        self.leases[node] = about, asyncio.get_running_loop().time() + ttl_ms / 1000

    async def renew(self, node, about, ttl_ms):
        if node not in self._members():
            raise Fenced("this node's lease has ended")
        await self.join(node, about, ttl_ms)
        return Membership(self._members(), dict(self.owners))

    async def claim_as(self, node, partitions):
        if node not in self._members():
            raise Fenced("this node's lease has ended")
        return await self.claim([p for p in partitions if self.owners.setdefault(p, node) == node])

    async def follow(self, after):
        """Pages are short, so that a standby needs several."""
        pages = {}
        for partition, seq in after.items():
            _, last, journal = self._claim(partition)
            start = max(seq, trimmed := last - len(journal))
            pages[partition] = JournalPage(start, journal[start - trimmed :][:4], last)
        return pages

    async def release(self, node, partitions):
        self.owners = {p: at for p, at in self.owners.items() if at != node or p not in partitions}

    async def leave(self, node):
        self.leases.pop(node, None)


def _remote(name, changes=False):
    async def method(connection, *args):
        return await connection.call(name, args, changes)

    return method


class Connection(SharedStore):
    """A call that has left is carried out, even if its caller is paused, killed or has given up.

    In a storm, a change may also be refused, lost, not confirmed, or carried out long after it has
    failed. As the contract demands, a late fold never follows a later one.
    """

    def __init__(self, database, network, process):
        self.fault_rate, self.is_cut = 0, False
        self._database, self._network, self._process = database, network, process
        self._rng, self._counts = network.rng, network.counts
        self._calls = self._latest_fold = 0

    async def call(self, name, args, changes):
        loop, fault = asyncio.get_running_loop(), None
        if changes and self._rng.random() < self.fault_rate:
            fault = self._rng.choice(["refused", "lost", "landed", "late"])
            self._counts[f"changes {fault}"] += 1
        if self.is_cut or self._process.is_dead:
            await asyncio.sleep(2 * self.patience_s)
            raise StoreError("the database does not answer")
        self._calls += 1
        args = [each.copy() if isinstance(each, dict | list | set) else each for each in args]
        run = partial(self._run, name, args, self._calls, reply := loop.create_future())
        if fault not in ("refused", "lost"):
            delay_s = self._rng.uniform(0, _LATE_S) if fault == "late" else self._network.delay_s()
            loop.call_later(delay_s, run, context=contextvars.Context())
        if fault is not None:
            await asyncio.sleep(self._network.delay_s())
            raise NotWritten(fault) if fault == "refused" else StoreError(fault)
        outcome = await asyncio.shield(reply)
        await asyncio.sleep(self._network.delay_s())
        if isinstance(outcome, StoreError):
            raise outcome
        return outcome

    def _run(self, name, args, number, reply):
        try:
            if name in ("fold", "clear"):
                if number < self._latest_fold:
                    raise NotWritten("a later change has overtaken this one")
                self._latest_fold = number
            reply.set_result(at_once(getattr(self._database, name)(*args)))
        except StoreError as error:
            reply.set_result(error)

    join, renew, leave = (_remote(name, True) for name in ("join", "renew", "leave"))
    claim_as, release = (_remote(name, True) for name in ("claim_as", "release"))
    commit, fold, clear, trim = (_remote(n, True) for n in ("commit", "fold", "clear", "trim"))
    get, follow, data_format = map(_remote, ("get", "follow", "data_format"))
    range = _remote("range")
    claim = commit_format = open_read_only = dump = load = None  # a running node uses none of these

    async def open(self):
        pass

    async def close(self):
        pass

    async def unsafe_settings(self):
        return []

    async def patrol(self, after):
        return b""
