"""Baseline C: a bare loop that writes one ready frame to every socket. No fan-out can cost less.

Run as `python -m ... PUSH_IN_HEX ROUNDS_A_SECOND`; it prints its URL. It answers the generator's
requests with what it pushes.
"""

import asyncio
import sys
from time import monotonic
from typing import Any, cast

import msgpack
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

from rankwire.server.gateway import BINARY, to_frame
from rankwire.server.process import new_event_loop, tune_process


class Peer(asyncio.Protocol):
    def __init__(self, push: bytes, subscribers: set[asyncio.Transport]) -> None:
        self._wire = ServerProtocol()
        self._push = msgpack.unpackb(push)
        self._subscribers = subscribers

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._subscribers.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        self._wire.receive_data(data)
        for event in self._wire.events_received():
            if isinstance(event, Request):
                self._wire.send_response(self._wire.accept(event))
            elif isinstance(event, Frame) and event.opcode is Opcode.BINARY:
                self._answer(msgpack.unpackb(event.data))
        self._transport.write(b"".join(self._wire.data_to_send()))

    def _answer(self, message: Any) -> None:
        for request in message if isinstance(message, list) else [message]:
            answer = self._push["data"] if request["op"] == "top" else self._push
            self._wire.send_binary(msgpack.packb({"id": request["id"], "ok": answer}))
            if request["op"] == "subscribe":
                self._subscribers.add(self._transport)


async def main(push: bytes, rounds_a_second: float) -> None:
    subscribers: set[asyncio.Transport] = set()
    loop, frame = asyncio.get_running_loop(), to_frame(push, BINARY)
    server = await loop.create_server(lambda: Peer(push, subscribers), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    while True:
        started = monotonic()
        for transport in subscribers:
            transport.write(frame)
        await asyncio.sleep(max(0.001, started + 1 / rounds_a_second - monotonic()))


if __name__ == "__main__":
    tune_process()
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(main(bytes.fromhex(sys.argv[1]), float(sys.argv[2])))
