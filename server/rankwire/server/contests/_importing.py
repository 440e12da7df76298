"""An import applies each row of a source exactly once, to a board or to a metric."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from msgspec import Struct

from rankwire.protocol import Imported, ImportRow, RankwireError, Refusal

from ..runtime import Call, Group, StateCell

T = TypeVar("T")


class ImportRequest(Protocol):
    start: int
    rows: list[ImportRow]
    check: bool


class Progress(Struct, array_like=True):
    done: int = 0
    refused: int = 0


class _ProgressCell(StateCell[Progress]):
    shape = Progress


def import_once(
    group: Group,
    call: Call,
    request: ImportRequest,
    key: bytes,
    check: Callable[[ImportRow], T],
    load: Callable[[Iterable[T]], object],
    apply: Callable[[T], object],
) -> Imported:
    """Apply the rows that are new. Their count commits with them, in the cell `key`.

    Unlike a receipt, that count never expires. `load` must get the actors of all rows before any
    row is applied, because a handler that waits starts again.
    """
    cell = group.need(call, _ProgressCell, key)
    progress, rows = cell.state, list(enumerate(request.rows, request.start))
    if not request.check:
        if request.start > progress.done:
            cause = f"this source's next row is {progress.done}, not {request.start}"
            raise RankwireError("conflict", cause)
        rows = rows[progress.done - request.start :]

    checked: dict[int, T] = {}
    refusals = []
    for number, row in rows:
        try:
            checked[number] = check(row)
        except RankwireError as error:
            refusals.append(Refusal(number, error.code, error.message))
    if rows and not request.check:
        load(checked.values())
        for number, each in checked.items():
            try:
                apply(each)
            except RankwireError as error:
                refusals.append(Refusal(number, error.code, error.message))
        progress.done += len(rows)
        progress.refused += len(refusals)
        cell.save()
    # The message of a refusal may quote its row, so the answer is about that row's player.
    quoted = (request.rows[each.row - request.start] for each in refusals if each.code != "erased")
    call.about = tuple({str(row.player) for row in quoted})
    return Imported(progress.done, progress.refused, sorted(refusals, key=lambda each: each.row))
