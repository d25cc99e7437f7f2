"""Handle one hook event: decide, log, and say whether to block. Both adapters end here."""

import json
import os

from ..common.masking import remember_profile
from . import journal, observers
from .budget import Budget
from .calls import Call
from .checks.base import Decision
from .in_force import FOLDER, InForce, current, digest
from .limits import Reached
from .observers import label
from .paths import Workspace
from .redact import mask_targets, short_arguments
from .rules import Policy
from .runs import SUBAGENT_TASKS, Agent

TOOL_EVENT = "pre_tool_call"
EVENTS = (TOOL_EVENT, *observers.EVENTS)
MAX_LOGGED_PATHS = 100

Fields = dict[str, object]  # the keyword arguments that Hermes gives a plugin
Line = dict[str, object]
Directive = dict[str, str]

_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


def home_from_environment() -> str:
    """Return the profile's home that HERMES_HOME names. That is right for a process that serves one profile."""
    return os.path.abspath(os.path.expanduser(os.environ.get("HERMES_HOME", "").strip() or "~/.hermes"))


def handle(event: str, fields: Fields, workspace: Workspace, adapter: str, can_stop: bool = False) -> Directive | None:
    """Hermes' block directive, or None. `adapter` is `plugin` or `shell`.

    `can_stop`: the middleware is in place for this event's request.
    """
    if event not in EVENTS:
        return None
    profile_dir = workspace.profile_dir
    in_force = current(profile_dir)
    line = _start_line(profile_dir, fields, adapter)
    budget = None
    # Following runs costs the shell hook files, so it does that only for a manifest that needs it.
    if in_force.policy.mode and "probe" not in line and (adapter == "plugin" or in_force.policy.follows_runs()):
        budget = Budget(profile_dir, in_force.policy, event, fields, adapter)
    directive = None
    if event == TOOL_EVENT:
        directive = _decide(fields, workspace, in_force, budget, line)
        _log(profile_dir, journal.DECISIONS, line, in_force.policy)
    else:
        _observe(event, fields, budget, can_stop, line)
        if not (budget and budget.agent.stop_text):  # a request that was never sent has no figures
            _log(profile_dir, journal.METRICS, line, in_force.policy)
    if budget:
        _log_limit(profile_dir, fields, adapter, budget)
    return directive


def admit(profile_dir: str, fields: Fields, can_stop: bool) -> Budget | None:
    """Count a request that has reached the middleware. Return its run's budget if it must not be sent, else None."""
    policy = current(profile_dir).policy
    if not policy.mode:
        return None
    budget = Budget(profile_dir, policy, "pre_api_request", fields, "plugin")
    if not budget.agent.admitted:  # Hermes skipped `pre_api_request`
        budget.start_request(can_stop, 0)
        _log_limit(profile_dir, fields, "plugin", budget)
    budget.note(admitted=False)
    return budget if budget.agent.stop_text else None


def _log(profile_dir: str, name: str, line: Line, policy: Policy) -> None:
    try:  # noqa: SIM105
        journal.append(f"{profile_dir}/{FOLDER}", name, line, policy.max_log_bytes, policy.log_backups)
    except Exception:
        pass  # a failure to log never changes a decision; `status` and `hermes-eval doctor` show the silence


def _log_limit(profile_dir: str, fields: Fields, adapter: str, budget: Budget) -> None:
    limit = budget.newly_over
    if limit:
        line = _start_line(profile_dir, fields, adapter)
        line.update(event="over_limit", model=label(fields.get("model")), mode=budget.policy.mode)
        line.update(run=budget.agent.run, limit=limit.name, used=limit.used, max=limit.most)
        _log(profile_dir, journal.METRICS, line, budget.policy)


def _observe(event: str, fields: Fields, budget: Budget | None, can_stop: bool, line: Line) -> None:
    """Add the figures of an API event to its log line, and count them."""
    figures = observers.figures(event, fields)
    line["event"] = event
    line.update(figures)
    if event == "api_request_error" and line["adapter"] == "shell" and _is_blank(fields, figures):
        line["probe"] = True  # Hermes has no sample of this event, so it tests the hook with an empty one
    if event == "pre_api_request":
        line["can_stop"] = can_stop
    if budget is None:
        return
    line["run"] = budget.agent.run
    try:
        if event == "pre_api_request":
            budget.start_request(can_stop, figures["approx_input_tokens"] or 0)
        elif event == "post_api_request" and not budget.agent.stop_text:
            cost = budget.end_request(figures)
            if cost is not None:
                line["cost"] = round(cost, 10)
    except Exception:
        pass  # `status` shows counts that cannot be kept


def _decide(
    fields: Fields, workspace: Workspace, in_force: InForce, budget: Budget | None, line: Line
) -> Directive | None:
    """Decide on a tool call, and add the decision to its log line."""
    policy = budget.policy if budget else in_force.policy
    tool, args = label(fields.get("tool_name")) or "", fields.get("args")
    if args is None:
        args = {}
    call = Call(tool, args if isinstance(args, dict) else None, workspace)
    limit = decision = error = directive = None
    if budget:
        call.earlier, limit = budget.start_call(call.tool)
    rules = policy.rules_for(tool)
    if rules.mode in ("observe", "enforce"):
        decision, error = policy.decide(tool, call)
    if budget and limit:
        decision = _at_limit(budget, limit, call, decision)
    if decision and decision.blocks:
        directive = {"action": "block", "message": decision.message(tool or "tool")}
    try:
        line.update(tool_call_id=label(fields.get("tool_call_id")), tool=tool or None)
        line.update(access=rules.access, known=rules.known, mode=rules.mode, policy_rev=policy.revision)
        line.update(decision=None, rule=None, blocked=directive is not None)
        if decision:
            line.update(mode=decision.mode, decision=decision.action, rule=decision.rule)
        if error:
            line["error"] = error
        if in_force.error:
            line["manifest_broken"] = True
        _add_kind(line, fields, budget)
        if budget:
            _end_call(budget, limit, call, decision, line)
        remember_profile(workspace.profile_dir)
        _add_arguments(line, call, rules.arguments)
    except Exception:  # arguments too deep to hash, say: the decision stands, and is still worth its line
        if "args" not in line:
            line["paths_partial"] = True
    return directive


def _at_limit(budget: Budget, limit: Reached, call: Call, by_rules: Decision | None) -> Decision | None:
    """Decide on a call of a run that has reached a limit. It is denied, unless it is a worker blocking its card."""
    mode = budget.policy.mode
    if call.tool == "kanban_block" and budget.agent.blocks_card:
        return Decision("allow", f"limits.{limit.name}").in_mode(mode)
    if call.tool == "kanban_block" and budget.agent.owns_card:
        return by_rules
    if mode != "enforce" and by_rules and by_rules.action == "deny":
        return by_rules
    return limit.denial(budget.agent.owns_card).in_mode(mode)


def _add_kind(line: Line, fields: Fields, budget: Budget | None) -> None:
    """Add the kind of run. If runs are not followed, it shows only in a main agent's session id."""
    session = label(fields.get("session_id"))
    agent = budget.agent if budget else Agent.start(session, None)
    line["kind"] = agent.kind
    if not budget and agent.kind == "chat" and (not session or str(line["task_id"]).startswith(SUBAGENT_TASKS)):
        line["kind"] = None
    if agent.job_id:
        line["job_id"] = agent.job_id


def _end_call(budget: Budget, limit: Reached | None, call: Call, decision: Decision | None, line: Line) -> None:
    """Add the run to a call's log line, and count the decision. A deny that is only tried out counts for nothing."""
    line["run"] = budget.agent.run
    if budget.policy.override is not None:
        line["override"] = budget.policy.override
    denied = decision is not None and decision.action == "deny" and decision.mode in ("enforce", budget.policy.mode)
    try:
        if limit:
            line["over_limit"] = limit.name
            budget.report(limit)
        budget.end_call(call.tool, denied)
    except OSError:
        pass  # `status` shows counts that cannot be kept


def _start_line(profile_dir: str, fields: Fields, adapter: str) -> Line:
    """Start a log line with the keys that both logs have."""
    parent, _, name = profile_dir.rpartition("/")
    profile = name if parent.endswith("/profiles") else "default"
    line: Line = {"schema": journal.SCHEMA, "ts": journal.now(), "profile": profile, "adapter": adapter}
    for key in ("session_id", "task_id", "turn_id", "api_request_id"):
        line[key] = label(fields.get(key))
    if line["session_id"] == "test-session" and line["task_id"] == "test-task":
        line["probe"] = True  # made up by `hermes hooks test` or `hermes hooks doctor`
    return line


def _is_blank(fields: Fields, figures: dict[str, object]) -> bool:
    """Tell whether an event has no ids and no figures, as when Hermes only tests the hook."""
    nameless = label(fields.get("session_id")) in (None, "test-session") and not fields.get("task_id")
    was_read = fields.get("args") is None
    return nameless and was_read and all(value is None for value in figures.values())


def _add_arguments(line: Line, call: Call, checked: set[str]) -> None:
    """Add a call's paths, hosts and short arguments to its log line. `checked` names those that a rule looks at."""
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
        hosts = call.hosts()
        if hosts.names:
            line["hosts"] = hosts.names[:MAX_LOGGED_PATHS]
        if len(hosts.names) > MAX_LOGGED_PATHS:
            line["hosts_partial"] = True
        if hosts.uncertain:
            line["hosts_uncertain"] = True
        if hosts.hostless:
            line["hostless_url"] = True
        kept, partial = short_arguments(call.args, checked)
        line["args"], line["args_partial"] = kept, partial
        line["args_hash"] = digest(_canonical_json(call.args).encode(), 8)
        if partial and call.cleared:
            line["cleared"] = sorted(call.cleared)[:MAX_LOGGED_PATHS]
        if call.tool == "terminal" and ("command" in partial or ">" in str(kept.get("command"))):
            _add_effects(line, call)
        mask_targets(line, call.args.get("command"))


def _add_effects(line: Line, call: Call) -> None:
    """Add what a command can do to its log line, for `replay`.

    That is needed if `args` does not hold the whole command, or if its redirections depend on the present directory.
    """
    from .bash import logged

    effects = call.effects()
    if effects:
        line["shell"] = logged.dump(effects)
