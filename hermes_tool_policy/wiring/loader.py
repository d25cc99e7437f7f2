"""The files of the installed plugin: a copy of the code that runs on a hook, and a loader for it.

The plugin needs nothing outside the profile's home, which is all that Hermes' Docker image mounts. Each copy has a
folder named after its contents. `install` writes the loader last, so Hermes never starts with half of a new copy.
"""

import ast
import re
import shutil
from pathlib import Path

from .. import __version__
from ..engine.events import EVENTS
from ..engine.in_force import digest, read_regular
from ..plugin import MIDDLEWARE, SUBAGENT_EVENT

PLUGIN = "tool-policy"
PACKAGE = Path(__file__).absolute().parents[1]

_HOOK_CODE = ("__init__.py", "plugin.py", "common/*.py", "engine/**/*.py")
_COMMAND_LINE_CODE = ("common/commands.py", "common/results.py", "common/tables.py")  # these need our libraries
_COPY_PREFIX = "package_"
_MANIFEST = f"""\
name: {PLUGIN}
version: "{__version__}"
description: Tool policy and API observers (hermes-tool-policy)
provides_hooks: [{", ".join(EVENTS)}, {SUBAGENT_EVENT}]
provides_middleware: [{MIDDLEWARE}]
"""


def plugin_dir(profile_dir: Path) -> Path:
    """Return the directory in which Hermes looks for the plugin."""
    return profile_dir / "plugins" / PLUGIN


def plugin_files() -> dict[str, bytes]:
    """Return the contents of the plugin's directory by relative path, in the order in which to write them."""
    code = {}
    for pattern in _HOOK_CODE:
        for path in sorted(PACKAGE.glob(pattern)):
            name = str(path.relative_to(PACKAGE))
            if name not in _COMMAND_LINE_CODE:
                code[name] = path.read_bytes()
    copy = _COPY_PREFIX + digest(b"\0".join(code.values()), 6)
    files = {f"{copy}/{name}": data for name, data in code.items()}
    loader = Path(__file__).with_name("loader_source.py").read_text()
    files["__init__.py"] = loader.replace('PACKAGE = ""', f"PACKAGE = {copy!r}").encode()
    files["plugin.yaml"] = _MANIFEST.encode()
    return files


def is_up_to_date(profile_dir: Path) -> bool:
    """Tell whether a profile's plugin is byte for byte what `install` would write now."""
    folder = plugin_dir(profile_dir)
    try:
        return all(read_regular(str(folder / name)) == data for name, data in plugin_files().items())
    except OSError:
        return False


def loaded_package(profile_dir: Path) -> Path | None:
    """Return the folder that a profile's loader imports, or None if the profile has no loader of ours."""
    folder = plugin_dir(profile_dir)
    try:
        found = re.search(r"^PACKAGE = (.+)$", (folder / "__init__.py").read_text(), re.MULTILINE)
        if not found:
            return None
        return folder / str(ast.literal_eval(found[1]))
    except (OSError, ValueError, SyntaxError):
        return None


def remove_old_copies(profile_dir: Path, previous: Path | None) -> None:
    """Delete the copies that are older than `previous`, the one that the loader named before this `install`.

    That one stays, because a running gateway imports parts of it at their first use.
    """
    current = loaded_package(profile_dir)
    if current == previous:
        return
    for copy in plugin_dir(profile_dir).glob(f"{_COPY_PREFIX}*"):
        if copy not in (current, previous):
            shutil.rmtree(copy, ignore_errors=True)
