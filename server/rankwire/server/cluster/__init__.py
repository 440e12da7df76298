"""Lets several nodes share one database. Only the database decides who owns what. Internal."""

from ._lease import NodeEndpoint, WorkerId
from ._node import Node
from ._terms import Terms
