"""`rankwire demo`: the real server on a temporary file, with simulated players."""

import asyncio
import secrets
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from rankwire.client import Client
from rankwire.protocol import Top
from rankwire.server._config import load_config

from .._consoles import out
from .._remote import DEFAULT_URL
from .._serve import Host, Port, print_banner, run_server
from .._top import show_live
from ._backend import Backend
from ._cups import SERIES, Organiser
from ._games import Games
from ._past import LateClock, play_the_past
from ._settings import settings

if TYPE_CHECKING:
    from rankwire.server._serve import Serving


def demo(host: Host = None, port: Port = None) -> None:
    """Run a server with example boards and simulated players. Nothing is kept."""
    key, admin_key, clock = secrets.token_urlsafe(24), secrets.token_urlsafe(24), LateClock()

    async def perform(serving: "Serving") -> None:
        async with (
            backend.serving(),
            Client(serving.url, token=key, timeout=60) as client,
            Client(serving.url, token=admin_key, timeout=60) as referee,
            asyncio.TaskGroup() as tasks,
        ):
            games = Games(client)
            await play_the_past(games, clock, serving.runtime)
            organisers = [Organiser(client, referee, games.cast, series) for series in SERIES]
            await asyncio.gather(*(organiser.open_under_way() for organiser in organisers))
            _announce(serving.url)
            if out.is_terminal:
                tasks.create_task(show_live(client, Top("coins", limit=5)))
            for organiser in organisers:
                tasks.create_task(organiser.run())
            await games.run()

    with tempfile.TemporaryDirectory(prefix="rankwire-demo-") as folder, Backend() as backend:
        store = f"sqlite:///{Path(folder, 'demo.db')}"
        config = load_config(settings(key, admin_key, backend.url))
        run_server(config, store, clock, host, port, perform)


def _announce(url: str) -> None:
    print_banner(url, with_link=True, store="a temporary file")
    command = sys.argv[0] if Path(sys.argv[0]).parent.name == "bin" else "rankwire"
    if Path(command).is_relative_to(Path.cwd()):
        command = str(Path(command).relative_to(Path.cwd()))
    flag = "" if url == DEFAULT_URL else f" --url {url}"
    out.print("\nOr try these in another terminal, in this folder. Ctrl-C stops the demo.")
    out.print(f"  {command} top arcade --watch{flag}")
    out.print(
        f"""  {command} call submit '{{"board":"arcade","player":"me","score":99999}}'{flag}"""
    )
    out.print(f"""  curl {url}/v1/top -d '{{"board":"speedrun","limit":3}}'\n""")
