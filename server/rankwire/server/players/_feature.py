"""The player feature: bans, renames, export and erasure across all features, and the audit log."""

from functools import partial

from rankwire import protocol as ops

from ..boards import BoardRegistry
from ..contests import BoardDeleted
from ..runtime import Call, Caller, Feature, Receiver, Route, Runtime, check_name
from . import _moderation, _reads
from ._audit import AuditLog
from ._index import PlayerIndex
from ._job import ModerationJob, Scrub
from ._mirror import ModerationMirror
from ._moderation import Enforce, ModerationGroup


class Players(Feature):
    spaces = ("rulings", "erased", "audit logs", "audit", "audit about")

    def __init__(self, runtime: Runtime, boards: BoardRegistry) -> None:
        host = runtime.host
        index, audit = PlayerIndex(host, runtime.procedures, runtime.player_data), AuditLog(runtime)
        self._limits = runtime.limits
        self._boards = boards
        self._mirror = ModerationMirror(runtime)
        self._job = job = ModerationJob(runtime, self._mirror, index)
        export = partial(_reads.export, runtime, job, index)
        self.routes = [
            Route(ops.BanPlayer, _moderation.ban, self._to_ban, self._in_force),
            Route(ops.UnbanPlayer, _moderation.unban, job.group, self._in_force),
            Route(ops.RenamePlayer, _moderation.rename, job.group, self._carried_out),
            Route(
                ops.ErasePlayer, _moderation.erase, job.group, self._carried_out, takes_erased=True
            ),
            Route(ops.ExportPlayer, export, home=job.group, only_reads=True),
            Route(
                ops.ListSubmissions,
                partial(_reads.submissions, host.limits, index),
                only_reads=True,
            ),
            Route(ops.ListBans, partial(_reads.bans, host), home=job.group),
            Route(ops.ListAudit, audit.page, home=audit.group),
        ]
        self.receivers = [
            audit.receiver,
            Receiver(Enforce, job.enforce),
            Receiver(Scrub, job.scrub),
            Receiver(BoardDeleted, job.lift_bans),
        ]
        self.timers = {"desk": job.drop_lapsed_bans}
        self.player_data = {"audit": audit}
        self.mirrors = [self._mirror]

    def _to_ban(self, caller: Caller, request: ops.BanPlayer) -> ModerationGroup:
        if request.board is not None:
            check_name("board", request.board, self._limits.board_length)
            self._boards.readable_policy(caller, request.board)
        return self._job.group(caller)

    async def _in_force(self, call: Call) -> None:
        await self._mirror.post(call.caller.tenant, [str(call.request.player).encode()])

    async def _carried_out(self, call: Call) -> None:
        await self._in_force(call)
        await self._job.wait(call.caller.tenant, isinstance(call.request, ops.ErasePlayer))
