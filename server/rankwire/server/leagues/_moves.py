"""Handles `league.moves`, which reads the moves that a roll has stored."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import msgpack

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size, quote

from ..runtime import (
    Call,
    Caller,
    Host,
    check_name,
    from_cursor,
    int_key,
    int_of,
    join,
    past,
    player_index_space,
    player_key,
    split,
)
from ._league import MOVES_A_PAGE, League, RollOutcome, decode_moves, moves_cursor


class _Rolled(NamedTuple):
    league: League
    generation: int
    pages: dict[bytes, int]  # where the moves of some members are


async def list_moves(
    host: Host, locate: Callable[[Caller, Any], League], call: Call, request: ops.ListMoves
) -> ops.Moves:
    check_name("season", request.season, host.limits.season_length)
    players = {player_key(call, each, host.limits) for each in request.players or ()}
    league, generation, pages = await host.dispatcher.look(call, locate, partial(_find, players))
    space, cursor = league.moves_space(generation), None
    [stored] = await host.reader.get(space, [b""])
    outcome = RollOutcome(0, "") if stored is None else msgpack.decode(stored, type=RollOutcome)

    async def read(numbers: list[int]) -> list[ops.Move | None]:
        rows = await host.reader.get(space, [int_key(number) for number in numbers])
        return [move for row in filter(None, rows) for move in decode_moves(row)]

    if request.players is None:
        start = max(0, int_of(from_cursor(space, request.cursor))) if request.cursor else 0
        number, offset = divmod(start, MOVES_A_PAGE)
        size = page_size(request.limit, host.limits.top_max, MOVES_A_PAGE)
        moves = (await read([number]))[offset : offset + size]
        cursor = moves_cursor(league, generation, start + len(moves), outcome.moves)
    else:
        others = (_indexed_pages(league, generation, each) for each in players - pages.keys())
        moves = []
        for number in sorted({*pages.values()}.union(*await asyncio.gather(*others))):
            moves += [m for m in await read([number]) if m and m.player.encode() in players]
    is_banned = league.moderation.is_banned
    shown = [move for move in moves if move and not is_banned(move.player.encode(), move.from_)]
    return ops.Moves(request.season, shown, cursor, outcome.next_season or None)


def _find(players: set[bytes], league: League, call: Call) -> _Rolled:
    season = call.request.season
    if season == league.state(call).state.last_season or league.overdue(call):
        league.settle(call)
    if (closed := league.closed_season(call, season)) is None:
        cause = f"{league.name} has no closed season {quote(season)}"
        remedy = "`history` lists them, and league.preview has the moves of the current one"
        raise RankwireError("not_found", f"{cause}; {remedy}")
    members = ((player, league.roster(call).member(player)) for player in players)
    moves = ((player, move) for player, member in members if member for move in member.moves)
    return _Rolled(league, closed[0], {p: page for p, (made, page) in moves if made == closed[0]})


async def _indexed_pages(league: League, generation: int, player: bytes) -> set[int]:
    """When a member is removed, the player index takes over the places of their moves."""
    space = player_index_space(league.tenant.encode(), player)
    prefix = join(player.decode(), league.stored_name, "", f"{generation} ")
    rows = league.host.reader.pages(space, prefix, past(prefix))
    return {int(split(key)[-1].split()[1]) async for page in rows for key in page}
