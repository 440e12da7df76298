"""Runs what compose.yaml and the Dockerfile say to run, as plain processes on loopback."""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import httpx
import pytest

from rankwire.client import Client
from rankwire.protocol import Status
from tests.cluster.conftest import on_one_database, quiet_port
from tests.support import API_KEY, JWT_SECRET, ROOT, missing, until
from tests.support.processes import Site

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
SECRETS = {"RANKWIRE_API_KEY": API_KEY, "RANKWIRE_JWT_SECRET": JWT_SECRET, "POSTGRES_PASSWORD": "p"}


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return shutil.which(name, path=path) or missing(name)


def compose_config(secrets):
    """This needs no engine."""
    compose = program("docker-compose", ROOT / ".venv/compose/bin")
    command = [compose, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=secrets, capture_output=True, text=True)


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


def is_healthy(port):
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK .*? CMD (.*)", DOCKERFILE, re.M)[1])
    arguments[-1] = replaced(arguments[-1], {"7400": str(port)})
    return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    done = compose_config(SECRETS | {name: ""})
    assert done.returncode != 0
    assert name in done.stderr


def test_the_image_serves_and_is_unhealthy_once_it_stops(site):
    command, *flags = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1])
    site.configure('[server]\nshutdown_delay = "60s"\n')
    site.start(*(flag.replace("0.0.0.0", "127.0.0.1") for flag in flags), command=command)
    assert is_healthy(site.port)
    site.server.terminate()
    while httpx.get(f"{site.url}/readyz").is_success:
        pass
    assert not is_healthy(site.port)


def test_the_commands_of_the_manual_work_in_their_order(site):
    manual = (ROOT / "docs/docker.md").read_text("utf-8")
    pattern = r"docker (?:run --detach|(?:run --rm .*?|exec rankwire) rankwire ([^`#\n]+))"
    commands = re.findall(pattern, manual)
    assert {"init", "call", "reload"} <= {each.split()[0] for each in commands if each}
    for command in commands:
        if command:
            site.run(*shlex.split(command))
        else:
            site.start()


@on_one_database
async def test_the_proxy_keeps_serving_when_a_node_stops(database, tmp_path, cleanup):
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    config = (ROOT / "deploy/config/rankwire.toml").read_text()
    proxy_address = services["proxy"]["networks"]["default"]["ipv4_address"]
    assert tomllib.loads(config)["server"]["trusted_proxies"] == [proxy_address]
    store = f"postgresql://{services['postgres']['environment']['POSTGRES_USER']}@postgres:5432"
    changes = {f"{store}/rankwire": database.url, "0.0.0.0": "127.0.0.1"}
    nodes = {}
    for name in ("node1", "node2"):
        (tmp_path / name).mkdir()
        cleanup.callback((node := Site(tmp_path / name)).close)
        node.configure(replaced(config, changes))
        node.env |= services[name]["environment"]
        [mounted] = (each["target"] for each in services[name]["volumes"])
        line = replaced(" ".join(services[name]["command"]), {mounted: ".", name: "127.0.0.1"})
        command, *flags = line.split()
        nodes[name] = await asyncio.to_thread(node.start, *flags, command=command)

    port, kinds = quiet_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    changes = {f"{name}:7400": f"127.0.0.1:{node.port}" for name, node in nodes.items()}
    changes[f"listen {services['proxy']['ports'][0]['target']}"] = f"listen 127.0.0.1:{port}"
    changes["http {"] = "http {" + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(
        replaced((ROOT / "deploy/nginx.conf").read_text(), changes)
    )
    nginx = [program("nginx", "/usr/sbin"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    settings = "daemon off; master_process off; pid nginx.pid;"
    cleanup.callback(cleanup.enter_context(subprocess.Popen([*nginx, "-g", settings])).kill)
    await until((tmp_path / "nginx.pid").exists)

    url = f"http://127.0.0.1:{port}"
    clients = [Client(url, token=API_KEY, timeout=60) for _ in nodes]
    answering = set()
    for client in clients:
        await cleanup.enter_async_context(client)
        status = await client.call(Status(brief=True))
        answering |= {node.address for node in status.nodes if node.is_self}
    assert len(answering) == 2
    assert await asyncio.to_thread(nodes["node1"].stop) == 0
    for score, client in enumerate(clients):
        assert (await client.submit("arcade", score, f"p{score}")).rank == 1
    assert httpx.post(f"{url}/v1/top", json={"board": "arcade"}).json()["ok"]["total"] == 2
