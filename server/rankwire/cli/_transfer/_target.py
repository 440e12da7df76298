"""What rows go into, or come out of."""

from dataclasses import dataclass
from typing import Any, Literal

from rankwire.client import Client

from .._remote import Described, describe
from .._terminal import CliError, printable

TargetKind = Literal["board", "tournament", "league", "metric", "pool"]


@dataclass(frozen=True, order=True)
class Target:
    kind: TargetKind
    name: str

    @classmethod
    def among(cls, **flags: str | None) -> "Target":
        """Return the one that a flag names."""
        given: list[Any] = [(kind, name) for kind, name in flags.items() if name is not None]
        if len(given) != 1:
            *others, last = (f"--{kind}" for kind in flags)
            raise CliError(f"give exactly one of {', '.join(others)} and {last}")
        return cls(*given[0])

    def __str__(self) -> str:
        return printable(self.name)

    @property
    def fields(self) -> dict[str, Any]:
        """Name it in a request."""
        return {self.kind: self.name}

    @property
    def has_lists(self) -> bool:
        return self.kind not in ("metric", "pool")

    async def boards(self, client: Client) -> dict[str, Described]:
        """Return the rules of its boards by name. A league's first is its top division."""
        if self.kind == "league":
            await client.season(league=self.name)  # which explains a wrong name
            leagues = (await client.league_list()).leagues
            [names] = [[d.division for d in e.divisions] for e in leagues if e.league == self.name]
            return {name: await describe(client, name, None) for name in names}
        is_board = self.kind == "board"
        info = await describe(
            client, self.name if is_board else "", None if is_board else self.name
        )
        return {info.board: info}
