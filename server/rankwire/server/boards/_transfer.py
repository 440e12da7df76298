"""The ops behind `rankwire import` and `rankwire export`."""

from collections.abc import Iterable

from rankwire.protocol._time import to_ms
from rankwire.protocol._transfer import Export, Exported, ExportRow, Import, Imported, ImportRow

from ..runtime import Call, from_cursor, join, split, to_cursor
from ._calendar import Season
from ._contest import Contest
from ._directory import Directory
from ._importing import import_once
from ._packing import sort_key, unpack
from ._rules import Record
from ._writes import write_to_lists

_EXPORT_ROWS = 256

_Checked = tuple[Season, str, Record]


def import_rows(contest: Contest, call: Call, request: Import) -> Imported:
    board = contest.board_for(call, request)

    def check(row: ImportRow) -> _Checked:
        at = None if row.at is None else to_ms(row.at)
        sent = board.policy.check(
            str(row.player),
            row.score,
            call.now_ms if at is None else at,
            row.name,
            None,
            row.subscore,
            row.metadata,
        )
        board.policy.check_submit(sent)
        contest.rulings.admit(sent.player.encode(), None, board.rules_of)
        board.space("", row.scope)
        return board.season_to_write(call, request.season, at), row.scope, sent

    def summon(rows: Iterable[_Checked]) -> None:
        places = {(season, scope) for season, scope, _ in rows}
        for season, _ in places:
            contest.doorkeeper(call, season.key)
        board.lists(
            call, [s for season, scope in places for s in board.spaces_to_write(season, [scope])]
        )

    def apply(row: _Checked) -> None:
        season, scope, sent = row
        write_to_lists(board, call, season, [scope], board.settings.operator, sent)

    board.named_season(request.season)
    board.header(call)
    imports = join("imports", board.tenant, board.name)
    return import_once(contest, call, request, imports, check, summon, apply)


async def export(directory: Directory, call: Call, request: Export) -> Exported:
    runtime = directory.runtime
    board, space = await directory.find_list(call, request.season, request.scope)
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
        if board.group.rulings.is_banned(player, board.rules_of):
            continue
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
