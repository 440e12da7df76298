"""The transcripts in the manual are what a real server says, and its diff code works."""

import json
import re
import tomllib
from random import Random

import pytest

from tests.support import ROOT, token, until

PAGES = {
    name: (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    for name in ("protocol", "live-views", "writing-a-client")
}


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.S | re.M)
    return [code for label, code in found if label == language]


CONFIG = tomllib.loads(*blocks("protocol", "toml"))
TRANSCRIPTS = [
    pytest.param(re.sub(r"\n +", "", text).splitlines(), id=f"{page}-{n}")
    for page in PAGES
    for n, text in enumerate(blocks(page, ""))
]


def as_shown(actual, shown):
    """`actual`, with the texts cut short and the real time replaced as in `shown`."""
    if isinstance(actual, dict) and isinstance(shown, dict):
        return {
            key: shown.get(key) if key == "expires_in_ms" else as_shown(value, shown.get(key))
            for key, value in actual.items()
        }
    is_cut = isinstance(shown, str) and shown.endswith("…")
    return shown if is_cut and actual.startswith(shown[:-1]) else actual


@pytest.mark.parametrize("lines", TRANSCRIPTS)
async def test_a_transcript_is_true(lines, host, store):
    server = await host(**CONFIG)
    wire, backend = await server.wire(None), await server.wire()
    for line in lines:
        match line.strip("()").split(" ", 1):
            case ["→", text] if wire.binary:
                await wire.socket.send(bytes.fromhex(text))
            case ["←", text] if wire.binary:
                assert await wire.socket.recv() == bytes.fromhex(text)
            case ["→", text]:
                await wire.socket.send(re.sub(r"<(\w+)'s token>", lambda m: token(m[1]), text))
            case ["←", text]:
                shown = json.loads(text)
                assert as_shown(await wire.receive(), shown) == shown
            case [player, text] if text.startswith("scores "):
                await backend.ok("submit", board="arcade", player=player, score=int(text[7:]))
            case ["with", "msgpack"]:
                wire = await server.wire(None, "msgpack")
            case ["the", "answer is lost, and the server restarts"]:
                await wire.receive()
                server = await host(**CONFIG)
                wire = await server.wire(None)
            case ["the", "disk is full"]:
                store.full = True
            case ["the", "disk has room again"]:
                store.full = False
                await until(lambda journal=server.runtime.journal: not journal.read_only)
            case _:
                pytest.fail(f"a transcript cannot say {line!r}")


@pytest.mark.parametrize(
    "read", [{"to": "top"}, {"to": "subset", "players": list(range(0, 20, 2))}], ids=str
)
async def test_the_documented_diff_code_keeps_a_view_right(read, host):
    exec(*blocks("live-views", "python"), sample := {})
    server, random, diffs = await host({"operator": "set"}), Random(1), 0
    wire, fields = await server.wire(), {k: v for k, v in read.items() if k != "to"}
    data = (await wire.ok("subscribe", board="b", diff=True, **read))["data"]
    for _ in range(60):
        await wire.ok("submit", board="b", player=random.randrange(20), score=random.randrange(99))
        fresh = await wire.ok(read["to"], board="b", **fields)
        while data != fresh:
            data = sample["apply_push"](data, push := await wire.push())
            diffs += "keep" in push
    assert diffs > 10
