import asyncio

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import API_KEY, until
from tests.support.processes import Site

BOARDS = '[boards."*"]\noperator = "increment"\n'


class Server(Site):
    """Runs `rankwire serve` with several workers."""

    async def up(self, *flags, workers=2, **popen):
        self.count = workers
        await asyncio.to_thread(self.start, "--workers", workers, *flags, **popen)
        return self

    async def down(self):
        assert await asyncio.to_thread(self.stop) == 0
        assert "Traceback" not in self.log

    @property
    def workers(self):
        return psutil.Process(self.server.pid).children()

    async def get(self, path):
        """Each call has a connection of its own, so that any worker may answer."""
        async with httpx.AsyncClient(verify=False) as http:
            return await http.get(self.url + path, headers={"authorization": f"Bearer {API_KEY}"})

    async def metric(self, name, **labels):
        """Return its value on each worker."""
        families = text_string_to_metric_families((await self.get("/metrics")).text)
        samples = [sample for family in families for sample in family.samples]
        return {
            sample.labels["worker"]: sample.value
            for sample in samples
            if sample.name == name and sample.labels.items() >= labels.items()
        }

    async def settled(self, without=(), partitions=64):
        """Wait until all workers serve and own partitions, and none of them is in `without`."""

        async def is_settled():
            await asyncio.sleep(0.05)
            try:
                shares = [*(await self.metric("rankwire_partitions")).values()]
            except (httpx.TransportError, ValueError):
                return False
            is_whole = len(shares) == self.count and all(shares) and sum(shares) == partitions
            return is_whole and not set(without) & set(self.workers)

        await until(is_settled, 60)


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE  # a container may not reap orphans
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path).configure(BOARDS)
    yield server
    server.close()
