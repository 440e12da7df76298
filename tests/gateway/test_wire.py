"""The websocket and HTTP, seen by clients that share no code with the server."""

import asyncio
import json
import math
import random

import jsonschema_rs
import msgpack
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus
from websockets.frames import Frame, Opcode

from rankwire.protocol import OPS
from rankwire.server.gateway._frames import BINARY, FrameSplitter
from tests.support import token, turns, until

CODECS = pytest.mark.parametrize("codec", ["json", "msgpack", None])


@CODECS
async def test_the_documented_conversation(host, clock, codec):
    wire = await (await host({"submit": "player"})).wire(None, codec)
    welcome = await wire.ok("hello", token=token("ada", name="Ada"))
    assert welcome == {"role": "player", "player": "ada", "tenant": "default"}
    view = await wire.ok("subscribe", to="top", board="b", limit=10)
    assert view["data"] == {"season": "", "entries": [], "total": 0, "next": None}

    assert await wire.ok("submit", board="b", score=120, key="run-81") == {
        "season": "", "score": 120, "rank": 1, "previous_rank": None, "total": 1, "improved": True,
    }  # fmt: skip
    entry = {"player": "ada", "name": "Ada", "rank": 1, "score": 120, "subscore": 0, "tied": False}
    entry |= {"updated_at": clock.now_ms(), "submits": 1}
    data = {"season": "", "entries": [entry], "total": 1, "next": None}
    assert await wire.push() == {"view": view["view"], "seq": view["seq"] + 1, "data": data}


@CODECS
async def test_each_bad_message_in_a_frame_gets_its_own_error(host, codec):
    wire = await (await host()).wire(codec=codec)
    submit = {"op": "submit", "board": "b", "player": "ada"}
    cases = [
        (submit | {"scroe": 1}, "no field 'scroe'; did you mean 'score'?"),
        (submit, "needs the field `score`"),
        (submit | {"score": math.nan}, "finite"),
        (submit | {"score": math.inf}, "finite"),
        (submit | {"score": None}, "`score`"),
        (submit | {"score": True}, "`score`"),
        ({"op": "tpo"}, "did you mean 'top'?"),
        ({"op": ["top"]}, "no op"),
        ({}, '"op"'),
        ({"op": "subscribe", "to": "submit"}, "cannot be watched"),
        ({"op": "subscribe", "to": "top", "board": "b", "radius": 1}, "top has no field 'radius'"),
        ({"op": "top", "board": "b", "offset": -1}, "`offset`"),
    ]
    messages = [message | {"id": -n} for n, (message, _) in enumerate(cases)]
    await wire.send([*messages, submit | {"id": 2**62, "score": 1}])
    for n, (_, cause) in enumerate(cases):
        error = (await wire.receive(lambda reply, n=n: reply["id"] == -n))["error"]
        assert (error["code"], error["retry"]) == ("bad_request", False)
        assert cause in error["message"]
    assert (await wire.receive(lambda reply: reply["id"] == 2**62))["ok"]["total"] == 1


@pytest.mark.parametrize(
    ("codec", "frame"),
    [
        *(("json", text) for text in ("", "{", "7", "[[]]", "[" * 99999, '{"op":"boards"}')),
        ("json", '{"id":true,"op":"boards"}'),
        ("json", '{"id":' + "9" * 5000 + ',"op":"boards"}'),
        *(("msgpack", data) for data in (b"", b"\xc1", b"\xdc\xff\xff" * 1000, b"\x91" * 99999)),
        ("msgpack", b"\x81\x80\x01"),
        ("msgpack", b"\xa1\xff"),
    ],
    ids=lambda value: repr(value)[:16],
)
async def test_an_unreadable_frame_is_refused_and_the_connection_lives(host, codec, frame):
    wire = await (await host()).wire(codec=codec)
    await wire.socket.send(frame)
    reply = await wire.receive()
    assert (reply["id"], reply["error"]["code"]) == (None, "bad_request")
    assert (await wire.ok("top", board="b"))["total"] == 0


@pytest.mark.parametrize(
    ("codec", "fields"),
    [
        ("msgpack", {"metadata": {"a": b"bytes"}}),
        ("msgpack", {"metadata": msgpack.ExtType(5, b"x"), "key": "k"}),
        ("msgpack", {"metadata": msgpack.Timestamp(1)}),
        ("msgpack", {"metadata": {1: 2}}),
        ("msgpack", {"name": b"bytes"}),
        ("json", {"metadata": 10**30}),
        ("json", {"metadata": ["\ud800"]}),
        ("json", {"name": "\udfff"}),
    ],
    ids=lambda value: ascii(value)[:30],
)
async def test_what_one_codec_could_not_push_is_refused_from_the_other(host, codec, fields):
    wire = await (await host()).wire(codec=codec)
    error = await wire.error("submit", board="b", player="ada", score=1, **fields)
    assert error["code"] == "bad_request"


async def test_a_large_frame_takes_effect_in_order_though_few_may_be_in_flight(host):
    wire = await (await host({"operator": "set"}, limits={"in_flight": 8})).wire()
    submit = {"op": "submit", "board": "b", "player": "ada", "metadata": "x" * 300}
    await wire.send([submit | {"id": n, "score": n} for n in range(1024)])
    assert all([(await wire.receive())["ok"]["improved"] for _ in range(1024)])
    await wire.send([submit | {"id": n, "score": n} for n in range(1025)])
    assert (await wire.receive())["error"]["code"] == "too_large"


async def test_a_fragmented_message_is_put_together(host):
    wire = await (await host()).wire()
    await wire.socket.send(["", '{"id":9,', '"op":"top",', '"board":"b"}'])
    assert (await wire.receive())["ok"]["total"] == 0


@pytest.mark.parametrize(
    ("frame", "code"),
    [("x" * 2000, 1009), (["x" * 600] * 4, 1009), (b"{}", 1003)],
    ids=["large", "large in fragments", "binary"],
)
async def test_a_frame_that_breaks_the_rules_closes_with_its_code(host, frame, code):
    server = await host(limits={"frame_bytes": 1024})
    wire = await server.wire()
    await asyncio.gather(wire.socket.send(frame), return_exceptions=True)
    assert await wire.close_code() == code
    await until(lambda: not server.connections)


@pytest.mark.parametrize("bad", [b"\xff", b"\xc0\xaf", b"\xed\xa0\x80"])
async def test_text_that_is_not_utf8_closes_and_what_follows_is_not_done(host, bad):
    server = await host()
    wire, submit = (
        await server.wire(),
        b'{"id":1,"op":"submit","board":"b","player":"%s","score":1}',
    )
    frames = [Frame(Opcode.TEXT, submit % player).serialize(mask=True) for player in (bad, b"ada")]
    wire.socket.transport.write(b"".join(frames))
    assert await wire.close_code() == 1007
    assert (await (await server.wire()).ok("top", board="b"))["total"] == 0


@pytest.mark.parametrize("count", [1, 3])
async def test_a_client_may_send_its_scores_and_close_at_once(host, count):
    server = await host()
    wire, submit = await server.wire(), b'{"id":1,"op":"submit","board":"b","player":%d,"score":1}'
    frames = [Frame(Opcode.TEXT, submit % n) for n in range(count)] + [Frame(Opcode.CLOSE, b"")]
    wire.socket.transport.write(b"".join(frame.serialize(mask=True) for frame in frames))
    await wire.close_code()
    assert (await (await server.wire()).ok("top", board="b"))["total"] == count


async def test_only_ws_upgrades(host):
    server = await host()
    with pytest.raises(InvalidStatus, match="404"):
        await connect(f"ws{server.url[4:]}/elsewhere", proxy=None)
    await until(lambda: not server.connections)


async def test_heartbeats_keep_the_living_and_drop_the_silent(host):
    server = await host(limits={"heartbeat": "100ms"})
    living, silent = await server.wire(), await server.wire()
    silent.socket.transport.pause_reading()
    await until(lambda: sum(each.is_open for each in server.connections) == 1)
    silent.socket.transport.resume_reading()
    assert await silent.close_code() == 4408
    assert await living.ok("boards")


async def test_a_client_that_asks_and_never_reads_costs_little_and_is_dropped(host):
    server = await host(limits={"heartbeat": "300ms"})
    polite = await server.wire()
    await polite.ok("submit", board="b", player="ada", score=1, metadata="x" * 16000)
    greedy = await server.wire()
    greedy.socket.transport.pause_reading()
    for _ in range(5):
        await greedy.send([{"id": n, "op": "top", "board": "b"} for n in range(1000)])

    [stuck] = await until(lambda: [each for each in server.connections if each.congested])
    await turns()
    assert stuck.transport.get_write_buffer_size() < 4 * 2**20  # of the 80 MB asked for
    assert (await polite.ok("top", board="b"))["total"] == 1
    await until(lambda: stuck not in server.connections)


async def test_http_has_the_same_answers_with_fitting_statuses(host):
    server = await host({"score": "int64"})
    http, anonymous = await server.http(), await server.http(None)
    submit = {"board": "b", "player": 7, "score": 2**63 - 1, "key": "k"}
    first = await http.post("/v1/submit", json=submit)
    assert (first.status_code, first.json()["ok"]["score"]) == (200, str(2**63 - 1))
    assert await (await server.wire(codec="msgpack")).ok("submit", **submit) == first.json()["ok"]
    assert (await http.post("/v1/boards")).json()["ok"]["boards"][0]["board"] == "b"

    for response, status, code in [
        (await http.post("/v1/submit", json=submit | {"score": 1}), 409, "conflict"),
        (
            await http.post("/v1/increment", json={"board": "b", "player": 7, "delta": 1}),
            422,
            "overflow",
        ),
        (await http.post("/v1/top", json={"board": "nope"}), 404, "not_found"),
        (await http.post("/v1/top", json={"board": "b", "op": "boards"}), 400, "bad_request"),
        (await http.post("/v1/top", content="[1]"), 400, "bad_request"),
        (await http.post("/v1/top", content=b"\xff"), 400, "bad_request"),
        (await http.post("/v1/top", content=" " * (2**20 + 1)), 413, "too_large"),
        (await http.post("/v1/subscribe"), 404, "not_found"),
        (await http.post("/v1/nothing"), 404, "not_found"),
        (await http.get("/v1/top"), 405, "bad_request"),
        (await anonymous.post("/v1/top", json={"board": "b"}), 403, "forbidden"),
        (await (await server.http("wrong")).post("/v1/boards"), 401, "unauthenticated"),
    ]:
        assert (response.status_code, response.json()["error"]["code"]) == (status, code)


async def test_readiness_follows_the_store_and_health_does_not(host, store):
    http = await (await host()).http()
    assert (await http.get("/readyz")).status_code == 200
    store.full = True
    refusal = await http.post("/v1/submit", json={"board": "b", "player": "ada", "score": 1})
    assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
    assert [(await http.get(path)).status_code for path in ("/readyz", "/healthz")] == [503, 200]


async def test_openapi_describes_what_is_really_said(host):
    http = await (await host()).http()
    document = (await http.get("/openapi.json")).json()
    assert set(document["paths"]) == {f"/v1/{op.name}" for op in OPS.values() if op.http}
    at = {"board": "b", "player": "ada"}
    for op, fields in [
        ("submit", at | {"score": 1.5, "scopes": ["", "DE"], "ref": "m1"}),
        ("top", {"board": "b"}),
        ("rank", at | {"player": "nobody"}),
        ("around", at),
        ("player.records", {"player": "ada"}),
        ("player.refs", at),
        ("boards", {}),
    ]:
        post = document["paths"][f"/v1/{op}"]["post"]
        assert post["requestBody"]["required"] == (op == "submit")
        answer = (await http.post(f"/v1/{op}", content=json.dumps(fields))).json()
        for part, value in [(post["requestBody"], fields), (post["responses"]["200"], answer)]:
            schema = part["content"]["application/json"]["schema"]
            jsonschema_rs.validate(schema | {"components": document["components"]}, value)


async def test_every_integer_in_openapi_has_64_bits(host):
    formats = []

    def note(schema):
        if schema.get("type") == "integer":
            formats.append(schema.get("format"))
        return schema

    (await (await (await host()).http()).get("/openapi.json")).json(object_hook=note)
    assert set(formats) == {"int64"}


async def test_only_the_root_key_moves_the_manual_clock(host, clock):
    server = await host(keys=[{"key": "s" * 16, "role": "admin", "tenant": "studio"}])
    assert (await (await server.wire("s" * 16)).error("clock.set", now=0))["code"] == "forbidden"
    assert await (await server.wire()).ok("clock.set", now="1970-01-01T01:00:01+01:00") == {
        "now": 1000
    }
    assert clock.now_ms() == 1000


async def test_an_offer_of_http2_does_not_cost_a_request_its_body(host):
    http = await (await host()).http()
    headers = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    assert (await http.post("/v1/top", json={"board": "b"}, headers=headers)).status_code == 200


async def test_a_gathered_read_sees_the_writes_sent_before_it(host):
    wire, at = await (await host()).wire(), {"board": "b", "player": "ada"}
    submit = {"id": 1, "op": "submit", "score": 1, "ref": "m1"} | at
    await wire.send(
        [submit, {"id": 2, "op": "player.refs"} | at, {"id": 3, "op": "export", "board": "b"}]
    )
    assert (await wire.receive(lambda reply: reply["id"] == 2))["ok"]["ref"] == "m1"
    assert len((await wire.receive(lambda reply: reply["id"] == 3))["ok"]["rows"]) == 1


async def test_large_reads_behind_a_load_are_taken_a_few_at_a_time(host, store):
    server = await host()
    wire = await server.wire()
    store.slow_space = b"cold"
    store.may_read.clear()
    await wire.send(
        [{"id": n, "op": "top", "board": "b", "season": "cold", "limit": 1000} for n in range(500)]
    )
    [board] = await until(lambda: list(server.runtime.host.groups.values()))
    await turns()
    assert board.pending == 17
    store.may_read.set()
    assert len({(await wire.receive())["id"] for _ in range(500)}) == 500


async def test_mistakes_count_against_the_rate_limit(host):
    wire = await (await host(limits={"rate": 0.01, "rate_burst": 2})).wire(None)
    codes = [(await wire.error("top", borad="b"))["code"] for _ in range(3)]
    assert codes == ["bad_request", "bad_request", "rate_limited"]


@pytest.mark.parametrize("seed", range(10))
def test_frames_are_found_however_the_bytes_arrive(seed):
    rng = random.Random(seed)
    frames = [
        Frame(
            rng.choice([Opcode.BINARY, Opcode.BINARY, Opcode.TEXT]),
            rng.randbytes(size),
            rng.random() < 0.8,
        )
        for size in rng.choices([0, 1, 125, 126, 300, 65535, 65536], k=12)
    ]
    wire = [frame.serialize(mask=True) for frame in frames]
    splitter, found, stream = FrameSplitter(BINARY, 65536), [], b"".join(wire)
    while stream:
        size = rng.choice([1, 1, 1, 2, 7, 100, 30000])
        found, stream = found + splitter.split(stream[:size]), stream[size:]
    assert found == [
        (True, frame.data) if frame.opcode is Opcode.BINARY and frame.fin else (False, raw)
        for frame, raw in zip(frames, wire, strict=True)
    ]


@pytest.mark.parametrize(
    "raw",
    [
        Frame(Opcode.TEXT, b"{}").serialize(mask=False),
        Frame(Opcode.TEXT, b"{", fin=False).serialize(mask=True)
        + Frame(Opcode.TEXT, b"{}").serialize(mask=True),
        b"\xc1\x80\0\0\0\0",
    ],
    ids=["unmasked", "inside a fragmented message", "reserved bit"],
)
async def test_a_malformed_frame_is_a_protocol_error(host, raw):
    wire = await (await host()).wire()
    wire.socket.transport.write(raw)
    assert await wire.close_code() == 1002
