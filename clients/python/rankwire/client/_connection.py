"""One websocket to the server, and the decoding of the answers that arrive on it."""

from collections.abc import Callable
from functools import cache
from ssl import SSLCertVerificationError
from types import UnionType
from typing import Any, Union, get_args, get_origin
from urllib.parse import urlsplit, urlunsplit

from msgspec import Raw, Struct, ValidationError, structs
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.typing import Subprotocol

from rankwire.protocol import Codec, Problem, RankwireError


class Incoming(Struct, gc=False):
    """Any message from the server. Its payload is decoded once its type is known."""

    id: int | None = None
    ok: Raw = Raw()
    error: Problem | None = None
    view: str | None = None
    data: Raw = Raw()
    base_seq: int | None = None
    keep: list[tuple[int, int, int, int]] | None = None
    waiting: int | None = None


def websocket_url(url: str) -> str:
    parts = urlsplit(url if "://" in url else f"ws://{url}")
    scheme = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}.get(parts.scheme)
    try:
        valid = scheme is not None and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise RankwireError("bad_request", f"{url!r} is not a URL such as http://127.0.0.1:7400")
    path = parts.path.rstrip("/").removesuffix("/ws") + "/ws"
    return urlunsplit((scheme or "", parts.netloc, path, parts.query, ""))


class Connection:
    """An open websocket. Any failure of the socket is raised as `unavailable`."""

    def __init__(self, socket: ClientConnection, codec: Codec) -> None:
        self._socket = socket
        self._codec = codec
        self._decode = codec.decoder(Incoming | list[Incoming]).decode

    @classmethod
    async def open(cls, url: str, codec: Codec, timeout_s: float) -> "Connection":
        is_local = urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
        try:
            socket = await connect(
                url,
                subprotocols=[Subprotocol(codec.subprotocol)],
                compression=None,
                max_size=None,
                open_timeout=timeout_s,
                close_timeout=1,
                proxy=None if is_local else True,
            )
        except InvalidStatus as refusal:
            said = bytes(refusal.response.body[:300]).decode(errors="replace").strip()
            raise RankwireError(
                "unavailable", f"{url} answered {refusal.response.status_code}: {said!r}"
            ) from None
        except SSLCertVerificationError as error:
            raise RankwireError(
                "unavailable",
                f"cannot trust {url} ({error.verify_message}); "
                "for a private certificate, name its authority's file in SSL_CERT_FILE",
            ) from None
        except (OSError, TimeoutError, EOFError, WebSocketException) as error:
            raise RankwireError(
                "unavailable",
                f"cannot connect to {url} ({str(error) or 'no answer'}); is the server running?",
            ) from None
        return cls(socket, codec)

    async def send(self, messages: list[bytes]) -> None:
        try:
            await self._socket.send(self._codec.join(messages), text=not self._codec.binary)
        except ConnectionClosed as closed:
            raise _lost(closed) from None

    async def receive(self) -> list[Incoming]:
        try:
            decoded = self._decode(await self._socket.recv(decode=False))
        except ConnectionClosed as closed:
            raise _lost(closed) from None
        return decoded if isinstance(decoded, list) else [decoded]

    async def close(self) -> None:
        await self._socket.close()


def _lost(closed: ConnectionClosed) -> RankwireError:
    reason = f": {closed.rcvd.reason}" if closed.rcvd and closed.rcvd.reason else ""
    return RankwireError("unavailable", f"the connection was lost{reason}")


_fields_of = cache(structs.fields)


@cache
def answer_decoder(codec: Codec, shape: Any) -> Callable[[Any], Any]:
    typed, plain = codec.decoder(shape).decode, codec.decoder(Any).decode

    def decode(payload: Any) -> Any:
        try:
            return typed(payload)
        except ValidationError:  # such as a `phase` or a `format` that was added since
            return _build(shape, plain(payload))

    return decode


def _build(shape: Any, value: Any) -> Any:
    """Convert `value` to the classes of `shape` without validating it.

    Unknown fields are dropped. This lets the client read answers from a newer server.
    """
    for kind in get_args(shape) if get_origin(shape) in (Union, UnionType) else [shape]:
        if isinstance(value, list) and get_origin(kind) is list:
            return [_build(get_args(kind)[0], item) for item in value]
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Struct):
            sent = (field for field in _fields_of(kind) if field.encode_name in value)
            return kind(**{each.name: _build(each.type, value[each.encode_name]) for each in sent})
    return value
