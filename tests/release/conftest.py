import pytest

from tests.support.databases import ALL_KINDS


@pytest.fixture(params=["sqlite", *ALL_KINDS])
def empty(request, databases, tmp_path):
    """A database server, or None for SQLite; and the store's URL."""
    if request.param == "sqlite":
        return None, f"sqlite:///{tmp_path / 'sqlite.db'}"
    database = databases.empty(request.param)
    return database, database.url
