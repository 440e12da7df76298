"""Copies Preact and htm, with their licences, from node_modules to the pages' `vendor` folder.

A browser cannot resolve the name "preact" without an import map, which an embedding site does not
have. So the hooks import it by its path. Nothing else changes, except that source maps are dropped.
"""

import json
import re
from pathlib import Path

MODULES = Path(__file__).parents[2] / "node_modules"
VENDOR = Path(__file__).parent / "rankwire" / "web" / "app" / "vendor"

_SCRIPTS = {
    "preact.js": "preact/dist/preact.mjs",
    "hooks.js": "preact/hooks/dist/hooks.mjs",
    "htm.js": "htm/dist/htm.mjs",
}


def files() -> dict[str, str]:
    made = {}
    for name, source in _SCRIPTS.items():
        package = source.partition("/")[0]
        about = json.loads((MODULES / package / "package.json").read_bytes())
        licence = f"LICENSE-{package}.txt"
        code = (MODULES / source).read_text("utf-8").replace('from"preact"', 'from"./preact.js"')
        code = re.sub(r"(?m)^//# sourceMappingURL=.*", "", code).rstrip()
        made[name] = f"// {package} {about['version']}, {about['license']}: see {licence}\n{code}\n"
        made[licence] = (MODULES / package / "LICENSE").read_text("utf-8")
    return made


if __name__ == "__main__":
    for name, text in files().items():
        (VENDOR / name).write_text(text, "utf-8")
