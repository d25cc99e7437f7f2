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
_LOADER = '''\
"""Written by `hermes-tool-policy install`. Loads that one package by its path, and leaves sys.path alone."""

import importlib
import importlib.util
import logging
import sys

PACKAGE = {package}


def register(ctx):
    name = __name__ + "_package"
    try:
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, PACKAGE + "/__init__.py")
            package = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(package)
            sys.modules[name] = package
        importlib.import_module(name + ".plugin").register(ctx)
    except Exception as error:
        logging.getLogger(__name__).warning(
            "tool-policy is not in force: %r. Run `hermes-tool-policy install` again.", error
        )
'''


def plugin_dir(profile_dir: Path) -> Path:
    """Where Hermes looks for the plugin."""
    return profile_dir / "plugins" / PLUGIN


def plugin_files() -> dict[str, bytes]:
    """The contents of that directory, by name."""
    return {"plugin.yaml": _MANIFEST.encode(), "__init__.py": _LOADER.format(package=ascii(str(PACKAGE))).encode()}


def loaded_package(profile_dir: Path) -> Path | None:
    """The package that a profile's loader points at; None if it has no loader of ours."""
    try:
        found = re.search(r"^PACKAGE = (.+)$", (plugin_dir(profile_dir) / "__init__.py").read_text(), re.MULTILINE)
        return Path(ast.literal_eval(found[1])) if found else None
    except (OSError, ValueError, SyntaxError, TypeError):
        return None
