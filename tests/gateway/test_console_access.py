"""Console links and sessions, and the traffic in `status`."""

import asyncio
import os
import pty
import re
import time

import jwt
import pytest

from rankwire.server.gateway import _console, _spent_tokens, sign_link
from rankwire.server.serving import Secrets
from tests.support import API_KEY, JWT_SECRET, token, until

OURS, THEIRS = "our-key-0123456789", "their-key-0123456789"
KEYS = [
    {"name": "ops", "key": OURS, "role": "admin", "tenant": "ours"},
    {"name": "rival", "key": THEIRS, "role": "admin", "tenant": "theirs"},
]


async def sign_in(server, credential):
    answer = (await (await server.http(credential)).post("/console/session")).json()
    return answer.get("ok") or answer["error"]


async def sign_out(server, credential):
    return (await (await server.http(credential)).delete("/console/session")).status_code


async def spent_rows(server):
    return sum([len(page) async for page in server.runtime.reader.scan(_spent_tokens._SPACE)])


async def refusal_of(server, credential, **hello):
    return await (await server.wire(None)).error("hello", token=credential, **hello)


async def test_a_link_only_buys_a_session_and_a_session_buys_nothing(host):
    server, link = await host(), sign_link(API_KEY)
    assert "console link" in (await refusal_of(server, link))["message"]
    session = await sign_in(server, link)
    assert session["expires_at"] > 1000 * (time.time() + 7 * 3600)
    assert (await sign_in(server, session["token"]))["code"] == "forbidden"

    wire = await server.wire(session["token"])
    assert "cpu_s" in await wire.ok("status")
    await wire.ok("player.ban", player="ada")
    assert (await wire.ok("audit.list"))["entries"][0]["by"] == "root (console link)"


async def test_a_link_works_once_even_at_the_same_moment_or_after_a_crash(host):
    server, link = await host(), sign_link(API_KEY)
    answers = await asyncio.gather(*(sign_in(server, link) for _ in range(4)))
    assert sum("token" in answer for answer in answers) == 1
    server = await host()
    assert "used already" in (await sign_in(server, link))["message"]
    assert "token" not in await sign_in(server, f"{link}=")  # the same bytes, in base64
    assert "token" in await sign_in(server, sign_link(API_KEY))


async def test_signing_out_ends_that_session_alone_also_after_a_crash(host):
    server = await host()
    ended, other = [(await sign_in(server, API_KEY))["token"] for _ in range(2)]
    wire, staying = await server.wire(ended), await server.wire(other)
    assert [await sign_out(server, each) for each in (ended, ended)] == [200, 200]
    assert [await sign_out(server, each) for each in (API_KEY, token(), None)] == [403, 403, 401]
    assert await wire.close_code() == 4401
    assert await staying.ok("status")
    for node in (server, await host()):
        assert "signed out" in (await refusal_of(node, ended))["message"]
        assert (await (await node.http(ended)).post("/v1/status")).status_code == 401
    await node.wire(other)


async def test_a_sign_out_outlasts_a_full_disk_and_a_key_still_signs_in(host, store):
    server, link = await host(), sign_link(API_KEY)
    store.full = True
    assert (await sign_in(server, link))["code"] == "unavailable"
    session = (await sign_in(server, API_KEY))["token"]
    wire = await server.wire(session)
    assert await sign_out(server, session) == 503
    assert await wire.close_code() == 4401

    store.full = False
    await until(lambda: spent_rows(server))
    server = await host()
    assert "signed out" in (await refusal_of(server, session))["message"]
    assert "token" in await sign_in(server, link)


async def test_a_spent_link_is_stored_only_until_it_has_long_expired(host, monkeypatch):
    server = await host()
    for ttl_s in (60, 60, 6000):
        await sign_in(server, sign_link(API_KEY, ttl_s))
    assert await spent_rows(server) == 3
    monkeypatch.setattr(_spent_tokens, "_KEPT_PAST_EXPIRY_S", -600)
    await sign_in(server, sign_link(API_KEY, 6000))
    assert await spent_rows(server) == 2


async def test_another_process_with_the_same_key_honours_both(host, site):
    server, other = await host(), site.start("--store", "memory://")
    session = await sign_in(server, other.run("token", "--console").stdout.strip().split("=")[1])
    async with other.client(session["token"]) as client:
        assert (await client.audit_list()).entries == []


async def test_only_the_root_key_makes_links_and_only_keys_make_sessions(host):
    server = await host(keys=KEYS)
    for secret in (JWT_SECRET, OURS):
        assert (await sign_in(server, sign_link(secret)))["code"] == "unauthenticated"
    header = jwt.get_unverified_header((await sign_in(server, API_KEY))["token"])
    claims = {"sub": "root", "name": "root", "exp": time.time() + 60}
    lookalike = jwt.encode(claims, JWT_SECRET, headers=header)
    assert (await refusal_of(server, lookalike))["code"] == "unauthenticated"


async def test_a_session_has_just_its_keys_rights(host):
    server = await host(keys=KEYS)
    session = await sign_in(server, OURS)
    assert (session["by"], session["tenant"]) == ("ops", "ours")
    assert (await refusal_of(server, session["token"], tenant="theirs"))["code"] == "forbidden"
    assert "cpu_s" not in await (await server.wire(session["token"])).ok("status")


async def test_links_and_sessions_expire(host, monkeypatch):
    server = await host()
    assert "expired" in (await sign_in(server, sign_link(API_KEY, -5)))["message"]
    monkeypatch.setattr(_console, "SESSION_TTL_S", -5)
    assert (
        "expired"
        in (await refusal_of(server, (await sign_in(server, API_KEY))["token"]))["message"]
    )


async def test_a_new_root_key_ends_links_and_their_sessions_while_the_old_key_lingers(host):
    server, link = await host(), sign_link(API_KEY)
    by_link, by_key = [(await sign_in(server, each))["token"] for each in (link, API_KEY)]
    wire = await server.wire(by_link)
    await server.reload(secrets=Secrets(API_KEY[::-1], JWT_SECRET, API_KEY))
    assert await until(lambda: wire.socket.close_code) == 4401
    assert (await sign_in(server, link))["code"] == "unauthenticated"
    assert (await refusal_of(server, by_link))["code"] == "unauthenticated"
    await server.wire(by_key)


@pytest.mark.parametrize(("flags", "has_link"), [([], False), (["--console-link"], True)])
def test_a_banner_that_may_be_logged_has_a_link_only_if_asked(site, flags, has_link):
    site.start("--store", "memory://", *flags).stop()
    banner = site.server.stdout.read()
    assert ("#/?link=" in banner, "token --console" in banner) == (has_link, not has_link)
    assert API_KEY not in banner


def test_a_banner_on_a_terminal_has_a_link(site):
    reading, writing = pty.openpty()
    site.spawn("serve", "--port", 0, "--store", "memory://", stdout=writing)
    os.close(writing)
    with os.fdopen(reading, encoding="utf-8") as terminal:
        line = next(line for line in terminal if "console" in line)
    assert re.search(r"/console#/\?link=[\w.-]+ ", line)


def test_a_link_cannot_be_narrowed_and_says_so(site):
    assert "root key" in site.run("token", "--console", "--tenant", "a", status=1).stderr
    assert "name a player" in site.run("token", status=1).stderr


async def test_traffic_is_a_tenants_own_and_a_quiet_server_times_all_of_it(host):
    server = await host(keys=KEYS)
    ours, theirs, root = await server.wire(OURS), await server.wire(THEIRS), await server.wire()
    http = await server.http(OURS)

    async def counts(wire):
        traffic = (await wire.ok("status", brief=True))["traffic"]
        assert len(traffic["latency_counts"]) == len(traffic["latency_bounds_ms"]) + 1
        timed = sum(traffic["latency_counts"])
        return traffic["requests"], traffic["writes"], traffic["errors"], timed

    assert await counts(ours) == await counts(theirs) == (0, 0, 0, 0)
    for score in range(3):
        await ours.ok("submit", board="b", player="ada", score=score)
        await http.post("/v1/top", json={"board": "b"})
    await theirs.error("top", board="nothing")
    assert (await counts(ours), await counts(theirs)) == ((6, 3, 0, 6), (1, 0, 1, 1))
    assert await counts(root) == (10, 3, 1, 7)  # with the three hellos
