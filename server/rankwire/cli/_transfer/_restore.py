"""Turns records from an export or another system into the requests that restore their lists."""

import hashlib
import secrets
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.client import Client

from .._files import Place
from .._remote import Described
from ._shipment import Row, Shipment, encode_row
from ._snapshot import Download
from ._spill import Spill
from ._target import Target

_decode_row = msgspec.json.Decoder(ops.RestoreRow).decode


class SeasonOfRows(NamedTuple):
    """A `key` of None means the season that ends at `ends_at`, or else the current one."""

    key: str | None
    starts_at: int | None = None
    ends_at: int | None = None
    closed: bool = False

    @property
    def age(self) -> tuple[Any, ...]:
        """The server takes the closed seasons oldest first."""
        return not self.closed, self.ends_at is None, self.ends_at, self.starts_at or 0


class Records:
    """The records for one target. A list's records keep the order of their `position`."""

    def __init__(self, spill: Spill, target: Target, boards: dict[str, Described]) -> None:
        self.target = target
        self.boards = boards
        self.seasons: dict[SeasonOfRows, int] = {}  # each has a number in the table
        self._spill = spill
        self._table = table = f"restore_{secrets.token_hex(8)}"
        columns = "season, board, scope, player, position, standing, at, line, item, row"
        spill.execute(f"CREATE TABLE {table} ({columns})")
        self._insert = f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._only_board = next(iter(boards))

    def add(self, season: SeasonOfRows, row: ops.RestoreRow, position: int, place: Place) -> bytes:
        """Return the row as it is sent."""
        number, encoded = self.seasons.setdefault(season, len(self.seasons)), encode_row(row)
        name = number, row.board or self._only_board, row.scope, str(row.player)
        order = position, f"{row.score} {row.subscore}", row.updated_at
        self._spill.execute(self._insert, (*name, *order, place.line, place.item, encoded))
        return encoded

    def drop(self) -> None:
        self._spill.execute(f"DROP TABLE {self._table}")

    def first_repeat(self) -> tuple[Place, str] | None:
        """Find a player who is on one list twice."""
        found = self._spill.execute(
            f"SELECT max(line), item, player FROM {self._table} "
            "GROUP BY season, board, scope, player HAVING count(*) > 1"
        ).fetchone()
        return found and (Place(*found[:2]), found[2])

    def digest(self, season: SeasonOfRows) -> str:
        digest = hashlib.sha256(encode_row(["restore", season]))
        query = f"SELECT position, row FROM {self._table} WHERE season = ? ORDER BY rowid"
        for position, row in self._spill.execute(query, [self.seasons[season]]):
            digest.update(b"%d%b" % (position, row))
        return digest.hexdigest()

    def already_there(self, season: SeasonOfRows, key: str, _: Download) -> int:
        """Count the downloaded records of the season `key` that are on these rows' lists."""
        query = f"SELECT count(*) FROM records WHERE {self._on_the_same_lists}"
        [(total,)] = self._spill.execute(query, {"key": key, "season": self.seasons[season]})
        return int(total)

    def remove_others(self, season: SeasonOfRows, key: str, _: Download) -> None:
        """Add rows that remove the downloaded records and seats which these lists do not have."""
        self._spill.execute(
            f"CREATE INDEX IF NOT EXISTS {self._table}_players "
            f"ON {self._table} (season, board, scope, player)"
        )
        self._spill.execute("DROP TABLE IF EXISTS others")
        self._spill.execute(
            f"""CREATE TABLE others AS SELECT board, scope, player FROM (
            SELECT season, board, scope, player FROM records UNION
            SELECT season, board, '', player FROM seats WHERE bucket OR :is_tournament) r
            WHERE {self._on_the_same_lists} AND NOT EXISTS (SELECT 1 FROM {self._table} t WHERE
            (t.season, t.board, t.scope, t.player) = (:season, r.board, r.scope, r.player))""",
            {
                "key": key,
                "season": self.seasons[season],
                "is_tournament": self.target.kind == "tournament",
            },
        )
        is_league = self.target.kind == "league"
        for board, scope, player in self._spill.execute("SELECT * FROM others"):
            row = ops.RestoreRow(player, scope=scope, board=board * is_league, remove=True)
            self.add(season, row, 0, Place(0))

    def shipment(
        self, season: SeasonOfRows, source: str, start: int = 0, *, overwrite: bool = False
    ) -> Shipment:
        number, target = self.seasons.get(season, -1), self.target
        [(size,)] = self._spill.execute(
            f"SELECT count(*) FROM {self._table} WHERE season = ?", [number]
        )
        blank = ops.Restore(source=source, start=start, overwrite=overwrite, **target.fields)
        times = {"starts_at": season.starts_at, "ends_at": season.ends_at}
        blank = replace(blank, season=season.key, closed=season.closed, **times)
        rows = lambda: islice(self._in_order(number), start, None)  # noqa: E731
        return Shipment(target, blank, max(0, size - start), rows, start, skips_erased=True)

    @property
    def _on_the_same_lists(self) -> str:
        lists = f"SELECT DISTINCT board, scope FROM {self._table} WHERE season = :season"
        return f"season = :key AND (board, scope) IN ({lists})"

    def _in_order(self, season: int) -> Iterator[Row]:
        """Among equal scores, a player's place can show that they got there before `updated_at`."""
        for board, info in self.boards.items():
            forwards, backwards = ("DESC", "ASC") if info.ties == "latest" else ("ASC", "DESC")
            later = f"PARTITION BY scope, standing ORDER BY position {backwards}, rowid {backwards}"
            reached = "at" if info.ties == "player" else f"min(at) OVER ({later})"
            query = f"""SELECT line, item, row, at, {reached} FROM {self._table}
                WHERE season = ? AND board = ?
                ORDER BY scope, position {forwards}, rowid {forwards}"""
            for line, item, row, at, reached_at in self._spill.execute(query, (season, board)):
                if reached_at != at:
                    row = encode_row(replace(_decode_row(row), reached_at=reached_at))
                yield line, item, 0, row


async def key_in(client: Client, target: Target, season: SeasonOfRows) -> str:
    """Ask which of the target's seasons some rows are for. This writes nothing."""
    times = {"starts_at": season.starts_at, "ends_at": season.ends_at, "closed": season.closed}
    asked = ops.Restore(source="-", season=season.key, check=True, overwrite=season.closed)
    return (await client.call(replace(asked, **times, **target.fields))).season
