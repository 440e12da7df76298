"""Reads a file that `rankwire export` wrote, and plans to restore exactly what it holds."""

import hashlib
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from rankwire import protocol as ops
from rankwire.client import Client
from rankwire.protocol import RankwireError, quote

from .._consoles import err
from .._files import Field, Kind, Place, Table, count
from .._terminal import CliError
from . import _columns
from ._restore import Records, SeasonOfRows, key_in
from ._results import Columns, Where
from ._shipment import ROW_BYTES_MAX, Shipment, encode_row, progress_bar, too_large
from ._snapshot import Download
from ._spill import Spill
from ._target import Target

_UNRANKED = 2**62
Cells = dict[str, Any]


@dataclass
class ExportReader:
    client: Client
    spill: Spill
    table: Table
    target: Target
    columns: Columns  # those that the user has named
    where: Where
    replaces: bool

    def __post_init__(self) -> None:
        self._bans: dict[tuple[str, str | None], int | None] = {}
        self._only_members: SeasonOfRows | None = None  # a season that the file has no list of

    async def lists(self, season: str | None) -> list[Shipment]:
        """`season` takes the place of the file's own."""
        records = await self._read_lists(season)
        if repeat := records.first_repeat():
            place, player = repeat
            self.table.faults.add(place, f"{quote(player)} is on this list twice; remove one row")
        self.table.faults.stop_if_any()

        shipments, there = [], None
        for each in sorted(records.seasons, key=lambda each: each.age):
            source, past = await self._past(records.digest(each))
            has_lists = each != self._only_members
            if past is None and has_lists:
                there = there or await self._download()
                key = await key_in(self.client, self.target, each)
                if self.replaces:
                    records.remove_others(each, key, there)
                elif taken := records.already_there(each, key, there):
                    raise self._not_empty(f"{count(taken, 'record')} on the lists of this file")
            done = 0 if past is None else past.done
            overwrite = self.replaces and has_lists
            shipments.append(records.shipment(each, source, done, overwrite=overwrite))
        if shipments and any(each.size for each in shipments):
            first = next(each for each in shipments if each.size)
            first.before += self._new_bans(there or await self._download())
        return shipments

    async def ratings(self, *, is_export: bool) -> list[Shipment]:
        """A file from elsewhere gives its ratings as `--score`."""
        self.spill.execute("CREATE TABLE given (line, item, mark, row)")
        given, digest, size = self.columns, hashlib.sha256(b"ratings"), 0
        renamed = {"player": given.player, "name": given.name, "played_at": given.at}
        fields = _columns.RATINGS
        if not is_export:
            renamed["rating"] = given.score
            fields = [each for each in fields if renamed.get(each.column)]
            fields = [replace(f, kind=Kind.SCORE) if f.column == "rating" else f for f in fields]
        pools = (await self.client.rating_list(self.target.name, limit=1)).pools
        board = next((each.board for each in pools if each.pool == self.target.name), None)
        for place, cells in self._read(fields, renamed, exact=is_export):
            self._note_ban(place, cells, board)
            numbers: Cells = {key: cells.get(key) for key in ops.RatingRow.__struct_fields__}
            digest.update(row := encode_row(ops.RatingRow(**numbers)))
            self.spill.execute(
                "INSERT INTO given VALUES (?, ?, 0, ?)", (place.line, place.item, row)
            )
            size += 1
        self.table.faults.stop_if_any()

        source, past = await self._past(digest.hexdigest())
        there, done = await self._download(), 0 if past is None else past.done
        if past is None and not self.replaces and (taken := self._rated_already(is_export)):
            raise self._not_empty(count(taken, "rating"))
        query = f"SELECT * FROM given ORDER BY rowid LIMIT -1 OFFSET {done}"
        blank = ops.RestoreRatings(self.target.name, source, done)
        shipment = Shipment(
            self.target, blank, size - done, lambda: self.spill.execute(query), done
        )
        shipment.skips_erased, shipment.before = True, self._new_bans(there) * (size > done)
        return [shipment] if size else []

    async def finish_events(self, shipment: Shipment) -> None:
        """Make the events of an export all that their scopes hold, and add its bans."""
        scopes = set[str]()
        for place, cells in self._read(_columns.EVENTS, {}):
            self._note_ban(place, cells, None)
            scopes.add(cells["scope"] or "")
        self.table.faults.stop_if_any()
        there = await self._download()
        taken = Counter(each.scope for each in there.events() if each.scope in scopes)
        if self.replaces:
            shipment.before = [ops.DeleteMetric(self.target.name, each) for each in taken]
        elif taken and not shipment.known:
            raise self._not_empty(f"{count(taken.total(), 'event')} in the scopes of this file")
        shipment.before += self._new_bans(there)

    async def _read_lists(self, season: str | None) -> Records:
        target, given = self.target, self.columns
        records = Records(self.spill, target, await target.boards(self.client))
        renamed = {key: getattr(given, key) for key in ("player", "name", "subscore", "metadata")}
        renamed |= {"updated_at": given.at, "scope": given.scope, "season": given.season}
        groups = _columns.RANKING, _columns.DIVISION, _columns.LIST, _columns.BUCKET, _columns.BAN
        current = await self.client.season(**target.fields)
        seen, divisions = dict[Any, SeasonOfRows](), set[str]()
        for place, cells in self._read([each for group in groups for each in group], renamed):
            own = tuple(cells.get(each.column) for each in _columns.LIST if each.column != "scope")
            if own not in seen:
                seen[own] = await self._season_for(own, season, current, "season" in cells)
            row = _restore_row(cells, is_league=target.kind == "league")
            if row.board not in ("", *records.boards):
                self.table.faults.add(place, f"{target} has no division {quote(row.board)}")
            elif target.kind == "league" and not row.board:
                self.table.faults.add(place, "it does not say which division; use --board for that")
            elif (
                len(sent := records.add(seen[own], row, cells["rank"] or _UNRANKED, place))
                > ROW_BYTES_MAX
            ):
                self.table.faults.add(place, too_large(sent))
            if (
                row.board
                and not (seen[own].closed or row.scope)
                and _has_passed(seen[own], current)
            ):
                member = ops.RestoreRow(row.player, board=row.board)  # they go on in this season
                self._only_members = SeasonOfRows(None)
                records.add(self._only_members, member, _UNRANKED, place)
            divisions.add(cells.get("board") or "")
            self._note_ban(place, cells, row.board or next(iter(records.boards)))
        if season is not None and len(seen) > 1:
            raise CliError(
                "the file has several seasons; leave out --season, or use --where season="
            )
        if target.kind != "league" and len(divisions) > 1:
            raise CliError("the file has several divisions; use --league, or --where board=")
        return records

    async def _season_for(
        self, own: tuple[Any, ...], chosen: str | None, current: ops.SeasonInfo, is_told: bool
    ) -> SeasonOfRows:
        key, starts_at, ends_at, closed = own
        if not is_told or chosen not in (None, key or ""):
            return SeasonOfRows(chosen)
        season = SeasonOfRows(key or "", starts_at, ends_at, bool(closed))
        if self.target.kind != "tournament" or closed:
            return season
        # A tournament's run has its start as its key, so a copy of it has another.
        is_over = key and key != current.season and await self._is_over(season)
        return season if is_over else SeasonOfRows(None)

    async def _is_over(self, season: SeasonOfRows) -> bool:
        """The server's clock decides. It refuses a running season that is not its current one."""
        try:
            await key_in(self.client, self.target, season)
        except RankwireError as error:
            if error.code != "not_open":
                raise
            return False
        return True

    def _read(
        self, fields: list[Field], renamed: dict[str, str | None], exact: bool = True
    ) -> Iterator[tuple[Place, Cells]]:
        """Yield the cells of those `fields` that the file has, or that the user has renamed."""
        found = {
            each.column: Field(
                renamed.get(each.column) or each.column, each.kind, each.column == "player"
            )
            for each in fields
            if renamed.get(each.column) or self.table.has(each.column)
        }
        with progress_bar("Reading") as show:
            rows = self.table.read([*found.values()], where=self.where, exact=exact, advance=show)
            for place, values in rows:
                yield place, dict(zip(found, values, strict=True))

    async def _past(self, digest: str) -> tuple[str, ops.PastImport | None]:
        """With `--replace`, a new source makes every row count again."""
        if self.replaces:
            return secrets.token_hex(16), None
        asked = ops.ImportHistory(digest, digest, **self.target.fields)
        return digest, next(iter((await self.client.call(asked)).imports), None)

    async def _download(self) -> Download:
        return await Download.of(self.client, self.spill, ops.Snapshot(**self.target.fields))

    def _rated_already(self, is_export: bool) -> int:
        in_file = "WHERE player IN (SELECT json_extract(CAST(row AS TEXT), '$.player') FROM given)"
        [(total,)] = self.spill.execute(f"SELECT count(*) FROM ratings {in_file * (not is_export)}")
        return int(total)

    def _note_ban(self, place: Place, cells: Cells, board: str | None) -> None:
        reach, until = cells.get("banned"), cells.get("banned_until")
        if reach == _columns.EVERYWHERE or (reach == _columns.HERE and board):
            self._bans[cells["player"], board if reach == _columns.HERE else None] = until
        elif reach not in (None, _columns.HERE):
            said = f"{_columns.HERE} or {_columns.EVERYWHERE}"
            self.table.faults.add(place, f"banned: {quote(reach)} is not {said}; or leave it empty")

    def _new_bans(self, there: Download) -> list[ops.Request[Any]]:
        now_ms, bans = time.time() * 1000, list[ops.Request[Any]]()
        for (player, board), until in self._bans.items():
            is_banned = any(each.board in (None, board) for each in there.bans.get(player, ()))
            if not is_banned and (until is None or until > now_ms):
                bans.append(ops.BanPlayer(player, board, until, reason="restored from an export"))
        if bans:
            err.print(f"The file has {count(len(bans), 'ban')}, which it restores too.")
        return bans

    def _not_empty(self, holds: str) -> CliError:
        return CliError(
            f"{self.target} already has {holds}, so nothing was imported.\n"
            "--replace puts the file's in their place."
            + "\n--again LABEL adds the file's rows to them."
            * (self.target.kind != "pool")
        )


def _has_passed(season: SeasonOfRows, current: ops.SeasonInfo) -> bool:
    return bool(
        season.ends_at and season.key != current.season and season.ends_at <= current.starts_at
    )


def _restore_row(cells: Cells, is_league: bool) -> ops.RestoreRow:
    return ops.RestoreRow(
        cells["player"],
        cells["score"],
        cells["name"],
        cells["subscore"] or 0,
        cells["metadata"],
        cells["updated_at"],
        1 if cells["submits"] is None else max(0, cells["submits"]),
        cells.get("scope") or "",
        board=(cells.get("board") or "") if is_league else "",
        bucket=cells.get("bucket"),
        bucket_group=cells.get("bucket_group") or "",
    )
