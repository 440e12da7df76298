"""Which function serves which op."""

from functools import partial

from rankwire.protocol import _boards as ops

from ..runtime import Route
from . import _gathers, _reads, _transfer, _writes
from ._board import Board
from ._directory import Directory


def routes(directory: Directory) -> list[Route]:
    to_board = directory.to_read
    return [
        Route(ops.Submit, _writes.submit, directory.to_submit),
        Route(ops.Increment, _writes.increment, to_board),
        Route(ops.Import, _transfer.import_rows, to_board),
        Route(ops.DeleteBoard, Board.delete, to_board),
        Route(ops.Top, _reads.top, to_board),
        Route(ops.Rank, _reads.rank, to_board),
        Route(ops.Around, _reads.around, to_board),
        Route(ops.Subset, _reads.subset, to_board),
        Route(ops.Boards, partial(_gathers.boards, directory)),
        Route(ops.PlayerRecords, partial(_gathers.player_records, directory)),
        Route(ops.PlayerRefs, partial(_gathers.player_refs, directory)),
        Route(ops.Export, partial(_transfer.export, directory)),
    ]
