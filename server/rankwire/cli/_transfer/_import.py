"""`rankwire import` loads a file of results or an export, and counts no row twice."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from rankwire.client import Client

from .._consoles import err, out
from .._files import (
    DateOrder,
    DecimalMark,
    Options,
    ScoreUnit,
    Table,
    TimeUnit,
    Totals,
    count,
    open_table,
    read_number,
)
from .._remote import DEFAULT_URL, Season, Tenant, Url, connect
from .._terminal import CliError, printable
from . import _columns
from ._exports import ExportReader
from ._ledger import Intent, Ledger
from ._migrate import Migration, Source
from ._results import Columns, ResultReader, Where, require_columns
from ._shipment import Shipment, check, report, write
from ._spill import Spill, temporary_database
from ._target import Target

_ONLY_FOR = {  # each of these columns, and the kinds of target that can use it
    "subscore": ("board", "league", "tournament"),
    "metadata": ("board", "league", "tournament"),
    "season": ("board", "league", "tournament"),
    "scope": ("board", "league", "metric"),
    "value": ("board", "league", "tournament", "metric"),
    **dict.fromkeys(("opponent", "opponent_score", "opponent_name"), ("pool",)),
}


def _target(meaning: str, **settings: Any) -> Any:
    return typer.Option(help=meaning, rich_help_panel="Where the rows go", **settings)


def _elsewhere(meaning: str, *flag: str, **settings: Any) -> Any:
    return typer.Option(*flag, help=meaning, rich_help_panel="In place of a file", **settings)


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COL", help=meaning, rich_help_panel="Columns")


def _override(meaning: str, **settings: Any) -> Any:
    return typer.Option(help=meaning, rich_help_panel="If the file leaves it open", **settings)


def import_file(
    file: Annotated[
        Path | None,
        typer.Argument(help="CSV, TSV, JSON, JSON Lines or a workbook; - is standard input."),
    ] = None,
    source: Annotated[
        str | None, _elsewhere("A Redis or a Nakama database.", "--from", metavar="URL")
    ] = None,
    key: Annotated[
        str | None, _elsewhere("Which sorted sets or leaderboards, as in 'lb:*'.")
    ] = None,
    nakama: Annotated[bool, _elsewhere("The database is Nakama's.", "--nakama")] = False,
    board: Annotated[str | None, _target("A board.")] = None,
    board_column: Annotated[str | None, _target("Or each row's board.", metavar="COL")] = None,
    league: Annotated[str | None, _target("Or a league: each player's division.")] = None,
    tournament: Annotated[str | None, _target("Or a tournament.")] = None,
    metric: Annotated[str | None, _target("Or a metric: each row is an event.")] = None,
    pool: Annotated[str | None, _target("Or a rating pool: a match or a rating.")] = None,
    season: Season = None,
    season_column: Annotated[str | None, _column("Each row's season.")] = None,
    player: Annotated[str | None, _column("Player ids.")] = None,
    score: Annotated[str | None, _column("Scores, values of events, or ratings.")] = None,
    value: Annotated[
        str | None, typer.Option(metavar="N", help="Every row's score, in place of --score.")
    ] = None,
    name: Annotated[str | None, _column("Display names.")] = None,
    subscore: Annotated[str | None, _column("Integers that decide between equal scores.")] = None,
    at: Annotated[str | None, _column("Times; rows are applied in their order.")] = None,
    scope: Annotated[str | None, _column("Scopes; an empty cell is the global list.")] = None,
    metadata: Annotated[str | None, _column("JSON to keep with the score.")] = None,
    opponent: Annotated[str | None, _column("The other player of each match.")] = None,
    opponent_score: Annotated[str | None, _column("Their scores.")] = None,
    opponent_name: Annotated[str | None, _column("Their display names.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="Only the rows with this value.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")
    ] = False,
    replaces: Annotated[
        bool, typer.Option("--replace", help="Put this file in the place of what is there.")
    ] = False,
    only_new: Annotated[
        bool, typer.Option("--only-new", help="For a log that drops its old rows. It needs --at.")
    ] = False,
    again: Annotated[
        str, typer.Option(metavar="LABEL", help="Apply the same rows once more for each new label.")
    ] = "",
    sheet: Annotated[str | None, _override("The sheet of a workbook.")] = None,
    rows: Annotated[str | None, _override("Where the rows are in JSON.", metavar="PATH")] = None,
    encoding: Annotated[str | None, _override("Such as cp1251 or shift_jis.")] = None,
    delimiter: Annotated[str | None, _override("One character, or `tab`.")] = None,
    header_line: Annotated[int | None, _override("The line that names the columns.", min=1)] = None,
    decimal: Annotated[DecimalMark | None, _override("The decimal mark.")] = None,
    score_unit: Annotated[ScoreUnit | None, _override("For times such as 83.456.")] = None,
    date_order: Annotated[DateOrder | None, _override("For dates like 01/02/2024.")] = None,
    time_unit: Annotated[TimeUnit | None, _override("For times that are numbers.")] = None,
    totals: Annotated[Totals | None, _override("For a last row labelled Total.")] = None,
    url: Url = DEFAULT_URL,
    tenant: Tenant = None,
) -> None:
    """Load a file of results, or restore an export. No row counts twice if run again."""
    others = {"league": league, "tournament": tournament, "metric": metric, "pool": pool}
    if source is not None:
        unused = [file, board_column, season_column, player, score, value, where, again or None]
        if any(each is not None for each in (*unused, *others.values())):
            raise CliError(
                "--from takes only --key, --nakama, --board, --season, --replace and --dry-run"
            )

        async def migrate(spill: Spill) -> str:
            async with _open(source, key, nakama) as boards, connect(url, tenant) as client:
                return await Migration(client, spill, boards, board, season, replaces).run(
                    dry_run=dry_run
                )

        with temporary_database() as spill:
            out.print(asyncio.run(migrate(spill)))
        return
    if file is None or key is not None or nakama:
        raise CliError("name a file to import, or give --from URL with --key or --nakama")
    _refuse_both(("--board", board), ("--board-column", board_column))
    _refuse_both(("--score", score), ("--value", value))
    _refuse_both(("--replace", replaces or None), ("--again", again or None))
    if only_new and (at is None or replaces):
        raise CliError("--only-new needs --at to tell rows apart, and does not go with --replace")
    target = Target.among(board=board or board_column, **others)
    columns = Columns(
        player=player,
        score=score,
        value=None if value is None else _constant(value),
        name=name,
        subscore=subscore,
        at=at,
        scope=scope,
        metadata=metadata,
        board=board_column,
        season=season_column,
        opponent=opponent,
        opponent_score=opponent_score,
        opponent_name=opponent_name,
    )
    _check_fit(target, replace(columns, season=season_column or season))
    options = Options(
        sheet=sheet,
        rows=rows,
        encoding=encoding,
        delimiter=delimiter,
        header_line=header_line,
        decimal=decimal,
        score_unit=score_unit,
        date_order=date_order,
        time_unit=time_unit,
        totals=totals,
    )
    filters = _filters(where or [])
    chosen = [file.name.removesuffix(".gz"), sheet, rows]
    reading = [name, opponent_name, subscore, metadata, at, date_order, time_unit, encoding]
    intent = Intent(chosen, sorted(where or []), reading, again, replaces, at is not None, only_new)

    async def run(table: Table, spill: Spill) -> str:
        async with connect(url, tenant) as client:
            job = _Import(client, spill, table, target, columns, filters, season, intent)
            if not (shipments := await job.plan()):
                if filters and not table.no_result:
                    return "No row has exactly the values that --where asks for; nothing changed."
                return "The file has no rows to import, so nothing changed."
            await check(client, [each for each in shipments if each.size])
            if dry_run:
                from ._preview import preview  # it needs the whole server, which is slow to load

                return await preview(client, spill, shipments)
            return report(shipments, await write(client, shipments))

    wanted = [*columns.named(), *(column for column, _ in filters)]
    with open_table(file, wanted, options, err.print) as table, temporary_database() as spill:
        out.print(asyncio.run(run(table, spill)))


@dataclass
class _Import:
    client: Client
    spill: Spill
    table: Table
    target: Target
    columns: Columns
    where: Where
    season: str | None
    intent: Intent

    async def plan(self) -> list[Shipment]:
        table, target, columns = self.table, self.target, self.columns
        if not table.header:
            table.faults.stop_if_any()
            return []
        replaces = self.intent.replaces
        exports = ExportReader(
            self.client, self.spill, table, target, columns, self.where, replaces
        )
        if target.kind == "pool" and columns.opponent is None:
            if not (is_export := self._is_export(_columns.RATINGS) and columns.score is None):
                require_columns(table, columns)
            shipments = await exports.ratings(is_export=is_export)
            _tell_skipped(table.no_result)
            return shipments
        if target.kind == "metric" and self._is_export(_columns.EVENTS):
            return await self._events(exports)
        if not self._is_export(_columns.RANKING):
            return await self._results(columns)
        is_as_exported = columns.value is None and (columns.score or "score").lower() == "score"
        if target.has_lists and is_as_exported and not (self.intent.again or columns.board):
            return await exports.lists(self.season)
        return await self._ranking_as_results(is_as_exported)

    def _is_export(self, fields: Any) -> bool:
        if found := self.table.has(*_columns.names(fields)):
            err.print("The file has the columns of `rankwire export`, so it is read as one.")
        return found

    async def _results(
        self, columns: Columns, *, exact: bool = False, negates: bool = False
    ) -> list[Shipment]:
        require_columns(self.table, columns)
        if self.target.kind == "pool" and self.intent.replaces:
            raise CliError("ratings cannot be taken back; leave out --replace, and use a new pool")
        reader = ResultReader(self.table, columns, self.where, exact=exact, negates=negates)
        target = None if columns.board else self.target
        parts = await reader.read(self.client, self.spill, target, self.season)
        _tell_skipped(reader.no_result)
        return [
            await Ledger(self.client, self.spill, each, self.intent).shipment() for each in parts
        ]

    async def _events(self, exports: ExportReader) -> list[Shipment]:
        names = {"player": "player", "score": "value", "name": "name", "at": "at", "scope": "scope"}
        self.intent = replace(self.intent, with_banned=True, starts_over=self.intent.replaces)
        shipments = await self._results(self._with_defaults(names), exact=True)
        for shipment in shipments:
            shipment.skips_erased = True
            if shipment.size and not self.intent.again:
                await exports.finish_events(shipment)
        return shipments

    async def _ranking_as_results(self, is_as_exported: bool) -> list[Shipment]:
        """Each row of an exported list is a submit, or an event."""
        if self.table.has("banned") and not self.where:
            raise CliError("the file has several lists, so choose one with --where to add its rows")
        names = {key: key for key in ("player", "score", "name")} | {"at": "updated_at"}
        names |= {"scope": "scope"} if self.table.has("scope") else {}
        negates = False
        if self.target.has_lists:
            names |= {"subscore": "subscore", "metadata": "metadata"}
        if self.target.has_lists and is_as_exported and not self.columns.board:
            info, *_ = (await self.target.boards(self.client)).values()
            negates = info.operator == "decrement"
        return await self._results(self._with_defaults(names), exact=True, negates=negates)

    def _with_defaults(self, names: dict[str, Any]) -> Columns:
        if self.columns.value is not None:
            del names["score"]
        unnamed = {key: name for key, name in names.items() if getattr(self.columns, key) is None}
        return replace(self.columns, **unnamed)


def _open(url: str, key: str | None, is_nakama: bool) -> AbstractAsyncContextManager[Source]:
    """The drivers are optional, and slow to load."""
    from rankwire.server.store import DatabaseUrl

    address = DatabaseUrl(url, "redis://host:6379/0 or postgresql://user:password@host/nakama")
    is_redis = address.scheme in ("redis", "rediss", "valkey", "valkeys")
    if address.scheme not in ("postgres", "postgresql") if is_nakama else not (is_redis and key):
        raise CliError("give --from redis://… with --key, or --from postgresql://… with --nakama")
    try:
        if is_nakama:
            from ._nakama import open_nakama as open_source
        else:
            from ._redis import open_redis as open_source
    except ImportError:
        extra = "postgresql" if is_nakama else "redis"
        raise CliError(f"this needs a driver; run pip install 'rankwire[{extra}]'") from None
    return open_source(address, key or "*")


def _refuse_both(*flags: tuple[str, object]) -> None:
    if all(given is not None for _, given in flags):
        raise CliError(f"give {flags[0][0]} or {flags[1][0]}, not both")


def _check_fit(target: Target, columns: Columns) -> None:
    for key, kinds in _ONLY_FOR.items():
        if getattr(columns, key) is not None and target.kind not in kinds:
            flag = f"--{key.replace('_', '-')}"
            raise CliError(f"{flag} does not go with --{target.kind}; leave it out")
    if (columns.opponent is None) != (columns.opponent_score is None):
        raise CliError("a match needs both --opponent and --opponent-score")


def _constant(value: str) -> int | float:
    try:
        return read_number(value)
    except ValueError as error:
        raise CliError(f"--value: {error}") from None


def _filters(conditions: list[str]) -> Where:
    """A row needs one of the values that are given for each column."""
    values = defaultdict[str, list[str]](list)
    for condition in conditions:
        column, equals, value = condition.partition("=")
        if not equals:
            raise CliError(
                f"--where takes COL=VALUE, such as track=Monza, not {printable(condition)}"
            )
        values[column.strip()].append(value.strip())
    return list(values.items())


def _tell_skipped(no_result: dict[str, int]) -> None:
    if no_result:
        kinds = ", ".join(f"{number:,} {printable(said)}" for said, number in no_result.items())
        err.print(f"Skipping {count(sum(no_result.values()), 'row')} with no result: {kinds}.")
