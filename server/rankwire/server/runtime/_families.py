"""Which table of the config a name falls under."""

import re
from collections.abc import Collection, Mapping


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
