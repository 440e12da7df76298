"""`rankwire demo`: the real server on a temporary file, with simulated players."""

import asyncio
import random
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from rankwire.client import Client, RankwireError
from rankwire.protocol import Top
from rankwire.server._config import load_config
from rankwire.server.runtime import SystemClock

from ._remote import DEFAULT_URL
from ._secrets import API_KEY, ensure_secret
from ._serve import Host, Port, print_banner, run_server
from ._terminal import err, out
from ._top import show_live

if TYPE_CHECKING:
    from rankwire.server._serve import Serving

_BOARDS = {
    "arcade": {"title": "Arcade", "ties": "earliest", "submit": "player", "public": True},
    "coins": {"title": "Coins", "operator": "increment", "ranks": "competition", "public": True},
    "speedrun": {"title": "Speedrun", "order": "asc", "format": "time_ms", "public": True},
}
_MOODS = "Brisk Calm Daring Eager Fierce Gentle Hasty Jolly Keen Lucky".split()  # noqa: SIM905
_ANIMALS = "Badger Crane Dingo Ferret Gecko Heron Lynx Otter".split()  # noqa: SIM905
_GAMES_A_SECOND = 20


def demo(host: Host = None, port: Port = None) -> None:
    """Run a server with example boards and simulated players. Nothing is kept."""
    with tempfile.TemporaryDirectory(prefix="rankwire-demo-") as folder:
        store = f"sqlite:///{Path(folder, 'demo.db')}"
        run_server(load_config({"boards": _BOARDS}), store, SystemClock(), host, port, _perform)


async def _perform(serving: "Serving") -> None:
    url = serving.url
    print_banner(url, boards=", ".join(_BOARDS), store="a temporary file")
    command = sys.argv[0] if Path(sys.argv[0]).parent.name == "bin" else "rankwire"
    if Path(command).is_relative_to(Path.cwd()):
        command = str(Path(command).relative_to(Path.cwd()))
    flag = "" if url == DEFAULT_URL else f" --url {url}"
    out.print("\nTry these in another terminal, in this folder. Ctrl-C stops the demo.")
    out.print(f"  {command} top arcade --watch{flag}")
    out.print(
        f"""  {command} call submit '{{"board":"arcade","player":"me","score":9999}}'{flag}"""
    )
    out.print(f"""  curl {url}/v1/top -d '{{"board":"speedrun","limit":3}}'\n""")
    async with Client(url, token=ensure_secret(API_KEY)) as client, asyncio.TaskGroup() as tasks:
        if out.is_terminal:
            tasks.create_task(show_live(client, Top("coins")))
        await _play(client)


async def _play(client: Client) -> None:
    skills = {f"{mood} {animal}": random.uniform(0.7, 1) for mood in _MOODS for animal in _ANIMALS}
    while True:
        name = random.choice(list(skills))
        skills[name] += random.uniform(0, 0.02)  # practice keeps the records falling
        form, player = skills[name] * random.uniform(0.6, 1), name.lower().replace(" ", "-")
        try:
            await asyncio.gather(
                client.submit("arcade", round(5000 * form), player, name),
                client.submit("coins", random.randint(1, 50), player, name),
                client.submit("speedrun", round(45_000 + 30_000 / form), player, name),
            )
        except RankwireError as error:
            err.print(f"A simulated player was refused: {error}")
        await asyncio.sleep(1 / _GAMES_A_SECOND)
