"""Any config file is either refused with a `ConfigError`, or gives an engine that works."""

import asyncio
import copy
import json
from contextlib import suppress

from msgspec.inspect import type_info

from rankwire.protocol import RankwireError
from rankwire.server import ConfigError, Engine
from rankwire.server.config import Settings, load_config
from tests.support import ROOT
from tests.support.fuzz import TIMES, Values, anything, blaming, cases, mangle
from tests.support.odd_requests import CONFIG, USUAL

SAMPLE = (ROOT / "server/rankwire/cli/rankwire.toml").read_bytes()
TABLES = {field.name: field.type for field in type_info(Settings).fields if field.name != "hooks"}
DATES = ["2027-01-04", "2027-01-04T00:00:00", "07:32:00", "0001-01-01T00:00:00+23:59"]
DURATIONS = {name: ["1h", "7d"] for name in ("every", "after", "grace")}


class Bare(str):
    """Written without quotes."""


def to_toml(value):
    match value:
        case dict():
            return f"{{{', '.join(map(to_setting, value.items()))}}}"
        case list():
            return f"[{', '.join(map(to_toml, value))}]"
        case Bare() | float():
            return str(value)
    return json.dumps([] if value is None else value, ensure_ascii=False)


def to_setting(pair):
    return f"{to_toml(pair[0])} = {to_toml(pair[1])}"


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return value


def odd_config(rng):
    """A valid one, with one table made or changed from the settings' own types."""
    config, name = copy.deepcopy(CONFIG), rng.choice([*TABLES, *CONFIG, *CONFIG, "boards"])
    values = Values(rng, USUAL | DURATIONS, oddness=rng.choice([0.2, 0.7]))
    if name in CONFIG and rng.random() < 0.8:
        table, kind = rng.choice(list(config[name].values())), TABLES[name].value_type
        field = rng.choice(kind.fields)
        wrong = rng.choice([anything(rng), Bare(rng.choice(DATES))])
        made = wrong if rng.random() < 0.2 else values.of(field.type)
        if isinstance(made, dict) and isinstance(table.get(field.name), dict):
            made = table[field.name] | made
        table[field.name] = made
    else:
        config[name] = values.of(TABLES[name])
    return "\n".join(map(to_setting, without_nulls(config).items())).encode()


async def test_a_config_is_refused_or_else_runs(tmp_path, clock, caplog):
    path, valid = tmp_path / "rankwire.toml", 0
    for rng in cases(150):
        path.write_bytes(text := mangle(rng, SAMPLE) if rng.random() < 0.2 else odd_config(rng))
        with blaming(text), suppress(ConfigError):
            settings = load_config(path).settings
            valid += 1
            if not settings.webhooks:  # they would be called
                await use(Engine(path, clock=clock), settings)
            assert not [record for record in caplog.records if record.exc_info]
    assert valid > 15 * TIMES, "too few are valid for this to show much"


async def use(engine, settings):
    async with engine, asyncio.timeout(10):
        writes = [engine.submit(board, 1, "ada") for board in settings.boards]
        writes += [engine.metric_record(metric, 1, "ada") for metric in settings.metrics]
        writes += [engine.rating_match(pool, 1, [[1], [2]], [1, 2]) for pool in settings.ratings]
        for outcome in await asyncio.gather(*writes, return_exceptions=True):
            if isinstance(outcome, Exception) and not isinstance(outcome, RankwireError):
                raise outcome
