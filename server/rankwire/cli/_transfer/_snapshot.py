"""Downloads what a target holds at one instant, into tables of the temporary database."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.client import Client

from .._consoles import err
from .._files import count
from ._spill import Spill

_TABLES = {
    "records": "season, board, scope, player, position, row, "
    "PRIMARY KEY (season, board, scope, player)",
    "seats": "season, board, player, bucket, bucket_group, PRIMARY KEY (season, board, player)",
    "members": "player PRIMARY KEY, board",
    "events": "position, scope, row, PRIMARY KEY (position, scope)",
    "ratings": "player PRIMARY KEY, rating, row",
}

_decode_record = msgpack.Decoder(ops.ExportRow).decode


class Listed(NamedTuple):
    """A player on a list. They have no `record` if they only hold a seat or a place in a league."""

    scope: str
    player: str
    record: ops.ExportRow | None
    bucket: int | None
    bucket_group: str | None


class Download:
    def __init__(self, spill: Spill) -> None:
        self.seasons: dict[str, ops.SeasonState] = {}
        self.bans: dict[str, list[ops.BanInForce]] = {}
        self.other_lists = 0
        self._spill = spill
        for name, columns in _TABLES.items():
            spill.execute(f"DROP TABLE IF EXISTS {name}")
            spill.execute(f"CREATE TABLE {name} ({columns}) WITHOUT ROWID")

    @classmethod
    async def of(cls, client: Client, spill: Spill, request: ops.Snapshot) -> "Download":
        self, total = cls(spill), 0
        with err.status("Reading") as status:
            while True:
                self._take(page := await client.call(request))
                total += len(page.records) + len(page.events) + len(page.ratings)
                status.update(f"Read {count(total, 'row')}")
                if page.next is None:
                    break
                request = replace(request, cursor=page.next)
        current = next((key for key, each in self.seasons.items() if each.current), "")
        spill.execute(
            "INSERT OR IGNORE INTO seats SELECT ?, board, player, NULL, NULL FROM members",
            [current],
        )
        return self

    def _take(self, page: ops.SnapshotPage) -> None:
        def put(table: str, rows: list[tuple[Any, ...]]) -> None:
            if rows:
                holes = ", ".join("?" * len(rows[0]))
                self._spill.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({holes})", rows)

        def drop(table: str, **key: str) -> None:
            where = " AND ".join(f"{column} = :{column}" for column in key)
            self._spill.execute(f"DELETE FROM {table} WHERE {where}", key)

        encode = msgpack.encode
        held = ((each, each.record) for each in page.records)
        put(
            "records",
            [(e.season, e.board, e.scope, e.player, r.order, encode(r)) for e, r in held if r],
        )
        put("seats", [(e.season, e.board, e.player, e.bucket, e.bucket_group) for e in page.seats])
        put("members", [(each.player, each.division) for each in page.members])
        put("events", [(each.order, each.scope, encode(each)) for each in page.events])
        put("ratings", [(each.player, each.rating, encode(each)) for each in page.ratings])
        for gone in (each for each in page.records if each.record is None):
            drop(
                "records",
                season=gone.season,
                board=gone.board,
                scope=gone.scope,
                player=gone.player,
            )
        for freed in (each for each in page.seats if not each.held):
            drop("seats", season=freed.season, board=freed.board, player=freed.player)
        for removed in (each for each in page.members if each.division is None):
            drop("members", player=removed.player)
        for ban in page.bans:
            self.bans.setdefault(ban.player, []).append(ban)
        self.seasons |= {each.season: each for each in page.seasons}
        self.other_lists += page.other_lists

    def ban_of(self, player: str, board: str | None = None) -> ops.BanInForce | None:
        """Return the ban that hides a player from a board for longest."""
        bans = (
            each
            for each in self.bans.get(player, ())
            if board is None or each.board in (None, board)
        )
        return max(
            bans, key=lambda ban: (ban.until is None, ban.until, not ban.board), default=None
        )

    def season_keys(self) -> list[str]:
        """Return the seasons that have rows, oldest first, and then all time."""

        def age(key: str) -> tuple[Any, ...]:
            state = self.seasons.get(key)
            return (
                state is None,
                state and (not state.number, state.number, state.ends_at or 2**62),
                key,
            )

        query = "SELECT DISTINCT season FROM records UNION SELECT DISTINCT season FROM seats"
        return sorted((key for (key,) in self._spill.execute(query)), key=age)

    def has_buckets(self) -> bool:
        return bool(self._spill.execute("SELECT 1 FROM seats WHERE bucket").fetchone())

    def listed(self, season: str, board: str) -> Iterator[Listed]:
        """Yield a season's lists, each in its order, and then the players with only a seat."""
        ranked = """
            SELECT scope, r.player, row, bucket, bucket_group FROM records r LEFT JOIN seats s
            ON (s.season, s.board, s.player) = (r.season, r.board, r.player) AND scope = ''
            WHERE r.season = ?1 AND r.board = ?2 ORDER BY scope, position"""
        seated = """
            SELECT '', player, NULL, bucket, bucket_group FROM seats s
            WHERE season = ?1 AND board = ?2 AND NOT EXISTS (SELECT 1 FROM records r
            WHERE (r.season, r.board, r.scope, r.player) = (?1, ?2, '', s.player))"""
        for query in (ranked, seated):
            for scope, player, row, bucket, group in self._spill.execute(query, (season, board)):
                yield Listed(scope, player, row and _decode_record(row), bucket, group or None)

    def events(self) -> Iterator[ops.StoredEvent]:
        rows = self._spill.execute("SELECT row FROM events ORDER BY position, scope")
        return (msgpack.decode(row, type=ops.StoredEvent) for (row,) in rows)

    def ratings(self) -> Iterator[ops.PlayerRating]:
        rows = self._spill.execute("SELECT row FROM ratings ORDER BY rating DESC, player")
        return (msgpack.decode(row, type=ops.PlayerRating) for (row,) in rows)
