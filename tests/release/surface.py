"""The public surface: what the manual lets a program rely on. See docs/compatibility.md.

Each line of surface.txt is a subject, such as an op, followed by facts about it:

    limit:integer    a request or the config takes this type (and may come to take more)
    rank:integer|null    an answer has exactly these types; `?` marks a field that may be left out
    order="desc"     the default
    order~"asc"      one of the choices
    bracket!         the caller must give it

A recorded fact must stay true, except that a field may stop being required. Anything may be added,
except a required field. At a release, `python -m tests.release.surface` records the additions.
"""

import asyncio
import importlib
import inspect
import json
import re
import sys
from collections import defaultdict
from enum import Enum, EnumType
from pathlib import Path
from typing import get_args, get_type_hints

import httpx
import msgspec
import typer
from msgspec import inspect as kinds
from prometheus_client.parser import text_string_to_metric_families

import rankwire.cli
from rankwire import protocol
from rankwire.client import Client
from rankwire.server import ManualClock, MemoryStore
from rankwire.server.config import Settings, load_config
from rankwire.server.gateway._auth import Claims
from rankwire.server.serving import Secrets, serve
from tests.support import API_KEY, JWT_SECRET, ROOT

RECORD = Path(__file__).with_suffix(".txt")
MODULES = {  # the public modules, and the pages that describe them
    "rankwire.protocol": ["python"],
    "rankwire.client": ["python"],
    "rankwire.server": ["python", "boards", "buckets", "seasons", "brackets"],
    "rankwire.server.boards": ["python"],
    "rankwire.server.brackets": ["brackets"],
    "rankwire.server.metrics": ["metrics"],
    "rankwire.server.ratings": ["ratings"],
}
OPAQUE = {"Bracket", "ClosingList", "MemoryStore", "Tenant"}  # only their names are promised here
# These fields of `status` describe the server's insides, and are not promised.
DIAGNOSTICS = {"actors", "queues", "settings", "traffic", "nodes", "stall_ms", "commits"}
DIAGNOSTICS |= {"checkpoints", "journal_bytes"}
WORDS = {
    kinds.StrType: "text",
    kinds.IntType: "integer",
    kinds.FloatType: "number",
    kinds.BoolType: "boolean",
    kinds.NoneType: "null",
    kinds.AnyType: "any",
    kinds.TupleType: "list",
    kinds.StructType: "object",
    kinds.LiteralType: "text",
}
JSON_WORDS = {str: "text", int: "number", float: "number", bool: "boolean", type(None): "null"}
PAGES = ["/", "/console", "/overlay", "/app/embed.js", "/js/rankwire.js"]
ENDPOINTS = ["/healthz", "/readyz", "/metrics", "/openapi.json"]
REWARDS = [{"ranks": [1, 2], "payload": 1}]
CONFIG = {
    "boards": {
        "weekly": {"season": {"manual": True}, "rewards": REWARDS, "buckets": {"size": 5}},
        "*": {},
    },
    "leagues": {"ladder": {"divisions": ["gold", "silver"], "promote": 1, "rewards": REWARDS}},
}
HOUR_MS = 3_600_000


def read_record():
    lines = (line.partition(": ") for line in RECORD.read_text("utf-8").splitlines())
    return {subject: set(facts.split()) for subject, _, facts in lines}


async def read_surface():
    return grouped([*_wire(), *_commands(), *_python(), *await _running_server()])


def grouped(facts):
    surface = defaultdict(set)
    for subject, fact in facts:
        surface[subject].add(fact)
    return dict(surface)


def breaks(recorded, now):
    """Describe each change that would stop a program that follows the manual."""
    found = []
    for subject, facts in sorted(recorded.items()):
        if subject not in now:
            found.append(f"{subject} is gone")
            continue
        lost = (fact for fact in sorted(facts - now[subject]) if not fact.endswith("!"))
        demands = (fact for fact in sorted(now[subject] - facts) if fact.endswith("!"))
        found += [f"{subject} no longer has {fact}" for fact in lost]
        found += [f"{subject} now requires {fact[:-1]}" for fact in demands]
    return found


def _wire():
    for op in protocol.OPS.values():
        subject, request = f"op {op.name}", kinds.type_info(op.request)
        traits = {"writes": op.writes, "watchable": op.reads, "http": op.http}
        yield from ((subject, f"@{trait}") for trait, holds in traits.items() if holds)
        yield subject, f"@role={op.role}"
        yield subject, f"@types={op.request.__name__}>{op.answer.__name__}"
        shared = (protocol.Write if op.writes else protocol.Request).__struct_fields__
        yield from given(subject, request, skip=shared)
        yield from sent(f"answer {op.answer.__name__}", kinds.type_info(op.answer))
    for name, shape in [
        ("success", protocol.Success),
        ("failure", protocol.Failure),
        ("push", protocol.Push),
        ("end", protocol.ViewEnded),
    ]:
        yield from sent(f"message {name}", kinds.type_info(shape))
    for code, status in protocol.HTTP_STATUS.items():
        yield "errors", f"{code}={status}{',retry' * protocol.RankwireError(code, '').retry}"
    yield from (("close codes", str(code.value)) for code in protocol.CloseCode)
    yield from (("subprotocols", name) for name in protocol.CODECS)
    for name, shape in [("every write", protocol.Write), ("config", Settings), ("token", Claims)]:
        yield from given(name, kinds.type_info(shape), skip={"rankwire_guest"})


def given(subject, shape, skip=()):
    """The facts of what callers write. A nested object is a subject of its own."""
    for field in (each for each in shape.fields if each.name not in skip):
        name = field.encode_name
        default = field.default
        if field.default_factory is not msgspec.NODEFAULT:
            default = field.default_factory()
        if default is msgspec.NODEFAULT:  # also for UNSET, where the handler insists on the field
            yield subject, f"{name}!"
        elif default is not None and not isinstance(default, msgspec.Struct):
            yield subject, f"{name}={_spelled(default)}"
        for path, kind in _leaves(name, field.type):
            if isinstance(kind, kinds.LiteralType):
                yield from ((subject, f"{path}~{_spelled(value)}") for value in kind.values)
            elif isinstance(kind, kinds.StructType):
                yield from given(f"{subject} {path}", kind)
            elif not (isinstance(kind, kinds.NoneType) and default is None):
                yield subject, f"{path}:{WORDS.get(type(kind)) or kind.cls.__name__.lower()}"


def sent(subject, shape):
    """The facts of what callers read. Only its choices may grow, so a field's type is one fact."""
    if not shape.fields:
        yield subject, "@object"
    for field in shape.fields:
        if shape.cls is protocol.Vitals and field.name in DIAGNOSTICS:
            continue
        optional = not field.required and shape.cls.__struct_config__.omit_defaults
        types = defaultdict(set)
        for path, kind in _leaves(field.encode_name, field.type):
            if isinstance(kind, kinds.StructType):
                types[path].add(kind.cls.__name__)
                if kind.cls is not shape.cls:
                    yield from sent(f"answer {kind.cls.__name__}", kind)
            else:
                types[path].add(WORDS[type(kind)])
            if isinstance(kind, kinds.LiteralType):
                yield from ((subject, f"{path}~{_spelled(value)}") for value in kind.values)
        for path, words in types.items():
            yield subject, f"{path}{'?' * optional}:{'|'.join(sorted(words))}"


def _leaves(path, kind):
    """Look through unions, lists (`[]` in the path) and maps (`.*`)."""
    match kind:
        case kinds.Metadata():
            yield from _leaves(path, kind.type)
        case kinds.UnionType():
            for each in kind.types:
                yield from _leaves(path, each)
        case kinds.CollectionType():
            yield from _leaves(f"{path}[]", kind.item_type)
        case kinds.DictType():
            yield from _leaves(f"{path}.*", kind.value_type)
        case _:
            yield path, kind


def _spelled(value):
    plain = msgspec.to_builtins(value, enc_hook=lambda duration: f"{duration.ms}ms")
    return json.dumps(plain, separators=(",", ":")).replace(" ", "\\u0020")


def _commands():
    group = typer.main.get_command(rankwire.cli.build_app())
    for name, command in {"rankwire": group, **group.commands}.items():
        subject, position = f"command {name}", 0
        for each in command.params:
            if each.param_type_name == "argument":
                flags = [f"#{(position := position + 1)}"]
            else:
                flags = [] if each.hidden else each.opts + each.secondary_opts
            default = each.default.value if isinstance(each.default, Enum) else each.default
            for flag in flags:
                yield subject, flag
                if each.required:
                    yield subject, f"{flag}!"
                elif default:
                    yield subject, f"{flag}={_spelled(str(default))}"
                if each.envvar:
                    yield subject, f"{flag}=${each.envvar}"
                for choice in _choices(get_type_hints(command.callback)[each.name]):
                    yield subject, f"{flag}~{_spelled(choice.value)}"
    for source in Path(rankwire.cli.__file__).parent.rglob("*.py"):
        for name in re.findall(r'"(RANKWIRE_[A-Z_]+)"', source.read_text("utf-8")):
            yield "environment", name


def _choices(hint):
    enums = (each for each in get_args(hint) or [hint] if isinstance(each, EnumType))
    return [choice for each in enums for choice in each]


def _python():
    """The exported names, members and arguments that the manual shows as code.

    The methods of the ops, and the classes of their requests and answers, follow from the wire.
    """
    for module_name, pages in MODULES.items():
        module, shown = importlib.import_module(module_name), set()
        for page in pages:
            text = (ROOT / f"docs/{page}.md").read_text("utf-8")
            for sample, span in re.findall(r"```python\n(.*?)```|```.*?```|`(.*?)`", text, re.S):
                shown.update(re.findall(r"\b[a-zA-Z]\w*", sample + span))
        names = {"RankwireError"} if module is protocol else shown & set(module.__all__)
        for name in names:
            subject, value = f"python {module.__name__}.{name}", getattr(module, name)
            yield subject, "@class" if inspect.isclass(value) else "@function"
            if name in OPAQUE:
                continue
            if inspect.isclass(value):
                own = set(dir(value)) - set(dir(protocol.Methods)) - set(dir(tuple))
                yield from ((subject, f".{member}") for member in shown & own)
            if inspect.isfunction(value) or inspect.isfunction(value.__init__):
                arguments = shown & set(inspect.signature(value).parameters)
                yield from ((subject, f"{argument}=") for argument in arguments)


class _HookNames(dict):
    """Has no hooks, and notes which ones the server looks for."""

    def get(self, name):
        return self.setdefault(name)


async def _running_server():
    """What only a running server shows: routes, Prometheus metrics, hooks and events."""
    hooks, clock, secrets = _HookNames(), ManualClock(), Secrets(API_KEY, JWT_SECRET)
    root = {"authorization": f"Bearer {API_KEY}"}
    async with (
        serve(load_config(CONFIG, hooks), secrets, MemoryStore(), clock, "127.0.0.1", 0) as serving,
        Client(serving.url, token=API_KEY) as client,
        httpx.AsyncClient(base_url=serving.url, headers=root, trust_env=False) as http,
    ):
        events = await _cause_every_event(client)
        found = [(f"event {each.type}", fact) for each in events for fact in _data("", each.data)]
        serving.gateway.admission.dropped["connections"] += 1  # a label shows only on a sample
        found += _metrics((await http.get("/metrics")).text)
        found += [("GET", path) for path in PAGES + ENDPOINTS if (await http.get(path)).is_success]
    return found + [("hooks", name) for name in hooks]


async def _cause_every_event(api):
    await api.tournament_create("cup", "b", duration="1h", rewards=REWARDS)
    await api.bracket_create("duel", starts_at=HOUR_MS, reminders=["10m"], check_in_opens_at=0)
    for score, player in enumerate(["ada", "bo", "cy"]):
        await api.submit("weekly", score, player, name=player)
        await api.submit(score=score, player=player, league="ladder")
        await api.tournament_join("cup", player)
        await api.submit(score=score, player=player, tournament="cup")
        await api.bracket_register("duel", player)
    await api.season_roll("weekly", "s1")
    await api.league_roll("ladder", "s1")
    for player in ["ada", "bo"]:
        await api.bracket_check_in("duel", player)
    for now in (HOUR_MS - 600_000, HOUR_MS):
        await api.clock_set(now)
    await api.bracket_report("duel", "W1-1", "bo")
    await api.bracket_dispute("duel", "W1-1", player="ada")
    await api.bracket_resolve("duel", "W1-1", scores=[1, 0], reason="replay")
    await api.bracket_settle("duel", ref="paid")
    await api.bracket_create("off")
    await api.bracket_cancel("off")
    return (await api.events_list(limit=1000)).events


def _data(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _data(f"{path}.{key}" if path else key, item)
    elif isinstance(value, list):
        yield f"{path}:list"
        for item in value:
            yield from _data(f"{path}[]", item)
    else:
        yield f"{path}:{JSON_WORDS[type(value)]}"


def _metrics(text):
    for family in text_string_to_metric_families(text):
        if family.name.startswith("rankwire_") and not family.name.endswith("_created"):
            name = family.name + "_total" * (family.type == "counter")
            labels = {label for sample in family.samples for label in sample.labels} - {"le"}
            yield "prometheus", f"{name}{{{','.join(sorted(labels))}}}:{family.type}"


if __name__ == "__main__":
    surface = asyncio.run(read_surface())
    if broken := breaks(read_record(), surface):
        sys.exit("\n".join(broken))
    lines = (
        f"{subject}: {' '.join(sorted(facts))}\n" for subject, facts in sorted(surface.items())
    )
    RECORD.write_bytes("".join(lines).encode())
