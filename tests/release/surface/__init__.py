"""The public surface as lines of `subject: fact`. See docs/compatibility.md.

Facts are cut so small that a compatible change only adds lines: a type with three choices is three.
"""

from . import commands, python, running, shapes


async def read_surface():
    facts = [*shapes.facts(), *commands.facts(), *python.facts(), *await running.facts()]
    return {f"{subject}: {fact}" for subject, fact in facts}
