"""Runs the benchmark's parts, and prints one Markdown table."""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator, Callable

from rankwire.server.process import new_event_loop, tune_process
from rankwire.server.ranking import HAS_SPEEDUPS

from .._plan import LoadTestError
from . import (
    _closing,
    _competition,
    _fanout,
    _features,
    _footprint,
    _http,
    _importing,
    _nodes,
    _one_offs,
    _retries,
    _search,
    _stores,
    _throughput,
    _workers,
)
from ._table import HEADING, Row, Scale

PARTS: dict[str, Callable[[Scale], AsyncIterator[Row]]] = {
    "submits": _throughput.submits,
    "retries": _retries.retries,
    "reads": _throughput.reads,
    "http": _http.submits,
    "spectators": _fanout.spectators,
    "watchers": _fanout.watchers,
    "bystanders": _fanout.bystanders,
    "sizes": _throughput.sizes,
    "memory": _footprint.memory,
    "neighbours": _footprint.neighbours,
    "restart": _footprint.restart,
    "seasons": _features.seasons,
    "closing": _closing.closing,
    "buckets": _features.buckets,
    "leagues": _competition.leagues,
    "metrics": _features.metrics,
    "windows": _features.windows,
    "ratings": _competition.ratings,
    "brackets": _competition.brackets,
    "search": _search.search,
    "match": _one_offs.largest_match,
    "erasure": _one_offs.erasure,
    "import": _importing.importing,
    "stores": _stores.stores,
    "forwarding": _nodes.forwarding,
    "takeover": _nodes.takeover,
    "workers": _workers.workers,
    "soak": _footprint.soak,
}
ON_REQUEST = {"10m": _footprint.ten_million}


async def run(parts: list[str], scale: Scale) -> None:
    if not HAS_SPEEDUPS:
        print("The C extension is not in use, so every row is for pure Python.\n")
    print(HEADING, flush=True)
    for part in parts:
        async for row in (PARTS | ON_REQUEST)[part](scale):
            print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(PARTS)}; on request, 10m")
    parser.add_argument("--seconds", type=float, default=Scale.seconds, help="of a typical run")
    parser.add_argument("--rounds", type=int, default=Scale.rounds, help="whose median counts")
    parser.add_argument("--divisor", type=int, default=1, help="shrinks every size, for a trial")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS | ON_REQUEST):
        parser.error(f"there is no part {min(unknown)!r}")
    tune_process()
    try:
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.run(
                run(args.parts or list(PARTS), Scale(args.seconds, args.rounds, args.divisor))
            )
    except LoadTestError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
