"""Keeping the moderation that each node has in memory up to those that are stored."""

from functools import partial

from ..runtime import Moderation, Runtime, catalog_rows, erased_digest
from ._moderation import (
    ERASED,
    STATUSES,
    PlayerStatus,
    moderation_partition,
    read_status,
    status_key,
)


class ModerationMirror:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._held: dict[str, Moderation] = {}
        procedures = runtime.procedures
        self.look_up = procedures.at_owner("look up rulings", self._look_up, moderation_partition)
        self._obey_everywhere = procedures.everywhere("obey rulings", self._obey)
        self._show_everywhere = procedures.everywhere("show rulings", self._show)

    async def load(self) -> None:
        async for page in (await self._runtime.reader.across_nodes(ERASED)).scan(ERASED):
            for key, stored in page.items():
                tenant, _, hashed = key.partition(b"\0")
                moderation = self.held(tenant.decode())
                if hashed:
                    moderation.erased.add(hashed)
                else:
                    moderation.digest_key = stored
        lifted = {(t, p) for t, each in self._held.items() for p in (*each.bans, *each.names)}
        async for (name, player), stored in catalog_rows(
            await self._runtime.reader.across_nodes(STATUSES), STATUSES
        ):
            status = read_status(stored)
            self.held(name).rule(player.encode(), status.ends, status.name)
            lifted.discard((name, player.encode()))
        for name, key in lifted:
            self.held(name).rule(key, {}, None)

    def review(self) -> None:
        """Nothing is missed: an `Enforce` message stays until every node has the change."""

    async def post(self, tenant: str, players: list[bytes]) -> None:
        """Bring every node up to what is stored, whenever and however often."""
        await self._obey_everywhere(tenant, players)
        await self._show_everywhere(tenant)  # only now, for a view may be answered by any of them

    def held(self, tenant: str) -> Moderation:
        moderation = self._held[tenant] = self._runtime.dispatcher.moderation.of(tenant)
        moderation.is_empty = False
        return moderation

    async def _look_up(
        self, tenant: str, players: list[bytes]
    ) -> tuple[dict[bytes, PlayerStatus], bytes | None]:
        """Their moderation, and the key of the tenant's digests."""
        rows = [(STATUSES, status_key(tenant, player)) for player in players]
        digest_key, *found = await self._runtime.reader.get_each([(ERASED, tenant.encode()), *rows])
        moderation = (PlayerStatus() if stored is None else read_status(stored) for stored in found)
        return dict(zip(players, moderation, strict=True)), digest_key

    async def _obey(self, tenant: str, players: list[bytes]) -> None:
        (found, digest_key), moderation = await self.look_up(tenant, players), self.held(tenant)
        for player, status in found.items():
            if status.is_erasing and digest_key is not None:
                moderation.digest_key = digest_key
                moderation.erased.add(erased_digest(digest_key, player))
            moderation.lapsed.discard(player)  # if a ban is still stored, it lapses again
            moderation.rule(player, status.ends, status.name)

    async def _show(self, tenant: str) -> None:
        self._runtime.jobs.kick(("views", tenant), partial(self._runtime.views.refresh, tenant))
