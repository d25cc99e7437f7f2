"""Written by `hermes-tool-policy install`. Loads that one package by its path, and leaves sys.path alone."""

import importlib
import importlib.util
import logging
import sys

PACKAGE = '/opt/venv/hermes_tool_policy'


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
