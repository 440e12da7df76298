"""One server for the console's tests. Each test has a tenant of its own."""

import socket
from itertools import count

import pytest
import pytest_asyncio

from tests.support.console import Console
from tests.support.processes import Site
from tests.support.receiver import SECRET

CONFIG = """
[boards.arcade]
title = "Arcade"
[boards.exact]
score = "int64"
[boards.weekly]
season = { manual = true }
[boards."level-*"]
order = "asc"
keep_submissions = true
[boards."track-*"]
title = "Track"
order = "asc"
public = true
min_score = 10
max_score = 99
season = { manual = true }
all_time = true
rewards = [{ ranks = [1, 1], payload = "cup" }]
[boards.laps]
order = "asc"
format = "time_ms"
[boards.calendar]
season = { calendar = "weekly", grace = "1h" }
[boards.fridays]
season = { cron = "0 18 * * 5" }
[boards.gold]
[boards.silver]
[leagues.ladder]
divisions = ["gold", "silver"]
promote = 1
[limits]
page_bytes = 32768
"""
TENANTS = (f"tenant-{number}" for number in count())


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("console"))
    with socket.socket() as refusing:  # bound, and never listening
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        hook = f'name = "down"\nurl = "{url}"\nsecret = "{SECRET}"\nretries = []\ntenant = "hooked"'
        yield site.configure(f"{CONFIG}[[webhooks]]\n{hook}").start("--store", "memory://")
    site.close()


@pytest.fixture
def console(server, page):
    return Console(page, server.url, next(TENANTS))


@pytest_asyncio.fixture(loop_scope="session")
async def german(server, new_page):
    page = await new_page(locale="de-DE", timezone_id="Europe/Berlin")
    return Console(page, server.url, next(TENANTS))
