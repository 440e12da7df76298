"""Ascending int64 scores stay exact over the wire, even where a double cannot tell them apart."""

from tests.support import until

EXACT = {"score": "int64", "order": "asc", "keep_submissions": True}
SCORES = {"di": -(2**63), "cy": 2**53, "bo": 2**53 + 1, "ada": 2**63 - 1}  # best first
RANKING = [(player, str(score)) for player, score in SCORES.items()]
PRIZES = [{"ranks": [1, 2], "payload": 1}]
CONFIG = {
    "boards": {
        "b": EXACT | {"season": {"manual": True}, "all_time": True, "rewards": PRIZES},
        "gold": EXACT,
        "silver": EXACT | {"buckets": {"size": 4}},
    },
    "leagues": {"ladder": {"divisions": ["gold", "silver"], "promote": 2}},
}


def ranking(items):
    return [(each["player"], each["score"]) for each in items]


def scores_in(value):
    if isinstance(value, dict):
        yield from [value["score"]] if "score" in value else scores_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from scores_in(item)


async def test_scores_stay_exact_and_in_order_through_every_close(host, receiver):
    config = CONFIG | {"webhooks": [receiver.settings(types=["*.closed"])]}
    wire = await (await host(**config)).wire()
    await wire.ok("tournament.create", tournament="cup", board="b", duration="1h", rewards=PRIZES)
    for player, score in sorted(RANKING):
        await wire.ok("tournament.join", tournament="cup", player=player)
        for target in ({"board": "b"}, {"tournament": "cup"}, {"league": "ladder"}):
            assert (await wire.ok("submit", player=player, score=score, **target))["score"] == score

    server = await host(**config)
    wire, http = await server.wire(codec="msgpack"), await server.http()
    await wire.ok("season.roll", board="b", expected="s1")
    await wire.ok("tournament.close", tournament="cup", force=True)
    moves = (await wire.ok("league.roll", league="ladder", expected="s1"))["moves"]
    assert [move["player"] for move in moves] == ["di", "cy"]

    events = (await wire.ok("events.list"))["events"]
    pages = [each["data"]["grants"] for each in events if each["type"] == "rewards.granted"]
    assert [[grant["player"] for grant in page] for page in pages] == [["di", "cy"]] * 2
    await until(lambda: len(receiver.events) == 4)
    closed = [ranking(each["data"]["entries"]) for each in receiver.events]
    assert sorted(closed) == [[], RANKING, RANKING, RANKING]  # gold was empty

    async def ask(op, **fields):
        return (await http.post(f"/v1/{op}", json=fields)).json()["ok"]

    assert ranking((await ask("top", board="b", season=""))["entries"]) == RANKING
    bucket = await ask("around", league="ladder", season="s1", player="bo")
    assert (bucket["bucket"], ranking(bucket["entries"])) == (1, RANKING)
    for target in ({"board": "b"}, {"tournament": "cup"}, {"board": "silver"}):
        assert ranking((await ask("history", **target))["seasons"][0]["entries"]) == RANKING
    for op in ("player.export", "player.records", "player.submissions"):
        assert set(scores_in(await ask(op, player="bo"))) == {str(2**53 + 1)}


async def test_a_diff_carries_a_change_that_a_double_would_lose(host):
    wire = await (await host(EXACT)).wire()
    for number in range(20):
        await wire.ok("submit", board="b", player=number, score=str(2**62 + 2 * number))
    await wire.ok("subscribe", to="top", board="b", limit=20, diff=True)
    await wire.ok("submit", board="b", player=7, score=str(2**62 + 13))
    push = await wire.push()
    assert push["keep"]
    assert ranking(push["data"]["entries"]) == [("7", str(2**62 + 13))]
