"""Run the policy inside Hermes, as a plugin.

Unlike the shell hook, it can ask Hermes for the profile and the working directory, and can stop a run.
"""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from .engine.budget import runs_of
from .engine.events import EVENTS, admit, handle, home_from_environment
from .engine.paths import Workspace
from .engine.replies import REPLY_MAKERS, ToolCall

SUBAGENT_EVENT = "subagent_start"
MIDDLEWARE = "llm_execution"


class HermesWorkspace(Workspace):
    """Resolves a tool call's paths by asking the modules that Hermes has loaded.

    If Hermes gives no answer, or two different ones, the methods return None and the path counts as not certain.
    """

    task_id = "default"
    tool = ""

    def _terminal(self) -> Any:
        terminal = sys.modules["tools.terminal_tool"]
        live = terminal._active_environments
        return live.get(terminal._resolve_container_task_id(self.task_id)) or live.get(self.task_id)

    def _recorded_cwd(self) -> str:
        file_tools = sys.modules["tools.file_tools"]
        ask = getattr(file_tools, "_authoritative_workspace_root", None)  # the quick part of the resolver below
        root = str(ask and ask(self.task_id))
        return root if root.startswith("/") else str(file_tools._resolve_path_for_task(".", self.task_id))

    def _follows_record(self) -> bool:
        """Tell whether this tool resolves a relative path by Hermes' recorded directory, wherever the shell is."""
        file_tools = sys.modules["tools.file_tools"]
        if hasattr(file_tools, "_rewrite_v4a_patch_paths_for_host"):  # after 0.19
            return self.tool in ("read_file", "write_file", "patch")
        return False

    def cwd(self) -> str | None:
        """Return the directory against which a file tool resolves a relative path, or None if that is not certain.

        Some tools may use either the directory that Hermes has recorded or the shell's own. For those the two must
        agree.
        """
        try:
            recorded = self._recorded_cwd()
            shell = getattr(self._terminal(), "cwd", None) or recorded
            if shell == recorded or self._follows_record() or os.path.samefile(shell, recorded):
                return recorded
        except Exception:
            pass
        return None

    def shell_cwd(self) -> str | None:
        """Return the directory in which a terminal command starts.

        Hermes keeps it by the session's key, while the file tools keep theirs by the task.
        """
        try:
            key = sys.modules["tools.approval"].get_current_session_key(default="") or self.task_id
            recorded: str | None = sys.modules["tools.terminal_tool"].get_session_cwd(key)
        except Exception:
            recorded = None
        return recorded or self.cwd()

    def tool_home(self) -> str | None:
        """Return what `~` means to a file tool, or None if that is not certain.

        Before Hermes had `_expand_tilde`, some file tools used the home of the process and some that of the shell.
        """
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
    """Ask Hermes for the home of the current profile. One gateway can serve several, so this is done at each event."""
    try:
        home = str(sys.modules["hermes_constants"].get_hermes_home())
    except Exception:
        return home_from_environment()
    return home if home.startswith("/") else os.path.abspath(home)


def _callback(event: str, has_middleware: bool) -> Callable[..., dict[str, str] | None]:
    def tool_policy(**fields: Any) -> dict[str, str] | None:
        try:
            if event == SUBAGENT_EVENT:
                runs_of(_profile_dir(), fields, "plugin").note_subagent()
                return None
            workspace = HermesWorkspace(_profile_dir())
            workspace.task_id = fields.get("task_id") or "default"
            workspace.tool = fields.get("tool_name") or ""
            can_stop = has_middleware and fields.get("api_mode") in REPLY_MAKERS
            return handle(event, fields, workspace, "plugin", can_stop)
        except Exception:  # later releases of Hermes block the tool if a callback raises
            return None

    return tool_policy


def stop_at_limit(request: Any, next_call: Callable[[Any], Any], **fields: Any) -> Any:
    """Send a request on to the model or, if its run has reached a limit, answer in the model's place.

    Hermes calls this as its `llm_execution` middleware. A fault in our code lets the request out.
    """
    try:
        reply = _own_reply(request, fields)
    except Exception:
        reply = None
    if reply is None:
        return next_call(request)
    return reply


def _own_reply(request: dict[str, Any], fields: dict[str, Any]) -> SimpleNamespace | None:
    """Make the reply that ends a run at its limit, or return None. A kanban worker first gets one to block its card."""
    make_reply = REPLY_MAKERS.get(fields.get("api_mode", ""))
    budget = admit(_profile_dir(), fields, can_stop=make_reply is not None)
    if budget is None or make_reply is None:
        return None
    agent, model = budget.agent, request.get("model")
    stop_text = str(agent.stop_text)
    if agent.owns_card and not agent.blocks_card:
        budget.note(blocks_card=True)
        arguments = {"reason": stop_text, "kind": "needs_input"}  # a card in goal mode takes no block without a kind
        return make_reply(model, ToolCall("kanban_block", arguments))
    return make_reply(model, stop_text)


def register(ctx: Any) -> None:
    """Register the policy's hooks and middleware, as far as this Hermes has them. Called when the plugin loads."""
    with contextlib.suppress(ImportError):
        importlib.import_module("hermes_constants")
    # Under `plugins.isolation: host` a reply would not survive the trip through this process, and every run would fail.
    has_middleware = hasattr(ctx, "register_middleware") and not os.environ.get("HERMES_PLUGIN_HOST_PROCESS")
    events = (*EVENTS, SUBAGENT_EVENT)
    supported = getattr(sys.modules.get("hermes_cli.plugins"), "VALID_HOOKS", events)
    for event in events:
        if event in supported:
            ctx.register_hook(event, _callback(event, has_middleware))
    if has_middleware:
        ctx.register_middleware(MIDDLEWARE, stop_at_limit)
