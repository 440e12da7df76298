import inspect
import pydoc
import runpy

from rankwire.client import BlockingClient
from rankwire.protocol import OPS, Methods
from tests.support import ROOT


def test_the_exports_and_methods_are_current():
    for path, source in runpy.run_path(ROOT / "protocol/make_exports.py")["generate"]().items():
        assert path.read_text("utf-8") == source, "run `make docs`"


def test_each_op_has_a_method_that_sends_its_request():
    class Recorder(Methods):
        def call(self, request):
            return request

    for op in (op for op in OPS.values() if op.http):
        method = getattr(
            Recorder(), "import_" if op.name == "import" else op.name.replace(".", "_")
        )
        parameters = inspect.signature(method).parameters
        assert type(method(**dict.fromkeys(parameters))) is op.request


async def test_help_shows_a_methods_fields_and_what_it_does(start):
    engine = await start()
    assert list(inspect.signature(engine.league_me).parameters)[:2] == ["league", "player"]
    for subject in engine.league_me, BlockingClient:
        text = pydoc.render_doc(subject, renderer=pydoc.plaintext)
        assert "league_me(" in text
        assert "Get a player's division" in text
