"""The in-process adapter: a Hermes plugin, which can ask Hermes for the profile and the working directory."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from .engine.events import EVENTS, handle, home_from_environment
from .engine.paths import Workspace


class HermesWorkspace(Workspace):
    """Resolves with the modules that Hermes has loaded. What they do not answer, or answer two ways, is not certain."""

    task_id = "default"

    def _terminal(self) -> Any:
        terminal = sys.modules["tools.terminal_tool"]
        live = terminal._active_environments
        return live.get(terminal._resolve_container_task_id(self.task_id)) or live.get(self.task_id)

    def _recorded_cwd(self) -> str:
        file_tools = sys.modules["tools.file_tools"]
        ask = getattr(file_tools, "_authoritative_workspace_root", None)  # the quick part of the resolver below
        root = str(ask and ask(self.task_id))
        return root if root.startswith("/") else str(file_tools._resolve_path_for_task(".", self.task_id))

    def cwd(self) -> str | None:
        """Some file tools use Hermes' record of the directory and some the shell's own, so the two must agree."""
        try:
            recorded = self._recorded_cwd()
            shell = getattr(self._terminal(), "cwd", None) or recorded
            return recorded if shell == recorded or os.path.samefile(shell, recorded) else None
        except Exception:
            return None

    def tool_home(self) -> str | None:
        """Before Hermes had `_expand_tilde`, some file tools used the process's home and some the shell's."""
        certain = super().tool_home()
        if certain is not None:
            return certain
        try:
            own = os.path.expanduser("~")
            shell = str(sys.modules["hermes_constants"].get_subprocess_home() or own)
            return shell if shell == own or hasattr(sys.modules["tools.file_tools"], "_expand_tilde") else None
        except Exception:
            return None


def _profile_dir() -> str:
    """Asked at each event, because one gateway process can serve several profiles."""
    try:
        home = str(sys.modules["hermes_constants"].get_hermes_home())
    except Exception:
        return home_from_environment()
    return home if home.startswith("/") else os.path.abspath(home)


def _callback(event: str) -> Callable[..., dict[str, str] | None]:
    def tool_policy(**fields: Any) -> dict[str, str] | None:
        try:
            workspace = HermesWorkspace(_profile_dir())
            workspace.task_id = fields.get("task_id") or "default"
            return handle(event, fields, workspace, "plugin")
        except Exception:  # later releases of Hermes block the tool if a callback raises
            return None

    return tool_policy


def register(ctx: Any) -> None:
    """Hermes calls this when it loads the plugin."""
    with contextlib.suppress(ImportError):
        importlib.import_module("hermes_constants")
    supported = getattr(sys.modules.get("hermes_cli.plugins"), "VALID_HOOKS", EVENTS)
    for event in EVENTS:
        if event in supported:
            ctx.register_hook(event, _callback(event))
