import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from importlib import resources

import pytest

from rankwire.protocol import to_datetime, to_ms
from rankwire.server import ConfigError
from rankwire.server.config import load_config
from rankwire.server.schedules import find_zone

HOUR = 3_600_000
ZONES = ["UTC", "Europe/Berlin", "America/Havana", "America/St_Johns", "Pacific/Apia"]
ZONES += ["America/Sao_Paulo", "Australia/Lord_Howe"]


def schedule(**season):
    return load_config({"boards": {"b": {"season": season}}}).policies["b"].schedule


def season_at(instant, **season):
    made = schedule(**season)
    period = made.period_at(to_ms(instant))
    return made.key(period), *period


@pytest.mark.parametrize(
    ("season", "instant", "key", "start", "hours"),
    [
        ({"calendar": "daily"}, "2027-01-04T23:59:59.999Z", "2027-01-04", "2027-01-04T00:00Z", 24),
        ({"calendar": "weekly"}, "2024-12-31T12:00Z", "2025-W01", "2024-12-30T00:00Z", 168),
        ({"calendar": "weekly"}, "2027-01-03T12:00Z", "2026-W53", "2026-12-28T00:00Z", 168),
        ({"calendar": "monthly"}, "2028-02-29T12:00Z", "2028-02", "2028-02-01T00:00Z", 29 * 24),
        ({"calendar": "daily"}, "1958-06-08T19:00Z", "1958-06-08", "1958-06-08T00:00Z", 24),
        *(
            ({"calendar": "daily", "timezone": "Europe/Berlin"}, f"{day}T12:00Z", day, start, hours)
            for day, start, hours in [
                ("2027-03-28", "2027-03-27T23:00Z", 23),
                ("2027-10-31", "2027-10-30T22:00Z", 25),
            ]
        ),
        ({"every": "1.5h"}, "1970-01-01T03:00Z", "s2", "1970-01-01T03:00Z", 1.5),
        (
            {"every": "168h", "epoch": datetime(2027, 1, 4, tzinfo=UTC), "prefix": "week-"},
            "2027-01-03T00:00Z",
            "week--1",
            "2026-12-28T00:00Z",
            168,
        ),
        (
            {"cron": "0 0 * * 1", "timezone": "Europe/Berlin"},
            "2027-01-06T00:00Z",
            "2027-01-03T23:00:00Z",
            "2027-01-03T23:00Z",
            168,
        ),
        ({"cron": "@daily"}, "2027-01-04T00:00Z", "2027-01-04T00:00:00Z", "2027-01-04T00:00Z", 24),
        (  # the second 02:10 of that night: the firing was at the first 02:30
            {"cron": "30 2 * * *", "timezone": "Europe/Berlin"},
            "2027-10-31T01:10Z",
            "2027-10-31T00:30:00Z",
            "2027-10-31T00:30Z",
            25,
        ),
        (
            {"cron": "0 0 29 2 *"},
            "2027-01-04T00:00Z",
            "2024-02-29T00:00:00Z",
            "2024-02-29T00:00Z",
            35_064,
        ),
    ],
)
def test_a_season_has_its_key_and_its_bounds(season, instant, key, start, hours):
    assert season_at(instant, **season) == (key, to_ms(start), to_ms(start) + hours * HOUR)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the host's zone cannot be set here")
def test_the_hosts_zone_has_no_effect(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Pacific/Kiritimati")
        time.tzset()
        found = [
            season_at("2027-01-04T12:00Z", **s) for s in ({"calendar": "daily"}, {"cron": "@daily"})
        ]
    time.tzset()
    day = to_ms("2027-01-04T00:00Z"), to_ms("2027-01-05T00:00Z")
    assert found == [("2027-01-04", *day), ("2027-01-04T00:00:00Z", *day)]


def test_the_hosts_zone_files_have_no_effect(tmp_path):
    tokyo = resources.files("tzdata").joinpath("zoneinfo", "Asia", "Tokyo").read_bytes()
    (tmp_path / "Europe").mkdir()
    for name in ("Europe/Berlin", "Europe/Atlantis"):
        (tmp_path / name).write_bytes(tokyo)
    program = """
from datetime import datetime
from zoneinfo import ZoneInfo
from rankwire.server.schedules import find_zone
for zone in (find_zone("Europe/Berlin"), ZoneInfo("Europe/Berlin")):
    print(zone.utcoffset(datetime(2027, 1, 4)))
find_zone("Europe/Atlantis")
"""
    env = os.environ | {"PYTHONTZPATH": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    assert ran.stdout.split() == ["1:00:00", "9:00:00"]
    assert "there is no time zone 'Europe/Atlantis'" in ran.stderr


def changes_of_clocks(zone):
    days = [datetime(2010, 1, 1, tzinfo=UTC) + timedelta(n) for n in range(800)]
    offset = lambda moment: moment.astimezone(find_zone(zone)).utcoffset()  # noqa: E731
    return [to_ms(day) for day in days if offset(day) != offset(day + timedelta(1))] or [0]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "season",
    [{"calendar": unit} for unit in ("daily", "weekly", "monthly")]
    + [{"cron": cron} for cron in ("0 0 * * *", "30 2 * * *", "*/20 * * * *", "15 0-3 * * 0")],
    ids=str,
)
def test_seasons_tile_time_around_every_change_of_clocks(season, zone):
    rng, made = random.Random(zone), schedule(**season, timezone=zone)
    for day in changes_of_clocks(zone):
        period, keys = made.period_at(day - HOUR), set()
        while period.starts_at < day + 26 * HOUR:
            for inside in (period.starts_at, rng.randrange(*period), period.ends_at - 1):
                assert made._period_at(inside) == period, to_datetime(inside)
            key = made.key(period)
            assert key not in keys
            assert made.find(key) == (period, 1)
            keys.add(key)
            following = made.period_at(period.ends_at)
            assert following.starts_at == period.ends_at
            period = following


@pytest.mark.parametrize(
    "season",
    [{"calendar": "weekly"}, {"every": "1h"}, {"manual": True}, {"cron": "@daily"}],
    ids=str,
)
def test_only_the_exact_key_names_a_season(season):
    made = schedule(**season)
    for key in (
        "",
        "x",
        "s01",
        "s 1",
        "s1_0",
        "2027-W1",
        "2027-01-04",
        "2027-W54",
        "s" + "9" * 5000,
    ):
        assert made.find(key) is None
    for key in ("2027-01-04T00:00:01Z", "2027-01-04T00:00:00Z.1", "0001-01-01T00:00:00+01:00"):
        assert made.find(key) is None


@pytest.mark.parametrize(
    ("board", "complaint"),
    [
        ({"season": {}}, "give one of every"),
        ({"season": "weekly"}, 'a table, such as { calendar = "weekly" }'),
        ({"season": {"every": "1h", "manual": True}}, "give one of every"),
        ({"season": {"every": "0s"}}, "season.every: it must be at least 1ms"),
        ({"season": {"every": "1h", "epoch": datetime(2027, 1, 4)}}, "epoch: .* with an offset"),  # noqa: DTZ001
        ({"season": {"every": "1h", "epoch": 1.5}}, "epoch: .* with an offset"),
        ({"season": {"every": "1h", "timezone": "UTC"}}, "season.timezone: only"),
        ({"season": {"calendar": "daily", "epoch": 0}}, "season.epoch: only"),
        ({"season": {"calendar": "weekyl"}}, "did you mean 'weekly'"),
        ({"season": {"calendar": "daily", "timezone": "Europe/Berlim"}}, "'Europe/Berlin'"),
        ({"season": {"calendar": "daily", "timezone": "../etc"}}, "no time zone"),
        ({"season": {"calendar": "daily", "timezone": "localtime"}}, "no time zone"),
        ({"season": {"calendar": "daily", "timezone": "right/Europe/Berlin"}}, "no time zone"),
        ({"season": {"cron": "0 0 * *"}}, "season.cron: .* not a cron expression"),
        ({"season": {"cron": "0 0 */20 * 1#2"}}, "never fires"),
        ({"season": {"manual": True, "current": "s3"}}, "season.current"),
        ({"season": {"manual": True, "prefix": "x" * 60}}, "season.prefix"),
        ({"season": {"manual": True, "keep": 0}}, "keep must be at least 1"),
        ({"all_time": True}, "all-time already"),
    ],
)
def test_a_senseless_schedule_is_refused_by_name(board, complaint):
    with pytest.raises(ConfigError, match=complaint):
        load_config({"boards": {"b": board}})
