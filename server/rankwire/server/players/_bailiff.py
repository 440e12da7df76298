"""Carrying rulings out: the job behind a desk's timer.

1. Put the ruling in force on every node. From then on no group takes a write that goes against it.
2. Wait for the writes already taken, and follow the player's traces: to their brackets, and for a
   rename or an erasure to all. Logs and receipts come last, because the steps before can add to
   them.
3. Strike the task. After an erasure, fold the journal and scrub the store, since even the
   deletions name the player.
"""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import islice

from rankwire.protocol._brackets import MyBracket
from rankwire.protocol._errors import RankwireError

from ..runtime import FOR_GOOD, Call, Caller, Editor, Runtime, Session, Stepper, join, traces_space
from ..schedules import ENDLESS
from ..store import StoreError
from ._bulletin import Bulletin
from ._desk import SCRUB, Desk
from ._tracer import Tracer

_TASKS_AT_ONCE = 64  # erasures share their checkpoints
_RECHECK_S = 0.2
_PATIENCE_S = 60


class Bailiff:
    def __init__(self, runtime: Runtime, tracer: Tracer) -> None:
        self.bulletin = Bulletin(runtime)
        self.tracer = tracer
        self._runtime = runtime
        self._batch_done = asyncio.Event()
        at_each_owner = runtime.procedures.at_each_owner
        self._flush_journals = at_each_owner("flush the journal", runtime.journal.flush)
        self._flush_outboxes = at_each_owner("flush the outbox", runtime.outbox.flush)
        self._fold_journals = at_each_owner("fold the journal", self._fold)

    def desk(self, caller: Caller, request: object = None) -> Desk:
        desk: Desk | None = self._runtime.groups.get(("desk", caller.tenant, ""))
        return desk or Desk(self._runtime, caller.tenant)

    def step(self, tenant: str) -> Stepper[Desk]:
        return Stepper(self._runtime, tenant, self.desk)

    async def wait_for(self, tenant: str, player: bytes) -> None:
        """Until their ruling has been carried out, and after an erasure the store scrubbed."""

        def is_owed(desk: Desk, call: Call) -> bool:
            tasks = desk.tasks(call)
            return tasks.has(player) or (tasks.has(SCRUB) and desk.rulings.is_erased(player))

        deadline = asyncio.get_running_loop().time() + _PATIENCE_S
        while asyncio.get_running_loop().time() < deadline:
            batch_done = self._batch_done
            if not await self.step(tenant)(is_owed):
                return
            with suppress(TimeoutError):  # a job that fails or is stopped says nothing
                await asyncio.wait_for(batch_done.wait(), _RECHECK_S)
        raise RankwireError("unavailable", "the ruling is taking long")

    async def run(self, tenant: str, _: str = "") -> None:
        """One batch. While there are more, the timer stays due."""
        step = self.step(tenant)
        tasks, lapsed = await step(_next_tasks)
        self.bulletin.held(tenant).lapsed -= lapsed  # only now that their rows are known to be tidy
        if tasks:
            await self._carry_out(tenant, tasks)
        if await step(lambda desk, call: desk.tasks(call).has(SCRUB)):
            await self._fold_journals()
            if not await self._runtime.store.scrub():
                raise StoreError("the store cannot be scrubbed while it is being read")
            await step(lambda desk, call: desk.tasks(call).set(SCRUB, None))
        await step(_set_timer)
        self._batch_done.set()
        self._batch_done = asyncio.Event()

    async def _carry_out(self, tenant: str, tasks: dict[bytes, bytes]) -> None:
        # Read first: a ruling that is made later may not be in force in time, and has its own task.
        rulings, _ = await self.bulletin.look_up(tenant, [*tasks])
        await self.bulletin.post(tenant, [*tasks])
        erasing = [player for player, ruling in rulings.items() if ruling.is_erasing]
        renaming = {player: r.name for player, r in rulings.items() if r.is_renaming and r.name}
        await self._flush_journals()
        await asyncio.gather(*(self._wake_brackets(tenant, player) for player in tasks))
        for player, name in renaming.items():
            async for trace in self.tracer.traces(tenant, player):
                await self.tracer.rename(trace, name)
        if erasing:
            await self._erase(tenant, erasing)
        step = self.step(tenant)
        await asyncio.gather(*(step(partial(_strike, *task)) for task in tasks.items()))
        if erasing:
            await self.bulletin.post(tenant, erasing)  # so that memory forgets their ids too

    async def _wake_brackets(self, tenant: str, player: bytes) -> None:
        """A list notices a ban when it is next read, but opponents are waiting for a forfeit."""
        session = Session(Caller("admin", tenant))
        async for trace in self.tracer.traces(tenant, player):
            if trace.kind == "bracket":
                try:
                    await self._runtime.ask(session, MyBracket(trace.name, trace.player))
                except RankwireError as error:
                    if error.retry:  # otherwise the trace has outlasted its bracket
                        raise

    async def _erase(self, tenant: str, players: list[bytes]) -> None:
        tracer, found = self.tracer, []
        await self._fold_journals()  # or an entry of another partition could be replayed over ours
        for player in players:
            async for trace in tracer.traces(tenant, player):
                await tracer.erase(trace)
                found.append((traces_space(tenant.encode(), player), join(*trace[1:])))
        await self._flush_outboxes()
        for player in players:
            for trace in tracer.last_traces(tenant, player):
                await tracer.erase(trace)
        await Editor(self._runtime, ("desk", tenant, ""), self.desk).delete(found)

    async def _fold(self) -> None:
        if not await self._runtime.journal.tail.checkpoint():
            raise StoreError("the journal cannot be folded")


def _next_tasks(desk: Desk, call: Call) -> tuple[dict[bytes, bytes], set[bytes]]:
    tasks, lapsed = desk.tasks(call), [*islice(desk.rulings.lapsed, _TASKS_AT_ONCE)]
    for player, ruling in [(player, desk.open(call, player)) for player in lapsed]:
        desk.rule(call, player, ruling)
    players = islice(filter(None, tasks.values.players()), _TASKS_AT_ONCE)
    return {player: tasks.values.get(player) or b"" for player in players}, set(lapsed)


def _strike(player: bytes, tag: bytes, desk: Desk, call: Call) -> None:
    tasks, cell = desk.tasks(call), desk.ruling(call, player)
    if tasks.values.get(player) != tag:
        return  # there has been another ruling meanwhile
    tasks.set(player, None)
    if cell.state.is_erasing:
        tasks.set(SCRUB, b"")
    cell.state.is_erasing = cell.state.is_renaming = False
    cell.save()


def _set_timer(desk: Desk, call: Call) -> None:
    lapses_at = desk.rulings.lapses_at
    if desk.tasks(call).entries() or desk.rulings.lapsed:
        desk.set_timer(-ENDLESS)
    else:
        desk.set_timer(None if lapses_at == FOR_GOOD else lapses_at)
