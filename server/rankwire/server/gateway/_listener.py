"""Accepts sockets, and gives each its share of the limits before TLS or HTTP begins."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from rankwire.protocol import RankwireError

from ._admission import ConnectionSlot
from ._http_messages import refusal
from ._state import GatewayState

log = logging.getLogger("rankwire")

_ACCEPTED_AT_ONCE = 32
_RETRY_S = 1
_LINGER_S = 1
_LINGERING_MAX = 256


class Listener:
    """Accepts sockets itself, because the loop's server would report them only after TLS."""

    def __init__(
        self, gateway: GatewayState, protocol: Callable[[ConnectionSlot], asyncio.Protocol]
    ) -> None:
        self._gateway = gateway
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._opening: set[asyncio.Task[None]] = set()
        self._lingering: set[socket.socket] = set()

    async def run(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        try:
            while True:
                try:
                    self._take(*await self._loop.sock_accept(listening))
                    for _ in range(_ACCEPTED_AT_ONCE):
                        self._take(*listening.accept())
                except (BlockingIOError, ConnectionError):
                    pass
                except OSError as error:
                    log.error("cannot accept connections: %s; raise the limit on open files", error)
                    await asyncio.sleep(_RETRY_S)
                await asyncio.sleep(0)
        finally:
            for task in self._opening:
                task.cancel()
            for refused in self._lingering:
                refused.close()

    def _take(self, accepted: socket.socket, peer: tuple[str, int]) -> None:
        gateway = self._gateway
        accepted.setblocking(False)
        try:
            slot = gateway.admission.admit(gateway.perimeter.locate(peer[0]))
        except RankwireError as error:
            self._refuse(accepted, error)
        else:
            task = asyncio.create_task(self._open(accepted, slot, gateway.tls))
            self._opening.add(task)
            task.add_done_callback(self._opening.discard)

    async def _open(
        self, accepted: socket.socket, slot: ConnectionSlot, tls: ssl.SSLContext | None
    ) -> None:
        timeout_s = self._gateway.runtime.limits.request_timeout if tls else None
        try:
            await self._loop.connect_accepted_socket(
                lambda: self._protocol(slot), accepted, ssl=tls, ssl_handshake_timeout=timeout_s
            )
        except OSError:  # it left, was too slow, or does not speak TLS
            accepted.close()
            slot.leave()

    def _refuse(self, accepted: socket.socket, error: RankwireError) -> None:
        """Sends the reason if that is cheap. Closing at once could destroy that response."""
        if self._gateway.tls is not None or len(self._lingering) >= _LINGERING_MAX:
            accepted.close()
            return
        with suppress(OSError):
            accepted.send(refusal(error).encode_as_last())
            accepted.shutdown(socket.SHUT_WR)
        self._lingering.add(accepted)
        self._loop.call_later(_LINGER_S, self._let_go, accepted)

    def _let_go(self, refused: socket.socket) -> None:
        self._lingering.discard(refused)
        refused.close()
