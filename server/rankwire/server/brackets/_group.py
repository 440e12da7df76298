"""A bracket's group takes it through these stages.

    entry ─ sealed ─ running ─ finished ─ settled        (or cancelled, until it is settled)

Time and results make the next step *due*. A quick step is part of the commit of the request that
causes it. `BracketScheduler` takes the others, and each request first waits for it. So nobody sees
a missed deadline or a half-paired round, even if the timer is late. The timer also sends each
result to the bracket's rating pool, once that result cannot be corrected.
"""

import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rankwire.protocol import RankwireError, RateMatch, Teammate, quote

from ..ratings import Pools, RateResult
from ..runtime import Call, Group, Host, RefusedMessage, StepRunner, join
from ..schedules import ENDLESS
from ._actor import BracketActor
from ._bracket import Match, Result
from ._hooks import BracketHooks, Candidate, seed_by_hook
from ._pairing import Pairing, Pausable
from ._stored import BracketSettings, Seat

log = logging.getLogger("rankwire")

_ANNOUNCED_AT_ONCE = 32
_STANDINGS_IN_THE_EVENT = 100
_SCHEDULER = b"scheduler"
_MATCHES_A_COMMIT = 32


class BracketGroup(Group):
    checks_rights = True

    def __init__(
        self, host: Host, tenant: str, name: str, hooks: BracketHooks, pools: Pools
    ) -> None:
        super().__init__(host, ("bracket", tenant, name))
        self.name = name
        self.hooks = hooks
        self.pools = pools

    def as_stored(self, call: Call) -> BracketActor:
        return self.need(call, BracketActor, join("bracket", self.tenant, self.name))

    def open(self, call: Call) -> BracketActor:
        """Waits until no step is due. Raises if the bracket is missing or may not be read."""
        state = self.as_stored(call)
        call.caller.check_read(self.name, state.exists and state.header.terms.public)
        if not state.exists:
            remedy = "make it with bracket.create"
            raise RankwireError("not_found", f"there is no bracket {quote(self.name)}; {remedy}")
        # If the clock has gone back since the call came, the scheduler would find nothing due.
        call.now_ms = min(call.now_ms, self.host.clock.now_ms())
        if _SCHEDULER in self.long_tasks or due_at(state) <= call.now_ms:
            self.wait_for(call, _SCHEDULER, BracketScheduler(self).run)
        return state

    def open_unless_deleted(self, call: Call) -> BracketActor | None:
        return self.open(call) if self.as_stored(call).exists else None

    def publish(self, call: Call, kind: str, **data: Any) -> None:
        self.emit(call, f"bracket.{kind}", {"bracket": self.name} | data)

    def save(self, state: BracketActor) -> None:
        state.save()
        due_ms = min(due_at(state), _or_never(state.header.rate_at))
        self.set_timer(None if due_ms == ENDLESS else due_ms)

    # The quick steps

    def seal(self, call: Call, state: BracketActor) -> None:
        header = state.header
        header.stage, header.is_sealed = "sealed", True
        header.entrants = sum(map(state.has_shown_up, state.seats.values()))
        if header.entrants < 2:
            self.cancel(call, state, "too_few_entrants")

    def cancel(self, call: Call, state: BracketActor, reason: str) -> None:
        self.publish(call, "cancelled", reason=reason, no_shows=state.no_shows())
        state.header.stage = "cancelled"
        if state.seeds:
            state.note_ratable()

    def remind(self, call: Call, state: BracketActor) -> None:
        """If several reminders are due, only the last is sent, because the others are too old."""
        header = state.header
        due = [at for at in header.terms.reminders(header.reminded_through) if at <= call.now_ms]
        if due and header.starts_at is not None:
            header.reminded_through = due[-1]
            self.publish(
                call,
                "reminder",
                starts_at=header.starts_at,
                before_ms=header.starts_at - due[-1],
                phase=header.phase(call.now_ms),
                players=list(state.seats),
                not_checked_in=[p for p, s in state.seats.items() if not state.has_shown_up(s)],
            )

    def proceed(self, call: Call, state: BracketActor) -> None:
        """Call this after a change in play. It announces some ready matches, or the finish."""
        header = state.header
        if header.left_out != state.banned:
            header.left_out = state.banned.copy()
            header.reopen()
            state.find_walkovers()
        for match in list(islice(state.unheld(state.walkovers), _ANNOUNCED_AT_ONCE)):
            present = {*match.seeds} - {*(absent := state.absent(match))}
            result = Result(next(iter(present), None), forfeits=absent)
            state.record(match, result, is_walkover=True)
        if header.terms.format == "round_robin" and state.is_round_due:
            state.note_changed(state.round_robin.move_on())
        for match in list(islice(_to_announce(state), _ANNOUNCED_AT_ONCE)):
            state.write(match, replace(state.details(match), revision=header.revision))
            self.publish(
                call,
                "match_ready",
                match=match.id,
                round=match.round,
                players=state.show(match).players,
                request=state.request_id(match),
            )
        if header.stage == "running" and state.bracket.finished:
            header.stage = "finished"
            header.ask_to_settle_at = call.now_ms + header.terms.dispute_window_ms
        if not state.disputed and _or_never(header.ask_to_settle_at) <= call.now_ms:
            header.ask_to_settle_at = None
            self.publish(call, "finished", request=state.request_id(), **outcome(state))
        self.save(state)


def due_at(state: BracketActor) -> int:
    """Returns the time at which the scheduler next has work to do."""
    header = state.header
    if header.stage in ("entry", "sealed"):
        next_step = header.terms.seals_at if header.stage == "entry" else header.starts_at
        return min([_or_never(next_step), *header.terms.reminders(header.reminded_through)])
    if header.is_over:
        return ENDLESS
    if header.left_out != state.banned or any(state.unheld(state.walkovers)):
        return -ENDLESS
    if header.is_paused != state.is_paused:  # the stored header is out of date
        return -ENDLESS
    if header.stage == "running" and (any(_to_announce(state)) or state.is_round_due):
        return -ENDLESS
    if header.stage == "finished" and not state.disputed:
        return _or_never(header.ask_to_settle_at)
    return ENDLESS


def _to_announce(state: BracketActor) -> Iterator[Match]:
    return (match for match in state.unheld(state.unannounced) if match not in state.walkovers)


def champion(state: BracketActor) -> str | None:
    if state.header.stage not in ("finished", "settled"):
        return None
    is_won = state.header.terms.is_table or state.bracket.champion is not None
    first = [place.seed for place in state.standings()[:2] if place.rank == 1]
    return state.player(first[0]) if is_won and len(first) == 1 else None


def outcome(state: BracketActor) -> dict[str, Any]:
    best = state.standings()[:_STANDINGS_IN_THE_EVENT]
    standings = [{"player": state.player(place.seed), "rank": place.rank} for place in best]
    return {"champion": champion(state), "standings": standings}


def _or_never(at_ms: int | None) -> int:
    return ENDLESS if at_ms is None else at_ms


class BracketScheduler:
    """The long task that takes the slow steps, and the steps that only time brings about.

    Every request waits for it, so nothing else changes the bracket meanwhile.
    """

    def __init__(self, group: BracketGroup) -> None:
        self._group = group
        self._step = group.steps()
        self._pacer = group.host.traffic.pacer()

    async def run(self) -> None:
        while (work := await self._step(self._next)) is not None:
            await work()

    def _next(self, group: BracketGroup, call: Call) -> Callable[[], Awaitable[None]] | None:
        """Take one quick step. Returns what to await next, or None if nothing is due."""
        state = group.as_stored(call)
        header, terms = state.header, state.header.terms
        if due_at(state) > call.now_ms:
            return None
        if header.stage == "entry" and terms.entry_phase(call.now_ms) == "sealed":
            group.seal(call, state)
            group.save(state)
        elif header.is_due_to_start(call.now_ms):
            return partial(self._start, terms, [*filter(state.has_shown_up, state.seats.values())])
        elif header.stage in ("entry", "sealed"):
            group.remind(call, state)
            group.save(state)
        elif terms.format == "swiss" and state.is_round_due:
            return partial(self._pair, state.swiss.search())
        else:
            group.proceed(call, state)
        return self._pacer.rest

    async def _start(self, terms: BracketSettings, seats: list[Seat]) -> None:
        order = [seat.player for seat in seats]
        ratings = await self._ratings(terms, order)
        if terms.seeding == "hook":
            candidates = [Candidate(s.player, s.name, ratings.get(s.player)) for s in seats]
            order = seed_by_hook(self._group.hooks.seed_bracket, self._group.name, candidates)
        else:
            order.sort(key=lambda player: -ratings.get(player, 0))
        await self._step(partial(_begin, order))

    async def _ratings(self, terms: BracketSettings, players: list[str]) -> dict[str, float]:
        if terms.pool is None or terms.seeding == "registration":
            return {}
        try:
            return await self._group.pools.ratings_of(self._group.tenant, terms.pool, players)
        except RankwireError as error:
            if error.retry:
                raise
            log.warning("%r is seeded with no ratings: %s", self._group.name, error)
            return {}

    async def _pair(self, search: Pausable[Pairing | None]) -> None:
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
    group.publish(call, "started", players=order, no_shows=state.no_shows())
    group.save(state)


def _begin_round(pairing: Pairing | None, group: BracketGroup, call: Call) -> None:
    state = group.as_stored(call)
    if pairing is None:  # the stored rounds leave no pairing without a rematch
        state.header.cut_short = state.swiss.cut_short = "impossible"
        group.proceed(call, state)
        return
    state.note_changed(state.swiss.begin_round(pairing))
    state.write_pairing(state.swiss.rounds_begun, pairing)
    group.save(state)


def send_due_results(group: BracketGroup, call: Call) -> bool:
    """Send a batch of final results to the pool. Returns whether there may be more."""
    if (state := group.open_unless_deleted(call)) is None or state.header.rate_at is None:
        return False
    if not (owed := list(islice(_final_unrated(state), _MATCHES_A_COMMIT))):
        state.header.rate_at = None
    _send_to_pool(group, state, owed)
    return bool(owed)


async def rate_all(step: StepRunner[BracketGroup]) -> list[RefusedMessage]:
    """Have the pool take every final result now. Returns those of this bracket that it refuses."""
    while await step(send_due_results):
        pass
    name, state = await step(lambda group, call: (group.name, group.as_stored(call)))
    if not (state.exists and (pool := state.header.terms.pool)):
        return []
    address = "pool", step.tenant, pool
    refused = await step.host.outbox.flush(step.tenant, RateResult.kind, to=address)
    return [each for each in refused if each.message.sender == name]


async def rate_before_erasure(step: StepRunner[BracketGroup], player: str) -> None:
    """The player's rating is about to be deleted, so their results cannot wait to become final.

    The pool rates the undisputed ones for the opponents only. A refusal does not stop the erasure.
    """
    while await step(partial(_send_results_of, player)):
        pass
    await step.host.outbox.flush(step.tenant, RateResult.kind)


def _send_results_of(player: str, group: BracketGroup, call: Call) -> bool:
    state = group.open_unless_deleted(call)
    if state is None or (seat := state.seats.get(player)) is None or not seat.seed:
        return False
    header = state.header
    if not header.terms.rated or (header.stage == "cancelled" and header.rate_at is None):
        return False  # a cancelled bracket has sent all that it ever will
    unrated = (m for m in state.bracket.matches_of(seat.seed) if _awaits_rating(state, m))
    matches = list(islice((m for m in unrated if m not in state.disputed), _MATCHES_A_COMMIT))
    _send_to_pool(group, state, matches)
    return bool(matches)


def _send_to_pool(group: BracketGroup, state: BracketActor, matches: list[Match]) -> None:
    for match in matches:
        request = _rate_request(state, match)
        group.send(("pool", group.tenant, request.pool), RateResult(group.name, request))
        state.write(match, replace(state.details(match), is_rated=True))
    group.save(state)


def _final_unrated(state: BracketActor) -> Iterator[Match]:
    header, bracket = state.header, state.bracket
    for round in range(header.rated_through + 1, bracket.rounds + 1):
        matches = bracket.played(round)
        unrated = (m for m in matches if _awaits_rating(state, m))
        yield from (owed := [match for match in unrated if _is_final(state, match)])
        # A round robin can have a million matches. Its rounds become final whole and in order.
        if header.terms.is_table:
            if owed or not (header.is_over or (matches and bracket.is_final(matches[0]))):
                return
            header.rated_through = round


def _awaits_rating(state: BracketActor, match: Match) -> bool:
    if match.result is None or match.result.forfeits or state.details(match).is_rated:
        return False
    return not any(state.seeds[seed].is_erased for seed in match.seeds if seed)


def _is_final(state: BracketActor, match: Match) -> bool:
    """A cancellation makes results final too, except those that are disputed."""
    return state.bracket.is_final(match) or (state.header.is_over and match not in state.disputed)


def _rate_request(state: BracketActor, match: Match) -> RateMatch:
    seats, pool = [state.seeds[seed] for seed in match.seeds if seed], state.header.terms.pool
    assert pool is not None
    ranks = [1 + (match.loser == seat.seed) for seat in seats]
    teams: list[list[str | int | Teammate]] = [[Teammate(s.player, name=s.name)] for s in seats]
    again = f"/{state.first_revision}" if state.first_revision > 1 else ""
    return RateMatch(pool, f"bracket/{state.name}/{match.id}{again}", teams, ranks)
