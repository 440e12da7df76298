"""`rating.get`, `rating.history` and `rating.pending`."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import msgpack
from msgspec.structs import astuple

from rankwire import protocol as ops
from rankwire.protocol import page_size

from ..runtime import Call, Caller, Host, fill_page, from_cursor, player_key, under
from ._pool import Pool

T = TypeVar("T")
Locate = Callable[[Caller, Any], Pool]

_ROWS_A_READ = 128


def get(pool: Pool, call: Call, request: ops.GetRating) -> ops.PlayerRating:
    key, rules = player_key(call, request.player, pool.host.limits), pool.rules
    ledger = pool.ledger(call)
    player = ledger.current(ledger.stored(key))
    if call.view and (due_ms := rules.next_decay_at(player, ledger.decays_since, call.now_ms)):
        call.view.expire_at(due_ms)
    return ops.PlayerRating(
        *astuple(rules.rating(player)),
        player=key.decode(),
        placed=rules.is_placed(player),
        played_at=player.played_at if player.games else None,
    )


async def history(
    host: Host, locate: Locate, call: Call, request: ops.RatingHistory
) -> ops.RatingChanges:
    call.caller.check_is(request.player, "reads a history")
    player = player_key(call, request.player, host.limits)
    space = await host.dispatcher.look(call, locate, lambda pool, _: pool.spaces.history(player))
    return ops.RatingChanges(*await _page(host, call, space, *under(player), ops.RatingChange))


async def pending(
    host: Host, locate: Locate, call: Call, request: ops.PendingMatches
) -> ops.PreparedMatches:
    space = await host.dispatcher.look(call, locate, lambda pool, _: pool.spaces.pending)
    return ops.PreparedMatches(*await _page(host, call, space, b"", None, ops.PreparedMatch))


async def _page(
    host: Host, call: Call, space: bytes, start: bytes, end: bytes | None, shape: type[T]
) -> tuple[list[T], str | None]:
    request, limits = call.request, host.limits
    if call.view is not None:
        call.view.depend_on(space)
    if request.cursor:
        start = max(start, from_cursor(space, request.cursor))
    size = page_size(request.limit, limits.top_max)
    rows = host.reader.pages(space, start, end, min(size + 1, _ROWS_A_READ))
    return await fill_page(
        space, rows, lambda _, stored: [msgpack.decode(stored, type=shape)], size, limits.page_bytes
    )
