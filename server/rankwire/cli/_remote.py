"""What the commands that talk to a server share."""

from typing import Annotated

import typer

from rankwire.client import Client
from rankwire.protocol import BoardInfo, TournamentState

from ._secrets import find_api_key

DEFAULT_URL = "http://127.0.0.1:7400"

Url = Annotated[str, typer.Option(envvar="RANKWIRE_URL", help="The server: http:// or ws://.")]
Tenant = Annotated[str | None, typer.Option(help="Act in this tenant (the root key may pick any).")]
Season = Annotated[str | None, typer.Option(help="A season key; the current one if left out.")]
Tournament = Annotated[str | None, typer.Option(help="A tournament of the board, in its place.")]

Described = BoardInfo | TournamentState


def connect(url: str, tenant: str | None) -> Client:
    """A client with the API key from the environment or the secrets file."""
    return Client(url, token=find_api_key(), tenant=tenant, timeout=60)


async def describe(client: Client, board: str, tournament: str | None) -> Described:
    """A tournament keeps the rules that it began with, though its board changes or goes."""
    if tournament is not None:
        return await client.tournament_status(tournament, board=board)
    [info] = (await client.boards(board)).boards
    return info
