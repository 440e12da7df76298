"""Console links and sessions work across several nodes."""

import asyncio

from rankwire.server.gateway import sign_link
from tests.gateway.test_console_access import refusal_of, sign_in, sign_out
from tests.support import API_KEY


async def test_a_link_works_on_one_node_and_a_sign_out_on_all(join):
    nodes, link = [await join({}), await join({})], sign_link(API_KEY)
    answers = await asyncio.gather(*(sign_in(node, link) for node in nodes * 2))
    [by_link] = [answer["token"] for answer in answers if "token" in answer]
    sessions = [by_link, (await sign_in(nodes[0], API_KEY))["token"]]

    for session, (one, other) in zip(sessions, [nodes, nodes[::-1]], strict=True):
        wire = await other.wire(session)
        assert await sign_out(one, session) == 200
        assert "signed out" in (await refusal_of(other, session))["message"]
        assert await wire.close_code() == 4401

    late = await join({})
    assert "used already" in (await sign_in(late, link))["message"]
    for session in sessions:
        assert "signed out" in (await refusal_of(late, session))["message"]
