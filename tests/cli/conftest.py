"""Runs `rankwire import` and `export` in this process, which is quick, against a real server."""

from contextlib import ExitStack
from itertools import count

import pytest
import typer
from typer.testing import CliRunner

from rankwire.cli._failure import explain
from rankwire.cli._transfer import export, import_file
from rankwire.client import BlockingClient
from tests.support import API_KEY
from tests.support.processes import Site

_tenants = count()


class Desk:
    """A tenant of its own, a client of it, and the commands."""

    def __init__(self, site, folder, client_stack):
        self.folder, self.tenant = folder, f"t{next(_tenants)}"
        self.api = client_stack(BlockingClient(site.url, token=API_KEY, tenant=self.tenant))
        self._env = {"RANKWIRE_URL": site.url, "RANKWIRE_API_KEY": API_KEY, "COLUMNS": "200"}

    def run(self, command, *args, fails=False, stdin=None):
        """Returns all that it printed."""
        app = typer.Typer()
        app.command()({"import": import_file, "export": export}[command])
        args = [*map(str, args), "--tenant", self.tenant]
        result = CliRunner().invoke(app, args, stdin, self._env)
        if result.exception is not None and not explain(result.exception):
            raise result.exception
        assert (result.exception is not None) == fails, (result.output, result.exception)
        return f"{result.output}{result.exception or ''}"

    def load(self, content, *flags, name="scores.csv", fails=False):
        (self.folder / name).write_text(content, "utf-8")
        return self.run("import", self.folder / name, *flags, fails=fails)

    def scores(self, board="", **where):
        top = self.api.metric_top if "metric" in where else self.api.top
        page = top(**({"board": board} if board else {}), limit=1000, **where)
        return {entry.player: entry.score for entry in page.entries}


@pytest.fixture(scope="module")
def module_site(request, tmp_path_factory):
    """A server with the module's `CONFIG`."""
    site = Site(tmp_path_factory.mktemp("site"))
    try:
        clock = getattr(request.module, "CLOCK", None)
        yield site.configure(request.module.CONFIG).start(*["--clock", clock] * bool(clock))
    finally:
        site.close()


@pytest.fixture
def new_desk(module_site, tmp_path):
    with ExitStack() as stack:
        yield lambda: Desk(module_site, tmp_path, stack.enter_context)


@pytest.fixture
def desk(new_desk):
    return new_desk()
