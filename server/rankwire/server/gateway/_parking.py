"""Calls that wait for an absent node leave their connection's `in_flight`, so others can pass."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rankwire.protocol import Waiting

from ..runtime import Call, Limits


class ParkedCalls:
    __slots__ = ("_calls", "_limits", "_on_change", "_reported", "_weight", "is_reported")

    def __init__(self, limits: Limits, on_change: Callable[[int], None]) -> None:
        """`on_change` gets a call's weight when it is parked, and the negative when it leaves."""
        self.is_reported = False  # whether the client has asked to be told
        self._limits = limits
        self._on_change = on_change
        self._calls: dict[Call, None] = {}
        self._weight = self._reported = 0

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, call: Call, weight: int) -> None:
        """Park a call, unless too many are parked. Their answers will all come at once."""
        weight_max = self._limits.mailbox if call.caller.trusted else self._limits.in_flight
        if call not in self._calls and self._weight < weight_max:
            self._calls[call] = None
            self._weight += weight
            call.done = partial(self._answer, weight, call.done)
            self._on_change(weight)

    def take_report(self) -> Waiting | None:
        if not self.is_reported or len(self) == self._reported:
            return None
        self._reported = len(self)
        return Waiting(self._reported)

    def _answer(
        self, weight: int, done: Callable[[Call, Any], None], call: Call, result: Any
    ) -> None:
        del self._calls[call]
        self._weight -= weight
        self._on_change(-weight)
        done(call, result)
