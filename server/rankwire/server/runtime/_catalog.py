"""Which table of the config a name falls under, and listing the names in use."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Protocol

from rankwire.protocol._requests import page_size

from ._call import Call
from ._keys import after, join, past, split
from ._limits import check_name
from ._paging import from_cursor, to_cursor

if TYPE_CHECKING:
    from ._runtime import Runtime


def matcher(pattern: str) -> re.Pattern[str]:
    """`*` stands for any text, and every other character for itself."""
    first, *rest = map(re.escape, pattern.split("*"))
    # Atomic groups take the earliest match of each middle part, so nothing backtracks far.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""))


class Families:
    def __init__(self, tables: Mapping[str, Collection[str] | None]) -> None:
        """`tables` gives the members of each family that lists them."""
        # The most specific first: more fixed characters, then a longer fixed start.
        patterns = sorted(
            (pattern for pattern in tables if "*" in pattern),
            key=lambda pattern: (-len(pattern.replace("*", "")), -pattern.index("*")),
        )
        self._families = [
            (pattern, matcher(pattern), None if names is None else frozenset(names))
            for pattern in patterns
            for names in [tables[pattern]]
        ]
        self._exact = {name for name in tables if "*" not in name}
        self.declared = sorted(self._exact.union(*(names or () for _, _, names in self._families)))

    def table_for(self, name: str) -> str | None:
        if name in self._exact:
            return name
        for pattern, regex, names in self._families:
            if regex.fullmatch(name) if names is None else name in names:
                return pattern
        return None


class Listing(Protocol):
    prefix: str
    limit: int
    cursor: str | None


async def list_names(
    runtime: "Runtime",
    call: Call,
    request: Listing,
    catalog: bytes,
    declared: Collection[str],
    shows: Callable[[str, bytes | None], bool],
) -> tuple[list[str], str | None]:
    """A page of the names that are declared, or stored in `catalog` under the caller's tenant.

    `shows` is given each name, with its stored value if it was found there.
    """
    tenant, limits = call.caller.tenant, runtime.limits
    check_name("prefix", request.prefix, limits.board_length, may_be_empty=True)
    limit = page_size(request.limit, limits.top_max, default=limits.top_max)
    prefix = join(tenant, request.prefix)
    start = max(prefix, from_cursor(catalog, request.cursor)) if request.cursor else prefix
    if call.view is not None:
        call.view.depend_on(catalog)

    names: set[str] = set()
    reader = await runtime.wide(catalog, start, past(prefix))
    async for rows in reader.rows(catalog, start, past(prefix)):
        names.update(name for key in rows if shows(name := split(key)[1], rows[key]))
        if len(names) > limit:
            break
    names.update(n for n in declared if start <= join(tenant, n) < past(prefix) and shows(n, None))
    page = sorted(names)[:limit]
    return page, to_cursor(catalog, after(join(tenant, page[-1])) if len(names) > limit else None)
