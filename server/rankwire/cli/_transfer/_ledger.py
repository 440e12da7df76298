"""Compares a file with what the server has had under its name, and decides which rows to send.

The server keeps a *mark* of each row, which is a short hash. Equal rows have equal marks, so the
comparison counts: the third copy of a row is new if the server has had two.
"""

import dataclasses
import hashlib
import json
import secrets
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.client import Client

from .._consoles import err
from .._files import Place, count
from .._terminal import CliError, printable
from ._results import HALF_A_MARK, Part, season_finder
from ._shipment import Request, Row, Shipment, encode_row
from ._spill import Spill

_SHOWN_MAX = 10
_REPLACING = "replacing-"  # begins the source of an import with --replace
_TAG_LENGTH = 8
_ANY_WHERE = "any"  # each import with --where is also listed under this, in place of its flags
_IN_PART = "rowid BETWEEN :first AND :last"
_decode_row = msgspec.json.Decoder(ops.ImportRow).decode


@dataclasses.dataclass(frozen=True)
class Intent:
    """What the user has said about earlier imports."""

    file: list[Any]  # its name, and the flags that choose a table in it
    where: list[str]
    reading: list[Any]  # the flags that give those rows their names, times and other details
    again: str = ""
    replaces: bool = False
    is_dated: bool = False  # an equal row is then most likely the same row
    only_new: bool = False
    with_banned: bool = False
    starts_over: bool = False  # the caller removes what the file replaces


class Ledger:
    def __init__(self, client: Client, spill: Spill, part: Part, intent: Intent) -> None:
        self._client = client
        self._spill = spill
        self._part = part
        self._intent = intent
        self._range = {"first": part.first, "last": part.last}
        name, version = self._name(intent.where), part.digest(spill, intent.again)
        self._file = ops.ImportFile(name, version, len(part), reading=_digest(intent.reading))

    async def shipment(self) -> Shipment:
        known = await self._history(self._file.name)
        await self._refuse_overlap(known.imports)
        shipment = await self._choose_rows(known)
        if self._intent.where:
            listed = replace(self._file, name=self._name(_ANY_WHERE))
            shipment.after.append(replace(shipment.blank, file=listed))
        return shipment

    def _name(self, where: object) -> str:
        return _digest([self._part.salt(self._intent.again), [*self._intent.file, where]])

    async def _history(self, name: str) -> ops.PastImports:
        target = self._part.target
        return await self._client.call(ops.ImportHistory(name, self._file.version, **target.fields))

    async def _refuse_overlap(self, own: list[ops.PastImport]) -> None:
        """Stop if an import of this file with another --where, or with none, had a row of these."""
        intent, target, sources = self._intent, self._part.target, {each.source for each in own}
        if (own and own[0].is_same) or (intent.replaces and target.has_lists):
            return
        for name in [self._name(_ANY_WHERE), *([self._name([])] if intent.where else [])]:
            for past in (await self._history(name)).imports:
                if past.source not in sources and (shared := await self._compare(past)):
                    raise CliError(
                        f"{target} has had {shared:,} of these rows from this file with a "
                        "different --where, so nothing was imported. Choose only the other rows, "
                        "or add --again LABEL to apply them all on top of what is there."
                    )

    async def _choose_rows(self, known: ops.PastImports) -> Shipment:
        history = known.imports
        if self._intent.replaces:
            return await self._replacing(history)
        if _unfinished_replacement(history):
            cause = (
                f"an import of this file into {self._part.target} stopped before it had finished"
            )
            raise CliError(f"{cause} replacing records; run it again with --replace")
        if history and history[0].is_same:
            return await self._resuming(history[0])
        longest_first = sorted(known.unnamed, key=lambda each: -each.done)
        if beginning := next(filter(self._begins_with, longest_first), None):
            return await self._resuming(beginning)
        overlap = 0
        for past in history:
            shared = await self._compare(past, within=past.rows)
            if shared == past.marked == past.done and len(self._part) >= past.rows:
                shipment = self._rest_of(past)
                had = count(shipment.known, "row")
                err.print(f"{self._part.target} has had the first {had}, so they are left out.")
                return shipment
            shared, half = await self._compare(past), max(1, min(past.marked, len(self._part)) / 2)
            if shared and self._intent.only_new:
                return self._rest_of(past)
            if shared >= (1 if self._intent.is_dated else half):
                raise CliError(self._explain_differences(past, shared))
            has_new_flags = self._file.reading not in (past.reading, history[0].reading)
            if has_new_flags and await self._compare(past, gists=True) >= half:
                raise CliError(
                    f"{self._part.target} has had these scores from a file of this name, with "
                    "other flags such as --name or --at, so nothing was imported.\n"
                    + self._choices()
                )
            overlap = max(overlap, shared)
        if history:
            twice = f", with the {overlap:,} that the two share" if overlap else ""
            err.print(
                f"{self._part.target} has had a different file of this name. "
                f"This one is a new import of all its rows{twice}."
            )
        return self._whole(self._file.version)

    def _begins_with(self, past: ops.PastImport) -> bool:
        """An import that has no ledger has the digest of its rows as its source."""
        part, label = self._part, self._intent.again
        return past.done < len(part) and part.digest(self._spill, label, past.done) == past.source

    async def _resuming(self, past: ops.PastImport) -> Shipment:
        if past.marked < past.done:  # it was imported without a ledger, which this now writes
            shipment = self._whole(past.source, past.marked)
            if self._begins_with(past):  # those rows go first, even if a new one is dated earlier
                query = f"""SELECT line, item, mark, row FROM rows WHERE {_IN_PART}
                    ORDER BY number >= {past.done}, rowid LIMIT -1 OFFSET {past.marked}"""
                shipment.rows = lambda: self._spill.execute(query, self._range)
            shipment.size, shipment.known = max(0, len(self._part) - past.done), past.done
            shipment.refused_before = past.refused
        elif past.marked >= past.rows:
            shipment = self._whole(past.source, past.marked, is_done=True)
            shipment.refused_before = past.refused
        else:
            await self._compare(past)
            shipment = self._rest_of(past)
        if shipment.size:
            had = f"{shipment.known:,} of the {len(self._part):,} rows"
            err.print(f"Resuming: {self._part.target} already has {had}.")
        else:
            shipment.after.append(shipment.blank)  # so that it knows this name
        return shipment

    async def _replacing(self, history: list[ops.PastImport]) -> Shipment:
        """A new source makes it start over, so it can be repeated after any interruption."""
        target = self._part.target
        takes_events_out = not (self._intent.starts_over or target.has_lists)
        replaced = await self._imports_to_take_out(history) if takes_events_out else []
        tags = "".join(f"{_tag(each)}-" for each in replaced)
        shipment = self._whole(_REPLACING + tags + secrets.token_hex(16))
        if replaced:
            # One row goes ahead, so that the server has the tags before it forgets those imports.
            # Otherwise a second run could take out some other file of this name.
            first_row = list(islice(shipment.rows(), 1))
            [(ahead, _)] = dataclasses.replace(shipment, rows=lambda: first_row).requests()
            shipment.before += [ahead]
            shipment.before += [ops.DeleteMetric(target.name, source=e.source) for e in replaced]
        elif not self._intent.starts_over:
            shipment.rows = self._with_fresh_rows(await self._only_season())
        return shipment

    async def _imports_to_take_out(self, history: list[ops.PastImport]) -> list[ops.PastImport]:
        target, replaced = self._part.target, _unfinished_replacement(history)
        if history and not replaced:
            shared = [
                len(self._part)
                if each.is_same
                else await self._compare(each, gists=each.reading != self._file.reading)
                for each in history
            ]
            replaced = [history[shared.index(max(shared))]]
        if not replaced or not all(each.is_traced for each in replaced):
            raise CliError(
                f"{target} does not know the events of an earlier file with this name, so there is "
                "nothing to replace; leave out --replace, or first empty it with metric.delete"
            )
        if others := len(history) - len(replaced):
            err.print(
                f"Replacing the closest earlier import of this name, which had "
                f"{count(replaced[0].done, 'row')}. The events of {count(others, 'other')} stay."
            )
        return replaced

    def _blank(self, source: str, start: int) -> Request:
        target, file = self._part.target, self._file
        if target.kind == "pool":
            return ops.ImportMatches(target.name, source, start, file=file)
        if target.kind == "metric":
            banned = self._intent.with_banned
            return ops.ImportMetric(target.name, source, start, file=file, banned=banned)
        season = self._part.season
        return ops.Import(source=source, start=start, season=season, file=file, **target.fields)

    def _whole(self, source: str, start: int = 0, *, is_done: bool = False) -> Shipment:
        """Ship the rows from number `start` on."""
        size = 0 if is_done else max(0, len(self._part) - start)
        bounds = self._range | {"first": self._part.last + 1 - size}
        query = f"SELECT line, item, mark, row FROM rows WHERE {_IN_PART} ORDER BY rowid"
        rows = lambda: self._spill.execute(query, bounds)  # noqa: E731
        blank = self._blank(source, start)
        return Shipment(self._part.target, blank, size, rows, len(self._part) - size)

    def _rest_of(self, past: ops.PastImport) -> Shipment:
        """Ship what the latest `_compare` did not match, as further rows of the same source."""
        pending = f"pending_{self._part.first}"
        self._spill.execute(
            f"CREATE TABLE {pending} AS SELECT line, item, mark, row FROM rows WHERE {_IN_PART} "
            "AND rowid NOT IN (SELECT new FROM matched) ORDER BY rowid",
            self._range,
        )
        [(size,)] = self._spill.execute(f"SELECT count(*) FROM {pending}")
        rows = lambda: self._spill.execute(f"SELECT * FROM {pending} ORDER BY rowid")  # noqa: E731
        self._file = replace(self._file, rows=past.marked + size)
        blank, known = self._blank(past.source, past.marked), len(self._part) - size
        refused = past.refused if past.is_same else 0
        return Shipment(self._part.target, blank, size, rows, known, refused)

    async def _compare(
        self, past: ops.PastImport, within: int | None = None, *, gists: bool = False
    ) -> int:
        """Pair the past rows with the file's, or with its first rows. Return how many pairs.

        With `gists`, a pair needs only the same players and scores.
        """
        spill, cursor = self._spill, None
        spill.executescript("""
            DROP TABLE IF EXISTS past; CREATE TABLE past (mark INT, score);
            DROP TABLE IF EXISTS matched; CREATE TABLE matched (new INTEGER PRIMARY KEY, old INT)
        """)
        while True:
            asked = ops.ImportMarks(past.source, cursor, **self._part.target.fields)
            page = await self._client.call(asked)
            pairs = zip(page.marks, map(str, page.scores), strict=True)
            spill.executemany("INSERT INTO past VALUES (?, ?)", pairs)
            if (cursor := page.next) is None:
                break
        mark = f"mark / {HALF_A_MARK}" if gists else "mark"
        copy = f"row_number() OVER (PARTITION BY {mark} ORDER BY rowid)"
        return spill.execute(
            f"""INSERT INTO matched SELECT max(new), max(old) FROM (
                SELECT rowid AS new, NULL AS old, {mark} AS mark, {copy} AS copy FROM rows
                WHERE {_IN_PART} AND number < :within
                UNION ALL SELECT NULL, rowid, {mark}, {copy} FROM past
            ) GROUP BY mark, copy HAVING count(*) = 2""",
            self._range | {"within": len(self._part) if within is None else within},
        ).rowcount

    def _explain_differences(self, past: ops.PastImport, shared: int) -> str:
        target, added, gone = self._part.target, len(self._part) - shared, past.marked - shared
        new = self._spill.execute(
            f"SELECT line, item, row FROM rows WHERE {_IN_PART} "
            f"AND rowid NOT IN (SELECT new FROM matched) ORDER BY rowid LIMIT {_SHOWN_MAX}",
            self._range,
        )
        old = self._spill.execute(
            "SELECT rowid, score FROM past WHERE rowid NOT IN (SELECT old FROM matched) "
            f"ORDER BY rowid LIMIT {_SHOWN_MAX}"
        )
        lines = [
            f"  - row {number} of that import, with the score {score}" for number, score in old
        ]
        lines += [f"    and {gone - _SHOWN_MAX:,} more"] * (gone > _SHOWN_MAX)
        lines += [f"  + {Place(line, item)}: {_in_words(row)}" for line, item, row in new]
        lines += [f"    and {added - _SHOWN_MAX:,} more"] * (added > _SHOWN_MAX)
        return "\n".join(
            [
                f"{target} has had another version of this file, so nothing was imported. They "
                f"share {count(shared, 'row')}, and differ in these:",
                *lines,
                self._choices(),
                *["--only-new adds only the rows marked +."] * self._intent.is_dated,
            ]
        )

    def _choices(self) -> str:
        replacing = {
            "metric": "--replace takes that import's events out, and puts this file's in.",
            "pool": "Ratings cannot be taken back, so --replace does not work; use a new pool.",
        }.get(
            self._part.target.kind,
            "--replace gives the file's players the records that it alone gives them.",
        )
        return (
            f"{replacing}\n--again LABEL applies every row of this file, on top of what is there."
        )

    async def _only_season(self) -> str:
        """During a `grace`, rows can go to several seasons. A player has only one `fresh` row."""
        part = self._part
        season_at = await season_finder(self._client, part.target, part.season)
        query = f"SELECT min(at), max(at) FROM rows WHERE {_IN_PART}"
        first, last = map(season_at, self._spill.execute(query, self._range).fetchone())
        if first != last:
            raise CliError(
                f"the rows go to the seasons {first} to {last}, and --replace takes one at a time; "
                "split the file, or name each row's season with --season-column"
            )
        return first

    def _with_fresh_rows(self, season: str) -> Any:
        """Each player's first row on a list makes the server forget their record there.

        Parts share the table `firsts`, because they can spell one season in different ways.
        """
        self._spill.execute("""CREATE TABLE IF NOT EXISTS firsts (
            number INTEGER PRIMARY KEY, target, season, place, UNIQUE (target, season, place)
        )""")
        self._spill.create_function("place_of", 1, _place_of, deterministic=True)
        self._spill.execute(
            "INSERT OR IGNORE INTO firsts SELECT min(rowid), :target, :season, place_of(row) "
            f"AS place FROM rows WHERE {_IN_PART} GROUP BY place",
            self._range | {"target": self._part.target.name, "season": season},
        )

        def rows() -> Iterator[Row]:
            query = (
                "SELECT line, item, mark, row, rowid IN (SELECT number FROM firsts) "
                f"FROM rows WHERE {_IN_PART}"
            )
            for line, item, mark, row, is_first in self._spill.execute(query, self._range):
                fresh = encode_row(replace(_decode_row(row), fresh=True)) if is_first else row
                yield line, item, mark, fresh

        return rows


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _tag(past: ops.PastImport) -> str:
    """A replacement's source has the tags of the imports that it takes out."""
    return past.source[-_TAG_LENGTH:]


def _unfinished_replacement(history: list[ops.PastImport]) -> list[ops.PastImport]:
    """Return a replacement that was cut short, after the imports that it had yet to take out."""
    for past in history:
        if past.source.startswith(_REPLACING):
            left = [each for each in history if f"-{_tag(each)}-" in past.source]
            return [*left, past] if left or past.done < past.rows else []
    return []


def _place_of(encoded: bytes) -> bytes:
    row = _decode_row(encoded)
    return encode_row((row.player, row.scope))


def _in_words(encoded: bytes) -> str:
    row = msgspec.json.decode(encoded)
    shown = (f"{key} {row[key]}" for key in ("opponent", "opponent_score", "scope") if key in row)
    return printable(", ".join([f"{row['player']}, with the score {row['score']}", *shown]))
