"""Prints what seeded changes do to rankings, so that two implementations can be compared.

Usage: python -m tests.ranking.transcript [a build of the extension to use]
"""

import gc
import random
import sys
from contextlib import suppress
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from itertools import product

if __name__ == "__main__" and sys.argv[1:]:
    spec = spec_from_file_location("rankwire.server.ranking._speedups", sys.argv[1])
    sys.modules[spec.name] = module_from_spec(spec)

from rankwire.server.ranking import HAS_SPEEDUPS, Change, Ranking, Record, Rules, SortedIndex
from rankwire.server.ranking._rules import ExactRecord

IDS = [
    *("0", "-0", "-", "7", "-7", "007", "10", "-10", "1e3", "٣", "é", "😀", "9" * 128),
    *("x" * length for length in (1, 31, 32, 255, 256, 700)),
    *(f"p{n}" for n in range(150)),
]
SCORES = {
    "float": [0, -0.0, 1, -1, 0.1, -0.1, 5e-324, -5e-324, 1.7e308, -1.7e308, 2**53 - 1, 2.0**60],
    "int64": [0, 1, -1, 2**53 + 1, 2**63 - 1, -(2**63)],
}
TIMES = [0, 1, -1, 1_800_000_000_000, -(2**48), -(2**48) - 1, 2**52, 2**70, -(2**70)]
REFUSALS = TypeError, ValueError, LookupError, RuntimeError, ArithmeticError, AttributeError


def random_record(rng, rules, player):
    score = rng.choice(SCORES[rules.score]) if rng.random() < 0.5 else rng.randrange(-20, 20)
    subscore = rng.choice([0, 0, 0, 1, -1, 2**53 - 1, 1 - 2**53])
    name, metadata = rng.choice([None, "Ada", "\0"]), rng.choice([None, {"lap": [0, "\0"]}])
    fields = player, score, rng.choice(TIMES[:-2]), rng.randrange(300), name, subscore, metadata
    return ExactRecord(*fields, total="0.10") if rng.random() < 0.1 else Record(*fields)


def one_change(rng, ranking, arrival):
    """Yield all that a random change returns, and some reads after it."""
    rules, packer, player = ranking.rules, ranking.packer, rng.choice(IDS)
    key, record, dice = player.encode(), random_record(rng, rules, player), rng.random()
    yield (old := ranking.row_of(key))
    if old is not None and dice < (0.7 if arrival // 150 % 2 else 0.1):
        yield ranking.remove(key)
    else:
        if old is not None and dice > 0.9:
            change = Change(key, old, packer.with_contents(old, record), moves=False)
        elif old is not None and dice > 0.8 and rules.score == "float":
            change = Change(key, old, packer.with_score(old, record))
        else:
            tiebreak, at_ms = rng.choice([b"", b"", b"0a!"]), rng.choice([None, *TIMES])
            change = Change(key, old, packer.pack(record, arrival, tiebreak, at_ms))
        yield change.new, packer.unpack(change.new), ranking.apply(change)
    yield len(ranking), ranking.standing(rng.choice(IDS).encode()), ranking.leaders()
    yield ranking.entries(start := rng.randrange(len(ranking) + 1), start + 3)


def every_order(seed):
    """Small sublists split and join all the time."""
    usual, SortedIndex.DEFAULT_LOAD_FACTOR = SortedIndex.DEFAULT_LOAD_FACTOR, 4
    rng, directions = random.Random(seed), ("asc", "desc")
    for order, subscore_order, score, ties in product(
        directions, directions, SCORES, ("player", "earliest", "latest")
    ):
        ranks = rng.choice(["ordinal", "competition", "dense"])
        rules = Rules(
            order=order, subscore_order=subscore_order, score=score, ties=ties, ranks=ranks
        )
        ranking = Ranking(rules)
        yield [each for arrival in range(450) for each in one_change(rng, ranking, arrival)]
        yield list(ranking.rows_in_order(page_bytes=1000))
        ranking._order._check()
    SortedIndex.DEFAULT_LOAD_FACTOR = usual


def a_large_list(seed):
    """This is enough for the player table to split, after a load."""
    rng, ranking = random.Random(seed), Ranking(Rules())

    def row_of(player):
        return ranking.packer.pack(Record(player.decode(), rng.randrange(9000)), 0, b"", None)

    loaded = {player: row_of(player) for player in (b"%d" % n for n in range(0, 30_000, 2))}
    ranking.add_rows(loaded)
    ranking.append_run(sorted(loaded.values()))
    results = []
    for _ in range(40_000):
        old = ranking.row_of(player := b"%d" % rng.randrange(40_000))
        if old is not None and rng.random() < 0.2:
            results.append(ranking.remove(player))
        else:
            results.append(ranking.apply(Change(player, old, row_of(player))))
    yield results
    yield len(ranking), [ranking.row_of(b"%d" % n) for n in range(40_000)], list(ranking.players())
    ranking._order._check()
    while ranking.shed():
        pass
    yield len(ranking), ranking.row_of(b"2")


def misuse(seed):
    """Call the extension with the wrong things. It may raise, and must not touch wrong memory."""
    rng = random.Random(seed)
    for _ in range(150):
        ranking, index = Ranking(Rules(ties="earliest")), SortedIndex()
        index._load = 4
        index.append_run(sorted(rng.randbytes(3) for _ in range(rng.randrange(30))))
        row = ranking.packer.pack(Record("a", 1), 0, b"", None)
        things = [None, "a", b"", b"a", b"\xff" * 17, row, row[:44], row[:46], bytearray(row), -1]
        things += [0, 1, 99, 2**70, Record("a", 1), Record("", 1), Record("a", "x"), {b"a": row}]
        methods = [
            getattr(owner, sys.intern(name))  # or the cache of methods would hold on to it
            for owner, names in [
                (ranking.packer, "pack with_score with_contents unpack player_of"),
                (ranking._rows, "get add update remove shed"),
                (index, "insert_one remove_one replace swap find bisect_key_left"),
                (index, "_loc _pos _reindex add pop clear"),
            ]
            for name in names.split()
        ]
        for _ in range(300):
            with suppress(*REFUSALS):
                rng.choice(methods)(*rng.choices(things, k=rng.choice([0, 1, 1, 1, 2, 2, 4])))


def leaked_blocks(work):
    gc.collect()
    before = sys.getallocatedblocks()
    work()
    gc.collect()
    return sys.getallocatedblocks() - before


def main():
    print("speedups:", HAS_SPEEDUPS, file=sys.stderr)
    for scenario in (every_order, a_large_list):
        for results in scenario(seed=1):
            print(sha256(repr(results).encode()).hexdigest())
    if HAS_SPEEDUPS:
        misuse(seed=1)
        assert leaked_blocks(lambda: (list(every_order(seed=2)), misuse(seed=2))) < 100


if __name__ == "__main__":
    main()
