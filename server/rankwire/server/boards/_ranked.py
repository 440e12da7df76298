"""The actor that owns a ranking."""

from collections.abc import AsyncIterator

from ..runtime import Actor, Group, Sorter
from ._ranking import Ranking
from ._rules import Rules


class Ranked(Actor):
    """Its space holds packed records by player."""

    def __init__(self, group: Group, key: bytes, rules: Rules) -> None:
        super().__init__(group, key)
        self.ranking = Ranking(rules)

    def pages(self) -> AsyncIterator[dict[bytes, bytes]]:
        return self.group.runtime.reader.scan(self.space)

    async def load(self) -> None:
        sorter = Sorter()
        async for page in self.pages():
            self.ranking.packed.update(page)
            sorter.add(page.values())
        async for run in sorter.runs(self.group.runtime.traffic.pacer()):
            self.ranking.append_run(run)

    async def release(self) -> None:
        await self.group.runtime.traffic.repeat(self.ranking.shed)

    def entries(self) -> int:
        return len(self.ranking)
