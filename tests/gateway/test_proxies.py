"""Who the client is behind a proxy, and the real nginx in front of the server."""

import os
import re
import shutil
import signal
import socket
import subprocess

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from rankwire.server.gateway import NetworkPolicy, ServerSettings
from rankwire.server.gateway._http_messages import HttpRequest
from tests.support import API_KEY, ROOT, missing, token, until
from tests.support.certificates import write_certificate
from tests.support.wire import Wire

BOARD = '[boards.b]\nsubmit = "player"\npublic = true\n'
XFF, VENUE = "x-forwarded-for", "203.0.113.1"
LOCAL_SCRAPER = {"metrics_addresses": ["127.0.0.1"]}


def client_of(peer, headers, **settings):
    perimeter = NetworkPolicy(ServerSettings(**settings))
    raw = [(name.encode(), value.encode()) for name, value in [*headers, ("host", "here:7400")]]
    request = HttpRequest(b"GET", "/", b"", "1.1", 7400, raw, dict(raw), True, bytearray())
    address = perimeter.behind(perimeter.locate(peer), request)
    return address.name, address.exempt


@pytest.mark.parametrize(
    ("peer", "headers", "client"),
    [
        ("192.0.2.1", [(XFF, "198.51.100.7")], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", [(XFF, "127.0.0.1, 198.51.100.7")], "198.51.100.7"),
        ("10.0.0.1", [(XFF, "192.0.2.9"), (XFF, "198.51.100.7:443 , 10.0.0.2")], "198.51.100.7"),
        ("::ffff:10.0.0.1", [(XFF, "[2001:db8::5]:443")], "2001:db8::/64"),
        ("10.0.0.1", [(XFF, "127.0.0.1, nonsense")], "unknown"),
        ("10.0.0.1", [("forwarded", 'for=192.0.2.9, by=x;For="[2001:db8::5]:1"')], "2001:db8::/64"),
        ("10.0.0.1", [("forwarded", "for=192.0.2.9, proto=https")], "unknown"),
        ("10.0.0.1", [("x-real-ip", "192.0.2.9")], "192.0.2.9"),
        ("10.0.0.1", [("x-real-ip", "192.0.2.9"), (XFF, "198.51.100.7")], "10.0.0.1"),
        ("10.0.0.1", [("x-real-ip", "192.0.2.9"), (XFF, "192.0.2.9, 10.0.0.2")], "192.0.2.9"),
    ],
)
def test_only_trusted_proxies_say_who_the_client_is(peer, headers, client):
    assert client_of(peer, headers, trusted_proxies=["10.0.0.0/8"]) == (client, False)


@pytest.mark.parametrize("trusted", [[], ["127.0.0.1", "10.0.0.1"]])
@pytest.mark.parametrize("proxy", ["127.0.0.1", "10.0.0.1"])
def test_nobody_is_exempt_for_a_proxys_address(proxy, trusted):
    settings = {"trusted_proxies": trusted, "exempt_addresses": [proxy, "::1", VENUE]}
    assert client_of(proxy, [], **settings) == (proxy, True)
    for header in [
        (XFF, proxy),
        (XFF, "::1"),
        (XFF, ""),
        ("via", "1.1 x"),
        ("x-forwarded-ssl", ""),
    ]:
        assert client_of(proxy, [header], **settings)[1] is False, header
    assert client_of(proxy, [(XFF, VENUE)], **settings)[1] is bool(trusted)


async def test_a_proxy_on_loopback_is_believed_by_default(host):
    server = await host(limits={"address_connections": 1, "address_rate": 0.01, "address_burst": 1})
    await server.wire(None, additional_headers={XFF: "192.0.2.1"})
    await server.wire(None, additional_headers={XFF: "192.0.2.2"})
    with pytest.raises(InvalidStatus, match="429"):
        await server.wire(None, additional_headers={XFF: "192.0.2.1"})
    http = await server.http(None)
    for client, status in [("192.0.2.3", 200), ("192.0.2.3", 429), ("192.0.2.4", 200)]:
        assert (await http.post("/v1/boards", headers={XFF: client})).status_code == status


async def test_a_web_page_cannot_read_the_metrics_of_the_machine_that_shows_it(host):
    http = await (await host(server=LOCAL_SCRAPER)).http(None)
    assert (await http.get("/metrics")).status_code == 200
    assert (await http.get("/metrics", headers={"origin": "https://a.test"})).status_code == 403


@pytest.fixture
async def nginx(tmp_path, cleanup):
    """Runs a site, by default the manual's, with other ports and paths for the certificate."""
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        missing("nginx")

    async def start(upstream_port, site=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        manual = (ROOT / "docs/deployment.md").read_text("utf-8")
        site = site or re.search("```nginx\n(.*?)```", manual, re.S)[1]
        for documented, ours in [
            (r"listen 443", f"listen 127.0.0.1:{port}"),
            (r":7400", f":{upstream_port}"),
            (r"/\S+/fullchain.pem", "cert.pem"),
            (r"/\S+/privkey.pem", "key.pem"),
        ]:
            site, count = re.subn(documented, ours, site)
            assert count == 1
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {kind};\n" for kind in kinds)
        (tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log off; {folders}{site}}}"
        )
        process = cleanup.enter_context(
            subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
        )
        cleanup.callback(process.kill)
        await until(lambda: (tmp_path / "nginx.pid").exists())
        return f"https://127.0.0.1:{port}"

    return start


@pytest.mark.usefixtures("many_addresses")
async def test_behind_nginx_limits_go_by_the_real_address(site, nginx, cleanup):
    """The clients are on loopback too, so the test narrows the proxies to nginx alone."""
    context = write_certificate(site.folder)
    site.configure(
        f'{BOARD}[server]\ntrusted_proxies = ["127.0.0.1"]\n'
        'origins = ["https://game.test"]\n'
        "[limits]\naddress_connections = 1\naddress_rate = 0.01\naddress_burst = 3"
    )
    url = await nginx(site.start().port)
    forged = {XFF: "127.0.0.1", "cookie": "a=" + "x" * 9000}

    async def wire(address, **options):
        options |= {"ssl": context, "local_addr": (address, 0), "additional_headers": forged}
        opened = await Wire.open(url, "msgpack", **options)
        cleanup.callback(opened.socket.transport.abort)
        return opened

    async def http(address, **headers):
        transport = httpx.AsyncHTTPTransport(verify=context, local_address=address)
        client = httpx.AsyncClient(base_url=url, transport=transport, headers=forged | headers)
        return await cleanup.enter_async_context(client)

    watcher, ada = await wire("127.0.0.2", origin=url), await wire("127.0.0.3")
    await watcher.ok("subscribe", to="top", board="b")
    await ada.ok("hello", token=token())
    await ada.ok("submit", board="b", score=1)
    assert (await watcher.push())["data"]["total"] == 1
    with pytest.raises(InvalidStatus, match="429"):
        await wire("127.0.0.2")
    with pytest.raises(InvalidStatus, match="403"):
        await wire("127.0.0.4", origin="https://elsewhere.test")

    same, other = await http("127.0.0.3"), await http("127.0.0.4")
    statuses = [(await each.post("/v1/boards")).status_code for each in (same, same, other)]
    assert statuses == [200, 429, 200]
    assert (await other.get("/metrics")).status_code == 403
    keyed = await http("127.0.0.3", authorization=f"Bearer {API_KEY}")
    assert (await keyed.post("/v1/boards", content=b"{}".ljust(2**20))).status_code == 200

    site.server.send_signal(signal.SIGTERM)
    assert await watcher.close_code() == 1001


@pytest.mark.parametrize(
    "directives",
    [
        "",
        "proxy_http_version 1.1;",
        "proxy_http_version 1.1; proxy_set_header Host $host;",
        'proxy_http_version 1.1; proxy_set_header Connection "upgrade";',
        "proxy_http_version 1.1; proxy_set_header X-Real-IP $remote_addr;",
        "proxy_http_version 1.1; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;",
    ],
)
async def test_with_no_settings_nginx_lends_its_clients_no_exemption(
    host, nginx, tmp_path, directives
):
    write_certificate(tmp_path)
    server = await host(limits={"address_rate": 0.01, "address_burst": 3}, server=LOCAL_SCRAPER)
    url = await nginx(
        server.url.rpartition(":")[2],
        "server { listen 443 ssl; ssl_certificate /x/fullchain.pem; ssl_certificate_key "
        f"/x/privkey.pem; location / {{ proxy_pass http://127.0.0.1:7400; {directives} }} }}",
    )
    async with httpx.AsyncClient(base_url=url, verify=False, trust_env=False) as http:
        assert (await http.get("/metrics")).status_code == 403
        assert (await http.get("/metrics", headers={XFF: "127.0.0.1"})).status_code == 403
        assert [(await http.post("/v1/boards")).status_code for _ in range(2)] == [200, 429]
    assert (await (await server.http(None)).get("/metrics")).status_code == 200


async def test_a_proxy_that_leaves_no_sign_cannot_read_the_metrics(host, nginx, tmp_path):
    write_certificate(tmp_path)
    server = await host()
    url = await nginx(
        server.url.rpartition(":")[2],
        "server { listen 443 ssl; ssl_certificate /x/fullchain.pem; ssl_certificate_key "
        "/x/privkey.pem; location / { proxy_pass http://127.0.0.1:7400; proxy_http_version 1.1; "
        'proxy_set_header Connection ""; } }',
    )
    async with httpx.AsyncClient(base_url=url, verify=False, trust_env=False) as http:
        assert "server.metrics_addresses" in (await http.get("/metrics")).text
        root = {"authorization": f"Bearer {API_KEY}"}
        assert (await http.get("/metrics", headers=root)).status_code == 200
