"""The columns of each kind of export. An import knows an export by the first group of each."""

from .._files import Field, Kind


def _fields(**kinds: Kind) -> list[Field]:
    return [Field(column, kind) for column, kind in kinds.items()]


RANKING = _fields(
    rank=Kind.INTEGER,
    player=Kind.TEXT,
    name=Kind.TEXT,
    score=Kind.NUMBER,
    subscore=Kind.INTEGER,
    updated_at=Kind.TIME,
    submits=Kind.INTEGER,
    metadata=Kind.JSON,
)
DIVISION = _fields(board=Kind.TEXT)
LIST = _fields(
    season=Kind.TEXT,
    scope=Kind.TEXT,
    season_starts_at=Kind.TIME,
    season_ends_at=Kind.TIME,
    season_closed=Kind.FLAG,
)
BUCKET = _fields(bucket=Kind.INTEGER, bucket_group=Kind.TEXT)
BAN = _fields(banned=Kind.TEXT, banned_until=Kind.TIME)
EVERYWHERE, HERE = "everywhere", "here"  # what `banned` can say

EVENTS = [
    *_fields(player=Kind.TEXT, name=Kind.TEXT, value=Kind.NUMBER, at=Kind.TIME, scope=Kind.TEXT),
    *BAN,
]
RATINGS = [
    *_fields(player=Kind.TEXT, name=Kind.TEXT, games=Kind.INTEGER, played_at=Kind.TIME),
    *_fields(**dict.fromkeys(("rating", "deviation", "volatility", "mu", "sigma"), Kind.NUMBER)),
    *BAN,
]


def names(fields: list[Field]) -> list[str]:
    return [each.column for each in fields]
