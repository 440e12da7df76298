"""Any bytes at all, through the frame splitter and both codecs."""

import json
import logging
import struct
import sys
from contextlib import suppress
from itertools import pairwise, product

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from rankwire.protocol import (
    JSON,
    MSGPACK,
    OPS,
    Failure,
    RankwireError,
    Request,
    Unparsed,
    to_problem,
)
from rankwire.server.gateway._frames import TEXT, FrameSplitter
from tests.support import until
from tests.support.fuzz import TIMES, anything, blaming, cases, mangle
from tests.support.odd_requests import CONFIG, odd_request

SIZE_MAX = 70_000
ALIEN = [b"bytes", msgpack.ExtType(5, b"x"), msgpack.Timestamp(1), {1: 2}, {(1,): 2}, {None: 1}]


def odd_payload(rng, binary):
    messages = [
        odd_request(rng, op) | {"id": n}
        for n, op in enumerate(rng.sample(list(OPS.values()), rng.choice([1, 1, 3])))
    ]
    spoiled = rng.random() < 0.5
    if spoiled:
        alien = rng.choice(ALIEN if binary else ["\ud800", {"\udfff": 1}, 10**30])
        message = rng.choice(messages)
        message[rng.choice([*message, "metadata"])] = rng.choice([anything(rng), alien])
    content = messages if len(messages) > 1 else messages[0]
    payload = msgpack.packb(content) if binary else json.dumps(content).encode()
    return payload if spoiled else mangle(rng, payload)


@pytest.mark.parametrize("codec", [JSON, MSGPACK], ids=["json", "msgpack"])
def test_a_payload_becomes_requests_or_errors_that_can_be_sent(codec):
    for rng in cases(1500):
        with blaming(payload := odd_payload(rng, codec.binary)):
            for message in codec.decode_requests(payload, 256):
                try:
                    request = message.parse() if isinstance(message, Unparsed) else message
                except RankwireError as error:
                    complaint = Failure(message.id, to_problem(error))
                else:
                    assert isinstance(request, Request)
                    continue
                assert complaint.error.code == "bad_request"
                assert len(codec.encode(complaint)) < 2000


@pytest.mark.parametrize("codec", ["json", "msgpack"])
async def test_nesting_is_refused_at_every_depth_near_the_interpreters_limit(host, codec):
    """Just short of the limit, a value can be decoded, and then overflow whatever comes next."""
    wire = await (await host(**CONFIG)).wire(codec=codec)
    submit = {"id": 1, "op": "submit", "board": "plain", "player": "ada", "score": 1}
    subscribe = {"id": 1, "op": "subscribe", "to": "top"}
    places = [(submit, "op"), (submit, "metadata"), (submit, "score"), (subscribe, "to")]
    limit = sys.getrecursionlimit()
    for depth, (request, field) in product(range(limit - 100, limit), places):
        if wire.binary:
            frame = msgpack.packb(request | {field: "@"}).replace(b"\xa1@", b"\x91" * depth + b"\1")
        else:
            frame = json.dumps(request | {field: "@"}).replace('"@"', "[" * depth + "]" * depth)
        with blaming((field, depth)):
            await wire.socket.send(frame)
            assert (await wire.receive())["error"]["code"] == "bad_request"


def split(stream, cuts):
    splitter = FrameSplitter(TEXT, SIZE_MAX)
    for start, stop in pairwise([0, *sorted(cuts), len(stream)]):
        yield from splitter.split(stream[start:stop])


frames = st.builds(
    Frame,
    st.sampled_from([Opcode.TEXT, Opcode.TEXT, Opcode.BINARY, Opcode.CONT]),
    st.binary() | st.sampled_from([125, 126, 127, 65_535, 65_536, SIZE_MAX]).map(b"x".__mul__),
    fin=st.booleans(),
)


@settings(max_examples=100 * TIMES)
@given(st.lists(frames, min_size=1, max_size=5), st.data())
def test_the_splitter_finds_the_same_frames_wherever_the_stream_is_cut(frames, data):
    sent = [frame.serialize(mask=True) for frame in frames]
    starts = [sum(map(len, sent[:n])) for n in range(len(sent))]
    in_a_header = st.builds(int.__add__, st.sampled_from(starts), st.integers(0, 15))
    cuts = data.draw(st.lists(in_a_header | st.integers(0, sum(map(len, sent)))))
    assert list(split(b"".join(sent), cuts)) == [
        (True, frame.data) if frame.fin and frame.opcode is Opcode.TEXT else (False, raw)
        for frame, raw in zip(frames, sent, strict=True)
    ]


def masked(first_byte, payload):
    """With a mask of zeros, so that mangling the frame mangles the payload as it reads."""
    if len(payload) < 126:
        return struct.pack("!BB4x", first_byte, 0x80 + len(payload)) + payload
    if len(payload) < 65536:
        return struct.pack("!BBH4x", first_byte, 0xFE, len(payload)) + payload
    return struct.pack("!BBQ4x", first_byte, 0xFF, len(payload)) + payload


async def test_a_mangled_stream_ends_at_worst_its_own_connection(host, caplog):
    server = await host(**CONFIG)
    bystander = await server.wire()
    for rng in cases(100):
        binary = rng.random() < 0.5
        firsts = [0x82 if binary else 0x81] * 12 + [0x01, 0x02, 0x00, 0x80, 0x88, 0x89, 0x8A, 0xC1]
        parts = [masked(rng.choice(firsts), odd_payload(rng, binary)) for _ in range(4)]
        with blaming(stream := b"".join(parts[:2]) + mangle(rng, b"".join(parts[2:]))):
            wire = await server.wire(codec="msgpack" if binary else "json")
            wire.socket.transport.write(stream)
            with suppress(OSError):
                wire.socket.transport.write_eof()
            await wire.close_code()
            await until(lambda: len(server.connections) == 1)
            await bystander.ok("top", board="plain")
            ours = [r for r in caplog.records if not r.name.startswith("websockets")]
            assert not [r for r in ours if r.exc_info or r.levelno >= logging.ERROR]
