"""`rankwire import --from` copies the boards of another system, and then compares the two."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import json
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.client import Client
from rankwire.protocol import RankwireError

from .._consoles import err, out
from .._files import Place, count
from .._terminal import CliError, printable
from ._restore import Records, SeasonOfRows, key_in
from ._shipment import ROW_BYTES_MAX, Outcome, too_large, write
from ._snapshot import Download
from ._spill import Spill
from ._target import Target

TOP_COMPARED = 10
_SHOWN_MAX = 10


@dataclass
class SourceBoard:
    """A new board gets the `settings`. A board that exists must agree with the `binding` ones."""

    name: str
    settings: dict[str, Any]
    binding: tuple[str, ...] = ()
    remarks: list[str] = field(default_factory=list)
    period_at: Callable[[int], tuple[int, int]] | None = None  # its start and end, if it resets


class Standings(NamedTuple):
    total: int
    top: list[tuple[str, int | float, int]]  # player, score and subscore


class Source(ABC):
    """Another system. It is only read."""

    @abstractmethod
    async def boards(self) -> list[SourceBoard]: ...

    @abstractmethod
    def records(self, board: SourceBoard) -> AsyncIterator[tuple[SeasonOfRows, ops.RestoreRow]]: ...

    @abstractmethod
    async def standings(
        self, board: SourceBoard, season: SeasonOfRows, order: str
    ) -> Standings: ...


@dataclass
class Migration:
    client: Client
    spill: Spill
    source: Source
    rename: str | None  # the name for the only board
    season: str | None  # for records that have none
    replaces: bool

    async def run(self, *, dry_run: bool) -> str:
        boards = await self.source.boards()
        if self.rename is not None and len(boards) > 1:
            raise CliError(f"--board names one board, and {len(boards):,} match; choose with --key")
        targets = {each.name: Target("board", self.rename or each.name) for each in boards}
        out.print("# These tables fit. Put them in rankwire.toml, or let the import define them.\n")
        for board in boards:
            out.print(_as_toml(targets[board.name].name, board))
        if dry_run:
            return (
                f"This was a dry run, so nothing changed. It found {count(len(boards), 'board')}."
            )

        for board in boards:
            await self._prepare(board, targets[board.name])
        differing = [not await self._copy(each, targets[each.name]) for each in boards]
        if any(differing):
            raise CliError(
                f"{count(sum(differing), 'board')} of {len(boards):,} did not end up equal to the "
                "source. If it is still taking scores, run this again to catch up. --replace also "
                "overwrites the records that have changed here, and removes those that it lacks. "
                "Records that were left out, and players who are banned here, differ in every run."
            )
        return f"Rankwire agrees with the source on {count(len(boards), 'board')}."

    async def _prepare(self, board: SourceBoard, target: Target) -> None:
        """Define a board that is missing, or that is empty and has other rules."""
        try:
            [info] = (await self.client.boards(target.name)).boards
        except RankwireError as error:
            if error.code != "not_found":
                raise
        else:
            has = {
                key: getattr(info, "schedule" if key == "season" else key) for key in board.binding
            }
            wrong = [key for key in has if not _agrees(has[key], board.settings.get(key))]
            if not wrong and not await self._resets_alike(board, target):
                wrong = ["season"]
            if not wrong:
                return
        try:
            await self.client.board_define(target.name, {"season": False} | board.settings)
        except RankwireError as error:
            if error.code != "conflict":
                raise CliError(f"cannot define the board {target}: {error.message}") from None
            raise CliError(
                f"{target} has another `{wrong[0]}` than the source, so nothing was imported; give "
                "it the table above, or import into a new board with --key and --board"
            ) from None
        err.print(f"Defined the board {target}.")

    async def _resets_alike(self, board: SourceBoard, target: Target) -> bool:
        """A schedule can be written in several ways, so compare the current period."""
        if board.period_at is None:
            return True
        current = await self.client.season(target.name)
        if not current.ends_at:
            return False
        starts_at, ends_at = board.period_at(current.ends_at - 1)
        return starts_at <= current.starts_at and ends_at == current.ends_at

    async def _copy(self, board: SourceBoard, target: Target) -> bool:
        """Return whether the board then agrees with the source."""
        infos, unsent = await target.boards(self.client), list[str]()
        records, info = Records(self.spill, target, infos), infos[target.name]
        by_time = -1 if info.ties == "latest" else 1  # a source does not rank its equal records
        with err.status(f"Reading {target}"):
            async for season, row in self.source.records(board):
                if season == SeasonOfRows(None):
                    season = SeasonOfRows(self.season)
                if (
                    info.score == "int64"
                    and isinstance(row.score, float)
                    and row.score.is_integer()
                ):
                    row = replace(row, score=str(int(row.score)))
                if len(encoded := json.encode(row)) > ROW_BYTES_MAX:
                    unsent.append(f"{row.player}: {too_large(encoded)}")
                else:
                    records.add(season, row, by_time * ops.to_ms(row.updated_at or 0), Place(0))

        seasons = sorted(records.seasons, key=lambda each: each.age) or [SeasonOfRows(self.season)]
        there = self.replaces and await Download.of(
            self.client, self.spill, ops.Snapshot(target.name)
        )
        keys = {await key_in(self.client, target, season): season for season in seasons}
        if len(keys) < len(seasons):
            raise CliError(
                f"a season of {target} spans several periods of the source, so it was left as it "
                "is; give it the `season` above, or import into a new board with --board"
            )
        agrees = True
        for key, season in keys.items():
            if there and season in records.seasons:
                records.remove_others(season, key, there)
            shipment = records.shipment(season, secrets.token_hex(16), overwrite=self.replaces)
            shipment.blank, shipment.names_players = replace(shipment.blank, catch_up=True), True
            outcome = await write(self.client, [shipment])
            agrees &= await self._compare(board, target, season, key, info.order)
            _tell_leftovers(outcome, [*unsent, *board.remarks])
            unsent, board.remarks = [], []
        records.drop()
        return agrees

    async def _compare(
        self, board: SourceBoard, target: Target, season: SeasonOfRows, key: str, order: str
    ) -> bool:
        theirs = await self.source.standings(board, season, order)
        page = await self.client.top(target.name, TOP_COMPARED, season=key)
        # Players with equal scores may come in another order, so look the source's players up.
        players = [player for player, *_ in theirs.top]
        try:
            named = (await self.client.subset(target.name, [*players], key)).entries
        except RankwireError as error:
            if error.code != "bad_request":  # which means that an id cannot be held here
                raise
            named = []
        scores = [(_number(each.score), each.subscore) for each in page.entries]
        same_players = {(e.player, _number(e.score), e.subscore) for e in named}
        is_same_top = scores == [each[1:] for each in theirs.top] and same_players == set(
            theirs.top
        )
        where = f"{target}{f', season {printable(key)}' if key else ''}"
        counts = f"{theirs.total:,} in the source, {page.total:,} here"
        out.print(f"{where}: {counts}; the top {'agrees' if is_same_top else 'DIFFERS'}")
        return is_same_top and theirs.total == page.total


def _agrees(has: Any, wanted: Any) -> bool:
    """Scores that a float holds also fit an int64 board. A schedule is compared by its periods."""
    if isinstance(wanted, dict):
        return has is not None
    return bool(has == wanted or (wanted is None and has in ("float", "int64")))


def _number(score: ops.Score) -> int | float:
    return int(score) if isinstance(score, str) else score


def _tell_leftovers(outcome: Outcome, remarks: list[str]) -> None:
    if outcome.kept:
        err.print(f"  Kept {count(outcome.kept, 'record')} of players who have played here since.")
    if outcome.erased:
        err.print(f"  Left out {count(outcome.erased, 'player')} who have been erased here.")
    for line in [*remarks, *outcome.refused_players][:_SHOWN_MAX]:
        err.print(f"  Left out {printable(line)}")


def _as_toml(name: str, board: SourceBoard) -> str:
    """JSON's strings, numbers and booleans are also TOML's."""

    def value(given: Any) -> str:
        if isinstance(given, dict):
            return f"{{ {', '.join(f'{key} = {value(each)}' for key, each in given.items())} }}"
        return printable(json.encode(given).decode())

    lines = [f"{key} = {value(given)}" for key, given in board.settings.items()]
    return "\n".join([f"[boards.{value(name)}]", *lines, ""])
