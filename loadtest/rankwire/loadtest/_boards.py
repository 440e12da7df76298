"""Fills a test's boards, compares them with the acknowledged writes, and removes them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Protocol, TypeVar

from rankwire.protocol import (
    IMPORT_ROWS_MAX,
    DeleteBoard,
    Import,
    ImportRow,
    RankwireError,
    Request,
    Status,
    Top,
)

from ._plan import Layout, LoadTestError
from ._tally import AckedWrites

A = TypeVar("A")

_AT_ONCE = 16
_FAULTS_SHOWN = 5


class Api(Protocol):
    """A client, or the engine."""

    async def call(self, request: Request[A], /) -> A: ...


async def seed(api: Api, layout: Layout, advance: Callable[[int], None] = lambda n: None) -> None:
    def requests() -> Iterable[Import]:
        for first in range(layout.boards):
            slots = range(first, layout.entries, layout.boards)
            for start in range(0, len(slots), IMPORT_ROWS_MAX):
                rows = [
                    ImportRow(
                        player := layout.player(slot), layout.first_score(slot), player.upper()
                    )
                    for slot in slots[start : start + IMPORT_ROWS_MAX]
                ]
                yield Import(layout.board(first), "seed", start, rows)

    async def send(request: Import) -> None:
        if refusals := (await api.call(request)).refusals:
            raise LoadTestError(f"the server refused a test record: {refusals[0].message}")
        advance(len(request.rows))

    await each(send, requests())


async def verify(api: Api, layout: Layout, acked: AckedWrites) -> list[str]:
    """Return the problems found. A write that was lost or applied twice shows in `submits`."""
    faults: list[str] = []

    async def check_board(first: int) -> None:
        board, seen, above = layout.board(first), 0, None
        async for entry in _entries(api, board):
            slot, seen = layout.slot(entry.player), seen + 1
            expected = acked.scores.get(slot, layout.first_score(slot)), 1 + acked.submits[slot]
            maybe_applied = 0 < entry.submits - expected[1] <= acked.unsure[slot]
            if (entry.score, entry.submits) != expected and not maybe_applied:
                faults.append(
                    f"{entry.player} has a score of {entry.score} after {entry.submits} submits, "
                    f"but {expected[0]} after {expected[1]} was acknowledged"
                )
            if entry.rank != seen or (above is not None and entry.score > above):
                faults.append(f"{entry.player} is out of order on {board}")
            above = entry.score
        if seen != (size := len(range(first, layout.entries, layout.boards))):
            faults.append(f"{board} has {seen:,} entries instead of {size:,}")

    await each(check_board, range(layout.boards))
    if len(faults) > _FAULTS_SHOWN:
        faults[_FAULTS_SHOWN:] = [f"and {len(faults) - _FAULTS_SHOWN:,} more"]
    return acked.faults + faults


async def remove(api: Api, layout: Layout) -> None:
    async def remove_board(first: int) -> None:
        while True:  # until no write of an interrupted test is still on its way
            await api.call(DeleteBoard(layout.board(first)))
            if not await total_once_purged(layout.board(first)):
                return

    async def total_once_purged(board: str) -> int:
        while True:
            try:
                return (await api.call(Top(board))).total
            except RankwireError as error:
                if not error.retry:
                    raise
                await api.call(Status(brief=True))  # a long purge is fine while the server answers

    await each(remove_board, range(layout.boards), at_once=256)


async def _entries(api: Api, board: str) -> AsyncIterator[Any]:
    cursor = None
    while True:
        page = await api.call(Top(board, 1000, cursor=cursor))
        for entry in page.entries:
            yield entry
        if (cursor := page.next) is None:
            return


async def each(
    work: Callable[[A], Awaitable[None]], items: Iterable[A], at_once: int = _AT_ONCE
) -> None:
    """Starts the items in order, a few at a time."""
    iterator = iter(items)

    async def labour() -> None:
        for item in iterator:
            await work(item)

    tasks = [asyncio.create_task(labour()) for _ in range(at_once)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
