"""What only the C# client has, on .NET and on Mono. tests/client has what all clients share."""

import asyncio
import json
import re

import pytest
from msgspec import inspect as kinds
from msgspec import structs
from websockets.asyncio.server import serve

from rankwire.protocol import ENVELOPE, OPS, parse
from tests.support import API_KEY, ROOT, any_value, token
from tests.support.dotnet import RUNTIMES, run_check

CHECKS = re.findall(
    r"public async Task (\w+)\(\)", (ROOT / "tests/csharp/Runner/Checks.cs").read_text("utf-8")
)
BOARDS = {
    "weekly": {"submit": "player", "season": {"calendar": "weekly"}},
    "cron": {"season": {"cron": "0 0 * * *"}},
    "big": {"score": "int64", "public": True},
}

pytestmark = pytest.mark.parametrize("runtime", RUNTIMES)


async def output_of(command):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
    try:
        output, errors = await asyncio.wait_for(process.communicate(), 60)
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0, errors.decode()
    return output.splitlines()


@pytest.mark.parametrize("check", CHECKS)
async def test_a_check_passes(runtime, check, host, clock, tmp_path):
    clock.set("2047-01-06T23:00:00Z")
    server = await host(boards=BOARDS, auth={"guests": True})
    settings = {"url": server.url, "key": API_KEY, "ada": token("ada"), "folder": str(tmp_path)}
    await output_of(run_check(runtime, check, **settings))


def sample(kind, is_full, depth=0):
    """An answer as it is sent, with all its fields or with as few as possible."""
    match kind:
        case kinds.Metadata(type=inner) | kinds.UnionType(types=[inner, *_]):
            return sample(inner, is_full, depth)
        case kinds.ListType():
            return [sample(kind.item_type, is_full, depth)] if depth < 5 else []
        case kinds.StructType():
            fields = [each for each in kind.fields if is_full or each.required]
            return {each.encode_name: sample(each.type, is_full, depth + 1) for each in fields}
    return any_value(kind)


def with_defaults(kind, value):
    match kind, value:
        case (kinds.Metadata(type=inner) | kinds.UnionType(types=[inner, *_]), _):
            return with_defaults(inner, value)
        case kinds.ListType(), list():
            return [with_defaults(kind.item_type, item) for item in value]
        case kinds.StructType(), dict():
            return {
                each.name.rstrip("_"): with_defaults(each.type, value[each.encode_name])
                if each.encode_name in value
                else each.default_factory()
                if callable(each.default_factory)
                else each.default
                for each in kind.fields
            }
    return value


def with_valid_choices(kind, value):
    """C# takes any text where the protocol has a few choices, so the program sends "x"."""
    match kind, value:
        case kinds.Metadata(), _:
            return with_valid_choices(kind.type, value)
        case kinds.UnionType(types=[kinds.LiteralType() as choices, *_]), "x":
            return any_value(choices)
        case kinds.LiteralType(), "x":
            return any_value(kind)
    return value


@pytest.mark.parametrize("is_full", [True, False])
async def test_every_op_sends_all_its_fields_and_reads_its_whole_answer(runtime, is_full):
    requests, answers = {}, []
    terms = {"writer": "w", "frame_bytes": 2**20, "frame_requests": 1, "in_flight": 1}

    async def answer_with_samples(socket):
        hello = json.loads(await socket.recv())
        welcome = {"role": "admin", "player": None, "tenant": "t", "terms": terms}
        await socket.send(json.dumps({"id": hello["id"], "ok": welcome}))
        while len(requests) < sum(op.http for op in OPS.values()):
            [request] = json.loads(await socket.recv())
            requests[request["op"]] = request
            answer = sample(kind := kinds.type_info(OPS[request["op"]].answer), is_full)
            answers.append(with_defaults(kind, answer))
            await socket.send(json.dumps({"id": request["id"], "ok": answer}))
        await socket.wait_closed()

    async with serve(
        answer_with_samples, "127.0.0.1", 0, subprotocols=["rankwire.v1.json"]
    ) as mock:
        url = f"http://127.0.0.1:{mock.sockets[0].getsockname()[1]}"
        read = await output_of(run_check(runtime, "EveryOp", url=url))
    assert list(map(json.loads, read)) == answers
    assert requests.keys() == {name for name, op in OPS.items() if op.http}
    for name, request in requests.items():
        fields = {each.encode_name: each.type for each in structs.fields(OPS[name].request)}
        assert request.keys() - {"op", *ENVELOPE} == fields.keys() - ENVELOPE
        assert ("seq" in request) == OPS[name].writes
        given = request.keys() - {"op"}
        parse(
            request | {n: with_valid_choices(kinds.type_info(fields[n]), request[n]) for n in given}
        )
