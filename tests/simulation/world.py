"""One episode: rounds of writes in a storm of faults, each followed by a check in the calm."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from itertools import count

from msgspec import json
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, named_in

from .model import HOUR_MS, League, Metrics

PLAYERS = 24
ROUND_MAX_S = 90


class World:
    def __init__(self, machine, features, transcript):
        self.machine, self.rng, self.counts = machine, machine.rng, machine.counts
        self._transcript = transcript
        self.clock, self.latest_ms = self.machine.clock, self.machine.clock.now_ms()
        self._serials = count()
        self.players = [self._new_player() for _ in range(PLAYERS)]
        self.bans, self.names, self.erased, self.has_banned = {}, {}, set(), False
        self.features = [kind(self) for kind in features]
        self._answered, self._audited, self._counted, self._seen = [], 0, 0, 0
        self._log, self._doomed = [], set()

    async def run(self, rounds):
        await self.machine.boot()
        for feature in self.features:
            await feature.turn()
        for number in range(rounds):
            async with asyncio.timeout(ROUND_MAX_S):
                await self._storm()
                is_last = number == rounds - 1
                await self._calm(self.features if is_last else self.rng.sample(self.features, 2))
        audit = await self.read(ops.ListAudit(limit=1))
        assert audit.entries[0].id == self._audited
        await self.machine.halt()

    # For the features

    def key(self):
        return f"k{next(self._serials)}"

    def is_banned(self, player, board=""):
        bans = self.bans.get(player, {})
        return any(bans.get(reach, 0) > self.latest_ms for reach in ("", board))

    async def write(self, request, player=None, board="", refusal=None, insists=False):
        """Its answer if it was applied. It may be sent twice at once, or be given up."""
        request, self.counts["writes"] = replace(request, key=self.key()), self.counts["writes"] + 1
        await asyncio.sleep(self.rng.choice([0, 0, 0.001, 0.005]))
        if self.rng.random() < 0.1:
            self.counts["duplicates"] += 1
            answer, twin = await asyncio.gather(*(self.machine.ask(request) for _ in range(2)))
            assert repr(answer) == repr(twin), (request, answer, twin)
        else:
            answer = await self.machine.ask(request, not insists and self.rng.random() < 0.3)
        self._transcript.update(repr((request, answer)).encode())
        if answer is None:
            return None
        refusal = "banned" if self.is_banned(player, board) else refusal
        assert getattr(answer, "code", None) == refusal, (request, answer)
        if refusal is None:
            self._answered.append((request, answer))
            self._audited += hasattr(request, "reason")
        return None if refusal else answer

    async def insist(self, request):
        return await self.write(request, insists=True)

    async def read(self, request):
        answer = await self.machine.ask(request)
        assert not isinstance(answer, RankwireError), (request, answer)
        return answer

    async def events(self, kind=None):
        while (
            page := await self.read(ops.ListEvents(self._log[-1].id if self._log else None))
        ).events:
            self._log += page.events
        return [event for event in self._log if kind in (None, event.type)]

    async def pushed(self):
        await asyncio.sleep(0.2)
        return self.machine.sink.latest._unread[0]

    # Rounds

    async def _storm(self):
        rng = self.rng
        self.machine.stir()
        turning = [f for f in self.features if rng.random() < (0.1 if hasattr(f, "write") else 0.7)]
        writable = [f for f in self.features if hasattr(f, "write") and f not in turning]
        may_rule = not any(isinstance(each, League | Metrics) for each in turning)
        work = [feature.turn() for feature in turning] + [self._count(), self._repeat_late()]
        for player in self.players:
            if may_rule and rng.random() < 0.03:
                work.append(self._rule(player))
            elif writable and self.bans.get(player, {}).get("best", 0) <= self.latest_ms:
                work.append(rng.choice(writable).write(player))
        background = [asyncio.create_task(each) for each in (self._keep_reading(), self._strike())]
        await asyncio.gather(*work)
        for task in background:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def _calm(self, features):
        await self.machine.calm()
        self.machine.watch(ops.Top("best", 100))
        for feature in features:
            await feature.check()
        if self.rng.random() < 0.1:
            self.counts["jumps back"] += 1
            self.clock.advance(-self._jump())

    async def _strike(self):
        await asyncio.sleep(self.rng.uniform(0, 0.03))
        if self.rng.random() < 0.3:
            self.counts["jumps forward"] += 1
            self.clock.advance(self._jump())
            self.latest_ms = max(self.latest_ms, self.clock.now_ms())
        await asyncio.sleep(self.rng.uniform(0, 0.03))
        if self.rng.random() < 0.2:
            self.machine.crash()

    def _jump(self):
        return timedelta(milliseconds=self.rng.randrange(0, 2 * HOUR_MS, self.machine.jump_step_ms))

    async def _count(self):
        for _ in range(3):
            if answer := await self.write(ops.Increment("count", 1, "counter")):
                self._counted += 1
                assert answer.score == self._counted

    async def _keep_reading(self):
        """What a read has shown, or a write has been told, no crash takes back."""
        while True:
            least = max(self._seen, self._counted)
            entry = (await self.read(ops.Rank("count", "counter"))).entry
            self._seen = entry.score if entry else 0
            assert least <= self._seen <= self._counted + 1
            await asyncio.sleep(0.004)

    async def _repeat_late(self):
        for request, first in self.rng.sample(self._answered, min(3, len(self._answered))):
            if (
                isinstance(request, ops.ErasePlayer | ops.ResetBoard)
                or getattr(request, "board", "") == "made"
            ):
                continue  # that board may be gone just now
            self.counts["late repeats"] += 1
            was_erased, answer = set(self.erased), await self.machine.ask(request)
            if not was_erased.isdisjoint(named_in(request)):
                assert answer.code == "erased", (request, answer)
            elif self._doomed.isdisjoint([*named_in(request), *named_in(first)]):
                assert json.encode(answer) == json.encode(first), (request, answer, first)
                if isinstance(request, ops.Increment):
                    other = await self.machine.ask(replace(request, delta=100))
                    assert other.code == "conflict" or request.player in self._doomed

    async def _rule(self, player):
        rng, bans = self.rng, self.bans.setdefault(player, {})
        action = rng.choice(["ban", "ban for a while", "unban", "unban", "rename", "erase"])
        self.has_banned |= action not in ("unban", "rename")
        if action == "ban":
            await self.insist(ops.BanPlayer(player))
            bans[""] = 2**62
        elif action == "ban for a while":
            until = self.latest_ms + 3 * HOUR_MS + self.machine.jump_step_ms // 2
            await self.insist(ops.BanPlayer(player, "best", until))
            bans["best"] = until
        elif action == "unban":
            await self.insist(ops.UnbanPlayer(player))
            bans.clear()
        elif action == "rename":
            await self.insist(ops.RenamePlayer(player, name := f"{player} as {self.key()}"))
            self.names[player] = name
        else:
            await self._erase(player)

    async def _erase(self, player):
        self._doomed.add(player)
        self.counts["erasures"] += 1
        answer = await self.machine.ask(ops.ErasePlayer(player, key=self.key()))
        assert not isinstance(answer, RankwireError), answer
        assert player.encode() not in self.machine.contents(), player
        self._audited += 1
        self.erased.add(player)
        self.players[self.players.index(player)] = self._new_player()
        for feature in self.features:
            feature.forget(player)

    def _new_player(self):
        return f"pl-{next(self._serials):06}"
