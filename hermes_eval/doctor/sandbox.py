"""Check the collector's sandbox. Its unit only asks for one, so this reads what the last pass observed."""

import time
from collections.abc import Iterator
from pathlib import Path

from hermes_tool_policy.common.homes import Home

from ..collector.sandbox import read_sandbox
from ..collector.status import STALLED_S
from ..timers.systemd import Systemd
from ..timers.tasks import COLLECTOR
from .finding import Finding

# Kernel settings, each with the value at which an ordinary user gets no namespaces for a sandbox.
_RESTRICTIONS = {
    "kernel.apparmor_restrict_unprivileged_userns": "1",  # as on Ubuntu 24.04
    "kernel.unprivileged_userns_clone": "0",
    "user.max_user_namespaces": "0",
}


def check_sandbox(home: Home, systemd: Systemd) -> Iterator[Finding]:
    """Report the sandbox that the collector's service had at its last pass."""
    sandbox = read_sandbox(home)
    if sandbox is None or time.time() - sandbox.at > STALLED_S:
        text = "not known, as the service has made no pass in the last hour"
        yield Finding("note", "sandbox", text + _cause(systemd))
        return
    gaps = []
    if sandbox.writable:
        gaps.append(f"can write to {', '.join(sandbox.writable)}")
    if sandbox.network:
        gaps.append("has the network")
    if not gaps:
        yield Finding("ok", "sandbox", "in force at the last pass: no network, and read-only files except in eval/")
        return
    text = f"not in force: the service {' and '.join(gaps)}"
    if not sandbox.network:
        text += ", though it has no network"
    advice = _cause(systemd) or f"; see `{systemd.log_command(COLLECTOR)}`"
    yield Finding("problem", "sandbox", text + advice)


def _cause(systemd: Systemd) -> str:
    """Return a clause on why a user's service gets no sandbox here, or nothing if no cause is known."""
    if not systemd.system:
        for setting, value in _RESTRICTIONS.items():
            path = Path("/proc/sys", *setting.split("."))
            if path.exists() and path.read_text().strip() == value:
                return f"; {setting}={value} restricts user namespaces, so uninstall and use `install --system`"
    return ""
