"""Reads a file of results to its end, as `rankwire import` does."""

from rankwire.cli._files import Field, Kind, Options, open_table

SCORES = [Field("player", required=True), Field("score", Kind.SCORE)]


def read_all(path, fields=SCORES, *, tell=lambda note: None, where=(), exact=False, **options):
    wanted = [field.column for field in fields]
    with open_table(path, wanted, Options(**options), tell) as table:
        rows = [tuple(values) for _, values in table.read(fields, where=where, exact=exact)]
        table.faults.stop_if_any()
    return rows
