"""`rankwire export` writes a snapshot to a file that `rankwire import` can read."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from rankwire import protocol as ops

from .._consoles import err
from .._files import Field, Format, count, format_for, write_table
from .._remote import DEFAULT_URL, Described, Season, Tenant, Tournament, Url, connect
from .._terminal import CliError, printable
from . import _columns
from ._snapshot import Download, Listed
from ._spill import temporary_database
from ._target import Target

Cells = dict[str, Any]


def export(
    board: Annotated[str | None, typer.Argument(help="The board to read.")] = None,
    whole: Annotated[
        bool, typer.Option("--all", help="Every season and scope, and the banned players too.")
    ] = False,
    season: Season = None,
    scope: Annotated[str | None, typer.Option(help="A scope; the global list if left out.")] = None,
    tournament: Tournament = None,
    league: Annotated[
        str | None, typer.Option(help="All of a league, in place of a board.")
    ] = None,
    metric: Annotated[str | None, typer.Option(help="Or all events of a metric.")] = None,
    pool: Annotated[str | None, typer.Option(help="Or all ratings of a pool.")] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="By default, what the output's name says.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file; standard output if left out.")
    ] = None,
    url: Url = DEFAULT_URL,
    tenant: Tenant = None,
) -> None:
    """Write a ranking, or all that a board holds, as CSV, JSON Lines or a workbook."""
    form, others = format_for(output, form), {"league": league, "metric": metric, "pool": pool}
    if board is None and not any([tournament, *others.values()]):
        raise CliError("name a board, or give --tournament, --league, --metric or --pool")
    target = Target.among(board=None if tournament else board, tournament=tournament, **others)
    picks_list = season is not None or scope is not None
    if picks_list and (whole or target.kind in others):
        flag = "--all" if whole else f"--{target.kind}"
        raise CliError(f"{flag} writes everything, so leave out --season and --scope")
    one_list = picks_list or not (whole or board is None)
    named: dict[str, Any] = {"board": board or ""} | target.fields
    request = ops.Snapshot(one_list=one_list, season=season, scope=scope, **named)

    async def download() -> tuple[Download, dict[str, Described]]:
        async with connect(url, tenant) as client:
            boards = await target.boards(client) if target.has_lists else {}
            return await Download.of(client, spill, request), boards

    with temporary_database() as spill:
        snapshot, boards = asyncio.run(download())
        table = _Table(snapshot, target, boards, one_list)
        fields = table.fields(names_list=picks_list)
        write_table(output, form, fields, table.rows(fields))
    if output not in (None, Path("-")):
        noun = "player" if one_list else "row"
        err.print(f"Exported {count(table.written, noun)} to {printable(str(output))}.")
    if left_out := table.left_out():
        err.print(f"{target} also holds {left_out}. --all exports everything.")


class _Table:
    def __init__(
        self, snapshot: Download, target: Target, boards: dict[str, Described], one_list: bool
    ) -> None:
        self.written = 0
        self._snapshot = snapshot
        self._target = target
        self._boards = boards
        self._one_list = one_list
        self._banned = self._seated = 0  # who were left out

    def fields(self, names_list: bool) -> list[Field]:
        """A board's only list needs no column that says which list it is."""
        if not self._target.has_lists:
            return _columns.EVENTS if self._target.kind == "metric" else _columns.RATINGS
        is_whole, snapshot = not self._one_list, self._snapshot
        return [
            *_columns.RANKING,
            *_columns.DIVISION * (self._target.kind == "league"),
            *_columns.LIST * bool(is_whole or names_list or snapshot.seasons),
            *_columns.BUCKET * snapshot.has_buckets(),
            *_columns.BAN * is_whole,
        ]

    def rows(self, fields: list[Field]) -> Iterator[list[Any]]:
        columns = _columns.names(fields)
        for cells in self._lists() if self._target.has_lists else self._events_or_ratings():
            self.written += 1
            yield [cells.get(column) for column in columns]

    def left_out(self) -> str:
        counts = {
            "other list": self._snapshot.other_lists,
            "banned player": self._banned,
            "seat without a score": self._seated,
        }
        said = [count(number, noun) for noun, number in counts.items() if number]
        return " and ".join(said).replace("seat without a scores", "seats without a score")

    def _events_or_ratings(self) -> Iterator[Cells]:
        is_metric, snapshot = self._target.kind == "metric", self._snapshot
        items: Iterable[Any] = snapshot.events() if is_metric else snapshot.ratings()
        for item in items:
            cells = {name: getattr(item, name) for name in item.__struct_fields__}
            yield cells | _ban_cells(snapshot.ban_of(item.player))

    def _lists(self) -> Iterator[Cells]:
        for key in self._snapshot.season_keys():
            state = self._snapshot.seasons.get(key) or ops.SeasonState(key, None, None)
            season = {
                "season": key,
                "season_starts_at": state.starts_at,
                "season_ends_at": state.ends_at,
                "season_closed": bool(state.number) if key else None,
            }
            for board, info in self._boards.items():
                for _, listed in groupby(self._snapshot.listed(key, board), attrgetter("scope")):
                    for cells in self._ranked(listed, board, info.ranks):
                        yield cells | season

    def _ranked(self, listed: Iterable[Listed], board: str, ranks: ops.Ranks) -> Iterator[Cells]:
        """A banned player has the rank that they would have, and moves nobody else down."""
        ahead, rank, standing = 0, 0, None
        for each in listed:
            record, ban = each.record, self._snapshot.ban_of(each.player, board)
            if self._one_list and (ban or not record):
                self._banned += bool(record)
                self._seated += not record
                continue
            cells = each._asdict() | _ban_cells(ban) | {"board": board}
            if record is not None:
                own = rank
                if ranks == "ordinal" or (record.score, record.subscore) != standing:
                    own = rank + 1 if ranks == "dense" else ahead + 1
                if ban is None:
                    ahead, rank, standing = ahead + 1, own, (record.score, record.subscore)
                cells |= {name: getattr(record, name) for name in record.__struct_fields__}
                cells["rank"] = own
            yield cells


def _ban_cells(ban: ops.BanInForce | None) -> Cells:
    if ban is None:
        return {}
    return {
        "banned": _columns.HERE if ban.board else _columns.EVERYWHERE,
        "banned_until": ban.until,
    }
