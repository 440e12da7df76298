"""Bounding a log: the job behind its timer."""

from functools import partial

from msgspec.structs import replace

from ..runtime import Call, Cell, StepRunner, int_key, int_of
from ._handover import hand_over
from ._log import EventLog, EventLogGroup

_DROPPED_A_COMMIT = 256
_RECHECK_MS = 3_600_000


async def tend(step: StepRunner[EventLogGroup]) -> None:
    await step(hand_over)
    await step(_trim)
    extent = await step(lambda log, call: replace(log.extent(call).state))
    # Traces are in the order of players, so they are swept only when many have become useless.
    if extent.first - extent.untraced > max(1, (extent.last - extent.first) // 2):
        space = EventLog.index_space(step.tenant)
        async for rows in step.host.reader.scan(space):
            if keys := [key for key in rows if int_of(key[-8:]) < extent.first]:
                await step(partial(_untrace, keys))
        await step(partial(_note_untraced, extent.first))


def _untrace(keys: list[bytes], log: EventLogGroup, call: Call) -> None:
    for key in keys:
        log.open_stage().put(EventLog.index_space(log.tenant), key, None)


def _note_untraced(first: int, log: EventLogGroup, call: Call) -> None:
    cell = log.extent(call)
    cell.state.untraced = first
    cell.save()


def _trim(log: EventLogGroup, call: Call) -> None:
    """Drop some of the oldest events, and leave the timer due if more have to go.

    Past `events_kept` they go whatever their state. Age alone drops none that an endpoint is owed.
    """
    cell, all_deliveries, limits = log.extent(call), log.all_deliveries(call), log.host.limits
    extent = cell.state
    if extent.first > extent.last:
        log.set_timer(None)
        return
    surplus = extent.last + 1 - extent.first - limits.events_kept
    count, due_ms = min(surplus, _DROPPED_A_COMMIT), call.now_ms
    if surplus <= 0:
        owed = min(
            [
                extent.last + 1,
                *(deliveries.oldest_owed(extent.last) for deliveries in all_deliveries),
            ]
        )
        count, due_ms = _expired(log, call, range(extent.first, owed))
    for number in range(extent.first, extent.first + count):
        cell.put(log.space, int_key(number), None)
        if (loaded := log.actors.get(Cell.key_of(log.space, int_key(number)))) is not None:
            log.forget(loaded)
    if count:
        extent.first += count
        cell.save()
        for deliveries in all_deliveries:
            deliveries.expire_before(extent.first)
    log.set_timer(due_ms)


def _expired(log: EventLogGroup, call: Call, numbers: range) -> tuple[int, int]:
    """How many of these are past their time, and when to look again."""
    ttl_ms = log.host.limits.event_ttl.ms
    for count in (_DROPPED_A_COMMIT, 16, 1):  # times rise, so the last of a run speaks for it
        if count <= len(numbers):
            due_ms = log.event_numbered(call, numbers[count - 1]).at + ttl_ms
            if due_ms <= call.now_ms:
                return count, call.now_ms
    return 0, due_ms if numbers else call.now_ms + min(ttl_ms, _RECHECK_MS)
