"""An import applies each row of a source exactly once, to a board, a metric or a pool.

If the rows come from a file, the import also keeps a *ledger*, so that the importer can tell which
rows of a later version are new. It names no player. Everything is in the target's space of imports:

| Key | Value |
|---|---|
| source | `Progress` |
| 0xFE, "n", a file's name | its latest sources, newest first |
| 0xFE, "v", a file's version | its source |
| 0xFE, "r", source, 0xFE, the first row's number | `LedgerPage` |
| 0xFE, "c", a hash of a list and a player | a hash of the record that a catch-up left there |
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol, TypeVar

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankwire.protocol import Imported, ImportFile, RankwireError, Refusal, Score

from ..runtime import Call, Cell, Group, StateCell, int_key

T = TypeVar("T")

Trace = tuple[str, bytes]  # where a row is stored: a scope and a key

SOURCES_END = b"\xfe"  # no source starts with this, since it is not UTF-8
_SOURCES_A_NAME = 8


class ImportRequest(Protocol):
    @property
    def rows(self) -> Sequence[Any]: ...

    start: int
    check: bool


class Progress(Struct, array_like=True):
    done: int = 0
    refused: int = 0
    marked: int = 0  # the ledger has these rows
    traced: int = 0  # and these were applied while it was kept
    rows: int = 0  # of the file
    version: str = ""
    reading: str = ""


class LedgerPage(Struct, array_like=True):
    marks: list[int]
    scores: list[Score | None]
    traces: list[Trace]


class ProgressCell(StateCell[Progress]):
    shape = Progress


def name_key(name: str) -> bytes:
    return b"\xfen" + name.encode()


def version_key(version: str) -> bytes:
    return b"\xfev" + version.encode()


def copy_key(digest: bytes) -> bytes:
    return b"\xfec" + digest


def ledger_range(source: str) -> tuple[bytes, bytes]:
    prefix = b"\xfer" + source.encode()
    return prefix + b"\xfe", prefix + b"\xff"


def import_once(
    group: Group,
    call: Call,
    request: ImportRequest,
    place: tuple[bytes, str],
    check: Callable[[Any], T],
    load: Callable[[Collection[T]], object],
    apply: Callable[[T], Trace | None],
) -> Imported:
    """Apply the rows that are new. Their count commits with them, under a space and a source.

    Unlike a receipt, that count never expires. `load` must get the actors of all rows before any
    row is applied, because a handler that waits starts again.
    """
    cell = group.need(call, ProgressCell, Cell.key_of(place[0], place[1].encode()))
    progress, rows = cell.state, list(enumerate(request.rows, request.start))
    file: ImportFile | None = None if request.check else getattr(request, "file", None)
    if not request.check:
        if request.start > progress.done:
            cause = f"this source's next row is {progress.done}, not {request.start}"
            raise RankwireError("conflict", cause)
        rows = rows[progress.done - request.start :]
    ledger = None if file is None else _Ledger(cell, call, request, file)

    checked: dict[int, T] = {}
    refusals, traces = [], []
    for number, row in rows:
        try:
            checked[number] = check(row)
        except RankwireError as error:
            refusals.append(Refusal(number, error.code, error.message))
    if rows and not request.check:
        load(checked.values())
        for number, each in checked.items():
            try:
                traces.append(apply(each))
            except RankwireError as error:
                refusals.append(Refusal(number, error.code, error.message))
        progress.done += len(rows)
        progress.refused += len(refusals)
        cell.save()
    if ledger is not None:
        ledger.write(len(rows), list(filter(None, traces)))
    # The message of a refusal may quote its row, so the answer is about that row's players.
    quoted = [request.rows[each.row - request.start] for each in refusals if each.code != "erased"]
    named = (getattr(row, field, None) for row in quoted for field in ("player", "opponent"))
    call.about = tuple({str(each) for each in named if each is not None})
    return Imported(progress.done, progress.refused, sorted(refusals, key=lambda each: each.row))


def require_admin(call: Call, what: str) -> None:
    if call.caller.role != "admin":
        raise RankwireError("forbidden", f"{what} needs an API key with the role admin")


def audit_first_rows(group: Group, call: Call, answer: Imported) -> None:
    """Record an import that overrules records. Its rows would flood the log, so they stay out."""
    request = call.request
    if request.start == 0 < len(request.rows) == answer.done and not request.check:
        blank = replace(request, rows=[], **({"file": None} if hasattr(request, "file") else {}))
        group.audit(call, blank)


class _Ledger:
    """Making one may wait or refuse. `write` does neither."""

    def __init__(
        self, cell: ProgressCell, call: Call, request: ImportRequest, file: ImportFile
    ) -> None:
        progress, space = cell.state, cell.space
        if len(file.marks) != len(request.rows):
            raise RankwireError("bad_request", "give one of `file.marks` for each of the `rows`")
        is_rival = progress.version not in ("", file.version) and request.start != progress.marked
        if is_rival or request.start > progress.marked:
            cause = "another version of this file has been imported meanwhile"
            raise RankwireError("conflict", f"{cause}; run the import again")
        self._cell, self._request, self._file = cell, request, file
        self._named = cell.group.need(call, Cell, Cell.key_of(space, name_key(file.name)))

    def write(self, applied: int, traces: list[Trace]) -> None:
        cell, file, progress = self._cell, self._file, self._cell.state
        source, seen = cell.name.decode(), progress.marked - self._request.start
        if rows := self._request.rows[seen:]:
            page = LedgerPage(file.marks[seen:], [row.score for row in rows], traces)
            key = ledger_range(source)[0] + int_key(progress.marked)
            cell.put(cell.space, key, msgpack.encode(page))
            cell.put(cell.space, version_key(file.version), cell.name)
            progress.marked += len(rows)
            progress.traced += applied
            progress.rows, progress.version, progress.reading = (
                file.rows,
                file.version,
                file.reading,
            )
            cell.save()
        earlier: list[str] = msgpack.decode(self._named.value or b"\x90")
        if progress.done and earlier[:1] != [source]:
            sources = list(dict.fromkeys([source, *earlier]))[:_SOURCES_A_NAME]
            self._named.set(msgpack.encode(sources))
