"""Redis as a `Database`. Each method is an operation of `script.lua`, which describes the keys."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import orjson

from .._connections import Unreachable
from .._contract import (
    FORMAT,
    PARTITIONS,
    Incomplete,
    Row,
    SharedStore,
    UnsafeSetting,
    keys_gone,
)
from .._database import (
    LARGE_PAGE_S,
    LAST,
    NEWEST,
    OLDEST,
    Cells,
    Checks,
    Database,
    Lookup,
    Session,
    StoredRow,
    Write,
)
from ..rules import SharedDatabaseStore
from ._deployments import Deployment, deployment_at
from ._driver import UNLISTED, command
from ._locator import Sighting
from ._router import Call, Replication, Router
from ._settings import find_unsafe_settings, rewrite_log

_RUN_ROWS = 1000  # Lua unpacks up to 8,000 values at once

# Redis does nothing else while a script runs, so each call is kept small.
_SCRIPT_ROWS = 2048
_SCRIPT_SPACES = 512

_ONLY_IN_LAYOUT_1 = "dropped", "turns"
_SET_UP_KINDS = LAST, "epochs", "commits", "ends", "abouts", "owners", "pins"


def redis_store(url: str) -> SharedStore:
    return SharedDatabaseStore(Redis(url))


class Redis(Database):
    def __init__(self, url: str) -> None:
        self._deployment = deployment_at(url)
        self._sighting = Sighting()
        self.shards = len(self._deployment.prefixes)

    def __str__(self) -> str:
        return str(self._deployment.url)

    def session(self, connections: int, timeout_s: float) -> Session:
        router = Router(self._deployment, self._sighting, connections, timeout_s)
        return RedisSession(self._deployment, router)


class RedisSession(Session):
    def __init__(self, deployment: Deployment, router: Router) -> None:
        self._deployment = deployment
        self._router = router
        self._shards = range(len(deployment.prefixes))
        self._unlisted: dict[int, set[bytes]] | None = None

    async def close(self) -> None:
        await self._router.close()

    async def layout(self) -> int:
        keys = _keys([LAST, "epochs", "spaces"])
        calls = [Call(shard, "layout", [FORMAT], keys) for shard in self._shards]
        return int(max(reply.value for reply in await self._router.run(calls)))

    async def set_up(self, layout: int) -> None:
        older = [*_SET_UP_KINDS, *_ONLY_IN_LAYOUT_1, "spaces"]
        keys = _keys(older, range(PARTITIONS)) if layout == 1 else _keys([])
        await self._router.run([Call(shard, "set_up", [FORMAT], keys) for shard in self._shards])

    async def write(self, writes: Sequence[Write]) -> list[int | None]:
        may_be_lost = all(write.may_be_lost for write in writes)
        replies = await self._router.run(
            [*map(_writing, writes)],
            Replication.IGNORE if may_be_lost else Replication.AWAIT,
            sum(write.sending_s for write in writes if write.entries),
        )
        return [reply.value for reply in replies]

    async def read(
        self, shards: Sequence[int], kinds: Collection[str], settle: bool = False
    ) -> list[Cells]:
        stored = [kind for kind in kinds if kind not in (OLDEST, NEWEST)]
        has_ends, calls = len(stored) < len(kinds), []
        for shard in shards:
            journals = range(shard, PARTITIONS, len(self._shards)) if has_ends else ()
            keys = _keys([*stored, LAST] if journals else stored, journals)
            calls.append(Call(shard, "read", [stored, [*map(str, journals)]], keys))
        replies = await self._router.run(calls, Replication.SETTLE if settle else Replication.NOTE)
        return [Cells(now_ms, orjson.loads(texts), settled) for (now_ms, texts), settled in replies]

    async def entries(
        self, shard: int, partition: int, after: int, last: int
    ) -> list[tuple[int, bytes]]:
        call = Call(shard, "entries", [partition, after, last], _keys([LAST], [partition]))
        [((first, entries), _)] = await self._router.run([call], extra_s=LARGE_PAGE_S)
        return [*enumerate(entries, first)]

    async def get(self, lookups: Sequence[Lookup]) -> list[list[bytes | None] | None]:
        found: list[list[bytes | None] | None] = [[] for _ in lookups]
        for start in range(0, max((len(each.keys) for each in lookups), default=0), _SCRIPT_ROWS):
            calls = {
                n: Call(shard, "get", [checks, some], _keys(checks, (), map(itemgetter(0), some)))
                for n, (shard, checks, keys) in enumerate(lookups)
                if (some := keys[start : start + _SCRIPT_ROWS])
            }
            for n, (values, _) in zip(
                calls, await self._router.run([*calls.values()]), strict=True
            ):
                earlier = found[n]
                found[n] = None if values is None or earlier is None else earlier + values
        return found

    async def range(
        self, shard: int, checks: Checks, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes] | None:
        arguments = checks, space, b"[" + start, b"+" if end is None else b"(" + end, limit
        found = await self._run(shard, "range", arguments, _keys(checks, (), [space]))
        return None if found is None else dict(zip(*found, strict=True))

    async def scan(
        self, shard: int, after: tuple[bytes, bytes] | None, limit: int
    ) -> list[StoredRow]:
        async for spaces in self._listed_spaces(shard, b"[" + after[0] if after else b"-"):
            start = b"(" + after[1] if after and after[0] == spaces[0] else b"-"
            found = await self._run(shard, "scan", [spaces, start, limit], _keys([], (), spaces))
            if rows := [
                (space, key, value)
                for space, columns in zip(spaces, found, strict=False)
                for key, value in zip(*columns, strict=True)
            ]:
                return rows
        return []

    async def miscounted(self, shard: int) -> list[str]:
        gaps = []
        try:
            await self._run(shard, "spaces", [b"-", 1], _keys(["spaces"]))
        except Incomplete:
            gaps.append(UNLISTED)
        return gaps + [keys_gone(space) for space in await self._broken_spaces(shard)]

    async def recount(self, shard: int) -> None:
        await self._run(shard, "recount_spaces", [FORMAT], _keys(["spaces"]))
        for space in await self._broken_spaces(shard):
            cursor, keys = b"0", _keys([], (), [space])
            while (cursor := await self._run(shard, "reindex", [space, cursor], keys)) != b"0":
                pass

    async def verify(self, shard: int, spaces: Sequence[bytes], limit: int | None) -> None:
        """The script checks a space at each use."""

    async def patrol(self, shard: int, after: bytes) -> bytes:
        spaces = await self._run(
            shard, "spaces", [after or b"-", _SCRIPT_SPACES], _keys(["spaces"])
        )
        for space in await self._broken_among(shard, spaces):
            raise Incomplete(self._deployment.url, keys_gone(space))
        return b"(" + spaces[-1] if len(spaces) == _SCRIPT_SPACES else b""

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        """It also checks the replicas that it can reach, because one may be promoted."""
        topology, deployment = await self._router.locator.topology(), self._deployment
        unsafe, user = [], deployment.user or "default"
        for primary in sorted({*topology.primaries}):
            replicas = topology.replicas[primary].up if primary in topology.replicas else ()
            for server in (primary, *sorted(replicas)):
                name = "Redis at {}:{}".format(*server) if deployment.has_guides else "Redis"
                with suppress(*([] if server == primary else [Unreachable])):
                    unsafe += await find_unsafe_settings(self._router.pool(server), user, name)
        return unsafe

    async def scrub(self) -> bool:
        """The append-only files still hold deleted values."""
        primaries = {*(await self._router.locator.topology(is_stale=True)).primaries}
        return all([await rewrite_log(self._router.pool(server)) for server in primaries])

    async def _run(
        self, shard: int, operation: str, arguments: Sequence[object], keys: Sequence[bytes]
    ) -> Any:
        [reply] = await self._router.run([Call(shard, operation, arguments, keys)])
        return reply.value

    async def _listed_spaces(self, shard: int, start: bytes = b"-") -> AsyncIterator[list[bytes]]:
        keys = _keys(["spaces"])
        while spaces := await self._run(shard, "spaces", [start, _SCRIPT_SPACES], keys):
            yield spaces
            start = b"(" + spaces[-1]

    async def _broken_among(self, shard: int, spaces: Sequence[bytes]) -> list[bytes]:
        keys = _keys([], (), spaces)
        return list(await self._run(shard, "broken", [spaces], keys)) if spaces else []

    async def _broken_spaces(self, shard: int) -> list[bytes]:
        if self._unlisted is None:
            self._unlisted = await self._find_unlisted()
        broken = {*await self._broken_among(shard, [*self._unlisted.get(shard, ())])}
        with suppress(Incomplete):  # the list itself is broken, which is reported apart
            async for spaces in self._listed_spaces(shard):
                broken.update(await self._broken_among(shard, spaces))
        return sorted(broken)

    async def _find_unlisted(self) -> dict[int, set[bytes]]:
        """Finds broken spaces that no list may name. It looks at every key of every primary."""
        shard_of = {prefix: shard for shard, prefix in enumerate(self._deployment.prefixes)}
        broken = defaultdict[int, set[bytes]](set)
        for server in {*(await self._router.locator.topology(is_stale=True)).primaries}:
            pool, cursor = self._router.pool(server), None
            while cursor != b"0":
                words = "SCAN", cursor or b"0", "MATCH", "rankwire:*", "COUNT", 1000
                cursor, keys = await command(pool, *words)
                found = defaultdict[int, set[bytes]](set)
                for parts in filter(None, map(_SPACE_KEY.fullmatch, keys)):
                    if parts[1] in shard_of:
                        found[shard_of[parts[1]]].add(parts[2])
                for shard, spaces in found.items():
                    broken[shard].update(await self._broken_among(shard, [*spaces]))
        return broken


_SPACE_KEY = re.compile(rb"(rankwire:(?:\{\d+\}:)?)(?:keys|values):(.*)", re.DOTALL)


def _keys(
    kinds: Iterable[str], journals: Iterable[int] = (), spaces: Iterable[bytes] = ()
) -> list[bytes]:
    """Returns the keys that an operation declares. A cluster runs it only where they all are."""
    keys = [kind.encode() for kind in {"meta", *kinds}]
    keys += [b"journal:%d" % partition for partition in journals]
    of_spaces = [prefix + space for space in {*spaces} for prefix in (b"keys:", b"values:")]
    return [*keys, b"spaces", *of_spaces] if of_spaces else keys


def _writing(write: Write) -> Call:
    partitions = [partition for partition, _, _ in write.entries]
    runs = _runs(write.rows)
    cells = {
        kind: {name: False if text is None else text for name, text in named.items()}
        for kind, named in write.cells.items()
        if named
    }
    checks = {kind: named for kind, named in write.checks.items() if named}
    kinds = [*checks, *cells, *(write.add or ())[:1], *[LAST] * bool(write.drops)]
    keys = _keys(kinds, {*partitions, *write.drops}, map(itemgetter(0), runs))
    arguments = checks, write.drops, partitions, runs, cells, write.add or False, write.is_new_data
    return Call(write.shard, "write", arguments, keys, [effects for _, _, effects in write.entries])


def _runs(rows: Iterable[Row]) -> list[tuple[bytes, list[bytes], list[bytes]]]:
    """Returns for some rows at a time: their space, keys with their values, and keys to delete."""
    runs = []
    for space, group in groupby(rows, itemgetter(0)):
        while some := list(islice(group, _RUN_ROWS)):
            puts = [part for _, key, value in some if value is not None for part in (key, value)]
            runs.append((space, puts, [key for _, key, value in some if value is None]))
    return runs
