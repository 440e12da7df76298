"""`--dry-run` imports into a copy of the target that lives in this process, and shows the result.

The copy has the target's rules and scores, but none of its hooks.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from rich.table import Table as Grid

from rankwire import protocol as ops
from rankwire.client import Client
from rankwire.server import Engine

from .._consoles import out
from .._files import Place, count
from .._terminal import printable
from ._results import season_finder
from ._shipment import Request, Row, Shipment
from ._snapshot import Download
from ._spill import Spill

_ROWS_SHOWN, _TOP_SHOWN, _TARGETS_SHOWN = 5, 10, 5
_COPY = "copy"
_RULES = ("order", "operator", "score", "subscore_order", "ties", "ranks")
_NO_LIMITS = {"name_length": 2**16, "scope_length": 250, "player_length": 250}
_FIRST = ("from", "rank", "player", "name", "score", "opponent", "opponent_score")


class _Copy(NamedTuple):
    config: dict[str, Any]
    requests: Iterator[Any]  # these give it the target's scores
    top: ops.Read[Any]


async def preview(client: Client, spill: Spill, shipments: Sequence[Shipment]) -> str:
    pending = [each for each in shipments if each.size]
    for shipment in pending[-_TARGETS_SHOWN:]:
        rows = [
            (Place(*row[:2]), msgspec.json.decode(row[3]))
            for row in islice(shipment.rows(), _ROWS_SHOWN)
        ]
        season = getattr(shipment.blank, "season", None)
        where = f"{shipment.target}{f', season {printable(season)}' if season else ''}"
        _show(f"The first rows for {where}", [{"from": place} | row for place, row in rows])
        if isinstance(shipment.blank, ops.Import):
            shipment = await _whole_season(client, pending, shipment, rows[0][1].get("at"))
        title, entries = await _result(client, spill, shipment, rows[0][1])
        shown = ("rank", "player", "name", "score")
        _show(title, [{key: getattr(entry, key) for key in shown} for entry in entries])
    total = count(sum(each.size for each in pending), "row")
    return f"This was a dry run, so nothing changed. Without --dry-run, it imports {total}."


async def _whole_season(
    client: Client, pending: Sequence[Shipment], shipment: Shipment, at: int | None
) -> Shipment:
    """Gather the rows that go to the same season as the row of `shipment` with the time `at`."""
    finders = [
        (each, await season_finder(client, each.target, getattr(each.blank, "season", None)))
        for each in pending
        if each.target == shipment.target
    ]
    [season] = (season_at(at) for each, season_at in finders if each is shipment)

    def rows() -> Iterator[Row]:
        for each, season_at in finders:
            for row in each.rows():
                if season_at(msgspec.json.decode(row[3]).get("at")) == season:
                    yield row

    blank = ops.Import(source=_COPY, season=season)
    return Shipment(shipment.target, blank, shipment.size, rows)


async def _result(
    client: Client, spill: Spill, shipment: Shipment, first: dict[str, Any]
) -> tuple[str, list[ops.Entry]]:
    """Return the top of the list that the first row goes to."""
    target, scope = shipment.target, first.get("scope", "")
    config, copied, shown = await _COPIERS.get(target.kind, _copy_list)(
        client, spill, shipment, first
    )
    async with Engine(config | {"limits": _NO_LIMITS}) as engine:
        for number, request in enumerate(copied):
            await engine.call(replace(request, source=f"copied {number}"))
        for number, (request, _) in enumerate(shipment.requests()):
            await engine.call(_for_the_copy(request, f"imported {number}", first.get("board", "")))
        await engine.events_list(limit=1)  # which waits for a pool's board
        page = await engine.call(shown)
    season = getattr(shipment.blank, "season", None)
    where = f"{f' in {scope}' if scope else ''}{f' for the season {season}' if season else ''}"
    where += ", over all divisions" * _spans_divisions(shipment)
    return f"The top ten that would result{printable(where)}", page.entries


def _spans_divisions(shipment: Shipment) -> bool:
    """Only the server knows each row's division, so the copy holds them all as one list."""
    return shipment.target.kind == "league" and isinstance(shipment.blank, ops.Import)


def _for_the_copy(request: Any, source: str, division: str) -> Any:
    blank = type(request)(_COPY, source)
    rows = [row for row in request.rows if getattr(row, "board", "") == division]
    if isinstance(request, ops.Restore):
        rows, blank = [replace(row, board="") for row in rows], replace(blank, overwrite=True)
    return replace(blank, rows=rows)


def _in_requests(blank: Request, rows: Iterator[object], most: int) -> Iterator[Request]:
    while some := list(islice(rows, most)):
        yield replace(blank, rows=some)


async def _copy_list(
    client: Client, spill: Spill, shipment: Shipment, first: dict[str, Any]
) -> _Copy:
    boards, scope = await shipment.target.boards(client), first.get("scope", "")
    info = boards[first.get("board") or next(iter(boards))]
    named: dict[str, Any] = shipment.target.fields | {"board": info.board}
    season = getattr(shipment.blank, "season", None)
    if _spans_divisions(shipment):
        there = await Download.of(client, spill, ops.Snapshot(league=shipment.target.name))
        listed = (
            e for name in boards for e in there.listed(season or "", name) if e.scope == scope
        )
    else:
        one_list = ops.Snapshot(one_list=True, season=season, scope=scope, **named)
        there = await Download.of(client, spill, one_list)
        listed = (each for key in there.season_keys() for each in there.listed(key, info.board))
    records = (e.record for e in listed if e.record and not there.ban_of(e.player, info.board))
    rows = (
        ops.RestoreRow(r.player, r.score, r.name, r.subscore, None, r.updated_at, r.submits, scope)
        for r in records
    )
    config = {"boards": {_COPY: {key: getattr(info, key) for key in _RULES}}}
    copied = _in_requests(ops.Restore(_COPY), rows, ops.IMPORT_ROWS_MAX)
    return _Copy(config, copied, ops.Top(_COPY, _TOP_SHOWN, scope=scope))


async def _copy_metric(
    client: Client, spill: Spill, shipment: Shipment, first: dict[str, Any]
) -> _Copy:
    name, scope = shipment.target.name, first.get("scope", "")
    described = (await client.metric_list(name, limit=1)).metrics
    info = next((each for each in described if each.metric == name), None)  # unless it is new
    there, gone = await Download.of(client, spill, ops.Snapshot(metric=name)), set[str]()
    deletions = [each for each in shipment.before if isinstance(each, ops.DeleteMetric)]
    for source in filter(None, (each.source for each in deletions)):
        pages = [await client.import_marks(source, metric=name)]
        while pages[-1].next:
            pages.append(await client.import_marks(source, pages[-1].next, metric=name))
        gone.update(order for page in pages for order in page.events)
    stays = not any(each.scope == scope for each in deletions)
    rows = (
        ops.ImportRow(each.player, each.value, each.name, at=each.at, scope=scope)
        for each in there.events()
        if stays
        and each.scope == scope
        and each.order not in gone
        and not there.ban_of(each.player)
    )
    aggregate = info.aggregates[0] if info and info.aggregates else "sum"
    settings = {"order": info.order if info else "desc", "aggregates": [aggregate]}
    config = {"metrics": {_COPY: settings | {"windows": ["all-time"]}}}
    copied = _in_requests(ops.ImportMetric(_COPY, _COPY), rows, ops.METRIC_IMPORT_ROWS_MAX)
    return _Copy(
        config, copied, ops.MetricTop(_COPY, aggregate=aggregate, scope=scope, limit=_TOP_SHOWN)
    )


async def _copy_pool(client: Client, spill: Spill, shipment: Shipment, _: dict[str, Any]) -> _Copy:
    name = shipment.target.name
    [info] = (await client.rating_list(name, limit=1)).pools
    there = await Download.of(client, spill, ops.Snapshot(pool=name))
    fields = ops.RatingRow.__struct_fields__
    rows = (ops.RatingRow(*(getattr(each, key) for key in fields)) for each in there.ratings())
    initial = {
        key: value for key, value in msgspec.to_builtins(info.initial).items() if key != "games"
    }
    if "mu" in initial:
        del initial["rating"]
    settings = {"algorithm": info.algorithm, "initial": initial, "options": info.options}
    config = {
        "ratings": {_COPY: settings | {"placement_games": info.placement_games, "board": "top"}}
    }
    copied = _in_requests(ops.RestoreRatings(_COPY, _COPY), rows, ops.IMPORT_ROWS_MAX)
    return _Copy(config, copied, ops.Top("top", _TOP_SHOWN))


_COPIERS = {"metric": _copy_metric, "pool": _copy_pool}


def _show(title: str, rows: list[dict[str, Any]]) -> None:
    columns = list({key: None for row in rows for key, value in row.items() if value is not None})
    columns = [key for key in columns if key != "fresh"]
    columns.sort(key=lambda key: _FIRST.index(key) if key in _FIRST else len(_FIRST))
    grid = Grid(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(printable(_text(key, row.get(key))) for key in columns))
    out.print(f"{title}:")
    out.print(grid)
    out.print()


def _text(column: str, value: Any) -> str:
    if value is None:
        return ""
    if column == "at" or column.endswith("_at"):
        return ops.to_iso(value)
    return msgspec.json.encode(value).decode() if column == "metadata" else str(value)
