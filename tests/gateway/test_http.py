"""HTTP/1.1 itself: bodies, pipelining, keep-alive and CORS."""

import asyncio
import gc
import json
import re
import weakref

import pytest

from rankwire.server.runtime import Route
from tests.support import API_KEY, turns, until

SUBMIT = {"board": "b", "player": "ada", "score": 1}


def post(op, fields, extra=b"", version=b"1.1", padding=0):
    body = json.dumps(fields).encode() + b" " * padding
    head = b"POST /v1/%b HTTP/%b\r\nHost: test\r\n" % (op.encode(), version)
    head += b"Authorization: Bearer %b\r\n%b" % (API_KEY.encode(), extra)
    return head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


async def test_a_request_may_come_a_byte_at_a_time(host, raw):
    client = await raw.open((await host()).url)
    for byte in post("submit", SUBMIT):
        client.write(bytes([byte]))
        await turns(3)
    await client.wait_for(b'"rank":1')
    assert re.search(rb"\r\ndate: \w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT\r\n", client.received)


async def test_a_body_may_come_in_chunks_and_its_trailers_are_not_headers(host, raw):
    start = b"POST /v1/top HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"
    key = b"Authorization: Bearer %b\r\n" % API_KEY.encode()
    chunks = b'\r\n9\r\n{"board":\r\n4\r\n"b"}\r\n0\r\n'
    server = await host()
    await (await raw.open(server.url, start + key + chunks + b"\r\n")).wait_for(b'"total":0')
    await (await raw.open(server.url, start + chunks + key + b"\r\n")).wait_for(b"forbidden")


async def test_only_a_request_that_may_go_on_is_told_to_continue(host, raw):
    server, expect = await host(), b"Expect: 100-continue\r\n"
    head, _, body = post("submit", SUBMIT, expect).partition(b"\r\n\r\n")
    client = await raw.open(server.url, head + b"\r\n\r\n")
    await client.wait_for(b"HTTP/1.1 100 Continue\r\n\r\n")
    client.write(body)
    await client.wait_for(b'"rank":1')

    stranger = await raw.open(server.url, head.replace(b"Bearer ", b"Bearer x") + b"\r\n\r\n")
    await stranger.wait_for(b"unauthenticated")
    assert stranger.received.startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize("padding", [0, 200_000], ids=["small", "more than is read ahead"])
async def test_pipelined_writes_and_reads_take_effect_in_order(host, raw, padding):
    server = await host({"operator": "set"})
    requests = [
        post("submit", SUBMIT | {"score": n}, padding=padding)
        + post("rank", {"board": "b", "player": "ada"})
        for n in range(4)
    ]
    client = await raw.open(server.url, b"".join(requests))
    await client.wait_for(b'"submits":4')
    assert b"".join(re.findall(rb'"score":(\d)', client.received)) == b"00112233"
    assert server.admission.buffered_bytes == 0


async def test_the_rest_of_a_body_that_is_too_large_is_skipped(host, raw):
    server = await host(limits={"frame_bytes": 1024})
    client = await raw.open(server.url, post("boards", {}, padding=2**20) + post("submit", SUBMIT))
    await client.wait_for(b'"rank":1')
    assert re.findall(rb"HTTP/1.1 (\d+)", client.received) == [b"413", b"200"]


@pytest.mark.parametrize("how", [{"extra": b"Connection: close\r\n"}, {"version": b"1.0"}], ids=str)
async def test_a_last_request_is_answered_and_nothing_behind_it_is_done(host, raw, how):
    server = await host()
    client = await raw.open(server.url, post("boards", {}, **how) + post("submit", SUBMIT))
    await until(lambda: client.is_lost)
    assert b"connection: close\r\n" in client.received
    assert (await (await server.client()).top("b")).total == 0


async def test_head_gives_the_length_without_the_body(host, raw):
    requests = b"HEAD /healthz HTTP/1.1\r\n\r\nPUT /healthz HTTP/1.1\r\n\r\n"
    client = await raw.open((await host()).url, requests)
    await client.wait_for(b"bad_request")
    assert b"content-length: 9\r\n\r\nHTTP/1.1 405" in client.received
    assert b"allow: GET, HEAD\r\n" in client.received


async def test_a_client_that_does_not_read_gets_no_more_answers_until_it_does(host, raw):
    server = await host(limits={"page_bytes": 2**22})
    writer = await server.client()
    await asyncio.gather(*(writer.submit("b", n, n, metadata="x" * 16_000) for n in range(100)))
    client = await raw.open(server.url)
    client.transport.pause_reading()
    client.write(post("top", {"board": "b", "limit": 100}) * 20)
    client.write(post("submit", SUBMIT, b"Connection: close\r\n"))
    await until(lambda: any(c.transport.get_write_buffer_size() for c in server.http_connections))
    await turns(200)
    assert (await writer.top("b", limit=1)).total == 100
    client.transport.resume_reading()
    await until(lambda: client.is_lost)
    assert (await writer.top("b", limit=1)).total == 101


@pytest.mark.parametrize(
    ("asking", "status"),
    [
        ({}, 200),
        ({"origin": "https://other.test"}, 400),
        ({"access-control-request-method": "DELETE"}, 400),
        ({"access-control-request-private-network": "true"}, 400),
    ],
)
async def test_a_preflight_checks_the_origin_and_the_method(host, asking, status):
    http = await (await host(server={"origins": ["https://game.test"]})).http(None)
    usual = {"origin": "https://game.test", "access-control-request-method": "POST"}
    headers = usual | {"access-control-request-headers": "traceparent"} | asking
    response = await http.options("/v1/top", headers=headers)
    assert response.status_code == status
    assert response.headers["access-control-allow-headers"] == "traceparent"
    assert ("access-control-allow-origin" in response.headers) == ("origin" not in asking)


async def test_a_folded_header_cannot_add_lines_to_the_response(host, raw):
    request = b"GET /healthz HTTP/1.1\r\nOrigin: https://a.test\r\n x: y\r\n\r\n"
    client = await raw.open((await host()).url, request)
    await client.wait_for(b"}")
    assert b"\r\n x: y" not in client.received


async def test_an_answer_that_cannot_be_encoded_is_an_internal_error(host, caplog):
    server = await host()
    [top] = [each for each in server.runtime.dispatcher.routes.values() if each.op.name == "top"]
    server.runtime.add_routes([Route(top.request, lambda *_: object(), top.locate)])
    http = await server.http()
    assert (await http.post("/v1/top", json={"board": "b"})).json()["error"]["code"] == "internal"
    assert (await http.post("/v1/boards")).status_code == 200
    assert "serving an HTTP request failed" in caplog.text


@pytest.mark.parametrize("unsent", [0, 1], ids=["answered", "in its body"])
async def test_a_closed_connection_is_freed_without_the_garbage_collector(
    host, raw, cleanup, unsent
):
    server, request = await host(), post("submit", SUBMIT)
    gc.disable()
    cleanup.callback(gc.enable)
    client = await raw.open(server.url, request + request[: len(request) - unsent])
    await client.wait_for(b'"ok"')
    [freed] = map(weakref.ref, server.http_connections)
    client.transport.abort()
    await until(lambda: freed() is None)
