"""The manual says what the code does."""

import json
import re
import subprocess
import sys
import tomllib
from datetime import timedelta
from typing import get_args

import msgspec
import pytest

from rankwire.protocol import HTTP_STATUS, CloseCode, Code, Reward
from rankwire.server import Engine
from rankwire.server.config import Settings, load_config
from rankwire.server.contests import BoardSettings, BucketSettings, SeasonSettings
from rankwire.server.events import WebhookSettings
from rankwire.server.events._endpoints import TYPES
from rankwire.server.gateway import ApiKey, AuthSettings, Provider, ServerSettings
from rankwire.server.leagues import LeagueSettings
from rankwire.server.metrics import MetricSettings
from rankwire.server.ratings._rules import DecaySettings, PoolHooks, PoolSettings
from rankwire.server.runtime import Limits
from rankwire.server.tournaments import TournamentSettings
from tests.support import ROOT
from tests.support.receiver import SECRET

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(language):
    return [
        pytest.param(code, id=f"{path.stem}-{n}")
        for path in PAGES
        for n, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.S)
        )
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_sample_runs_and_prints_what_it_says(code, site):
    if "127.0.0.1:7400" in code:
        site.run("init")
        code = code.replace("http://127.0.0.1:7400", site.start().url)
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=site.folder,
        env=site.env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


@pytest.mark.parametrize("toml", blocks("toml"))
def test_a_config_sample_is_valid(toml, monkeypatch):
    monkeypatch.setenv("MATCH_SERVER_KEY", "x" * 16)
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    hook = lambda record: 0  # noqa: E731
    hook.rankwire_version = "1"
    assert load_config(tomllib.loads(toml), hooks={"fewest_moves": hook})


def sample(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.S)[1]


async def test_the_sample_events_are_what_a_close_gives(clock):
    async with Engine(tomllib.loads(sample("rewards.md", "toml")), clock=clock) as engine:
        await engine.submit("weekly", 120, "ada")
        clock.advance(timedelta(weeks=1))
        events = {e.type: msgspec.to_builtins(e) for e in (await engine.events_list()).events}
    assert events["rewards.granted"]["data"] == json.loads(sample("rewards.md", "json"))

    shown, closed = json.loads(sample("events.md", "json")), events["season.closed"]
    assert len(shown.pop("id")) == len(closed.pop("id"))
    [entry], [whole] = shown["data"].pop("entries"), closed["data"].pop("entries")
    assert entry.items() - whole.items() == {("...", "...")}
    assert shown == closed


def test_the_op_reference_is_current():
    made = subprocess.run(
        [sys.executable, ROOT / "docs/make_ops.py"], capture_output=True, check=True
    )
    assert made.stdout.decode() == page("ops.md"), "run `make docs`"


def test_every_setting_and_code_is_documented():
    for table in (Settings, BoardSettings, ApiKey, AuthSettings, ServerSettings):
        for key in table.__struct_fields__:
            assert re.search(rf"`\[*{key}[`\].]", page("configuration.md") + page("boards.md")), key
    for table, name in [
        (Provider, "access.md"),
        (SeasonSettings, "seasons.md"),
        (BucketSettings, "buckets.md"),
        (TournamentSettings, "tournaments.md"),
        (LeagueSettings, "leagues.md"),
        (Reward, "rewards.md"),
        (MetricSettings, "metrics.md"),
        (PoolSettings, "ratings.md"),
        (DecaySettings, "ratings.md"),
        (PoolHooks, "ratings.md"),
        (WebhookSettings, "events.md"),
    ]:
        for key in table.__struct_fields__:
            assert re.search(rf"`{key}`|[{{,] {key} =", page(name)), key
    for kind in TYPES:
        assert f"| `{kind}` |" in page("events.md")
    assert set(HTTP_STATUS) == set(get_args(Code))
    for code in CloseCode:
        assert f"| {code.value} |" in page("protocol.md")


def test_the_documented_limits_are_the_defaults():
    rows = re.findall(
        r"^\| `(\w+)` \| `(.*?)` \|", page("configuration.md").split("## Limits")[1], re.M
    )
    documented = tomllib.loads("\n".join(f"{key} = {value}" for key, value in rows))
    assert set(documented) == set(Limits.__struct_fields__)
    assert msgspec.structs.asdict(load_config({"limits": documented}).settings.limits) == (
        msgspec.structs.asdict(Limits())
    )


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize(
    "path",
    [*PAGES, *sorted(ROOT.glob("examples/*/README.md"))],
    ids=lambda path: path.relative_to(ROOT).as_posix(),
)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
