"""The job behind a pool's timer. It fills the pool's board, and stores the decay of ratings."""

from collections.abc import AsyncIterator
from functools import partial

from rankwire.protocol import RankwireError

from ..contests import SetScore
from ..runtime import Call, StepRunner, chunks
from ._pool import Pool, read_player
from ._rules import Player, PoolRules

_PLAYERS_A_COMMIT = 128
_SWEEPS_A_PERIOD_MAX = 24  # each reads the whole pool

Batch = dict[bytes, Player]


class PoolMaintenance:
    def __init__(self, step: StepRunner[Pool], rules: PoolRules) -> None:
        self._step = step
        self._rules = rules

    async def run(self) -> None:
        must_refill, must_sweep = await self._step(_due_work)
        if must_refill:
            await self._refill()
        if must_sweep:
            await self._sweep()
        await self._step(lambda pool, call: pool.ledger(call).set_timer())

    async def _wait_for_board(self) -> None:
        """This keeps the outbox short while a job goes through the whole pool."""
        if (board := self._rules.settings.board) is not None:
            tenant = self._step.tenant
            await self._step.host.outbox.flush(tenant, SetScore.kind, to=("board", tenant, board))

    async def _refill(self) -> None:
        """The board is new to the pool, or what it should show has changed."""
        if self._rules.settings.board is not None:
            async for players in self._players():
                await self._step(partial(_publish, players))
                await self._wait_for_board()
        await self._step(_note_refilled)

    async def _sweep(self) -> None:
        decay, rules = self._rules.settings.decay, self._rules
        assert decay is not None
        since_ms, now_ms = await self._step(
            lambda pool, call: (pool.ledger(call).decays_since, call.now_ms)
        )
        next_ms = now_ms + decay.after.ms  # for those who play meanwhile
        async for players in self._players():
            if due := [
                key for key, each in players.items() if self._is_due(each, since_ms, now_ms)
            ]:
                await self._step(partial(_decay, due))
                await self._wait_for_board()
            for player in players.values():
                next_ms = min(next_ms, rules.next_decay_at(player, since_ms, now_ms) or next_ms)
        next_ms = max(next_ms, now_ms + decay.every_ms // _SWEEPS_A_PERIOD_MAX)
        await self._step(partial(_note_swept, next_ms))

    def _is_due(self, player: Player, since_ms: int, now_ms: int) -> bool:
        try:
            return self._rules.decayed(player, since_ms, now_ms) is not player
        except RankwireError:
            return False  # the hook's failure is in the log, and the next sweep asks it again

    async def _players(self) -> AsyncIterator[Batch]:
        host = self._step.host
        space = await self._step(lambda pool, _: pool.spaces.players)
        pacer = host.traffic.pacer()
        async for rows in host.reader.scan(space):
            for some in chunks(rows.items(), _PLAYERS_A_COMMIT):
                yield {key: read_player(stored) for key, stored in some}
                await pacer.rest()


def _due_work(pool: Pool, call: Call) -> tuple[bool, bool]:
    ledger = pool.ledger(call)
    ledger.enrol()
    header = ledger.header.state
    must_sweep = header.sweep_at is not None and header.sweep_at <= call.now_ms
    return header.published_as != pool.rules.publication, must_sweep


def _publish(players: Batch, pool: Pool, call: Call) -> None:
    ledger = pool.ledger(call)
    for key in players:
        ledger.publish(key, ledger.stored(key))


def _note_refilled(pool: Pool, call: Call) -> None:
    ledger = pool.ledger(call)
    ledger.header.state.published_as = pool.rules.publication
    ledger.header.save()


def _decay(keys: list[bytes], pool: Pool, call: Call) -> None:
    ledger = pool.ledger(call)
    stored = [ledger.stored(key) for key in keys]
    for each in list(zip(keys, stored, map(ledger.current, stored), strict=True)):
        ledger.record_decay(*each)


def _note_swept(next_ms: int, pool: Pool, call: Call) -> None:
    header = pool.header(call)
    header.state.sweep_at = next_ms
    header.save()
