"""The ops that `rankwire import` and `rankwire export` use."""

from typing import Annotated, Any, ClassVar

from msgspec import UNSET, Meta, Struct, UnsetType

from ._boards import Score
from ._requests import A, Answer, Counter, Instant, PlayerId, Request, Role, Write

IMPORT_ROWS_MAX = 256
BUCKETS_MAX = 2**20

Source = Annotated[str, Meta(min_length=1, max_length=128)]


class ImportRow(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One score to import.

    If the board orders ties by time, `reached_at` is used for that in place of `at`. A `fresh` row
    counts as if the player had no record on its list. Only an admin may send one.
    """

    player: PlayerId
    score: Score
    name: str | None = None
    subscore: int = 0
    metadata: Any = None
    at: Instant | None = None
    scope: str = ""
    reached_at: Instant | None = None
    fresh: bool = False


class ImportFile(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The file that rows come from, which `import.history` can later recognise.

    `version` stands for the file's contents, and `rows` counts them. `marks` has a number for each
    row of this request, by which you can tell that row again. `reading` stands for the way in which
    the file was read.
    """

    name: Source
    version: Source
    rows: Counter
    marks: list[Counter] = []
    reading: Annotated[str, Meta(max_length=128)] = ""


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
    source: Source | UnsetType = UNSET
    start: Counter = 0
    rows: Annotated[list[ImportRow], Meta(max_length=IMPORT_ROWS_MAX)] = []
    check: bool = False
    season: str | None = None
    league: str | None = None
    file: ImportFile | None = None
    tournament: str | None = None


class PastImport(Answer, frozen=True):
    """How far the import of a `source` has come.

    `rows` is the size of its file. `marked` counts the rows that have marks. `is_same` means that
    it came from the version that you asked about. `is_traced` means that `metric.delete` can find
    all its events.
    """

    source: str
    done: int
    refused: int
    rows: int
    marked: int
    is_same: bool
    is_traced: bool
    reading: str


class PastImports(Answer, frozen=True):
    """If `imports` is empty, `unnamed` has the sources that came with no `file`, up to 1,000."""

    imports: list[PastImport]
    unnamed: list[PastImport]


class ImportRead(Request[A], kw_only=True):
    role: ClassVar[Role] = "server"

    board: str = ""
    tournament: str | None = None
    league: str | None = None
    metric: str | None = None
    pool: str | None = None


class ImportHistory(ImportRead[PastImports], tag="import.history"):
    """Get the import of a file's `version`, and the last eight of its `name`, newest first."""

    name: Source
    version: Source


class MarkedRows(Answer, frozen=True):
    """The mark and the score of each row. For a metric, `events` has the `order` of each event."""

    marks: list[int]
    scores: list[Score | None]
    events: list[str]
    next: str | None


class ImportMarks(ImportRead[MarkedRows], tag="import.marks"):
    """Get one page of the rows that a `source` has sent with marks."""

    source: Source
    cursor: str | None = None


class RestoreRow(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One record to restore.

    Without `score`, the player only gets their seat, or their place in a league. `board` is their
    division. `bucket` and `bucket_group` are as in a snapshot. With `remove`, the player is taken
    off the list.
    """

    player: PlayerId
    score: Score | None = None
    name: str | None = None
    subscore: int = 0
    metadata: Any = None
    updated_at: Instant | None = None
    submits: Counter = 1
    scope: str = ""
    reached_at: Instant | None = None
    board: str = ""
    bucket: Annotated[int, Meta(ge=1, le=BUCKETS_MAX)] | None = None
    bucket_group: Annotated[str, Meta(max_length=1024)] = ""
    remove: bool = False


class Restored(Imported, frozen=True):
    """`kept` counts this request's rows that were skipped because the player has a record."""

    season: str = ""
    kept: int = 0


class Restore(Write[Restored], tag="restore"):
    """Put records on the lists of one season as they are, once for each row of `source`.

    No operator, score bound, hook or ban applies, and no other list changes. A player who has a
    record, also in another division of the league, keeps it unless you send `overwrite`. With
    `catch_up`, a row also replaces a record that is still as an earlier `catch_up` left it.

    A season that is `closed`, or whose end has passed, gets its summaries, but no event and no
    rewards. Restore such seasons in order, before the board has closed a later one. Without
    `season`, `ends_at` chooses the schedule's season.
    """

    role: ClassVar[Role] = "admin"

    board: str = ""
    source: Source | UnsetType = UNSET
    start: Counter = 0
    rows: Annotated[list[RestoreRow], Meta(max_length=IMPORT_ROWS_MAX)] = []
    check: bool = False
    season: str | None = None
    starts_at: Instant | None = None
    ends_at: Instant | None = None
    closed: bool = False
    overwrite: bool = False
    tournament: str | None = None
    league: str | None = None
    catch_up: bool = False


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
