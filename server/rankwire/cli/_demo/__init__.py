"""`rankwire demo`: the real server on a temporary file, with simulated players."""

import asyncio
import secrets
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from rankwire.client import Client
from rankwire.protocol import Top
from rankwire.server.config import load_config

from .._consoles import out
from .._remote import DEFAULT_URL
from .._serve import Host, Port, print_banner, run_server
from .._top import show_live
from ._brackets import SERIES, BracketRunner
from ._games import Games, LateClock, create_history
from ._settings import settings
from ._webhook_receiver import WebhookReceiver

if TYPE_CHECKING:
    from rankwire.server.serving import Serving


def demo(host: Host = None, port: Port = None) -> None:
    """Run a server with example boards and simulated players. Nothing is kept."""
    key, admin_key, clock = secrets.token_urlsafe(24), secrets.token_urlsafe(24), LateClock()

    async def simulate(serving: "Serving") -> None:
        async with (
            receiver.serving(),
            Client(serving.url, token=key, timeout=60) as client,
            Client(serving.url, token=admin_key, timeout=60) as admin,
            asyncio.TaskGroup() as tasks,
        ):
            games = Games(client)
            await create_history(games, clock, serving.runtime)
            runners = [BracketRunner(client, admin, games.players, series) for series in SERIES]
            await asyncio.gather(*(runner.open_under_way() for runner in runners))
            _announce(serving.url)
            if out.is_terminal:
                tasks.create_task(show_live(client, Top("coins", limit=5)))
            for runner in runners:
                tasks.create_task(runner.run())
            await games.run()

    with (
        tempfile.TemporaryDirectory(prefix="rankwire-demo-") as folder,
        WebhookReceiver() as receiver,
    ):
        store = f"sqlite:///{Path(folder, 'demo.db')}"
        config = load_config(settings(key, admin_key, receiver.url))
        run_server(config, store, clock, host, port, simulate)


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
