"""`sandbox.json`: what the collector's service could really do. systemd drops parts of a sandbox without failing."""

import os
from pathlib import Path
from typing import NamedTuple

import orjson

from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

FILE = "sandbox.json"
SERVICE = "hermes-eval.service"


class Sandbox(NamedTuple):
    """The access that a pass of the service really had."""

    at: float  # epoch seconds
    writable: list[str]  # folders that should be read-only
    network: bool


def observe_sandbox(home: Home, now: float) -> None:
    """Save the access that this process has, if it is the service. It asks the kernel, and writes no test file."""
    if not _is_the_service():
        return
    folders = [home.root, *home.profiles().values(), os.path.expanduser("~"), "/tmp", "/var/tmp", "/dev/shm"]
    writable = [folder for folder in dict.fromkeys(map(str, folders)) if os.access(folder, os.W_OK)]
    sandbox = Sandbox(now, writable, _has_network())
    write_atomic(home.eval_dir / FILE, orjson.dumps({"schema": 1, **sandbox._asdict()}))


def read_sandbox(home: Home) -> Sandbox | None:
    """Return the service's access at its last pass, or None if it has made none or the file is damaged."""
    try:
        saved = orjson.loads((home.eval_dir / FILE).read_bytes())
        return Sandbox(float(saved["at"]), [str(folder) for folder in saved["writable"]], bool(saved["network"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _is_the_service() -> bool:
    try:
        groups = Path("/proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return False
    return any(group.endswith(f"/{SERVICE}") for group in groups)


def _has_network() -> bool:
    """Check whether this process may open a socket, and has a network interface besides the loopback."""
    import socket  # a pass outside the service does without

    try:
        socket.socket(socket.AF_INET).close()
        return any(name != "lo" for _, name in socket.if_nameindex())
    except OSError:
        return False
