"""Counts and latencies, in forms that are small enough to send between processes."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

_STEPS_PER_E = 100  # so a percentile is exact to 1%


@dataclass
class Tally:
    """The results of one workload over some period."""

    count: int = 0
    latencies: Counter[int] = field(default_factory=Counter)  # by the logarithm of seconds
    errors: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.count += other.count
        self.latencies += other.latencies
        self.errors += other.errors

    def percentile_ms(self, percent: float) -> float | None:
        left = self.latencies.total() * percent / 100
        for step in sorted(self.latencies):
            if (left := left - self.latencies[step]) <= 0:
                return 1000 * math.exp(step / _STEPS_PER_E)
        return None


def total(tallies: Iterable[Tally]) -> Tally:
    result = Tally()
    for tally in tallies:
        result.add(tally)
    return result


class Meter:
    """Records a workload's results as they happen, as cheaply as possible."""

    def __init__(self) -> None:
        self.count = 0
        self.latencies_s: list[float] = []
        self.errors: Counter[str] = Counter()
        self.late_s = 0.0  # the furthest that sending fell behind its schedule

    def take(self) -> Tally:
        log = math.log
        steps = Counter([round(log(each + 1e-9) * _STEPS_PER_E) for each in self.latencies_s])
        tally = Tally(self.count, steps, self.errors)
        self.latencies_s.clear()
        self.count, self.errors, self.late_s = 0, Counter(), 0.0
        return tally


@dataclass
class AckedWrites:
    """What the server has acknowledged, by slot."""

    scores: dict[int, int] = field(default_factory=dict)
    submits: Counter[int] = field(default_factory=Counter)
    unsure: Counter[int] = field(default_factory=Counter)  # writes that may have been applied
    faults: list[str] = field(default_factory=list)  # wrong things that a workload saw for itself

    def add(self, later: "AckedWrites") -> None:
        self.scores |= later.scores
        self.submits.update(later.submits)
        self.unsure.update(later.unsure)
        self.faults += later.faults
