"""Combines what each process reports, for `/metrics` and for the op `status`."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace
from prometheus_client.core import Metric

from rankwire.protocol import Overview, Queues, Traffic

_SUMMED = (
    "actors",
    "websockets",
    "cpu_s",
    "memory_bytes",
    "views",
    "commits",
    "checkpoints",
    "journal_bytes",
)


def merged_metrics(by_process: Mapping[str, Iterable[Metric]]) -> list[Metric]:
    """Label each sample with its worker. A sum would fall whenever one of them is replaced."""
    families: dict[str, Metric] = {}
    for process, metrics in by_process.items():
        for metric in metrics:
            if (family := families.get(metric.name)) is None:
                family = families[metric.name] = copy(metric)
                family.samples = []
            family.samples += [
                sample._replace(labels={**sample.labels, "worker": process})
                for sample in metric.samples
            ]
    return list(families.values())


def merged_status(workers: Sequence[Overview]) -> Overview:
    """Add the figures up. What is not a figure comes from the first worker."""
    first = workers[0]

    def all_of(field: str) -> list[Any]:
        return [value for each in workers if (value := getattr(each, field, None)) is not None]

    totals: dict[str, Any] = {field: sum(all_of(field)) for field in _SUMMED if all_of(field)}
    if stalls := all_of("stall_ms"):
        totals["stall_ms"] = max(stalls)
    if queues := all_of("queues"):
        totals["queues"] = Queues(sum(q.waiting for q in queues), max(q.longest for q in queues))
    if traffic := all_of("traffic"):
        latencies = [each.latency_counts for each in traffic]  # empty before the first request
        totals["traffic"] = Traffic(
            requests=sum(each.requests for each in traffic),
            writes=sum(each.writes for each in traffic),
            errors=sum(each.errors for each in traffic),
            latency_bounds_ms=traffic[0].latency_bounds_ms,
            latency_counts=[*map(sum, zip_longest(*latencies, fillvalue=0))],
        )
    return replace(first, read_only=any(all_of("read_only")), **totals)
