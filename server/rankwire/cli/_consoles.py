"""The rich consoles. They are separate so that `serve` and `call` need not import rich."""

from rich.console import Console

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)
