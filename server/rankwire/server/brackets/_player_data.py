"""What a bracket holds of a player: a seat, and their side of its matches."""

import secrets
from collections.abc import AsyncIterator
from functools import partial

from msgspec import to_builtins
from msgspec.structs import replace

from rankwire.protocol import MyBracket, RankwireError

from ..runtime import Call, Caller, DataRef, ExportItem, PlayerData, Session
from ._game_requests import StepsFor
from ._group import BracketGroup
from ._rating import rate_before_erasure
from ._reads import describe_dispute, own_match


class BracketPlayerData(PlayerData):
    def __init__(self, steps: StepsFor) -> None:
        self._steps = steps

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem]:
        for item in await self._steps(ref.tenant, ref.name)(partial(_export, ref.player)):
            yield item

    async def rename(self, ref: DataRef, name: str) -> None:
        await self._steps(ref.tenant, ref.name)(partial(_rename, ref.player, name))

    async def note_moderation(self, ref: DataRef) -> None:
        """Opening the bracket applies the ban, so that the opponents get their forfeits."""
        host, admin = self._steps(ref.tenant, ref.name).host, Session(Caller("admin", ref.tenant))
        try:
            await host.dispatcher.ask(admin, MyBracket(ref.name, ref.player))
        except RankwireError as error:
            if error.retry:  # otherwise the bracket has been deleted
                raise

    async def erase(self, ref: DataRef) -> None:
        """Traces are followed in the order of their kinds, so pools still have the rating."""
        step = self._steps(ref.tenant, ref.name)
        await rate_before_erasure(step, ref.player)
        await step(partial(_erase, ref.player))


def _export(player: str, group: BracketGroup, call: Call) -> list[ExportItem]:
    state, where = group.open_unless_deleted(call), {"bracket": group.name}
    if state is None or (seat := state.seats.get(player)) is None:
        return []
    own = {"name": seat.name, "checked_in": seat.checked_in, "seed": seat.seed or None}
    items: list[ExportItem] = [("brackets", where | own)]
    for match in state.bracket.matches_of(seat.seed) if seat.seed else ():
        shown = replace(own_match(state, match, seat.seed), opponent=None, opponent_name=None)
        items.append(("bracket_matches", where | to_builtins(shown)))
        for objection in state.details(match).objections:
            if objection.seed == seat.seed:
                dispute = describe_dispute(state, match, objection)
                items.append(("disputes", where | to_builtins(dispute)))
    return items


def _rename(player: str, name: str, group: BracketGroup, call: Call) -> None:
    state = group.open_unless_deleted(call)
    if state is not None and (seat := state.seats.get(player)) is not None:
        state.revise_seat(player, replace(seat, name=name))


def _erase(player: str, group: BracketGroup, call: Call) -> None:
    state = group.open_unless_deleted(call)
    if state is None or (seat := state.seats.get(player)) is None:
        return
    if not state.header.is_sealed or state.is_no_show(seat):
        state.unseat(seat)
        state.header.entrants -= not state.header.is_sealed
    else:
        alias = f"erased-{secrets.token_hex(4)}"
        state.revise_seat(player, replace(seat, player=alias, name=None, is_erased=True))
    if seat.seed:
        for match in state.bracket.matches_of(seat.seed):
            details = state.details(match)
            others = tuple(each for each in details.objections if each.seed != seat.seed)
            if (
                details.room is not None or others != details.objections
            ):  # its name may hold their id
                state.write(match, replace(details, room=None, objections=others))
        state.find_walkovers()
    group.save(state)
