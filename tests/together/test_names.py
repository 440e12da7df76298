"""Features that hold several players handle each player's id and name correctly."""

from rankwire.protocol import Teammate


async def test_a_name_that_was_ruled_outlasts_the_one_in_a_prepared_match(start):
    engine = await start(ratings={"p": {}})
    await engine.player_rename("ada", "Ada")
    await engine.rating_prepare("p", "m", [[Teammate("ada", name="rude")], ["bo"]])
    [match] = (await engine.rating_pending("p")).matches
    assert [mate.name for [mate] in match.teams] == ["Ada", None]


async def test_an_export_leaves_out_an_opponent_whose_id_was_sent_as_an_integer(start):
    engine = await start()
    await engine.bracket_create("cup", "single", [7, 8])
    await engine.bracket_report("cup", "W1-1", 8)
    await engine.bracket_resolve("cup", "W1-1", winner=7, scores={"7": 2, "8": 1})
    for player, winner in ((7, 7), (8, None)):
        audit = (await engine.player_export(player)).data["audit"]
        [entry] = [each for each in audit if each["op"] == "bracket.resolve"]
        assert entry["details"]["winner"] == winner
