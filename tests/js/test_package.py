"""The packed tarball, installed in a fresh project. Nothing is fetched."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import msgspec
import pytest

from rankwire import protocol
from rankwire.client import BlockingClient
from tests.support import API_KEY, ROOT
from tests.support.node import node

TOOLS = ROOT / "node_modules"
CONSUMER = Path(__file__).parent / "consumer"
AS_IN_A_BROWSER = 'globalThis.WebSocket ??= (await import("ws")).default;\n'


def samples(language):
    return [
        pytest.param(code, id=f"{path.stem}-{n}")
        for path in (ROOT / "clients/js/README.md", *sorted(ROOT.glob("docs/*.md")))
        for n, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", path.read_text("utf-8"), re.S)
        )
    ]


def run(folder, program, *args, env=os.environ):
    env = {**env, "PATH": f"{TOOLS / '.bin'}{os.pathsep}{env['PATH']}"}
    done = subprocess.run(
        [node(program), *args], cwd=folder, env=env, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """It has the package, and then the peers that a user would have installed."""
    node("npm")
    source, project = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("project")
    package = source / "clients/js"
    shutil.copytree(ROOT / "clients/js", package, ignore=shutil.ignore_patterns("dist"))
    shutil.copy(ROOT / "tsconfig.json", source)
    (source / "node_modules").symlink_to(TOOLS)
    run(package, "npm", "pack")

    (project / "package.json").write_text('{"type": "module"}')
    run(project, "npm", "install", "--offline", "--no-audit", *package.glob("*.tgz"))
    assert [path.name for path in project.glob("node_modules/[!.]*")] == ["rankwire"]
    for peer in ("ws", "react", "react-dom", "jsdom", "@types"):
        (project / "node_modules" / peer).symlink_to(TOOLS / peer)
    return project


def test_it_has_its_licence_its_readme_and_the_servers_version(project):
    package = project / "node_modules/rankwire"
    assert (package / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert (package / "README.md").exists()
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert json.loads((package / "package.json").read_text())["version"] == version


def test_its_types_hold_for_a_strict_consumer(project):
    shutil.copy(CONSUMER / "types.tsx", project)
    strict = ["--strict", "--exactOptionalPropertyTypes", "--skipLibCheck", "false", "--noEmit"]
    target = ["--module", "nodenext", "--target", "es2022", "--jsx", "react-jsx"]
    assert run(project, "node", TOOLS / "typescript/bin/tsc", *strict, *target, "types.tsx") == ""


def test_its_surface_is_the_promised_one(project):
    found = set(run(project, "node", shutil.copy(CONSUMER / "surface.js", project)).splitlines())
    promised = set((CONSUMER / "surface.txt").read_text().splitlines())
    assert not promised - found, "users rely on these"
    assert not found - promised, "make these private, or promise them in consumer/surface.txt"


def test_its_shapes_and_hooks_have_their_names_in_python(project):
    declared = (project / "node_modules/rankwire/dist/types.d.ts").read_text("utf-8")
    ops = [op for op in protocol.OPS.values() if op.http]
    _, shapes = msgspec.json.schema_components([c for op in ops for c in (op.request, op.answer)])
    assert "Entry" in shapes
    assert set(shapes) <= set(re.findall(r"^export interface (\w+)", declared, re.M))
    source = (project / "node_modules/rankwire/src/react/index.js").read_text("utf-8")
    hooks = re.findall(r'function use(\w+)\(fields\) {\n  return use\w+\("(.*?)"', source)
    assert len(hooks) == source.count("export function")
    for hook, op in hooks:
        assert hook == re.sub("[._]", "", op.title())


def test_its_hooks_render(project):
    script = """
        import { Client } from "rankwire";
        import { RankwireProvider, useTop } from "rankwire/react";
        import { createElement as h } from "react";
        import { renderToString } from "react-dom/server";
        const Top = () => `loading: ${useTop({ board: "arcade" }).loading}`;
        const client = new Client("http://127.0.0.1:1");
        console.log(renderToString(h(RankwireProvider, { client }, h(Top))));
    """
    assert run(project, "node", "--input-type=module", "--eval", script) == "loading: true\n"


@pytest.mark.parametrize("code", samples("js"))
def test_a_sample_runs_and_prints_what_it_says(project, server, code):
    script = code.replace("http://127.0.0.1:7400", server.url)
    if 'from "ws"' not in code:
        script = AS_IN_A_BROWSER + script
    printed = run(project, "node", "--input-type=module", "--eval", script, env=server.env)
    assert printed.splitlines() == re.findall(r"console\.log\(.*\); // (.*)", code)


@pytest.fixture(scope="module")
def cup(server):
    with BlockingClient(server.url, token=API_KEY) as backend:
        backend.submit("arcade", 120, "ada")
        backend.tournament_create("cup", "maze", duration="1h")


@pytest.mark.parametrize("code", samples("jsx"))
def test_a_react_sample_shows_live_data(project, server, cup, code):
    (project / "app.jsx").write_text(code.replace("http://127.0.0.1:7400", server.url), "utf-8")
    options = ["--allowJs", "--noCheck", "--jsx", "react-jsx", "--module", "nodenext"]
    run(project, "node", TOOLS / "typescript/bin/tsc", *options, "--outDir", "built", "app.jsx")
    shown = run(project, "node", shutil.copy(CONSUMER / "render.js", project)).splitlines()
    loaded = ["Join", "Your rank: none yet"] if "<Cup />" in code else ["ada: 120"]
    assert shown == ["Loading…", *loaded]


def test_the_lock_file_names_no_host():
    packages = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert packages
    assert [name for name, package in packages.items() if "resolved" in package] == []
