"""Brings a store, or a restored backup, from an older format to the current one. Internal.

A store has a *layout*, which is its tables, and a *data format*, which is the meaning of its rows.
Both are numbered like `FORMAT`. The first start on an older store does this:

1. It converts the rows in memory only, and checks the config against the result. So a config that
   is refused leaves the store untouched.
2. The store changes its layout in one transaction. From then on, an older Rankwire refuses it.
3. Each step converts the rows to the next format. All its changes and the new number are one
   commit, so a step takes effect exactly once, wherever the process is killed.

Rows that are too many for one commit, and that no check of the config reads, have a *move* instead.
It runs just before its step, in many commits, and must be able to continue after any of them.

A backup carries the data format of its store, and a restore keeps that number. So the rows of an
older backup take this same path at the first start.

To convert more rows, add a function to `CONVERSIONS` in the module of the step. To begin a new
format, raise `FORMAT`, add a module to `STEPS` in `_runner.py`, and give each backend its layout.
"""

from ._runner import Migrator
