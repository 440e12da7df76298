"""Where an outbox keeps its writes."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from filelock import FileLock

_LOCK_WAIT_S = 10


class Storage(Protocol):
    """Durable texts, by name. The client calls it on a worker thread."""

    def update(self, name: str, change: Callable[[str], str], /) -> None:
        """Replace a text with what `change` makes of it, so that no other update comes in between.

        A text that does not exist is "". If `change` raises, change nothing, and raise its error.
        """


class FolderStorage:
    """Has one file for each text. Several processes may share the folder.

    The clients in other languages lock in other ways, so their files have other names.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).absolute()

    def update(self, name: str, change: Callable[[str], str], /) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        file = self._folder / f"{sha256(name.encode()).hexdigest()[:32]}-python.json"
        with FileLock(file.with_suffix(".flock"), _LOCK_WAIT_S):
            old = file.read_text("utf-8") if file.exists() else ""
            if (text := change(old)) != old:
                self._replace(file, text)

    def _replace(self, file: Path, text: str) -> None:
        with (draft := file.with_suffix(".draft")).open("w", encoding="utf-8") as stream:
            draft.chmod(0o600)
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
        if os.name == "posix":
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
