"""A program that follows the manual keeps working. See docs/compatibility.md."""

import asyncio
import re
from typing import Literal

import msgspec
import pytest
from msgspec.inspect import type_info

from rankwire.protocol import Answer, Read
from tests.release.corrections import CORRECTIONS
from tests.release.surface import MODULES, breaks, given, grouped, read_record, read_surface, sent
from tests.support import ROOT


@pytest.fixture(scope="module")
def surface():
    return asyncio.run(read_surface())


def test_every_recorded_promise_is_kept(surface):
    assert breaks(read_record(), surface) == [], "see docs/compatibility.md"


def test_the_surface_covers_the_events_and_modules_of_the_manual(surface):
    table = (ROOT / "docs/events.md").read_text("utf-8").split("## Acting once")[0]
    events = re.findall(r"^\| `(\w+\.\w+)` \|", table, re.M)
    assert {f"event {name}" for name in events} == {s for s in surface if s.startswith("event ")}
    page = (ROOT / "docs/python.md").read_text("utf-8")
    assert sorted(re.findall(r"^\| `(rankwire\.[\w.]+)` \|", page, re.M)) == sorted(MODULES)


def test_a_correction_has_its_upgrade_step():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text("utf-8").split())
    assert [each["changelog"] for each in CORRECTIONS if each["changelog"] not in changelog] == []


BOARD, LIMIT, ORDER = ("board", str), ("limit", int, 10), ("order", Literal["asc", "desc"], "asc")
TOTAL = ("total", int)
Filter = msgspec.defstruct("Filter", [("name", str)])


def op(*fields, answer=(TOTAL,), name="op peek"):
    """The facts of an op that no release has."""
    request = msgspec.defstruct("Peek", fields, bases=(Read,))
    reply = msgspec.defstruct("Peeked", answer, bases=(Answer,))
    return grouped([*given(name, type_info(request)), *sent("answer", type_info(reply))])


BEFORE = op(BOARD, LIMIT, ORDER)


@pytest.mark.parametrize(
    ("now", "said"),
    [
        (op(BOARD, ORDER), "op peek no longer has limit:integer"),
        (op(("board", int), LIMIT, ORDER), "op peek no longer has board:text"),
        (op(BOARD, LIMIT[:2], ORDER), "op peek now requires limit"),
        (op(BOARD, (*LIMIT[:2], 5), ORDER), "op peek no longer has limit=10"),
        (op(BOARD, ("page", int), LIMIT, ORDER), "op peek now requires page"),
        (op(BOARD, LIMIT, ORDER, ("page", int, msgspec.UNSET)), "op peek now requires page"),
        (op(BOARD, LIMIT, ("order", Literal["asc"], "asc")), 'op peek no longer has order~"desc"'),
        (op(BOARD, LIMIT, ORDER, answer=[]), "answer no longer has total:integer"),
        (op(BOARD, LIMIT, ORDER, answer=[("total", int | None)]), "no longer has total:integer"),
        (op(BOARD, LIMIT, ORDER, answer=[(*TOTAL, 0)]), "answer no longer has total:integer"),
        (op(BOARD, LIMIT, ORDER, name="op look"), "op peek is gone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_break_is_named(now, said):
    assert said in "\n".join(breaks(BEFORE, now))


@pytest.mark.parametrize(
    "now",
    [
        BEFORE | op(BOARD, name="op look"),
        op(BOARD, ("page", int, 0), LIMIT, ORDER),
        op(BOARD, LIMIT, ORDER, ("filter", Filter | None, None)),
        op(("board", str | Filter), LIMIT, ORDER),
        op((*BOARD, ""), LIMIT, ORDER),
        op(BOARD, LIMIT, ("order", Literal["asc", "desc", "random"], "asc")),
        op(BOARD, LIMIT, ORDER, answer=[TOTAL, ("more", bool, False)]),
    ],
    ids=["op", "field", "object", "type", "default", "choice", "answer's field"],
)
def test_an_addition_is_no_break(now):
    assert breaks(BEFORE, now) == []
