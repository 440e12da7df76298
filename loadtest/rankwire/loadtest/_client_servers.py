"""A workload of game servers that submit through the Python client, as a studio's would."""

import asyncio
import random
from time import monotonic

from rankwire.client import Client
from rankwire.protocol import RankwireError

from ._plan import SCORE_MAX, ClientServers
from ._senders import WorkloadRunner, part


class ClientServerRunner(WorkloadRunner[ClientServers]):
    is_running = False

    async def connect(self) -> None:
        target, self._tasks = self.target, list[asyncio.Task[None]]()
        self._clients = {
            number: Client(target.url, token=target.api_key, tenant=target.tenant)
            for number in self.mine
        }
        for client in self._clients.values():
            await client.connect()

    async def run(self) -> None:
        self.is_running = True
        for number, client in self._clients.items():
            slots = part(self.slots, number, self.workload.connections)
            for _ in range(self.workload.in_flight):
                self._tasks.append(asyncio.create_task(self._keep_submitting(client, slots)))

    async def _keep_submitting(self, client: Client, slots: range) -> None:
        layout, meter, acked = self.layout, self.meter, self.acked
        while self.is_running:
            slot, sent_s = slots[int(random.random() * len(slots))], monotonic()
            player, score = layout.player(slot), int(random.random() * SCORE_MAX)
            try:
                await client.submit(layout.board(slot), score, player, player.upper())
            except RankwireError as error:
                meter.errors[error.code] += 1
                acked.unsure[slot] += error.unsure
                return
            meter.count += 1
            meter.latencies_s.append(monotonic() - sent_s)
            acked.scores[slot] = score
            acked.submits[slot] += 1

    async def quiesce(self) -> None:
        self.is_running = False
        await asyncio.gather(*self._tasks)
        for client in self._clients.values():
            await client.close()
