"""Origins, addresses, and what each may take."""

import asyncio
import gc
import weakref

import pytest
from websockets.exceptions import InvalidStatus

from tests.support import API_KEY, refused, token, until
from tests.support.raw import FIRST_FRAGMENT, NEXT_FRAGMENT, PING, close_frame_with, frame

NOBODY_EXEMPT = {"exempt_addresses": [], "trusted_proxies": []}
POST = b"POST /v1/boards HTTP/1.1\r\nhost: test\r\n"
LATE_BODY = b"content-length: 2\r\n\r\n"


async def test_only_listed_pages_may_call(host):
    origins = ["https://Game.test:443/", "https://*.itch.test", "http://localhost:*"]
    server = await host(server={"origins": origins})
    http = await server.http()
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type,rankwire-tenant",
    }
    for origin in ("https://game.test", "https://a.b.itch.test", "http://localhost:5173"):
        await server.wire(origin=origin)
        for response, status in [
            (await http.options("/v1/top", headers=asking | {"origin": origin}), 200),
            (await http.post("/v1/boards", headers={"origin": origin}), 200),
            (await http.post("/v1/top", headers={"origin": origin}), 400),
        ]:
            assert response.status_code == status
            assert response.headers["access-control-allow-origin"] == origin
    submit = {"board": "b", "player": "ada", "score": 1}
    for origin in ("http://game.test", "https://game.test.evil.test", "https://xitch.test", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            await server.wire(origin=origin)
        response = await http.post("/v1/submit", json=submit, headers={"origin": origin})
        assert "server.origins" in response.json()["error"]["message"]
        assert "access-control-allow-origin" not in response.headers
    assert (await (await server.wire(origin=server.url)).ok("top", board="b"))["total"] == 0


@pytest.mark.usefixtures("many_addresses")
async def test_an_address_has_one_rate_for_all_its_clients_but_keys(host):
    server = await host(limits={"address_rate": 0.01, "address_burst": 4}, server=NOBODY_EXEMPT)
    ada, bo = await server.wire(token("ada")), await server.wire(token("bo"))
    assert await ada.ok("boards") == await bo.ok("boards")
    assert "limits.address_rate" in (await ada.error("boards"))["message"]
    server.cut_connections()
    await until(lambda: not server.connections)

    assert (await (await server.wire(None)).error("boards"))["code"] == "rate_limited"
    assert await (await server.wire(API_KEY)).ok("boards")
    forged = {"x-forwarded-for": "192.0.2.1"}
    for address, status in [("127.0.0.1", 429), ("127.0.0.2", 200)]:
        http = await server.http(token("cy"), address)
        assert (await http.post("/v1/boards", headers=forged)).status_code == status


@pytest.mark.usefixtures("many_addresses")
async def test_connections_are_capped_for_an_address_a_player_and_all(host, raw):
    limits = {"address_connections": 2, "player_connections": 2, "connections": 7}
    server = await host(limits=limits, server=NOBODY_EXEMPT)
    for _ in range(3):
        await server.wire(API_KEY)
    first, _ = await server.wire(token("ada")), await server.wire(token("ada"))
    await first.ok("hello", token=token("ada"))
    with refused("unavailable", "429.*limits.address_connections"):
        await server.client(token("bo"))

    elsewhere = await server.wire(None, local_addr=("127.0.0.2", 0))
    assert "player_connections" in (await elsewhere.error("hello", token=token("ada")))["message"]
    await raw.open(server.url, address="127.0.0.3")
    await (await raw.open(server.url, address="127.0.0.4")).wait_for(b"limits.connections")

    await first.socket.close()
    await until(lambda: server.admission.open_connections == 6)
    await elsewhere.ok("hello", token=token("ada"))
    await server.wire(token("bo"))


async def test_large_messages_use_up_an_addresss_rate(host, raw):
    server = await host(limits={"address_rate": 0.01, "address_burst": 30}, server=NOBODY_EXEMPT)
    large = b'{"id":1,"op":"boards"}'.ljust(12 * 1024)
    http, first = await server.http(None), await raw.websocket(server.url)
    assert (await http.post("/v1/boards", content=large)).status_code == 200
    first.write(frame(large))
    await first.wait_for(b'"ok"')

    second = await raw.websocket(server.url)
    second.write(frame(large))
    await until(lambda: server.admission.buffered_bytes == len(large))
    assert (await http.post("/v1/boards", content=large)).status_code == 429
    assert (await http.post("/v1/boards")).status_code == 200
    assert second.received == b""


async def test_loopback_is_exempt_by_default(host):
    ones = ("address_connections", "player_connections", "address_burst")
    server = await host(limits=dict.fromkeys(ones, 1) | {"address_rate": 0.01})
    for _ in range(3):
        assert await (await server.wire(token())).ok("boards")


async def test_an_idle_http_connection_outlasts_the_time_for_a_request(host, raw):
    server = await host(limits={"request_timeout": "200ms"})
    idle = await raw.open(server.url, POST + b"\r\n", words=[b"HTTP/1.1 "])
    refused_early = await raw.open(server.url, POST.replace(b"boards", b"x") + LATE_BODY)
    await refused_early.wait_for(b"not_found")
    refused_early.write(b"{}")
    for _ in range(2):  # each is dropped when that time is up
        silent = await raw.open(server.url)
        await until(lambda: silent.is_lost)  # noqa: B023
    assert not refused_early.is_lost
    idle.write(POST + b"\r\n")
    await until(lambda: idle.counts.total() == 2)

    idle.write(POST)
    await until(lambda: idle.is_lost)
    assert server.admission.dropped["request_timeout"] == 3


async def test_an_idle_http_connection_is_closed_after_keep_alive(host, raw):
    server = await host(limits={"keep_alive": "50ms", "request_timeout": "1h"})
    idle = await raw.open(server.url, POST + b"\r\n")
    await idle.wait_for(b'"ok"')
    await until(lambda: idle.write(b"\r\n") or idle.is_lost)  # blank lines begin no request
    assert b"too_large" not in idle.received
    assert not server.admission.dropped


async def test_http_clients_that_dawdle_are_dropped_but_not_those_that_we_keep_waiting(
    host, raw, store
):
    server = await host({"public": True}, limits={"request_timeout": "300ms"})
    store.slow_space = b"cold"
    store.may_read.clear()
    http = await server.http()
    patient = asyncio.create_task(http.post("/v1/top", json={"board": "b", "season": "cold"}))
    await until(lambda: server.runtime.host.groups)
    silent = await raw.open(server.url)
    dribbling = [
        await raw.open(server.url, start)
        for start in (POST + b"x: ", POST + b"content-length: 99999\r\n\r\n", POST + b"\r\n" + POST)
    ]

    def dribble():
        for each in dribbling:
            each.write(b"x")
        return all(each.is_lost for each in (silent, *dribbling))

    await until(dribble)
    store.may_read.set()
    assert (await patient).status_code == 200
    assert server.admission.dropped["request_timeout"] >= 4


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [
        (POST + b"x: " + b"x" * 40_000, b"32768 bytes"),
        (POST + b"x: " + b"x" * 40_000 + b"\r\n\r\n", b"32768 bytes"),
        (POST + b"x: x\r\n" * 101, b"100 headers"),
        ((POST + b"\r\n") * 100, b"pipelined"),
        (b"\x16\x03\x01", b"is it TLS?"),
    ],
    ids=["endless header", "long header", "many headers", "pipeline", "tls"],
)
async def test_http_beyond_its_bounds_is_told_why(host, raw, sent, complaint):
    server = await host()
    await (await raw.open(server.url, sent)).wait_for(complaint)
    await until(lambda: not server.admission.open_connections)


@pytest.mark.parametrize(
    ("credential", "first", "again"),
    [
        (None, b"", frame(b"", 0x8A)),
        (token(), frame(b"{", FIRST_FRAGMENT), frame(b" ", NEXT_FRAGMENT)),
        (token(), frame(b" " * 60_000)[:20], b" "),
    ],
    ids=["only pongs", "fragments", "one frame"],
)
async def test_a_websocket_that_lives_but_finishes_no_message_is_closed(
    host, raw, credential, first, again
):
    client = await raw.websocket((await host(limits={"heartbeat": "200ms"})).url, credential)
    client.write(first)
    await until(lambda: client.write(again) or b"no whole message" in client.received)
    assert close_frame_with(4408)(client)


async def test_many_small_frames_keep_their_order_and_endless_empty_ones_are_refused(host, raw):
    server = await host({"operator": "set"})
    client = await raw.websocket(server.url, API_KEY, words=[b'"improved":true'])
    submit = {"op": "submit", "board": "b", "player": "ada"}
    frames = [frame(submit | {"id": n, "score": n}) for n in range(1000)]
    client.write(frame(b"", PING) * 600 + b"".join(frames))
    await until(lambda: client.counts.total() == 1000)
    assert (await (await server.client()).rank("b", "ada")).entry.score == 999

    client = await raw.websocket(server.url)
    client.write(frame(b"", FIRST_FRAGMENT) + frame(b"", NEXT_FRAGMENT) * 5000)
    await until(lambda: close_frame_with(1009)(client))


async def test_over_the_buffer_budget_the_longest_holder_goes_and_keys_do_not_count(host, raw):
    server = await host(limits={"buffer_bytes": 2**20})
    message = frame(b'{"id":1,"op":"boards"' + b" " * 600_000 + b"}")
    keyed = await raw.websocket(server.url, API_KEY)
    keyed.write(message[:-1])
    hoarder = await raw.open(server.url, POST + b"content-length: 600001\r\n\r\n" + b" " * 600_000)
    await until(lambda: server.admission.buffered_bytes == 600_000)
    honest = await raw.websocket(server.url)
    honest.write(message[:-1])
    await until(lambda: hoarder.is_lost)
    for client in (keyed, honest):
        client.write(message[-1:])
        await client.wait_for(b'"ok"')
    assert server.admission.buffered_bytes == 0


async def test_pipelined_requests_are_answered_in_order(host, raw):
    client = await raw.open(
        (await host()).url, POST.replace(b"boards", b"x") + b"\r\n" + POST + b"\r\n"
    )
    await client.wait_for(b'"ok"')
    assert client.received.startswith(b"HTTP/1.1 404")


@pytest.mark.parametrize(
    "behind",
    [b"\x16\x03\x01", (POST + b"\r\n") * 100, POST + b"x: " + b"x" * 40_000],
    ids=["not http", "pipeline", "endless header"],
)
async def test_what_follows_an_http_write_cannot_make_it_look_refused(host, raw, store, behind):
    server, body = await host(), b'{"board":"b","player":"ada","score":1}'
    other = await server.client()
    await other.submit("b", 2, "bo")
    store.may_commit.clear()
    head = f"authorization: Bearer {API_KEY}\r\ncontent-length: {len(body)}\r\n\r\n".encode()
    client = await raw.open(server.url, POST.replace(b"boards", b"submit") + head + body)
    await until(lambda: any(group.pending for group in server.runtime.host.groups.values()))
    for _ in range(2):
        client.transport.write(behind)
        await other.status()
    store.may_commit.set()
    await until(lambda: client.is_lost)
    assert client.received.startswith(b"HTTP/1.1 200")
    assert client.received.count(b"HTTP/1.1") == 1


async def test_a_client_may_hang_up_while_its_pipelined_requests_wait(host, raw, store, caplog):
    server = await host({"public": True})
    store.slow_space = b"cold"
    store.may_read.clear()
    body = b'{"board":"b","season":"cold"}'
    request = POST.replace(b"boards", b"top") + b"content-length: %d\r\n\r\n" % len(body) + body
    client = await raw.open(server.url, request * 3)
    await until(lambda: server.runtime.host.groups)
    client.transport.abort()
    store.may_read.set()
    await until(lambda: not server.admission.open_connections)
    assert (await (await server.client()).top("b", season="cold")).total == 0
    assert not caplog.records


async def test_a_closed_connection_is_freed_without_the_garbage_collector(host, cleanup):
    """A server collects old objects rarely, so a reference cycle here would be like a leak."""
    server = await host()
    gc.disable()
    cleanup.callback(gc.enable)
    wire = await server.wire()
    await wire.socket.send(['{"id":9,', '"op":"boards"}'])
    await wire.receive()
    [freed] = map(weakref.ref, server.connections)
    await wire.socket.close()
    await until(lambda: freed() is None)
