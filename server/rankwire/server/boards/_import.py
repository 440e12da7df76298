"""Handles `import`. A row is a submit, or a correction if it is `fresh` and replaces a record."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import UNSET

from rankwire import protocol as ops
from rankwire.protocol import lacking, to_ms

from ..contests import (
    Board,
    Contest,
    Correction,
    PlayerLists,
    ScoreWriter,
    Season,
    audit_first_rows,
    fetch_lists,
    import_once,
    imports_space,
    require_admin,
)
from ..ranking import Record, combine
from ..runtime import Call

_Place = tuple[Board, Season, str]


class _Checked(NamedTuple):
    place: _Place
    sent: Record
    reached_ms: int | None
    is_fresh: bool


def import_rows(contest: Contest, call: Call, request: ops.Import) -> ops.Imported:
    if request.source is UNSET:
        raise lacking("import", "source")
    if replaces := any(row.fresh for row in request.rows):
        require_admin(call, "replacing records")
    named = contest.board_for(call, request)
    if (source := named.policy.source) is not None:  # refuse now, or the rows would count as done
        source.refuse()
    named.named_season(request.season)
    place, job = (imports_space(contest, call), request.source), _Import(contest, call, request)
    answer = import_once(contest, call, request, place, job.check, job.load, job.apply)
    if replaces:
        audit_first_rows(contest, call, answer)
    return answer


class _Import:
    def __init__(self, contest: Contest, call: Call, request: ops.Import) -> None:
        self._contest = contest
        self._call = call
        self._request = request
        self._writers: dict[_Place, ScoreWriter] = {}
        self._replaced: dict[tuple[_Place, str], PlayerLists] = {}

    def check(self, row: ops.ImportRow) -> _Checked:
        contest, call, request, player = self._contest, self._call, self._request, str(row.player)
        board = contest.board_of(call, request, player.encode())
        at = None if row.at is None else to_ms(row.at)
        at_ms, policy = call.now_ms if at is None else at, board.policy
        sent = policy.check(player, row.score, at_ms, row.name, None, row.subscore, row.metadata)
        policy.check_submit(sent)
        contest.moderation.admit(player.encode(), None, board.rules_of)
        board.space("", row.scope)
        reached_ms = None if row.reached_at is None else to_ms(row.reached_at)
        season = board.season_to_write(call, request.season, call.made_at_ms if at is None else at)
        return _Checked((board, season, row.scope), sent, reached_ms, row.fresh)

    def load(self, rows: Iterable[_Checked]) -> None:
        call, spaces = self._call, defaultdict[Board, list[bytes]](list)
        for board, season, scope in (places := {row.place for row in rows}):
            spaces[board] += board.spaces_to_write(call, season, [scope])
        for board, needed in spaces.items():
            board.lists(call, needed)  # all at once, so that they load side by side
        for board, season, scope in places:
            self._writers[board, season, scope] = ScoreWriter(board, call, season, [scope])
        self._load_replaced([(row.place, row.sent.player) for row in rows if row.is_fresh])

    def apply(self, row: _Checked) -> None:
        (board, season, scope), sent, call = row.place, row.sent, self._call
        lists = self._replaced.pop((row.place, sent.player), None) if row.is_fresh else None
        if lists is None:
            writer = self._writers[row.place]
            writer.write(call, board.settings.operator, sent, reached_ms=row.reached_ms)
            return
        record = combine(board.settings, board.settings.operator, None, sent)
        correction = Correction(board, sent.player.encode(), lists)
        correction.change(season.key, scope, record, row.reached_ms)
        correction.carry_to_all_time()
        correction.prepare(call)
        correction.apply(call)

    def _load_replaced(self, fresh: list[tuple[_Place, str]]) -> None:
        """Only an all-time list needs the player's other records, which take a read."""
        call, feeding = self._call, []
        for place, player in fresh:
            board, season, scope = place
            if old := board.list_of(call, season.key, scope).ranking.record(player.encode()):
                self._replaced[place, player] = PlayerLists({(season.key, scope): old})
                if season.key and board.season_rules(call, season.key).all_time:
                    feeding.append((place, player))
        if feeding:
            pairs = [(place[0], player.encode()) for place, player in feeding]
            self._replaced.update(zip(feeding, fetch_lists(call, pairs), strict=True))
