"""The demo's config. Data that would grow without limit is kept only for a short time."""

import base64
import secrets
from typing import Any

DIVISIONS = ["gold", "silver", "bronze"]

_RECENT = {"keep": 12, "delete_after": "1h"}
_PRIZES = [
    {"ranks": [1, 3], "payload": {"gems": 100}},
    {"top_percent": 10, "payload": {"gems": 10}},
]
_BOARDS: dict[str, dict[str, Any]] = {
    "arcade": {"title": "Arcade", "ties": "earliest", "submit": "player"},
    "coins": {"title": "Coins", "operator": "increment", "ranks": "competition"},
    "speedrun": {"title": "Speedrun", "order": "asc", "format": "time_ms"},
    "sprint": {
        "title": "Three-minute sprint",
        "operator": "increment",
        "season": {"cron": "*/3 * * * *", **_RECENT},
        "rewards": _PRIZES,
    },
    "skill": {"title": "Duel ratings", "score": "int64"},
    **{name: {"title": name.title(), "operator": "increment"} for name in DIVISIONS},
}


def settings(key: str, admin_key: str, webhook_url: str) -> dict[str, Any]:
    public = {"public": True}
    return {
        "boards": {name: board | public for name, board in _BOARDS.items()},
        "tournaments": {
            "blitz": {
                "title": "Arcade blitz",
                "board": "arcade",
                "cron": "*/10 * * * *",
                "attempts": 0,
                "join_required": False,
                "rewards": _PRIZES,
            }
        },
        "leagues": {
            "ladder": {
                "title": "Ladder",
                "divisions": DIVISIONS,
                "cron": "*/5 * * * *",
                "promote": 4,
                "relegate": 4,
                **_RECENT,
                **public,
            }
        },
        "metrics": {"xp": {"title": "Experience", "aggregates": ["sum", "max"], **public}},
        "ratings": {
            "duels": {"title": "Duels", "algorithm": "glicko2", "board": "skill", **public}
        },
        "webhooks": [
            {
                "name": "game-backend",
                "url": webhook_url,
                "secret": f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
                "retries": ["1s", "10m", "1h"],
            }
        ],
        "keys": [
            {"name": "game", "key": key, "role": "server"},
            {"name": "referee", "key": admin_key, "role": "admin"},
        ],
        "auth": {"guests": True},
        "server": {"log_level": "error"},  # the webhook fails on purpose
        "limits": {"events_kept": 5000, "receipt_ttl": "10m", "idle_unload": "5m"},
    }
