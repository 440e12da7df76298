"""`rankwire backup` and `rankwire restore`. They work on the store, and need no server."""

import asyncio
import os
import tempfile
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import typer
from rich.filesize import decimal

from rankwire.server.runtime import decode_entry
from rankwire.server.store import (
    DumpPage,
    EmbeddedStore,
    MemoryStore,
    SqliteStore,
    Store,
    read_backup,
    store_at,
    write_backup,
)

from ._consoles import err, out
from ._serve import ConfigFile, StoreUrl, settings_in
from ._terminal import CliError, printable


def backup(
    file: Annotated[Path, typer.Argument(help="The backup to write.")],
    store: StoreUrl = None,
    config: ConfigFile = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Copy the store, as it is at one moment, to a file. The server may be running."""
    source = _lasting_store(store or settings_in(config).server.store)
    _check_destination(file, source, force)
    dump = _Dump(source.dump)

    async def write(target: IO[bytes]) -> None:
        async with aclosing(dump.pages()) as pages:
            await write_backup(target, pages)

    try:
        with err.status("Backing up"), _appearing_whole(file, force) as target:
            asyncio.run(write(target))
    except OSError as error:
        raise CliError(f"cannot write {file}: {error.strerror}; no backup was made") from None
    out.print(printable(f"Backed up {dump.contents} from {source} to {file}."))


def restore(
    source: Annotated[str, typer.Argument(help="A backup file, or the URL of another store.")],
    store: StoreUrl = None,
    config: ConfigFile = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only read all of SOURCE, and report any damage.")
    ] = False,
) -> None:
    """Fill a new store from a backup, or from another store."""
    is_store = "://" in source
    dump = _Dump(_lasting_store(source).dump if is_store else partial(read_backup, Path(source)))
    target = None if check else _lasting_store(store or settings_in(config).server.store)

    async def load(into: Store) -> None:
        async with aclosing(dump.pages()) as pages:
            await into.load(pages)

    with err.status("Checking"):  # first, so that a bad source leaves the target as it is
        asyncio.run(dump.check())
    if target is None:
        out.print(f"No damage found in {dump.contents}.")
        return
    with err.status("Restoring"):
        asyncio.run(load(target))
    out.print(f"Restored {dump.contents}.")


class _Dump:
    """Passes on the pages of a dump. It adds up their size, and checks that entries decode."""

    def __init__(self, read: Callable[[], AsyncGenerator[DumpPage, None]]) -> None:
        self._read = read
        self.contents = ""  # the size in words, once all pages have passed

    async def pages(self) -> AsyncGenerator[DumpPage, None]:
        size = 0
        async with aclosing(self._read()) as pages:
            async for page in pages:
                for partition, _, entry in page.journal:
                    decode_entry(partition, entry)
                size += sum(len(entry) for _, _, entry in page.journal)
                size += sum(len(key) + len(value) for _, key, value in page.keys)
                yield page
        self.contents = decimal(size)

    async def check(self) -> None:
        async for _ in self.pages():
            pass


def _lasting_store(url: str) -> Store:
    store = store_at(url)
    if isinstance(store, MemoryStore):
        raise CliError(
            "a memory store is out of reach of other processes; "
            "name one that lasts, such as sqlite:///rankwire.db"
        )
    return store


def _check_destination(file: Path, source: Store, force: bool) -> None:
    if isinstance(source, SqliteStore | EmbeddedStore):
        own = [
            f"{source.path}{suffix}"
            for suffix in ("", "-wal", "-shm", "-progress", "-journal", ".lock")
        ]
        if (path := os.path.realpath(file)) in own or path.startswith(f"{source.path}-image-"):
            raise CliError(f"{file} is part of the store itself; name another file")
    if os.path.lexists(file):
        if not os.path.isfile(file):  # noqa: PTH113 (it never raises)
            raise CliError(f"{file} is not a plain file; name one, such as monday.backup")
        if not force:
            raise _already_there(file)


def _already_there(file: Path) -> CliError:
    return CliError(f"{file} is already there; name another file, or replace it with --force")


@contextmanager
def _appearing_whole(path: Path, replace: bool) -> Iterator[IO[bytes]]:
    """Opens a file that only its owner can read. It gets its name once it is all on disk."""
    descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        if replace:
            draft.replace(path)
        else:
            _name_unless_taken(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _name_unless_taken(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)  # unlike a rename, this never replaces
    except OSError:  # the name is taken, or the file system has no links
        if os.path.lexists(path):
            raise _already_there(path) from None
        draft.rename(path)
