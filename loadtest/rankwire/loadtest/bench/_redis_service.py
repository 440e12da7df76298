"""Baseline A: the leaderboard service that people build today, on websockets and redis-py.

It speaks enough of Rankwire's protocol to take the same load from the same generator.
Run as `python -m ... REDIS_PORT`, with the secrets in the environment; it prints its URL.
"""

import asyncio
import hmac
import os
import sys
from typing import Any

import jwt
import msgspec
import redis.asyncio as redis
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.typing import Subprotocol

from rankwire.server.process import new_event_loop, tune_process

SUBMIT = """
redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])
if ARGV[3] then redis.call('HSET', KEYS[1] .. ':names', ARGV[1], ARGV[3]) end
return redis.call('ZREVRANK', KEYS[1], ARGV[1])
"""

# With a player, the entries within ARGV[1] of them; without, the first ARGV[1]. One round trip.
_PAGE = """
local first, last = 0, ARGV[1] - 1
if ARGV[2] then
  local index = redis.call('ZREVRANK', KEYS[1], ARGV[2])
  first, last = math.max(index - ARGV[1], 0), index + ARGV[1]
end
local rows, players = redis.call('ZREVRANGE', KEYS[1], first, last, 'WITHSCORES'), {}
for i = 1, #rows, 2 do players[#players + 1] = rows[i] end
local names = redis.call('HMGET', KEYS[1] .. ':names', unpack(players))
return {first, redis.call('ZCARD', KEYS[1]), rows, names}
"""
_SIZE = {"top": 10, "rank": 0, "around": 5}

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class Service:
    def __init__(self, db: Any, submit_sha: str, page_sha: str) -> None:
        self._db = db
        self._submit_sha = submit_sha
        self._page_sha = page_sha

    async def converse(self, socket: ServerConnection) -> None:
        try:
            hello = _decode(await socket.recv(decode=False))
            claims = {}
            if not hmac.compare_digest(hello["token"], os.environ["RANKWIRE_API_KEY"]):
                claims = jwt.decode(hello["token"], os.environ["RANKWIRE_JWT_SECRET"], ["HS256"])
            await socket.send(_encode({"id": hello["id"], "ok": {}}))
            while True:
                await socket.send(
                    _encode(await self._answer(await socket.recv(decode=False), claims))
                )
        except ConnectionClosed:
            pass

    async def _answer(self, frame: bytes, claims: dict[str, str]) -> Any:
        message = _decode(frame)
        if isinstance(message, dict):
            return _reply(message, await self._send(self._db, message, claims))
        pipeline = self._db.pipeline(transaction=False)
        for request in message:
            self._send(pipeline, request, claims)
        return list(map(_reply, message, await pipeline.execute()))

    def _send(self, db: Any, request: dict[str, Any], claims: dict[str, str]) -> Any:
        op, board, player = (
            request["op"],
            request["board"],
            claims.get("sub") or request.get("player"),
        )
        if op == "submit":
            name = [claims["name"]] if claims else []
            return db.evalsha(self._submit_sha, 1, board, player, float(request["score"]), *name)
        return db.evalsha(self._page_sha, 1, board, _SIZE[op], *([] if op == "top" else [player]))


def _reply(request: dict[str, Any], result: Any) -> dict[str, Any]:
    if request["op"] == "submit":
        return {"id": request["id"], "ok": {"score": request["score"], "rank": result + 1}}
    first, total, rows, names = result
    entries = [
        {
            "player": rows[2 * n],
            "name": name,
            "rank": first + n + 1,
            "score": float(rows[2 * n + 1]),
        }
        for n, name in enumerate(names)
    ]
    return {"id": request["id"], "ok": {"entries": entries, "total": total}}


async def main(redis_port: int) -> None:
    db: Any = redis.Redis(
        host="127.0.0.1", port=redis_port, decode_responses=True, max_connections=1000
    )
    service = Service(db, await db.script_load(SUBMIT), await db.script_load(_PAGE))
    subprotocols = [Subprotocol("rankwire.v1.msgpack")]
    async with serve(
        service.converse, "127.0.0.1", 0, subprotocols=subprotocols, compression=None, backlog=1024
    ) as server:
        print(f"http://127.0.0.1:{next(iter(server.sockets)).getsockname()[1]}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    tune_process()
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(main(int(sys.argv[1])))
