"""Each scenario briefly, for correctness only. Speed is the benchmark's business."""

import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from rankwire.loadtest._boards import seed, verify
from rankwire.loadtest._drive import Run, Tick
from rankwire.loadtest._plan import SCENARIOS, Layout
from rankwire.loadtest._senders import on_schedule
from rankwire.loadtest._tally import AckedWrites, Meter
from rankwire.loadtest.bench.__main__ import ON_REQUEST, PARTS
from rankwire.protocol import Status
from tests.support import missing, standings, until

BRIEF = ["--duration", "0.6s", "--warm-up", "0.2s", "--entries", 500]


async def under_load(site, seconds):
    async with site.client() as client:
        started = await until(lambda: uptime_once_busy(client), timeout=30)
        await until(lambda: uptime_once_busy(client, started + seconds))


async def uptime_once_busy(client, after_s=0):
    status = await client.call(Status())
    return status.commits > 30 and status.uptime_s >= after_s and status.uptime_s


def stored_spaces(site):
    assert site.stop() == 0
    with closing(sqlite3.connect(site.folder / "rankwire.db")) as db:
        return {space for (space,) in db.execute("SELECT DISTINCT space FROM keys")}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes_on_a_server_of_its_own(site, scenario):
    flags = ["--clients", 12, "--in-flight", 4, "--processes", 2, "--json"]
    result = json.loads(site.run("loadtest", scenario, *BRIEF, *flags).stdout)
    assert result["passed"]
    assert "exactly the 0 " not in result["checks"][0]["text"]
    for series in result["series"]:
        assert series["count"] > 0
        assert 0 < series["p50_ms"] <= series["p99_ms"] <= series["p999_ms"]
    assert result["server"]["memory_bytes"] > 0 < result["server"]["cpu_us_per_request"]
    assert list(site.folder.iterdir()) == []


async def test_on_a_studios_server_it_leaves_only_receipts_and_reports_a_missed_threshold(site):
    site.configure('[boards.load]\norder = "asc"\n[auth]\naudience = "game"').start()
    async with site.client() as client:
        await client.submit("load", 1, "ada")
        flags = ["--url", site.url, "--clients", 5, "--rate", 100, "--keys", "arbitrary"]
        failed = site.run(
            "loadtest", *BRIEF, *flags, "--min-throughput", 1e9, "--html", "r.html", status=1
        )
        assert standings(await client.top("load")) == [(1, "ada", 1)]

    assert failed.stdout.split()[0] == "FAILED:"
    assert "✓ the boards hold exactly" in failed.stdout
    assert "of at least 1,000,000,000" in failed.stdout
    report = (site.folder / "r.html").read_text("utf-8")
    assert (report.count("<svg"), report.count("<polyline"), "http" in report) == (4, 5, False)
    assert not [space for space in stored_spaces(site) if b"~loadtest" in space]


def test_refusals_fail_the_run_and_say_what_to_do(site):
    site.configure("[limits]\nrate = 1\nrate_burst = 2").start()
    failed = site.run("loadtest", *BRIEF, "--url", site.url, "--clients", 2, status=1)
    assert "rate_limited (use more --clients" in failed.stdout
    assert "✓ the boards hold exactly" in failed.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
async def test_being_stopped_still_removes_the_boards(site, stop):
    test = site.start().spawn(
        *("loadtest", "servers", "--url", site.url, "--entries", 500, "--duration", "60s"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),  # as `&` in a script does
    )
    await under_load(site, seconds=0)
    test.send_signal(getattr(signal, stop))
    assert "Traceback" not in test.communicate(timeout=60)[1]
    assert not [space for space in stored_spaces(site) if b"~loadtest" in space]


async def test_a_server_that_dies_is_a_verdict(site):
    flags = ["--url", site.start().url, "--entries", 500, "--duration", "60s", "--warm-up", "0s"]
    test = site.spawn("loadtest", "servers", *flags)
    await under_load(site, seconds=1.5)
    site.kill()
    stdout, stderr = test.communicate(timeout=60)
    assert (test.returncode, stdout.split()[0]) == (1, "FAILED:")
    assert "the server stopped answering" in stdout
    assert "boards are still there" in stderr


@pytest.mark.parametrize(("applied", "wrong"), [(0, True), (1, False), (2, False), (3, True)])
async def test_a_write_of_unknown_fate_excuses_only_itself(start, applied, wrong):
    engine, layout = await start({"operator": "set"}), Layout("b", 5)
    await seed(engine, layout)
    for _ in range(applied):
        await engine.submit("b", 7, layout.player(3))
    assert (
        bool(await verify(engine, layout, AckedWrites({3: 7}, Counter([3]), Counter([3])))) == wrong
    )


def test_mistakes_are_explained(site):
    for args, complaint in [
        (["player"], "did you mean 'players'"),
        (["--entries", 10], "--entries of at least 200"),
        (["actors", "--url", "http://127.0.0.1:1"], "leave out --url"),
        (["--html", "no/such/folder.html"], "--html: cannot write"),
    ]:
        assert complaint in site.run("loadtest", *args, status=1).stderr


@pytest.mark.parametrize("fault", ["lost", "doubled", "stray", None])
async def test_the_check_catches_a_write_that_was(start, fault):
    engine, layout = await start({"operator": "set"}), Layout("b", 50)
    await seed(engine, layout)
    for _ in range({"lost": 0, "doubled": 2}.get(fault, 1)):
        await engine.submit("b", 7, layout.player(3))
    if fault == "stray":
        await engine.submit("b", layout.first_score(99), layout.player(99))
    assert bool(await verify(engine, layout, AckedWrites({3: 7}, Counter({3: 1})))) == bool(fault)


async def test_a_schedule_keeps_the_times_at_which_requests_were_due(monkeypatch):
    now, sent, meter = [100.0], [], Meter()
    monkeypatch.setattr("rankwire.loadtest._senders.monotonic", lambda: now[0])
    schedule = asyncio.create_task(on_schedule(1000, meter, sent.extend))
    await until(lambda: sent)
    now[0] += 0.0505  # a stall
    await until(lambda: len(sent) > 1)
    schedule.cancel()
    assert sent == pytest.approx([100 + n / 1000 for n in range(51)])
    assert meter.late_s == pytest.approx(0.0495)


def test_percentiles_are_exact_to_one_percent():
    meter = Meter()
    meter.latencies_s += [n / 1000 for n in range(1, 1001)]
    tally = meter.take()
    assert [tally.percentile_ms(p) for p in (50, 99, 99.9)] == pytest.approx(
        [500, 990, 999], rel=0.01
    )


@pytest.mark.parametrize(
    ("cpu_s", "late_s", "cause"), [(0.95, 0, "95%"), (0.5, 0.1, "late"), (0.5, 0, None)]
)
def test_a_generator_at_its_limit_says_so(cpu_s, late_s, cause):
    limit = Run([Tick(1, {}, 0.5, None, cpu_s, late_s)]).generator_limit
    assert cause in limit if cause else limit is None


@pytest.mark.timeout(400)
@pytest.mark.parametrize("share", range(4))
def test_the_benchmark_runs_at_a_small_scale(share):
    parts = [*PARTS, *ON_REQUEST][share::4]
    flags = ["--seconds", "0.1", "--rounds", "1", "--divisor", "500"]
    done = subprocess.run(
        [sys.executable, "-m", "rankwire.loadtest.bench", *parts, *flags],
        capture_output=True,
        encoding="utf-8",
    )
    if "apt-get install" in done.stderr:
        missing(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    rows = done.stdout.splitlines()[2:]
    assert len(rows) >= len(parts)
    assert all(row.count("|") == 7 for row in rows)
