"""The files, as HTTP sees them."""

import runpy

import pytest

from tests.support import ROOT, missing


@pytest.fixture
async def http(host):
    return await (await host(server={"origins": ["https://game.example"]})).http(None)


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("/", "text/html"),
        ("/overlay", "text/html"),
        ("/app/base.css", "text/css"),
        ("/app/icon.svg", "image/svg+xml"),
        ("/app/spectator/main.js", "text/javascript"),
    ],
)
async def test_a_file_has_its_type_a_policy_and_a_tag(http, path, media_type):
    response = await http.get(path)
    assert response.headers["content-type"].startswith(media_type)
    assert response.headers["x-content-type-options"] == "nosniff"
    policy = response.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy
    assert "frame-ancestors" not in policy

    again = await http.get(path, headers={"if-none-match": f"W/{response.headers['etag']}"})
    assert (again.status_code, again.content) == (304, b"")
    assert (await http.get(path, headers={"if-none-match": '"old"'})).content == response.content


async def test_the_view_library_is_the_locked_version_with_its_licences(http):
    script = runpy.run_path(ROOT / "clients/web/make_vendor.py")
    if not script["MODULES"].is_dir():
        missing("node_modules")
    for name, text in script["files"]().items():
        assert (await http.get(f"/app/vendor/{name}")).text == text, "run `make docs`"


async def test_the_console_may_not_be_framed(http):
    policy = (await http.get("/console")).headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy


async def test_a_final_slash_never_redirects_away_from_a_proxys_scheme_or_prefix(http):
    assert (await http.get("/console/")).headers["location"] == "../console"
    assert (await http.get("/overlay/?board=b")).headers["location"] == "../overlay?board=b"
    assert (await http.post("/v1/boards/")).status_code == 404


async def test_any_site_may_load_the_client_of_the_npm_package(http):
    response = await http.get("/js/rankwire.js", headers={"origin": "https://other.example"})
    assert response.content == (ROOT / "clients/js/src/rankwire.js").read_bytes()
    assert response.headers["access-control-allow-origin"] == "*"


@pytest.mark.parametrize("path", ["/app/", "/app/no.js", "/js/types.ts", "/app/..%2F__init__.py"])
async def test_nothing_else_is_served(http, path):
    assert (await http.get(path)).status_code == 404


@pytest.mark.asyncio(loop_scope="session")
async def test_a_browser_with_many_cookies_and_a_tracing_library_gets_in(site, arena, page):
    await page.context.add_cookies(
        [{"name": f"c{n}", "value": "x" * 3000, "url": arena.url} for n in range(5)]
    )
    page.tolerated.append("favicon")
    await page.goto(f"{site.start('--store', 'memory://').url}/healthz")  # another origin
    tracing = dict.fromkeys(["traceparent", "tracestate", "baggage", "sentry-trace", "b3"], "1")
    outcome = await page.evaluate(
        """async ([url, headers]) => {
            const socket = new WebSocket(`${url.replace("http", "ws")}/ws`);
            const event = await new Promise((done) => { socket.onopen = socket.onerror = done; });
            const { status } = await fetch(`${url}/v1/boards`, { method: "POST", headers });
            return [event.type, status];
        }""",
        [arena.url, tracing],
    )
    assert outcome == ["open", 200]
