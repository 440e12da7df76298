"""What each feature should hold, in dicts and `sorted`.

A round's writes run at once, but each concerns players of its own, so their order does not matter.
Each `write` is a coroutine that sends a request through `world.write` and notes what it did.
"""

import asyncio
from collections import Counter, defaultdict

from rankwire import protocol as ops
from rankwire.protocol import RankwireError
from rankwire.server.brackets import DoubleElimination, Result, Swiss
from rankwire.server.runtime import Caller, Session

HOUR_MS = 3_600_000
CONFIG = {
    "boards": {
        "best": {"order": "asc", "ranks": "dense", "buckets": {"size": 4}},
        "sums": {
            "operator": "increment",
            "season": {"every": "1h"},
            "all_time": True,
            "rewards": [{"ranks": [1, 1], "payload": 1}],
        },
        "last": {"operator": "set"},
        "count": {"operator": "increment"},
        "tally-*": {"operator": "increment"},
        "brief": {"operator": "increment", "season": {"every": "10s"}},
        "gold": {},
        "silver": {},
    },
    "leagues": {"ladder": {"divisions": ["gold", "silver"], "promote": 2, "relegate": 1}},
    "metrics": {"xp": {"windows": ["daily", "all-time"]}},
    "ratings": {"elo": {"board": "skill"}, "fed": {}},
    "limits": {
        "store_retry": "5ms",
        "push_interval": "0s",
        "checkpoint_bytes": 16_384,
        "receipt_ttl": "999w",
        "receipt_index_bytes": 4096,
        "event_ttl": "999w",
        "resident_actors": 60,
    },
}


class Feature:
    def __init__(self, world):
        self.world, self.rng = world, world.rng
        self.lists = defaultdict(dict)  # scores by player

    async def turn(self):
        """What is done to the whole feature, in a round with no other write to it."""

    def forget(self, player):
        for scores in self.lists.values():
            scores.pop(player, None)

    def order(self, scores, board="", sign=-1):
        shown = (each for each in scores if not self.world.is_banned(each, board))
        return sorted(shown, key=lambda player: (sign * scores[player], player))

    async def expect(self, request, scores, board="", sign=-1, ranks="ordinal"):
        page, order = await self.world.read(request), self.order(scores, board, sign)
        values = [scores[player] for player in order]
        rank = {
            "ordinal": lambda n: n,
            "dense": lambda n: len(set(values[: n + 1])) - 1,
            "competition": lambda n: values.index(values[n]),
        }[ranks]
        expected = [(rank(n) + 1, player, values[n]) for n, player in enumerate(order)]
        found = [(entry.rank, entry.player, entry.score) for entry in page.entries]
        assert (page.total, found) == (len(order), expected), (request, found, expected)
        assert all(self.world.names.get(e.player, e.name) == e.name for e in page.entries), request
        return page


class Best(Feature):
    async def write(self, player):
        score, scores = self.rng.randrange(20), self.lists[""]
        if self.rng.random() < 0.1:
            if await self.world.write(ops.SetRecord("best", score, player)):
                scores[player] = score
        elif self.rng.random() < 0.1:
            if answer := await self.world.write(ops.DeleteRecord("best", player)):
                assert answer.removed == (scores.pop(player, None) is not None)
        elif answer := await self.world.write(ops.Submit("best", score, player), player, "best"):
            scores[player] = min(score, scores.get(player, score))
            assert answer.score == scores[player]
            assert answer.total <= 4

    async def check(self):
        world = self.world
        page = await self.expect(ops.Top("best", 100), self.lists[""], "best", 1, "dense")
        assert await world.pushed() == page
        for entry in self.rng.sample(page.entries, min(2, page.total)):
            asked = {"board": "best", "player": entry.player, "within": "global"}
            assert (await world.read(ops.Rank(**asked))).entry == entry
            assert (await world.read(ops.Around(radius=100, **asked))).entries == page.entries


class Seasons(Feature):
    """One write reaches four lists, and so does its correction: all or none."""

    def __init__(self, world):
        super().__init__(world)
        self.closed = set()

    async def _delete(self, player):
        answer = await self.world.write(ops.DeleteRecord("sums", player))
        if answer and (score := self.lists.get(answer.season, {}).pop(player, None)):
            assert len(answer.changed) == 4
            if left := self.lists[""].pop(player) - score:
                self.lists[""][player] = left
        elif answer:
            assert answer.changed == []

    async def write(self, player):
        if self.rng.random() < 0.15:
            await self._delete(player)
            return
        delta, began_ms = self.rng.randint(1, 9), self.world.clock.now_ms()
        request = ops.Increment("sums", delta, player, scopes=["", "DE"])
        if answer := await self.world.write(request, player, "sums"):
            number = int(answer.season[1:])
            assert answer.season not in self.closed
            assert began_ms // HOUR_MS <= number <= self.world.latest_ms // HOUR_MS
            for scores in (self.lists[answer.season], self.lists[""]):
                scores[player] = scores.get(player, 0) + delta
            assert answer.score == self.lists[answer.season][player]

    async def check(self):
        for season in ("", *list(self.lists)[-2:]):
            for scope in ("", "DE"):
                await self.expect(
                    ops.Top("sums", 100, season=season, scope=scope), self.lists[season]
                )
        events = [e for e in await self.world.events() if e.data.get("board") == "sums"]
        closes = Counter((e.data["season"], e.data["scope"]) for e in events if "scope" in e.data)
        self.closed = {season for season, _ in closes}
        due = {s for s in self.lists if s and int(s[1:]) < self.world.clock.now_ms() // HOUR_MS}
        assert due <= self.closed <= set(self.lists)
        assert closes == Counter((season, scope) for season in self.closed for scope in ("", "DE"))
        grants = Counter(e.data["season"] for e in events if e.type == "rewards.granted")
        paid = {e.data["season"] for e in events if e.data.get("scope") == "" and e.data["total"]}
        assert set(grants.values()) <= {1}
        assert self.world.has_banned or set(grants) == paid


class Tournaments(Feature):
    def __init__(self, world):
        super().__init__(world)
        self.number, self.attempts = 0, Counter()

    async def turn(self):
        world = self.world
        if self.number:
            await world.insist(ops.CloseTournament(f"t{self.number}", force=True))
        self.number, self.attempts = self.number + 1, Counter()
        terms = {"starts_at": 0, "ends_at": 2**42, "attempts": 2, "join_required": False}
        await world.insist(ops.CreateTournament(f"t{self.number}", "last", **terms))

    async def write(self, player):
        request = ops.Submit(
            score=self.rng.randrange(99), player=player, tournament=f"t{self.number}"
        )
        refusal = "no_attempts" if self.attempts[player] == 2 else None
        if await self.world.write(request, player, "last", refusal):
            self.attempts[player] += 1
            self.lists[self.number][player] = request.score

    async def check(self):
        await self.expect(ops.Top(limit=100, tournament=f"t{self.number}"), self.lists[self.number])
        closed = [e.data["tournament"] for e in await self.world.events("tournament.closed")]
        assert sorted(closed) == sorted(f"t{number}" for number in range(1, self.number))


class League(Feature):
    def __init__(self, world):
        super().__init__(world)
        self.season, self.members = 1, {}

    async def write(self, player):
        score, division = self.rng.randrange(99), self.members.get(player, "silver")
        if await self.world.write(ops.Submit(score=score, player=player, league="ladder"), player):
            self.members[player], scores = division, self.lists[division]
            scores[player] = max(score, scores.get(player, score))

    async def turn(self):
        gold = {p: self.lists["gold"].get(p, -1) for p, at in self.members.items() if at == "gold"}
        leader = self.order(self.lists["gold"])[:1]
        moves = [(player, "silver") for player in self.order(gold)[-1:] if player not in leader]
        moves += [(player, "gold") for player in self.order(self.lists["silver"])[:2]]
        answer = await self.world.insist(ops.RollLeague("ladder", f"s{self.season}"))
        assert [(move.player, move.to) for move in answer.moves] == moves
        self.season, self.members = self.season + 1, self.members | dict(moves)
        self.lists.clear()

    def forget(self, player):
        super().forget(player)
        self.members.pop(player, None)

    async def check(self):
        for division in ("gold", "silver"):
            await self.expect(ops.Top(division, 100), self.lists[division])
        for player, division in self.members.items():
            assert (await self.world.read(ops.LeagueMe("ladder", player))).division == division
        assert len(await self.world.events("league.rolled")) == self.season - 1


class Metrics(Feature):
    async def write(self, player):
        value, day = self.rng.randint(1, 9), self.rng.randrange(2)
        if await self.world.write(
            ops.RecordMetric("xp", player, value, at=day * 24 * HOUR_MS), player
        ):
            for scores in (self.lists[day], self.lists["all"]):
                scores[player] = scores.get(player, 0) + value

    async def turn(self):
        await self.world.insist(ops.RollUpMetric("xp"))
        self.lists["rollup"] = dict(self.lists["all"])

    async def check(self):
        for window, key in [("all-time", "all"), ("daily", 0), (ops.Span(1, 2**42), 1)]:
            request = ops.MetricTop("xp", window, now=0, limit=100)
            await self.expect(request, self.lists[key], ranks="competition")
        rollup = await self.world.read(ops.GetRollup("xp", limit=100))
        assert [entry.player for entry in rollup.entries] == self.order(self.lists["rollup"])


class Ratings(Feature):
    async def write(self, player):
        """Against a partner who plays nobody else."""
        ratings, pair, match = (
            self.lists[""],
            (player, player.replace("pl", "vs")),
            self.world.key(),
        )
        teams, ranks = [[each] for each in pair], self.rng.choice([[1, 2], [2, 1], [1, 1]])
        request = ops.RateMatch("elo", match, teams, ranks)
        if self.rng.random() < 0.3:
            await self.world.insist(ops.PrepareMatch("elo", match, teams))
            request = ops.ApplyMatch("elo", match, ranks)
        if await self.world.write(request):
            one, other = (ratings.get(each, 1500) for each in pair)
            gain = 32 * ((1 + ranks[1] - ranks[0]) / 2 - 1 / (1 + 10 ** ((other - one) / 400)))
            ratings.update(zip(pair, (one + gain, other - gain), strict=True))

    async def check(self):
        shown = {e.player: e.score for e in (await self.world.read(ops.Top("skill", 1000))).entries}
        assert set(shown) == set(self.order(self.lists[""]))
        assert all(abs(shown[player] - self.lists[""][player]) < 1e-6 for player in shown)


class Brackets(Feature):
    """Its entrants are its own. The formats have tests of their own, so one is the model here."""

    def __init__(self, world):
        super().__init__(world)
        self.number, self.bracket, self.games, self.announced = 0, None, Counter(), 0

    async def turn(self):
        world = self.world
        if self.bracket is None:
            self.number, size = self.number + 1, self.rng.randint(2, 7)
            format, kind = self.rng.choice([("double", DoubleElimination), ("swiss", Swiss)])
            entrants = list(range(1, size + 1))
            terms = {
                "pool": "fed",
                "starts_at": 0,
            }  # by a slower clock, "now" would be in the future
            await world.insist(ops.CreateBracket(f"c{self.number}", format, entrants, **terms))
            self.bracket = kind(size)
        elif self.bracket.finished:
            settled = await world.insist(ops.SettleBracket(f"c{self.number}"))
            assert settled.champion == str(self.bracket.champion)
            self.bracket = None
        else:
            await asyncio.gather(*map(self._report, self.bracket.ready()))

    async def _report(self, match):
        winner = self.rng.choice(match.seeds)
        if await self.world.write(ops.ReportMatch(f"c{self.number}", match.id, winner)):
            self.bracket.report(match.id, Result(winner))
            self.games.update(match.seeds)

    async def check(self):
        ready = self.bracket.ready() if self.bracket else []
        requests = [e.data["request"] for e in await self.world.events("bracket.match_ready")]
        assert len(set(requests)) == len(requests) == self.games.total() // 2 + len(ready)
        if self.bracket is None:
            for seed, games in self.games.items():
                assert (await self.world.read(ops.GetRating("fed", seed))).games == games
        else:
            state = await self.world.read(ops.GetBracket(f"c{self.number}", ready=True))
            assert {match.match for match in state.matches} == {match.id for match in ready}


class Defined(Feature):
    sign = None

    async def turn(self):
        world = self.world
        if self.sign is not None:
            await world.insist(self.rng.choice([ops.ResetBoard, ops.DeleteBoard])("made"))
        self.sign = self.rng.choice([1, -1])
        self.lists.clear()
        settings = {"operator": "set", "order": "asc" if self.sign == 1 else "desc"}
        await world.insist(ops.DefineBoard("made", settings))

    async def write(self, player):
        score = self.rng.randrange(99)
        if await self.world.write(ops.Submit("made", score, player), player, "made"):
            self.lists[""][player] = score

    async def check(self):
        await self.expect(ops.Top("made", 100), self.lists[""], sign=self.sign)


class Numbered(Feature):
    """A client library's pipeline: no retry may apply twice, or pass a later write."""

    seq = 0

    async def turn(self):
        machine, first = self.world.machine, self.seq + 1
        self.seq += self.rng.randint(1, 8)
        unanswered = range(first, self.seq + 1)
        while unanswered:
            await machine.up()
            session = Session(Caller("server", id="pipeline"))
            session.writer = b"writer"
            writes = [ops.Submit("last", n, "piped", seq=n, ack=first - 1) for n in unanswered]
            answers = await machine.send_all(writes, session)
            errors = {
                n: a
                for n, a in zip(unanswered, answers, strict=True)
                if isinstance(a, RankwireError)
            }
            assert all(error.retry for error in errors.values()), errors
            unanswered = range(min(errors), self.seq + 1) if errors else ()
            await asyncio.sleep(0.01)

    async def check(self):
        entry = (await self.world.read(ops.Rank("last", "piped"))).entry
        assert (entry.score, entry.submits) == (self.seq, self.seq)


class GameServers(Feature):
    """Three servers pipeline numbered increments, each for its own players, while others read.

    Each answer must show exactly the total so far, and each read a total that is no older than the
    last answer. The seasons of `brief` are shorter than the skew between the nodes' clocks.
    """

    BOARDS = (*(f"tally-{n}" for n in range(6)), "brief")

    def __init__(self, world, burst):
        super().__init__(world)
        self._burst, self._seqs = burst, Counter()

    async def turn(self):
        writing = asyncio.gather(*map(self._pipeline, "xyz"))
        while not writing.done():
            await self._read_one()
            await asyncio.sleep(0.003)
        await writing

    async def _pipeline(self, name):
        rng, machine, kept, session, left = self.rng, self.world.machine, [], None, self._burst // 3
        while kept or left > 0:
            if not kept:
                ack, left = self._seqs[name], left - 200
                for board in sorted(rng.choices(self.BOARDS, k=200)):
                    self._seqs[name] += 1
                    player, seq = f"{name}{rng.randrange(50)}", self._seqs[name]
                    kept.append(ops.Increment(board, 1 + seq % 9, player, seq=seq, ack=ack))
            if session is None:
                session = Session(Caller("server", id="games"))
                session.writer = name.encode()
            answers = await machine.send_all(kept, session)
            kept = [w for w, answer in zip(kept, answers, strict=True) if not self._take(w, answer)]
            if kept:
                session.fence, session = 0, rng.choice([session, None])  # resume, or reconnect
                await asyncio.sleep(0.05)

    def _take(self, write, answer):
        if isinstance(answer, RankwireError):
            assert answer.retry, (write, answer)
            return False
        scores = self.lists[write.board, answer.season]
        scores[write.player] = scores.get(write.player, 0) + write.delta
        assert answer.score == scores[write.player], (write, answer)
        self.world.counts["writes"] += 1
        return True

    async def _read_one(self):
        board, player = self.rng.choice(self.BOARDS[:-1]), f"x{self.rng.randrange(50)}"
        least = self.lists[board, ""].get(player, 0)
        entry = (await self.world.read(ops.Rank(board, player))).entry
        assert (entry.score if entry else 0) >= least, ("a stale read", board, entry, least)

    async def check(self):
        seasons = sorted(season for board, season in self.lists if board == "brief")
        for board, season in [*self.lists]:
            if board != "brief" or season in seasons[-3:]:
                await self.expect(ops.Top(board, 150, season=season), self.lists[board, season])
        events = await self.world.events("season.closed")
        closes = [(e.data["season"], e.data["total"]) for e in events if e.data["board"] == "brief"]
        assert sorted(closes) == [(s, len(self.lists["brief", s])) for s in seasons[: len(closes)]]

    def forget(self, player):
        """Its players are never erased."""


FEATURES = Best, Seasons, Tournaments, League, Metrics, Ratings, Brackets, Defined, Numbered
