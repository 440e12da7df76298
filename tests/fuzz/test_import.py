"""Any file is either imported or refused with a message."""

import asyncio
import csv
import io
import json
import sys
from contextlib import suppress
from itertools import product

import pytest

from rankwire.cli._files import DateOrder, DecimalMark, Field, Kind, TimeUnit
from rankwire.cli._terminal import CliError
from rankwire.cli._transfer import import_file
from tests.support import API_KEY
from tests.support.files import read_all
from tests.support.fuzz import TIMES, anything, blaming, cases, mangle
from tests.support.odd_requests import CONFIG

CELLS = {
    "rank": [1, 2, ""],
    "player": ["ada", "José", 7, "Total", "'=1", "1.2E+15", "\ud800"],
    "name": ["Ada", "", 'a "b", c'],
    "score": [5, -1.5, "1,234", "1.234,5", "(7)", "1e400", "1e-9999", "１２", "1 000", 10**30],
    "subscore": [0, 3, "2.0"],
    "updated_at": [
        *("2027-01-04", "01/02/2024", "31.1.24 18:30", "Jan 5 2024 3pm GMT+3", "20240131T10"),
        *(1_700_000_000, 45_000.5, "1e99", "9999-12-31T23:59:59-23:59", "1 May 2024 10:00 +9999"),
    ],
    "submits": [1],
    "metadata": ["{}", '{"car": 1e999}', {"car": [1]}, "[" * 900 + "]" * 900, '"\\ud800"'],
    "scope": ["", "DE"],
}
TARGETS = [*({"board": name} for name in ("plain", "exact", "daily", "tier-1")), {"metric": "xp"}]
FLAGS = {
    "encoding": ["utf-16", "cp1251", "utf-7", "idna", "punycode", "unicode_escape", "hex", "\0"],
    "delimiter": ["tab", " ", "\0", "1", "é", '"', "\\"],
    "header_line": [1, 2, 99, 2**63 + 1],
    "decimal": list(DecimalMark),
    "date_order": list(DateOrder),
    "time_unit": list(TimeUnit),
}


def odd_file(rng):
    header = [name for name in CELLS if name != "rank" or rng.random() < 0.3]

    def cell(name):
        chance = rng.random()
        if chance < 0.02:
            return anything(rng)
        if chance < 0.04:
            return mangle(rng, ascii(rng.choice(CELLS[name])).strip("'").encode()).decode("latin-1")
        return rng.choice(CELLS[name] if chance < 0.2 else CELLS[name][:1])

    rows = [{name: cell(name) for name in header} for _ in range(rng.randint(1, 4))]
    table = io.StringIO()
    writer = csv.DictWriter(table, header, delimiter=rng.choice(",;\t|"))
    writer.writeheader()
    writer.writerows(rows)
    as_json = [json.dumps(rows), json.dumps({"rows": rows}), "\n".join(map(json.dumps, rows))]
    text = rng.choice([table.getvalue(), rng.choice(as_json)])
    data = text.encode(rng.choice(["utf-8"] * 5 + ["utf-16", "cp1252"]), "replace")
    return mangle(rng, data) if rng.random() < 0.3 else data


def test_nesting_is_refused_at_every_depth_near_the_interpreters_limit(tmp_path):
    path, limit = tmp_path / "scores.json", sys.getrecursionlimit()
    fields = [Field("a", required=True), Field("a", Kind.SCORE), Field("a", Kind.JSON)]
    for depth, shape in product(range(limit - 100, limit), ['{"a": @}', '[{"a": @}]', "[@]"]):
        path.write_text(shape.replace("@", "[" * depth + "]" * depth))
        with blaming((shape, depth)), pytest.raises(CliError):
            read_all(path, fields)


@pytest.mark.filterwarnings("ignore:.*escape sequence")  # from --encoding unicode_escape
async def test_a_file_is_imported_or_refused(host, tmp_path, caplog, monkeypatch):
    server = await host(**CONFIG)
    monkeypatch.setenv("RANKWIRE_API_KEY", API_KEY)
    imported = 0
    for number, rng in enumerate(cases(400)):
        path = tmp_path / f"{number}.{rng.choice(['txt'] * 9 + ['json'])}"
        path.write_bytes(data := odd_file(rng))
        optional = ("name", "subscore", "scope", "metadata")
        flags = {name: name for name in optional if rng.random() < 0.3}
        flags |= {flag: rng.choice(FLAGS[flag]) for flag in FLAGS if rng.random() < 0.05}
        flags |= rng.choice(TARGETS) | {"player": "player", "score": "score", "at": "updated_at"}
        with blaming((flags, data)), suppress(CliError):
            await asyncio.to_thread(import_file, path, url=server.url, **flags)
            imported += 1
    assert imported > 30 * TIMES, "too few are valid for this to show much"
    assert not [record for record in caplog.records if record.exc_info]
