"""The supervisor runs this for each worker, and passes it the descriptor of their channel."""

import socket
import sys

from ._worker import run_worker

run_worker(socket.socket(fileno=int(sys.argv[1])))
