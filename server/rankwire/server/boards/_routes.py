"""Which function serves which op."""

from functools import partial

from rankwire.protocol import _boards as ops

from ..runtime import Route
from . import _gathers, _reads, _transfer, _writes
from ._board import Solo
from ._directory import Directory


def routes(directory: Directory) -> list[Route]:
    return [
        Route(ops.Submit, _writes.submit, directory.to_submit),
        Route(ops.Increment, _writes.increment, directory.to_contest),
        Route(ops.DeleteRecord, _writes.delete_record, directory.to_contest),
        Route(ops.SeedBuckets, _writes.seed, directory.to_board),
        Route(ops.Import, _transfer.import_rows, directory.to_board),
        Route(ops.DeleteBoard, Solo.delete, directory.to_solo),
        Route(ops.Top, _reads.top, directory.to_ranking),
        Route(ops.Rank, _reads.rank, directory.to_ranking),
        Route(ops.Around, _reads.around, directory.to_ranking),
        Route(ops.Subset, _reads.subset, directory.to_contest),
        Route(ops.Boards, partial(_gathers.boards, directory)),
        Route(ops.PlayerRecords, partial(_gathers.player_records, directory)),
        Route(ops.PlayerRefs, partial(_gathers.player_refs, directory)),
        Route(ops.Export, partial(_transfer.export, directory)),
    ]
