"""This module limits how many boards and lists a player can create by submitting to them.

A board or list counts against its *founder* until another player has a score there. No count is
stored. Instead, the founder's row in the player index has a mark, which commits with the list and
disappears in an erasure or a deletion. A board's mark is on the row of its main list, and the
board's header names the founder.
"""

from collections import Counter
from functools import partial

from rankwire.protocol import RankwireError

from ..runtime import ALL_PARTITIONS, SHORT_ROWS, Call, Host, player_index_space, under
from ._contest import Board
from ._lists import ListActor
from ._spaces import player_index_row

_BOARD, _LIST = b"b", b"l"  # the marks


def check_room(board: Board, call: Call, lists: list[ListActor]) -> None:
    """Refuse a player who may not create the missing lists. This waits as `Group.fetch` does."""
    if not (new := [each for each in lists if not each.exists]):
        return
    boards = int(_can_be_founded(board, call))
    named = sum(_is_named_by_player(board, each) for each in new)
    if not (boards or named):
        return
    limits = board.host.limits
    held = board.group.fetch(call, partial(_count_marks, board.host, call))
    if boards and held[_BOARD] + boards > limits.player_boards:
        raise _full(f"{held[_BOARD]} boards", "player_boards")
    if named and held[_LIST] + named > limits.player_lists:
        raise _full(f"{held[_LIST]} lists", "player_lists")
    if held.total() + boards + named > max(limits.player_boards, limits.player_lists):
        raise _full(f"{held.total()} boards and lists", f"player_{'boards' if boards else 'lists'}")


def note_arrival(board: Board, target: ListActor, call: Call, player: bytes) -> None:
    """Call this for the first or second player on a list, after staging their index row.

    While the founder is alone on a board, every new player on any of its lists is such a player.
    """
    is_by_player = not call.caller.trusted
    if _is_named_by_player(board, target):
        for other in target.players():
            _unmark(board, target.space, other)
        if is_by_player and not target.exists:
            target.put(*player_index_row(target.space, player), _LIST)
    if is_by_player and _can_be_founded(board, call):
        board.add_to_catalog(call, founder=player.decode())
    if (header := board.header(call).get()) and header.founder == player.decode():
        target.put(*player_index_row(board.main_space, player), _BOARD)
    else:
        _release(board, call)


def note_departure(board: Board, target: ListActor, call: Call, player: bytes) -> None:
    """Call this before deleting the player's record, if any, from the list."""
    if target.headcount == 1 and player in target.players():
        if _is_named_by_player(board, target):
            _unmark(board, target.space, player)
        _release(board, call)


def _release(board: Board, call: Call) -> None:
    """Stop counting the board against its founder."""
    cell = board.header(call)
    if (header := cell.get()) is not None and header.founder is not None:
        _unmark(board, board.main_space, header.founder.encode())
        header.founder = None
        cell.save(header)


def _can_be_founded(board: Board, call: Call) -> bool:
    return board.policy.is_open_family and board.header(call).value is None


def _is_named_by_player(board: Board, target: ListActor) -> bool:
    """With a schedule, players name no lists: the clock names seasons, and tokens name scopes."""
    return bool(target.season or target.scope) and not board.group.has_seasons


def _unmark(board: Board, space: bytes, player: bytes) -> None:
    if not board.group.moderation.is_erased(player):  # otherwise this would restore their index row
        board.group.open_stage().put(*player_index_row(space, player), b"")


async def _count_marks(host: Host, call: Call) -> Counter[bytes]:
    """Count the player's marks. This misses only what other nodes have not committed yet."""
    player = call.caller.id.encode()
    space, (start, end) = player_index_space(call.caller.tenant.encode(), player), under(player)
    marks: dict[bytes, bytes | None] = {}
    rows = (await host.reader.across_nodes(space, start, end)).pages(space, start, end)
    async for page in host.read_scheduler.search(call, rows):
        if len(page) >= SHORT_ROWS:  # writes usually skip the read quota, but this read is costly
            host.read_quota.check_call(call)
        marks.update(row for row in page.items() if row[1])
    # The player's other writes may have founded more meanwhile.
    recent = [await host.reader.unfolded(space, start, end)]
    recent += [each for partition in ALL_PARTITIONS for each in host.journal.staged(partition)]
    for effects in recent:
        marks.update(row for row in effects.spaces.get(space, {}).items() if start <= row[0] < end)
    return Counter(filter(None, marks.values()))


def _full(what: str, limit: str) -> RankwireError:
    return RankwireError(
        "full",
        f"this player is alone on {what} of their own making, and this would be more; "
        f"have a server send the first score, or raise limits.{limit}",
    )
