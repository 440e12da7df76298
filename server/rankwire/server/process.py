"""Sets up a server's process: its event loop, its limits and its logging."""

import asyncio
import gc
import logging
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime

import orjson

from .gateway import ServerSettings

_SWITCH_INTERVAL_S = 0.0002


def new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _raise_file_limit() -> None:
    """Allow more connections than the usual soft limit of 1,024 open files does."""
    if sys.platform != "win32":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def tune_process() -> None:
    _raise_file_limit()
    # Each commit needs the GIL a few times, and by default would wait 5 ms for it each time.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # Requests free what they allocate, so collecting every 700 objects would find nothing.
    gc.freeze()
    gc.set_threshold(20_000, 10, 50)


_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NOT_ASCII = re.compile("[^\x00-\x7f]+")
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime", "color_message"}


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        worker = f"[worker {record.worker}] " if hasattr(record, "worker") else ""
        lines = [f"{self.formatTime(record)} {record.levelname} {worker}{record.getMessage()}"]
        if record.exc_info:
            lines += [f"  {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(_STEERING.sub(lambda found: ascii(found[0])[1:-1], each) for each in lines)


class JsonFormatter(logging.Formatter):
    """Writes each record as one line of JSON, in ASCII. Each `extra` value becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        line = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        line |= {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        for name, value in line.items():
            if isinstance(value, str):  # orjson refuses half a surrogate pair
                line[name] = value.encode(errors="backslashreplace").decode()
        text = orjson.dumps(line, default=repr, option=orjson.OPT_NON_STR_KEYS).decode()
        return _NOT_ASCII.sub(_as_json_escapes, text)


def _as_json_escapes(found: re.Match[str]) -> str:
    return "".join(f"\\u{unit}" for unit in found[0].encode("utf-16-be").hex(" ", 2).split())


def start_logging(settings: ServerSettings, worker: int | None = None) -> None:
    def name_worker(record: logging.LogRecord) -> bool:
        record.worker = worker
        return True

    handler = logging.StreamHandler()
    if worker is not None:
        handler.addFilter(name_worker)
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    # Only our logger gets the level, because at "info" httpx would print the URLs of webhooks.
    logging.getLogger("rankwire").setLevel(settings.log_level.upper())
