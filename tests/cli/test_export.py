"""`rankwire export`, as a process, against a server process; and the way back."""

import asyncio
import codecs
import json
import os
import random
from contextlib import suppress
from itertools import cycle, product

import pytest

from rankwire.protocol import Submit, Top
from tests.support.processes import Site

OPERATORS = ["best", "set", "increment", "decrement"]
TIES = ["player", "earliest", "latest"]

# Every operator with every `ties`; the other settings take turns.
BOARDS = {
    f"{operator}-{ties}": {"operator": operator, "ties": ties, **others}
    for (operator, ties), others in zip(
        product(OPERATORS, TIES),
        cycle(
            [
                {"ranks": "ordinal", "score": "float"},
                {"ranks": "competition", "score": "int64"},
                {"ranks": "dense", "score": "float", "order": "asc"},
                {"ranks": "competition", "score": "float", "subscore_order": "asc"},
                {"ranks": "dense", "score": "int64", "order": "asc"},
            ]
        ),
    )
}
PLAYERS = ["007", "7", "10", "=1+1", "'t Hooft", "NA", "Total", "Zoe\u0308", "Zoë", " ada", "ada"]
NAMES = [
    None,
    " edge ",
    "two\nlines",
    "cr\r",
    '"quoted", too',
    "'=x",
    "1e5",
    "#N/A",
    "a\xa0b",
    "名",
]
METADATA = [None, {"car": "=red", "laps": [1.5, None]}, -5, True, "", "text"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    tables = {f"{name}-*": settings for name, settings in BOARDS.items()} | {"plain-*": {}}
    config = "".join(
        f'[boards."{table}"]\n' + "".join(f'{key} = "{value}"\n' for key, value in settings.items())
        for table, settings in tables.items()
    )
    site = Site(tmp_path_factory.mktemp("export"))
    try:
        yield site.configure(config).start()
    finally:
        site.close()


async def submit(site, submits):
    async with site.client() as client:
        await asyncio.gather(*map(client.call, submits))


async def entries(site, board):
    async with site.client() as client:
        return (await client.call(Top(board, limit=1000))).entries


def awkward_submits(board, settings):
    rng = random.Random(board)
    for player in rng.choices(PLAYERS + [f"p{n}" for n in range(20)], k=90):
        yield Submit(
            board,
            player=player,
            score=rng.randint(-1, 1),
            subscore=rng.choice([0, 0, 0, 1]),
            name=rng.choice(NAMES),
            metadata=rng.choice(METADATA),
            at=rng.randint(-(10**12), 10**12),
        )
    extremes = [2**63 - 1, 2**53 + 1] if settings["score"] == "int64" else [1e300, 0.1, 1.234]
    for n, score in enumerate(extremes):
        yield Submit(board, score, f"extreme{n}")
    if settings["score"] == "int64" and settings["operator"] == "decrement":
        yield Submit(board, 1, "extreme0")  # down to the score that has no opposite


@pytest.mark.parametrize("operator", OPERATORS)
async def test_round_trip(shared, operator):
    suffixes = random.Random(operator).sample(["csv", "csv", "jsonl"], k=3)
    async with asyncio.TaskGroup() as trips:  # together, since starting processes is the slow part
        for ties, suffix in zip(TIES, suffixes, strict=True):
            trips.create_task(round_trip(shared, f"{operator}-{ties}", suffix))


async def round_trip(site, family, suffix):
    original, copy, file = f"{family}-original", f"{family}-copy", f"{family}.{suffix}"
    await submit(site, awkward_submits(original, BOARDS[family]))
    await asyncio.to_thread(site.run, "export", original, "-o", file)
    imported = await asyncio.to_thread(site.run, "import", file, "--board", copy)
    assert "columns of `rankwire export`" in imported.stderr

    before, after = await entries(site, original), await entries(site, copy)
    assert sum(entry.tied for entry in before) > 5
    assert after == before


@pytest.mark.parametrize("family", ["best-player", "best-earliest", "best-latest"])
async def test_ranks_across_pages_are_the_servers(shared, family):
    board, rng = f"{family}-long", random.Random(1)
    await submit(shared, [Submit(board, rng.randint(0, 40), n, None, n % 2) for n in range(900)])
    rows = map(json.loads, shared.run("export", board, "--format", "jsonl").stdout.splitlines())
    assert [(row["rank"], row["player"], row["score"]) for row in rows] == [
        (entry.rank, entry.player, entry.score) for entry in await entries(shared, board)
    ]


async def test_one_list_as_csv(shared):
    where = {"season": "spring", "scope": "DE", "at": "2027-01-04T18:30:00.25Z"}
    await submit(
        shared,
        [
            Submit("plain-list", 120.5, "ada", "Lovelace, Ada", metadata={"car": "red"}, **where),
            Submit("plain-list", -5, "007", "=Zoë", 2, **where),
            Submit("plain-list", 1, "elsewhere"),
        ],
    )
    expected = (
        "rank,player,name,score,subscore,updated_at,submits,metadata,"
        "season,scope,season_starts_at,season_ends_at,season_closed\n"
        '1,ada,"Lovelace, Ada",120.5,0,2027-01-04T18:30:00.250Z,1,'
        '"{""car"":""red""}",spring,DE,,,false\n'
        "2,'007,'=Zoë,-5,2,2027-01-04T18:30:00.250Z,1,,spring,DE,,,false\n"
    )
    command = "export", "plain-list", "--season", "spring", "--scope", "DE"
    assert shared.run(*command).stdout == expected
    shared.run(*command, "-o", "list.csv")
    assert (shared.folder / "list.csv").read_bytes() == codecs.BOM_UTF8 + expected.encode()


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
async def test_a_name_cannot_steer_the_terminal(shared):
    await submit(shared, [Submit("plain-terminal", 1, "ada", "\x1b[2Jboo\x07")])
    screen, terminal = os.openpty()
    exporter = shared.spawn("export", "plain-terminal", stdout=terminal)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):  # how Linux says EOF
        while chunk := reader.read(4096):
            shown += chunk
    assert exporter.wait() == 0
    assert rb"1,ada,\x1b[2Jboo\x07,1," in shown


@pytest.mark.parametrize(
    ("board", "output", "complaint"),
    [
        ("nowhere", "out.csv", "not_found"),
        ("plain-empty", "out.ods", "does not write .ods"),
        ("plain-empty", "missing/out.csv", "cannot write missing/out.csv"),
    ],
)
def test_a_failed_export_leaves_no_file(shared, board, output, complaint):
    assert complaint in shared.run("export", board, "-o", output, status=1).stderr
    assert not list(shared.folder.glob("*out.*"))
