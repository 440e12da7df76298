"""A bracket's group, and its course from entry to settlement.

    entry ─ sealed ─ running ─ finished ─ settled        and from any but the last, cancelled

Time and results make the next step *due*. The quick ones are taken in the commit of the request
that causes them. For the others, each request first waits for the scheduler, a long task. So
nobody sees a deadline unmet or a round half paired, however late the timer is.
"""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rankwire.protocol import RankwireError, quote

from ..runtime import Call, Group, Host, join
from ..schedules import ENDLESS
from ._bracket import Match, Result
from ._hooks import BracketHooks
from ._state import State

_ANNOUNCED_AT_ONCE = 32
_STANDINGS_IN_THE_EVENT = 100
_SCHEDULER = b"scheduler"


class BracketGroup(Group):
    checks_rights = True

    def __init__(
        self,
        host: Host,
        tenant: str,
        name: str,
        hooks: BracketHooks,
        schedule: Callable[["BracketGroup"], Awaitable[None]],
    ) -> None:
        super().__init__(host, ("bracket", tenant, name))
        self.name = name
        self.hooks = hooks
        self._schedule = schedule

    def as_stored(self, call: Call) -> State:
        return self.need(call, State, join("bracket", self.tenant, self.name))

    def open(self, call: Call) -> State:
        """The bracket with nothing due, if it exists and the caller may read it."""
        state = self.as_stored(call)
        call.caller.check_read(self.name, state.exists and state.header.terms.public)
        if not state.exists:
            remedy = "make it with bracket.create"
            raise RankwireError("not_found", f"there is no bracket {quote(self.name)}; {remedy}")
        # If the clock has gone back since the call came, the scheduler would find nothing due.
        call.now_ms = min(call.now_ms, self.host.clock.now_ms())
        if _SCHEDULER in self.long_tasks or due_at(state) <= call.now_ms:
            self.wait_for(call, _SCHEDULER, partial(self._schedule, self))
        return state

    def open_unless_deleted(self, call: Call) -> State | None:
        """For work that may outlast the bracket."""
        return self.open(call) if self.as_stored(call).exists else None

    def tell(self, call: Call, kind: str, **data: Any) -> None:
        self.emit(call, f"bracket.{kind}", {"bracket": self.name} | data)

    def save(self, state: State) -> None:
        state.save()
        rate_at = state.header.rate_at
        due_ms = min(due_at(state), ENDLESS if rate_at is None else rate_at)
        self.set_timer(None if due_ms == ENDLESS else due_ms)

    def request_id(self, state: State, match: Match | None = None) -> str:
        """What is asked of the game: a room for a match, or else the settlement."""
        if match is None:
            return f"{self.name}/settlement/{state.header.revision}"
        return f"{self.name}/{match.id}/{state.sheet(match).revision}"

    # The quick steps

    def seal(self, call: Call, state: State) -> None:
        header = state.header
        header.stage, header.is_sealed = "sealed", True
        header.entrants = sum(map(state.has_shown_up, state.seats.values()))
        if header.entrants < 2:
            self.cancel(call, state, "too_few_entrants")

    def cancel(self, call: Call, state: State, reason: str) -> None:
        self.tell(call, "cancelled", reason=reason, no_shows=state.no_shows())
        state.header.stage = "cancelled"
        if state.seeds:
            state.note_ratable()

    def remind(self, call: Call, state: State) -> None:
        """Of several that are due, only the last still says anything true."""
        header = state.header
        due = [at for at in header.terms.reminders(header.reminded_through) if at <= call.now_ms]
        if due and header.starts_at is not None:
            header.reminded_through = due[-1]
            self.tell(
                call,
                "reminder",
                starts_at=header.starts_at,
                before_ms=header.starts_at - due[-1],
                phase=header.phase(call.now_ms),
                players=list(state.seats),
                not_checked_in=[
                    p for p, seat in state.seats.items() if not state.has_shown_up(seat)
                ],
            )

    def proceed(self, call: Call, state: State) -> None:
        """After play has moved on: announce some of what is ready, or finish."""
        header = state.header
        if header.left_out != state.banned:
            header.left_out = state.banned.copy()
            header.reopen()
            state.find_walkovers()
        for match in list(islice(state.unheld(state.walkovers), _ANNOUNCED_AT_ONCE)):
            present = {*match.seeds} - {*(absent := state.absent(match))}
            state.record(
                match, Result(next(iter(present), None), forfeits=absent), is_walkover=True
            )
        if header.terms.format == "round_robin" and state.is_round_due:
            state.note_changed(state.round_robin.move_on())
        for match in list(islice(_to_announce(state), _ANNOUNCED_AT_ONCE)):
            state.write(match, replace(state.sheet(match), revision=header.revision))
            self.tell(
                call,
                "match_ready",
                match=match.id,
                round=match.round,
                players=state.show(match).players,
                request=self.request_id(state, match),
            )
        if header.stage == "running" and state.bracket.finished:
            header.stage = "finished"
            header.ask_to_settle_at = call.now_ms + header.terms.dispute_window_ms
        if not state.disputed and _or_never(header.ask_to_settle_at) <= call.now_ms:
            header.ask_to_settle_at = None
            self.tell(call, "finished", request=self.request_id(state), **outcome(state))
        self.save(state)


def due_at(state: State) -> int:
    """When the scheduler has something to do."""
    header = state.header
    if header.stage in ("entry", "sealed"):
        next_step = header.terms.seals_at if header.stage == "entry" else header.starts_at
        return min([_or_never(next_step), *header.terms.reminders(header.reminded_through)])
    if header.is_over:
        return ENDLESS
    if header.left_out != state.banned or any(state.unheld(state.walkovers)):
        return -ENDLESS
    if header.disputed_matches != len(state.disputed):  # 0.1.0 stored no count, and always paused
        return -ENDLESS
    if header.stage == "running" and (any(_to_announce(state)) or state.is_round_due):
        return -ENDLESS
    if header.stage == "finished" and not state.disputed:
        return _or_never(header.ask_to_settle_at)
    return ENDLESS


def _to_announce(state: State) -> Iterator[Match]:
    return (match for match in state.unheld(state.unannounced) if match not in state.walkovers)


def champion(state: State) -> str | None:
    if state.header.stage not in ("finished", "settled"):
        return None
    is_won = state.header.terms.is_table or state.bracket.champion is not None
    first = [place.seed for place in state.standings()[:2] if place.rank == 1]
    return state.player(first[0]) if is_won and len(first) == 1 else None


def outcome(state: State) -> dict[str, Any]:
    best = state.standings()[:_STANDINGS_IN_THE_EVENT]
    standings = [{"player": state.player(place.seed), "rank": place.rank} for place in best]
    return {"champion": champion(state), "standings": standings}


def _or_never(at_ms: int | None) -> int:
    return ENDLESS if at_ms is None else at_ms
