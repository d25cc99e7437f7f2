"""Load the copy of the tool policy that lies beside this file. `hermes-tool-policy install` wrote both.

The copy is imported by its path, under a name of its own, so that Hermes' sys.path stays as it is.
"""

import importlib
import importlib.util
import logging
import sys
from pathlib import Path
from typing import Any

PACKAGE = ""


def register(ctx: Any) -> None:
    """Register the policy's hooks. Hermes calls this when it loads the plugin."""
    name = f"{__name__}_{PACKAGE}"
    try:
        if name not in sys.modules:
            spec: Any = importlib.util.spec_from_file_location(name, Path(__file__).parent / PACKAGE / "__init__.py")
            package = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(package)
            sys.modules[name] = package
        importlib.import_module(f"{name}.plugin").register(ctx)
    except Exception as error:
        advice = "Run `hermes-tool-policy install` again for this profile."
        logging.getLogger(__name__).warning("tool-policy is not in force: %r. %s", error, advice)
