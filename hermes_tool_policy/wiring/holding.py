"""How a profile's limits are held: by stopping the run, by denying its tools, or not at all."""

from dataclasses import dataclass
from pathlib import Path

from .. import logs
from ..engine.counts import tokens_today
from ..engine.journal import METRICS
from ..engine.limits import STOPPABLE_API_MODE, TOOL_LIMITS
from ..engine.rules import Policy
from .profile import our_command, setting


@dataclass
class HeldLimit:
    """One limit of the manifest in force."""

    limit: str
    max: int
    when: str | None  # the runs of the override that it is for; None for all others
    held: str  # `stop`, `deny_tools`, `logged` or `no`
    how: str  # the same in words, with the cause
    used: int | None  # so far today, for tokens_per_day


def held_limits(policy: Policy, profile_dir: Path, adapters: list[str]) -> list[HeldLimit]:
    """The manifest's limits, and those that an override sets or puts in another mode."""
    scopes: list[tuple[str | None, Policy, dict[str, int]]] = [(None, policy, policy.limits)]
    for index, override in enumerate(policy.overrides):
        laid = policy.overridden(index)
        limits = override.layer.limits if laid.mode == policy.mode else laid.limits
        scopes.append((override.describe(), laid, limits))
    if not any(limits for _, _, limits in scopes):
        return []
    enforced = _when_enforced(profile_dir, adapters)
    found = []
    for when, laid, limits in scopes:
        for name, most in limits.items():
            held, how = enforced
            if adapters == ["shell"] and name not in TOOL_LIMITS and not _sees_requests(profile_dir):
                held, how = "no", "not held: the shell hook is not listed for the API events; install it again"
            elif laid.mode == "describe":
                held, how = "no", "not held in describe mode"
            elif laid.mode == "observe" and held != "no":
                held, how = "logged", "only logged, in observe mode"
            used = tokens_today(str(profile_dir)) if name == "tokens_per_day" else None
            found.append(HeldLimit(name, most, when, held, how, used))
    return found


def _sees_requests(profile_dir: Path) -> bool:
    entries = [setting(profile_dir, "hooks", event) for event in ("pre_api_request", "post_api_request")]
    return all(isinstance(listed, list) and any(map(our_command, listed)) for listed in entries)


def _when_enforced(profile_dir: Path, adapters: list[str]) -> tuple[str, str]:
    """`held` and `how` in enforce mode. What the plugin can do is known from the last request that it saw."""
    denies = "held by denying all further tools, while requests still go out"
    if not adapters:
        return "no", "not held: the hook is not installed"
    if "plugin" not in adapters:
        return "deny_tools", f"{denies}: a shell hook cannot stop a run"
    try:
        request = logs.last_line(profile_dir, METRICS, _is_plugin_request)
    except OSError:
        request = None
    if request and "can_stop" not in request:
        return "no", "not held at the last request, which an older release of the plugin saw; restart a running gateway"
    api_mode = request.get("api_mode") if request else setting(profile_dir, "model", "api_mode")
    if api_mode and api_mode != STOPPABLE_API_MODE:
        return "deny_tools", f"{denies}: the wire format is {api_mode}"
    if not request:
        needs = "if Hermes has middleware and uses chat completions, else by denying tools"
        return "stop", f"held by stopping the run {needs}; no request has been seen yet"
    if not request["can_stop"]:
        return "deny_tools", f"{denies}: this Hermes has no middleware, or runs plugins in another process"
    return "stop", "held by stopping the run, through Hermes' middleware"


def _is_plugin_request(line: logs.Line) -> bool:
    return line.get("event") == "pre_api_request" and line.get("adapter") == "plugin"
