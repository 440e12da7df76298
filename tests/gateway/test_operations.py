"""What an operator sees and does: status, metrics, logs, rotation and shutdown."""

import json
import logging
import signal
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rankwire.protocol import Status
from rankwire.server.process import JsonFormatter, TextFormatter
from tests.support import API_KEY, JWT_SECRET, refused, token, until
from tests.support.receiver import SECRET
from tests.support.wire import Wire

OURS, THEIRS = "our-key-0123456789", "their-key-0123456789"


async def test_status_shows_each_admin_their_part_and_no_secret(host, store):
    server = await host(
        boards={"level-*": {"season": {"every": "36h", "epoch": "2027-01-04T00:00:00Z"}}},
        hooks={"validate": lambda submission, previous: None, "on_event": print, "unused": print},
        keys=[
            {"name": "ops", "key": OURS, "role": "admin", "tenant": "ours"},
            {"name": "rival", "key": THEIRS, "tenant": "theirs"},
        ],
        webhooks=[{"url": "http://127.0.0.1:9/hunter2", "secret": SECRET}],
        limits={"top_max": 77},
    )
    ours, theirs, root = await server.wire(OURS), await server.wire(THEIRS), await server.wire()
    await ours.ok("submit", board="level-1", player="ada", score=1)
    await theirs.ok("submit", board="level-rival", player="ada", score=1)
    store.slow_space = b"cold"
    store.may_read.clear()
    await theirs.send([{"id": -1, "op": "top", "board": "level-rival", "season": "cold"}] * 3)
    assert (await theirs.error("status"))["code"] == "forbidden"

    part, whole = await ours.ok("status"), await root.ok("status")
    store.may_read.set()
    assert [board["board"] for board in part["boards"]["boards"]] == ["level-1"]
    season = part["settings"]["boards"]["level-*"]["season"]
    assert (season["every"], season["epoch"][:10]) == ("129600s", "2027-01-04")
    assert (part["hooks"], part["limits"]["top_max"]) == (["on_event", "validate"], 77)
    assert (part["queues"]["longest"], whole["queues"]["longest"]) == (0, 3)
    assert (part["websockets"], whole["websockets"]) == (1, 3)
    assert 0 < part["actors"] < whole["actors"]
    assert "commits" in whole.keys() - part.keys()
    assert "rival" in json.dumps(whole)
    assert "rival" not in json.dumps(part)
    for secret in (OURS, THEIRS, API_KEY, JWT_SECRET, SECRET, "hunter2"):
        assert secret not in json.dumps([part, whole])
    assert (await (await server.client(OURS)).call(Status(brief=True))).limits is None


async def scrape(http):
    response = await http.get("/metrics")
    return {
        (sample.name.removeprefix("rankwire_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


async def test_metrics_count_both_transports_and_clients_cannot_add_a_series(host):
    server = await host(boards={"*": {}})
    wire, http = await server.wire(), await server.http()
    await wire.ok("submit", board="b", player="ada", score=1)
    await http.post("/v1/top", json={"board": "b"})
    before = await scrape(http)
    for n in range(3):
        await wire.ok("submit", board=f"b{n}", player=n, score=1)
        await http.post("/v1/submit", json={"board": f"h{n}", "player": n, "score": 1})
        await wire.error(f"op{n}")
        await http.post(f"/v1/op{n}")
    after = await scrape(http)
    assert after.keys() == before.keys()
    assert after["requests_total", "submit"] == 7
    assert after["errors_total", "bad_request"] == after["errors_total", "not_found"] == 3
    assert after["request_seconds_count", "write"] == after["request_seconds_count", "read"] == 1
    assert [after[name,] for name in ("connections", "websockets", "ready")] == [2, 1, 1]


async def test_metrics_need_the_root_key_even_on_loopback(host):
    server = await host(keys=[{"key": OURS, "role": "admin"}])
    for credential, status in [(None, 403), (token("root"), 403), (OURS, 403), (API_KEY, 200)]:
        assert (await (await server.http(credential)).get("/metrics")).status_code == status


def test_what_users_wrote_stays_text_in_the_log():
    name = 'x\n2027-01-04 ERROR forged\x1b[2J\u202e\u2028\U0001f3c6"}\ud800'
    try:
        raise ValueError(name)
    except ValueError:
        record = logging.LogRecord("rankwire", 40, "", 0, "%s failed", (name,), sys.exc_info())
    [line] = JsonFormatter().format(record).splitlines()
    assert line.isascii()
    assert json.loads(line)["message"] == f"{name[:-1]}\\ud800 failed"
    first, *rest = TextFormatter().format(record).splitlines()
    assert all(line.isprintable() for line in (first, *rest))
    assert rest
    assert all(line.startswith("  ") for line in rest)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGHUP")
async def test_keys_and_secrets_are_rotated_under_a_running_server(site, cleanup):
    del site.env["RANKWIRE_API_KEY"], site.env["RANKWIRE_JWT_SECRET"]
    new_root, new_secret = API_KEY[::-1], JWT_SECRET[::-1]
    new = {"RANKWIRE_API_KEY": new_root, "RANKWIRE_JWT_SECRET": new_secret}
    old = {"RANKWIRE_API_KEY": API_KEY, "RANKWIRE_JWT_SECRET": JWT_SECRET}
    old_key = f'[[keys]]\nname = "match"\nkey = "{OURS}"\n'
    new_key = '[[keys]]\nname = "match"\nkey_file = "match.key"\n'
    (site.folder / "match.key").write_text(f"{THEIRS}\n")

    def write(toml, secrets):
        site.configure(f"[boards.b]\n{toml}")
        (site.folder / "rankwire.secrets").write_text(json.dumps(secrets))

    async def reload(toml, secrets):
        write(toml, secrets)
        lines = site.log.count("\n")
        site.server.send_signal(signal.SIGHUP)
        await until(lambda: site.log.count("\n") > lines)
        return site.log.splitlines()[-1]

    async def wires(*credentials):
        opened = [await Wire.open(site.url) for _ in credentials]
        for wire, credential in zip(opened, credentials, strict=True):
            cleanup.callback(wire.socket.transport.abort)
            await wire.ok("hello", token=credential)
        return opened

    write(old_key, old)
    site.start()
    earlier = await wires(OURS, API_KEY, token())
    add = {"board": "b", "player": "ada", "delta": 1, "key": "once"}
    answer = await earlier[0].ok("increment", **add)

    assert "nothing was reloaded" in await reload(new_key, new | {"RANKWIRE_API_KEY": "short"})
    assert "nothing was reloaded" in await reload("[[keys]", new)
    previous = {f"{name}_PREVIOUS": value for name, value in old.items()}
    assert "changed RANKWIRE_API_KEY;" in await reload(old_key + new_key, new | previous)
    later = await wires(THEIRS, new_root, token(secret=new_secret))
    earlier += await wires(OURS, API_KEY, token())
    assert await later[0].ok("increment", **add) == answer
    assert all([await wire.ok("boards") for wire in earlier])

    assert "changed boards.b (public)" in await reload("public = true\n" + new_key, new)
    assert [await wire.close_code() for wire in earlier] == [4401] * 6
    assert all([await wire.ok("boards") for wire in later])
    for credential in (OURS, API_KEY, token()):
        with refused("unauthenticated"):
            await site.client(credential).connect()

    await reload(new_key + 'tenant = "moved"', new)
    assert await later[0].close_code() == 4401

    for origins, allowed in [('["*"]', "https://game.test"), ("[]", None)]:
        await reload(f"[server]\norigins = {origins}", new)
        page = httpx.get(
            f"{site.url}/healthz", headers={"origin": "https://game.test"}, trust_env=False
        )
        assert page.headers.get("access-control-allow-origin") == allowed


async def test_sigterm_turns_unready_then_answers_what_it_took_and_says_so_in_json(site):
    server = '[server]\nshutdown_delay = "1s"\nlog_format = "json"\nlog_level = "info"'
    site.configure(f"[boards.b]\n{server}").start()
    wire = await Wire.open(site.url)
    await wire.ok("hello", token=API_KEY)
    site.server.send_signal(signal.SIGTERM)
    await until(lambda: "draining" in site.log)
    async with httpx.AsyncClient(base_url=site.url, trust_env=False, verify=False) as http:
        assert [(await http.get(at)).status_code for at in ("/readyz", "/healthz")] == [503, 200]
    await wire.ok("submit", board="b", player="ada", score=1)
    assert await wire.close_code() == 1001
    assert site.server.wait(20) == 0
    lines = [json.loads(line) for line in site.log.splitlines()]
    assert [line["event"] for line in lines] == ["started", "draining", "stopped"]
