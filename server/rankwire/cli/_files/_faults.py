"""Bad rows, gathered so that one run reports them all."""

import heapq

from msgspec import Struct

from .._terminal import CliError, printable

_SHOWN_MAX = 10


class Place(Struct, frozen=True, order=True, gc=False):
    """The physical line on which a row starts. `item` tells apart rows that share a line."""

    line: int
    item: int = 0

    def __str__(self) -> str:
        return f"line {self.line}, item {self.item}" if self.item else f"line {self.line}"


class Faults:
    """The first fault of each bad row."""

    def __init__(self) -> None:
        self._messages: dict[Place, str] = {}

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, place: Place, message: str) -> None:
        self._messages.setdefault(place, message)

    def listing(self, shown_max: int | None = None) -> str:
        shown = heapq.nsmallest(shown_max or len(self), self._messages)
        lines = [f"  {place}: {printable(self._messages[place])}" for place in shown]
        if unshown := len(self) - len(shown):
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
