"""Plays scenarios.toml, which explains its steps, through every client."""

import asyncio
import secrets
import tomllib
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import pytest

from tests.support import API_KEY, token, until
from tests.support.processes import Site
from tests.support.relay import Relay
from tests.support.runners import LANGUAGES, Runner

FILE = tomllib.loads(Path(__file__).with_name("scenarios.toml").read_text("utf-8"))
TEXTS = {"$large": "é" * 2500, "$huge": "é" * 10_000}  # two bytes each
PATIENCE_S = 40


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("scenarios"))
    yield site.configure(FILE["config"])
    site.close()


def filled(value, n):
    match value:
        case dict():
            return {key: filled(item, n) for key, item in value.items()}
        case list():
            return [filled(item, n) for item in value]
        case str():
            return n if value == "$n" else TEXTS.get(value, value)
    return value


def holds(actual, part):
    match part, actual:
        case dict(), dict():
            return all(key in actual and holds(actual[key], part[key]) for key in part)
        case list(), list():
            return len(actual) == len(part) and all(map(holds, actual, part))
    return actual == part


def wanted(step, n=1):
    if "error" in step:
        queued = step.get("queued", False)
        fate = {"unsure": step.get("unsure", queued), "queued": queued}
        return {"error": {"code": step["error"], **fate}}
    return {"ok": filled(step.get("expect", {}), n)}


class Play:
    """One scenario. Each device has a relay of its own as its network, and a folder."""

    def __init__(self, server, language, specs, folder, cleanup):
        self.server, self.language, self.specs = server, language, specs
        self.folder, self.cleanup = folder, cleanup
        self.tenant = secrets.token_hex(8)
        self.runners, self.relays, self.views, self.outcomes = {}, {}, {}, {}
        self.heard = defaultdict(list)
        self.tokens_made = Counter()
        self.unsettled, self.ranked = [], None

    async def begin(self):
        networks = {}
        for name, spec in self.specs.items():
            if (device := spec.get("device", name)) not in networks:
                relay = Relay(lambda: self.server.port)
                networks[device] = await self.cleanup.enter_async_context(relay)
            self.relays[name] = networks[device]
        shared = await self.new_runner()
        for name, spec in self.specs.items():
            if not spec.get("waits"):
                await self.open(name, shared)

    def new_runner(self):
        return self.cleanup.enter_async_context(Runner(self.language))

    async def open(self, name, runner):
        spec = self.specs[name]

        def make_token():
            self.tokens_made[name] += 1
            if spec.get("login_down"):
                return None
            player = spec["player"] if self.tokens_made[name] == 1 else spec.get("then")
            if player == "":
                return ""
            return token(player or spec["player"], spec.get("ttl", 3600), tenant=self.tenant)

        options = {
            "tenant": spec.get("tenant", self.tenant),
            "timeout": spec.get("timeout", PATIENCE_S),
        }
        if "guest" in spec:
            options |= {"guest": spec["guest"], "tenant": "default"}
        elif "player" in spec:
            options["token"] = make_token if spec.get("renew") else make_token()
        else:
            options["token"] = spec.get("token", API_KEY) or None
        if "device" in spec:
            settings = {each: spec[each] for each in ("owner", "limit") if each in spec}
            options["outbox"] = {"folder": str(self.folder / spec["device"]), **settings}
        self.runners[name], self.heard[name] = runner, []
        url = f"http://127.0.0.1:{self.relays[name].port}"
        runner.open(name, url, on_outcome=self.heard[name].append, **options)

    def ask(self, name, op, each_fields):
        return self.runners[name].call(name, op, each_fields)

    async def take(self, step):
        await getattr(self, next(iter(step)))(step)

    async def call(self, step):
        fields = step.get("with", {})
        fields = fields | {"player": self.ranked} if fields.get("player") == "$player" else fields
        each = [filled(fields, n + 1) for n in range(step.get("times", 1))]
        self.unsettled.append((step, self.ask(step.get("by", "root"), step["call"], each)))
        if not step.get("later"):
            await self.check(*self.unsettled.pop())

    async def check(self, step, outcomes):
        for n, outcome in enumerate(await outcomes, 1):
            assert holds(outcome, wanted(step, n)), (step, n, outcome)
            if entry := outcome.get("ok", {}).get("entry"):
                self.ranked = entry["player"]

    async def settle(self, _=None):
        while self.unsettled:
            await self.check(*self.unsettled.pop())

    async def watch(self, step):
        self.views[step["as"]] = step
        seen = self.outcomes[step["as"]] = [{}]
        by = step.get("by", "root")
        self.runners[by].watch(by, step["as"], step["watch"], step["with"], seen.append)

    async def view(self, step):
        seen, watch = self.outcomes[step["view"]], self.views[step["view"]]
        try:
            await until(lambda: holds(seen[-1], wanted(step)), 20)
            if "error" not in step and not step.get("moving"):
                by = watch.get("by", "root")
                [fresh] = await self.ask(by, watch["watch"], [watch["with"]])
                await until(lambda: seen[-1] == fresh, 20)
        except TimeoutError:
            pytest.fail(f"{step} is stuck at {seen[-1]}")

    async def stop(self, step):
        self.runners[self.views[step["stop"]].get("by", "root")].stop(step["stop"])

    async def close(self, step):
        await self.runners[step["close"]].close(step["close"])

    async def fault(self, step):
        match step["fault"]:
            case "drop":
                for relay in self.relays.values():
                    await relay.drop_connections()
            case "offline" | "online":
                self.relays[step["of"]].is_down = step["fault"] == "offline"
                await self.relays[step["of"]].drop_connections()
            case "lose_reply":
                self.relays[step.get("of", "root")].lose_reply_to = b""
            case "kill":
                self.server.kill()
            case "start":
                await asyncio.to_thread(self.server.start)
            case other:
                pytest.fail(f"there is no fault {other!r}")

    async def start(self, step):
        await self.open(step["start"], await self.new_runner())

    async def kill(self, step):
        runner = self.runners[step["kill"]]
        await runner.kill()
        self.unsettled = [each for each in self.unsettled if each[0].get("by") != step["kill"]]

    async def pending(self, step):
        runner, seen = self.runners[step["of"]], None

        async def is_as_expected():
            nonlocal seen
            return holds(seen := await runner.pending(step["of"]), step["pending"])

        try:
            await until(is_as_expected, 20)
        except TimeoutError:
            pytest.fail(f"{step} is stuck at {seen}")

    async def told(self, step):
        heard = self.heard[step["of"]]
        about = partial(holds, part={"fields": step["told"]})
        outcome = await until(lambda: next(filter(about, heard), None), 20)
        assert holds(outcome, wanted(step)), (step, outcome)

    async def tokens(self, step):
        await until(lambda: self.tokens_made[step["of"]] >= step["tokens"], 20)

    async def connections(self, step):
        assert self.relays[step["of"]].connections_made == step["connections"]


def cases():
    for scenario in FILE["scenarios"]:
        name, specs = scenario["name"], {"root": {}} | scenario.get("clients", {})
        variants = {name: specs}
        if scenario.get("also_with_outbox"):
            variants[f"{name}, with outboxes"] = {
                n: each | {"device": n} for n, each in specs.items()
            }
        has_guest = any("guest" in spec for spec in specs.values())
        for language in LANGUAGES:
            if not (has_guest and language == "python"):  # it is for backends
                for title, clients in variants.items():
                    yield pytest.param(
                        language, clients, scenario["steps"], id=f"{language}-{title}"
                    )


@pytest.mark.parametrize(("language", "clients", "steps"), list(cases()))
async def test_a_client_plays(server, language, clients, steps, tmp_path, cleanup):
    if server.server is None or server.server.poll() is not None:
        server.start()
    await (play := Play(server, language, clients, tmp_path, cleanup)).begin()
    for step in steps:
        await play.take(step)
    await play.settle()
