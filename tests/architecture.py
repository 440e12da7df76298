"""A contract for import-linter. `pyproject.toml` has the others."""

from importlinter import Contract, ContractCheck, output

# The packages whose modules without a leading underscore anyone may import.
_OPEN = ("rankwire", "rankwire.server")


def is_allowed(importer, imported):
    package, _, name = imported.rpartition(".")
    is_inside = f"{importer}.".startswith(f"{package}.")
    return is_inside or (package in _OPEN and not name.startswith("_"))


class EnteredThroughInit(Contract):
    def check(self, graph, verbose):
        found = [
            f"{importer} -> {imported}"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if not is_allowed(importer, imported)
        ]
        return ContractCheck(kept=not found, metadata={"found": found})

    def render_broken_contract(self, check):
        for line in check.metadata["found"]:
            output.print_error(line)
        output.print_error("Export the name from the package's __init__.py, and import it there.")
