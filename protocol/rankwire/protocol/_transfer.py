"""The ops that `rankwire import` and `rankwire export` use."""

from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, Struct, UnsetType

from ._boards import Score
from ._requests import Answer, Counter, Instant, PlayerId, Request, Role, Write

IMPORT_ROWS_MAX = 256


class ImportRow(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One score to import.

    If the board orders ties by time, `reached_at` is used for that in place of `at`.
    """

    player: PlayerId
    score: Score
    name: str | None = None
    subscore: int = 0
    metadata: Any = None
    at: Instant | None = None
    scope: str = ""
    reached_at: Instant | None = None


class Refusal(Answer, frozen=True):
    row: int
    code: str
    message: str


class Imported(Answer, frozen=True):
    """`done` and `refused` count all rows of the source so far.

    `refusals` lists only those from this request.
    """

    done: int
    refused: int
    refusals: list[Refusal]


class Import(Write[Imported], tag="import"):
    """Submit many scores. The `rows` are rows `start`, `start` + 1 and so on of `source`.

    Rows that the board has already received are skipped. With `check`, nothing is written, and the
    answer lists the rows that the board could never accept. With `league` and no `board`, each row
    goes to its player's division.
    """

    board: str = ""
    source: Annotated[str, Meta(min_length=1, max_length=128)] | UnsetType = UNSET
    start: Counter = 0
    rows: Annotated[list[ImportRow], Meta(max_length=IMPORT_ROWS_MAX)] = []
    check: bool = False
    season: str | None = None
    league: str | None = None


class ExportRow(Answer, frozen=True):
    """One exported record. To get the board's order, sort the rows by `order`, as text."""

    order: str
    player: str
    score: Score
    subscore: int
    updated_at: int
    submits: int
    name: str | None = None
    metadata: Any = None


class Exported(Answer, frozen=True):
    season: str
    rows: list[ExportRow]
    next: str | None


class Export(Request[Exported], tag="export"):
    """Get one page of a list, ordered by id. So each player appears once, even if ranks change."""

    role: ClassVar[Role] = "server"

    board: str = ""
    cursor: str | None = None
    season: str | None = None
    scope: str | None = None
    tournament: str | None = None
    league: str | None = None
    player: PlayerId | None = None
