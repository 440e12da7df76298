"""Counts requests, errors and latencies, for Prometheus and for the `status` op.

A request only adds to a few plain numbers. They are summed when someone reads them.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from rankwire.protocol import HTTP_STATUS, OP_OF, Op, Status, Traffic

from ..runtime import Call

TIMED_EVERY = 64

_EXTRA_TIMINGS = 256  # timed after each reading, so that a quiet server shows latencies too
_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_BOUNDS_MS = [step * 10**power / 100 for power in range(5) for step in (10, 15, 20, 30, 50, 70)]
_WRITES = [kind for kind, op in OP_OF.items() if op.writes]


@dataclass
class _Collected(Collector):
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def as_text(metrics: Iterable[Metric]) -> bytes:
    return generate_latest(_Collected(metrics))


class RequestMeter:
    """Counts the requests of one tenant."""

    def __init__(self, histogram: Histogram) -> None:
        self.requests = dict.fromkeys(OP_OF, 0)
        self.errors = Counter[str]()
        self.latencies = [0] * (len(_BOUNDS_MS) + 1)
        self.extra_timings = 0
        self._histogram = histogram

    def timed(self, done: Callable[[Call, Any], None], count: int) -> Callable[[Call, Any], None]:
        started = perf_counter()

        def observed(call: Call, result: Any) -> None:
            self.observe(call.route.op, count, started)
            done(call, result)

        return observed

    def observe(self, op: Op, count: int, started: float) -> None:
        took_s = perf_counter() - started
        if count % TIMED_EVERY == 1:  # the extra timings would bias the histogram
            self._histogram.labels("write" if op.writes else "read").observe(took_s)
        elif self.extra_timings:
            self.extra_timings -= 1
        if op.request is not Status:
            self.latencies[bisect_left(_BOUNDS_MS, 1000 * took_s)] += 1


class GatewayMetrics:
    def __init__(self, has_admin: Callable[[str | None], bool]) -> None:
        self._meters: dict[str | None, RequestMeter] = {}
        self._has_admin = has_admin
        self.registry = CollectorRegistry()
        self._latency = Histogram(
            "rankwire_request_seconds",
            f"From taking a request to its answer, for one in {TIMED_EVERY} of each op.",
            ["kind"],
            buckets=_BUCKETS_S,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)

    def meter_of(self, tenant: str | None) -> RequestMeter:
        """Anyone can invent a tenant, so all tenants that have no admin key share one meter."""
        tenant = tenant if self._has_admin(tenant) else None
        if (meter := self._meters.get(tenant)) is None:
            meter = self._meters[tenant] = RequestMeter(self._latency)
        return meter

    def traffic(self, tenant: str | None) -> Traffic:
        """Returns the traffic of one tenant, or of all for None."""
        meters = [*self._meters.values()] if tenant is None else [self.meter_of(tenant)]
        for meter in meters:
            meter.extra_timings = _EXTRA_TIMINGS
        return Traffic(
            requests=sum(sum(each.requests.values()) - each.requests[Status] for each in meters),
            writes=sum(each.requests[kind] for each in meters for kind in _WRITES),
            errors=sum(each.errors.total() for each in meters),
            latency_bounds_ms=_BOUNDS_MS,
            latency_counts=[sum(n) for n in zip(*(each.latencies for each in meters), strict=True)],
        )

    def counters(self, dropped: Mapping[str, int]) -> Iterator[Metric]:
        meters = self._meters.values()
        by_op = {op.name: sum(each.requests[kind] for each in meters) for kind, op in OP_OF.items()}
        by_code = {code: sum(each.errors[code] for each in meters) for code in HTTP_STATUS}
        for name, meaning, label, counts in [
            ("requests", "Requests that were within the rate limits.", "op", by_op),
            ("errors", "Requests that were refused or failed.", "code", by_code),
            ("dropped", "Connections refused or cut off.", "limit", dropped),
        ]:
            family = CounterMetricFamily(f"rankwire_{name}", meaning, labels=[label])
            for value, count in counts.items():
                family.add_metric([value], count)
            yield family
