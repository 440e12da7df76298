"""Checks that the database's settings are safe, and that the database has not lost data."""

import asyncio
import logging
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace

from rankwire.protocol import AcceptedLoss, AcceptLoss, Durability, Overview, RankwireError, Status

from .runtime import ROOT, Call, Feature, Route, Runtime
from .store import Incomplete, SharedStore, StoreError, UnsafeSetting, Unusable

log = logging.getLogger("rankwire")

_ROUND_MAX_S = 20
_REJOIN_LEASES = 2
_UNFIT = "writes are stopped, because the database is set up in a way that can lose them"


class StoreMonitor(Feature):
    def __init__(self, runtime: Runtime, durability: Durability) -> None:
        self._runtime = runtime
        self._durability = durability
        self._unsafe: list[UnsafeSetting] = []
        self._plain_status = runtime.dispatcher.routes[Status].handle
        self.routes = [
            Route(Status, self._status),
            Route(AcceptLoss, self._accept_loss, restores_service=True),
        ]

    async def check_settings(self) -> None:
        if isinstance(store := self._runtime.store, SharedStore):
            self._unsafe = await store.unsafe_settings()
            if self._unsafe and self._durability == "strict":
                advice = _advice(self._unsafe, "\n    {}", "\n")
                raise Unusable(f"{store} can lose writes.\n{advice}")

    async def begin(self, store: SharedStore) -> None:
        """Check the whole store once, and then keep checking it in the background."""
        with suppress(Incomplete):  # the store has recorded the loss, which stops every node
            after = await store.patrol(b"")
            while after:
                after = await store.patrol(after)
        self._runtime.tasks.spawn(self._watch(store))

    async def _watch(self, store: SharedStore) -> None:
        after = b""
        while True:
            await asyncio.sleep(min(self._runtime.limits.lease, _ROUND_MAX_S))
            with suppress(StoreError):  # the lease and the journal report an unreachable store
                self._note(await store.unsafe_settings())
                if self._runtime.node.out_of_service is None:
                    after = await store.patrol(after)

    def _note(self, unsafe: list[UnsafeSetting]) -> None:
        is_news, self._unsafe = unsafe != self._unsafe, unsafe
        if not is_news or self._durability == "relaxed":
            return
        self._runtime.journal.set_unfit(_UNFIT if unsafe else None)
        if unsafe:
            advice = _advice(unsafe, " `{}`", " ")
            log.error("%s. %s", _UNFIT, advice, extra={"event": "weak_durability"})
        else:
            log.warning("the database is set up soundly again, so writes go on")

    async def _status(self, call: Call, request: Status) -> Overview:
        overview: Overview = await self._plain_status(call, request)
        risks = [each.risk for each in self._unsafe] if call.caller.id == ROOT else None
        return replace(overview, durability=self._durability, risks=risks)

    async def _accept_loss(self, call: Call, request: AcceptLoss) -> AcceptedLoss:
        runtime = self._runtime
        if call.caller.id != ROOT:
            raise RankwireError("forbidden", "the store is every tenant's; use RANKWIRE_API_KEY")
        if (loss := await runtime.store.accept_loss()) is None:
            return AcceptedLoss(False, 0, None)
        lost = loss.describe(in_detail=True)
        log.warning("an admin has accepted a loss: %s", lost, extra={"event": "loss_accepted"})
        deadline = monotonic() + _REJOIN_LEASES * runtime.limits.lease
        while runtime.node.out_of_service and not runtime.is_closing and monotonic() < deadline:
            await asyncio.sleep(0.01)
        return AcceptedLoss(True, loss.commits, lost)


def _advice(unsafe: list[UnsafeSetting], command_form: str, separator: str) -> str:
    commands = [command for each in unsafe for command in each.commands]
    last_of_each = reversed(dict.fromkeys(reversed(commands)))
    shown = "".join(map(command_form.format, last_of_each))
    return separator.join(
        [
            *(f"{each.risk}." for each in unsafe),
            *([f"To put that right, run this in the database:{shown}"] if shown else []),
            'To accept the risk, set durability = "relaxed" under [server].',
        ]
    )
