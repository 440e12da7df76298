"""Whatever the order of its rows, and however often one repeats, a replica ends as a load would."""

import random

import pytest

from rankwire.server.contests import BucketedReplica, RankingReplica
from rankwire.server.ranking import Record, Rules, packer_for, rank_rows


@pytest.mark.parametrize("ranks", ["ordinal", "dense", "competition"])
@pytest.mark.parametrize("seed", range(5))
def test_a_replica_matches_its_rows(ranks, seed):
    rng, rules = random.Random(seed), Rules(ranks=ranks)
    plain = RankingReplica(RankingReplica.spec_for(rules, b"list"))
    bucketed = BucketedReplica(BucketedReplica.spec_for(rules, b"seats", b"list"))
    stored = {b"list": {}, b"seats": {}}
    for _ in range(1500):
        space, player = rng.choice([*stored]), f"p{rng.randrange(40)}"
        value = rng.randrange(1, 5).to_bytes(4)
        if space == b"list":
            value = packer_for(rules).pack(Record(player, rng.randrange(4)), 0, b"", None)
        value = stored[space][player.encode()] = rng.choice([value, value, None])
        for replica in (plain, bucketed)[space == b"seats" :]:
            replica.apply(space, player.encode(), value)

    rows, seats = ({k: v for k, v in each.items() if v} for each in stored.values())
    for replica in (plain, bucketed):
        assert replica.ranking.entries(0, 40) == rank_rows(rules, rows)
    for bucket in bucketed.seats.buckets:
        seated = {p for p in seats if int.from_bytes(seats[p]) == bucket.number}
        members = seated & rows.keys() if bucket.number else rows.keys() - seats.keys()
        assert bucket.seated == len(seated)
        assert bucket.entries(0, 40) == rank_rows(rules, {p: rows[p] for p in members})
