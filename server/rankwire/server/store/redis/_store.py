"""Implements each store method as an operation of `script.lua`, which has the layout and rules."""

import asyncio
import secrets
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import suppress
from hashlib import sha1
from importlib.resources import files
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

import orjson
from redis.asyncio.connection import Connection
from redis.exceptions import NoScriptError

from .._connections import DatabaseUrl, Pool
from .._contract import (
    FORMAT,
    PARTITIONS,
    DumpPage,
    Epochs,
    Incomplete,
    JournalEntry,
    Loss,
    Membership,
    Row,
    StoreError,
    UnsafeSetting,
    keys_gone,
)
from .._remote import LARGE_PAGE_S, PAGE_BYTES, Expected, Position, RemoteStore, loss_of, sending_s
from ._driver import RedisDriver, ask, command, find_unsafe_settings, read_info

Argument = bytes | str | int

ALL_JOURNALS = range(PARTITIONS)
SPACE_PREFIXES = b"rankwire:keys:", b"rankwire:values:"

_SCRIPT = (files(__package__) / "script.lua").read_bytes()
_SCRIPT_SHA = sha1(_SCRIPT, usedforsecurity=False).hexdigest()

_SINGLE_KEYS = [
    b"rankwire:" + name
    for name in (
        *(b"meta", b"abouts", b"ends", b"epochs", b"owners", b"turns", b"trimmed", b"dropped"),
        *(b"spaces", b"pins", b"commits", b"committed-at", b"folds", b"losses"),
    )
]

_RUN_ROWS = 1000  # Lua unpacks up to 8,000 values at once

# Redis does nothing else while a script runs, so each call is kept small.
_SCRIPT_ROWS = 2048
_SCRIPT_SPACES = 512

_REWRITE_POLL_S, _REWRITE_POLLS = 0.1, 600


class RedisStore(RemoteStore[Connection]):
    def __init__(self, url: str) -> None:
        parsed = DatabaseUrl(url, "redis://:password@host:6379/0")
        super().__init__(parsed, driver := RedisDriver(parsed))
        self._user = driver.user

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        async with self._any_pool() as pool:
            return await find_unsafe_settings(pool, self._user)

    async def patrol(self, after: bytes) -> bytes:
        spaces = await run(self._reads, "spaces", after or b"-", _SCRIPT_SPACES)
        await self._recording_gaps(_check_counts(self._reads, spaces))
        return b"(" + spaces[-1] if len(spaces) == _SCRIPT_SPACES else b""

    async def release(self, node: int, partitions: Iterable[int]) -> None:
        await run(self._changes, "release", node, *partitions)

    async def leave(self, node: int) -> None:
        await run(self._leases, "leave", node)

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        values = self._expected(), pack_pairs(epochs), pack_pairs(through)
        return bool(await run(self._changes, "trim", *values, journals=ALL_JOURNALS))

    async def scrub(self) -> bool:
        """Starts a rewrite of the append-only file, which still holds deleted values."""
        while (dropped := await run(self._changes, "drop", journals=ALL_JOURNALS)) != 1:
            if dropped < 0:
                return False
        for _ in range(_REWRITE_POLLS):
            info = await read_info(self._reads)
            if info.get("aof_enabled") != "1":
                return True
            if info.get("aof_rewrite_in_progress") != "1":  # a running one may copy deleted values
                await ask(self._reads, "BGREWRITEAOF")
                return True
            await asyncio.sleep(_REWRITE_POLL_S)
        return False

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        values = []
        for start in range(0, len(keys), _SCRIPT_ROWS):
            some = keys[start : start + _SCRIPT_ROWS]
            values += await self._read("get", *chain(*some), spaces=[space for space, _ in some])
        return values

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        bounds = b"[" + start, b"+" if end is None else b"(" + end
        keys, values = await self._read("range", space, *bounds, limit, spaces=[space])
        return dict(zip(keys, values, strict=True))

    async def dump(self) -> AsyncGenerator[DumpPage, None]:
        """Redis has no snapshots, so the keys are read while they change.

        A *pin* stops Redis from dropping journal entries meanwhile. The dump ends with all entries
        up to one moment after the last key. Replaying them brings every key to that moment.
        """
        token = secrets.token_hex(8)
        async with self._pool(1) as pool:
            await self._check_whole(pool)
            data_format = await self._data_format(pool)
            pinned: list[Position] = await run(pool, "pin", token, journals=ALL_JOURNALS)
            first = {p: (p, epoch, trimmed) for p, epoch, trimmed, _ in pinned}
            try:
                yield DumpPage([*first.values()], format=data_format)
                async for page in _key_pages(pool, token):
                    yield page
                cut = await self._positions(pool)
                await _check_counts(pool, [])  # raises if anything was evicted meanwhile
                await run(pool, "hold", token)  # raises if the pin has expired
                if await self._data_format(pool) != data_format:
                    raise StoreError(f"{self} was upgraded during the backup; run it again")
                if new := {p: (p, epoch, 0) for p, epoch, _, _ in cut if p not in first}:
                    yield DumpPage(partitions=[*new.values()])
                spans = [(*(first | new)[partition], seq) for partition, _, _, seq in cut]
                async for page in self._journal_pages(pool, spans):
                    yield page
                    await run(pool, "hold", token)
            finally:
                with suppress(StoreError, TimeoutError):  # it expires anyway
                    async with asyncio.timeout(1):
                        await run(pool, "unpin", token)

    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        self._check_closed()
        token = secrets.token_hex(8)
        async with self._pool(1) as pool:
            await self._readable_layout(pool)
            await run(pool, "begin_load", token, FORMAT, journals=ALL_JOURNALS)
            async for spaces in _listed_spaces(pool):
                await run(pool, "wipe", token, *spaces, spaces=spaces)
            async for partitions, journal, keys, data_format in pages:
                values: list[Any] = [len(partitions), len(journal), *chain(*partitions, *journal)]
                await run(
                    pool,
                    *("load", token, data_format, *values, *pack_runs(keys)),
                    journals={partition for partition, _, _ in journal},
                    spaces=[space for space, _, _ in keys],
                    extra_s=LARGE_PAGE_S,
                )
            await run(pool, "end_load", token, journals=ALL_JOURNALS)

    async def _layout(self, pool: Pool[Connection]) -> int:
        if (await read_info(pool)).get("cluster_enabled") == "1":
            raise StoreError(
                f"{self} is a Redis Cluster, which cannot commit to several partitions at once; "
                "use a single primary"
            )
        layout, _, _ = await run(pool, "meta", FORMAT)
        return int(layout or 0)

    async def _data_format(self, pool: Pool[Connection]) -> int:
        layout, _, data_format = await run(pool, "meta", FORMAT)
        return int(data_format or layout or FORMAT)

    async def _is_loading(self, pool: Pool[Connection]) -> bool:
        _, token, _ = await run(pool, "meta", FORMAT)
        return token is not None

    async def _set_up(self, pool: Pool[Connection], layout: int) -> None:
        await run(pool, "set_up", FORMAT, journals=ALL_JOURNALS)

    async def _join(self, node: int, about: bytes, ttl_ms: int) -> None:
        await run(self._leases, "join", node, about, ttl_ms)

    async def _renew(
        self, expected: Expected, about: bytes, ttl_ms: int, seen: Mapping[int, int]
    ) -> tuple[Membership, dict[int, int]]:
        members, owners, commits, loss = await run(
            self._leases, "renew", pack_expected(expected), about, ttl_ms, pack_pairs(seen)
        )
        abouts = dict(zip(map(int, members[::2]), members[1::2], strict=True))
        owned = zip(map(int, owners[::2]), map(int, owners[1::2]), strict=True)
        membership = Membership(
            abouts, {p: node for p, node in owned if node in abouts}, _read_loss(*loss)
        )
        return membership, {int(node): count for node, count in commits}

    async def _commit(
        self, expected: Expected, entries: Sequence[JournalEntry], data_format: int | None
    ) -> int:
        epochs = {entry.partition: entry.epoch for entry in entries}
        values: list[Argument] = ["commit", pack_expected(expected), pack_pairs(epochs)]
        for entry in entries:
            values += entry.seq, entry.effects
        if data_format is not None:
            values.append(data_format)
        return int(await run(self._changes, *values, journals=epochs, extra_s=sending_s(entries)))

    async def _fold(
        self, expected: Expected, epochs: Epochs, turn: int, rows: Sequence[Row]
    ) -> int:
        values = "fold", pack_expected(expected), pack_pairs(epochs), turn, *pack_runs(rows)
        return int(await run(self._changes, *values, spaces=[space for space, _, _ in rows]))

    async def _clear(
        self, expected: Expected, epochs: Epochs, turn: int, space: bytes, limit: int
    ) -> tuple[int, bool]:
        values = "clear", pack_expected(expected), pack_pairs(epochs), turn, space, limit
        folds, done = await run(self._changes, *values, spaces=[space])
        return folds, bool(done)

    async def _find_gaps(self, pool: Pool[Connection]) -> list[str]:
        gaps = []
        try:
            await _check_counts(pool, [])
        except Incomplete as error:
            gaps.append(error.missing)
        return gaps + [keys_gone(space) for space in await _broken_spaces(pool)]

    async def _recorded_loss(self, pool: Pool[Connection]) -> Loss | None:
        return _read_loss(*await run(pool, "loss"))

    async def _write_off(self, pool: Pool[Connection]) -> Loss | None:
        for space in await _broken_spaces(pool):
            await _reindex(pool, space)
        loss = await run(pool, "accept_loss", FORMAT, *ALL_JOURNALS, journals=ALL_JOURNALS)
        return _read_loss(*loss)

    async def _record_gap(self, missing: str) -> None:
        await run(self._changes, "record_gap", missing)

    async def _positions(self, pool: Pool[Connection]) -> list[Position]:
        return [*map(tuple, await run(pool, "positions", journals=ALL_JOURNALS))]

    async def _raise_epochs(self, node: int, partitions: list[int]) -> Iterable[Position]:
        values: list[Argument] = ["claim", FORMAT, node, *partitions]
        return map(tuple, await run(self._changes, *values, journals=ALL_JOURNALS))

    async def _entries(
        self, pool: Pool[Connection], partition: int, after: int, last: int
    ) -> list[bytes]:
        values = "entries", partition, after, last
        return list(await run(pool, *values, journals=[partition], extra_s=LARGE_PAGE_S))

    async def _read(self, operation: str, *values: bytes | int, spaces: list[bytes]) -> Any:
        read = run(self._reads, operation, self._expected(), *values, spaces=spaces)
        return await self._recording_gaps(read)

    def _expected(self) -> bytes:
        return pack_expected(self._own.expected)


async def run(
    pool: Pool[Connection],
    *arguments: Argument,
    journals: Iterable[int] = (),
    spaces: Iterable[bytes] = (),
    extra_s: float = 0,
) -> Any:
    """Runs one operation of the script, and declares every key that it may touch."""
    keys = _SINGLE_KEYS + [b"rankwire:journal:%d" % partition for partition in journals]
    keys += [prefix + space for space in set(spaces) for prefix in SPACE_PREFIXES]

    async def evaluate(connection: Connection) -> Any:
        try:
            return await command(connection, "EVALSHA", _SCRIPT_SHA, len(keys), *keys, *arguments)
        except NoScriptError:  # the script has not run, so this does not repeat it
            return await command(connection, "EVAL", _SCRIPT, len(keys), *keys, *arguments)

    return await pool.run(evaluate, extra_s)


def pack_expected(expected: Expected) -> bytes:
    node, commits, folds = expected
    return orjson.dumps((str(node), commits, folds))


def pack_pairs(mapping: Mapping[int, int]) -> bytes:
    return orjson.dumps(([*map(str, mapping)], [*mapping.values()]))


def pack_runs(rows: Iterable[Row]) -> list[Argument]:
    arguments: list[Argument] = []
    for space, group in groupby(rows, itemgetter(0)):
        while some := list(islice(group, _RUN_ROWS)):
            puts = [part for _, key, value in some if value is not None for part in (key, value)]
            deletes = [key for _, key, value in some if value is None]
            arguments += (space, len(puts) // 2, len(deletes), *puts, *deletes)
    return arguments


def _read_loss(commits: int, after_ms: int, missing: bytes | None) -> Loss | None:
    return loss_of(commits, after_ms or None, None if missing is None else missing.decode())


async def _check_counts(pool: Pool[Connection], spaces: list[bytes]) -> None:
    """Checks the journals, the list of spaces, and the given spaces."""
    await run(pool, "check", *spaces, journals=ALL_JOURNALS, spaces=spaces)


async def _broken_spaces(pool: Pool[Connection]) -> list[bytes]:
    broken: set[bytes] = set()
    for pages in (_listed_spaces(pool), _spaces_with_keys(pool)):
        async for spaces in pages:
            broken.update(await run(pool, "broken", *spaces, spaces=spaces))
    return sorted(broken)


async def _listed_spaces(pool: Pool[Connection]) -> AsyncIterator[list[bytes]]:
    start = b"-"
    while spaces := await run(pool, "spaces", start, _SCRIPT_SPACES):
        yield spaces
        start = b"(" + spaces[-1]


async def _spaces_with_keys(pool: Pool[Connection]) -> AsyncIterator[list[bytes]]:
    """Also finds spaces that are not listed. It looks at every key of the database."""

    async def scan(connection: Connection) -> Any:
        return await command(connection, "SCAN", cursor, "MATCH", prefix + b"*", "COUNT", 1000)

    for prefix in SPACE_PREFIXES:
        cursor = b"0"
        while True:
            cursor, keys = await pool.run(scan)
            if keys:
                yield [key.removeprefix(prefix) for key in keys]
            if cursor == b"0":
                break


async def _reindex(pool: Pool[Connection], space: bytes) -> None:
    cursor = b"0"
    while (cursor := await run(pool, "reindex", space, cursor, spaces=[space])) != b"0":
        pass


async def _key_pages(pool: Pool[Connection], token: str) -> AsyncIterator[DumpPage]:
    count = 16
    async for spaces in _listed_spaces(pool):
        start = b"-"
        while found := await run(pool, "scan", token, start, count, *spaces, spaces=spaces):
            rows = [
                (space, *row)
                for space, (keys, values) in zip(spaces, found, strict=False)
                for row in zip(keys, values, strict=True)
            ]
            yield DumpPage(keys=rows)
            if len(rows) < count:
                break
            spaces, start = spaces[len(found) - 1 :], b"(" + rows[-1][1]
            is_full = sum(len(value) for _, _, value in rows) > PAGE_BYTES
            count = max(1, count // 2) if is_full else min(2 * count, _SCRIPT_ROWS)
