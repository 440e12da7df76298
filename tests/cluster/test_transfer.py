"""An export and its restore go through nodes that do not own the data."""

import asyncio

from tests.support import API_KEY

CONFIG = """
[boards.total]
operator = "increment"
season = { manual = true }
all_time = true
ties = "earliest"
rewards = [{ ranks = [1, 1], payload = 1 }]
"""


async def test_an_export_during_writes_is_restored_exactly(cluster):
    a, b, c = await cluster(CONFIG)

    async def run(node, *args):
        return (await asyncio.to_thread(node.run, *args)).stdout

    async with a.client() as api, c.client(API_KEY, tenant="copy") as copy:
        for start in range(0, 600, 100):  # more than a page
            await asyncio.gather(*(api.submit("total", 1, n) for n in range(start, start + 100)))
        await api.season_roll("total", "s1")
        await api.player_ban(7)
        exporting = asyncio.create_task(run(b, "export", "total", "--all", "-o", "all.csv"))
        while not exporting.done():
            await api.submit("total", 1, 1)
            await asyncio.sleep(0.002)
        await exporting

        await run(c, "import", file := b.folder / "all.csv", "--board", "total", "--tenant", "copy")
        await run(a, "export", "total", "--all", "-o", "all.csv", "--tenant", "copy")
        assert (a.folder / "all.csv").read_bytes() == file.read_bytes()
        [now], [ever] = [(await copy.subset("total", [1], each)).entries for each in ("s2", "")]
        assert ever.score == now.score + 1
        assert (await copy.events_list()).events == []
