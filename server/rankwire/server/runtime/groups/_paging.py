"""Answers that come a page at a time, and the cursors between the pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from typing import Protocol, TypeVar
from zlib import crc32

from rankwire.protocol import RankwireError, Scopes, page_size

from ..basics import after, check_name, join, past, split, under
from ..calls import Call
from ._group import Host

T = TypeVar("T")

_KEYS_A_READ = 64


def to_cursor(space: bytes, key: bytes | None) -> str | None:
    """Encode a position in a space. The checksum detects a cursor from another list."""
    if key is None:
        return None
    return urlsafe_b64encode(crc32(key, crc32(space)).to_bytes(4) + key).rstrip(b"=").decode()


def from_cursor(space: bytes, cursor: str) -> bytes:
    try:
        key = urlsafe_b64decode(cursor + "==")[4:]
        if to_cursor(space, key) == cursor:
            return key
    except ValueError:
        pass
    raise RankwireError(
        "bad_request",
        "this cursor is not from this list; pass `next` from the page before, as it is",
    )


async def fill_page(
    space: bytes,
    batches: AsyncIterator[dict[bytes, bytes]],
    items_in: Callable[[bytes, bytes], Iterable[T]],
    size: int,
    room_bytes: int,
) -> tuple[list[T], str | None]:
    """Take whole rows until the page is full. The cursor points at the first row left out."""
    page: list[T] = []
    async for rows in batches:
        for key, stored in rows.items():
            if len(page) >= size or room_bytes <= 0:
                return page, to_cursor(space, key)
            page += items_in(key, stored)
            room_bytes -= len(stored)
    return page, None


class Listing(Protocol):
    prefix: str
    limit: int
    cursor: str | None


async def list_scopes(host: Host, call: Call, space: bytes, before: bytes) -> Scopes:
    """Return a page of the scopes in keys that start with `before`, a scope, and NUL or nothing."""
    request, limits = call.request, host.limits
    check_name("prefix", request.prefix, limits.scope_length, may_be_empty=True)
    prefix, limit = before + request.prefix.encode(), page_size(request.limit, limits.top_max)
    start = max(prefix, before + b"\1")  # which skips the scope ""
    if request.cursor:
        start = max(start, from_cursor(space, request.cursor))
    if call.view is not None:
        call.view.depend_on(space)

    scopes: dict[str, None] = {}
    while len(scopes) <= limit:  # a scope may have many keys, so each read skips the rest of them
        rows = await anext(host.reader.pages(space, start, past(prefix), _KEYS_A_READ), None)
        if rows is None:
            return Scopes(list(scopes))
        scopes |= dict.fromkeys(split(key.removeprefix(before))[0] for key in rows)
        start = under(before + next(reversed(scopes)).encode())[1]
    *page, following = list(scopes)[: limit + 1]
    return Scopes(page, to_cursor(space, before + following.encode()))


async def list_names(
    host: Host,
    call: Call,
    request: Listing,
    catalog: bytes,
    declared: Collection[str],
    shows: Callable[[str, bytes | None], bool],
) -> tuple[list[str], str | None]:
    """Return a page of the names that are declared, or are in `catalog` for the caller's tenant.

    `shows` decides whether to list a name. It also gets the stored value, if there is one.
    """
    tenant, limits = call.caller.tenant, host.limits
    check_name("prefix", request.prefix, limits.board_length, may_be_empty=True)
    limit = page_size(request.limit, limits.top_max)
    prefix = join(tenant, request.prefix)
    start = max(prefix, from_cursor(catalog, request.cursor)) if request.cursor else prefix
    if call.view is not None:
        call.view.depend_on(catalog)

    names: set[str] = set()
    reader = await host.reader.across_nodes(catalog, start, past(prefix))
    async for rows in host.read_scheduler.search(call, reader.pages(catalog, start, past(prefix))):
        names.update(name for key in rows if shows(name := split(key)[1], rows[key]))
        if len(names) > limit:
            break
    names.update(n for n in declared if start <= join(tenant, n) < past(prefix) and shows(n, None))
    page = sorted(names)[:limit]
    return page, to_cursor(catalog, after(join(tenant, page[-1])) if len(names) > limit else None)
