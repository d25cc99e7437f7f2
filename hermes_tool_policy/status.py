"""Report the state of a profile's policy, without changing anything."""

import os
from pathlib import Path
from typing import NamedTuple

from . import logs
from .common.files import StrPath
from .engine import days, in_force
from .engine.journal import DECISIONS, METRICS
from .engine.limits import COST_DIGITS, DAY_LIMITS
from .engine.rules import Policy
from .wiring.holding import HeldLimit, count_troubles, held_limits, unpriced_models
from .wiring.profile import inspect, outdated_note

NEARLY_USED = 0.8  # of a day limit


class Status(NamedTuple):
    """The manifest that is in force in a profile, how it is connected to Hermes, and what is wrong with either."""

    manifest: str | None  # its path, if there is one
    mode: str | None  # of the manifest in force, which after a broken edit is the last good one
    revision: str | None
    on_error: str
    error: str | None  # what is wrong with the manifest
    adapters: list[str]  # `plugin`, `shell`, or none
    last_fired: str | None  # the last tool call that the hook saw, in ISO 8601
    last_api_event: str | None
    problems: list[str]  # with the wiring or the logs
    limits: list[HeldLimit]
    own_modes: dict[str, str]  # of the entries and overrides whose mode is not the manifest's
    unpriced_models: list[str]  # the models in use that the cost limits cannot count
    notes: list[str]  # what the operator should know, though nothing is broken


def status(profile_dir: StrPath) -> Status:
    """Read the status of the policy in the profile whose home is `profile_dir`."""
    folder = Path(os.path.abspath(profile_dir), in_force.FOLDER)
    found = in_force.load(str(folder.parent))
    adapters, problems = inspect(folder.parent)
    times = []
    for name in (DECISIONS, METRICS):
        path = folder / name
        try:
            times.append(logs.last_time(profile_dir, name))
        except OSError as error:
            times.append(None)
            problems.append(f"{path} cannot be read: {error.strerror}")
        if os.path.exists(path) and not (path.is_file() and os.access(path, os.W_OK)):
            problems.append(f"{path} is not a file that can be written, so events go unlogged")
    policy = found.policy
    manifest = str(folder / in_force.MANIFEST) if policy.mode or found.error else None
    last_fired, last_api_event = times
    limits = held_limits(policy, folder.parent, adapters)
    problems += map(str, count_troubles(policy, folder.parent, adapters))
    unpriced = unpriced_models(policy, folder.parent)
    notes = []
    if outdated := outdated_note(folder.parent, adapters):
        notes.append(outdated)
    if unpriced:
        what = f"no price is known for {', '.join(unpriced)}, which the cost limits neither count nor stop"
        notes.append(f"{what}; list each under `prices` in the manifest, with 0 for a free one")
    return Status(
        manifest,
        policy.mode,
        policy.revision,
        policy.on_error,
        found.error,
        adapters,
        last_fired,
        last_api_event,
        problems,
        limits,
        _own_modes(policy),
        unpriced,
        notes,
    )


class DayLimitUse(NamedTuple):
    """How much of one day limit a profile has used."""

    limit: str  # `tokens_per_day` or `cost_per_day`
    when: str | None  # the runs of the override that sets it; None for all others
    used: float
    max: float
    date: str  # the local date, such as 2026-06-01


def nearly_used_day_limits(profile_dir: StrPath) -> list[DayLimitUse]:
    """List the day limits of a profile that are at 80% or more today. One that would stop nothing is left out."""
    home = Path(os.path.abspath(profile_dir))
    policy = in_force.load(str(home)).policy
    if not policy.follows_runs():
        return []
    adapters, _ = inspect(home)
    found = []
    for limit in held_limits(policy, home, adapters):
        if limit.limit not in DAY_LIMITS or limit.used is None or limit.held in ("logged", "no"):
            continue
        if limit.used >= round(NEARLY_USED * limit.max, COST_DIGITS):
            found.append(DayLimitUse(limit.limit, limit.when, limit.used, limit.max, days.today()))
    return found


def _own_modes(policy: Policy) -> dict[str, str]:
    modes = {entry.name: entry.mode for entry in policy.entries}
    for index, override in enumerate(policy.overrides):
        modes[f"overrides[{index}]"] = override.layer.mode
        modes.update({f"overrides[{index}].{entry.name}": entry.mode for entry in override.layer.entries})
    return {part: mode for part, mode in modes.items() if mode and mode != policy.mode}
