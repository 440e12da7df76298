"""What finding a player by name costs, among few and among many."""

import random
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from statistics import mean
from time import monotonic

from rankwire.client import Client
from rankwire.protocol import IMPORT_ROWS_MAX, Import, ImportRow

from .._boards import each
from .._plan import LoadTestError
from ._table import Row, Scale, compare, figure
from ._testbeds import Rankwire, rankwire

_TABLES = """
read_rate = 1e9

[boards."*"]
public = true
"""
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiouéø"]


def _name(player: int) -> str:
    rng = random.Random(player)
    return " ".join("".join(rng.choices(_SYLLABLES, k=size)).title() for size in (2, 3))


async def search(scale: Scale) -> AsyncIterator[Row]:
    sizes = scale.of(1_000_000), scale.of(100_000)
    async with AsyncExitStack() as stack:
        admins, spectators, filled_s = [], [], []
        for size in sizes:
            ours = await stack.enter_async_context(rankwire(tables=_TABLES))
            filled_s.append(await _fill(ours, size))
            admins.append(ours.client)
            spectators.append(await stack.enter_async_context(Client(ours.target.url)))
        for who, clients, board in (
            ("an admin, in a tenant of", admins, ""),
            ("a spectator, on a board of", spectators, "everyone"),
            ("a spectator, on a board with a tenth of", spectators, "tenth"),
        ):
            turns = (
                partial(_ms_a_search, *pair, board, scale)
                for pair in zip(clients, sizes, strict=True)
            )
            many, few = await scale.medians(*turns)
            measure = f"`player.search` by {who} {sizes[0]:,} players"
            yield compare(measure, " ms", many, f"{sizes[1]:,}", few, "≤", 3)
    yield Row(f"Importing those {sizes[0]:,} players", figure(filled_s[0][0], " s"))
    yield Row("Until their names are all in the index", figure(filled_s[0][1], " s"))


async def _fill(testbed: Rankwire, players: int) -> tuple[float, float]:
    """Return the seconds until the scores are stored, and until the directory is complete."""

    async def send(board: str, members: range, start: int) -> None:
        rows = [ImportRow(n, n, _name(n)) for n in members[start : start + IMPORT_ROWS_MAX]]
        await testbed.client.call(Import(board, "seed", start, rows))

    began = monotonic()
    for board, members in (("everyone", range(players)), ("tenth", range(0, players, 10))):
        await each(partial(send, board, members), range(0, len(members), IMPORT_ROWS_MAX))
    stored = monotonic()
    await testbed.finish_jobs()
    indexed = monotonic()
    await testbed.checkpoint()
    return stored - began, indexed - began


async def _ms_a_search(client: Client, players: int, board: str, scale: Scale) -> float:
    """Each text is the start of a word of a player who is on both boards."""
    times_ms, ends = list[float](), monotonic() + scale.seconds / 2
    while not times_ms or monotonic() < ends:
        word = random.choice(_name(random.randrange(0, players, 10)).split())
        text, began = word[: random.randint(2, len(word))], monotonic()
        if not (await client.player_search(text, board)).players:
            raise LoadTestError(f"a search for {text!r} found nobody")
        times_ms.append(1000 * (monotonic() - began))
    return mean(times_ms)
