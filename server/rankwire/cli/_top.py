"""`rankwire top`."""

import asyncio
from typing import Annotated

import typer
from rich import box
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rankwire.client import Client
from rankwire.protocol import Entry, Page, Top

from ._consoles import out
from ._remote import DEFAULT_URL, Described, Season, Tenant, Tournament, Url, connect, describe
from ._terminal import print_json, printable


def top(
    board: str,
    limit: Annotated[int, typer.Option(help="How many entries.")] = 10,
    offset: Annotated[int, typer.Option(min=0, help="How many to skip.")] = 0,
    season: Season = None,
    scope: Annotated[str | None, typer.Option(help="A scope, such as a country.")] = None,
    tournament: Tournament = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON an answer.")] = False,
    url: Url = DEFAULT_URL,
    tenant: Tenant = None,
) -> None:
    """Show the top of a board."""
    request = Top(board, limit, offset, season=season, scope=scope, tournament=tournament)

    async def main() -> None:
        async with connect(url, tenant) as client:
            if as_json and watch:
                async for page in client.watch(request):
                    print_json(page)
            elif as_json:
                print_json(await client.call(request))
            elif watch:
                await show_live(client, request)
            else:
                info = await describe(client, board, tournament)
                out.print(_table(info, await client.call(request), None), soft_wrap=False)

    asyncio.run(main())


async def show_live(client: Client, request: Top) -> None:
    info = await describe(client, request.board, request.tournament)
    before = None
    with Live(console=out, auto_refresh=False) as live:
        async for page in client.watch(request):
            if out.is_terminal:
                live.update(_table(info, page, before), refresh=True)
            else:
                out.print(_table(info, page, before), soft_wrap=False)
            before = page


def _table(info: Described, page: Page, before: Page | None) -> Table:
    title = f"{info.title} ({page.season})" if page.season else info.title
    table = Table(
        title=Text(printable(title), "bold"),
        caption=f"{page.total:,} player{'' if page.total == 1 else 's'}",
        box=box.SIMPLE_HEAD,
        min_width=36,
    )
    subscores = any(entry.subscore for entry in page.entries)
    table.add_column("Rank", justify="right", no_wrap=True)
    table.add_column("Player", overflow="fold")
    table.add_column("Score", justify="right", no_wrap=True)
    if subscores:
        table.add_column("Subscore", justify="right", no_wrap=True)
    if before is not None:
        table.add_column("", width=4)
    ranks_before = {entry.player: entry.rank for entry in before.entries} if before else {}
    for entry in page.entries:
        cells = [str(entry.rank), printable(entry.name or entry.player), _score(info, entry)]
        if subscores:
            cells.append(f"{entry.subscore:,}")
        row = [Text(cell) for cell in cells]
        if before is not None:
            row.append(_movement(ranks_before.get(entry.player), entry.rank))
        table.add_row(*row)
    return table


def _score(info: Described, entry: Entry) -> str:
    score = int(entry.score) if isinstance(entry.score, str) else entry.score
    if info.format == "points":
        return f"{score:,}"
    seconds, ms = divmod(abs(round(score)), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    lead = f"{hours}:{minutes:02}" if hours else minutes
    return f"{'-' if score < 0 else ''}{lead}:{seconds:02}.{ms:03}"


def _movement(was: int | None, now: int) -> Text:
    if was is None:
        return Text("new", "green")
    if was == now:
        return Text()
    return Text(f"▲{was - now}", "green") if was > now else Text(f"▼{now - was}", "red")
