"""Encodes and decodes messages, in JSON and msgpack.

A valid frame becomes typed requests in one call to msgspec. An invalid frame is decoded message by
message, so that each mistake gets its own error, and the other requests still run.
"""

import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Union

import msgspec

from ._errors import RankwireError, cause_of, quote, suggest
from ._mistakes import explain_mistake
from ._requests import Request
from ._session import Subscribe
from ._table import OPS, Op

_NESTING = (dict, list, tuple)
_DEPTH_MAX = 100
_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)

# `subscribe` carries the fields of another op, so it always goes the long way.
_Typed: Any = Union[tuple(op.request for op in OPS.values() if op.request is not Subscribe)]  # noqa: UP007


class NotText(RankwireError):
    """The JSON is not UTF-8. RFC 6455 requires the websocket to close in that case."""


@dataclass(frozen=True, slots=True)
class Unparsed:
    """A message from an invalid frame. Parsing it is slow, so that waits until its turn to run."""

    message: Any

    @property
    def id(self) -> int | None:
        sent = self.message.get("id") if isinstance(self.message, dict) else None
        return sent if type(sent) is int and _is_encodable(sent) else None

    def parse(self) -> Request[Any]:
        if isinstance(self.message, RankwireError):  # about its whole frame
            raise self.message
        return parse(self.message)


@dataclass(frozen=True, eq=False)
class Codec:
    subprotocol: str
    binary: bool
    encode: Callable[[Any], bytes]
    decoder: Callable[[Any], Any]
    _decode_typed: Callable[[bytes], Any]
    _decode_plain: Callable[[bytes], Any]

    def decode(self, data: bytes) -> Any:
        """Decode to plain lists and dicts, or raise `bad_request`."""
        try:
            return self._decode_plain(data)
        except _UNREADABLE as error:
            form = "msgpack" if self.binary else "JSON"
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            is_bad_text = isinstance(error, UnicodeDecodeError) and not self.binary
            kind = NotText if is_bad_text else RankwireError
            raise kind("bad_request", f"cannot read this as {form}: {cause}") from None

    def decode_requests(self, frame: bytes, count_max: int) -> Sequence[Request[Any] | Unparsed]:
        try:
            typed = self._decode_typed(frame)
        except _UNREADABLE:
            pass
        else:
            if type(typed) is not list:
                return (typed,)
            if len(typed) <= count_max:
                return typed
        try:
            plain = self.decode(frame)
        except RankwireError as error:
            return (Unparsed(error),)
        messages = plain if isinstance(plain, list) else [plain]
        if len(messages) > count_max:
            remedy = f"a frame holds at most {count_max} requests, not {len(messages)}; split it"
            return (Unparsed(RankwireError("too_large", remedy)),)
        return list(map(Unparsed, messages))

    def join(self, messages: list[bytes]) -> bytes:
        """Combine encoded messages into the payload of one frame."""
        if len(messages) == 1:
            return messages[0]
        return self.encode(list(map(msgspec.Raw, messages)))


def _decode_json(data: bytes) -> Any:
    # The standard parser reads NaN and 1e999, so their sender gets an error with the request's id.
    text = data.decode()
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except ValueError:  # more digits than Python converts; one as long stands in, to the same end
        digits_max = sys.get_int_max_str_digits()
        too_long = 10**digits_max
        return json.loads(
            text,
            parse_int=lambda each: too_long if len(each.lstrip("-")) > digits_max else int(each),
        )


def _is_encodable(number: int) -> bool:
    try:
        str(number)
    except ValueError:
        return False
    return True


def _whole_first(decode: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
    """Check that msgpack is complete before decoding it.

    Otherwise a short array header could make the decoder allocate megabytes.
    """
    walk = msgspec.msgpack.Decoder(msgspec.Raw).decode

    def checked(data: bytes) -> Any:
        walk(data)
        return decode(data)

    return checked


JSON = Codec(
    "rankwire.v1.json",
    False,
    msgspec.json.Encoder().encode,
    msgspec.json.Decoder,
    msgspec.json.Decoder(_Typed | list[_Typed]).decode,
    _decode_json,
)
MSGPACK = Codec(
    "rankwire.v1.msgpack",
    True,
    msgspec.msgpack.Encoder().encode,
    msgspec.msgpack.Decoder,
    _whole_first(msgspec.msgpack.Decoder(_Typed | list[_Typed]).decode),
    _whole_first(msgspec.msgpack.decode),
)
CODECS = {codec.subprotocol: codec for codec in (MSGPACK, JSON)}


def find_op(name: object, code: str = "bad_request") -> Op:
    if not isinstance(name, str):  # and perhaps nested too deeply to be quoted
        raise RankwireError(code, 'there is no op like that; its name is text, such as "top"')
    if op := OPS.get(name):
        return op
    raise RankwireError(code, f"there is no op {quote(name)}; {suggest(name, OPS)}")


def parse(message: Any) -> Request[Any]:
    """Convert a plain dict to a typed request, or raise `bad_request`."""
    if not isinstance(message, dict) or "op" not in message:
        raise RankwireError("bad_request", 'a request is an object such as {"id":1,"op":"boards"}')
    op = find_op(message["op"])
    if op.request is not Subscribe:
        return _convert(message, op)
    fields = dict(message)
    own = {name: fields.pop(name) for name in ("op", "id", "to", "diff") if name in fields}
    subscribe = _convert(own, op)
    assert isinstance(subscribe, Subscribe)
    watched = find_op(subscribe.to)
    if not watched.reads:
        reads = ", ".join(name for name, each in OPS.items() if each.reads)
        raise RankwireError("bad_request", f"{watched.name} cannot be watched; `to` takes {reads}")
    subscribe.to = _convert(fields, watched)
    return subscribe


def to_message(request: Request[Any]) -> dict[str, Any]:
    """Copy a request into a plain dict. Values that are not JSON stay, for `check_json` to find."""
    try:
        message: dict[str, Any] = msgspec.to_builtins(
            request, builtin_types=(bytes, bytearray, memoryview)
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise RankwireError("bad_request", f"a request holds only JSON values: {error}") from None
    return message


def check_json(value: Any, depth_left: int = _DEPTH_MAX) -> None:
    """Raise `bad_request` for a value that an encoder would change, or a decoder cannot read."""
    if isinstance(value, _NESTING):
        if not depth_left:
            raise RankwireError("bad_request", "the request is nested too deeply")
        if isinstance(value, dict):
            for key in value:
                if type(key) is not str:
                    raise RankwireError("bad_request", "the request has a key that is not a string")
            value = value.values()
        for item in value:
            if type(item) is not str and type(item) is not int:
                check_json(item, depth_left - 1)
    elif isinstance(value, bytes | bytearray | memoryview):
        raise RankwireError("bad_request", "the request holds bytes, which JSON does not have")
    elif isinstance(value, float) and not math.isfinite(value):
        raise RankwireError("bad_request", f"the request holds {value}; numbers must be finite")


def _convert(fields: dict[Any, Any], op: Op) -> Request[Any]:
    try:
        request: Request[Any] = msgspec.convert(fields, op.request)
        _refuse_surrogates(request)
    except msgspec.ValidationError as error:
        raise RankwireError(
            "bad_request", explain_mistake(fields, op) or str(error)[:300]
        ) from None
    except UnicodeEncodeError:
        raise RankwireError("bad_request", "text holds half of a surrogate pair") from None
    except ValueError as error:
        raise RankwireError("bad_request", f"in this {op.name}, {cause_of(error)}") from None
    except RecursionError:
        raise RankwireError("bad_request", "the request is nested too deeply") from None
    return request


def _refuse_surrogates(request: Request[Any]) -> None:
    try:
        JSON.encode(request)
    except UnicodeEncodeError:
        raise
    except TypeError as error:
        raise msgspec.ValidationError(f"a request holds only JSON values: {error}") from None
