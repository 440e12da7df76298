"""Each client in a process of its own, steered by lines of JSON.

The other ends are tests/client/runner.py, runner.js and tests/csharp/Runner. An outcome is
`{"ok": answer}` or `{"error": {"code": ..., "unsure": ..., "queued": ...}}`, in plain JSON.
"""

import asyncio
import json
import math
import sys
from itertools import count

from . import ROOT
from .dotnet import RUNTIMES, runner_command
from .node import node

LANGUAGES = ["python", "javascript", *RUNTIMES]


class Died(Exception):
    """The process has ended before it answered."""


class Runner:
    def __init__(self, language):
        self._language = language
        self._ids, self._listeners, self._awaited = count(), {}, []

    def _command(self):
        if self._language == "python":
            return [sys.executable, ROOT / "tests/client/runner.py"]
        if self._language == "javascript":
            return [node(), ROOT / "tests/client/runner.js"]
        return runner_command(self._language)

    async def __aenter__(self):
        pipe = asyncio.subprocess.PIPE
        self._process = await asyncio.create_subprocess_exec(
            *self._command(), stdin=pipe, stdout=pipe, limit=2**24
        )
        self._reader = asyncio.create_task(self._read())
        return self

    async def __aexit__(self, *_):
        """Unless it was killed, it must end by itself: a closed client leaves no timer."""
        self._process.stdin.close()
        try:
            assert await asyncio.wait_for(self._process.wait(), 20) in (0, -9)
        finally:
            await self.kill()
            for future in self._awaited:
                future.cancel() or future.cancelled() or future.exception()

    @property
    def has_died(self):
        return self._reader.done()

    async def kill(self):
        if self._process.returncode is None:
            self._process.kill()
        await self._reader

    def open(self, name, url, token=None, *, on_outcome=None, timeout=40, **options):
        """The options are `tenant`, `guest` (a name), and `outbox`.

        That has `folder`, and may have `owner`, `limit` and `die_at`, a step of the storage.
        """
        if options.get("outbox"):
            options["outbox"] = options["outbox"] | {"to": self._listen(on_outcome)}
        if callable(token):
            options["ask"] = self._listen(lambda _: self._send("token", name=name, token=token()))
        else:
            options["token"] = token
        self._send("open", name=name, url=url, timeout=timeout, **options)

    def call(self, name, op, each_fields):
        return self._ask("call", name=name, op=op, each=each_fields)

    def pending(self, name):
        """The fields of each write in the outbox."""
        return self._ask("pending", name=name)

    def watch(self, name, view, op, fields, on_outcome):
        self._send("watch", name=name, view=view, op=op, fields=fields, to=self._listen(on_outcome))

    def stop(self, view):
        self._send("stop", view=view)

    def close(self, name):
        return self._ask("close", name=name)

    def _ask(self, command, **details):
        self._awaited.append(answer := asyncio.get_running_loop().create_future())
        if self.has_died:
            answer.set_exception(Died())
        else:
            to = self._listen(lambda value: answer.done() or answer.set_result(value))
            self._send(command, to=to, **details)
        return answer

    def _listen(self, listener):
        self._listeners[number := next(self._ids)] = listener
        return number

    def _send(self, command, **details):
        self._process.stdin.write(json.dumps([command, _tagged(details)]).encode() + b"\n")

    async def _read(self):
        async for line in self._process.stdout:
            number, value = json.loads(line)
            self._listeners[number](value)
        for future in self._awaited:
            if not future.done():
                future.set_exception(Died())


def _tagged(value):
    """Marks the numbers that JSON would not carry to every language."""
    match value:
        case dict():
            return {key: _tagged(item) for key, item in value.items()}
        case list():
            return list(map(_tagged, value))
        case int() if abs(value) >= 2**53:
            return {"$bigint": str(value)}
        case float() if not math.isfinite(value):
            return {"$number": json.dumps(value)}
    return value
