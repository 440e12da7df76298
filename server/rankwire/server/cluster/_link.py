"""A link is a websocket between two nodes, inside mutual TLS. The node that dials sends requests.

A link uses the port that serves clients. It begins with this handshake:

    →  a zero byte, which no HTTP request starts with; the dialling node; the node that it wants
    ←  a zero byte, once the dialling node's certificate has been found in the database

Then TLS begins, and each end trusts only the other's certificate. If the port has its own TLS, all
this happens inside that, because the port's certificate names the service and not the node.

Where workers share a port, the kernel chooses which one answers. Any but the wanted one hangs up,
and the caller dials again.

Frames have no size limit. The other end has proved that it is a node, so it can write to the
database anyway. `PartitionRoute` limits the calls in flight.
"""

import asyncio
import logging
import os
import secrets
import socket
import ssl
import struct
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, cast
from urllib.parse import urlsplit

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
)
from msgspec import Raw, Struct, msgpack
from websockets import http11
from websockets.client import ClientProtocol
from websockets.frames import Frame
from websockets.protocol import Protocol, State
from websockets.server import ServerProtocol
from websockets.uri import parse_uri

from rankwire.protocol import (
    JSON,
    MSGPACK,
    Problem,
    RankwireError,
    Request,
    Role,
    Unparsed,
    check_json,
    to_message,
)

from ._lease import NodeEndpoint

log = logging.getLogger("rankwire")

VERSION = 2  # covers these messages and every procedure
_GREETING = struct.Struct("!xQQ")
_GO_AHEAD = b"\0"


class NodeUnavailable(RankwireError):
    """The node was not reached, or is not the owner. Another try may find the right node."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


class WrongNode(ConnectionError):
    """Something answers at a node's address, but not that node."""


class CallerIdentity(Struct, array_like=True, gc=False):
    role: Role
    tenant: str
    id: str
    name: str | None
    scopes: frozenset[str]
    spectates: frozenset[str] | None
    writer: bytes | None
    address: str | None = None
    visit: str = ""


class ForwardedCall(Struct, array_like=True, omit_defaults=True, gc=False):
    """Carries a client's request. Calls with the same `session` number take effect in order."""

    id: int
    partition: int
    attempt: int  # if one call is sent back, so are the later calls of the same attempt
    session: int
    request: bytes
    identity: CallerIdentity | None = None  # sent only when it has changed for this session
    resumes: bool = False  # the client knows of earlier refusals, so they no longer block it
    view: str | None = None  # this view needs to know what the answer depends on


class ProcedureCall(Struct, array_like=True, gc=False):
    id: int
    partition: int | None  # the node must own this partition
    procedure: str
    arguments: bytes


class RequestFrame(Struct, array_like=True, omit_defaults=True):
    """An empty frame is a ping, and gets an empty `ReplyFrame`."""

    calls: list[ForwardedCall] = []
    invocations: list[ProcedureCall] = []
    watching: dict[bytes, bool] = {}  # by space, whether to report its changes
    members_changed: bool = False
    unwanted: set[int] = set()  # drop these sessions' reads, including those in `calls`


class Reply(Struct, array_like=True, omit_defaults=True, gc=False):
    id: int
    answer: Raw = Raw(b"\xc0")
    sources: list[bytes | int] | None = None
    problem: Problem | None = None
    is_sent_back: bool = False  # it was not run: the node does not own that partition


class ProcedureResult(Struct, array_like=True, gc=False):
    result: bytes
    partitions: list[int]  # the node owned these from start to end


class ReplyFrame(Struct, array_like=True, omit_defaults=True):
    answers: list[Reply] = []
    changed: list[bytes] = []


encode = msgpack.Encoder().encode


def pack(request: Request[Any]) -> bytes:
    try:
        return encode(request)
    except OverflowError:  # only JSON holds such integers
        check_json(to_message(request))
        return JSON.encode(request)
    except (RecursionError, msgspec.EncodeError):
        raise RankwireError("bad_request", "the request is nested too deeply") from None


def unpack(packed: bytes) -> Request[Any]:
    [request] = (JSON if packed.startswith(b"{") else MSGPACK).decode_requests(packed, 1)
    return request.parse() if isinstance(request, Unparsed) else request


class Link(asyncio.Protocol):
    def __init__(self, websocket: Protocol) -> None:
        self.has_opened = False
        self.heard_at = monotonic()
        self.loop = asyncio.get_running_loop()
        self._websocket = websocket
        self._is_flush_due = False

    def on_open(self) -> None:
        pass

    def on_frame(self, frame: bytes) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._write()

    def data_received(self, data: bytes) -> None:
        self.heard_at = monotonic()
        websocket = self._websocket
        try:
            websocket.receive_data(data)
            if failure := websocket.parser_exc or websocket.handshake_exc:
                raise failure
            for event in websocket.events_received():
                if self.transport.is_closing():
                    return
                if isinstance(event, Frame):
                    self.on_frame(bytes(event.data))
                    continue
                if isinstance(event, http11.Request) and isinstance(websocket, ServerProtocol):
                    websocket.send_response(websocket.accept(event))
                    self._write()
                self.has_opened = True
                self.on_open()
        except Exception:
            log.exception("a link to another node failed")
            self.transport.abort()

    def send(self, frame: bytes) -> None:
        if self._websocket.state is State.OPEN and not self.transport.is_closing():
            self._websocket.send_binary(frame)
            self._write()

    def flush_soon(self) -> None:
        """Send everything from this turn of the event loop in one frame."""
        if not self._is_flush_due:
            self._is_flush_due = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._is_flush_due = False
        self.flush()

    def _write(self) -> None:
        for data in self._websocket.data_to_send():
            self.transport.write(data)


class ClientLink(Link):
    def __init__(self) -> None:
        websocket = ClientProtocol(parse_uri("wss://node/"), max_size=None)
        websocket.send_request(websocket.connect())
        super().__init__(websocket)


class NodeCredentials:
    """Holds this process's key and certificate. They never expire; the lease does that job."""

    def __init__(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string("CN=Rankwire node")
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
            .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
            .sign(key, hashes.SHA256())
        )
        self.certificate = certificate.public_bytes(Encoding.DER)
        self._password = secrets.token_urlsafe().encode()
        self._pem = certificate.public_bytes(Encoding.PEM) + key.private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(self._password)
        )

    def context(self, trusted: bytes, *, server_side: bool) -> ssl.SSLContext:
        """Return a TLS context that accepts only the certificate `trusted`."""
        side = ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT
        context = ssl.SSLContext(side)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=trusted)
        with _scratch_file() as path:  # `ssl` can load a key only from a file
            path.write_bytes(self._pem)
            context.load_cert_chain(path, password=self._password)
        return context


@contextmanager
def _scratch_file() -> Iterator[Path]:
    if sys.platform == "linux":  # a container may have no writable folder
        with os.fdopen(os.memfd_create("credentials")) as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with TemporaryDirectory() as folder:
            yield Path(folder, "credentials.pem")


class Tunnel(asyncio.Protocol):
    """Does the handshake on a new connection, and then hands the connection to a link."""

    def __init__(self, credentials: NodeCredentials, own_node: int) -> None:
        self._credentials = credentials
        self._own_node = own_node
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._unread = bytearray()
        self._arrived = asyncio.Event()
        self._is_secure = self._is_lost = False

    async def dial(self, node: int, port: NodeEndpoint, is_sibling: bool = False) -> None:
        """Connect to a node. Raise `OSError` if it is not there."""
        if is_sibling and port.worker is not None:
            with socket.socket(socket.AF_UNIX) as local:  # uvloop cannot dial an abstract name
                local.setblocking(False)
                local.connect(port.worker.socket_name)
                await self._loop.create_unix_connection(lambda: self, sock=local.dup())
        else:
            where, outer = urlsplit(f"//{port.address}"), _outer() if port.tls else None
            host, number = where.hostname or "", where.port or 0
            await self._loop.create_connection(lambda: self, host, number, ssl=outer)
        self._live_transport().write(_GREETING.pack(self._own_node, node))
        try:
            answer = await self._read(len(_GO_AHEAD))
        except ConnectionError:
            raise WrongNode from None
        if answer != _GO_AHEAD:
            raise ConnectionError
        await self._secure(port.certificate, server_side=False)

    async def answer(self, find_port: Callable[[int], Awaitable[NodeEndpoint | None]]) -> int:
        """Return the node that has dialled. Raise `OSError` if it is not a member."""
        node, wanted = _GREETING.unpack(await self._read(_GREETING.size))
        if wanted != self._own_node or (port := await find_port(node)) is None:
            raise ConnectionError
        self._live_transport().write(_GO_AHEAD)
        await self._secure(port.certificate, server_side=True)
        return int(node)

    def hand_to(self, link: asyncio.Protocol) -> None:
        transport, self._transport = self._live_transport(), None
        transport.set_protocol(link)
        link.connection_made(transport)
        link.data_received(bytes(self._unread))

    def close(self) -> None:
        """Close the connection, unless a link has taken it over."""
        if self._transport is not None:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._arrived.set()
        if len(self._unread) > _GREETING.size and not self._is_secure:
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_lost = True
        self._arrived.set()

    async def _read(self, size: int) -> bytes:
        while len(self._unread) < size:
            if self._is_lost:
                raise ConnectionError
            self._arrived.clear()
            await self._arrived.wait()
        data, self._unread = bytes(self._unread[:size]), self._unread[size:]
        return data

    async def _secure(self, trusted: bytes, server_side: bool) -> None:
        if self._unread:  # these bytes would look as if they had come through TLS
            raise ConnectionError
        self._is_secure = True
        context = self._credentials.context(trusted, server_side=server_side)
        self._transport = await self._loop.start_tls(
            self._live_transport(), self, context, server_side=server_side
        )

    def _live_transport(self) -> asyncio.Transport:
        if self._transport is None or self._is_lost or self._transport.is_closing():
            raise ConnectionError
        return self._transport


@cache
def _outer() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
