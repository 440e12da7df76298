"""Collects the writes that many sockets send in one turn of the loop, to dispatch them together."""

import asyncio
import logging

from ..runtime import Call, Dispatcher

log = logging.getLogger("rankwire")

RUN_MAX = 128  # requests, which take about one slice of time


class OpenRun:
    """Call `dispatch` before the turn ends, and before any other request of a connection in it."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.calls: list[Call] = []
        self._dispatcher = dispatcher
        self._transports: list[asyncio.Transport] = []

    def add(self, call: Call, transport: asyncio.Transport) -> None:
        if self.calls:
            last = self.calls[-1]
            if not (
                call.route is last.route
                and call.caller.level == last.caller.level
                and call.caller.tenant == last.caller.tenant
                and len(self.calls) < RUN_MAX
            ):
                self.dispatch()
        self.calls.append(call)
        self._transports.append(transport)

    def dispatch(self) -> None:
        if not self.calls:
            return
        calls, transports, self.calls, self._transports = self.calls, self._transports, [], []
        try:
            self._dispatcher.dispatch_run(calls)
        except Exception:  # some calls may never be answered, so their clients must not wait
            log.exception("serving a run of requests failed")
            for transport in transports:
                transport.abort()
