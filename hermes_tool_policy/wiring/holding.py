"""Say how each of a profile's limits is held: by stopping the run, by denying its tools, or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from .. import logs
from ..engine import days
from ..engine.counts import COUNTS, KEEP_DAYS
from ..engine.journal import METRICS
from ..engine.limits import COST_DIGITS, COST_LIMITS, DAY_LIMITS, TOOL_LIMITS
from ..engine.pricing import listed_price
from ..engine.replies import REPLY_MAKERS
from ..engine.rules import Policy
from .profile import Trouble, our_command, setting


@dataclass
class HeldLimit:
    """One limit of the manifest in force, and how it is held."""

    limit: str
    max: float
    when: str | None  # the runs of the override that it is for; None for all others
    held: str  # `stop`, `deny_tools`, `partly`, `logged` or `no`
    how: str  # the same in words, with the cause
    used: float | None  # so far today, for a day limit whose count can be read


def held_limits(policy: Policy, profile_dir: Path, adapters: list[str]) -> list[HeldLimit]:
    """List the manifest's limits, and those that an override sets or puts in another mode."""
    stated = list(_stated_limits(policy))
    if not stated:
        return []
    enforced = _when_enforced(profile_dir, adapters)
    misses_requests = adapters == ["shell"] and not _sees_requests(profile_dir)
    used_today = _used_today(profile_dir)
    found = []
    for when, mode, name, most in stated:
        held, how = enforced
        if misses_requests and name not in TOOL_LIMITS:
            held, how = "no", "not held: the shell hook is not listed for the API events; install it again"
        elif mode == "describe":
            held, how = "no", "not held in describe mode"
        elif mode == "observe" and held != "no":
            held, how = "logged", "only logged, in observe mode"
        elif held != "no":
            fault = _count_fault(profile_dir, name, adapters)
            if fault and "plugin" in adapters:
                held, how = "partly", f"only partly held, as some of the day's use is not counted: {fault}"
            elif fault:
                held, how = "no", f"not held: {fault}"
        found.append(HeldLimit(name, most, when, held, how, used_today.get(name)))
    return found


def count_troubles(policy: Policy, profile_dir: Path, adapters: list[str]) -> Iterator[Trouble]:
    """Yield one trouble if an enforced limit depends on a count that cannot be kept in its file."""
    faults = {}
    for _, mode, name, _ in _stated_limits(policy):
        fault = _count_fault(profile_dir, name, adapters)
        if adapters and mode == "enforce" and fault:
            faults[name] = fault
    if faults:
        what = f"the count for {' and '.join(faults)} is incomplete, so runs can use more than the limit"
        yield Trouble("counts", what, next(iter(faults.values())))


def unpriced_models(policy: Policy, profile_dir: Path) -> list[str]:
    """List the models of the last week whose replies a cost limit could not count, and that still have no price."""
    if not any(name in COST_LIMITS for _, _, name, _ in _stated_limits(policy)):
        return []
    models = set()
    for age in range(KEEP_DAYS):
        day = date.fromisoformat(days.today()) - timedelta(days=age)
        with contextlib.suppress(OSError, ValueError):
            models.update(days.read_day(str(profile_dir), day.isoformat()).unpriced)
    return sorted(model for model in models if not listed_price(policy.prices, model))


def _stated_limits(policy: Policy) -> Iterator[tuple[str | None, str | None, str, float]]:
    """Yield each limit as: the runs of its override or None, the mode of those runs, its name and its value."""
    for name, most in policy.limits.items():
        yield None, policy.mode, name, most
    for index, override in enumerate(policy.overrides):
        overridden = policy.overridden(index)
        limits = overridden.limits
        if overridden.mode == policy.mode:
            limits = override.layer.limits
        for name, most in limits.items():
            yield override.describe(), overridden.mode, name, most


def _used_today(profile_dir: Path) -> dict[str, float]:
    """Return today's counts by the names of their limits. They are empty if the day's file cannot be read."""
    try:
        day = days.read_day(str(profile_dir), days.today())
    except (OSError, ValueError):
        return {}
    return {name: round(used, COST_DIGITS) for name, used in day.by_limit().items()}


def _count_fault(profile_dir: Path, limit: str, adapters: list[str]) -> str | None:
    """Say why a limit's count cannot be kept, and what to do. The plugin needs a file only for a day limit."""
    if limit not in DAY_LIMITS and adapters != ["shell"]:
        return None
    folder = profile_dir / COUNTS
    existing = folder
    if not os.path.lexists(folder):
        existing = folder.parent
    if not (existing.is_dir() and _hermes_can_write(existing, profile_dir)):
        return f"{folder} cannot be written. Make it a directory of the profile's owner"
    path = Path(days.day_path(str(profile_dir), days.today()))
    is_saved = limit in DAY_LIMITS and path.exists() and path.stat().st_size > 0  # then it needs no more space
    if not is_saved and shutil.disk_usage(existing).free == 0:
        return f"the disk of {folder} is full. Free some space"
    if limit in DAY_LIMITS and os.path.lexists(path):
        return _day_file_fault(path, profile_dir)
    return None


def _day_file_fault(path: Path, profile_dir: Path) -> str | None:
    if not (path.is_file() and _hermes_can_write(path, profile_dir)):
        return f"{path} cannot be written. Make it a file of the profile's owner"
    try:
        day = days.read_day(str(profile_dir), days.today())
    except OSError as error:
        return f"{path} cannot be read: {error.strerror}. Make it a file of the profile's owner"
    except ValueError:
        return f"{path} is damaged, or was written on a full disk. Delete it to count today from 0"
    if day.restarted:
        return f"{path} was damaged, and lacks some of today's use. This ends at midnight, or when you delete it"
    return None


def _hermes_can_write(path: Path, profile_dir: Path) -> bool:
    """Tell whether the profile's owner, as whom Hermes runs, can write a path. This process may be root's."""
    status = path.stat()
    is_open_to_owner = status.st_uid == profile_dir.stat().st_uid or bool(status.st_mode & 0o022)
    return is_open_to_owner and os.access(path, os.W_OK)


def _sees_requests(profile_dir: Path) -> bool:
    entries = [setting(profile_dir, "hooks", event) for event in ("pre_api_request", "post_api_request")]
    return all(isinstance(listed, list) and any(map(our_command, listed)) for listed in entries)


def _when_enforced(profile_dir: Path, adapters: list[str]) -> tuple[str, str]:
    """Return `held` and `how` for enforce mode. What the plugin can do is known from the last request that it saw."""
    denies = "held by denying all further tools, while requests still go out"
    if not adapters:
        return "no", "not held: the hook is not installed"
    if "plugin" not in adapters:
        return "deny_tools", f"{denies}: a shell hook cannot stop a run"
    try:
        request = logs.last_line(profile_dir, METRICS, _is_plugin_request)
    except OSError:
        request = None
    if not request:
        return "stop", "held by stopping the run, if this Hermes has middleware; no request has been seen yet"
    if request.get("can_stop"):
        return "stop", "held by stopping the run, through Hermes' middleware"
    api_mode = logs.text(request, "api_mode")
    if api_mode and api_mode not in REPLY_MAKERS:
        return "deny_tools", f"{denies}: the wire format is {api_mode}"
    causes = "this Hermes has no middleware, runs plugins in another process, or was not restarted after an upgrade"
    return "deny_tools", f"{denies}: {causes}"


def _is_plugin_request(line: logs.Line) -> bool:
    return line.get("event") == "pre_api_request" and line.get("adapter") == "plugin"
