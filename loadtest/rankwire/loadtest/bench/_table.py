"""The benchmark's sizes, its way of taking turns, and the rows that it prints."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, TypeVar

from .._plan import Layout, Senders

T = TypeVar("T")

PLAYERS = Senders("submits", "player", 200)
SERVERS = Senders("submits", "server", 4, 256)

IN_PURE_PYTHON = "The same, without the C extension"


@dataclass(frozen=True)
class Scale:
    seconds: float = 6
    rounds: int = 3
    divisor: int = 1  # of every size; more than 1 only to check that the benchmark runs

    @property
    def is_trial(self) -> bool:
        """A trial may leave out the rows that only repeat another's code."""
        return self.divisor > 1

    def of(self, size: int) -> int:
        return size // self.divisor

    @property
    def board(self) -> Layout:
        return Layout("board", max(1000, self.of(100_000)))

    @property
    def bare(self) -> Layout:
        """The board of baseline B."""
        return replace(self.board, name="bare")

    async def alternate(self, *contenders: Callable[[], Awaitable[T]]) -> list[list[T]]:
        """Run the contenders in turns, so that the machine's noise affects them equally."""
        rounds = [[await contender() for contender in contenders] for _ in range(self.rounds)]
        return [list(results) for results in zip(*rounds, strict=True)]

    async def medians(self, *contenders: Callable[[], Awaitable[float]]) -> list[float]:
        return [median(results) for results in await self.alternate(*contenders)]


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    against: str = ""
    result: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        cells = [self.measure, self.ours, self.against, self.result, self.target, verdict]
        return f"| {' | '.join(cells)} |"


HEADING = "| Measure | Rankwire | Against | Ratio | Target | |\n|---|---|---|---|---|---|"


def compare(
    measure: str,
    unit: str,
    ours: float,
    other: str,
    theirs: float,
    bound: Literal["≥", "≤"] = "≥",
    target: float | None = None,
) -> Row:
    ratio = ours / theirs if theirs else math.nan  # a trial can be too brief to cost any CPU
    row = Row(measure, figure(ours, unit), f"{other}: {figure(theirs, unit)}", f"{ratio:.2f}×")
    if target is None:
        return row
    met = ratio >= target if bound == "≥" else ratio <= target
    return replace(row, target=f"{bound} {target:g}×", met=met)


def cap(measure: str, unit: str, ours: float, most: float) -> Row:
    return Row(measure, figure(ours, unit), target=f"≤ {figure(most, unit)}", met=ours <= most)


def figure(value: float, unit: str) -> str:
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}{unit}" if rounded >= 100 else f"{rounded:g}{unit}"
