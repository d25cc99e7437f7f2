"""Handle one hook event: decide, log, and say whether to block. Both adapters end here."""

import json
import os

from . import journal, observers
from .calls import Call
from .in_force import FOLDER, InForce, current, digest
from .observers import label
from .paths import Workspace
from .redact import short_arguments

TOOL_EVENT = "pre_tool_call"
EVENTS = (TOOL_EVENT, *observers.EVENTS)
MAX_LOGGED_PATHS = 100

Fields = dict[str, object]  # the keyword arguments that Hermes gives a plugin
Line = dict[str, object]

_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


def home_from_environment() -> str:
    """The profile home of a process that serves one profile."""
    return os.path.abspath(os.path.expanduser(os.environ.get("HERMES_HOME", "").strip() or "~/.hermes"))


def handle(event: str, fields: Fields, workspace: Workspace, adapter: str) -> dict[str, str] | None:
    """Hermes' block directive, or None. `adapter` is `plugin` or `shell`."""
    if event not in EVENTS:
        return None
    in_force = current(workspace.profile_dir)
    line = _start_line(workspace.profile_dir, fields, adapter)
    directive = None
    if event == TOOL_EVENT:
        log_name = journal.DECISIONS
        directive = _decide(fields, workspace, in_force, line)
    else:
        log_name = journal.METRICS
        figures = observers.figures(event, fields)
        line["event"] = event
        line.update(figures)
        if event == "api_request_error" and adapter == "shell" and _is_blank(fields, figures):
            line["probe"] = True  # Hermes has no sample of this event, so it tests the hook with an empty one
    policy = in_force.policy
    try:  # noqa: SIM105
        journal.append(f"{workspace.profile_dir}/{FOLDER}", log_name, line, policy.max_log_bytes, policy.log_backups)
    except Exception:
        pass  # a failure to log never changes a decision; `status` and `hermes-eval doctor` show the silence
    return directive


def _decide(fields: Fields, workspace: Workspace, in_force: InForce, line: Line) -> dict[str, str] | None:
    """Decide on a tool call, and add the decision to its log line."""
    policy = in_force.policy
    tool, args = label(fields.get("tool_name")) or "", fields.get("args")
    if args is None:
        args = {}
    call = Call(tool, args if isinstance(args, dict) else None, workspace)
    action = rule = error = directive = None
    if policy.mode in ("observe", "enforce"):
        decision, error = policy.decide(tool, call)
        action, rule = decision.action, decision.rule
        if policy.mode == "enforce" and action == "deny":
            directive = {"action": "block", "message": decision.message(tool or "tool")}
    try:
        rules = policy.rules_for(tool)
        line.update(tool_call_id=label(fields.get("tool_call_id")), tool=tool or None)
        line.update(access=rules.access, known=rules.known, mode=policy.mode, policy_rev=policy.revision)
        line.update(decision=action, rule=rule, blocked=directive is not None)
        if error:
            line["error"] = error
        if in_force.error:
            line["manifest_broken"] = True
        _add_arguments(line, call, rules.arguments)
    except Exception:  # arguments too deep to hash, say: the decision stands, and is still worth its line
        if "args" not in line:
            line["paths_partial"] = True
    return directive


def _start_line(profile_dir: str, fields: Fields, adapter: str) -> Line:
    """The keys that both logs have."""
    parent, _, name = profile_dir.rpartition("/")
    profile = name if parent.endswith("/profiles") else "default"
    line: Line = {"schema": journal.SCHEMA, "ts": journal.now(), "profile": profile, "adapter": adapter}
    for key in ("session_id", "task_id", "turn_id", "api_request_id"):
        line[key] = label(fields.get(key))
    if line["session_id"] == "test-session" and line["task_id"] == "test-task":
        line["probe"] = True  # made up by `hermes hooks test` or `hermes hooks doctor`
    return line


def _is_blank(fields: Fields, figures: dict[str, object]) -> bool:
    nameless = label(fields.get("session_id")) in (None, "test-session") and not fields.get("task_id")
    was_read = fields.get("args") is None
    return nameless and was_read and all(value is None for value in figures.values())


def _add_arguments(line: Line, call: Call, checked: set[str]) -> None:
    line["args_hash"], line["paths"] = None, []
    targets = call.targets()
    line["paths"] = targets.paths[:MAX_LOGGED_PATHS]
    if targets.aliases:
        line["path_aliases"] = targets.aliases[:MAX_LOGGED_PATHS]
    if targets.unresolved:
        line["unresolved_paths"] = targets.unresolved[:MAX_LOGGED_PATHS]
    if len(targets.paths) > MAX_LOGGED_PATHS or len(targets.aliases) > MAX_LOGGED_PATHS:
        line["paths_partial"] = True
    if call.args is not None:
        kept, partial = short_arguments(call.args, checked)
        line["args"], line["args_partial"] = kept, partial
        line["args_hash"] = digest(_canonical_json(call.args).encode(), 8)
        if call.tool == "terminal" and ("command" in partial or ">" in str(kept.get("command"))):
            _add_effects(line, call)


def _add_effects(line: Line, call: Call) -> None:
    """For a command that `args` does not hold whole, or whose redirections depend on the present directory."""
    from .bash import logged

    effects = call.effects()
    if effects:
        line["shell"] = logged.dump(effects)
