"""Keeps a whole column to one way of writing numbers or dates.

At first every convention is possible. A cell rules out those that cannot read it. Only if the rest
disagree about a cell do we look through the column for more evidence, so most files need one pass.
A cell that the remaining conventions cannot read is bad, so no cell changes another's value unseen.
"""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Generic, TypeVar

from rankwire.protocol import quote

K = TypeVar("K", bound=Enum)
V = TypeVar("V")


class AmbiguousError(Exception):
    """A cell has several meanings. That stops the import, since one flag settles every row."""


class Convention(Generic[K, V]):
    def __init__(
        self,
        flag: str,
        choices: K | type[K],  # the one that the user gave, or else all of them
        parse: Callable[[str, K], V | None],
        texts: Callable[[], Iterable[str]],
        on_settled: Callable[[str, K], None],
    ) -> None:
        self._flag, self._parse, self._texts, self._on_settled = flag, parse, texts, on_settled
        self._possible: list[K] = list(choices) if isinstance(choices, type) else [choices]
        self._surveyed = False

    def read(self, text: str, usual: K | None = None) -> V | None:
        """Return None if no convention can read `text`. `usual` decides what the column cannot."""
        if len(self._possible) == 1 and (value := self._parse(text, self._possible[0])) is not None:
            return value
        readings = self._narrow(text)
        if len(set(readings.values())) > 1:
            if not self._surveyed:
                self._survey()
                return self.read(text, usual)
            if usual in readings:
                return readings[usual]
            choices = "".join(
                f"\n  {self._flag} {choice} reads it as {str(value).removesuffix('+00:00')}"
                for choice, value in readings.items()
            )
            raise AmbiguousError(f"{quote(text)} is ambiguous, and no other row decides:{choices}")
        others = type(self._possible[0])
        if not readings and any(self._parse(text, choice) is not None for choice in others):
            raise ValueError(
                f"{quote(text)} does not fit {self._flag} {self._possible[0]}; "
                "write the whole column one way"
            )
        return next(iter(readings.values()), None)

    def _narrow(self, text: str) -> dict[K, V]:
        parsed = ((choice, self._parse(text, choice)) for choice in self._possible)
        readings = {choice: value for choice, value in parsed if value is not None}
        if len(readings) == 1 < len(self._possible):
            self._on_settled(self._flag, *readings)
        self._possible = list(readings) or self._possible
        return readings

    def _survey(self) -> None:
        self._surveyed = True
        for text in self._texts():
            self._narrow(text)
            if len(self._possible) == 1:
                return
