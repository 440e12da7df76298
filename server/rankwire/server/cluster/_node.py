"""A node's life: joining, taking partitions over and handing them on, and leaving.

1. A node first becomes fit to serve (`_joining.py`), and only then asks for its share.
2. To hand a partition over, it holds new calls back, finishes those that it has, folds the journal
   and frees the partition. After a crash, the next owner replays the journal instead.
3. A node that cannot be sure of its lease forgets all its partitions, and joins again as a new one.
4. While a loss is on record, each try at joining ends there, until an admin has accepted the loss.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Set
from contextlib import suppress
from functools import partial
from time import monotonic
from zlib import crc32

from msgspec import json
from msgspec.structs import replace

from rankwire.protocol import RankwireError

from ..runtime import Runtime
from ..store import Damaged, Incomplete, SharedStore, StoreError
from ._credentials import Credentials
from ._joining import Unwelcome, join
from ._lease import BEAT, TTL, Halted, Lapsed, Member, Port
from ._messages import VERSION
from ._placement import surplus, to_give, wanted
from ._session import LAPSED, LeaseSession

log = logging.getLogger("rankwire")

_FINISH_S = 1  # for the calls that a partition has when it is handed over
_STOP_S = 3

Check = Callable[[], Awaitable[None]]


class Node:
    def __init__(
        self, runtime: Runtime, store: SharedStore, port: Port | None, terms: Mapping[str, object]
    ) -> None:
        """`terms` is all in the config that decides where data is, or what it means, by topic.

        Open the store between this and `start`.
        """
        self._runtime = runtime
        self._store = store
        self._credentials = Credentials()
        self._port = port and replace(port, certificate=self._credentials.certificate)
        self._lease_s = runtime.limits.lease
        store.patience_s = TTL * self._lease_s
        terms = {"its version of Rankwire": VERSION, **terms}
        self._terms = {topic: crc32(json.encode(terms[topic], order="sorted")) for topic in terms}
        self._started = asyncio.Event()
        self._reported = ""  # since it last served

    async def start(self, check: Check) -> None:
        """Returns once it serves. `check` may refuse that, when the store can first be read."""
        living = asyncio.create_task(self._live(check))
        self._runtime.resources.push_async_callback(_stop, living)
        started = asyncio.create_task(self._started.wait())
        try:
            await asyncio.wait([living, started], return_when=asyncio.FIRST_COMPLETED)
        finally:
            started.cancel()
        if living.done():
            living.result()

    async def _live(self, check: Check) -> None:
        runtime = self._runtime
        while True:
            member = Member(terms=self._terms, port=self._port)
            self.session = runtime.node.cluster = session = LeaseSession(
                runtime, self._store, member, self._credentials
            )
            runtime.journal.claimant = partial(self._store.claim_as, session.lease.node)
            try:
                await self._serve_as_member(check)
            except Exception as error:
                if not (self._started.is_set() or self._can_wait_out(error)):
                    raise
                self._report(error, was_serving=member.state != "starting")
                session.lease.forfeit()
                if runtime.is_closing:
                    return
                await runtime.step_down(error.refusal if isinstance(error, Halted) else LAPSED)
            finally:
                await self._end(session)
            await asyncio.sleep(BEAT * self._lease_s)

    def _can_wait_out(self, error: Exception) -> bool:
        """At the start. An `Engine` cannot wait for a loss to be accepted: nobody can reach it."""
        if isinstance(error, Halted):
            return self._port is not None
        return isinstance(error, Lapsed | Incomplete) or getattr(error, "retry", False)

    def _report(self, error: Exception, was_serving: bool) -> None:
        """Not each failed try at joining: the database may be away for long."""
        is_bug = not isinstance(error, StoreError | RankwireError)
        is_news = isinstance(error, Unwelcome | Damaged | Halted) and str(error) != self._reported
        if isinstance(error, Halted):
            if is_news:
                log.error("%s", error, extra={"event": "data_lost"})
        elif was_serving or is_bug or is_news:
            message = "this node is out of service, and will join again: %s"
            log.error(message, error, exc_info=is_bug, extra={"event": "lease_lost"})
        if is_news:
            self._reported = str(error)

    async def _serve_as_member(self, check: Check) -> None:
        """Until it raises why not."""
        await self.session.lease.acquire()
        tasks = [
            asyncio.create_task(each) for each in (self.session.lease.keep(), self._work(check))
        ]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                await _stop(task)

    async def _end(self, session: LeaseSession) -> None:
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(2 * BEAT * self._lease_s):
                await self._store.leave(session.lease.node)
        await session.end()  # which tells the others to look

    async def _work(self, check: Check) -> None:
        runtime, session, lease = self._runtime, self.session, self.session.lease
        await join(session)
        if not self._started.is_set():
            await check()
            await runtime.journal.tail.checkpoint()  # the config may have moved a board's partition
        if runtime.is_closing:
            await asyncio.Future()
        await runtime.start()
        lease.member.state = "serving"
        session.reroute()
        await lease.fresh_roster()
        session.announce()
        if self._started.is_set():
            log.warning("this node serves again", extra={"event": "rejoined"})
        self._started.set()
        self._reported = ""
        while True:
            if not runtime.is_closing:
                await self._steer()
            await lease.next_roster()

    async def _steer(self) -> None:
        """One step towards its share."""
        session, lease, held = (
            self.session,
            self.session.lease,
            self._runtime.node.partitions,
        )
        serving, owners = session.serving, lease.owners
        # A claim whose reply was lost has made it the owner all the same.
        unheld = {partition for partition in owners if owners[partition] == lease.node} - held
        if gained := unheld | wanted(lease.node, serving, owners):
            try:
                await self._take_over(gained)
            except Damaged:
                raise
            except StoreError as error:
                log.warning("taking over will be tried again: %s", error)
        elif count := surplus(lease.node, serving, owners):
            is_reachable = all(map(session.link_to, serving - {lease.node}))
            if lease.member.state == "serving" and not is_reachable:
                return  # our clients would lose them
            await self._hand_over(to_give(count, self._runtime.entries_by_partition()))
        else:
            return
        await lease.fresh_roster()
        session.announce()

    async def _take_over(self, partitions: Set[int]) -> None:
        journal, runtime = self._runtime.journal, self._runtime
        if unclaimed := partitions - journal.tail.epochs.keys():
            await journal.claim(sorted(unclaimed))
        if claimed := journal.tail.epochs.keys() - runtime.node.partitions:
            actions = await runtime.prepare(claimed)
            self.session.drop_stand_ins()
            runtime.serve(claimed, actions)
            self.session.reroute()
            log.info("took over %d partitions", len(claimed), extra={"event": "took_over"})

    async def _hand_over(self, partitions: Set[int]) -> None:
        """A failure ends the session, which frees them too."""
        journal, runtime = self._runtime.journal, self._runtime
        if not await journal.tail.checkpoint():  # first, so that little is left for the pause
            return
        self.session.reroute(closing=partitions)
        deadline = monotonic() + _FINISH_S
        while runtime.has_calls_in(partitions) and monotonic() < deadline:
            await asyncio.sleep(0.002)
        await runtime.release(partitions, "this is moving to another node; try again")
        await journal.give_up(partitions)
        await self._store.release(self.session.lease.node, partitions)
        self.session.reroute(closing=set())
        log.info("handed over %d partitions", len(partitions), extra={"event": "handed_over"})


async def _stop(task: "asyncio.Task[None]") -> None:
    """It is not among the runtime's tasks, because a node needs time to leave the roster."""
    while task.cancel():
        await asyncio.wait([task], timeout=_STOP_S)
    await asyncio.gather(task, return_exceptions=True)
