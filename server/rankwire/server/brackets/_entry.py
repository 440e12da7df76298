"""The handlers that create, fill, seal, cancel and delete a bracket."""

from functools import partial

from rankwire import protocol as ops
from rankwire.protocol import Done, RankwireError, quote, to_iso

from ..runtime import Call, Limits, check_name, player_key, too_long
from ._actor import BracketActor
from ._bracket import bad_request, conflict
from ._group import BracketGroup, rate_all
from ._stored import BracketHeader, settings_of


def create(group: BracketGroup, call: Call, request: ops.CreateBracket) -> ops.BracketInfo:
    terms, listed = settings_of(request), _listed(request, group.host.limits)
    if terms.seeding == "hook" and group.hooks.seed_bracket is None:
        raise bad_request('seeding = "hook" needs a hook named seed_bracket')
    if (state := group.as_stored(call)).exists:
        if group.open(call).header.terms != terms or (listed and [*listed] != [*state.seats]):
            raise conflict(f"{group.name} exists, with other terms; choose another name")
        return state.header.describe(group.name, call.now_ms)
    if terms.seals_at is not None and terms.seals_at <= call.now_ms:
        cause = f"entry would have closed at {to_iso(terms.seals_at)}"
        raise bad_request(f"{cause}, and it is {to_iso(call.now_ms)} now")

    state.create(header := BracketHeader(terms, call.now_ms - 1, starts_at=terms.starts_at))
    for player, name in listed.items():
        state.seat(player, group.moderation.names.get(player.encode(), name))
    if listed:
        header.starts_at = call.now_ms if terms.starts_at is None else terms.starts_at
        group.seal(call, state)
    group.save(state)
    return header.describe(group.name, call.now_ms)


def register(group: BracketGroup, call: Call, request: ops.Register) -> ops.Registration:
    state, player = _open(group, call)
    name = request.name if call.caller.trusted else call.caller.name
    _check_length(name, group.host.limits)
    name = group.moderation.admit(player.encode(), name)
    if player not in state.seats:
        terms = state.header.terms
        opens_at, closes_at = terms.registration_opens_at, terms.registration_closes_at
        _check_window(group, call, "registration", opens_at, closes_at)
        if len(state.seats) >= terms.capacity:
            raise RankwireError("full", f"all {terms.capacity} places in {group.name} are taken")
        state.seat(player, name or None)
        group.save(state)
    return _registration(state, player)


def check_in(group: BracketGroup, call: Call, request: ops.CheckIn) -> ops.Registration:
    state, player = _open(group, call)
    if (seat := state.seats.get(player)) is None:
        remedy = "send bracket.register first"
        raise RankwireError("not_joined", f"{quote(player)} is not in {group.name}; {remedy}")
    group.moderation.admit(player.encode(), None)
    if not state.has_shown_up(seat):
        terms = state.header.terms
        _check_window(group, call, "check-in", terms.check_in_opens_at, terms.check_in_closes_at)
        seat.checked_in = True
        state.save_seat(seat)
    return _registration(state, player)


def withdraw(group: BracketGroup, call: Call, request: ops.Withdraw) -> ops.Registration:
    state, player = _open(group, call)
    if (seat := state.seats.get(player)) is not None:
        if state.header.stage != "entry":
            remedy = "a server can report their matches as forfeits"
            raise RankwireError("closed", f"the roster of {group.name} is sealed; {remedy}")
        state.unseat(seat)
        group.unindex_player(player.encode())
        group.save(state)
    return _registration(state, player)


def seal(group: BracketGroup, call: Call, request: ops.SealBracket) -> ops.BracketInfo:
    state = group.open(call)
    if state.header.stage in ("entry", "sealed"):
        opens_at = state.header.terms.check_in_opens_at
        for seat in state.seats.values() if opens_at is not None and call.now_ms < opens_at else ():
            seat.checked_in = True  # check-in has not opened, so they had no chance
            state.save_seat(seat)
        state.header.starts_at = call.now_ms
        group.seal(call, state)
        group.save(state)
        group.audit(call)
    return state.header.describe(group.name, call.now_ms)


def cancel(group: BracketGroup, call: Call, request: ops.CancelBracket) -> ops.BracketInfo:
    state = group.open(call)
    if state.header.is_settling:
        raise RankwireError("closed", f"{group.name} is settled, and that is for good")
    if state.header.stage != "cancelled":
        group.cancel(call, state, "admin")
        group.save(state)
    return state.header.describe(group.name, call.now_ms)


def delete(group: BracketGroup, call: Call, request: ops.DeleteBracket) -> Done:
    state = group.open(call)
    if not state.header.is_over:
        group.cancel(call, state, "admin")  # so that the game can close its rooms
        group.save(state)  # its results are final now, and must stay so while the pool takes them
    is_rated = state.header.terms.rated
    refused = group.fetch(call, partial(rate_all, group.steps())) if is_rated else []
    if refused and not request.drop_unrated:
        cause = f"{group.name} has results that its pool refuses ({refused[0].problem.message})"
        remedy = "put that right and delete it again, or give them up with `drop_unrated`"
        raise conflict(f"{cause}; {remedy}")
    for each in refused:
        group.open_stage().put(*each.row, None)
    state.delete()
    group.set_timer(None)
    return Done()


def _listed(request: ops.CreateBracket, limits: Limits) -> dict[str, str | None]:
    listed: dict[str, str | None] = {}
    for each in request.entrants or ():
        entrant = each if isinstance(each, ops.Entrant) else ops.Entrant(each)
        check_name("player", player := str(entrant.player), limits.player_length)
        _check_length(entrant.name, limits)
        if player in listed:
            raise bad_request(f"{quote(player)} is among the `entrants` twice")
        listed[player] = entrant.name or None
    return listed


def _check_length(name: str | None, limits: Limits) -> None:
    if name is not None and len(name) > limits.name_length:
        raise too_long("name", name, limits.name_length)


def _open(group: BracketGroup, call: Call) -> tuple[BracketActor, str]:
    return group.open(call), player_key(call, call.request.player, group.host.limits).decode()


def _check_window(
    group: BracketGroup, call: Call, what: str, opens_at: int | None, closes_at: int | None
) -> None:
    is_past = closes_at is not None and call.now_ms >= closes_at
    if is_past or group.as_stored(call).header.stage != "entry":
        raise RankwireError("closed", f"{what} for {group.name} has closed")
    if opens_at is not None and call.now_ms < opens_at:
        raise RankwireError("not_open", f"{what} for {group.name} opens at {to_iso(opens_at)}")


def _registration(state: BracketActor, player: str) -> ops.Registration:
    seat = state.seats.get(player)
    is_checked_in = seat is not None and state.has_shown_up(seat)
    return ops.Registration(state.name, player, seat is not None, is_checked_in)
