"""Finds the store that a URL names, among Rankwire's own and those of other packages."""

import re
from importlib.metadata import EntryPoint, entry_points

from ._contract import Store, StoreError
from ._memory import MemoryStore
from .sqlite import SqliteStore

ENTRY_POINT_GROUP = "rankwire.stores"

_REDIS_SCHEMES = [
    name + kind
    for name in ("redis", "rediss", "valkey", "valkeys")
    for kind in ("", "+sentinel", "+cluster")
]

# By scheme: the function that makes the store, and the extra that installs its driver.
_OWN = {
    **dict.fromkeys(("postgresql", "postgres"), ("postgres:postgres_store", "postgresql")),
    **dict.fromkeys(("mysql", "mariadb"), ("mysql:mysql_store", "mysql")),
    **dict.fromkeys(_REDIS_SCHEMES, ("redis:redis_store", "redis")),
    "libsql": ("embedded:libsql_store", "libsql"),
    "turso": ("embedded:turso_store", "turso"),
}


def store_at(url: str) -> Store:
    """Returns the store that a URL names, unopened. It imports a driver only when needed."""
    if url in ("memory", "memory:", "memory://", "sqlite:///:memory:"):
        return MemoryStore()
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return SqliteStore(path)
    scheme = url.partition("://")[0] if "://" in url else ""
    if scheme in _OWN:
        target, extra = _OWN[scheme]
        own = EntryPoint(scheme, f"{__package__}.{target}", ENTRY_POINT_GROUP)
        return _make(own, url, f"install it: pip install 'rankwire[{extra}]'")
    added = entry_points(group=ENTRY_POINT_GROUP)
    if len(found := {each.value: each for each in added if each.name == scheme}) > 1:
        raise StoreError(f"{' and '.join(sorted(found))} both offer {scheme}://; uninstall one")
    for each in found.values():
        return _make(each, url, f"install what {each.module} depends on")
    shown = re.sub(r"(?s)(:/*|[=@]).+", r"\1...", url)  # the rest may hold a password
    more = "".join(f"{name}://..., " for name in sorted(added.names))
    raise StoreError(
        f"cannot use the store {shown!r}; give sqlite:///rankwire.db, sqlite:////absolute/path.db, "
        f"postgresql://host/database, mysql://user@host/database, redis://host, {more}or memory://"
    )


def _make(entry_point: EntryPoint, url: str, remedy: str) -> Store:
    try:
        store = entry_point.load()(url)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        raise StoreError(f"this store needs the module {package}; {remedy}") from None
    if not isinstance(store, Store):
        kind = type(store).__name__
        raise StoreError(f"{entry_point.value} gave a {kind}, not a Store; tell its authors")
    return store
