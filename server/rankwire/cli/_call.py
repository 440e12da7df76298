"""`rankwire call`."""

import asyncio
import os
import sys
from typing import Annotated, Any

import typer

from rankwire.protocol import JSON, find_op, parse

from ._remote import DEFAULT_URL, Tenant, Url, connect
from ._terminal import CliError, print_json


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

    print_json(asyncio.run(main()), indent=2)
