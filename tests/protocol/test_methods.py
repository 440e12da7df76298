import inspect
import pydoc

from rankwire.client import BlockingClient


async def test_help_shows_a_methods_fields_and_what_it_does(start):
    engine = await start()
    assert list(inspect.signature(engine.league_me).parameters)[:2] == ["league", "player"]
    for subject in engine.league_me, BlockingClient:
        text = pydoc.render_doc(subject, renderer=pydoc.plaintext)
        assert "league_me(" in text
        assert "Where a player stands" in text
