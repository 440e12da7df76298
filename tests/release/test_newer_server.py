"""Today's Python client, against what a later release may add to its answers."""

import pytest
from msgspec.structs import replace

from rankwire.protocol import Boards, Reward
from rankwire.server.runtime import Route


class LaterReward(Reward, frozen=True):
    streak: int = 0


@pytest.mark.parametrize("codec", ["json", "msgpack"])
@pytest.mark.parametrize(
    ("later", "read"),
    [
        ({"format": "distance_m"}, {"format": "distance_m"}),
        ({"rewards": [LaterReward(5, [1, 2], streak=3)]}, {"rewards": [Reward(5, [1, 2])]}),
    ],
    ids=["a new choice", "a new field in a shape that requests share"],
)
async def test_an_addition_to_an_answer_is_read(host, codec, later, read):
    server = await host()
    client = await server.client(codec=codec)
    today = await client.boards()
    [board] = today.boards

    async def answer(call, request):
        return replace(today, boards=[replace(board, **later)])

    server.runtime.add_routes([Route(Boards, answer)])
    expected = replace(today, boards=[replace(board, **read)])
    assert await client.boards() == expected
    assert await anext(client.watch(Boards())) == expected
