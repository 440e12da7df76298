"""Ways to fill a store, and to see all that it holds."""

from collections.abc import AsyncIterable, AsyncIterator

from .._contract import FORMAT, Claim, DumpPage, Store


async def contents(dump: AsyncIterable[DumpPage]) -> DumpPage:
    """Returns a dump as one page, in an order that does not depend on the store."""
    pages = [page async for page in dump]
    return DumpPage(
        sorted(row for page in pages for row in page.partitions),
        sorted(row for page in pages for row in page.journal),
        sorted(row for page in pages for row in page.keys),
        min([FORMAT, *(page.format for page in pages)]),
    )


async def dump_of(*pages: DumpPage) -> AsyncIterator[DumpPage]:
    for page in pages:
        yield page


async def reopen(store: Store) -> dict[int, Claim]:
    await store.close()
    await store.open()
    return await store.claim([0, 1])
