"""Answering a question from the stored events of its window, and from no others."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from rankwire.protocol import Aggregate, MetricTies, Order

from ..ranking import ByPlayer
from ..runtime import Host, LongRead, chunks, int_key, int_of
from ..schedules import ENDLESS
from ._rules import Tally, Window, add, rules_for, saturated, tally_row

_PACKED_A_PAGE = 128
_ROWS_AT_ONCE_BUSY = 64

encode_event = msgspec.msgpack.Encoder().encode
decode_event = msgspec.msgpack.Decoder(tuple[str, int | float, str | None]).decode


class Question(msgspec.Struct, frozen=True):
    scope: str
    window: Window
    aggregate: Aggregate
    ties: MetricTies  # never "none", which is ordered as "player" is
    order: Order


def event_key(at_ms: int, arrival: int) -> bytes:
    return int_key(at_ms) + int_key(arrival)


async def tally(
    host: Host,
    events: bytes,
    question: Question,
    arrivals: int,
    saturate: bool = False,
    read: LongRead | None = None,
) -> AsyncIterator[dict[bytes, bytes]]:
    """Pages of packed tallies by player, from the events that came before arrival `arrivals`.

    That makes it the answer at one moment, however long the reading takes.
    """
    start, end = question.window.start, question.window.end
    bounds = int_key(-ENDLESS if start is None else start), int_key(ENDLESS if end is None else end)
    tallies: ByPlayer[Tally] = ByPlayer()
    rules, pacer = rules_for(question.order), host.traffic.pacer()
    async for rows in host.reader.scan(events, *bounds, read):
        # The thread takes its time from the loop's, as long as there is a GIL.
        for some in chunks(rows.items(), _ROWS_AT_ONCE_BUSY if host.traffic.busy else len(rows)):
            await asyncio.to_thread(_add_rows, tallies, question.aggregate, some, int_key(arrivals))
            await pacer.rest()
    while page := tallies.shed(_PACKED_A_PAGE):
        if saturate:
            page = [(player, saturated(each)) for player, each in page]
        yield {player: tally_row(rules, question.ties, each) for player, each in page}
        await pacer.rest()


def _add_rows(
    tallies: ByPlayer[Tally], aggregate: Aggregate, rows: list[tuple[bytes, bytes]], cut_off: bytes
) -> None:
    for key, stored in rows:
        if key[8:] < cut_off:
            player, value, name = decode_event(stored)
            earlier = tallies.get(encoded := player.encode())
            put = tallies.add if earlier is None else tallies.replace
            put(encoded, add(aggregate, earlier, player, value, int_of(key), name))
