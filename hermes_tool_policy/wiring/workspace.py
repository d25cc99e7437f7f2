"""Resolve paths from outside Hermes as the profile's installed adapter would inside it."""

import contextlib
import os
from pathlib import Path

from ..engine.paths import Workspace
from .profile import inspect, setting

_PROFILE_HOME_MODES = ("profile", "isolated", "profile_home", "profile-home")
_REAL_HOME_MODES = ("real", "host", "user", "real_home", "real-home")
_CONTAINER_SIGNS = {
    "/proc/1/cgroup": ("docker", "podman", "/lxc/", "kubepods", "containerd", "crio"),
    "/proc/self/mountinfo": ("kubepods", "containerd", "crio"),
}


class SimulatedPluginWorkspace(Workspace):
    """Resolves paths outside Hermes as the plugin would inside it.

    The plugin asks Hermes what `~` means. This class works that out by the rule of Hermes 0.19 and later.
    """

    assumed: str | None = None  # what `~` was taken to be, if that depends on where and on which release Hermes runs

    def tool_home(self) -> str:
        """Return the profile's own `home` directory if it has one that Hermes would use, else the user's home."""
        certain = super().tool_home()
        if certain is not None:
            return certain
        own = f"{self.profile_dir}/home"
        mode = _terminal_setting(Path(self.profile_dir), "home_mode", "TERMINAL_HOME_MODE")
        wanted = mode in _PROFILE_HOME_MODES or (mode not in _REAL_HOME_MODES and _in_container())
        self.assumed = own if wanted and os.path.isdir(own) else self.user_home()
        return self.assumed


def workspace_for(profile_dir: Path, cwd: str | None) -> Workspace:
    """Make a workspace that resolves paths as the profile's adapter does. `cwd` is the agent's working directory.

    Without a `cwd`, the plugin is taken to work in this process's directory.
    """
    if inspect(profile_dir)[0] == ["shell"]:  # that adapter cannot ask Hermes for the working directory or `~`
        workspace = Workspace(str(profile_dir), cwd and os.path.abspath(os.path.expanduser(cwd)))
    else:
        workspace = SimulatedPluginWorkspace(str(profile_dir), os.path.abspath(os.path.expanduser(cwd or ".")))
    workspace.is_local = _terminal_setting(profile_dir, "backend", "TERMINAL_ENV") in ("", "local")
    return workspace


def _terminal_setting(profile_dir: Path, key: str, variable: str) -> str:
    """Read a key under `terminal` in Hermes' config, or else the variable of the same meaning, in lower case."""
    from dotenv import dotenv_values

    value = setting(profile_dir, "terminal", key)
    if not value:
        with contextlib.suppress(OSError, ValueError):
            value = dotenv_values(profile_dir / ".env", encoding="utf-8-sig").get(variable)
    return str(value or os.environ.get(variable, "")).strip().lower()


def _in_container() -> bool:
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return True
    for path, signs in _CONTAINER_SIGNS.items():
        with contextlib.suppress(OSError):
            text = Path(path).read_text(errors="replace")
            if any(sign in text for sign in signs):
                return True
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
