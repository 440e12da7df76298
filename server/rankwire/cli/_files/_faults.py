"""Where a row is in its file, and what is wrong with the bad ones."""

from bisect import insort
from collections import defaultdict

from msgspec import Struct

from .._terminal import CliError, printable

_KEPT_MAX = 1000
_SHOWN_MAX = 10


class Place(Struct, frozen=True, order=True, gc=False):
    """The line on which a row starts. `item` numbers a row of JSON that shares its line."""

    line: int
    item: int = 0

    def __str__(self) -> str:
        return f"line {self.line}, item {self.item}" if self.item else f"line {self.line}"


class Faults:
    """Counts the bad rows, and keeps the first error of each of the first 1,000."""

    def __init__(self) -> None:
        self._kept: list[tuple[Place, str]] = []
        self._bitmaps: defaultdict[int, int] = defaultdict(int)  # so that no row counts twice
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, place: Place, message: str) -> None:
        page, bit = divmod(-place.item or place.line, 4096)
        if not self._bitmaps[page] >> bit & 1:
            self._bitmaps[page] |= 1 << bit
            self._count += 1
            insort(self._kept, (place, message))
            del self._kept[_KEPT_MAX:]

    def listing(self, shown_max: int | None = None) -> str:
        lines = [f"  {place}: {printable(message)}" for place, message in self._kept[:shown_max]]
        if unshown := len(self) - len(lines):
            lines.append(f"  and {unshown:,} more")
        return "\n".join(lines)

    def stop_if_any(self) -> None:
        if self:
            raise CliError(
                f"the file has {count(len(self), 'bad row')}, so nothing was imported:\n"
                + self.listing(_SHOWN_MAX)
            )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
