"""The long task that makes a metric's stored data match its header and the config.

It carries out a deletion, and rebuilds the live windows if the declared ones have changed. Every
request waits for it. Its steps can be repeated, so a crash half way loses nothing.
"""

import logging

from ..runtime import int_key, int_of, past
from ._binary_sums import add_rollups_again
from ._metric import Metric
from ._rules import resolve_window
from ._settings import Kind, MetricSettings
from ._spaces import MetricHeader, MetricHeaderCell
from ._tallying import tally

log = logging.getLogger("rankwire")


class MetricMaintenance:
    def __init__(self, metric: Metric, header: MetricHeaderCell) -> None:
        self._metric = metric
        self._header = header

    async def run(self) -> None:
        header, settings = self._header, self._metric.settings
        if header.state.deletion is not None:
            await self._delete(header.state.deletion.scope)
        if header.value is None:
            header.state = MetricHeader(settings.basis, set(settings.live), adds_decimals=True)
        elif not header.state.fits(settings):
            await self._rebuild(settings)
        await self._drop_drafts()
        header.arrivals, header.is_maintained = header.state.arrivals_reserved, True

    async def _delete(self, scope: str | None) -> None:
        spaces = self._metric.spaces
        prefix = spaces.under(scope)
        async for rows in self._metric.host.reader.pages(spaces.register, prefix, past(prefix)):
            await self._drop(spaces.register, list(rows))
        self._metric.host.journal.check_writable()
        if scope is None:
            self._metric.clear(spaces.imports)
            self._header.set(None)
        else:
            self._header.state.deletion = None
            self._header.save()
        await self._metric.settled()

    async def _drop_drafts(self) -> None:
        """Those of rollups that a crash or a refusal cut short."""
        host, drafts = self._metric.host, self._metric.spaces.drafts
        async for rows in host.reader.pages(drafts):
            if not host.journal.read_only:
                await self._drop(drafts, [each for each in rows if each not in self._metric.drafts])

    async def _rebuild(self, settings: MetricSettings) -> None:
        host, spaces, state = self._metric.host, self._metric.spaces, self._header.state
        log.warning("working out the windows of the metric %r from its events", self._metric.name)
        kept = state.live & set(settings.live) if state.basis == settings.basis else set()
        if not state.adds_decimals:
            await add_rollups_again(self._metric)
            kept = {kind for kind in kept if kind[1] != "sum"}
        await self._save_live(settings, kept)
        async for rows in host.reader.pages(spaces.register):
            live = [(space, spaces.parts(space)) for space in rows]
            stale = [s for s, parts in live if parts[1] == "live" and tuple(parts[2:4]) not in kept]
            await self._drop(spaces.register, stale)
        async for rows in host.reader.pages(spaces.register):
            for scope in (parts[0] for parts in map(spaces.parts, rows) if parts[1] == "events"):
                for kind in set(settings.live) - kept:
                    await self._build(scope, kind)
        await self._save_live(settings, set(settings.live))

    async def _build(self, scope: str, kind: Kind) -> None:
        """Every window of one kind that has an event."""
        metric, host = self._metric, self._metric.host
        events, start = metric.spaces.events(scope), b""
        while first := await anext(host.reader.pages(events, start, None, 1), None):
            window = resolve_window(kind[0], int_of(min(first)), metric.settings.timezone)
            space = metric.spaces.live(scope, kind, window.start)
            question, arrivals = (
                metric.question(scope, window, kind[1]),
                self._header.state.arrivals_reserved,
            )
            # The events were accepted, so a sum that overflows must not shut the metric.
            async for page in tally(host, events, question, arrivals, saturate=True):
                await metric.write_page(metric.spaces.register, space, page)
            if window.end is None:
                return
            start = int_key(window.end)

    async def _save_live(self, settings: MetricSettings, live: set[Kind]) -> None:
        self._metric.host.journal.check_writable()
        self._header.state.basis, self._header.state.live, self._header.state.adds_decimals = (
            settings.basis,
            live,
            True,
        )
        self._header.save()
        await self._metric.settled()

    async def _drop(self, register: bytes, spaces: list[bytes]) -> None:
        self._metric.host.journal.check_writable()
        self._metric.clear(*spaces)
        for space in spaces:
            self._header.put(register, space, None)
        await self._metric.settled()
