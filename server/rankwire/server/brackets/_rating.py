"""A bracket sends each result to its rating pool, once the result cannot be corrected.

An erased player's matches cannot wait for that, because their rating is about to be deleted. They
are sent at once, and the pool rates them for the opponents only.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from msgspec.structs import replace

from rankwire.protocol import RateMatch, Teammate

from ..ratings import RateResult
from ..runtime import Call, RefusedMessage, StepRunner
from ._actor import BracketActor
from ._bracket import Match
from ._group import BracketGroup

_MATCHES_A_COMMIT = 32


def send_due_results(group: BracketGroup, call: Call) -> bool:
    """Send one batch. Returns whether there may be more, in which case the timer stays due."""
    if (state := group.open_unless_deleted(call)) is None or state.header.rate_at is None:
        return False
    if not (owed := list(islice(_final_unrated(state), _MATCHES_A_COMMIT))):
        state.header.rate_at = None
    _send(group, state, owed)
    return bool(owed)


async def rate_all(step: StepRunner[BracketGroup]) -> list[RefusedMessage]:
    """Have the pool take every final result now. Returns those of this bracket that it refuses."""
    while await step(send_due_results):
        pass
    name, state = await step(lambda group, call: (group.name, group.as_stored(call)))
    if not (state.exists and (pool := state.header.terms.pool)):
        return []
    refused = await step.host.outbox.flush(
        step.tenant, RateResult.kind, to=("pool", step.tenant, pool)
    )
    return [each for each in refused if each.message.sender == name]


async def rate_before_erasure(step: StepRunner[BracketGroup], player: str) -> None:
    """Have the pool take the player's undisputed results. A refusal does not stop the erasure."""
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
    _send(group, state, matches)
    return bool(matches)


def _send(group: BracketGroup, state: BracketActor, matches: list[Match]) -> None:
    for match in matches:
        request = _rate_request(group, state, match)
        group.send(("pool", group.tenant, request.pool), RateResult(group.name, request))
        state.write(match, replace(state.details(match), is_rated=True))
    group.save(state)


def _final_unrated(state: BracketActor) -> Iterator[Match]:
    header, bracket = state.header, state.bracket
    for round in range(header.rated_through + 1, bracket.rounds + 1):
        matches = bracket.played(round)
        unrated = (m for m in matches if _awaits_rating(state, m))
        yield from (owed := [match for match in unrated if _is_final(state, match)])
        # A round robin can have a million matches. So skip the rounds that are finished with.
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


def _rate_request(group: BracketGroup, state: BracketActor, match: Match) -> RateMatch:
    seats, pool = [state.seeds[seed] for seed in match.seeds if seed], state.header.terms.pool
    assert pool is not None
    ranks = [1 + (match.loser == seat.seed) for seat in seats]
    teams: list[list[str | int | Teammate]] = [[Teammate(s.player, name=s.name)] for s in seats]
    again = f"/{state.first_revision}" if state.first_revision > 1 else ""
    return RateMatch(pool, f"bracket/{group.name}/{match.id}{again}", teams, ranks)
