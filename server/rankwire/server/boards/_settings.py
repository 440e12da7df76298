"""A board's settings, and which of the configured ones a name falls under."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from rankwire.protocol._boards import BoardInfo, Format

from ._rules import Rules


class BoardSettings(Rules, frozen=True, kw_only=True):
    """A `[boards.NAME]` table of the config."""

    submit: Literal["server", "player"] = "server"
    public: bool = False
    min_score: int | float | None = None
    max_score: int | float | None = None
    metadata: dict[str, Any] | None = None  # a JSON Schema
    sort_key: str | None = None  # the name of a hook
    title: str | None = None
    format: Format = "points"
    names: list[str] | None = None  # the members of a family

    def describe(self, board: str) -> BoardInfo:
        def shown(bound: int | float | None) -> int | float | str | None:
            return str(bound) if bound is not None and self.score == "int64" else bound

        return BoardInfo(
            board,
            self.title or board,
            self.order,
            self.operator,
            self.score,
            self.subscore_order,
            self.ties,
            self.ranks,
            self.submit,
            self.public,
            self.format,
            shown(self.min_score),
            shown(self.max_score),
        )


def matcher(pattern: str) -> re.Pattern[str]:
    """`*` stands for any text, and every other character for itself."""
    first, *rest = map(re.escape, pattern.split("*"))
    # Atomic groups take the earliest match of each middle part, so nothing backtracks far.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""))


class Families:
    def __init__(self, boards: Mapping[str, BoardSettings]) -> None:
        # The most specific first: more fixed characters, then a longer fixed start.
        patterns = sorted(
            (pattern for pattern in boards if "*" in pattern),
            key=lambda pattern: (-len(pattern.replace("*", "")), -pattern.index("*")),
        )
        self._families = [
            (pattern, matcher(pattern), None if names is None else frozenset(names))
            for pattern in patterns
            for names in [boards[pattern].names]
        ]
        self._exact = {name for name in boards if "*" not in name}
        self.declared = self._exact.union(*(names or () for _, _, names in self._families))

    def table_for(self, board: str) -> str | None:
        """The key in `[boards]` that governs a board."""
        if board in self._exact:
            return board
        for pattern, regex, names in self._families:
            if regex.fullmatch(board) if names is None else board in names:
                return pattern
        return None
