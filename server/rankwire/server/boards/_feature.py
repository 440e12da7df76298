"""Connects boards to the runtime: which function serves which op."""

from functools import partial

from rankwire.protocol import _boards as ops
from rankwire.protocol._transfer import Export, Import

from ..runtime import Call, Route
from . import _admin, _gathers, _reads, _transfer, _writes
from ._directory import Directory


def install(directory: Directory) -> None:
    async def review(call: Call) -> None:
        await directory.runtime.views.refresh(call.caller.tenant, review=True)
        await directory.definitions.announce()

    async def refill(call: Call) -> None:
        await directory.refill(call.caller.tenant, call.request.board)

    async def let_go(call: Call) -> None:
        await review(call)
        await refill(call)
        await directory.lift_bans(call.caller.tenant, call.request.board)

    routes = [
        Route(ops.Submit, _writes.submit, directory.to_submit),
        Route(ops.Increment, _writes.increment, directory.to_contest),
        Route(ops.DeleteRecord, _admin.delete_record, directory.to_contest),
        Route(ops.SetRecord, _admin.set_record, directory.to_contest),
        Route(ops.SeedBuckets, _writes.seed, directory.to_board_or_league),
        Route(Import, _transfer.import_rows, directory.to_board_or_league),
        Route(ops.DefineBoard, partial(_admin.define, directory), directory.to_vacancy, review),
        Route(ops.ResetBoard, _admin.reset, directory.to_solo, refill),
        Route(ops.DeleteBoard, partial(_admin.delete, directory), directory.to_vacancy, let_go),
        Route(ops.Top, _reads.top, directory.to_ranking),
        Route(ops.Rank, _reads.rank, directory.to_ranking),
        Route(ops.Around, _reads.around, directory.to_ranking),
        Route(ops.Subset, _reads.subset, directory.to_contest),
        Route(ops.Boards, partial(_gathers.boards, directory)),
        Route(ops.PlayerRecords, partial(_gathers.player_records, directory)),
        Route(ops.PlayerRefs, partial(_gathers.player_refs, directory), home=directory.to_contest),
        Route(Export, partial(_transfer.export, directory), home=directory.to_contest),
    ]
    directory.runtime.add_routes(routes)
