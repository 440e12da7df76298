import random

from msgspec.structs import replace

from rankwire.protocol import Selection, apply_diff, make_diff
from rankwire.server.boards import Record, Rules, rank_records


def test_a_diff_rebuilds_the_new_answer():
    rng, diffs = random.Random(1), 0
    for _ in range(500):
        rules = Rules(ranks=rng.choice(["ordinal", "competition", "dense"]))
        scores = {str(n): rng.randrange(30) for n in range(rng.randrange(40))}
        start, positions = rng.randrange(5), rng.random() < 0.5

        def answer(rules=rules, scores=scores, start=start, positions=positions):
            entries = rank_records(rules, [Record(*item) for item in scores.items()])[start:][:25]
            if positions:
                entries = [replace(entry, position=n) for n, entry in enumerate(entries, 1)]
            return Selection("", entries, len(scores))

        old = answer()
        scores |= {str(rng.randrange(45)): rng.randrange(30) for _ in range(rng.randrange(6))}
        new = answer()
        if change := make_diff(old, new):
            diffs += 1
            assert apply_diff(old, *change) == new
    assert diffs > 300
