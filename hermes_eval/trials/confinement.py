"""Choose the sandbox for a Hermes installation, and refuse to go on without one."""

import os
import re
import tempfile
import threading
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from . import processes, sandbox
from .folders import Folders
from .installation import Install


def sandbox_for(hermes: Install, home: Home, show: list[Path], hide: list[Path], isolation: str) -> sandbox.Sandbox:
    """Return a sandbox that shows Hermes and `show`, and hides the live home and `hide`.

    If none can be had, the result confines nothing and has a `reason`. Also fills in a missing `hermes.version`.
    """
    box = sandbox.Sandbox("--isolation none")
    if isolation != "none":
        certificates = [Path(os.environ[name]) for name in processes.CERTIFICATES if os.environ.get(name)]
        homes = [home.root, Home.find(check=False).root, Path(os.path.expanduser("~/.hermes"))]
        hidden = [*hide, *homes, home.eval_dir, Path(tempfile.gettempdir())]
        hidden.append(home.root / "hermes-agent" / ".env")  # a copied profile may use a program beside it
        if hermes.source:
            hidden.append(hermes.source / ".env")
        box = sandbox.choose([*hermes.paths, *certificates, *show], hidden)
    if hermes.wrapped or not hermes.version:
        process = _ask_version(hermes, box)
        if process.code != 0 and isinstance(box, sandbox.Bubblewrap):
            outside = sandbox.Sandbox(f"{hermes.executable} needs files outside the sandbox; name them with --expose")
            process = _ask_version(hermes, outside)
            if process.code == 0:
                box = outside
        printed = re.search(r"Hermes Agent v(\S+)", process.stdout)
        if printed and not hermes.version:
            hermes.version = printed[1]
    return box


def no_sandbox_error(box: sandbox.Sandbox, why_needed: str) -> Error:
    """Build the refusal of trials that need a sandbox and have none. It says how to get one."""
    return Error(
        f"{why_needed}, and there is no sandbox: {box.reason}. "
        "Install bubblewrap (`apt install bubblewrap`, `dnf install bubblewrap`) and allow it user namespaces; "
        "on macOS, use a Linux virtual machine. Or pass `--isolation none` to run with all your rights."
    )


def _ask_version(hermes: Install, box: sandbox.Sandbox) -> processes.ProcessResult:
    with Folders() as folders:
        command = box.wrap([str(hermes.executable), "--version"], folders, network=False)
        return processes.run(command, folders, processes.clean_env(folders, hermes.env), 60, threading.Event())
