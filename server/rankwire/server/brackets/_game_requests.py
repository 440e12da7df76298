"""A bracket asks the game for a room for each match, and for the settlement at the end.

Each request is an event, so it is durable and has a stable id. A hook acts as one more endpoint of
the event log. The log sends the event again until the bracket has its answer.
"""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from rankwire.protocol import AssignRoom, Event, RankwireError, Request, SettleBracket

from ..events import Endpoint, Handler, Questions, Refused, WebhookSettings
from ..runtime import Call, Caller, Duration, Host, Procedures, Session, StepRunner, partition_of
from ._group import BracketGroup
from ._hooks import BracketHooks
from ._play import begin_settling

StepsFor = Callable[[str, str], StepRunner[BracketGroup]]  # by tenant and bracket

RETRIES = [Duration(s) for s in (1, 2, 5, 10, 30)]


class GameRequests:
    """The event log may be on another node, so it reaches a bracket through procedures."""

    def __init__(
        self, host: Host, procedures: Procedures, steps: StepsFor, hooks: BracketHooks
    ) -> None:
        self._host = host
        self._steps = steps
        at_owner = procedures.at_owner
        self.begin_settling = at_owner("begin settling", self._begin_settling, _partition)
        self.questions: Questions = {
            "bracket.match_ready": at_owner("needs a room", self._needs_room, _partition),
            "bracket.finished": at_owner("needs settling", self._needs_settling, _partition),
        }
        rooms, settlements = hooks.assign_room, hooks.settle_bracket
        found = [
            rooms and _GameHook("assign_room", rooms, "bracket.match_ready", self),
            settlements and _GameHook("settle_bracket", settlements, "bracket.finished", self),
        ]
        self.endpoints: list[Endpoint] = [each for each in found if each]

    async def answer(self, event: Event, request: Request[Any]) -> None:
        await self._host.dispatcher.ask(Session(Caller("server", event.tenant)), request)

    async def _needs_room(self, event: Event) -> bool:
        def look(group: BracketGroup, call: Call) -> bool:
            if (state := group.open_unless_deleted(call)) is None or not state.seeds:
                return False
            try:
                match = state.bracket.match(event.data["match"])
            except RankwireError:
                return False  # a correction has withdrawn its round
            is_asking = match.status == "ready" and state.header.stage == "running"
            is_current = group.request_id(state, match) == event.data["request"]
            return is_asking and is_current and state.details(match).room is None

        return await self._step(event)(look)

    async def _needs_settling(self, event: Event) -> bool:
        def look(group: BracketGroup, call: Call) -> bool:
            if (state := group.open_unless_deleted(call)) is None:
                return False
            is_current: bool = group.request_id(state) == event.data["request"]
            return is_current and state.header.stage == "finished"

        return await self._step(event)(look)

    async def _begin_settling(self, event: Event) -> None:
        await self._step(event)(
            lambda group, call: begin_settling(group, call, event.data["request"])
        )

    def _step(self, event: Event) -> StepRunner[BracketGroup]:
        return self._steps(event.tenant, event.data["bracket"])


def _partition(event: Event) -> int:
    return partition_of(("bracket", event.tenant, event.data["bracket"]))


class _GameHook(Handler):
    def __init__(
        self, name: str, hook: Callable[[Event], Any], kind: str, requests: GameRequests
    ) -> None:
        settings = WebhookSettings("", types=[kind], retries=RETRIES, parallel=16, confirm=True)
        super().__init__(name, hook, settings)
        self._requests = requests

    async def _send(self, event: Event) -> None:
        requests, bracket, request = self._requests, event.data["bracket"], event.data["request"]
        try:
            if event.type == "bracket.finished":
                await requests.begin_settling(event)
                ref = await self._text_from_hook(event)
                await requests.answer(event, SettleBracket(bracket, request, ref))
            elif (room := await self._text_from_hook(event)) is not None:
                match = event.data["match"]
                await requests.answer(event, AssignRoom(bracket, match, room, request))
        except RankwireError as error:
            raise Refused(error.message) from None

    async def _text_from_hook(self, event: Event) -> str | None:
        returned = await self._call(event)
        if isinstance(returned, bool) or not isinstance(returned, str | int | UUID | None):
            raise Refused(f"it returned a {type(returned).__name__}, not an id or None")
        return None if returned is None else str(returned)
