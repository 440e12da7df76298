"""Several nodes on one database, which alone decides who owns what. Internal."""

from ._lease import Port
from ._node import Node
