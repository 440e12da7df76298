"""Wherever a number is read, one of 900,000 digits gets an error of our own."""

import json
from base64 import urlsafe_b64encode

import pytest

from rankwire.protocol import JSON, OPS, RankwireError
from rankwire.server.config import load_config
from rankwire.server.settings import ConfigError
from tests.support import refused

DIGITS = "9" * 900_000
FEWER = DIGITS[:5000]  # where so many would be refused for their size


def check(message):
    assert "int_max_str_digits" not in message
    assert len(message) < 1000


@pytest.mark.parametrize("number", [DIGITS[:4301], f"-{DIGITS[:4301]}", f"[{DIGITS[:4301]}]"])
def test_in_every_field_of_every_op(number):
    for op in OPS.values():
        for field in op.request.__struct_fields__:
            frame = f'{{"op":"{op.name}","{field}":{number}}}'.encode()
            [unparsed] = JSON.decode_requests(frame, 1)
            with refused("bad_request") as caught:
                unparsed.parse()
            check(caught.value.message)
            JSON.encode(unparsed.id)


@pytest.mark.parametrize("fields", ['"score":%s', '"score":1,"metadata":{"a":[-%s]}'])
async def test_on_the_wire_it_spoils_only_its_own_request(host, fields):
    server = await host()
    wire, body = await server.wire(), '"board":"b","player":"ada",' + fields % DIGITS
    await wire.socket.send(f'[{{"id":7,"op":"submit",{body}}},{{"id":8,"op":"top","board":"b"}}]')
    error = (await wire.receive(lambda message: message["id"] == 7))["error"]
    assert (error["code"], "thousands of digits" in error["message"]) == ("bad_request", True)
    assert (await wire.receive())["ok"]["total"] == 0

    response = await (await server.http()).post("/v1/submit", content=f"{{{body}}}")
    assert response.json()["error"] == error


async def test_as_text_that_stands_for_a_number(host):
    boards = {"exact": {"score": "int64"}, "hourly": {"season": {"every": "1h"}}}
    wire = await (await host(boards=boards, metrics={"m": {}})).wire()
    for op, fields in [
        ("submit", {"board": "exact", "player": "ada", "score": DIGITS}),
        ("submit", {"board": "exact", "player": "ada", "score": 1, "at": DIGITS}),
        ("top", {"board": "hourly", "season": DIGITS}),
        ("top", {"board": "hourly", "cursor": DIGITS}),
        ("metric.top", {"metric": "m", "window": {"start": 0, "end": DIGITS}}),
        (
            "board.define",
            {"board": "new", "settings": {"score": "int64", "min_score": FEWER}},
        ),
        ("board.define", {"board": "new", "settings": {"season": {"every": f"{FEWER}h"}}}),
        (
            "board.define",
            {"board": "new", "settings": {"season": {"cron": f"{FEWER} * * * *"}}},
        ),
    ]:
        error = await wire.error(op, **fields)
        assert error["code"] in ("bad_request", "overflow"), error
        check(error["message"])


async def test_in_a_token(host):
    parts = json.dumps({"alg": "HS256"}), f'{{"sub":"ada","exp":{FEWER}}}', "signature"
    wire = await (await host()).wire(None)
    for header, claims, signature in (parts, (parts[1], parts[0], parts[2])):
        encoded = [
            urlsafe_b64encode(each.encode()).decode() for each in (header, claims, signature)
        ]
        error = await wire.error("hello", token=".".join(each.rstrip("=") for each in encoded))
        assert error["code"] == "unauthenticated"
        check(error["message"])


async def test_from_python(host, start):
    server = await host()
    callers = [await server.client(), await server.client(codec="json"), await start()]
    for caller in callers:
        for fields in ({"score": 10**5000, "player": "ada"}, {"score": 1, "player": 10**5000}):
            with pytest.raises(RankwireError) as caught:
                await caller.submit("b", **fields)
            assert caught.value.code in ("bad_request", "overflow")
            check(caught.value.message)


def test_in_the_config(tmp_path):
    (path := tmp_path / "rankwire.toml").write_text(f"[boards.b]\nmin_score = {DIGITS}\n")
    with pytest.raises(ConfigError, match="thousands of digits") as caught:
        load_config(path, None)
    check(str(caught.value))


def test_on_the_command_line(site):
    site.configure("[boards.b]").start()
    files = {
        "a.csv": f"player,score,at,metadata\na,{DIGITS},,\nb,1,{DIGITS},\nc,1,,[{DIGITS}]\n",
        "a.jsonl": f'{{"player":"a","score":1}}\n{{"player":"b","score":{DIGITS}}}\n',
    }
    for name, text in files.items():
        (site.folder / name).write_text(text)
        columns = "--player", "player", "--score", "score"
        columns += ("--at", "at", "--metadata", "metadata") if name == "a.csv" else ()
        complaint = site.run("import", name, "--board", "b", *columns, status=1).stderr
        check(complaint)
        assert "line 2" in complaint
    check(site.run("call", "top", "-", stdin=f'{{"board":"b","limit":{DIGITS}}}', status=1).stderr)
    check(site.run("serve", "--clock", FEWER, status=1).stderr)
