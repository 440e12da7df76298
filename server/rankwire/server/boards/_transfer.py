"""The ops behind `rankwire import` and `rankwire export`."""

from contextlib import suppress

import msgspec

from rankwire.protocol._boards import (
    Export,
    Exported,
    ExportRow,
    Import,
    Imported,
    ImportRow,
    Refusal,
)
from rankwire.protocol._errors import RankwireError
from rankwire.protocol._time import to_ms

from ..runtime import Call, Cell
from ._board import Board, ListActor
from ._directory import Directory
from ._packing import sort_key, unpack
from ._rules import Record
from ._spaces import from_cursor, join, split, to_cursor

_EXPORT_ROWS = 256


def import_rows(board: Board, call: Call, request: Import) -> Imported:
    """The count of rows done commits with the rows, and unlike a receipt it never expires."""
    board.space(request.season, None)
    board.header(call)
    imports = join("imports", board.tenant, board.name)
    progress = board.need(call, Cell, Cell.key_of(imports, request.source.encode()))
    done, refused = msgspec.msgpack.decode(progress.value) if progress.value else (0, 0)
    rows = list(enumerate(request.rows, request.start))
    if not request.check:
        if request.start > done:
            raise RankwireError(
                "conflict", f"this source's next row is {done}, not {request.start}"
            )
        rows = rows[done - request.start :]
        _summon_lists(board, call, request)

    refusals = []
    for number, row in rows:
        try:
            sent, space = _check(board, call, row), board.space(request.season, row.scope)
            if not request.check:
                target = board.need(call, ListActor, space)
                target.apply(call, target.plan(call, board.settings.operator, sent))
        except RankwireError as error:
            refusals.append(Refusal(number, error.code, error.message))
    if rows and not request.check:
        done, refused = done + len(rows), refused + len(refusals)
        progress.set(msgspec.msgpack.encode((done, refused)))
    return Imported(done, refused, refusals)


def _summon_lists(board: Board, call: Call, request: Import) -> None:
    """Before the first row changes anything, because a handler that must wait starts again."""
    spaces = set()
    for scope in {row.scope for row in request.rows}:
        with suppress(RankwireError):  # it is refused with its row
            spaces.add(board.space(request.season, scope))
    board.lists(call, spaces)


def _check(board: Board, call: Call, row: ImportRow) -> Record:
    at = call.now_ms if row.at is None else to_ms(row.at)
    sent = board.policy.check(
        str(row.player), row.score, at, row.name, None, row.subscore, row.metadata
    )
    board.policy.check_submit(sent)
    return sent


async def export(directory: Directory, call: Call, request: Export) -> Exported:
    board, runtime = await directory.catch_up(call), directory.runtime
    space = board.space(request.season, request.scope)
    start = from_cursor(space, request.cursor) if request.cursor else b""
    page, resume = await runtime.reader.walk(space, start, _EXPORT_ROWS)
    page.pop(b"", None)
    pacer = runtime.traffic.pacer()
    await pacer.rest()
    rows: list[ExportRow] = []
    size_bytes = 0
    for player, packed in page.items():
        if size_bytes >= runtime.limits.page_bytes:
            resume = player
            break
        if pacer.due:
            await pacer.rest()
        size_bytes += len(packed)
        record = unpack(packed)
        rows.append(
            ExportRow(
                sort_key(packed).hex(),
                record.player,
                str(record.score) if board.settings.score == "int64" else record.score,
                record.subscore,
                record.updated_at,
                record.submits,
                record.name,
                record.metadata,
            )
        )
    await pacer.rest()  # encoding the page is a slice too
    return Exported(split(space)[-2], rows, to_cursor(space, resume))
