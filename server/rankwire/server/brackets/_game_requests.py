"""A bracket asks the game for a room for each match, and for the settlement at the end.

Each request is an event, so it is durable and has a stable id. A hook acts as one more endpoint of
the event log. The log sends the event again until the bracket has its answer.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from rankwire.protocol import AssignRoom, Event, RankwireError, Request, SettleBracket

from ..events import DeliveryError, Endpoint, HookEndpoint, Questions, WebhookSettings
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

        def at_bracket(name: str, handle: Callable[[Event, BracketGroup, Call], Any]) -> Any:
            async def run(event: Event) -> Any:
                return await steps(event.tenant, event.data["bracket"])(partial(handle, event))

            return procedures.at_owner(name, run, _partition)

        self.begin_settling = at_bracket("begin settling", _begin_settling)
        self.questions: Questions = {
            "bracket.match_ready": at_bracket("needs a room", _needs_room),
            "bracket.finished": at_bracket("needs settling", _needs_settling),
        }
        rooms, settlements = hooks.assign_room, hooks.settle_bracket
        found = [
            rooms and _GameHook("assign_room", rooms, "bracket.match_ready", self),
            settlements and _GameHook("settle_bracket", settlements, "bracket.finished", self),
        ]
        self.endpoints: list[Endpoint] = [each for each in found if each]

    async def answer(self, event: Event, request: Request[Any]) -> None:
        await self._host.dispatcher.ask(Session(Caller("server", event.tenant)), request)


def _needs_room(event: Event, group: BracketGroup, call: Call) -> bool:
    if (state := group.open_unless_deleted(call)) is None or not state.seeds:
        return False
    try:
        match = state.bracket.match(event.data["match"])
    except RankwireError:
        return False  # a correction has withdrawn its round
    is_asking = match.status == "ready" and state.header.stage == "running"
    is_current = state.request_id(match) == event.data["request"]
    return is_asking and is_current and state.details(match).room is None


def _needs_settling(event: Event, group: BracketGroup, call: Call) -> bool:
    if (state := group.open_unless_deleted(call)) is None:
        return False
    return state.request_id() == event.data["request"] and state.header.stage == "finished"


def _begin_settling(event: Event, group: BracketGroup, call: Call) -> None:
    begin_settling(group, call, event.data["request"])


def _partition(event: Event) -> int:
    return partition_of(("bracket", event.tenant, event.data["bracket"]))


class _GameHook(HookEndpoint):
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
            raise DeliveryError(error.message) from None

    async def _text_from_hook(self, event: Event) -> str | None:
        returned = await self._call(event)
        if isinstance(returned, bool) or not isinstance(returned, str | int | UUID | None):
            raise DeliveryError(f"it returned a {type(returned).__name__}, not an id or None")
        return None if returned is None else str(returned)
