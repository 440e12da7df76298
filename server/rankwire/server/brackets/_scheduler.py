"""The steps of a bracket that take long, or that time alone brings about.

Every request waits for this long task, so nothing else changes the bracket meanwhile.
"""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

from rankwire.protocol import RankwireError

from ..ratings import Pools
from ..runtime import Call
from ._group import BracketGroup, due_at
from ._hooks import Candidate, seed_by_hook
from ._lookahead import Pairing
from ._pairing import Steps
from ._stored import Seat
from ._terms import Terms

log = logging.getLogger("rankwire")


class BracketScheduler:
    def __init__(self, group: BracketGroup, pools: Pools) -> None:
        self._pools = pools
        self._cup = group
        self._step = group.steps()
        self._pacer = group.host.traffic.pacer()

    async def run(self) -> None:
        while (work := await self._step(self._next)) is not None:
            await work()

    def _next(self, group: BracketGroup, call: Call) -> Callable[[], Awaitable[None]] | None:
        """Take a quick step that is due, or say what a long one needs."""
        state = group.as_stored(call)
        header, terms = state.header, state.header.terms
        if due_at(state) > call.now_ms:
            return None
        if header.stage == "entry" and terms.entry_phase(call.now_ms) == "sealed":
            group.seal(call, state)
            group.save(state)
        elif (
            header.stage == "sealed"
            and header.starts_at is not None
            and header.starts_at <= call.now_ms
        ):
            return partial(self._start, terms, [*filter(state.has_shown_up, state.seats.values())])
        elif header.stage in ("entry", "sealed"):
            group.remind(call, state)
            group.save(state)
        elif terms.format == "swiss" and state.is_round_due:
            return partial(self._pair, state.swiss.search())
        else:
            group.proceed(call, state)
        return self._pacer.rest

    async def _start(self, terms: Terms, seats: list[Seat]) -> None:
        order = [seat.player for seat in seats]
        ratings = await self._ratings(terms, order)
        if terms.seeding == "hook":
            candidates = [Candidate(s.player, s.name, ratings.get(s.player)) for s in seats]
            order = seed_by_hook(self._cup.hooks.seed_bracket, self._cup.name, candidates)
        else:
            order.sort(key=lambda player: -ratings.get(player, 0))
        await self._step(partial(_begin, order))

    async def _ratings(self, terms: Terms, players: list[str]) -> dict[str, float]:
        if terms.pool is None or terms.seeding == "registration":
            return {}
        try:
            return await self._pools.ratings_of(self._cup.tenant, terms.pool, players)
        except RankwireError as error:
            if error.retry:
                raise
            log.warning("%r is seeded with no ratings: %s", self._cup.name, error)
            return {}

    async def _pair(self, search: Steps[Pairing | None]) -> None:
        try:
            while True:
                next(search)
                if self._pacer.due:
                    await self._pacer.rest()
        except StopIteration as found:
            await self._step(partial(_begin_round, found.value))


def _begin(order: list[str], group: BracketGroup, call: Call) -> None:
    state = group.as_stored(call)
    state.header.stage = "running"
    state.seed(order)
    group.tell(call, "started", players=order, no_shows=state.no_shows())
    group.save(state)


def _begin_round(pairing: Pairing | None, group: BracketGroup, call: Call) -> None:
    state = group.as_stored(call)
    if pairing is None:  # 0.1.0 paired its earlier rounds, without looking ahead
        state.header.cut_short = state.swiss.cut_short = "impossible"
        group.proceed(call, state)
        return
    state.note_changed(state.swiss.begin_round(pairing))
    state.write_pairing(state.swiss.rounds_begun, pairing)
    group.save(state)
