"""The two files of a profile's plugin directory, which load this package from wherever it is installed."""

import ast
import re
from pathlib import Path

from .. import __version__
from ..engine.events import EVENTS
from ..plugin import MIDDLEWARE, SUBAGENT_EVENT

PLUGIN = "tool-policy"
PACKAGE = Path(__file__).absolute().parents[1]

_MANIFEST = f"""\
name: {PLUGIN}
version: "{__version__}"
description: Tool policy and API observers (hermes-tool-policy)
provides_hooks: [{", ".join(EVENTS)}, {SUBAGENT_EVENT}]
provides_middleware: [{MIDDLEWARE}]
"""


def plugin_dir(profile_dir: Path) -> Path:
    """Where Hermes looks for the plugin."""
    return profile_dir / "plugins" / PLUGIN


def plugin_files() -> dict[str, bytes]:
    """The contents of that directory, by name."""
    source = Path(__file__).with_name("loader_source.py").read_text()
    loader = source.replace('PACKAGE = ""', f"PACKAGE = {str(PACKAGE)!a}")
    return {"plugin.yaml": _MANIFEST.encode(), "__init__.py": loader.encode()}


def honours_on_error(profile_dir: Path) -> bool:
    """Whether a profile's loader applies `on_error` when the package is gone. That of version 0.1.0 does not."""
    try:
        return b"def on_error(" in (plugin_dir(profile_dir) / "__init__.py").read_bytes()
    except OSError:
        return False


def loaded_package(profile_dir: Path) -> Path | None:
    """The package that a profile's loader points at; None if it has no loader of ours."""
    try:
        found = re.search(r"^PACKAGE = (.+)$", (plugin_dir(profile_dir) / "__init__.py").read_text(), re.MULTILINE)
        return Path(ast.literal_eval(found[1])) if found else None
    except (OSError, ValueError, SyntaxError, TypeError):
        return None
