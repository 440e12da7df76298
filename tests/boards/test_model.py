"""Every op under every setting, against a naive sort."""

import itertools
import random
import re
from datetime import timedelta

import pytest
from msgspec import to_builtins

from rankwire.server import versioned
from rankwire.server.boards import Record, Rules, apply_score, rank_records, slice_around
from rankwire.server.ranking import SortedIndex

SETTINGS = {
    "order": ["desc", "asc"],
    "operator": ["best", "set", "increment", "decrement"],
    "score": ["float", "int64"],
    "subscore_order": ["desc", "asc"],
    "ties": ["player", "earliest", "latest"],
    "ranks": ["ordinal", "competition", "dense"],
}
EVERY_BOARD = [
    dict(zip(SETTINGS, each, strict=True)) for each in itertools.product(*SETTINGS.values())
]
PLAYERS = [
    "-10",
    "-2",
    "0",
    "2",
    "10",
    "007",
    "-0",
    "1e3",
    "Zed",
    "a",
    "ab",
    "amy",
    "é",
    "😀",
    "\uff5e",
]
SCORES = {
    "float": [-2.5, -1, -0.0, 0, 0.25, 1, 2, 3e9],
    "int64": [-(2**55), -1, 0, 1, 2, 2**55 + 1],
}


@versioned(1)
def by_metadata(record):
    return (record.metadata or {}).get("n", 0)


class Model:
    def __init__(self, board):
        self.board = board
        self.rows = {}
        self.moves = itertools.count()
        self.latest = 0

    def standing(self, row):
        sign = {"desc": -1, "asc": 1}
        board = self.board
        return sign[board["order"]] * row["score"], sign[board["subscore_order"]] * row["subscore"]

    def write(self, operator, now, player, score, subscore=0, name=None, metadata=None, at=None):
        old = self.rows.get(player)
        row = dict(old or {"score": 0, "subscore": 0, "submits": 0, "name": None, "metadata": None})
        self.latest = max(self.latest, now)
        reached, now = (self.latest, now) if at in (None, now) else (at, at)
        sent = {"score": score, "subscore": subscore, "metadata": metadata, "updated_at": now}
        is_sooner = old and operator == "best" and self.board["ties"] != "player"
        is_sooner = is_sooner and reached == at and at < old["updated_at"]
        is_sooner = is_sooner and self.standing(sent) == self.standing(old)
        if operator in ("increment", "decrement"):
            sign = 1 if operator == "increment" else -1
            row["score"] += sign * score
            row["subscore"] += sign * subscore
            row |= {"metadata": metadata or row["metadata"], "updated_at": now}
            reached = max(reached, row.get("reached", reached))
        elif operator == "set" or is_sooner or not old or self.standing(sent) < self.standing(old):
            row |= sent
        row |= {"name": name or row["name"], "submits": row["submits"] + 1}
        if not old or is_sooner or self.standing(old) != self.standing(row):
            row |= {"reached": reached, "arrival": next(self.moves)}
            row["hook"] = (row["metadata"] or {}).get("n", 0) if "sort_key" in self.board else 0
        previous_rank = self.rank(player)
        self.rows[player] = row
        return {
            "score": self.shown(row["score"]),
            "rank": self.rank(player),
            "previous_rank": previous_rank,
            "total": len(self.rows),
            "improved": not old or self.standing(row) < self.standing(old),
        }

    def shown(self, score):
        return str(score) if self.board["score"] == "int64" else score

    def rank(self, player):
        return next((entry["rank"] for entry in self.entries() if entry["player"] == player), None)

    def entries(self):
        def key(player):
            row = self.rows[player]
            sign = {"player": 0, "earliest": 1, "latest": -1}[self.board["ties"]]
            by_id = (0, int(player)) if re.fullmatch(r"0|-?[1-9]\d*", player) else (1, player)
            return (
                self.standing(row),
                row["hook"],
                sign * row["reached"],
                sign * row["arrival"],
                by_id,
            )

        standings = [self.standing(row) for row in self.rows.values()]
        entries = []
        for index, player in enumerate(sorted(self.rows, key=key)):
            row = self.rows[player]
            better = [other for other in standings if other < self.standing(row)]
            ahead = {"ordinal": index, "competition": len(better), "dense": len(set(better))}
            entry = {name: row[name] for name in ("subscore", "updated_at", "submits")}
            entry |= {name: row[name] for name in ("name", "metadata") if row[name]}
            entry |= {"player": player, "score": self.shown(row["score"])}
            entry |= {"rank": ahead[self.board["ranks"]] + 1}
            entries.append(entry | {"tied": standings.count(self.standing(row)) > 1})
        return entries


def random_submit(rng, board):
    return {
        "player": rng.choice(PLAYERS),
        "score": rng.choice(SCORES[board["score"]]),
        "subscore": rng.choice([0, 0, 0, 1, -1]),
        "name": rng.choice([None, "Ann", "Bo"]),
        "metadata": rng.choice([None, {"n": rng.randrange(-1, 2)}]),
    }


async def check_reads(engine, model, rng):
    entries = model.entries()
    players = [entry["player"] for entry in entries]
    offset, limit, radius = rng.randrange(8), rng.randint(1, 6), rng.randrange(4)
    page = await engine.top("b", limit, offset)
    assert (to_builtins(page.entries), page.total) == (entries[offset:][:limit], len(entries))

    paged, cursor = [], None
    while not paged or cursor:
        page = await engine.top("b", limit, cursor=cursor)
        paged, cursor = paged + page.entries, page.next
    assert to_builtins(paged) == entries

    player = rng.choice(PLAYERS)
    index = players.index(player) if player in players else None
    standing = await engine.rank("b", player)
    around = await engine.around("b", player, radius)
    records = (await engine.player_records(player)).records
    assert standing.total == around.total == len(entries)
    if index is None:
        assert (standing.entry, around.entries, around.rank, records) == (None, [], None, [])
    else:
        assert to_builtins(standing.entry) == entries[index]
        ahead = sum(entry["rank"] < entries[index]["rank"] for entry in entries)
        assert standing.percentile == pytest.approx(100 * (1 - ahead / len(entries)))
        assert to_builtins(around.entries) == entries[max(index - radius, 0) : index + radius + 1]
        assert around.rank == entries[index]["rank"]
        assert [record.entry for record in records] == [standing.entry]

    friends = rng.choices(PLAYERS, k=6)
    expected = [entry for entry in entries if entry["player"] in friends]
    found = to_builtins((await engine.subset("b", friends)).entries)
    assert found == [entry | {"position": n} for n, entry in enumerate(expected, 1)]


@pytest.mark.parametrize("board", EVERY_BOARD, ids=lambda board: "-".join(board.values()))
async def test_the_engine_agrees_with_a_naive_sort(board, start, clock, monkeypatch):
    monkeypatch.setattr(SortedIndex, "DEFAULT_LOAD_FACTOR", 4)  # so that sublists split and merge
    rng = random.Random(str(board))
    if rng.random() < 0.25:
        board = board | {"sort_key": "by_metadata"}
    model, hooks = Model(board), {"by_metadata": by_metadata}
    engine = await start(board, hooks=hooks)
    for step in range(1, 61):
        clock.advance(timedelta(milliseconds=rng.choice([0, 0, 1, -1])))
        sent = random_submit(rng, board)
        if rng.random() < 0.8:
            sent["at"] = rng.choice([None, None, clock.now_ms() + rng.choice([-90, -60, -30, 30])])
            answer = await engine.submit("b", **sent)
            expected = model.write(board["operator"], clock.now_ms(), **sent)
        else:
            answer = await engine.increment("b", sent["score"], sent["player"])
            expected = model.write("increment", clock.now_ms(), sent["player"], sent["score"])
            expected["improved"] = sent["score"] != 0
        assert {field: getattr(answer, field) for field in expected} == expected
        if step == 20:
            await engine.close()
        if step in (20, 40):  # a clean restart, and then a crash
            engine = await start(board, hooks=hooks)
        if step % 10 == 0:
            await check_reads(engine, model, rng)


def test_the_pure_rules_agree_with_a_naive_sort():
    for board in EVERY_BOARD:
        rng, model, rules = random.Random(str(board)), Model(board), Rules(**board)
        records = {}
        for now in range(30):
            sent = random_submit(rng, board)
            model.write(board["operator"], now, **sent)
            previous = records.get(sent["player"])
            records[sent["player"]] = apply_score(rules, previous, Record(updated_at=now, **sent))
        by_arrival = sorted(records.values(), key=lambda r: model.rows[r.player]["arrival"])
        entries = rank_records(rules, by_arrival)
        assert to_builtins(entries) == model.entries()
        assert slice_around(entries, entries[3].player, 2) == entries[1:6]
        assert slice_around(entries, entries[0].player, 2) == entries[:3]
        assert slice_around(entries, "nobody", 2) == []
