"""`rankwire import` and `rankwire export`. Both keep their rows on disk, so size costs no memory.

| Module | Job |
|---|---|
| `_import.py`, `_export.py` | the two commands, and their flags |
| `_target.py` | names the board, tournament, league, metric or pool |
| `_results.py` | turns a file's rows into submits, events or matches |
| `_ledger.py` | finds out which of those rows the server has had before |
| `_exports.py` | the columns of an export, and reading one back |
| `_restore.py` | turns records into requests that restore their lists |
| `_migrate.py` | `--from`, which reads through `_redis.py` or `_nakama.py` |
| `_snapshot.py` | downloads all that a target holds |
| `_shipment.py` | checks rows against the server, and then sends them |
| `_preview.py` | `--dry-run` |
"""

from ._export import export
from ._import import import_file

__all__ = ["export", "import_file"]
