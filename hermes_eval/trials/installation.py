"""Find a Hermes installation: its version, its toolsets and the paths that a sandbox must show."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy.common.errors import Error

# Runs in Hermes' own Python. `hermes --version` takes ten times as long, and looks for updates.
_PROBE = """
import sys
del sys.path[0]
import json, os, site, hermes_cli
source = os.path.dirname(os.path.dirname(hermes_cli.__file__))
try:
    from toolsets import TOOLSETS
    def tools(name):
        entry = TOOLSETS.get(name, {})
        return {*entry.get("tools", ())}.union(*map(tools, entry.get("includes", ())))
    sets = {name: sorted(tools(name)) for name in TOOLSETS}
except Exception:
    sets = {}
print(json.dumps({
    "version": hermes_cli.__version__, "source": source, "toolsets": sets,
    "paths": [sys.executable, sys.prefix, sys.base_prefix, source, *sys.path],
    "user_base": site.getuserbase() if site.ENABLE_USER_SITE and site.USER_SITE in sys.path else None,
}))
"""
_PYTHON_PATHS = "import sys; print(sys.prefix, sys.base_prefix, *sys.path, sep='\\n')"
_ABSOLUTE = re.compile(r""""(/[^"\n]+)"|'(/[^'\n]+)'|(?<![\w$}.])(/[^\s"';]+)""")


@dataclass
class Install:
    """What is known of the Hermes to run."""

    executable: Path
    paths: list[Path]
    wrapped: bool  # started through a script of unknown needs
    version: str | None = None
    source: Path | None = None
    toolsets: dict[str, list[str]] = field(default_factory=dict)  # empty if unknown
    env: dict[str, str] = field(default_factory=dict)
    python: Path | None = None  # the interpreter that can import Hermes

    def needs_python(self) -> Path:
        """Return Hermes' Python. Raises Error if it could not be found."""
        if not self.python:
            raise Error(f"cannot find the Python of {self.executable}: pass the `hermes` of its venv as --hermes")
        return self.python

    def tools_of(self, toolsets: list[str]) -> list[str] | None:
        """List the tools in these toolsets, or return None if this Hermes does not tell."""
        if not self.toolsets:
            return None
        return sorted({tool for name in toolsets for tool in self.toolsets.get(name, ())})


def is_on_path() -> bool:
    """Tell whether `hermes` can be found without `--hermes`."""
    return bool(shutil.which("hermes"))


def find(named: str | None) -> Install:
    """Find the Hermes that `--hermes` names, or the one on PATH, and ask its Python about it."""
    found = shutil.which(os.path.expanduser(named or "hermes"))
    if not found:
        raise Error(f"--hermes {named}: not an executable file" if named else "no `hermes` on PATH: pass --hermes PATH")
    executable = Path(os.path.abspath(found))
    programs = _programs(executable, 3)
    install = Install(executable, programs, wrapped=not (len(programs) == 2 and _is_python(programs[1])))
    if executable.parent.name == "shims":  # pyenv, asdf, mise
        install.paths = [*programs, executable.parents[1]]
    env = {name: os.environ[name] for name in ("PATH", "HOME", "PYTHONUSERBASE") if name in os.environ}
    for python in filter(_is_python, programs):
        try:
            probe = subprocess.run([python, "-c", _PROBE], capture_output=True, input=b"", env=env, timeout=60)
            facts = json.loads(probe.stdout)
        except (OSError, ValueError, subprocess.TimeoutExpired):
            continue
        install.version, install.source, install.toolsets = facts["version"], Path(facts["source"]), facts["toolsets"]
        install.paths = [*install.paths, *(Path(path) for path in facts["paths"] if os.path.isabs(path))]
        install.python = python
        if facts["user_base"]:
            install.env["PYTHONUSERBASE"] = facts["user_base"]
        break
    return install


@functools.cache
def paths_to_run(program: Path) -> list[Path]:
    """List what a sandbox must show for a program to run: the program, its interpreter and a Python's modules."""
    paths = _programs(program, 3)
    for python in [path for path in paths if _is_python(path) and os.access(path, os.X_OK)]:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            printed = subprocess.check_output([python, "-IB", "-c", _PYTHON_PATHS], env={}, input=b"", timeout=60)
            paths += [Path(line) for line in os.fsdecode(printed).splitlines() if os.path.isabs(line)]
    return paths


def _is_python(path: Path) -> bool:
    return path.name.startswith("python")


def _programs(path: Path, depth: int) -> list[Path]:
    """List a program and, if it is a script, the programs that it starts."""
    try:
        with path.open("rb") as file:
            head = os.fsdecode(file.read(4096))
    except OSError:
        return [path]
    if not head.startswith("#!") or not depth:
        return [path]
    first = head.partition("\n")[0]
    named = [Path("".join(groups)) for groups in _ABSOLUTE.findall(first if "python" in first else head)]
    started = [other for other in named if other != path and os.path.isfile(other) and os.access(other, os.X_OK)]
    return [path, *(program for other in started for program in _programs(other, depth - 1))]
