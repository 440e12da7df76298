"""Reads Redis's sorted sets as boards."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.asyncio import Redis
from redis.exceptions import RedisError

from rankwire import protocol as ops
from rankwire.protocol import quote
from rankwire.server.store import DatabaseUrl

from .._terminal import CliError
from ._migrate import TOP_COMPARED, Source, SourceBoard, Standings
from ._restore import SeasonOfRows

_A_STEP = 1000
_PATIENCE_S = 30


@asynccontextmanager
async def open_redis(url: DatabaseUrl, pattern: str) -> AsyncIterator[Source]:
    try:
        address = url.text.replace("valkey", "redis", 1) if "valkey" in url.scheme else url.text
        async with Redis.from_url(address, socket_timeout=_PATIENCE_S, protocol=2) as redis:
            try:  # this does not connect yet
                redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
            except TypeError as error:
                raise ValueError(f"take the unknown option out of the URL ({error})") from None
            yield _SortedSets(redis, pattern)
    except (RedisError, ValueError) as error:
        raise CliError(f"cannot read {url}: {url.censor(error)}") from None


class _SortedSets(Source):
    def __init__(self, redis: Redis, pattern: str) -> None:
        self._redis = redis
        self._pattern = pattern

    async def boards(self) -> list[SourceBoard]:
        """A sorted set does not say how it is used, so its settings are only a guess."""
        keys = {key async for key in self._redis.scan_iter(self._pattern, _A_STEP, "zset")}
        if not keys:
            raise CliError(f"no sorted set matches {quote(self._pattern)}; check --key and the URL")
        try:
            names = sorted(key.decode() for key in keys)
        except UnicodeDecodeError as error:
            raise CliError(
                f"the key {error.object!r} is not text; leave it out with --key"
            ) from None
        return [SourceBoard(name, {"order": "desc", "operator": "best"}) for name in names]

    async def records(
        self, board: SourceBoard
    ) -> AsyncIterator[tuple[SeasonOfRows, ops.RestoreRow]]:
        """A sorted set does not count submits."""
        async for member, score in self._redis.zscan_iter(board.name, count=_A_STEP):
            player = member.decode(errors="replace")
            if player.encode() == member and math.isfinite(score):
                yield SeasonOfRows(None), ops.RestoreRow(player, _exact(score), submits=0)
            elif len(board.remarks) < _A_STEP:
                board.remarks.append(f"{member!r}: an id must be UTF-8, and a score finite")

    async def standings(self, board: SourceBoard, season: SeasonOfRows, order: str) -> Standings:
        async with self._redis.pipeline(transaction=False) as reads:
            read = reads.zrevrange if order == "desc" else reads.zrange
            reads.zcard(board.name)
            read(board.name, 0, TOP_COMPARED - 1, withscores=True)
            total, top = await reads.execute()
        return Standings(total, [(m.decode(errors="replace"), score, 0) for m, score in top])


def _exact(score: float) -> int | float:
    """An int64 board takes only integers."""
    return int(score) if score.is_integer() and abs(score) < 2**53 else score
