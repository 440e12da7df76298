"""What `rankwire import` costs, beside the same submits from a game server."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice
from time import monotonic

import psutil
from msgspec import json
from websockets.asyncio.client import connect

from .._plan import LoadTestError
from ._table import Row, Scale, compare
from ._testbeds import PLAIN, Rankwire, rankwire

_COLUMNS = ("player", "name", "score", "subscore", "at")
_A_FRAME, _FRAMES_IN_FLIGHT = 256, 4


def _results(rows: int, players: int) -> Iterator[tuple[str, str, int, int, str]]:
    for n in range(rows):
        player, at = n % players, f"2026-01-{1 + n % 28:02}T{n % 24:02}:{n % 60:02}:00Z"
        yield f"p{player:07}", f"n{player:07}", n * 7919 % rows, n % 100, at


async def importing(scale: Scale) -> AsyncIterator[Row]:
    rows = scale.of(1_000_000)
    async with rankwire(tables=PLAIN) as ours:
        batched_s = await _submit(ours, rows)
    async with rankwire(tables=PLAIN) as ours:
        took_s, peak_mib = await _import(ours, rows, rows)
    measure = f"`rankwire import` of {rows:,} rows of five columns"
    yield compare(measure, " s", took_s, "the same submits, batched", batched_s, "≤", 3)
    async with rankwire(tables=PLAIN) as ours:
        _, large_mib = await _import(ours, 10 * rows, rows)
    measure = f"That command's peak memory for {10 * rows:,} rows"
    yield compare(measure, " MiB", large_mib, f"{rows:,} rows", peak_mib, "≤", 1.5)


async def _submit(testbed: Rankwire, rows: int) -> float:
    """The frames are encoded beforehand, so the time is the server's alone."""
    submits = (
        {"op": "submit", "id": n, "board": "large"} | dict(zip(_COLUMNS, result, strict=True))
        for n, result in enumerate(_results(rows, rows), 1)
    )
    frames = [json.encode(some) for some in iter(lambda: list(islice(submits, _A_FRAME)), [])]
    url, answered = f"{testbed.target.url.replace('http', 'ws')}/ws", 0
    async with connect(url, compression=None, max_size=None, proxy=None) as socket:
        hello = {"op": "hello", "id": 0, "token": testbed.target.api_key}
        await socket.send(json.encode(hello), text=True)
        await socket.recv()
        started = monotonic()
        for sent, frame in enumerate([*frames, None]):
            wanted = rows if frame is None else (sent + 1 - _FRAMES_IN_FLIGHT) * _A_FRAME
            while answered < wanted:
                answered += (await socket.recv(decode=False)).count(b'{"id"')
            if frame is not None:
                await socket.send(frame, text=True)
        took_s = monotonic() - started
    await _check_total(testbed, rows)
    return took_s


async def _import(testbed: Rankwire, rows: int, players: int) -> tuple[float, float]:
    """Return the seconds, and the command's peak memory in MiB."""
    path, target, peak_bytes = testbed.server.folder / "scores.csv", testbed.target, 0
    with path.open("w") as file:
        file.write(",".join(_COLUMNS) + "\n")
        file.writelines("{},{},{},{},{}\n".format(*each) for each in _results(rows, players))
    command = [sys.executable, "-m", "rankwire.cli", "import", str(path), "--board=large"]
    command += [f"--{column}={column}" for column in _COLUMNS]
    env = os.environ | {"RANKWIRE_URL": target.url, "RANKWIRE_API_KEY": target.api_key}
    started = monotonic()
    with psutil.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_bytes = max(peak_bytes, process.memory_info().rss)
            await asyncio.sleep(0.05)
    took_s = monotonic() - started
    await _check_total(testbed, players)
    return took_s, peak_bytes / 2**20


async def _check_total(testbed: Rankwire, players: int) -> None:
    if (await testbed.client.top("large")).total != players:
        raise LoadTestError("some of the rows did not arrive")
