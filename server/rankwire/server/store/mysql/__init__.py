"""The store in MySQL or MariaDB. Importing this needs asyncmy."""

from ._database import mysql_store

__all__ = ["mysql_store"]
