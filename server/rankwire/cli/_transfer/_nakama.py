"""Reads the tables `leaderboard` and `leaderboard_record` of a Nakama database as boards.

Nakama keeps the records of each period under the time at which it ends, which is `expiry_time`.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase
from typing import Any

import asyncpg
from msgspec import DecodeError, json, msgpack

from rankwire import protocol as ops
from rankwire.protocol import quote, to_datetime, to_ms
from rankwire.server.schedules import Cron, find_zone
from rankwire.server.store import DatabaseUrl

from .._terminal import CliError
from ._migrate import TOP_COMPARED, Source, SourceBoard, Standings
from ._restore import SeasonOfRows

_ORDERS = "asc", "desc"
_OPERATORS = "best", "set", "increment", "decrement"
_SAFE_MAX = 2**53 - 1
_PATIENCE_S = 30
_REMARKS_MAX = 1000
# A tournament also has a row for a player who has joined, and has no score yet.
_SCORED = "FROM leaderboard_record WHERE leaderboard_id = $1 AND num_score > 0"


@asynccontextmanager
async def open_nakama(url: DatabaseUrl, pattern: str) -> AsyncIterator[Source]:
    try:
        connection = await asyncpg.connect(url.text, timeout=_PATIENCE_S, statement_cache_size=0)
        try:
            yield _Nakama(connection, pattern)
        finally:
            connection.terminate()
    except asyncpg.UndefinedTableError:
        raise CliError(f"{url} has no tables of Nakama; name its database in the URL") from None
    except (asyncpg.PostgresError, asyncpg.InterfaceError, OSError, ValueError) as error:
        raise CliError(f"cannot read {url}: {url.censor(error) or 'it does not answer'}") from None


class _Nakama(Source):
    def __init__(self, connection: "asyncpg.Connection[Any]", pattern: str) -> None:
        self._connection = connection
        self._pattern = pattern

    async def boards(self) -> list[SourceBoard]:
        rows = await self._connection.fetch("SELECT * FROM leaderboard ORDER BY id")
        boards = [await self._board(row) for row in rows if fnmatchcase(row["id"], self._pattern)]
        if not boards:
            raise CliError(
                f"no leaderboard matches {quote(self._pattern)}; check --key and the URL"
            )
        return boards

    async def _board(self, row: asyncpg.Record) -> SourceBoard:
        order = _ORDERS[row["sort_order"]]
        settings: dict[str, Any] = {"title": row["title"]} if row.get("title") else {}
        settings |= {"order": order, "subscore_order": order}
        settings |= {"operator": _OPERATORS[row["operator"]]}
        if not row["authoritative"] and settings["operator"] in ("best", "set"):
            settings["submit"] = "player"  # who could give themselves any total on other boards
        if await self._connection.fetchval(f"SELECT max(score) > {_SAFE_MAX} {_SCORED}", row["id"]):
            settings["score"] = "int64"
        binding = "order", "subscore_order", "operator", "score", "season"
        board = SourceBoard(row["id"], settings, binding)
        if schedule := row["reset_schedule"]:
            try:
                settings["season"] = {"cron": (cron := _cron(schedule))}
                board.period_at = Cron("", cron, find_zone("UTC")).period_at
            except ValueError:
                raise CliError(
                    f"{quote(board.name)} resets by {quote(schedule)}, which a board's `cron` "
                    "cannot say; leave it out with --key, and import it from a file"
                ) from None
        return board

    async def records(
        self, board: SourceBoard
    ) -> AsyncIterator[tuple[SeasonOfRows, ops.RestoreRow]]:
        columns = (
            "owner_id, username, score, subscore, num_score, metadata, update_time, expiry_time"
        )
        async with self._connection.transaction(isolation="repeatable_read", readonly=True):
            rows = self._connection.cursor(f"SELECT {columns} {_SCORED}", board.name, prefetch=1000)
            async for owner, name, score, subscore, submits, metadata, updated, expiry in rows:
                ends_at = to_ms(expiry) if "season" in board.settings else None
                try:
                    msgpack.encode(extra := json.decode(metadata) or None)
                except (DecodeError, OverflowError):
                    if len(board.remarks) < _REMARKS_MAX:
                        board.remarks.append(f"{owner}: a number in the metadata is beyond 64 bits")
                    continue
                row = ops.RestoreRow(
                    str(owner), score, name, subscore, extra, to_ms(updated), submits
                )
                yield SeasonOfRows(None, ends_at=ends_at), row

    async def standings(self, board: SourceBoard, season: SeasonOfRows, order: str) -> Standings:
        rows, given = _SCORED, list[Any]([board.name])
        if season.ends_at is not None:
            rows, given = f"{_SCORED} AND expiry_time = $2", [*given, to_datetime(season.ends_at)]
        total = await self._connection.fetchval(f"SELECT count(*) {rows}", *given)
        best = f"ORDER BY score {order}, subscore {order} LIMIT {TOP_COMPARED}"
        top = await self._connection.fetch(
            f"SELECT owner_id, score, subscore {rows} {best}", *given
        )
        return Standings(total, [(str(owner), score, subscore) for owner, score, subscore in top])


def _cron(schedule: str) -> str:
    """Nakama also allows a year at the end, and with that, seconds at the start."""
    fields = schedule.split()
    if len(fields) == 7 and fields[0] in ("0", "00"):
        del fields[0]
    if len(fields) == 6 and fields[-1] == "*":
        del fields[-1]
    if len(fields) > 5:
        raise ValueError("it uses seconds or years")
    return " ".join(fields).replace("?", "*")
