"""Rollups. One is written in pages to a space of its own, and then one commit points to it."""

from collections.abc import Awaitable

import msgspec

from rankwire.protocol import RankwireError, RolledUp

from ..runtime import Call, Cell, join
from ._metric import Metric, Stored
from ._spaces import Rollup
from ._tallying import Question, tally


class _Draft:
    """A rollup that is being written, in a space that nobody reads yet."""

    def __init__(self, metric: Metric, question: Question, rollup: Rollup) -> None:
        self.space = metric.spaces.rollup(question.scope, rollup.arrival)
        self.rollup = rollup
        self.is_deleted = False  # its scope was deleted meanwhile
        self.refusal: RankwireError | None = None
        self._metric = metric
        self._question = question

    async def write(self) -> "_Draft":
        metric, events = self._metric, self._metric.spaces.events(self._question.scope)
        try:
            await metric.settled()
            async for page in tally(metric.host, events, self._question, self.rollup.arrival):
                if self.space not in metric.drafts:
                    break
                await metric.write_page(metric.spaces.drafts, self.space, page)
                self.rollup.total += len(page)
        except RankwireError as error:  # raising it here would refuse the calls behind it too
            self.refusal = error.with_traceback(None)
        finally:
            self.is_deleted = self.space not in metric.drafts
            metric.drafts.discard(self.space)
        return self


def roll_up(metric: Metric, call: Call, question: Question) -> RolledUp:
    header, pointer, spaces = metric.header(call), _pointer(metric, call, question), metric.spaces

    def begin() -> Awaitable[_Draft]:
        draft = _Draft(metric, question, Rollup(header.next_arrival(), 0, call.now_ms))
        metric.drafts.add(draft.space)
        return draft.write()

    while (draft := metric.fetch(call, begin)).is_deleted:
        pass
    pointer.put(spaces.drafts, draft.space, None)
    if draft.refusal is not None:
        metric.clear(draft.space)
        raise draft.refusal
    kept, dropped = draft.rollup, _read(pointer)
    if dropped is not None and dropped.arrival > kept.arrival:  # a later call has finished first
        kept, dropped = dropped, kept
    if dropped is not None:
        metric.clear(space := spaces.rollup(question.scope, dropped.arrival))
        pointer.put(spaces.register, space, None)
        if (loaded := metric.actors.get(space)) is not None:
            metric.forget(loaded)
    pointer.set(msgspec.msgpack.encode(kept))
    pointer.put(spaces.register, pointer.space, b"")
    pointer.put(spaces.register, spaces.rollup(question.scope, kept.arrival), b"")
    return RolledUp(kept.total, question.window.start, question.window.end, kept.at)


def find_rollup(metric: Metric, call: Call, question: Question) -> tuple[Rollup, Stored]:
    metric.header(call)
    if (rollup := _read(_pointer(metric, call, question))) is None:
        raise RankwireError(
            "not_found",
            f"{metric.name} has no rollup of this window, aggregate and scope; "
            "make one with metric.rollup",
        )
    return rollup, metric.need(call, Stored, metric.spaces.rollup(question.scope, rollup.arrival))


def _pointer(metric: Metric, call: Call, question: Question) -> Cell:
    name = join(str(question.window.start), str(question.window.end), question.aggregate)
    return metric.need(call, Cell, Cell.key_of(metric.spaces.rollups(question.scope), name))


def _read(pointer: Cell) -> Rollup | None:
    return None if pointer.value is None else msgspec.msgpack.decode(pointer.value, type=Rollup)
