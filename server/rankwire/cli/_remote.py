"""`call` and `reload`, and the options and helpers of all commands that talk to a server."""

import asyncio
import os
import sys
from typing import Annotated, Any

import typer

from rankwire.client import Client
from rankwire.protocol import (
    JSON,
    BoardInfo,
    RankwireError,
    Reloaded,
    TournamentState,
    find_op,
    parse,
)

from ._secrets import find_api_key
from ._terminal import CliError, print_json, printable

DEFAULT_URL = "http://127.0.0.1:7400"

Url = Annotated[str, typer.Option(envvar="RANKWIRE_URL", help="The server: http:// or ws://.")]
Tenant = Annotated[str | None, typer.Option(help="Act in this tenant (the root key may pick any).")]
Season = Annotated[str | None, typer.Option(help="A season key; the current one if left out.")]
Tournament = Annotated[str | None, typer.Option(help="A tournament of the board, in its place.")]

Described = BoardInfo | TournamentState


def connect(url: str, tenant: str | None) -> Client:
    """Make a client with the API key from the environment or the secrets file."""
    return Client(url, token=find_api_key(), tenant=tenant, timeout=60)


async def describe(client: Client, board: str, tournament: str | None) -> Described:
    """Get a ranking's rules. A tournament keeps its own, even if its board has changed."""
    if tournament is not None:
        return await client.tournament_status(tournament, board=board)
    [info] = (await client.boards(board)).boards
    return info


def call(
    op: Annotated[str, typer.Argument(help="Such as submit, rank or boards.")],
    fields: Annotated[
        str, typer.Argument(metavar="[JSON]", help="Its fields; - reads standard input.")
    ] = "{}",
    url: Url = DEFAULT_URL,
    tenant: Tenant = None,
) -> None:
    """Send any op, and print its answer as JSON."""
    if not find_op(op).http:
        raise CliError(f"{op} needs a lasting connection; try `rankwire top BOARD --watch`")
    message = JSON.decode(sys.stdin.buffer.read() if fields == "-" else os.fsencode(fields))
    if not isinstance(message, dict):
        raise CliError("""the fields are a JSON object, such as '{"board": "arcade"}'""")
    request = parse(message | {"op": op})

    async def main() -> Any:
        async with connect(url, tenant) as client:
            return await client.call(request)

    print_json(asyncio.run(main()), indented=True)


def reload(url: Url = DEFAULT_URL) -> None:
    """Make a running server, with all its nodes, apply its config file."""

    async def main() -> Reloaded:
        async with connect(url, None) as client:
            try:
                return await client.config_reload()
            except RankwireError as error:
                raise (CliError(error.message) if error.code == "conflict" else error) from None

    answer = asyncio.run(main())
    where = f" on {len(answer.nodes)} nodes" if len(answer.nodes) > 1 else ""
    print(f"Reloaded the config{where}{':' if answer.changes else '. Nothing has changed.'}")
    for each in answer.changes:
        keys = f" ({', '.join(each.keys)})" if each.keys else ""
        print(printable(f"  {each.change:<8} {each.setting}{keys}"))
    if answer.needs_restart:
        print(f"These need a restart: {', '.join(answer.needs_restart)}")
