"""Handle one hook event: decide, log, and say whether to block. Both adapters end here."""

from __future__ import annotations

import os

from . import journal
from .calls import Call
from .in_force import FOLDER, current, digest
from .observers import EVENTS as API_EVENTS
from .observers import figures, label
from .paths import Workspace, variable
from .redact import short_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .rules import Standing

TOOL_EVENT = "pre_tool_call"
EVENTS = (TOOL_EVENT, *API_EVENTS)
MAX_LOGGED_PATHS = 100

_canonical_json = journal.encoder(sort_keys=True)


def home_from_environment() -> str:
    """The profile home of a process that serves one profile."""
    home = variable(b"HERMES_HOME").strip() or "~/.hermes"
    return home if home[0] == "/" and home[-1] != "/" else os.path.abspath(os.path.expanduser(home))


def handle(event: str, fields: dict[str, Any], workspace: Workspace, adapter: str) -> dict[str, str] | None:
    """Hermes' block directive, or None. `fields` are the keyword arguments that Hermes gives a plugin."""
    if event not in EVENTS:
        return None
    profile_dir = workspace.profile_dir
    in_force = current(profile_dir)
    policy = in_force.policy
    directive = decision = error = None
    if event == TOOL_EVENT:
        tool, args = label(fields.get("tool_name")) or "", fields.get("args", {})
        call = Call(tool, args if isinstance(args, dict) else {} if args is None else None, workspace)
        if policy.mode in ("observe", "enforce"):
            decision, error = policy.decide(tool, call)
            if policy.mode == "enforce" and decision.action == "deny":
                directive = {"action": "block", "message": decision.message(tool or "tool")}
    try:
        line = _line(profile_dir, fields, adapter)
        if event == TOOL_EVENT:
            standing = policy.standing(tool)
            line["tool_call_id"] = label(fields.get("tool_call_id"))
            line["tool"], line["access"], line["known"] = tool or None, standing.access, standing.known
            line["mode"], line["policy_rev"] = policy.mode, policy.revision
            line["decision"], line["rule"] = (decision.action, decision.rule) if decision else (None, None)
            line["blocked"] = directive is not None
            if error:
                line["error"] = error
            if in_force.error:
                line["manifest_broken"] = True
            _add_arguments(line, call, standing)
        else:
            line["event"] = event
            found = figures(event, fields)
            line.update(found)
            if event == "api_request_error" and adapter == "shell" and _is_blank(fields, found):
                line["probe"] = True  # Hermes has no sample of this event, so it tests the hook with an empty one
        name = journal.DECISIONS if event == TOOL_EVENT else journal.METRICS
        journal.append(f"{profile_dir}/{FOLDER}", name, line, policy.max_log_bytes, policy.log_backups)
    except Exception:
        pass  # a failure to log never changes a decision; `status` and `hermes-eval doctor` show the silence
    return directive


def _line(profile_dir: str, fields: dict[str, Any], adapter: str) -> dict[str, object]:
    parent, _, name = profile_dir.rpartition("/")
    line: dict[str, object] = {
        "schema": journal.SCHEMA,
        "ts": journal.now(),
        "profile": name if parent.endswith("/profiles") else "default",
        "adapter": adapter,
        "session_id": label(fields.get("session_id")),
        "task_id": label(fields.get("task_id")),
        "turn_id": label(fields.get("turn_id")),
        "api_request_id": label(fields.get("api_request_id")),
    }
    if line["session_id"] == "test-session" and line["task_id"] == "test-task":
        line["probe"] = True  # made up by `hermes hooks test` or `hermes hooks doctor`
    return line


def _is_blank(fields: dict[str, Any], found: dict[str, object]) -> bool:
    nameless = label(fields.get("session_id")) in (None, "test-session") and not fields.get("task_id")
    was_read = fields.get("args") is None
    return nameless and was_read and all(value is None for value in found.values())


def _add_arguments(line: dict[str, object], call: Call, standing: Standing) -> None:
    line["args_hash"], line["paths"] = None, []
    try:
        targets = call.targets()
        line["paths"] = targets.paths[:MAX_LOGGED_PATHS]
        if targets.aliases:
            line["path_aliases"] = targets.aliases[:MAX_LOGGED_PATHS]
        if targets.unresolved:
            line["unresolved_paths"] = targets.unresolved[:MAX_LOGGED_PATHS]
        if len(targets.paths) > MAX_LOGGED_PATHS or len(targets.aliases) > MAX_LOGGED_PATHS:
            line["paths_partial"] = True
        if call.args is not None:
            line["args"], line["args_partial"] = short_arguments(call.args, standing.arguments)
            line["args_hash"] = digest(_canonical_json(call.args).encode(), 8)
    except Exception:  # arguments too deep to hash, say: the call is still worth its line
        if "args" not in line:
            line["paths_partial"] = True
