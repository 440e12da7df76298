"""A headless Firefox, driven by WebDriver, because Playwright cannot drive Debian's build.

The tests need only a few commands, so this sends them itself.
"""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx

from tests.support import ROOT, missing

ENTER = "\ue007"
TIMEOUT_MS = 30_000
# Firefox talks to nobody but the test's server. The driver already turns off updates and telemetry.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "intl.accept_languages": "en-US",
}
AWAIT_TEXTS = """const [selector, wanted, timeoutMs, done] = arguments;
const deadline = Date.now() + timeoutMs;
(function look() {
    const root = document.querySelector("rankwire-board")?.shadowRoot ?? document;
    const shown = [...root.querySelectorAll(selector)].filter((each) => each.checkVisibility());
    const texts = shown.map((each) => each.textContent);
    if (JSON.stringify(texts) === JSON.stringify(wanted) || Date.now() > deadline) done(texts);
    else requestAnimationFrame(look);
})();"""


class Firefox:
    """One window. An element is named by XPath, and is waited for."""

    def __init__(self, http, session):
        self._http, self._session = http, session

    def open(self, url):
        self._send("url", url=url)

    def click(self, xpath):
        self._send(f"{self._find(xpath)}/click")

    def enter(self, xpath, text):
        """Types, and presses Enter. The page cannot render between the keys of one command."""
        field = self._find(xpath)
        for keys in text, ENTER:
            self._send(f"{field}/value", text=keys)

    def expect(self, selector, texts):
        """Waits until the visible matches of a CSS selector have these texts.

        On a page with a <rankwire-board>, it looks inside that.
        """
        shown = self._send("execute/async", script=AWAIT_TEXTS, args=[selector, texts, TIMEOUT_MS])
        assert shown == texts, f"{selector} shows {shown}"

    def _find(self, xpath):
        [element] = self._send("element", using="xpath", value=xpath).values()
        return f"element/{element}"

    def _send(self, command, **fields):
        return _value(self._http.post(f"{self._session}/{command}", json=fields))


@contextmanager
def open_firefox(folder):
    """`.ci/run` puts the driver in .venv/geckodriver/."""
    path = os.pathsep.join([str(ROOT / ".venv/geckodriver/bin"), os.environ["PATH"]])
    program = shutil.which("geckodriver", path=path) or missing("geckodriver")
    binary = shutil.which("firefox-esr") or shutil.which("firefox") or missing("Firefox")
    options = {"binary": binary, "args": ["-headless"], "prefs": PREFERENCES}
    timeouts = {"implicit": TIMEOUT_MS, "script": 2 * TIMEOUT_MS}
    capabilities = {"alwaysMatch": {"moz:firefoxOptions": options, "timeouts": timeouts}}
    with (
        _driver(program, folder) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=120) as http,
    ):
        opened = _value(http.post("/session", json={"capabilities": capabilities}))
        session = f"/session/{opened['sessionId']}"
        try:
            yield Firefox(http, session)
        finally:
            http.delete(session)


@contextmanager
def _driver(program, folder):
    command = [program, "--port", "0", "--profile-root", folder]
    env = os.environ | {"HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as driver:
        try:
            yield "http://" + re.search(r"Listening on (\S+)", driver.stdout.readline())[1]
        finally:
            driver.terminate()
            driver.communicate()


def _value(response):
    assert response.is_success, response.text
    return response.json()["value"]
