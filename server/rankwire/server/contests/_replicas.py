"""What a standby keeps of a ranking, and of a table of players."""

from typing import ClassVar

from msgspec import msgpack

from ..ranking import ByPlayer, Change, Ranking, Record, Rules
from ..runtime import Replica, ReplicaSpec


class RankingReplica(Replica):
    kind = "ranking"
    record: ClassVar[type[Record]] = Record

    def __init__(self, spec: ReplicaSpec) -> None:
        super().__init__(spec)
        self.ranking = Ranking(Rules(**msgpack.decode(spec.options)), self.record)
        self.counters: bytes | None = None  # a list stores them under the empty key

    @classmethod
    def spec_for(cls, rules: Rules, *spaces: bytes) -> ReplicaSpec:
        options = {name: getattr(rules, name) for name in Rules.__struct_fields__}
        return ReplicaSpec(cls.kind, spaces, msgpack.encode(options))

    def apply(self, space: bytes, key: bytes, value: bytes | None) -> None:
        if not key:
            self.counters = value
        elif value is not None:
            self.ranking.apply(Change(key, self.ranking.row_of(key), value))
        elif key in self.ranking:
            self.ranking.remove(key)

    def entries(self) -> int:
        return len(self.ranking)

    def shed(self) -> bool:
        return self.ranking.shed()


class TableReplica(Replica):
    kind = "table"

    def __init__(self, spec: ReplicaSpec) -> None:
        super().__init__(spec)
        self.values: ByPlayer[bytes] = ByPlayer()

    def apply(self, space: bytes, key: bytes, value: bytes | None) -> None:
        self.values.set(key, value)

    def entries(self) -> int:
        return len(self.values)

    def shed(self) -> bool:
        return bool(self.values.shed())
