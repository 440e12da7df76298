"""Reads a file's rows as submits, events or matches, and sorts them by where and when they go."""

import hashlib
import json
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields
from typing import Any

from rankwire import protocol as ops
from rankwire.client import Client

from .._files import Field, Kind, Table
from .._terminal import CliError, printable
from ._shipment import ROW_BYTES_MAX, encode_row, progress_bar, too_large
from ._spill import Spill
from ._target import Target

Where = list[tuple[str, Collection[str]]]
HALF_A_MARK = 2**26  # every language's integers hold the square of this


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The column that holds each field. `value` is every row's score, in place of a column."""

    player: str | None = None
    score: str | None = None
    name: str | None = None
    subscore: str | None = None
    at: str | None = None
    scope: str | None = None
    metadata: str | None = None
    board: str | None = None
    season: str | None = None
    opponent: str | None = None
    opponent_score: str | None = None
    opponent_name: str | None = None
    value: int | float | None = None

    def named(self) -> list[str]:
        given = (getattr(self, each.name) for each in fields(self) if each.name != "value")
        return [column for column in given if column is not None]


@dataclass
class Part:
    """The rows of a file that go to one season of one target. They are `first` to `last` of the
    table `rows`, in the order to apply them.
    """

    target: Target
    season: str | None
    has_schedule: bool
    first: int = 0
    last: int = -1

    def __len__(self) -> int:
        return self.last - self.first + 1

    def salt(self, label: str) -> list[str]:
        """Spellings that can mean the same list must not make two sources of one file."""
        if not self.target.has_lists:
            return [label]
        current = "current" if self.has_schedule else ""
        return [current if self.season in (None, "current") else self.season, label]

    def digest(self, spill: Spill, label: str, within: int | None = None) -> str:
        """Cover the file's rows, or its first rows. Servers store this, so it must never change."""
        digest = hashlib.sha256(json.dumps(self.salt(label)).encode())
        query = "SELECT row FROM rows WHERE rowid BETWEEN ? AND ? AND number < ? ORDER BY rowid"
        for (row,) in spill.execute(query, (self.first, self.last, within or len(self))):
            digest.update(row)
        return digest.hexdigest()


async def season_finder(
    client: Client, target: Target, season: str | None
) -> Callable[[int | None], str]:
    """Return a function from a row's time to the key of the season that the row goes to."""
    try:
        info = await client.season(season=season, **target.fields)
    except ops.RankwireError as error:
        if error.code != "not_found":  # a season that the import will create, or refuse
            raise
        return lambda _: season or ""
    seasons = [info]
    if season in (None, "current"):
        seasons += [await client.season(season=key, **target.fields) for key in info.closing]
    return lambda at: next((e for e in seasons if at is None or at >= e.starts_at), info).season


def field(column: str | None, kind: Kind = Kind.TEXT, required: bool = False) -> Field | None:
    return None if column is None else Field(column, kind, required)


def score_kind(info: ops.BoardInfo | ops.TournamentState) -> Kind:
    return Kind.DURATION if info.format == "time_ms" else Kind.SCORE


class ResultReader:
    """Fills the table `rows`. `number` is a row's position among those of its part, in the file."""

    def __init__(
        self, table: Table, columns: Columns, where: Where, *, exact: bool, negates: bool = False
    ) -> None:
        self.no_result: dict[str, int] = {}
        self._table = table
        self._columns = columns
        self._where = where
        self._exact = exact
        self._sign = -1 if negates else 1
        self._parts: dict[tuple[Any, ...], tuple[int, Part]] = {}

    async def read(
        self, client: Client, spill: Spill, target: Target | None, season: str | None
    ) -> list[Part]:
        """Without a `target`, each row names its board."""
        columns = "part INT, at INT, number INT, line INT, item INT, mark INT, row BLOB"
        spill.execute(f"CREATE TABLE rows ({columns})")
        for kind, targets in (await self._by_score_kind(client, target)).items():
            with progress_bar("Reading") as show:
                rows = self._rows(kind, targets, season, show)
                spill.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            for said, number in self._table.no_result.items():
                self.no_result[said] = self.no_result.get(said, 0) + number
        self._table.faults.stop_if_any()

        parts, first = [part for _, part in self._parts.values()], 1
        if self._columns.at is not None or len(parts) > 1:
            spill.executescript("""
                ALTER TABLE rows RENAME TO unsorted;
                CREATE TABLE rows AS SELECT * FROM unsorted ORDER BY part, at, number;
                DROP TABLE unsorted
            """)
        for part in parts:
            part.first, part.last, first = first, first + len(part) - 1, first + len(part)
        return parts

    async def _by_score_kind(
        self, client: Client, target: Target | None
    ) -> dict[Kind, dict[str | None, tuple[Target, bool]]]:
        """Times and points are written differently, so each kind is read by itself."""
        names: Collection[str | None] = [None]
        if target is None:
            boards = self._table.read([None, field(self._columns.board)], where=self._where)
            names = {board for _, (_, board) in boards}
        found: dict[Kind, dict[str | None, tuple[Target, bool]]] = {}
        for name in sorted(names, key=str):
            if target is None and name is None:
                continue
            each, kind, has_schedule = target or Target("board", name or ""), Kind.SCORE, False
            if each.has_lists:
                try:
                    info, *_ = (await each.boards(client)).values()
                except ops.RankwireError as error:
                    if target is not None or error.code not in ("not_found", "bad_request"):
                        raise
                    raise CliError(
                        f"{self._columns.board}: {printable(error.message)}\n"
                        "Declare that board, or choose the other boards' rows with --where."
                    ) from None
                kind, has_schedule = score_kind(info), getattr(info, "schedule", True) is not None
            found.setdefault(kind, {})[name] = each, has_schedule
        if target is None and None in names:  # reading those rows reports them
            found.setdefault(Kind.SCORE, {})[""] = Target("board", ""), False
        return found

    def _rows(
        self,
        kind: Kind,
        targets: dict[str | None, tuple[Target, bool]],
        default_season: str | None,
        show: Callable[[float], None],
    ) -> Iterator[tuple[Any, ...]]:
        columns, table, where = self._columns, self._table, self._where
        if columns.board is not None:
            where = [*where, (columns.board, list(map(str, targets)))]
        wanted = [
            field(columns.player, required=True),
            field(columns.score, kind),
            field(columns.name),
            field(columns.at, Kind.TIME, required=True),
            field(columns.board, required=True),
            field(columns.season),
        ]
        if is_match := columns.opponent is not None:
            wanted += [field(columns.opponent, required=True), field(columns.opponent_score, kind)]
            wanted += [field(columns.opponent_name)]
        else:
            wanted += [field(columns.subscore, Kind.INTEGER), field(columns.scope)]
            wanted += [field(columns.metadata, Kind.JSON)]

        parts, sign, row = self._parts, self._sign, ops.ImportRow("", 0)
        for place, cells in table.read(wanted, where=where, exact=self._exact, advance=show):
            player, score, name, at, board, season, first, second, third = cells
            if is_match:
                encoded = encode_row(ops.MatchRow(player, first, score, second, at, name, third))
                gist = encode_row((player, score, first, second))
            else:
                row.player, row.name, row.at, row.metadata = player, name, at, third
                row.score = sign * ((columns.value or 0) if score is None else score)
                row.subscore, row.scope = sign * (first or 0), second or ""
                encoded, gist = encode_row(row), encode_row((player, row.score, row.scope))
            if len(encoded) > ROW_BYTES_MAX:
                table.faults.add(place, too_large(encoded))
                continue
            if (key := (board, season or default_season)) not in parts:
                target, has_schedule = targets[board]
                parts[key] = len(parts), Part(target, key[1], has_schedule)
            index, part = parts[key]
            part.last += 1
            yield index, at, part.last, place.line, place.item, _mark(gist, encoded), encoded


def _mark(gist: bytes, row: bytes) -> int:
    """The upper half stands only for who scored what. Servers store marks, so never change this."""
    whole = int.from_bytes(hashlib.blake2b(row, digest_size=4).digest())
    return zlib.crc32(gist) % HALF_A_MARK * HALF_A_MARK + whole % HALF_A_MARK


def require_columns(table: Table, columns: Columns) -> None:
    choices = f"the file has {', '.join(ops.quote(name) for name in table.header[:30] if name)}"
    if columns.player is None:
        raise CliError(f"name the column of player ids with --player; {choices}")
    if columns.score is None and columns.value is None:
        raise CliError(
            f"name the column of scores with --score, or count rows with --value 1; {choices}"
        )
