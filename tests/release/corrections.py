"""Applies corrections.toml to the answers that an earlier release recorded."""

import tomllib
from pathlib import Path

CORRECTIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["correction"]


def corrected(release, recording):
    """A release's recording, with the answers that are right today."""
    changes = [change for each in CORRECTIONS for change in each.get("answers", ())]
    for change in (each for each in changes if each["release"] == release):
        for step in (
            recording[part][n] for part in ("reads", "play") for n in change.get(part, ())
        ):
            answer = _changed(step["ok"], change)
            assert answer != step["ok"], f"there is nothing to correct in {step['send']}"
            step["ok"] = answer
    return recording


def _changed(value, change):
    if isinstance(value, list):
        return [_changed(each, change) for each in value]
    if not isinstance(value, dict):
        return value
    wrong = change["field"], change["was"]
    return {k: change["now"] if (k, v) == wrong else _changed(v, change) for k, v in value.items()}
