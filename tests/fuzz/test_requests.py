"""Every op in the table, with fields of the right types and odd values, over a real socket."""

import logging

import pytest

from rankwire.protocol import OPS
from tests.support import API_KEY, token, until
from tests.support.fuzz import blaming, cases
from tests.support.odd_requests import CONFIG, OPENING, odd_request

LIMITS = {"rate": 1_000_000, "rate_burst": 1_000_000}


@pytest.mark.parametrize("rng", list(cases(2)))
async def test_each_is_answered_and_the_server_is_none_the_worse(rng, host, start, caplog):
    server = await host(**CONFIG, limits=LIMITS)
    senders = [(API_KEY, "json"), (API_KEY, "msgpack"), (token("1"), "msgpack")]
    wires = [await server.wire(*sender) for sender in senders]
    for request in OPENING:
        await wires[0].ok(**request)
    # These end so much that they wait for the second half.
    drastic = ("clock.set", "bracket.cancel")
    gentle = [op for op in OPS.values() if op.name not in (*drastic, "hello")] * 8
    gentle += [OPS["submit"]] * 50
    mixed = gentle + [OPS[name] for name in drastic] * 8
    ops = rng.sample(gentle, len(gentle)) + rng.sample(mixed, len(mixed))
    accepted = set()

    def crashes():
        return [r for r in caplog.records if r.exc_info or r.levelno >= logging.ERROR]

    for op in [*ops, *[OPS["hello"]] * 15]:  # last, since it can take the sender's rights away
        request = odd_request(rng, op)
        with blaming(request):
            reply = await rng.choices(wires, [3, 3, 1])[0].request(**request)
            assert not crashes()
            if "ok" in reply:
                accepted.add(op.name)
            else:
                assert reply["error"]["code"] not in ("internal", "unavailable", "overloaded")
                assert 10 < len(reply["error"]["message"]) < 2000

    assert len(accepted) > len(OPS) / 2, "too few get past validation for this to show much"
    await until(lambda: not any(group.pending for group in server.runtime.host.groups.values()))
    await server.runtime.close()
    assert (await (await start(**CONFIG)).boards()).boards
    assert not crashes()
